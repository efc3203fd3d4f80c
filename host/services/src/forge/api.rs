//! The HTTP client that all of the forges share: the token, retries, rate limits and paging.

use std::time::Duration;

use anyhow::Result;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use remit_core::env::HostEnv;
use remit_core::types::text::{one_line, size};
use remit_core::types::{Hint, Problem, problem};
use reqwest::Method;
use reqwest::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue, LINK};
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use super::failure::Failure;
use super::{ForgeError, ForgeKind, Project};
use crate::http;
use crate::secrets::Secrets;

/// How long one request may take, with its reply.
const TIMEOUT: Duration = Duration::from_secs(30);
/// How often one request is sent at most.
pub const MAX_ATTEMPTS: u32 = 4;
/// How long one request waits for rate limits, in all.
const MAX_WAIT: Duration = Duration::from_secs(60);
pub const MAX_PAGES: usize = 100;
pub const MAX_REPLY_BYTES: usize = 16 << 20;
/// How many characters of a forge's own message an error shows.
const MAX_MESSAGE: usize = 400;

pub struct Api {
    kind: ForgeKind,
    root: Url,
    client: reqwest::Client,
    has_token: bool,
    secrets: Secrets,
    pub timeout: Duration,
}

struct Reply {
    headers: HeaderMap,
    body: Vec<u8>,
}

impl Api {
    pub async fn new(project: &Project, token: Option<&str>, env: &HostEnv) -> Result<Self> {
        let kind = project.kind;
        let root = project.api_root()?;
        let secrets = Secrets::default();
        let mut headers = HeaderMap::new();
        let accepted = if kind == ForgeKind::GitHub { "application/vnd.github+json" } else { "application/json" };
        headers.insert(ACCEPT, HeaderValue::from_static(accepted));
        if let Some(token) = token {
            headers.insert(AUTHORIZATION, authorization(project, token)?);
            secrets.add(token);
        }
        let client = http::build(http::client(&root, env).default_headers(headers)).await?;
        Ok(Self { kind, root, client, has_token: token.is_some(), secrets, timeout: TIMEOUT })
    }

    /// `path` is relative to the API's root, and may have a query. Names in it must be passed through [`encode`].
    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.call(Method::GET, path, None).await
    }

    /// Like [`Self::get`], but `None` if the forge says that there is no such request for this resource.
    pub async fn get_if_supported<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>> {
        let method = Method::GET;
        let url = self.root.join(path)?;
        match self.send_with_retries(&method, &url, None).await {
            Ok(reply) => self.parse(&method, &url, &reply),
            Err(Failure::Unsupported(_)) => Ok(None),
            Err(failure) => Err(self.explain(&method, &url, failure)),
        }
    }

    pub async fn post<T: DeserializeOwned>(&self, path: &str, body: Value) -> Result<T> {
        self.call(Method::POST, path, Some(body)).await
    }

    /// Sends a request. Any but a POST may be sent again, so a PATCH must set its fields to fixed values.
    pub async fn call<T: DeserializeOwned>(&self, method: Method, path: &str, body: Option<Value>) -> Result<T> {
        let url = self.root.join(path)?;
        let reply = self.send(&method, &url, body.as_ref()).await?;
        self.parse(&method, &url, &reply)
    }

    /// Gets all the pages of a list.
    pub async fn list<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>> {
        let method = Method::GET;
        let mut url = self.root.join(path)?;
        let mut items = Vec::new();
        for _ in 0..MAX_PAGES {
            let reply = self.send(&method, &url, None).await?;
            // Gitea writes some empty lists as `null`.
            let page: Option<Vec<T>> = self.parse(&method, &url, &reply)?;
            let page = page.unwrap_or_default();
            let is_empty = page.is_empty();
            items.extend(page);
            let counted_next = || next_by_count(&url, &reply.headers, items.len()).filter(|_| !is_empty);
            let Some(next) = next_by_link(&url, &reply.headers).or_else(counted_next) else { return Ok(items) };
            if next.origin() != self.root.origin() {
                let cause = format!("its next page is at another host, {}", next.origin().ascii_serialization());
                let hint = "use the address that the forge is set up to call its own";
                return Err(self.error(&method, &url, ForgeError::Invalid(self.quote(&cause)), hint));
            }
            url = next;
        }
        let cause = ForgeError::Invalid(format!("the list has more than {MAX_PAGES} pages"));
        Err(self.error(&method, &url, cause, "Remit can't read so long a list; use a new issue or pull request"))
    }

    async fn send(&self, method: &Method, url: &Url, body: Option<&Value>) -> Result<Reply> {
        self.send_with_retries(method, url, body).await.map_err(|failure| self.explain(method, url, failure))
    }

    async fn send_with_retries(&self, method: &Method, url: &Url, body: Option<&Value>) -> Result<Reply, Failure> {
        let mut attempts = 0;
        let mut wait_left = MAX_WAIT;
        loop {
            let failure = match self.send_once(method, url, body).await {
                Ok(reply) => return Ok(reply),
                Err(failure) => failure,
            };
            let backoff = http::backoff(attempts);
            attempts += 1;
            let pause = match &failure {
                _ if attempts == MAX_ATTEMPTS => None,
                // The forge did nothing with these two, so even a POST is safe to send again.
                Failure::RateLimited(wait) => Some(*wait).filter(|wait| *wait <= wait_left),
                Failure::NotSent(_) => Some(backoff),
                Failure::Fault(_) => Some(backoff).filter(|_| method != Method::POST),
                Failure::Denied(_) | Failure::NotFound(_) | Failure::Refused(_) => None,
                Failure::Unsupported(_) | Failure::Moved(_) | Failure::TooLarge => None,
            };
            let Some(pause) = pause else { return Err(failure) };
            wait_left = wait_left.saturating_sub(pause);
            tokio::time::sleep(pause).await;
        }
    }

    async fn send_once(&self, method: &Method, url: &Url, body: Option<&Value>) -> Result<Reply, Failure> {
        let mut request = self.client.request(method.clone(), url.clone()).timeout(self.timeout);
        if let Some(body) = body {
            request = request.header(CONTENT_TYPE, "application/json").body(body.to_string());
        }
        let response = request.send().await?;
        let status = response.status();
        let headers = response.headers().clone();
        let body = http::body(response, MAX_REPLY_BYTES).await?.ok_or(Failure::TooLarge)?;
        if status.is_success() { Ok(Reply { headers, body }) } else { Err(Failure::of_reply(status, &headers, &body)) }
    }

    fn parse<T: DeserializeOwned>(&self, method: &Method, url: &Url, reply: &Reply) -> Result<T> {
        serde_json::from_slice(&reply.body).map_err(|error| {
            let cause = ForgeError::Unavailable(self.quote(&format!("its reply can't be read: {error}")));
            let hint = format!("check that the host is {}; `--forge github|gitlab|gitea` sets its kind", self.kind);
            self.error(method, url, cause, &hint)
        })
    }

    /// Gives a failure its cause and its next step.
    fn explain(&self, method: &Method, url: &Url, failure: Failure) -> anyhow::Error {
        let variable = self.kind.token_variable();
        let token_hint = if self.has_token {
            format!("check that the token in {variable} is current, and that it has {}", needed_access(self.kind))
        } else {
            format!("set {variable} to a token that has {}", needed_access(self.kind))
        };
        let (cause, hint) = match failure {
            Failure::Denied(message) => (ForgeError::Denied(self.quote(&message)), token_hint),
            Failure::NotFound(message) => {
                (ForgeError::NotFound(self.quote(&message)), format!("check the address; if it is right, {token_hint}"))
            }
            Failure::Refused(message) | Failure::Unsupported(message) => {
                (ForgeError::Invalid(self.quote(&message)), "fix what the forge's message names".to_owned())
            }
            // This is no `NotFound`, which some callers take as an answer.
            Failure::Moved(location) => (
                ForgeError::Invalid(self.quote(&format!("it has moved to {location}"))),
                "Remit follows no redirects; if the repository was renamed or moved, use its new address".to_owned(),
            ),
            Failure::TooLarge => (
                ForgeError::Invalid(format!("its reply is over {}", size(MAX_REPLY_BYTES as u64))),
                "Remit can't read so large a reply; use a smaller issue or pull request".to_owned(),
            ),
            Failure::RateLimited(wait) if self.has_token => {
                (ForgeError::RateLimited { wait }, "try again after that time".to_owned())
            }
            Failure::RateLimited(wait) => {
                (ForgeError::RateLimited { wait }, format!("try again after that time, or set {variable}"))
            }
            Failure::NotSent(message) | Failure::Fault(message) => (
                ForgeError::Unavailable(self.quote(&message)),
                format!("check that {} is up, and try again", self.root.origin().ascii_serialization()),
            ),
        };
        self.error(method, url, cause, &hint)
    }

    fn error(&self, method: &Method, url: &Url, cause: ForgeError, hint: &str) -> anyhow::Error {
        let message = format!("the request `{method} {}` to {} failed", self.quote(url.path()), self.kind);
        anyhow::Error::new(cause).context(Problem { message, hint: hint.to_owned() })
    }

    /// Makes text from the forge safe to show. The token goes first, since clipping could leave a part of it.
    fn quote(&self, text: &str) -> String {
        one_line(&self.secrets.redact(text), MAX_MESSAGE)
    }
}

fn authorization(project: &Project, token: &str) -> Result<HeaderValue> {
    let variable = project.kind.token_variable();
    if project.site.scheme() != "https" && !http::is_local(&project.site) {
        return Err(problem(
            format!("the token in {variable} would go to {} unencrypted", project.site),
            "use the forge's `https://` address",
        ));
    }
    http::secret_header(&format!("Bearer {token}"))
        .or_problem(format!("the token in {variable} has a character that a token can't have"), "copy the token again")
}

fn needed_access(kind: ForgeKind) -> &'static str {
    match kind {
        ForgeKind::GitHub => "write access to the repository's contents, issues, pull requests and commit statuses",
        ForgeKind::GitLab => "the scope `api` and the role Developer",
        ForgeKind::Gitea => "the scopes `write:repository`, `write:issue` and `read:user`",
    }
}

/// The link that a `Link` header marks as the next page.
fn next_by_link(url: &Url, headers: &HeaderMap) -> Option<Url> {
    let values = headers.get_all(LINK).iter().filter_map(|value| value.to_str().ok());
    // An address may hold commas, but no angle brackets.
    let mut links = values.flat_map(|value| value.split('<')).filter_map(|link| link.split_once('>'));
    let (next, _) = links.find(|(_, parameters)| {
        parameters.split([';', ',']).any(|parameter| matches!(parameter.trim(), "rel=\"next\"" | "rel=next"))
    })?;
    url.join(next).ok()
}

/// The page after a numbered one, if the list is longer than `seen`. Gitea gives some lists a count and no links.
fn next_by_count(url: &Url, headers: &HeaderMap, seen: usize) -> Option<Url> {
    let total: usize = headers.get("x-total-count")?.to_str().ok()?.parse().ok()?;
    let page: u32 = url.query_pairs().find(|(name, _)| name == "page")?.1.parse().ok()?;
    let mut next = url.clone();
    next.query_pairs_mut()
        .clear()
        .extend_pairs(url.query_pairs().filter(|(name, _)| name != "page"))
        .append_pair("page", &page.checked_add(1)?.to_string());
    (seen < total).then_some(next)
}

/// Encodes a name as one segment of a path, or as one value of a query.
pub fn encode(name: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
    utf8_percent_encode(name, RESERVED).to_string()
}

/// Turns "not found" into `None`.
pub fn if_found<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if matches!(error.downcast_ref(), Some(ForgeError::NotFound(_))) => Ok(None),
        result => result.map(Some),
    }
}
