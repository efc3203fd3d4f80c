//! A client for MCP servers, over stdio or HTTP. Only a role's grant decides which of a server's tools it may call.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result};
use remit_core::env::HostEnv;
use remit_core::team::McpSpec;
use remit_core::types::{Refusal, json, problem, text};
use rmcp::RoleClient;
use rmcp::model::{CallToolRequestParams, ProtocolVersion, Tool};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, RunningService};
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{StreamableHttpClientTransport, TokioChildProcess};
use serde_json::{Map, Value};

use super::{Secrets, secrets};

const START_TIMEOUT: Duration = Duration::from_secs(60);
const DEFAULT_CALL_TIMEOUT_MS: u64 = 120_000;
/// The only variables that a server inherits from the host, besides its own key.
const INHERITED_VARIABLES: [&str; 4] = ["PATH", "HOME", "LANG", "TMPDIR"];

/// A session with one MCP server.
pub struct Server {
    session: RunningService<RoleClient, ()>,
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
        let key = spec.key_env.as_deref().map(|variable| secrets::key(env, variable, true)).transpose()?.flatten();
        let started = tokio::time::timeout(START_TIMEOUT, Self::connect(spec, root, env, key))
            .await
            .context("it did not answer within a minute")
            .flatten();
        let server = started.map_err(|error| {
            let cause = text::clip(&secrets.redact(&format!("{error:#}")), 500);
            problem(
                format!("can't reach the MCP server `{name}`: {cause}"),
                format!("check that the command or the URL under [mcp.{name}] works outside Remit"),
            )
        })?;
        match granted_tools.iter().find(|wanted| server.tools.iter().all(|tool| tool.name != **wanted)) {
            None => Ok(server),
            Some(missing) => {
                let hint =
                    format!("it has {}", secrets.redact(&text::list(server.tools.iter().map(|tool| &tool.name))));
                Err(problem(format!("the MCP server `{name}` has no tool `{missing}`"), hint))
            }
        }
    }

    async fn connect(spec: &McpSpec, root: &Path, env: &HostEnv, key: Option<String>) -> Result<Self> {
        let lifecycle = ClientLifecycleMode::Auto {
            preferred_versions: vec![ProtocolVersion::LATEST],
            legacy_version: Some(ProtocolVersion::LATEST_WITH_INITIALIZE),
        };
        let session = match &spec.url {
            Some(url) => {
                let mut config = StreamableHttpClientTransportConfig::with_uri(url.as_str());
                if let Some(key) = key {
                    config = config.auth_header(key);
                }
                let client = crate::http::build(crate::http::client(&url.parse()?, env)).await?;
                let transport = StreamableHttpClientTransport::with_client(client, config);
                ().serve_with_lifecycle(transport, lifecycle).await?
            }
            None => {
                let command_line = spec.command.as_deref().context("it has no command")?;
                let mut command = tokio::process::Command::new("/bin/sh");
                command.arg("-c").arg(format!("exec {command_line}")).current_dir(root).kill_on_drop(true);
                command
                    .env_clear()
                    .envs(INHERITED_VARIABLES.iter().filter_map(|name| Some((name, env.get(name)?))))
                    .envs(&spec.env)
                    .envs(spec.key_env.clone().zip(key));
                let (child, _) = TokioChildProcess::builder(command)
                    .stderr(Stdio::null())
                    .max_line_length(2 * json::MAX_BYTES)
                    .spawn()?;
                ().serve_with_lifecycle(child, lifecycle).await?
            }
        };
        let timeout = Duration::from_millis(spec.timeout.map_or(DEFAULT_CALL_TIMEOUT_MS, |time| time.0));
        Ok(Self { tools: session.list_all_tools().await?, session, timeout })
    }

    /// Calls a tool. Returns the result's content, and whether the tool reported an error.
    pub async fn call(&self, tool: &str, arguments: Map<String, Value>, secrets: &Secrets) -> Result<(Value, bool)> {
        let call = self.session.call_tool(CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments));
        let result = tokio::time::timeout(self.timeout, call).await.map_err(|_| Refusal::McpTimedOut)?;
        let result = result.map_err(|error| Refusal::McpFailed { error: secrets.redact(&error.to_string()) })?;
        let content = json::parse("the tool's result", &secrets.redact(&serde_json::to_string(&result.content)?))?;
        Ok((content, result.is_error == Some(true)))
    }
}
