//! Where each package manager downloads from: by the user's own settings, or else by its default.

use remit_core::env::HostEnv;
use url::Url;

#[derive(Clone, Copy)]
pub enum Registry {
    Npm,
    Python,
    Cargo,
    Go,
}

fn variable(env: &HostEnv, names: &[&str]) -> Option<String> {
    names.iter().find_map(|name| env.text(name)).map(str::to_owned)
}

/// The value of a `key = value` line, in the first of these files that has one. Paths are from the user's home.
fn setting(env: &HostEnv, files: &[&str], key: &str) -> Option<String> {
    let home = env.user_home().unwrap_or_else(|| "/nonexistent".into());
    files.iter().filter_map(|file| std::fs::read_to_string(home.join(file)).ok()).find_map(|text| {
        let mut pairs = text.lines().filter_map(|line| line.split_once('='));
        pairs.find(|(name, _)| name.trim() == key).map(|(_, value)| value.trim().trim_matches(['"', '\'']).to_owned())
    })
}

impl Registry {
    /// The tool's own default: its index, and then the origins that its files come from.
    fn public(self) -> &'static [&'static str] {
        match self {
            Self::Npm => &["https://registry.npmjs.org/"],
            Self::Python => &["https://pypi.org/simple", "https://files.pythonhosted.org"],
            Self::Cargo => &["https://index.crates.io/", "https://static.crates.io"],
            Self::Go => &["https://proxy.golang.org/", "https://storage.googleapis.com"],
        }
    }

    /// The mirror that the user has set, without any password.
    fn own(self, env: &HostEnv) -> Option<Url> {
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

    /// What to name under `origins`.
    pub fn origins(self, env: &HostEnv) -> Vec<String> {
        match self.own(env) {
            Some(mirror) => vec![origin_of(mirror.as_str())],
            None => self.public().iter().map(|address| origin_of(address)).collect(),
        }
    }

    /// The user's mirror or the default, if the team names its origin. If not, the first origin is taken for it.
    fn among(self, env: &HostEnv, origins: &[String]) -> String {
        let is_named = |address: &String| origins.iter().any(|origin| origin_of(origin) == origin_of(address));
        let known = self.own(env).map(String::from).into_iter().chain([self.public()[0].to_owned()]).find(is_named);
        let path = if matches!(self, Self::Python) { "simple" } else { "" };
        let first = || origins.first().map(|origin| format!("{}/{path}", origin_of(origin)));
        known.or_else(first).unwrap_or_else(|| self.public()[0].to_owned())
    }
}

fn origin_of(address: &str) -> String {
    Url::parse(address).map(|url| url.origin().ascii_serialization()).unwrap_or_default()
}

/// The index that each tool is told to use. A project's own settings come before these.
pub struct Chosen {
    npm: String,
    python: String,
    cargo: String,
    pub go: String,
}

impl Chosen {
    pub fn among(env: &HostEnv, origins: &[String]) -> Self {
        let [npm, python, cargo, go] =
            [Registry::Npm, Registry::Python, Registry::Cargo, Registry::Go].map(|tool| tool.among(env, origins));
        Self { npm, python, cargo, go }
    }

    /// By their paths in a command's home.
    pub fn home_files(&self) -> [(&'static str, String); 3] {
        let Self { npm, python, .. } = self;
        // Pip takes no index over plain HTTP unless it is told to.
        let plain = Url::parse(python).ok().filter(|url| url.scheme() == "http");
        let trusted = plain.map(|url| format!("trusted-host = {}\n", url.authority())).unwrap_or_default();
        [
            (".npmrc", format!("registry={npm}\n")),
            (".config/pip/pip.conf", format!("[global]\nindex-url = {python}\n{trusted}")),
            (".config/uv/uv.toml", format!("index-url = {}\n", toml::Value::from(python.as_str()))),
        ]
    }

    /// The user's own settings, with the chosen index in the place of crates.io.
    pub fn cargo_config(&self, mut own: toml::Table) -> String {
        own.remove("source");
        if self.cargo != Registry::Cargo.public()[0] {
            let index = format!("sparse+{}/", self.cargo.trim_end_matches('/'));
            own.extend(toml::toml! {
                [source.crates-io]
                replace-with = "mirror"
                [source.mirror]
                registry = index
            });
        }
        own.to_string()
    }
}
