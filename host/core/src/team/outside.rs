//! The tables that reach outside the host: models, MCP servers, deploy commands and setup.

use std::collections::BTreeMap;
use std::num::NonZeroU64;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

use super::file::{Overlay, TeamSpec, is_default, table};
use super::source::TeamError;
use super::units::Time;
use super::{Grant, SandboxKind};
use crate::types::{Prices, Provider, Tool, text};

table!(ModelSpec {
    /// Which API the server speaks.
    provider: Option<Provider>,
    /// The provider's name for the model.
    name: Option<String>,
    /// Where the server is. It can't contain a user, a password or a query.
    base_url: Option<String>,
    /// The environment variable that holds the API key.
    key_env: Option<String>,
    /// What the model costs you.
    prices: Option<Prices>,
    /// The most tokens in one reply, including reasoning.
    max_output: Option<NonZeroU64>,
    /// How long the server may go without sending anything.
    timeout: Option<Time>,
    /// Fields to add, unchanged, to the body of each request.
    options: BTreeMap<String, Value>,
});

table!(McpSpec {
    /// Starts a server that talks over standard input and output. It runs outside the sandbox.
    command: Option<String>,
    /// The address of a server that talks over HTTP.
    url: Option<String>,
    /// The environment variable that holds the server's key. It is sent to `url` as a bearer token, or passed on to
    /// `command`.
    key_env: Option<String>,
    /// Environment variables for `command`. Of yours, it gets only `PATH`, `HOME`, `LANG`, `TMPDIR` and its key.
    env: BTreeMap<String, String>,
    /// How long one call may take.
    timeout: Option<Time>,
    /// A decision whose owner must allow each call.
    ask: Option<String>,
});

table!(DeploySpec {
    /// The shell command to run. It runs outside the sandbox, on a copy of the head.
    command: Option<String>,
    /// The folder to run it in.
    cwd: Option<String>,
    /// How long the command may run.
    timeout: Option<Time>,
    /// A decision whose owner must allow each deploy.
    ask: Option<String>,
});

table!(SetupSpec {
    /// Installs the dependencies. It is skipped if your checkout already has all of `outputs`.
    command: Option<String>,
    /// The committed files that `command` can see. It always gets the base's version of them, and they are frozen.
    inputs: Option<Vec<String>>,
    /// What `command` makes. Checks and commands get these, and can't change them. Cargo's and Go's downloads need no
    /// entry.
    outputs: Option<Vec<String>>,
    /// The only servers that `command` can reach. This needs bubblewrap.
    origins: Option<Vec<String>>,
    /// The environment variable that holds the first origin's token, or its `user:password`.
    key_env: Option<String>,
    /// How long `command` may run.
    timeout: Option<Time>,
    /// Builds each copy of the code, with no network, before each check and command.
    build: Option<String>,
});

impl SetupSpec {
    /// As it would stand in a team file.
    pub fn as_toml(&self) -> String {
        format!("[setup]\n{}", toml::to_string(self).unwrap_or_default())
    }
}

impl ModelSpec {
    /// The variable that the key is in, and whether the model is of any use without one.
    pub fn key_variable(&self) -> (&str, bool) {
        let host = self.base_url.as_deref().and_then(|url| Url::parse(url).ok()?.host_str().map(str::to_owned));
        match (&self.key_env, self.provider) {
            (Some(name), _) => (name, true),
            (None, Some(Provider::Anthropic)) => ("ANTHROPIC_API_KEY", true),
            (None, Some(Provider::Openai)) => ("OPENAI_API_KEY", true),
            (None, _) if host.as_deref() == Some("openrouter.ai") => ("OPENROUTER_API_KEY", true),
            // No vendor's key goes to another's server unasked.
            (None, _) => ("REMIT_API_KEY", false),
        }
    }
}

impl TeamSpec {
    /// The variables that hold the team's keys.
    pub fn key_variables(&self) -> impl Iterator<Item = &str> {
        self.models
            .values()
            .map(|model| model.key_variable().0)
            .chain(self.mcp.values().filter_map(|server| server.key_env.as_deref()))
            .chain(self.setup.key_env.as_deref())
    }

    /// What this team does that a file merely found in a repository may not, until it is trusted.
    pub fn needs_trust(&self) -> Vec<String> {
        let quoted = |text: &Option<String>| format!("`{}`", text::line(text.as_deref().unwrap_or_default(), 300));
        let mut needs = Vec::new();
        needs.extend(
            self.deploys.values().map(|deploy| format!("runs {} outside the sandbox", quoted(&deploy.command))),
        );
        needs.extend(self.mcp.values().map(|server| match server.command {
            Some(_) => format!("runs {} outside the sandbox", quoted(&server.command)),
            None => format!("calls the MCP server at {}", quoted(&server.url)),
        }));
        needs.extend(
            self.mcp
                .values()
                .filter_map(|server| Some(format!("gives ${} to an MCP server", server.key_env.as_ref()?))),
        );
        for model in self.models.values().filter(|model| model.base_url.is_some() || model.key_env.is_some()) {
            let to = if model.base_url.is_some() { quoted(&model.base_url) } else { "a model's provider".into() };
            needs.push(format!("sends the repository's files, and ${}, to {to}", model.key_variable().0));
        }
        let origins = self.setup.origins.as_deref().unwrap_or_default();
        needs.extend(origins.iter().map(|origin| format!("lets [setup] download from `{}`", text::line(origin, 300))));
        if let Some((variable, origin)) = self.setup.key_env.as_ref().zip(origins.first()) {
            needs.push(format!("sends ${variable} to `{}`", text::line(origin, 300)));
        }
        needs.extend((self.sandbox.kind == Some(SandboxKind::None)).then(|| "turns the sandbox off".to_owned()));
        let shown = self.sandbox.read.iter().chain(&self.sandbox.carry).flatten();
        needs.extend(shown.map(|folder| format!("lets commands read `{}`", text::line(folder, 300))));
        needs.extend(self.pulled().map(|name| format!("pulls `{}`", text::line(name, 300))));
        let fetchers =
            self.roles.iter().filter(|(_, role)| role.tools.as_ref().is_some_and(|tools| tools.grants(Tool::Fetch)));
        needs.extend(fetchers.map(|(name, _)| format!("lets `{name}` fetch from the network")));
        needs
    }

    /// The components that come from a registry.
    pub fn pulled(&self) -> impl Iterator<Item = &str> {
        self.roles.values().filter_map(|role| role.component.as_deref()).filter(|name| name.contains("://"))
    }

    pub(super) fn check_outside(&self, is_decision: impl Fn(&str) -> bool) -> Result<(), TeamError> {
        for (name, model) in &self.models {
            let missing = |key: &str, example: &str| {
                TeamError::new(
                    &["models", name],
                    format!("the model `{name}` has no `{key}`"),
                    format!("add `{key} = \"{example}\"`, or give `--model` and `--base-url`"),
                )
            };
            let provider = model.provider.ok_or_else(|| missing("provider", "anthropic"))?;
            model.name.as_ref().filter(|name| !name.trim().is_empty()).ok_or_else(|| missing("name", "NAME"))?;
            if provider == Provider::Compatible && model.base_url.is_none() {
                return Err(missing("base-url", "http://localhost:11434"));
            }
            model.base_url.iter().try_for_each(|url| address(&["models", name, "base-url"], url).map(drop))?;
            let prices = model
                .prices
                .iter()
                .flat_map(|prices| [Some(prices.input), Some(prices.output), prices.cached, prices.cache_write]);
            if prices.flatten().any(|price| !(0.0..1e9).contains(&price)) {
                return Err(TeamError::new(
                    &["models", name, "prices"],
                    "a price must be a number of 0 or more",
                    "give it for a million tokens",
                ));
            }
        }
        let keys = (self.models.iter().map(|(name, model)| (format!("models.{name}"), &model.key_env)))
            .chain(self.mcp.iter().map(|(name, server)| (format!("mcp.{name}"), &server.key_env)))
            .chain([("setup".to_owned(), &self.setup.key_env)]);
        for (table, variable) in keys {
            // Not pointed at, as the line may hold the key itself.
            if variable
                .as_ref()
                .is_some_and(|name| name.is_empty() || !name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_'))
            {
                return Err(TeamError::new(
                    &[],
                    format!("`key-env` of [{table}] is not a variable's name"),
                    "name the variable that holds the key, never the key",
                ));
            }
        }
        for (name, server) in &self.mcp {
            if server.command.is_some() == server.url.is_some() {
                return Err(TeamError::new(
                    &["mcp", name],
                    format!("[mcp.{name}] needs one of `command` and `url`"),
                    "give exactly one",
                ));
            }
            server.url.iter().try_for_each(|url| address(&["mcp", name, "url"], url).map(drop))?;
        }
        let asks = self
            .mcp
            .iter()
            .map(|(name, server)| ("mcp", name, &server.ask))
            .chain(self.deploys.iter().map(|(name, deploy)| ("deploys", name, &deploy.ask)));
        match asks
            .filter_map(|(table, name, ask)| Some((table, name, ask.as_ref()?)))
            .find(|(_, _, ask)| !is_decision(ask))
        {
            Some((table, name, ask)) => Err(TeamError::new(
                &[table, name, "ask"],
                format!("the team has no decision `{ask}`"),
                "name a key of [decides], such as `escalation`",
            )),
            None => Ok(()),
        }
    }

    /// Checks the grants that name these tables, and settles which model the role has.
    pub(super) fn check_grant(&self, role: &str, grant: &mut Grant) -> Result<(), TeamError> {
        let at = |tool: Tool| ["roles", role, "tools", tool.name()];
        if grant.holds(Tool::Model) {
            let name = grant
                .model
                .get_or_insert_with(|| if self.models.contains_key(role) { role } else { "default" }.to_owned());
            if !self.models.contains_key(name) {
                let hint = format!("give `--model PROVIDER:NAME`, or add [models.{name}] to the team file");
                return Err(TeamError::new(
                    &[],
                    format!("the role `{role}` needs a model, and the team has no [models.{name}]"),
                    hint,
                ));
            }
        }
        if let Some((tool, _)) =
            [(Tool::Fetch, &grant.fetch), (Tool::Mcp, &grant.mcp)].into_iter().find(|(_, names)| names.is_all())
        {
            return Err(TeamError::new(
                &at(tool),
                format!("`{tool}` must name all that it reaches"),
                format!("write it like `{}`", tool.example_grant()),
            ));
        }
        grant.fetch.listed().iter().try_for_each(|given| origin(&at(Tool::Fetch), given))?;
        match grant
            .mcp
            .listed()
            .iter()
            .find(|name| name.split_once('.').is_none_or(|(server, _)| !self.mcp.contains_key(server)))
        {
            Some(name) => Err(TeamError::new(
                &at(Tool::Mcp),
                format!("`{name}` is not SERVER.TOOL"),
                format!("the team's [mcp] servers are {}", text::list(self.mcp.keys())),
            )),
            None => Ok(()),
        }
    }
}

pub(super) fn origin(key: &[&str], given: &str) -> Result<(), TeamError> {
    let url = address(key, given)?;
    if url.path() != "/" || url.host_str().is_some_and(|host| host.contains('*')) {
        let hint = "give a scheme, one host, and a port if need be; no path";
        return Err(TeamError::new(key, format!("`{given}` is not an origin"), hint));
    }
    Ok(())
}

fn address(key: &[&str], given: &str) -> Result<Url, TeamError> {
    let url = Url::parse(given).ok().filter(|url| ["http", "https"].contains(&url.scheme()) && url.has_host());
    let url = url.ok_or_else(|| {
        TeamError::new(
            key,
            format!("`{}` is not an http or https address", text::clip(given, 200)),
            "write it like \"https://example.com\"",
        )
    })?;
    // The journal keeps the team, so nothing that could be a key may be in it.
    if url.password().is_some() || !url.username().is_empty() || url.query().is_some() {
        return Err(TeamError::new(
            &[],
            format!("`{}` holds a user, a password or a query", key.join(".")),
            "put a key in a variable, and name that with `key-env`",
        ));
    }
    Ok(url)
}
