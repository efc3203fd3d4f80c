//! Clients of what lies outside the host: models, web pages and MCP servers. The team's keys stay here
//! (guarantee 10).

pub mod fetch;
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
    pub async fn connect(team: &Team, root: &Path, wanted: impl Fn(&str) -> bool) -> Result<Self> {
        let mut services = Self { secrets: Secrets::of(&team.spec), ..Self::default() };
        let grants: Vec<_> = team.roles.iter().filter(|(name, _)| wanted(name)).map(|(_, role)| &role.grant).collect();
        for (name, spec) in
            team.spec.models.iter().filter(|(name, _)| grants.iter().any(|grant| grant.model.as_ref() == Some(name)))
        {
            let endpoint = Endpoint::new(spec, services.models.values())?;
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
                    .insert(name.clone(), Server::start(name, spec, root, &named, &services.secrets).await?);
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

/// A client that follows no redirect by itself, so that no key or request goes anywhere unchecked.
pub fn client(url: &url::Url) -> reqwest::ClientBuilder {
    let builder = reqwest::Client::builder()
        .user_agent(concat!("remit/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(std::time::Duration::from_secs(10));
    // Plain HTTP needs no certificates, and a machine may have none.
    let builder = if url.scheme() == "http" { builder.tls_certs_only([]) } else { builder };
    if is_local(url) { builder.no_proxy() } else { builder }
}

pub fn is_local(url: &url::Url) -> bool {
    match url.host() {
        Some(url::Host::Domain(name)) => name == "localhost",
        Some(url::Host::Ipv4(address)) => address.is_loopback(),
        Some(url::Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// A response's body; `None` if it is over `limit` bytes.
pub async fn body(mut response: reqwest::Response, limit: usize) -> reqwest::Result<Option<Vec<u8>>> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        if body.len() + chunk.len() > limit {
            return Ok(None);
        }
        body.extend(chunk);
    }
    Ok(Some(body))
}

/// The innermost cause, which is the one that says what happened.
pub fn cause(error: impl Into<anyhow::Error>) -> String {
    error.into().root_cause().to_string()
}
