//! The tables that reach outside the host (MCP servers, deploys and setup), and what in a team needs trust.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use url::Url;

use super::file::{Overlay, TeamSpec, is_default, table};
use super::units::Time;
use super::{HUMAN, ModelSpec, NEVER, SandboxKind};
use crate::consent::Matter;
use crate::types::{Tool, text};

/// The folders into which package managers install.
pub const INSTALL_FOLDERS: [&str; 3] = ["node_modules", ".venv", "venv"];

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
    /// Installs the dependencies. It is skipped if your checkout already has all of `outputs`, unless a change alters
    /// `inputs`.
    command: Option<String>,
    /// The committed files that `command` can see. It gets a change's version of them only after consent.
    inputs: Option<Vec<String>>,
    /// What `command` makes. Checks and commands get these, and can't change them. Cargo's and Go's downloads need no
    /// entry.
    outputs: Option<Vec<String>>,
    /// The only servers that `command` and online commands can reach. This needs bubblewrap.
    origins: Option<Vec<String>>,
    /// The environment variable that holds the first origin's token, or its `user:password`.
    key_env: Option<String>,
    /// How long `command` may run.
    timeout: Option<Time>,
    /// Builds each copy of the code, with no network, before each check and command.
    build: Option<String>,
});

impl SetupSpec {
    /// The table as it would be written in a team file.
    pub fn as_toml(&self) -> String {
        format!("[setup]\n{}", toml::to_string(self).unwrap_or_default())
    }

    /// The outputs that are not a package manager's usual folder. If the checkout has them, commands get them from
    /// there, just as if they were in `carry`.
    pub(crate) fn unusual_outputs(&self) -> impl Iterator<Item = &String> {
        let is_usual = |output: &str| INSTALL_FOLDERS.iter().any(|folder| Path::new(output).ends_with(folder));
        self.outputs.iter().flatten().filter(move |output| !is_usual(output))
    }
}

impl TeamSpec {
    /// The environment variables that hold the team's keys.
    pub fn key_variables(&self) -> impl Iterator<Item = &str> {
        self.models
            .values()
            .flat_map(ModelSpec::secret_variables)
            .chain(self.mcp.values().filter_map(|server| server.key_env.as_deref()))
            .chain(self.setup.key_env.as_deref())
    }

    /// Describes each thing that this team does which needs the user's trust, if its file was merely found in a
    /// repository.
    pub fn trust_reasons(&self) -> Vec<String> {
        // The team has not been validated yet, so a key that it needs may be missing.
        let quote_optional = |value: &Option<String>| quote(value.as_deref().unwrap_or_default());
        let mut needs = Vec::new();
        for deploy in self.deploys.values() {
            needs.push(format!("runs {} outside the sandbox", quote_optional(&deploy.command)));
        }
        for server in self.mcp.values() {
            needs.push(match &server.command {
                Some(command) => format!("runs {} outside the sandbox", quote(command)),
                None => format!("calls the MCP server at {}", quote_optional(&server.url)),
            });
        }
        for variable in self.mcp.values().filter_map(|server| server.key_env.as_ref()) {
            needs.push(format!("gives ${variable} to an MCP server"));
        }
        needs.extend(self.models.values().flat_map(ModelSpec::trust_reasons));
        for agent in self.agents.values() {
            needs.push(format!("runs the outside agent {}, which can call a model", quote(agent.program())));
        }
        let origins = self.setup.origins.as_deref().unwrap_or_default();
        for origin in origins {
            needs.push(format!("lets [setup] download from {}", quote(origin)));
        }
        if let (Some(variable), Some(origin)) = (&self.setup.key_env, origins.first()) {
            needs.push(format!("sends ${variable} to {}", quote(origin)));
        }
        for matter in Matter::ALL {
            if let Some(job) = self.consent.owner(matter).filter(|owner| ![HUMAN, NEVER].contains(owner)) {
                needs.push(format!("lets the job {} consent to `{matter}` in place of a person", quote(job)));
            }
        }
        if self.sandbox.kind == Some(SandboxKind::None) {
            needs.push("turns the sandbox off".to_owned());
        }
        for path in self.sandbox.read.iter().chain(&self.sandbox.carry).flatten().chain(self.setup.unusual_outputs()) {
            needs.push(format!("lets commands read {}", quote(path)));
        }
        for reference in self.registry_references() {
            needs.push(format!("pulls {}", quote(reference)));
        }
        for (name, role) in &self.roles {
            if role.tools.as_ref().is_some_and(|tools| tools.grants(Tool::Fetch)) {
                needs.push(format!("lets `{name}` fetch from the network"));
            }
        }
        needs
    }

    /// The references of the components that come from a registry.
    pub fn registry_references(&self) -> impl Iterator<Item = &str> {
        self.roles.values().filter_map(|role| role.component.as_deref()).filter(|name| name.contains("://"))
    }
}

/// The scheme, host and port of a URL that has been validated.
pub(crate) fn origin_of(url: &str) -> String {
    Url::parse(url).map(|url| url.origin().ascii_serialization()).unwrap_or_default()
}

/// Puts a value from an untrusted file in backticks, as one short line that is safe to print.
pub(super) fn quote(value: &str) -> String {
    const MAX_CHARS: usize = 300;
    format!("`{}`", text::one_line(value, MAX_CHARS))
}
