//! The checks that every forge's webhooks get before they are believed.

use hmac::{Hmac, KeyInit, Mac};
use remit_core::types::text::one_line;
use reqwest::header::HeaderMap;
use serde::de::DeserializeOwned;
use serde_json::Value;
use sha2::Sha256;

use super::{WebhookError, header};

/// How many characters of a webhook's own text an error shows.
const MAX_QUOTE: usize = 200;

/// The header that names the kind of event.
pub fn event_name<'a>(headers: &'a HeaderMap, name: &str) -> Result<&'a str, WebhookError> {
    header(headers, name).ok_or_else(|| WebhookError::Malformed(format!("it has no {name} header")))
}

/// Checks, in constant time, that `signature` is the body's HMAC-SHA256 in hex.
pub fn check_signature(secret: &str, signature: Option<&str>, body: &[u8]) -> Result<(), WebhookError> {
    let signature = signature.and_then(|text| hex::decode(text).ok()).ok_or(WebhookError::BadSignature)?;
    mac(secret, body)?.verify_slice(&signature).map_err(|_| WebhookError::BadSignature)
}

/// Checks that `token` is the secret. Comparing their MACs takes the same time whatever their lengths are.
pub fn check_token(secret: &str, token: &[u8]) -> Result<(), WebhookError> {
    let expected = mac(secret, secret.as_bytes())?.finalize().into_bytes();
    mac(secret, token)?.verify_slice(&expected).map_err(|_| WebhookError::BadSignature)
}

fn mac(secret: &str, message: &[u8]) -> Result<Hmac<Sha256>, WebhookError> {
    // Anyone can sign with an empty secret.
    if secret.is_empty() {
        return Err(WebhookError::BadSignature);
    }
    let mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).map_err(|_| WebhookError::BadSignature)?;
    Ok(mac.chain_update(message))
}

/// Parses a body whose signature has been checked, and checks that the name at `pointer` is `project`. An event of a
/// whole organization or group names no project, and is `None`.
pub fn payload(headers: &HeaderMap, body: &[u8], pointer: &str, project: &str) -> Result<Option<Value>, WebhookError> {
    if header(headers, "content-type").is_some_and(|value| value.starts_with("application/x-www-form-urlencoded")) {
        let advice = "it is form-encoded; in the webhook's settings, choose the content type application/json";
        return Err(WebhookError::Malformed(advice.to_owned()));
    }
    let payload = Value::Object(serde_json::from_slice(body).map_err(malformed)?);
    match payload.pointer(pointer).and_then(Value::as_str) {
        None => Ok(None),
        Some(name) if name.eq_ignore_ascii_case(project) => Ok(Some(payload)),
        Some(name) => Err(WebhookError::OtherProject(one_line(name, MAX_QUOTE))),
    }
}

pub fn parse<T: DeserializeOwned>(payload: Value) -> Result<T, WebhookError> {
    serde_json::from_value(payload).map_err(malformed)
}

fn malformed(error: serde_json::Error) -> WebhookError {
    WebhookError::Malformed(one_line(&error.to_string(), MAX_QUOTE))
}
