//! Opens a session with an MCP server, and keeps the end of what its process writes to standard error.

use std::path::PathBuf;
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result};
use remit_core::env::HostEnv;
use remit_core::team::McpSpec;
use remit_core::types::{json, problem, text};
use rmcp::model::{ProtocolVersion, Tool};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, RunningService};
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{StreamableHttpClientTransport, TokioChildProcess};
use rmcp::{RoleClient, ServiceError};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::ChildStderr;
use tokio::sync::watch;

use crate::{Secrets, shell};

const START_TIMEOUT: Duration = Duration::from_secs(60);
/// The only variables that a server inherits from the host, besides its own key.
const INHERITED_VARIABLES: [&str; 4] = ["PATH", "HOME", "LANG", "TMPDIR"];
/// How much of the end of a server's standard error is quoted in a message.
const KEPT_ERROR_BYTES: usize = 1000;
/// A longer line of its standard error is read in pieces.
const MAX_ERROR_LINE_BYTES: u64 = 1 << 20;
/// How long a server that has failed gets to finish saying why.
const LAST_WORDS_TIMEOUT: Duration = Duration::from_secs(1);

/// All that is needed to reach one server.
pub struct Connector {
    pub name: String,
    pub spec: McpSpec,
    pub root: PathBuf,
    pub env: HostEnv,
    pub key: Option<String>,
    pub secrets: Secrets,
}

pub struct Session {
    pub client: RunningService<RoleClient, ()>,
    errors: ErrorOutput,
    /// Whether a call has found the connection broken.
    is_broken: AtomicBool,
}

/// The end of a process's standard error. A server that is reached over HTTP has none.
#[derive(Clone, Default)]
struct ErrorOutput(Option<watch::Receiver<String>>);

impl Connector {
    /// Opens a session, and lists the server's tools.
    pub async fn connect(&self) -> Result<(Session, Vec<Tool>)> {
        let either = ClientLifecycleMode::Auto {
            preferred_versions: vec![ProtocolVersion::LATEST],
            legacy_version: Some(ProtocolVersion::LATEST_WITH_INITIALIZE),
        };
        let mut errors = ErrorOutput::default();
        let connect = async {
            // Some older servers exit, or close the connection, if their first request is not `initialize`.
            let client = match self.open(either, &mut errors).await {
                Ok(client) => client,
                Err(_) => self.open(ClientLifecycleMode::Initialize, &mut errors).await?,
            };
            let tools = client.list_all_tools().await?;
            anyhow::Ok((client, tools))
        };
        match tokio::time::timeout(START_TIMEOUT, connect).await.context("it did not answer within a minute").flatten()
        {
            Ok((client, tools)) => Ok((Session { client, errors, is_broken: false.into() }, tools)),
            Err(error) => {
                let name = &self.name;
                let cause = text::clip(&self.secrets.redact(&format!("{error:#}")), 500);
                Err(problem(
                    format!("can't reach the MCP server `{name}`: {cause}{}", errors.last_words().await),
                    format!("check that the command or the URL under [mcp.{name}] works outside Remit"),
                ))
            }
        }
    }

    async fn open(
        &self,
        lifecycle: ClientLifecycleMode,
        errors: &mut ErrorOutput,
    ) -> Result<RunningService<RoleClient, ()>> {
        if let Some(url) = &self.spec.url {
            let mut config = StreamableHttpClientTransportConfig::with_uri(url.as_str());
            if let Some(key) = &self.key {
                config = config.auth_header(key);
            }
            let client = crate::http::build(crate::http::client(&url.parse()?, &self.env)).await?;
            let transport = StreamableHttpClientTransport::with_client(client, config);
            return Ok(().serve_with_lifecycle(transport, lifecycle).await?);
        }
        let line = self.spec.command.as_deref().context("it has no command")?;
        let mut command = shell::command(&format!("exec {line}"), &self.root);
        command
            .envs(INHERITED_VARIABLES.iter().filter_map(|name| Some((name, self.env.get(name)?))))
            .envs(&self.spec.env)
            .envs(self.spec.key_env.as_ref().zip(self.key.as_ref()));
        let builder = TokioChildProcess::builder(command).stderr(Stdio::piped()).max_line_length(2 * json::MAX_BYTES);
        let (child, pipe) = builder.spawn()?;
        *errors = ErrorOutput(pipe.map(|pipe| self.watch_errors(pipe)));
        Ok(().serve_with_lifecycle(child, lifecycle).await?)
    }

    /// Logs each line of a server's standard error, and keeps the last of them. This ends when the process does.
    fn watch_errors(&self, pipe: ChildStderr) -> watch::Receiver<String> {
        let (sender, receiver) = watch::channel(String::new());
        let (server, secrets) = (self.name.clone(), self.secrets.clone());
        tokio::spawn(async move {
            let mut reader = BufReader::new(pipe);
            let mut bytes = Vec::new();
            while (&mut reader)
                .take(MAX_ERROR_LINE_BYTES)
                .read_until(b'\n', &mut bytes)
                .await
                .is_ok_and(|read| read > 0)
            {
                let line = secrets.redact(&String::from_utf8_lossy(&std::mem::take(&mut bytes)));
                tracing::debug!(server, line = line.trim_end(), "an MCP server wrote to its standard error");
                sender.send_modify(|kept| {
                    *kept += &line;
                    kept.drain(..kept.floor_char_boundary(kept.len().saturating_sub(KEPT_ERROR_BYTES)));
                });
            }
        });
        receiver
    }
}

impl Session {
    pub fn has_ended(&self) -> bool {
        self.is_broken.load(Ordering::Relaxed) || self.client.is_transport_closed()
    }

    /// Says why a call failed. If the connection has broken, the session counts as ended from now on.
    pub async fn explain(&self, error: ServiceError) -> String {
        if !matches!(error, ServiceError::TransportClosed | ServiceError::TransportSend(_)) {
            return error.to_string();
        }
        self.is_broken.store(true, Ordering::Relaxed);
        let last_words = self.errors.clone().last_words().await;
        format!("the MCP server ended during this call, which may still have acted ({error}){last_words}")
    }
}

impl ErrorOutput {
    /// What the process last wrote, as the end of a sentence.
    async fn last_words(self) -> String {
        let Some(mut kept) = self.0 else { return String::new() };
        tokio::time::timeout(LAST_WORDS_TIMEOUT, async { while kept.changed().await.is_ok() {} }).await.ok();
        let words = text::one_line(&kept.borrow(), 2 * KEPT_ERROR_BYTES);
        if words.is_empty() { words } else { format!("; it last wrote: {words}") }
    }
}
