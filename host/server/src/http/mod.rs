//! What the API and the page have in common: the listener, the limits, the headers and the errors.

mod auth;
mod error;
mod json;
mod listener;
mod rate;

pub use auth::{Peer, admit, require_scope};
use axum::Router;
use axum::body::Body;
use axum::extract::{DefaultBodyLimit, Request, State};
pub use axum::http::StatusCode;
use axum::http::header::{self, HeaderName, HeaderValue};
use axum::middleware::{self, Next};
use axum::response::Response;
pub use error::HttpError;
pub use json::Json;
pub use listener::Listener;
pub use rate::RateLimiter;
use remit_core::types::text;

use crate::app::App;
use crate::{api, limits, pages};

const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

/// Every response has these, unless it sets one itself.
const HEADERS: [(&str, &str); 6] = [
    ("content-security-policy", CONTENT_SECURITY_POLICY),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cache-control", "no-store"),
];

pub fn router(app: &App) -> Router {
    Router::new()
        .merge(api::router(app))
        .merge(pages::router(app))
        // `read_body` has the limits.
        .layer(DefaultBodyLimit::disable())
        .layer(middleware::from_fn_with_state(app.clone(), finish_response))
        .with_state(app.clone())
}

async fn finish_response(State(app): State<App>, request: Request, next: Next) -> Response {
    let mut response = next.run(request).await;
    for (name, value) in HEADERS {
        response.headers_mut().entry(HeaderName::from_static(name)).or_insert(HeaderValue::from_static(value));
    }
    app.count_response(response.status());
    response
}

/// Reads all of a request's body, so that no handler waits for a client. Call this once the caller is known.
pub async fn read_body(request: Request, limit: usize) -> Result<Request, HttpError> {
    let too_large = || {
        let message = format!("the request's body is over {}", text::size(limit as u64));
        HttpError::new(StatusCode::PAYLOAD_TOO_LARGE, message, "send less")
    };
    let (parts, body) = request.into_parts();
    let declared = parts.headers.get(header::CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse().ok());
    if declared.is_some_and(|length: u64| length > limit as u64) {
        return Err(too_large());
    }
    match tokio::time::timeout(limits::READ_TIMEOUT, axum::body::to_bytes(body, limit)).await {
        Ok(Ok(bytes)) => Ok(Request::from_parts(parts, Body::from(bytes))),
        // Otherwise the connection is broken, and nobody reads the answer.
        Ok(Err(_)) => Err(too_large()),
        Err(_) => {
            Err(HttpError::new(StatusCode::REQUEST_TIMEOUT, "the request's body came too slowly", "send it again"))
        }
    }
}
