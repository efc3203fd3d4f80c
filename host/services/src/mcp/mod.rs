//! A client for MCP servers, over stdio or HTTP. Only a role's grant decides which of a server's tools it may call.

mod content;
mod session;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
pub use content::readable_parts;
use remit_core::env::HostEnv;
use remit_core::team::McpSpec;
use remit_core::types::{Refusal, json, problem, text};
use rmcp::model::{CallToolRequestParams, Tool};
use serde_json::{Map, Value};
use session::{Connector, Session};
use tokio::sync::Mutex;

use super::{Secrets, secrets};

const DEFAULT_CALL_TIMEOUT_MS: u64 = 120_000;

/// One MCP server, which is started again if it dies.
pub struct Server {
    connector: Connector,
    session: Mutex<Arc<Session>>,
    pub tools: Vec<Tool>,
    timeout: Duration,
}

impl Server {
    /// Starts or connects to the server, and checks that it has each of `granted_tools`.
    pub async fn start(
        name: &str,
        spec: &McpSpec,
        root: &Path,
        env: &HostEnv,
        granted_tools: &[&str],
        secrets: &Secrets,
    ) -> Result<Self> {
        let connector = Connector {
            name: name.to_owned(),
            spec: spec.clone(),
            root: root.to_owned(),
            env: env.clone(),
            key: spec.key_env.as_deref().map(|variable| secrets::key(env, variable, true)).transpose()?.flatten(),
            secrets: secrets.clone(),
        };
        let (session, tools) = connector.connect().await?;
        if let Some(missing) = granted_tools.iter().find(|wanted| tools.iter().all(|tool| tool.name != **wanted)) {
            let hint = format!("it has {}", secrets.redact(&text::list(tools.iter().map(|tool| &tool.name))));
            return Err(problem(format!("the MCP server `{name}` has no tool `{missing}`"), hint));
        }
        let timeout = Duration::from_millis(spec.timeout.map_or(DEFAULT_CALL_TIMEOUT_MS, |time| time.0));
        Ok(Self { connector, session: Mutex::new(Arc::new(session)), tools, timeout })
    }

    /// Calls a tool. Returns the result's content, and whether the tool reported an error.
    ///
    /// A call during which the server dies is not repeated, because it may have had its effect.
    pub async fn call(&self, tool: &str, arguments: Map<String, Value>) -> Result<(Value, bool)> {
        let secrets = &self.connector.secrets;
        let session = self.live_session().await.map_err(|error| Refusal::McpFailed { error: error.to_string() })?;
        let call = session.client.call_tool(CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments));
        let result = match tokio::time::timeout(self.timeout, call).await.map_err(|_| Refusal::McpTimedOut)? {
            Ok(result) => result,
            Err(error) => {
                return Err(Refusal::McpFailed { error: secrets.redact(&session.explain(error).await) }.into());
            }
        };
        let parts = readable_parts(json::value(&result.content), result.structured_content);
        let content = json::parse("the tool's result", &secrets.redact(&parts.to_string()))?;
        Ok((content, result.is_error == Some(true)))
    }

    async fn live_session(&self) -> Result<Arc<Session>> {
        let mut session = self.session.lock().await;
        if session.has_ended() {
            tracing::info!(server = self.connector.name, "an MCP server has ended, and is started again");
            *session = Arc::new(self.connector.connect().await?.0);
        }
        Ok(session.clone())
    }
}
