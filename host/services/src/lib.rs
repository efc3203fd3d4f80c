//! Clients of what lies outside the host: models, web pages and MCP servers. The team's keys stay here
//! (guarantee 10).

pub mod fetch;
mod http;
mod mcp;
pub mod model;
pub mod otlp;
pub mod proxy;
pub mod registry;
mod secrets;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};
pub use mcp::Server;
use model::Endpoint;
pub use model::RateLimits;
use remit_core::env::HostEnv;
use remit_core::team::Team;
pub use secrets::Secrets;

#[derive(Default)]
pub struct Services {
    models: BTreeMap<String, Endpoint>,
    servers: BTreeMap<String, Server>,
    pub secrets: Secrets,
}

impl Services {
    /// Finds the keys and starts the servers that these roles' grants name.
    pub async fn connect(
        team: &Team,
        root: &Path,
        env: &HostEnv,
        rate_limits: &RateLimits,
        wanted: impl Fn(&str) -> bool,
    ) -> Result<Self> {
        let mut services = Self { secrets: Secrets::of(&team.spec, env), ..Self::default() };
        let grants: Vec<_> = team.roles.iter().filter(|(name, _)| wanted(name)).map(|(_, role)| &role.grant).collect();
        for (name, model) in
            team.models.iter().filter(|(name, _)| grants.iter().any(|grant| grant.model.as_ref() == Some(name)))
        {
            let endpoint = Endpoint::new(model, env, rate_limits).await?;
            services.models.insert(name.clone(), endpoint);
        }
        for (name, spec) in &team.spec.mcp {
            let named = grants
                .iter()
                .flat_map(|grant| grant.mcp.listed())
                .filter_map(|tool| tool.strip_prefix(name)?.strip_prefix('.'));
            let named: Vec<_> = named.collect();
            if !named.is_empty() {
                services
                    .servers
                    .insert(name.clone(), Server::start(name, spec, root, env, &named, &services.secrets).await?);
            }
        }
        Ok(services)
    }

    pub fn model(&self, name: &str) -> Result<&Endpoint> {
        self.models.get(name).context("the model is not connected")
    }

    pub fn server(&self, name: &str) -> Result<&Server> {
        self.servers.get(name).context("the MCP server is not connected")
    }
}
