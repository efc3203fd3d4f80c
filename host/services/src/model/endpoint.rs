//! One model at one server: its key, its retries, and the pause that all its callers share.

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

use super::{Chat, ModelError, Response, anthropic, stream, wire};
use crate::{Secrets, secrets};

const MAX_REPLY_BYTES: usize = 64 << 20;
const SILENCE: u64 = 300_000;
const TRIES: u32 = 6;
const TRIES_WHEN_LIMITED: u32 = 12;
const LONGEST_WAIT: Duration = Duration::from_secs(600);

/// Which servers have asked for a pause. All runs of a host share this, as they share the keys.
#[derive(Default)]
pub struct RateLimits(Mutex<HashMap<Account, Arc<Server>>>);

/// A server's address, and the key used there.
type Account = (Url, Option<String>);

/// What the callers of one server, with one key, share.
struct Server {
    paused_until: Mutex<Instant>,
    has_answered: AtomicBool,
}

pub struct Endpoint {
    model: Model,
    url: Url,
    key: Option<String>,
    client: reqwest::Client,
    server: Arc<Server>,
}

/// Takes an address with or without its version and its last part.
fn address(spec: &ModelSpec, provider: Provider) -> Result<Url> {
    let (route, usual) = wire(provider).route();
    let mut url = Url::parse(spec.base_url.as_deref().unwrap_or(usual))?;
    let base = url.path().trim_end_matches('/').trim_end_matches(route).trim_end_matches('/').to_owned();
    let version =
        if base.is_empty() || (provider == Provider::Anthropic && !base.ends_with("/v1")) { "/v1" } else { "" };
    url.set_path(&format!("{base}{version}/{route}"));
    Ok(url)
}

impl Endpoint {
    pub async fn new(model: &Model, env: &HostEnv, rate_limits: &RateLimits) -> Result<Self> {
        let url = address(&model.spec, model.provider)?;
        let (variable, required) = model.spec.key_variable();
        let key = secrets::key(env, variable, required)?;
        let silence = Duration::from_millis(model.spec.timeout.map_or(SILENCE, |time| time.0));
        let client = crate::http::build(crate::http::client(&url, env).read_timeout(silence)).await?;
        let new_server =
            || Arc::new(Server { paused_until: Mutex::new(Instant::now()), has_answered: AtomicBool::new(false) });
        let server = lock(&rate_limits.0).entry((url.clone(), key.clone())).or_insert_with(new_server).clone();
        Ok(Self { model: model.clone(), url, key, client, server })
    }

    /// `None` if the request doesn't fit. An error is a [`Refusal`] for the role, or else one that only a
    /// person can mend.
    pub async fn send(&self, chat: &Chat, max_output: u64, secrets: &Secrets) -> Result<Option<Response>> {
        let name = &self.model.name;
        let mut body = wire(chat.provider).body(chat, name, max_output);
        self.model.spec.options.iter().for_each(|(key, value)| body[key] = value.clone());
        let body = bytes::Bytes::from(serde_json::to_vec(&body)?);
        let (variable, origin) = (self.model.spec.key_variable().0, self.url.origin().ascii_serialization());
        let stop = |message: String, hint: String| Err(problem(secrets.blank(&message), hint));
        let mut tried = 0;
        loop {
            self.wait_out_the_pause().await;
            let (fault, asked) = match self.post(chat, body.clone(), secrets).await {
                Ok(mut response) => {
                    response.price(self.model.spec.prices);
                    return secrets.blank_all(response).map(Some);
                }
                Err(failed) => failed,
            };
            tried += 1;
            let backoff = Duration::from_millis(250 << tried.min(7)).mul_f64(1.0 - fastrand::f64() / 4.0);
            let wait = asked.unwrap_or(backoff);
            tracing::info!(model = name, server = origin, tried, ?wait, "a request to a model failed");
            match fault {
                ModelError::RateLimit(_) if tried < TRIES_WHEN_LIMITED && wait <= LONGEST_WAIT => {
                    let mut paused_until = lock(&self.server.paused_until);
                    *paused_until = (*paused_until).max(Instant::now() + wait);
                }
                // A server that was never there won't come by waiting.
                ModelError::Transient(_)
                    if tried < TRIES && wait <= LONGEST_WAIT && self.server.has_answered.load(Ordering::Relaxed) =>
                {
                    tokio::time::sleep(wait).await
                }
                ModelError::Overflow => return Ok(None),
                ModelError::Refused(said) => {
                    return Err(Refusal::ModelRefused { origin, error: secrets.blank(&said) }.into());
                }
                ModelError::Transient(said) => {
                    return stop(
                        format!("the model's server at {origin} is down: {said}"),
                        "check that it is running, and its address".into(),
                    );
                }
                ModelError::RateLimit(said) => {
                    return stop(
                        format!("{origin} still limits our rate: {said}"),
                        "wait, or lower `limits.agents`".into(),
                    );
                }
                ModelError::Key(said) => {
                    return stop(
                        format!("{origin} refused the key: {said}"),
                        format!("put a key that may use `{name}` in {variable}"),
                    );
                }
                ModelError::Quota(said) => {
                    return stop(
                        format!("the quota at {origin} is spent: {said}"),
                        "add credit or raise the limit there".into(),
                    );
                }
                ModelError::NotFound(said) => {
                    return stop(
                        format!("{} has no usable model `{name}`: {said}", self.url),
                        "check the model's name, its provider and the base URL".into(),
                    );
                }
            }
        }
    }

    /// Those who were paused come back spread out, so that they don't meet the limit again as one.
    async fn wait_out_the_pause(&self) {
        loop {
            let left = lock(&self.server.paused_until).saturating_duration_since(Instant::now());
            if left.is_zero() {
                return;
            }
            tokio::time::sleep(left + (left / 4 + Duration::from_millis(250)).mul_f64(fastrand::f64())).await;
        }
    }

    async fn post(
        &self,
        chat: &Chat,
        body: bytes::Bytes,
        secrets: &Secrets,
    ) -> Result<Response, (ModelError, Option<Duration>)> {
        let mut request = self.client.post(self.url.clone()).header("content-type", "application/json").body(body);
        request = self.key.iter().fold(request, |request, key| request.bearer_auth(key));
        if chat.provider == Provider::Anthropic {
            request = request.header("anthropic-version", anthropic::VERSION);
        }
        let sent = request.send().await;
        self.server.has_answered.fetch_or(!sent.as_ref().is_err_and(reqwest::Error::is_connect), Ordering::Relaxed);
        let lost = |error| (ModelError::Transient(crate::http::cause(error)), None);
        let response = sent.map_err(lost)?;
        let (status, asked) = (response.status(), retry_after(response.headers()));
        let is_final = response.headers().get("x-should-retry").is_some_and(|retry| retry == "false");
        let body = crate::http::body(response, MAX_REPLY_BYTES)
            .await
            .map_err(lost)?
            .ok_or((ModelError::Refused("the reply is over 64 MiB".into()), None))?;
        // Blanked before it is cut short, as half a key would no longer be found.
        let body = secrets.blank(&String::from_utf8_lossy(&body));
        let read = if status.is_success() {
            stream::read(chat, body.as_bytes())
        } else {
            Err(ModelError::of(status.as_u16(), &body))
        };
        read.map_err(|fault| (fault, if is_final { Some(Duration::MAX) } else { asked }))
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
