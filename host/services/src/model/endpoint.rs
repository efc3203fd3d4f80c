//! Sends requests to one model on one server, with retries and a rate-limit pause that all its callers share.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use remit_core::env::HostEnv;
use remit_core::team::{Model, ModelSpec};
use remit_core::types::{Provider, Refusal, lock, problem};
use reqwest::header::HeaderMap;
use tokio::time::Instant;
use url::Url;

use super::{Chat, ModelError, Response, anthropic, stream, wire_format};
use crate::{Secrets, secrets};

const MAX_REPLY_BYTES: usize = 64 << 20;
const DEFAULT_READ_TIMEOUT_MS: u64 = 300_000;
const MAX_TRIES: u32 = 6;
const MAX_TRIES_WHEN_RATE_LIMITED: u32 = 12;
const MAX_WAIT: Duration = Duration::from_secs(600);

/// Tracks which servers have asked for a pause. All of a host's runs share this, because they share the keys.
#[derive(Default)]
pub struct RateLimits(Mutex<HashMap<Account, Arc<ServerState>>>);

/// A server's address, and the key used there.
type Account = (Url, Option<String>);

/// The state that is shared by everyone who calls one server with one key.
struct ServerState {
    paused_until: Mutex<Instant>,
    /// Whether any request has got as far as connecting.
    has_answered: AtomicBool,
}

/// A request that failed once, and may be retried.
struct FailedRequest {
    error: ModelError,
    /// How long the server asked us to wait. `Duration::MAX` means that it asked us not to retry.
    retry_after: Option<Duration>,
}

/// One model on one server.
pub struct Endpoint {
    model: Model,
    url: Url,
    key: Option<String>,
    client: reqwest::Client,
    server: Arc<ServerState>,
}

/// The URL to post to. The team's base URL may include the API's version and the request's path, or leave them out.
fn request_url(spec: &ModelSpec, provider: Provider) -> Result<Url> {
    let format = wire_format(provider);
    let route = format.path();
    let mut url = Url::parse(spec.base_url.as_deref().unwrap_or(format.default_base_url()))?;
    let base = url.path().trim_end_matches('/').trim_end_matches(route).trim_end_matches('/').to_owned();
    let version =
        if base.is_empty() || (provider == Provider::Anthropic && !base.ends_with("/v1")) { "/v1" } else { "" };
    url.set_path(&format!("{base}{version}/{route}"));
    Ok(url)
}

impl Endpoint {
    pub async fn new(model: &Model, env: &HostEnv, rate_limits: &RateLimits) -> Result<Self> {
        let url = request_url(&model.spec, model.provider)?;
        let (variable, required) = model.spec.key_variable();
        let key = secrets::key(env, variable, required)?;
        let read_timeout = Duration::from_millis(model.spec.timeout.map_or(DEFAULT_READ_TIMEOUT_MS, |time| time.0));
        let client = crate::http::build(crate::http::client(&url, env).read_timeout(read_timeout)).await?;
        let new_server =
            || Arc::new(ServerState { paused_until: Mutex::new(Instant::now()), has_answered: AtomicBool::new(false) });
        let server = lock(&rate_limits.0).entry((url.clone(), key.clone())).or_insert_with(new_server).clone();
        Ok(Self { model: model.clone(), url, key, client, server })
    }

    /// Asks the model for the next reply in `chat`, retrying where that may help.
    ///
    /// Returns `None` if the request doesn't fit the model's context. An error is either a [`Refusal`] for the role,
    /// or a problem that only a person can fix.
    pub async fn send(&self, chat: &Chat, max_output: u64, secrets: &Secrets) -> Result<Option<Response>> {
        let name = &self.model.name;
        let mut body = wire_format(chat.provider).request_body(chat, name, max_output);
        for (key, value) in &self.model.spec.options {
            body[key] = value.clone();
        }
        let body = bytes::Bytes::from(serde_json::to_vec(&body)?);
        let origin = self.url.origin().ascii_serialization();
        let mut tried = 0;
        loop {
            self.wait_until_unpaused().await;
            let FailedRequest { error, retry_after } = match self.post(chat, body.clone(), secrets).await {
                Ok(mut response) => {
                    response.price(self.model.spec.prices);
                    return secrets.redact_all(response).map(Some);
                }
                Err(failed) => failed,
            };
            tried += 1;
            let backoff = Duration::from_millis(250 << tried.min(7)).mul_f64(1.0 - fastrand::f64() / 4.0);
            let wait = retry_after.unwrap_or(backoff);
            tracing::info!(model = name, server = origin, tried, ?wait, "a request to a model failed");
            match error {
                ModelError::RateLimit(_) if tried < MAX_TRIES_WHEN_RATE_LIMITED && wait <= MAX_WAIT => {
                    let mut paused_until = lock(&self.server.paused_until);
                    *paused_until = (*paused_until).max(Instant::now() + wait);
                }
                // If the server has never answered, it is down or its address is wrong, and waiting won't help.
                ModelError::Transient(_)
                    if tried < MAX_TRIES && wait <= MAX_WAIT && self.server.has_answered.load(Ordering::Relaxed) =>
                {
                    tokio::time::sleep(wait).await
                }
                error => return self.give_up(error, secrets),
            }
        }
    }

    /// The result of [`Self::send`] for an error that won't be retried.
    fn give_up(&self, error: ModelError, secrets: &Secrets) -> Result<Option<Response>> {
        let name = &self.model.name;
        let origin = self.url.origin().ascii_serialization();
        let (message, hint) = match error {
            ModelError::Overflow => return Ok(None),
            ModelError::Refused(cause) => {
                return Err(Refusal::ModelRefused { origin, error: secrets.redact(&cause) }.into());
            }
            ModelError::Transient(cause) => (
                format!("the model's server at {origin} is down: {cause}"),
                "check that it is running, and that its address is right".into(),
            ),
            ModelError::RateLimit(cause) => {
                (format!("{origin} is still rate-limiting requests: {cause}"), "wait, or lower `limits.agents`".into())
            }
            ModelError::Key(cause) => {
                let (variable, _) = self.model.spec.key_variable();
                (format!("{origin} refused the key: {cause}"), format!("put a key that may use `{name}` in {variable}"))
            }
            ModelError::Quota(cause) => {
                (format!("the quota at {origin} is spent: {cause}"), "add credit or raise the limit there".into())
            }
            ModelError::NotFound(cause) => (
                format!("{} has no usable model `{name}`: {cause}", self.url),
                "check the model's name, its provider and the base URL".into(),
            ),
        };
        Err(problem(secrets.redact(&message), hint))
    }

    /// Waits for a rate-limit pause to end. A random extra delay keeps the callers from all hitting the limit together.
    async fn wait_until_unpaused(&self) {
        loop {
            let remaining = lock(&self.server.paused_until).saturating_duration_since(Instant::now());
            if remaining.is_zero() {
                return;
            }
            tokio::time::sleep(remaining + (remaining / 4 + Duration::from_millis(250)).mul_f64(fastrand::f64())).await;
        }
    }

    /// Makes one attempt at a request.
    async fn post(&self, chat: &Chat, body: bytes::Bytes, secrets: &Secrets) -> Result<Response, FailedRequest> {
        let mut request = self.client.post(self.url.clone()).header("content-type", "application/json").body(body);
        if let Some(key) = &self.key {
            request = request.bearer_auth(key);
        }
        if chat.provider == Provider::Anthropic {
            request = request.header("anthropic-version", anthropic::VERSION);
        }
        let sent = request.send().await;
        let has_connected = !sent.as_ref().is_err_and(reqwest::Error::is_connect);
        self.server.has_answered.fetch_or(has_connected, Ordering::Relaxed);
        let network_error =
            |error| FailedRequest { error: ModelError::Transient(crate::http::cause(error)), retry_after: None };
        let response = sent.map_err(network_error)?;
        let status = response.status();
        let forbids_retry = response.headers().get("x-should-retry").is_some_and(|retry| retry == "false");
        let retry_after = if forbids_retry { Some(Duration::MAX) } else { retry_after(response.headers()) };
        let Some(body) = crate::http::body(response, MAX_REPLY_BYTES).await.map_err(network_error)? else {
            let error = ModelError::Refused("the reply is over 64 MiB".into());
            return Err(FailedRequest { error, retry_after: None });
        };
        // Redact keys before any message is shortened, because half of a key would no longer be found.
        let body = secrets.redact(&String::from_utf8_lossy(&body));
        let result = if status.is_success() {
            stream::read(chat, body.as_bytes())
        } else {
            Err(ModelError::from_response(status.as_u16(), &body))
        };
        result.map_err(|error| FailedRequest { error, retry_after })
    }
}

/// How long the server asks us to wait.
fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let header = |name: &str| headers.get(name)?.to_str().ok().map(str::trim);
    let seconds = |text: &str, scale: f64| Duration::try_from_secs_f64(text.parse::<f64>().ok()? / scale).ok();
    let date = |text: &str| {
        Duration::try_from(jiff::fmt::rfc2822::parse(text).ok()?.timestamp().duration_since(jiff::Timestamp::now()))
            .ok()
    };
    header("retry-after-ms")
        .and_then(|text| seconds(text, 1000.0))
        .or_else(|| header("retry-after").and_then(|text| seconds(text, 1.0).or_else(|| date(text))))
}
