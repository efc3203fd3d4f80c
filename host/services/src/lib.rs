//! Clients for the services outside the host: models, web pages, MCP servers, registries, forges and trace
//! collectors. The team's keys stay in this crate, and never reach a role (guarantee 10).

pub mod fetch;
pub mod forge;
pub mod http;
mod mcp;
pub mod model;
pub mod otlp;
pub mod proxy;
pub mod registry;
pub mod remote;
mod secrets;
mod shell;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};
pub use mcp::{Server, readable_parts};
use model::Endpoint;
pub use model::RateLimits;
use remit_core::env::HostEnv;
use remit_core::team::Team;
pub use secrets::{SHORTEST_KEY, Secrets};
use tempfile::TempDir;

/// The models and MCP servers that one run uses, by their names in the team file.
#[derive(Default)]
pub struct Services {
    models: BTreeMap<String, Endpoint>,
    servers: BTreeMap<String, Server>,
    pub secrets: Secrets,
    /// The temporary folder in which their commands start, if there is one. It is removed with them.
    _folder: Option<TempDir>,
}

impl Services {
    /// Reads the keys and starts the MCP servers that the roles' grants name. Only roles whose names `is_wanted`
    /// accepts are considered.
    pub async fn connect(
        team: &Team,
        root: &Path,
        env: &HostEnv,
        rate_limits: &RateLimits,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Result<Self> {
        let mut services = Self { secrets: Secrets::of(&team.spec, env), ..Self::default() };
        let grants: Vec<_> =
            team.roles.iter().filter(|(name, _)| is_wanted(name)).map(|(_, role)| &role.grant).collect();
        for (name, model) in &team.models {
            if !grants.iter().any(|grant| grant.model.as_ref() == Some(name)) {
                continue;
            }
            let endpoint = Endpoint::new(model, root, env, rate_limits, &services.secrets).await?;
            services.models.insert(name.clone(), endpoint);
        }
        for (name, spec) in &team.spec.mcp {
            // A grant names an MCP tool as `SERVER.TOOL`.
            let granted_tools: Vec<_> = grants
                .iter()
                .flat_map(|grant| grant.mcp.listed())
                .filter_map(|tool| tool.strip_prefix(name)?.strip_prefix('.'))
                .collect();
            if !granted_tools.is_empty() {
                let server = Server::start(name, spec, root, env, &granted_tools, &services.secrets).await?;
                services.servers.insert(name.clone(), server);
            }
        }
        Ok(services)
    }

    /// Keeps the folder that was given to [`Self::connect`], since a command may be run again.
    pub fn started_in(self, folder: TempDir) -> Self {
        Self { _folder: Some(folder), ..self }
    }

    pub fn model(&self, name: &str) -> Result<&Endpoint> {
        self.models.get(name).context("the model is not connected")
    }

    pub fn server(&self, name: &str) -> Result<&Server> {
        self.servers.get(name).context("the MCP server is not connected")
    }
}
