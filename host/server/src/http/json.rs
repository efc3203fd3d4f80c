//! JSON bodies. Axum's own need a feature of `serde_json` that Remit must not have, as `Cargo.toml` explains.

use axum::body::Bytes;
use axum::extract::{FromRequest, Request};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use remit_core::types::{json, text};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::HttpError;

pub struct Json<T>(pub T);

impl<T: Serialize> IntoResponse for Json<T> {
    fn into_response(self) -> Response {
        ([(header::CONTENT_TYPE, "application/json")], json::value(self.0).to_string()).into_response()
    }
}

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Json<T> {
    type Rejection = HttpError;

    async fn from_request(request: Request, state: &S) -> Result<Self, HttpError> {
        let refuse = |status, why: &dyn std::fmt::Display| {
            let message = format!("the body can't be used: {}", text::one_line(&why.to_string(), 1000));
            HttpError::new(status, message, "/v1/openapi.json describes each request")
        };
        let kind = request.headers().get(header::CONTENT_TYPE).and_then(|kind| kind.to_str().ok()?.split(';').next());
        if !kind.is_some_and(|kind| kind.trim().eq_ignore_ascii_case("application/json")) {
            return Err(refuse(StatusCode::UNSUPPORTED_MEDIA_TYPE, &"its `Content-Type` must be `application/json`"));
        }
        let bytes = Bytes::from_request(request, state).await.map_err(|error| refuse(error.status(), &error))?;
        let decoded = text::decode(&bytes, "the body").map_err(|error| refuse(StatusCode::BAD_REQUEST, &error))?;
        let value: Value = serde_json::from_str(&decoded).map_err(|error| refuse(StatusCode::BAD_REQUEST, &error))?;
        // Serde would take a list for a struct's fields in their order.
        if !value.is_object() {
            return Err(refuse(StatusCode::UNPROCESSABLE_ENTITY, &"it is not a JSON object"));
        }
        serde_path_to_error::deserialize(value)
            .map(Self)
            .map_err(|error| refuse(StatusCode::UNPROCESSABLE_ENTITY, &error))
    }
}
