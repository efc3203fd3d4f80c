//! Connects to Temporal, with the `TEMPORAL_` variables and the `temporal.toml` that its own tools read.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use remit_core::env::HostEnv;
use remit_core::types::{Hint, problem, text};
use temporalio_client::envconfig::LoadClientConfigProfileOptions;
use temporalio_client::errors::ClientConnectError;
use temporalio_client::grpc::WorkflowService;
use temporalio_client::tonic::{Code, Request};
use temporalio_client::{Client, ClientOptions, Connection, ConnectionOptions, NamespacedClient, TlsOptions};
use temporalio_common::envconfig::load_client_config_profile;
use temporalio_common::protos::temporal::api::enums::v1::TaskQueueType;
use temporalio_common::protos::temporal::api::taskqueue::v1::TaskQueue;
use temporalio_common::protos::temporal::api::workflowservice::v1::{
    DescribeNamespaceRequest, DescribeTaskQueueRequest,
};

const DEFAULT_PORT: u16 = 7233;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const HOW_TO_WRITE: &str = "write it like HOST:7233, or https://HOST:7233 for TLS; a key goes in TEMPORAL_API_KEY";

#[derive(Clone)]
pub struct Temporal {
    pub(super) client: Client,
    /// Its address, for messages.
    pub(super) name: String,
}

impl Temporal {
    /// Fails, with the cause and what to do, unless Temporal answers and has the namespace.
    pub async fn connect(address: &str, env: &HostEnv) -> Result<Self> {
        let (options, namespace) = settings(address.trim(), env)?;
        let name = options.target.as_str().trim_end_matches('/').to_owned();
        let connected = tokio::time::timeout(CONNECT_TIMEOUT, Connection::connect(options)).await;
        let connection = connected.context("it doesn't answer").and_then(|made| Ok(made?));
        let mut connection = connection.map_err(|error| anyhow!(cause_of(&error))).or_problem(
            format!("can't connect to Temporal at {name}"),
            "check its address, that it is running, and that the TEMPORAL_TLS variables and TEMPORAL_API_KEY suit it",
        )?;
        let describe = DescribeNamespaceRequest { namespace: namespace.clone(), ..Default::default() };
        if let Err(status) = connection.describe_namespace(Request::new(describe)).await {
            let hint = match status.code() {
                Code::NotFound => {
                    "name another in TEMPORAL_NAMESPACE, or make it with `temporal operator namespace create`"
                }
                _ => "check TEMPORAL_NAMESPACE, and TEMPORAL_API_KEY or the client's certificate",
            };
            let message =
                format!("can't use the namespace `{}` of Temporal at {name}", text::one_line(&namespace, 100));
            return Err(anyhow!("{}", status.message())).or_problem(message, hint);
        }
        Ok(Self { client: Client::new(connection, ClientOptions::new(namespace).build())?, name })
    }

    /// Whether any worker has asked this task queue for work in the last few minutes.
    pub(super) async fn has_workers(&self, task_queue: &str) -> Result<bool> {
        let describe = DescribeTaskQueueRequest {
            namespace: self.client.namespace(),
            task_queue: Some(TaskQueue { name: task_queue.to_owned(), ..Default::default() }),
            task_queue_type: TaskQueueType::Activity.into(),
            ..Default::default()
        };
        let described = self.client.connection().clone().describe_task_queue(Request::new(describe)).await?;
        Ok(!described.get_ref().pollers.is_empty())
    }
}

/// The client's own message for a failed call is a dump of its status.
fn cause_of(error: &anyhow::Error) -> String {
    match error.downcast_ref() {
        Some(ClientConnectError::SystemInfoCallError(status)) => {
            let innermost = anyhow::Chain::new(status).skip(1).last();
            innermost.map_or_else(|| status.message().to_owned(), ToString::to_string)
        }
        _ => error.root_cause().to_string(),
    }
}

/// The connection's settings, and the namespace.
fn settings(address: &str, env: &HostEnv) -> Result<(ConnectionOptions, String)> {
    let as_text = |(name, value): (&std::ffi::OsString, &std::ffi::OsString)| {
        Some((name.to_str()?.to_owned(), value.to_str()?.to_owned()))
    };
    let variables: HashMap<_, _> = env.all().filter_map(as_text).collect();
    let invalid = "Temporal's settings can't be used";
    let check = "check the TEMPORAL_ variables, temporal.toml, and the files that they name";
    // The parser's error would quote a line of the file, which may hold the key.
    let first_line =
        |error: &dyn std::error::Error| anyhow!("{}", error.to_string().lines().next().unwrap_or_default());
    let profile = load_client_config_profile(LoadClientConfigProfileOptions::default(), Some(&variables));
    let mut profile = profile.map_err(|error| first_line(&error)).or_problem(invalid, check)?;
    let namespace = profile.namespace.take().unwrap_or_else(|| "default".to_owned());
    profile.address = None;
    let mut options =
        ConnectionOptions::try_from(profile).map_err(|error| first_line(&error)).or_problem(invalid, check)?;

    let (scheme, place) = address.split_once("://").unwrap_or(("http", address));
    if scheme == "https" {
        options.tls_options.get_or_insert_with(TlsOptions::default);
    }
    // With a key or a certificate, TLS is on unless the settings turn it off, whatever the address says.
    let used_scheme = if options.tls_options.is_some() { "https" } else { "http" };
    let place = place.trim_end_matches('/');
    let has_port = place.rsplit_once(':').is_some_and(|(_, port)| !port.ends_with(']'));
    let port = if has_port { String::new() } else { format!(":{DEFAULT_PORT}") };
    let is_plain = matches!(scheme, "http" | "https" | "grpc") && !place.contains(['@', '/', '?']);
    let target = url::Url::parse(&format!("{used_scheme}://{place}{port}")).ok().filter(|_| is_plain);
    options.target =
        target.ok_or_else(|| problem("`--temporal` is not the address of a Temporal server", HOW_TO_WRITE))?;
    options.connect_timeout = Some(CONNECT_TIMEOUT);
    Ok((options, namespace))
}
