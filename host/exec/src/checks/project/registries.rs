//! Works out where each package manager downloads from: the user's mirror if one is set, or else the public registry.

use remit_core::env::HostEnv;
use url::Url;

#[derive(Clone, Copy)]
pub enum Registry {
    Npm,
    Python,
    Cargo,
    Go,
}

/// The value of the first of these variables that is set.
fn variable(env: &HostEnv, names: &[&str]) -> Option<String> {
    names.iter().find_map(|name| env.text(name)).map(str::to_owned)
}

/// The value of a `key = value` line, in the first of these files that has one. Paths start at the user's home.
fn setting(env: &HostEnv, files: &[&str], key: &str) -> Option<String> {
    let home = env.user_home().unwrap_or_else(|| "/nonexistent".into());
    files.iter().filter_map(|file| std::fs::read_to_string(home.join(file)).ok()).find_map(|text| {
        let mut pairs = text.lines().filter_map(|line| line.split_once('='));
        pairs.find(|(name, _)| name.trim() == key).map(|(_, value)| value.trim().trim_matches(['"', '\'']).to_owned())
    })
}

/// The origins of the public registries, and of the user's mirrors of them.
pub fn usual_origins(env: &HostEnv) -> Vec<String> {
    let mut origins = Vec::new();
    for registry in [Registry::Npm, Registry::Python, Registry::Cargo, Registry::Go] {
        origins.extend(registry.public().iter().map(|address| origin_of(address)));
        origins.extend(registry.origins(env));
    }
    origins
}

impl Registry {
    /// The public registry's addresses: first its index, and then the origins that its files come from.
    fn public(self) -> &'static [&'static str] {
        match self {
            Self::Npm => &["https://registry.npmjs.org/"],
            Self::Python => &["https://pypi.org/simple", "https://files.pythonhosted.org"],
            Self::Cargo => &["https://index.crates.io/", "https://static.crates.io"],
            Self::Go => &["https://proxy.golang.org/", "https://storage.googleapis.com"],
        }
    }

    /// The mirror that the user has set, without any password.
    fn user_mirror(self, env: &HostEnv) -> Option<Url> {
        let cargo = env.path("CARGO_HOME").unwrap_or_else(|| ".cargo".into()).join("config.toml");
        let address = match self {
            Self::Npm => variable(env, &["npm_config_registry", "NPM_CONFIG_REGISTRY"])
                .or_else(|| setting(env, &[".npmrc"], "registry")),
            Self::Python => variable(env, &["UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL"]).or_else(|| {
                setting(
                    env,
                    &[".config/pip/pip.conf", ".pip/pip.conf", "/etc/pip.conf", ".config/uv/uv.toml"],
                    "index-url",
                )
            }),
            Self::Cargo => setting(env, &[cargo.to_str()?], "registry"),
            Self::Go => variable(env, &["GOPROXY"]).or_else(|| setting(env, &[".config/go/env"], "GOPROXY")),
        }?;
        let mut url = Url::parse(address.trim_start_matches("sparse+").split([',', '|']).next()?).ok()?;
        url.set_username("").and_then(|()| url.set_password(None)).ok()?;
        Some(url).filter(|url| self.public().iter().all(|public| origin_of(public) != origin_of(url.as_str())))
    }

    /// The origins to list under `origins` in `[setup]`.
    pub fn origins(self, env: &HostEnv) -> Vec<String> {
        match self.user_mirror(env) {
            Some(mirror) => vec![origin_of(mirror.as_str())],
            None => self.public().iter().map(|address| origin_of(address)).collect(),
        }
    }

    /// Chooses the index to use: the user's mirror or the public index, if its origin is among `origins`. Otherwise the
    /// first of `origins` is assumed to be the index.
    fn choose_index(self, env: &HostEnv, origins: &[String]) -> String {
        let is_allowed = |address: &str| origins.iter().any(|origin| origin_of(origin) == origin_of(address));
        if let Some(mirror) = self.user_mirror(env)
            && is_allowed(mirror.as_str())
        {
            return mirror.into();
        }
        let public_index = self.public()[0];
        match origins.first() {
            Some(first) if !is_allowed(public_index) => {
                let path = if matches!(self, Self::Python) { "simple" } else { "" };
                format!("{}/{path}", origin_of(first))
            }
            _ => public_index.to_owned(),
        }
    }
}

fn origin_of(address: &str) -> String {
    Url::parse(address).map(|url| url.origin().ascii_serialization()).unwrap_or_default()
}

/// The index that each tool is told to use. A project's own settings take precedence over these.
pub struct Indexes {
    npm: String,
    python: String,
    cargo: String,
    pub go: String,
}

impl Indexes {
    pub fn choose(env: &HostEnv, origins: &[String]) -> Self {
        let [npm, python, cargo, go] = [Registry::Npm, Registry::Python, Registry::Cargo, Registry::Go]
            .map(|tool| tool.choose_index(env, origins));
        Self { npm, python, cargo, go }
    }

    /// The configuration files for npm, pip and uv, each with its path in a command's home.
    pub fn home_files(&self) -> [(&'static str, String); 3] {
        let Self { npm, python, .. } = self;
        // Pip ignores an index on plain HTTP unless its host is marked as trusted.
        let http_index = Url::parse(python).ok().filter(|url| url.scheme() == "http");
        let trusted = http_index.map(|url| format!("trusted-host = {}\n", url.authority())).unwrap_or_default();
        [
            (".npmrc", format!("registry={npm}\n")),
            (".config/pip/pip.conf", format!("[global]\nindex-url = {python}\n{trusted}")),
            (".config/uv/uv.toml", format!("index-url = {}\n", toml::Value::from(python.as_str()))),
        ]
    }

    /// The user's Cargo configuration, with the chosen index replacing crates.io.
    pub fn cargo_config(&self, mut config: toml::Table) -> String {
        config.remove("source");
        if self.cargo != Registry::Cargo.public()[0] {
            let index = format!("sparse+{}/", self.cargo.trim_end_matches('/'));
            config.extend(toml::toml! {
                [source.crates-io]
                replace-with = "mirror"
                [source.mirror]
                registry = index
            });
        }
        config.to_string()
    }
}
