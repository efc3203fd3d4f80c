//! Signing, pushing and pulling components, against a real registry.

use crate::harness::*;

/// It stops with the first value, and keeps its files in a folder of its own.
pub fn registry(world: &World, more_config: &str) -> ((Background, tempfile::TempDir), String) {
    let (address, folder) = (format!("127.0.0.1:{}", http::free_port()), tempfile::tempdir().unwrap());
    let config = folder.path().join("config.yml");
    std::fs::write(
        &config,
        format!(
            "version: 0.1\nstorage:\n  filesystem:\n    rootdirectory: {}\nhttp:\n  addr: {address}\n{more_config}",
            folder.path().display()
        ),
    )
    .unwrap();
    let server = Background::start(world.program("docker-registry").current_dir("/").arg("serve").arg(config));
    until("the registry listens", || std::net::TcpStream::connect(&address).is_ok());
    ((server, folder), address)
}

#[test]
#[ignore = "needs docker-registry"]
fn a_moved_tag_a_changed_byte_and_an_unknown_signer_are_refused() {
    let world = shop();
    let ((server, storage), address) = registry(&world, "");
    let reference = format!("oci://{address}/team/judge:1");
    let publish = |key: &str| {
        let file = world.save("judge.wasm", std::fs::read(component("judge")).unwrap());
        succeed(world.program("ssh-keygen").args(["-q", "-t", "ed25519", "-N", "", "-f", &world.path(key)]));
        world.remit(&["role", "sign", &file, "--key", &world.path(key)]).exits(0);
        world.remit(&["role", "push", &file, &reference]).exits(0);
        world.remit(&["inspect", &file, "--json"]).json()["digest"].take()
    };
    let (digest, team) =
        (publish("own"), shop_team(one_change(json!([fix_shop()]))).with("roles.verifier.component", &*reference));
    let signed = team.clone().with("signers", json!([std::fs::read_to_string(world.path("own.pub")).unwrap()]));
    let signed = ["lead", "coder"].iter().fold(signed, |team, name| {
        let file = world
            .save(&format!("{name}.wasm"), std::fs::read(team["roles"][name]["component"].as_str().unwrap()).unwrap());
        world.remit(&["role", "sign", &file, "--key", &world.path("own")]).exits(0);
        team.with(&format!("roles.{name}.component"), file)
    });
    let pinned = team.with("roles.verifier.digest", digest);
    world.run(&signed).exits(0);

    let mut changed = std::fs::read(world.path("judge.wasm")).unwrap();
    let at = memchr::memmem::find(&changed, b"it looks fine").unwrap();
    changed[at] = b'I';
    let local = |team: &Value, file: String| team.clone().with("roles.verifier.component", file);
    world.run(&local(&signed, world.save("changed.wasm", &changed))).exits(2).says("has changed since it was signed");
    world.run(&local(&pinned, world.path("changed.wasm"))).exits(2).says("is pinned to");
    world.run(&local(&signed, component("judge"))).exits(2).says("is not signed");

    let moved = publish("stranger").as_str().unwrap().replace("sha256:", "");
    shop().run(&pinned).exits(2).says("is pinned to");
    shop().run(&signed).exits(2).says("not among the team's `signers`");
    let blob = storage.path().join(format!("docker/registry/v2/blobs/sha256/{}/{moved}/data", &moved[..2]));
    let mut stored = std::fs::read(&blob).unwrap();
    stored[at] = b'I';
    std::fs::write(blob, stored).unwrap();
    world.remit(&["role", "pull", &reference]).exits(2).says("can't pull");

    drop(server);
    world.run(&signed).exits(0);
    world.run(&pinned).exits(0);
}

#[test]
#[ignore = "needs docker-registry"]
fn a_private_registry_is_opened_with_dockers_credentials() {
    let mut world = shop();
    // The bcrypt hash of `open-sesame`.
    let users = world.save("htpasswd", "author:$2b$04$NDZLm/3ksyhwWhGr.qY43.vbXfBnWl1By8eR.IrD0gNB0uhfWz4EC\n");
    let (_registry, address) = registry(&world, &format!("auth:\n  htpasswd:\n    realm: test\n    path: {users}\n"));
    let (reference, docker) = (format!("oci://{address}/team/judge:1"), world.path("tmp"));
    let helper = world.save(
        "tmp/docker-credential-test",
        "#!/bin/sh\ncat > /dev/null\necho '{\"Username\": \"author\", \"Secret\": \"open-sesame\"}'\n",
    );
    succeed(world.program("chmod").args(["+x", &helper]));
    world.env.push(("PATH".into(), format!("{docker}:{}", std::env::var("PATH").unwrap())));
    world.env.push(("DOCKER_CONFIG".into(), docker));
    let log_in = |config: Value| world.save("tmp/config.json", config.to_string());

    let push = ["role", "push", &component("judge"), &reference];
    world.remit(&push).exits(2).says(&format!("docker login {address}"));
    log_in(json!({ "auths": { &address: { "auth": "YXV0aG9yOm9wZW4tc2VzYW1l" } } }));
    world.remit(&push).exits(0);
    log_in(json!({}));
    world.remit(&["role", "pull", &reference]).exits(2).says("docker login");
    log_in(json!({ "credHelpers": { &address: "test" } }));
    world.remit(&["role", "pull", &reference]).exits(0);
}

#[test]
#[ignore = "needs ssh-keygen"]
fn a_key_may_have_a_passphrase_and_one_of_another_kind_is_named() {
    let world = shop();
    let file = world.save("judge.wasm", std::fs::read(component("judge")).unwrap());
    let key = |kind: &str, passphrase: &str| {
        succeed(world.program("ssh-keygen").args([
            "-q",
            "-a",
            "1",
            "-t",
            kind,
            "-N",
            passphrase,
            "-f",
            &world.path(kind),
        ]));
        world.path(kind)
    };
    let sign = ["role", "sign", &file, "--key", &key("ed25519", "open-sesame")];
    world.remit(&sign).exits(2).says("no terminal to ask at");
    world.at_a_terminal("Passphrase for", "open-barley", &sign).exits(2).says("doesn't open the key");
    world.at_a_terminal("Passphrase for", "open-sesame", &sign).exits(0).says("signers = [\"ssh-ed25519 ");
    world.remit(&["role", "sign", &file, "--key", &key("ecdsa", "")]).exits(0).says("ecdsa-sha2-nistp256");
    world.remit(&["role", "sign", &file, "--key", &key("rsa", "")]).exits(2).says("ssh-keygen -t ed25519");
}

#[test]
fn dockers_identity_token_is_traded_for_an_access_token() {
    let tokens = server::Server::start(|request| match request.text.contains("refresh_token=long%2Blived") {
        true => (200, json!({ "access_token": "short-lived" }).to_string()),
        false => (401, String::new()),
    });
    let challenge = format!(r#"Bearer realm="{}/token",service="shelf""#, tokens.origin);
    let registry = http::serve(move |request, stream| match request.headers.get("authorization").map(String::as_str) {
        Some("Bearer short-lived") => {
            let error =
                json!({ "errors": [{ "code": "MANIFEST_UNKNOWN", "message": "logged in, and it is not here" }] });
            http::respond(stream, 404, &[], &error.to_string());
        }
        _ => http::respond(stream, 401, &[("www-authenticate", &challenge)], ""),
    });
    let address = registry.trim_start_matches("http://");
    let mut world = World::folder(&[]);
    world.env.push(("DOCKER_CONFIG".into(), world.path("tmp")));
    for (token, outcome) in [("long+lived", "logged in, and it is not here"), ("revoked", "docker login")] {
        world.save("tmp/config.json", json!({ "auths": { address: { "identitytoken": token } } }).to_string());
        world.remit(&["role", "pull", &format!("oci://{address}/team/judge:1")]).exits(2).says(outcome);
    }
    for field in ["grant_type=refresh_token", "service=shelf", "scope=repository%3Ateam%2Fjudge%3Apull", "client_id="] {
        assert_has(&tokens.received()[0].text, field);
    }
}
