//! Addresses, credentials and TLS, and what is said of each mistake at the start.

use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::rustls::{RootCertStore, ServerConfig};

use super::shop_with_database;
use crate::harness::fleet::{PASSWORD, url_of_database};
use crate::harness::*;

/// Runs the binary with only these of the `PG` and `TEMPORAL_` variables. What it prints never has the password.
fn remit(world: &World, variables: &[(&str, &str)], args: &[&str]) -> Out {
    let mut command = world.program(REMIT);
    command.env_remove("PGPASSWORD").env("HOME", world.path("user")).envs(variables.iter().copied());
    let out = Out::from(spawn_piped(command.args(args).arg("-vv")));
    assert!(!format!("{}{}", out.stdout, out.stderr).contains("canary"), "{}", out.stderr);
    out
}

/// Saves `NAME.ca`, and with it signs `NAME.server` for `localhost` and `NAME.client` for `remit`, each beside its `.key`.
fn certificates(world: &World, name: &str) {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    world.save(&format!("{name}.ca"), authority.pem());
    for (side, subject) in [("server", "localhost"), ("client", "remit")] {
        let (key, mut params) = (KeyPair::generate().unwrap(), CertificateParams::new([subject.to_owned()]).unwrap());
        params.distinguished_name.push(DnType::CommonName, subject);
        world.save(&format!("{name}.{side}"), params.signed_by(&key, &authority).unwrap().pem());
        let path = world.save(&format!("{name}.{side}.key"), key.serialize_pem());
        std::fs::set_permissions(path, std::fs::Permissions::from_mode(0o600)).unwrap();
    }
}

#[test]
#[ignore = "needs PostgreSQL and Temporal"]
fn a_wrong_address_password_namespace_flag_or_schema_is_refused_at_the_start_by_name() {
    let world = shop_with_database();
    let (database, temporal) = (world.postgres().url(), world.temporal().address());
    let password = [("PGPASSWORD", PASSWORD)];
    remit(&world, &password, &["runs", "--database", &database]).exits(2).says("has none of Remit's tables");
    let closed = http::free_port();
    let with_password = |password: &str| database.replace("remit@", &format!("remit:{password}@"));
    for command in [&["worker"][..], &["serve", "--repo", "shop=.", "--listen=0"]] {
        let refused = |variables: &[_], database: &str, temporal: &str| {
            remit(&world, variables, &[command, &["--database", database, "--temporal", temporal]].concat()).exits(2)
        };
        refused(&password, &url_of_database(closed), &temporal).says(&url_of_database(closed)).says("refused");
        refused(&[], &with_password("wrong-canary"), &temporal).says(&database).says("password authentication failed");
        refused(&[], &database, &temporal).says("password missing");
        refused(&[], &with_password("a@canary"), &temporal).says("%40");
        let in_query = format!("postgresql://127.0.0.1:{closed}/remit?password=canary@127.0.0.1:{closed}");
        refused(&[], &in_query, &temporal).says("%40");
        refused(&[], "host=127.0.0.1 password=two canary=words", &temporal).says("is not valid");
        refused(&password, &format!("{database}x"), &temporal).says("database \"remitx\" does not exist");
        refused(&password, &format!("{database}?sslmode=odd"), &temporal).says("`odd` is no sslmode");
        refused(&password, &format!("{database}?sslmode=require"), &temporal).says("does not support TLS");
        refused(&password, &temporal, &temporal).says("not the address of a PostgreSQL database");
        refused(&password, &database, &with_password("canary")).says("not the address of a Temporal server");
        let nowhere = format!("127.0.0.1:{closed}");
        refused(&password, &database, &nowhere).says(&format!("can't connect to Temporal at http://{nowhere}"));
        refused(&[password[0], ("TEMPORAL_NAMESPACE", "other")], &database, &temporal).says("the namespace `other`");
        // A key is never sent in the clear.
        refused(&[password[0], ("TEMPORAL_API_KEY", "canary")], &database, &temporal).says("at https://");
        world.postgres().sql("UPDATE format SET version = version + 1");
        refused(&password, &database, &temporal).says("is in format 2, and this Remit reads up to format 1");
        world.postgres().sql("UPDATE format SET version = version - 1");
    }
    let serve = |flags: &[&str]| world.remit(&[&["serve", "--repo", "shop=.", "--listen=0"], flags].concat()).exits(2);
    let with_token = format!("web=http://canary@127.0.0.1:{closed}/web");
    serve(&["--temporal", &temporal, "--repo", &with_token]).says("a user's name or a token in it");
    serve(&[]).says("both `--temporal` and `--database`");
    serve(&["--temporal", &temporal, "--sign-key", "k"]).says("give it to each `remit worker`");
    serve(&["--temporal", &temporal, "--task-queue", "other=x"]).says("no `--repo` is called `other`");
    serve(&["--temporal", &temporal, "--takeover-after", "1s"]).says("from 2s to 1h");
    remit(&world, &[], &["worker", "--temporal", &temporal]).exits(2).says("add `--database URL`");
    remit(&world, &[], &["audit", "--database", &database]).exits(2).says("leave out `--database`");

    // No team file can name the database's password as its key.
    let model = json!({ "provider": "compatible", "name": "m", "base-url": format!("http://127.0.0.1:{closed}"), "key-env": "PGPASSWORD" });
    world.run(&server::researcher_with(model)).exits(2).says("there is no key in PGPASSWORD");

    // A worker of an older release takes no ticket once the schema has moved on.
    let server = world.serve_fleet("30s", &["--repo", "shop=.", "--team", &world.team_file(&team_that_fixes())]);
    let (kim, worker) = (server.person("kim", "read,submit"), world.worker("worker", &[]));
    world.postgres().sql("UPDATE format SET version = version + 1");
    let run = kim.submit("Fix triple()");
    worker.await_log("reads up to format 1");
    kim.get("/v1/health").has(503);
    world.postgres().sql("UPDATE format SET version = version - 1");
    kim.wait(&run, "achieved");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_database_takes_its_password_and_tls_in_the_forms_that_psql_does() {
    let world = shop_with_database();
    let (postgres, port) = (world.postgres(), world.postgres().port.to_string());
    let connect =
        |variables: &[_], address: &str| remit(&world, variables, &["token", "new", "kim", "--database", address]);
    let keywords = format!("host=127.0.0.1 port={port} user=remit");
    connect(&[], &format!("{keywords} password='{PASSWORD}' sslmode = 'disable'")).exits(0);
    connect(&[], &format!("postgres://remit:{}@127.0.0.1:{port}", PASSWORD.replace('-', "%2D"))).exits(0);
    let variables = [("PGHOST", "127.0.0.1"), ("PGPORT", &port), ("PGUSER", "remit"), ("PGPASSWORD", PASSWORD)];
    connect(&variables, "postgresql://").exits(0);
    connect(&variables, "postgresql://127.0.0.1/remit").exits(0);
    std::fs::create_dir(world.path("user")).unwrap();
    let lines = format!(
        "\u{feff}# Mine\r\n\r\nother:*:*:*:no\r\n*:{port}:remit:remit:{}\r\n*:*:*:*:no\r\n",
        PASSWORD.replace('-', "\\-")
    );
    world.save("user/.pgpass", lines);
    connect(&[], &keywords).exits(0);

    ["own", "other"].iter().for_each(|name| certificates(&world, name));
    let data = postgres.folder.path().join("data");
    let [ca, certificate, key] = ["own.ca", "own.server", "own.server.key"].map(|name| world.path(name));
    let settings = format!("ssl=on\nssl_ca_file='{ca}'\nssl_cert_file='{certificate}'\nssl_key_file='{key}'\n");
    std::fs::write(data.join("postgresql.auto.conf"), settings).unwrap();
    let allow = |method: &str| {
        std::fs::write(data.join("pg_hba.conf"), format!("hostssl all all 127.0.0.1/32 {method}\n")).unwrap();
        postgres.restart();
    };
    allow("cert");
    let url = |host: &str, query: &str| format!("postgresql://remit@{host}:{port}/remit?{query}");
    let client = [("PGSSLCERT", &*world.path("own.client")), ("PGSSLKEY", &*world.path("own.client.key"))];
    connect(&client, &url("localhost", &format!("sslmode=verify-full&sslrootcert={ca}"))).exits(0);
    connect(&[], &url("localhost", "sslmode=require")).exits(2).says("requires a valid client certificate");
    connect(&client[..1], &url("localhost", "")).exits(2).says("only one of sslcert and sslkey");

    allow("scram-sha-256");
    let other = world.path("other.ca");
    for (host, query, refusal) in [
        ("127.0.0.1", String::new(), None),
        ("127.0.0.1", "sslmode=require&channel_binding=require".into(), None),
        ("127.0.0.1", format!("sslmode=verify-ca&sslrootcert={ca}"), None),
        ("localhost", format!("sslmode=verify-full&sslrootcert={certificate}"), None),
        ("127.0.0.1", "sslmode=disable".into(), Some("no encryption")),
        ("127.0.0.1", format!("sslmode=verify-full&sslrootcert={ca}"), Some("not valid for name")),
        ("localhost", format!("sslmode=verify-full&sslrootcert={other}"), Some("invalid peer certificate")),
        ("localhost", format!("sslmode=require&sslrootcert={other}"), Some("invalid peer certificate")),
        ("localhost", "sslmode=verify-full".into(), Some("invalid peer certificate")),
        ("localhost", "sslrootcert=system".into(), Some("invalid peer certificate")),
        ("localhost", format!("sslmode=verify-ca&sslrootcert={key}"), Some("it has no certificate")),
    ] {
        let out = connect(&[], &url(host, &query));
        match refusal {
            Some(words) => out.exits(2).says(words),
            None => out.exits(0),
        };
    }
}

/// Serves Temporal's port with TLS, to clients with a certificate. Its development server has no TLS of its own.
fn tls_in_front_of_temporal(world: &World, runtime: &tokio::runtime::Runtime) -> u16 {
    let read = |name: &str| CertificateDer::from_pem_file(world.path(name)).unwrap();
    let mut roots = RootCertStore::empty();
    roots.add(read("own.ca")).unwrap();
    let provider = Arc::new(tokio_rustls::rustls::crypto::aws_lc_rs::default_provider());
    let mut config = ServerConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_client_cert_verifier(WebPkiClientVerifier::builder_with_provider(roots.into(), provider).build().unwrap())
        .with_single_cert(vec![read("own.server")], PrivateKeyDer::from_pem_file(world.path("own.server.key")).unwrap())
        .unwrap();
    config.alpn_protocols = vec![b"h2".to_vec()];
    let (acceptor, temporal) = (TlsAcceptor::from(Arc::new(config)), world.temporal().address());
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let port = listener.local_addr().unwrap().port();
    runtime.spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let (accepting, temporal) = (acceptor.accept(stream), temporal.clone());
            tokio::spawn(async move {
                let mut far = tokio::net::TcpStream::connect(temporal).await?;
                tokio::io::copy_bidirectional(&mut accepting.await?, &mut far).await
            });
        }
    });
    port
}

#[test]
#[ignore = "needs PostgreSQL and Temporal"]
fn temporal_takes_its_key_and_tls_from_its_own_variables_and_file() {
    let mut world = shop_with_database();
    ["own", "other"].iter().for_each(|name| certificates(&world, name));
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let (address, database) =
        (format!("localhost:{}", tls_in_front_of_temporal(&world, &runtime)), world.postgres().url());
    let [ca, other, certificate, key] =
        ["own.ca", "other.ca", "own.client", "own.client.key"].map(|name| world.path(name));
    let refused = |variables: &[(&str, &str)]| {
        let variables = [variables, &[("PGPASSWORD", PASSWORD)]].concat();
        remit(&world, &variables, &["worker", "--database", &database, "--temporal", &format!("https://{address}")])
            .exits(2)
    };
    refused(&[]).says("invalid peer certificate");
    refused(&[("TEMPORAL_TLS_SERVER_CA_CERT_PATH", &other)]).says("invalid peer certificate");
    refused(&[("TEMPORAL_TLS_SERVER_CA_CERT_PATH", &ca)]).says(&address);
    let broken = world.save("broken.toml", "[profile.default]\napi_key = canary\n");
    refused(&[("TEMPORAL_CONFIG_FILE", &broken)]).says("Temporal's settings can't be used");

    let file = format!(
        "[profile.default.tls]\nserver_ca_cert_path = {ca:?}\nclient_cert_path = {certificate:?}\nclient_key_path = {key:?}\n"
    );
    let file = world.save("temporal.toml", file);
    world.env.extend([("TEMPORAL_CONFIG_FILE".into(), file), ("TEMPORAL_API_KEY".into(), "key-canary".into())]);
    let server =
        world.serve_with(&["--repo", "shop=.", "--team", &world.team_file(&team_that_fixes()), "--temporal", &address]);
    let _worker = world.worker_at("worker", &address, &database, &[]);
    let kim = server.person("kim", "read,submit");
    kim.wait(&kim.submit("Fix triple()"), "achieved");
    server.assert_stored_none_of(&["key-canary", PASSWORD]);
}
