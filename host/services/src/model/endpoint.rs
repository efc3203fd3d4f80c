//! Sends requests to one model on one server, and tries again where that may help.

use std::path::Path;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};
use remit_core::env::HostEnv;
use remit_core::team::{KeySource, Model};
use remit_core::types::{Hint, Provider, Refusal, lock, problem};
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use url::Url;

use super::body::{ReplyBody, silence};
use super::key::Key;
use super::ordered::{Fields, Ordered};
use super::quirks::{self, Quirks};
use super::rate_limits::{RateLimits, ServerState, requested_wait};
use super::{Chat, ErrorClass, ModelError, Response, anthropic, stream, wire_format};
use crate::Secrets;
use crate::http::secret_header;

const DEFAULT_TIMEOUT_MS: u64 = 600_000;
pub(super) const MAX_TRIES: u32 = 6;
const MAX_TRIES_WHEN_RATE_LIMITED: u32 = 12;
const MAX_WAIT: Duration = Duration::from_secs(600);

/// One model on one server.
pub struct Endpoint {
    pub(super) model: Model,
    url: Url,
    /// The headers of every request, except for the key.
    headers: HeaderMap,
    key: Key,
    secrets: Secrets,
    timeout: Duration,
    client: reqwest::Client,
    server: Arc<ServerState>,
    /// Only what has made a request succeed is kept here, so that one role's bad request can't hinder the others.
    quirks: Mutex<Quirks>,
}

/// A request that has yet to get its reply.
pub(super) struct PendingRequest {
    body: Fields,
    /// Headers that replace Remit's own, but not the team's.
    headers: HeaderMap,
    /// An estimate of its input tokens.
    input: u64,
    failures: u32,
    /// The key that it was last sent with.
    key: Option<String>,
    has_renewed_key: bool,
    /// What was known of the server at the start, and what this request's failures suggest.
    pub quirks: Quirks,
    /// Whether the server has it, as opposed to its waiting to be sent or sent again.
    pub is_under_way: bool,
}

/// A request that has failed.
pub(super) struct FailedRequest {
    pub error: ModelError,
    /// How long the server asked us to wait.
    wait: Option<Duration>,
    /// The status and the body of the reply, if it was an HTTP error.
    pub reply: Option<(u16, String)>,
    /// Whether the server took the request, and gave no reply within the model's `timeout`.
    pub has_timed_out: bool,
}

impl From<ModelError> for FailedRequest {
    fn from(error: ModelError) -> Self {
        Self { error, wait: None, reply: None, has_timed_out: false }
    }
}

/// The URL to post to. The team's base URL may include the API's version and the request's path, or leave them out.
fn request_url(model: &Model) -> Result<Url> {
    let route = wire_format(model.provider).path();
    let base_url = model.spec.base_url.as_deref().or(model.provider.default_origin());
    let mut url = Url::parse(base_url.context("the model has no address")?)?;
    let base = url.path().trim_end_matches('/').trim_end_matches(route).trim_end_matches('/').to_owned();
    let lacks_version = base.is_empty() || (model.provider == Provider::Anthropic && !base.ends_with("/v1"));
    url.set_path(&format!("{base}{}/{route}", if lacks_version { "/v1" } else { "" }));
    if !model.spec.query.is_empty() {
        url.query_pairs_mut().extend_pairs(&model.spec.query);
    }
    Ok(url)
}

/// The headers that the team adds.
fn extra_headers(model: &Model, env: &HostEnv) -> Result<HeaderMap> {
    let mut headers = HeaderMap::new();
    for (name, value) in &model.spec.headers {
        headers.insert(HeaderName::try_from(name)?, HeaderValue::try_from(value)?);
    }
    for (name, variable) in &model.spec.headers_env {
        let value = env.text(variable).context("it is not set").and_then(|value| Ok(secret_header(value)?));
        let value = value.or_problem(
            format!("{variable} has no value for the header `{name}`"),
            format!("run `export {variable}=…` first"),
        )?;
        headers.insert(HeaderName::try_from(name)?, value);
    }
    Ok(headers)
}

/// A run keeps the address that it began with. If the environment has come to name a gateway, the key that is set is
/// likely to be the gateway's, and must not go to the vendor.
fn check_no_gateway_is_bypassed(model: &Model, env: &HostEnv) -> Result<()> {
    let Some(variable) = model.provider.base_url_variable().filter(|_| model.spec.base_url.is_none()) else {
        return Ok(());
    };
    let origin = model.spec.origin();
    match env.text(variable) {
        Some(url) if Url::parse(url).is_ok_and(|url| url.origin().ascii_serialization() == origin) => Ok(()),
        Some(_) => Err(problem(
            format!("this run began with its model at {origin}, and {variable} now names another server"),
            format!(
                "unset {variable}, and set the key for {origin}; or cancel the run, and follow it up with `--from`"
            ),
        )),
        None => Ok(()),
    }
}

impl Endpoint {
    /// Fails if there is no key. A `key-command` runs in `root`.
    pub async fn new(
        model: &Model,
        root: &Path,
        env: &HostEnv,
        limits: &RateLimits,
        secrets: &Secrets,
    ) -> Result<Self> {
        check_no_gateway_is_bypassed(model, env)?;
        let url = request_url(model)?;
        let key = Key::new(model.spec.key_source(), root, env, secrets)?;
        let first_key = key.current().await?;
        Ok(Self {
            model: model.clone(),
            headers: extra_headers(model, env)?,
            secrets: secrets.clone(),
            timeout: Duration::from_millis(model.spec.timeout.map_or(DEFAULT_TIMEOUT_MS, |time| time.0)),
            client: crate::http::build(crate::http::client(&url, env)).await?,
            server: limits.of((url.clone(), model.spec.key_command.clone().or(first_key))),
            quirks: Mutex::default(),
            url,
            key,
        })
    }

    /// What this server has been found not to take, in plain words.
    pub fn quirks(&self) -> Vec<String> {
        lock(&self.quirks).describe()
    }

    /// Asks the model for the next reply in `chat`.
    ///
    /// Returns `None` if the request doesn't fit the model's context. An error is either a [`Refusal`] for the role,
    /// or a problem that only a person can fix.
    pub async fn send(&self, chat: &Chat, max_output: u64) -> Result<Option<Response>> {
        let body = wire_format(chat.provider).request_body(chat, &self.model.name, max_output);
        let Ordered::Object(body) = body.into() else { anyhow::bail!("Remit has a bug: a request is no object") };
        let known = lock(&self.quirks).clone();
        let mut request = self.prepare(body, HeaderMap::new(), chat.estimate(), max_output, known.clone());
        let error = loop {
            let failed = match self.post(&mut request).await? {
                Ok(mut body) => {
                    let read = body.read_to_end().await.and_then(|text| stream::read(chat, text.as_bytes()));
                    match read {
                        Ok(response) => {
                            // A cap that one task's budget has set says nothing about the others'.
                            if request.quirks != known && max_output == self.model.max_output {
                                *lock(&self.quirks) = request.quirks;
                            }
                            return self.finish(response).map(Some);
                        }
                        Err(error) => FailedRequest { wait: requested_wait(&body), ..error.into() },
                    }
                }
                Err(failed) => failed,
            };
            if !self.get_ready_to_retry(&mut request, &failed).await? {
                break failed.error;
            }
        };
        self.check_person_is_not_needed(&error)?;
        match error.class {
            ErrorClass::Overflow => Ok(None),
            ErrorClass::OverMinuteLimit if chat.can_be_shortened() => Ok(None),
            ErrorClass::BadToolCall => Ok(Some(stream::unparsed_call(&error))),
            _ => Err(self.refusal(error).into()),
        }
    }

    /// Tells a role of an error that is about its request.
    pub(super) fn refusal(&self, error: ModelError) -> Refusal {
        Refusal::ModelRefused { origin: self.model.spec.origin(), error: self.secrets.redact(&error.message) }
    }

    /// Prices a reply, and redacts a key that its stream had split between events.
    pub(super) fn finish(&self, mut response: Response) -> Result<Response> {
        response.price(self.model.spec.prices);
        self.secrets.redact_all(response)
    }

    /// Adds the team's `options` to a request of about `input` tokens. They can't raise a cap that a budget has lowered.
    pub(super) fn prepare(
        &self,
        mut body: Fields,
        headers: HeaderMap,
        input: u64,
        max_output: u64,
        quirks: Quirks,
    ) -> PendingRequest {
        body.extend(self.model.spec.options.iter().map(|(key, value)| (key.clone(), value.clone().into())));
        if max_output < self.model.max_output {
            quirks::limit_cap(&mut body, max_output);
        }
        PendingRequest {
            body,
            headers,
            input,
            failures: 0,
            key: None,
            has_renewed_key: false,
            quirks,
            is_under_way: false,
        }
    }

    /// Makes one attempt at a request, and returns once a successful reply has begun.
    pub(super) async fn post(&self, request: &mut PendingRequest) -> Result<Result<ReplyBody, FailedRequest>> {
        self.server.wait_until_unpaused().await;
        request.quirks.apply(&mut request.body, request.input);
        request.key = self.key.current().await?;
        let post = self.client.post(self.url.clone()).headers(self.headers_for(request)?);
        request.is_under_way = true;
        let sent = tokio::time::timeout(self.timeout, post.body(serde_json::to_vec(&request.body)?).send()).await;
        let has_connected = !matches!(&sent, Ok(Err(error)) if error.is_connect());
        self.server.has_answered.fetch_or(has_connected, Ordering::Relaxed);
        let response = match sent {
            Ok(Ok(response)) => response,
            Ok(Err(error)) => return Ok(Err(ModelError::new(ErrorClass::Transient, crate::http::cause(error)).into())),
            Err(_) => return Ok(Err(FailedRequest { has_timed_out: true, ..silence(self.timeout).into() })),
        };
        let status = response.status();
        let mut body = ReplyBody::new(response, self.timeout, &self.secrets);
        if status.is_success() {
            return Ok(Ok(body));
        }
        let wait = requested_wait(&body);
        Ok(Err(match body.read_to_end().await {
            Ok(text) => FailedRequest {
                error: ModelError::from_response(status.as_u16(), text),
                wait,
                reply: Some((status.as_u16(), body.text)),
                has_timed_out: false,
            },
            Err(error) => error.into(),
        }))
    }

    /// Anthropic takes its key in either of two headers, and a gateway may read only one. So that gets both.
    fn may_be_an_anthropic_gateway(&self) -> bool {
        let spec = &self.model.spec;
        let has_usual_key = spec.key_env.is_none() && spec.key_command.is_none() && spec.key_header.is_none();
        self.model.provider == Provider::Anthropic && spec.base_url.is_some() && has_usual_key
    }

    fn headers_for(&self, request: &PendingRequest) -> Result<HeaderMap> {
        let mut headers = HeaderMap::new();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        if self.model.provider == Provider::Anthropic {
            headers.insert("anthropic-version", HeaderValue::from_static(anthropic::VERSION));
        }
        headers.extend(request.headers.clone());
        if let Some(key) = &request.key {
            let name = self.model.spec.key_header.as_ref().map_or(Ok(AUTHORIZATION), HeaderName::try_from)?;
            let value = if name == AUTHORIZATION { format!("Bearer {key}") } else { key.clone() };
            headers.insert(name, secret_header(&value)?);
            if self.may_be_an_anthropic_gateway() {
                headers.insert("x-api-key", secret_header(key)?);
            }
        }
        headers.extend(self.headers.clone());
        Ok(headers)
    }

    /// Waits, or changes the request or its key, as the failure calls for. Returns false if no retry would help.
    pub(super) async fn get_ready_to_retry(
        &self,
        request: &mut PendingRequest,
        failed: &FailedRequest,
    ) -> Result<bool> {
        let class = failed.error.class;
        request.is_under_way = false;
        tracing::info!(
            model = self.model.name,
            server = self.model.spec.origin(),
            ?class,
            "a request to a model failed"
        );
        if request.quirks.learn(&failed.error, &request.body, request.input) {
            return Ok(true);
        }
        request.failures += 1;
        let wait = failed.wait.unwrap_or_else(|| crate::http::backoff(request.failures));
        match class {
            ErrorClass::Key if !request.has_renewed_key => {
                request.has_renewed_key = true;
                return self.key.renew(request.key.as_deref()).await;
            }
            _ if wait > MAX_WAIT => return Ok(false),
            ErrorClass::RateLimit if request.failures < MAX_TRIES_WHEN_RATE_LIMITED => self.server.pause_for(wait),
            // If the server has never answered, it is down or its address is wrong, and waiting won't help.
            ErrorClass::Transient
                if request.failures < MAX_TRIES && self.server.has_answered.load(Ordering::Relaxed) =>
            {
                tokio::time::sleep(wait).await
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Fails with the cause and the next step, if an error that won't be retried is one that only a person can fix.
    pub(super) fn check_person_is_not_needed(&self, error: &ModelError) -> Result<()> {
        let (name, origin, cause) = (&self.model.name, self.model.spec.origin(), &error.message);
        let (message, hint) = match error.class {
            ErrorClass::Overflow
            | ErrorClass::OverMinuteLimit
            | ErrorClass::ReplyCap
            | ErrorClass::BadToolCall
            | ErrorClass::Refused
            | ErrorClass::UnwantedField(_) => {
                return Ok(());
            }
            ErrorClass::Transient => (
                format!("the model's server at {origin} is down: {cause}"),
                "check that it is running, and that its address is right".into(),
            ),
            ErrorClass::RateLimit => {
                (format!("{origin} is still rate-limiting requests: {cause}"), "wait, or lower `limits.agents`".into())
            }
            ErrorClass::Key => {
                let hint = match self.model.spec.key_source() {
                    KeySource::Variable { name: variable, .. } => {
                        format!("put a key that may use `{name}` in {variable}")
                    }
                    KeySource::Command(_) => format!("make the `key-command` print a key that may use `{name}`"),
                };
                let other_header = "; if the server wants it in a header of its own, set the model's `key-header`";
                let is_vendor = self.model.spec.base_url.is_none();
                (format!("{origin} refused the key: {cause}"), hint + if is_vendor { "" } else { other_header })
            }
            ErrorClass::Quota => {
                (format!("the quota at {origin} is spent: {cause}"), "add credit or raise the limit there".into())
            }
            ErrorClass::NotFound => (
                format!("{} has no usable model `{name}`: {cause}", self.url),
                "check the model's name, its provider and the base URL".into(),
            ),
            ErrorClass::NoTools => (
                format!("`{name}` at {origin} can't call tools: {cause}"),
                "use a model, and server flags, that support tool calls; docs/models.md lists them".into(),
            ),
        };
        Err(problem(self.secrets.redact(&message), hint))
    }
}
