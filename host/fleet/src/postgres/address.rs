//! Where the database is and how to sign in to it, from a connection string, the `PG` variables and `.pgpass`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use percent_encoding::percent_decode_str;
use regex::{Captures, Regex};
use remit_core::env::HostEnv;
use remit_core::types::{Hint, problem, text};
use remit_store::files;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::tls::{self, TlsSettings};

const DEFAULT_PORT: u16 = 5432;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_PASSWORD_FILE_BYTES: usize = 1 << 20;
const HOW_TO_WRITE: &str = "write it like postgresql://USER@HOST:5432/DATABASE?sslmode=verify-full, and put the password in PGPASSWORD or ~/.pgpass";

/// The settings that libpq has and `tokio-postgres` lacks, each with its variable.
const OWN_SETTINGS: [(&str, &str); 5] = [
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
    ("passfile", "PGPASSFILE"),
];

type Settings = BTreeMap<String, String>;

pub struct Address {
    pub config: Config,
    pub tls: MakeRustlsConnect,
    /// What messages call it. It has no password.
    pub name: String,
}

impl Address {
    /// No error quotes `given`, which may hold a password.
    pub fn parse(given: &str, env: &HostEnv) -> Result<Self> {
        let given = given.trim();
        let (mut config, mut settings) = match given.split_once("://") {
            Some(("postgres" | "postgresql", rest)) => parse_url(rest, env)?,
            None if given.contains('=') => parse_keywords(given)?,
            _ => return Err(problem("`--database` is not the address of a PostgreSQL database", HOW_TO_WRITE)),
        };
        for (key, variable) in OWN_SETTINGS {
            if let Some(value) = env.text(variable) {
                settings.entry(key.to_owned()).or_insert_with(|| value.to_owned());
            }
        }
        fill_in(&mut config, env)?;
        let user = config.get_user().unwrap_or_default().to_owned();
        let database = config.get_dbname().unwrap_or(&user).to_owned();
        let port = config.get_ports().first().unwrap_or(&DEFAULT_PORT).to_string();
        let (host, is_socket) = match config.get_hosts().first() {
            Some(Host::Tcp(name)) => (name.clone(), false),
            Some(Host::Unix(folder)) => (folder.display().to_string(), true),
            None => (text::strings(config.get_hostaddrs()).join(","), false),
        };

        let in_user_home = |name: &str| env.user_home().map(|home| home.join(name)).filter(|path| path.exists());
        let mut file =
            |key: &str, default: &str| settings.remove(key).map(PathBuf::from).or_else(|| in_user_home(default));
        if let Some(path) = file("passfile", ".pgpass").filter(|_| config.get_password().is_none()) {
            let lines = files::read_text(&path, "password file", MAX_PASSWORD_FILE_BYTES)?;
            let host = if is_socket { "localhost" } else { &host };
            if let Some(password) = find_password(&lines, [host, &port, &database, &user]) {
                config.password(password);
            }
        }
        let (mode, tls) = tls::configure(TlsSettings {
            root_certificates: file("sslrootcert", ".postgresql/root.crt"),
            certificate: file("sslcert", ".postgresql/postgresql.crt"),
            key: file("sslkey", ".postgresql/postgresql.key"),
            mode: settings.remove("sslmode"),
        })?;
        config.ssl_mode(if is_socket { SslMode::Disable } else { mode });
        Ok(Self { config, tls, name: text::one_line(&format!("postgresql://{user}@{host}:{port}/{database}"), 300) })
    }
}

fn is_own(key: &str) -> bool {
    OWN_SETTINGS.iter().any(|(own, _)| *own == key)
}

/// `rest` is what follows the scheme.
fn parse_url(rest: &str, env: &HostEnv) -> Result<(Config, Settings)> {
    let (login, rest) =
        rest.split_at(rest.find(['@', '/', '?']).filter(|at| rest[*at..].starts_with('@')).map_or(0, |at| at + 1));
    // Part of the password would be taken for the host, and messages show that.
    if rest.contains('@') {
        return Err(problem(
            "`--database` has an `@` that is not before its host",
            "in a name or a password, write `@` as `%40`, `/` as `%2F` and `?` as `%3F`",
        ));
    }
    let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (host, path) = place.split_at(place.find('/').unwrap_or(place.len()));
    let port = env.text("PGPORT").filter(|_| !host.is_empty() && !host.contains([':', ',']));
    let port = port.map(|port| format!(":{port}")).unwrap_or_default();
    let (mut settings, mut others) = (Settings::new(), Vec::new());
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        match pair.split_once('=') {
            Some((key, value)) if is_own(key) => {
                settings.insert(key.to_owned(), percent_decode_str(value).decode_utf8_lossy().into_owned());
            }
            _ => others.push(pair),
        }
    }
    let config = format!("postgresql://{login}{host}{port}{path}?{}", others.join("&")).parse::<Config>();
    Ok((config.or_problem("`--database` is not valid", HOW_TO_WRITE)?, settings))
}

/// Parses the form `host=db user=remit`.
fn parse_keywords(given: &str) -> Result<(Config, Settings)> {
    let mut settings = Settings::new();
    let setting = Regex::new(r"(\w+)\s*=\s*(?:'((?:[^'\\]|\\.)*)'|(\S*))")?;
    let others = setting.replace_all(given, |found: &Captures| match found.get(2).or(found.get(3)) {
        Some(value) if is_own(&found[1]) => {
            settings.insert(found[1].to_owned(), value.as_str().to_owned());
            String::new()
        }
        _ => found[0].to_owned(),
    });
    // The cause may quote a word of a password that lacks its quotes.
    Ok((others.parse().map_err(|_| problem("`--database` is not valid", HOW_TO_WRITE))?, settings))
}

/// Takes what the connection string leaves out from the environment, and else from libpq's defaults.
fn fill_in(config: &mut Config, env: &HostEnv) -> Result<()> {
    if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
        for host in env.text("PGHOST").unwrap_or("/var/run/postgresql").split(',') {
            config.host(host);
        }
    }
    if let Some(port) = env.text("PGPORT").filter(|_| config.get_ports().is_empty()) {
        config.port(port.parse().or_problem("PGPORT is not a port", "set it to a number, such as 5432")?);
    }
    if let Some(user) = env.text("PGUSER").or(env.text("USER")).filter(|_| config.get_user().is_none()) {
        config.user(user);
    }
    if let Some(password) = env.text("PGPASSWORD").filter(|_| config.get_password().is_none()) {
        config.password(password);
    }
    if let Some(database) = env.text("PGDATABASE").filter(|_| config.get_dbname().is_none()) {
        config.dbname(database);
    }
    if config.get_application_name().is_none() {
        config.application_name("remit");
    }
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(CONNECT_TIMEOUT);
    }
    Ok(())
}

/// The password on the first line of a `.pgpass` file that matches the host, the port, the database and the user.
fn find_password(lines: &str, wanted: [&str; 4]) -> Option<String> {
    lines.lines().filter(|line| !line.starts_with('#')).find_map(|line| {
        let (mut fields, mut characters) = (vec![String::new()], line.chars());
        while let Some(character) = characters.next() {
            match character {
                ':' => fields.push(String::new()),
                '\\' => fields.last_mut()?.extend(characters.next()),
                _ => fields.last_mut()?.push(character),
            }
        }
        let is_match = wanted.iter().zip(&fields).all(|(wanted, field)| field == "*" || field == wanted);
        fields.into_iter().nth(wanted.len()).filter(|_| is_match)
    })
}
