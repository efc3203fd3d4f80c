//! MCP servers, over stdio and HTTP. What a server says of its own tools gives no right to them.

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

const START_TIME: Duration = Duration::from_secs(60);
const CALL_TIME: u64 = 120_000;
/// All that a server inherits, besides its own key.
const INHERITED: [&str; 4] = ["PATH", "HOME", "LANG", "TMPDIR"];

pub struct Server {
    session: RunningService<RoleClient, ()>,
    pub tools: Vec<Tool>,
    timeout: Duration,
}

impl Server {
    /// Checks that the server has each of the tools that grants name.
    pub async fn start(
        name: &str,
        spec: &McpSpec,
        root: &Path,
        env: &HostEnv,
        named: &[&str],
        secrets: &Secrets,
    ) -> Result<Self> {
        let key = spec.key_env.as_deref().map(|variable| secrets::key(env, variable, true)).transpose()?.flatten();
        let started = tokio::time::timeout(START_TIME, Self::connect(spec, root, env, key))
            .await
            .context("it did not answer within a minute")
            .flatten();
        let server = started.map_err(|error| {
            let cause = text::clip(&secrets.blank(&format!("{error:#}")), 500);
            problem(
                format!("can't reach the MCP server `{name}`: {cause}"),
                format!("try the command or the URL under [mcp.{name}] yourself"),
            )
        })?;
        match named.iter().find(|wanted| server.tools.iter().all(|tool| tool.name != **wanted)) {
            None => Ok(server),
            Some(missing) => {
                let hint = format!("it has {}", secrets.blank(&text::list(server.tools.iter().map(|tool| &tool.name))));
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
                let config =
                    key.into_iter().fold(StreamableHttpClientTransportConfig::with_uri(url.as_str()), |config, key| {
                        config.auth_header(key)
                    });
                ().serve_with_lifecycle(
                    StreamableHttpClientTransport::with_client(
                        crate::http::build(crate::http::client(&url.parse()?, env)).await?,
                        config,
                    ),
                    lifecycle,
                )
                .await?
            }
            None => {
                let mut command = tokio::process::Command::new("/bin/sh");
                command
                    .arg("-c")
                    .arg(format!("exec {}", spec.command.as_deref().context("it has no command")?))
                    .current_dir(root)
                    .kill_on_drop(true);
                command
                    .env_clear()
                    .envs(INHERITED.iter().filter_map(|name| Some((name, env.get(name)?))))
                    .envs(&spec.env)
                    .envs(spec.key_env.clone().zip(key));
                let (child, _) = TokioChildProcess::builder(command)
                    .stderr(Stdio::null())
                    .max_line_length(2 * json::MAX_BYTES)
                    .spawn()?;
                ().serve_with_lifecycle(child, lifecycle).await?
            }
        };
        let timeout = Duration::from_millis(spec.timeout.map_or(CALL_TIME, |time| time.0));
        Ok(Self { tools: session.list_all_tools().await?, session, timeout })
    }

    /// The result's content, and whether the tool says that it failed.
    pub async fn call(&self, tool: &str, arguments: Map<String, Value>, secrets: &Secrets) -> Result<(Value, bool)> {
        let call = self.session.call_tool(CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments));
        let result = tokio::time::timeout(self.timeout, call).await.map_err(|_| Refusal::McpTimedOut)?;
        let result = result.map_err(|error| Refusal::McpFailed { error: secrets.blank(&error.to_string()) })?;
        let content = json::parse("the tool's result", &secrets.blank(&serde_json::to_string(&result.content)?))?;
        Ok((content, result.is_error == Some(true)))
    }
}
