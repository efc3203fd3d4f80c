//! What a provider's error means: the one place that says which are retried.

use remit_core::types::text;
use serde_json::Value;

#[derive(Clone, Debug, PartialEq)]
pub enum ModelError {
    /// Worth trying again.
    Transient(String),
    /// All who use the server are to pause.
    RateLimit(String),
    /// The request doesn't fit the model's context.
    Overflow,
    /// Nothing will work until a person mends one of these three.
    Key(String),
    Quota(String),
    NotFound(String),
    /// This request is at fault, and others may not be.
    Refused(String),
}

const OVERFLOW: [&str; 7] = [
    "context_length_exceeded",
    "exceed_context_size",
    "prompt is too long",
    "maximum context length",
    "context window",
    "request_too_large",
    "exceeds the available context",
];
const QUOTA: [&str; 4] = ["insufficient_quota", "billing_", "spend_limit_reached", "credit balance"];

impl ModelError {
    pub fn of(status: u16, body: &str) -> Self {
        let parsed: Value = serde_json::from_str(body).unwrap_or_default();
        let error = [&parsed["error"], &parsed[0]["error"], &parsed].into_iter().find(|error| !error.is_null());
        let message = error.and_then(|error| error["message"].as_str().or(error.as_str())).unwrap_or(body);
        let said = format!("{} (HTTP {status})", text::line(message, 500));
        let lower = body.to_lowercase();
        let has = |signs: &[&str]| signs.iter().any(|sign| lower.contains(sign));
        match status {
            _ if status == 402 || has(&QUOTA) => Self::Quota(said),
            429 => Self::RateLimit(said),
            _ if status == 413 || has(&OVERFLOW) => Self::Overflow,
            401 | 403 => Self::Key(said),
            300..400 | 404 | 405 => Self::NotFound(said),
            400 if has(&["model_not_found", "not a valid model", "does not support tools"]) => Self::NotFound(said),
            400 if has(&["api key not valid"]) => Self::Key(said),
            408 | 409 | 500.. => Self::Transient(said),
            _ => Self::Refused(said),
        }
    }

    /// An error that came after HTTP 200.
    pub fn within(event: &Value) -> Option<Self> {
        let nested = [&event["error"], &event["response"]["error"], &event[0]["error"], &event["choices"][0]["error"]]
            .into_iter()
            .find(|error| !error.is_null());
        let error = nested.or((event["type"] == "error").then_some(event))?;
        let kind = format!("{} {}", error["type"], error["code"]);
        let by_kind =
            [("rate_limit", 429), ("authentication", 401), ("permission", 403), ("not_found", 404), ("invalid_", 400)];
        let status = error["code"].as_u64().and_then(|code| u16::try_from(code).ok()).filter(|code| *code >= 400);
        Some(Self::of(
            status
                .or_else(|| by_kind.iter().find(|(sign, _)| kind.contains(sign)).map(|(_, status)| *status))
                .unwrap_or(500),
            &error.to_string(),
        ))
    }
}
