//! Classifies a provider's errors. The class decides whether a request is retried.

use remit_core::types::text;
use serde_json::Value;

/// Why a request to a model failed. Each string is a message for a person.
#[derive(Clone, Debug, PartialEq)]
pub enum ModelError {
    /// The same request may succeed if it is tried again.
    Transient(String),
    /// Everyone who uses this server and key must pause.
    RateLimit(String),
    /// The request doesn't fit the model's context.
    Overflow,
    /// The key was rejected. A person must fix this.
    Key(String),
    /// The account has run out of credit. A person must fix this.
    Quota(String),
    /// The server has no such model, or the model can't use tools. A person must fix this.
    NotFound(String),
    /// This request was rejected, but others may succeed.
    Refused(String),
}

/// Phrases by which providers report that a request is too long.
const OVERFLOW_PHRASES: [&str; 7] = [
    "context_length_exceeded",
    "exceed_context_size",
    "prompt is too long",
    "maximum context length",
    "context window",
    "request_too_large",
    "exceeds the available context",
];
/// Phrases by which providers report that the quota is used up.
const QUOTA_PHRASES: [&str; 4] = ["insufficient_quota", "billing_", "spend_limit_reached", "credit balance"];

impl ModelError {
    /// Classifies an HTTP error by its status and body.
    pub fn from_response(status: u16, body: &str) -> Self {
        let parsed: Value = serde_json::from_str(body).unwrap_or_default();
        let error = [&parsed["error"], &parsed[0]["error"], &parsed].into_iter().find(|error| !error.is_null());
        let message = error.and_then(|error| error["message"].as_str().or(error.as_str())).unwrap_or(body);
        let message = format!("{} (HTTP {status})", text::one_line(message, 500));
        let lower = body.to_lowercase();
        let mentions = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
        match status {
            _ if status == 402 || mentions(&QUOTA_PHRASES) => Self::Quota(message),
            429 => Self::RateLimit(message),
            _ if status == 413 || mentions(&OVERFLOW_PHRASES) => Self::Overflow,
            401 | 403 => Self::Key(message),
            300..400 | 404 | 405 => Self::NotFound(message),
            400 if mentions(&["model_not_found", "not a valid model", "does not support tools"]) => {
                Self::NotFound(message)
            }
            400 if mentions(&["api key not valid"]) => Self::Key(message),
            408 | 409 | 500.. => Self::Transient(message),
            _ => Self::Refused(message),
        }
    }

    /// Finds and classifies an error inside a reply or a streamed event whose HTTP status was 200.
    pub fn from_event(event: &Value) -> Option<Self> {
        let nested = [&event["error"], &event["response"]["error"], &event[0]["error"], &event["choices"][0]["error"]]
            .into_iter()
            .find(|error| !error.is_null());
        let error = nested.or((event["type"] == "error").then_some(event))?;
        let kind = format!("{} {}", error["type"], error["code"]);
        let by_kind =
            [("rate_limit", 429), ("authentication", 401), ("permission", 403), ("not_found", 404), ("invalid_", 400)];
        let numeric_status =
            error["code"].as_u64().and_then(|code| u16::try_from(code).ok()).filter(|code| *code >= 400);
        let status_of_kind = || by_kind.iter().find(|(phrase, _)| kind.contains(phrase)).map(|(_, status)| *status);
        let status = numeric_status.or_else(status_of_kind).unwrap_or(500);
        Some(Self::from_response(status, &error.to_string()))
    }
}
