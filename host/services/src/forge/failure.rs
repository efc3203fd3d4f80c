//! Sorts the ways in which one request to a forge can fail.

use std::time::Duration;

use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde_json::Value;

use super::header;
use crate::http;

/// How long to wait for a rate limit that doesn't say when it ends. GitHub asks for at least a minute.
const UNSTATED_WAIT: Duration = Duration::from_secs(60);

/// The messages are the forge's own, and may hold the token. So this has no `Debug`.
pub enum Failure {
    /// No connection was made.
    NotSent(String),
    /// The forge has a fault, or the connection was lost. The request may have taken effect.
    Fault(String),
    RateLimited(Duration),
    Denied(String),
    NotFound(String),
    Refused(String),
    /// The resource doesn't take this method.
    Unsupported(String),
    /// A redirect to this address.
    Moved(String),
    TooLarge,
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        if error.is_connect() { Self::NotSent(http::cause(error)) } else { Self::Fault(http::cause(error)) }
    }
}

impl Failure {
    pub fn of_reply(status: StatusCode, headers: &HeaderMap, body: &[u8]) -> Self {
        let message = match forge_message(body) {
            Some(message) => format!("{status}: {message}"),
            None => status.to_string(),
        };
        match (status.as_u16(), rate_limit_wait(headers)) {
            (403 | 429, Some(wait)) => Self::RateLimited(wait),
            (429, None) => Self::RateLimited(UNSTATED_WAIT),
            (300..=399, _) => Self::Moved(header(headers, "location").unwrap_or("an unknown address").to_owned()),
            (401 | 403, _) => Self::Denied(message),
            (404 | 410, _) => Self::NotFound(message),
            (405, _) => Self::Unsupported(message),
            (408 | 500.., _) => Self::Fault(message),
            _ => Self::Refused(message),
        }
    }
}

/// How long the headers ask to wait, if they say that a rate limit is used up.
fn rate_limit_wait(headers: &HeaderMap) -> Option<Duration> {
    if let Some(value) = header(headers, "retry-after") {
        // A date that has passed asks for no wait.
        return Some(http::retry_after(value).unwrap_or(Duration::from_secs(1)));
    }
    // GitHub's headers and GitLab's differ only in their prefix.
    let prefix = ["x-ratelimit", "ratelimit"]
        .into_iter()
        .find(|prefix| header(headers, &format!("{prefix}-remaining")) == Some("0"))?;
    let reset: Option<u64> = header(headers, &format!("{prefix}-reset")).and_then(|reset| reset.parse().ok());
    let now = jiff::Timestamp::now().as_second().unsigned_abs();
    Some(reset.map_or(UNSTATED_WAIT, |reset| Duration::from_secs(reset.saturating_sub(now).max(1))))
}

/// What an error's JSON says. A page that is not JSON comes from a proxy, and says no more than its status does.
fn forge_message(body: &[u8]) -> Option<String> {
    let json: Value = serde_json::from_slice(body).ok()?;
    let parts: Vec<_> = ["message", "error", "error_description", "errors"]
        .into_iter()
        .filter_map(|field| match json.get(field)? {
            Value::Null => None,
            Value::String(text) => Some(text.clone()),
            details => Some(details.to_string()),
        })
        .collect();
    (!parts.is_empty()).then(|| parts.join("; "))
}
