//! An error that a request gets as its answer.

use axum::extract::rejection::{FormRejection, PathRejection, QueryRejection};
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use remit_core::ledger::CommandRejected;
use remit_core::types::text;
use remit_services::forge::ForgeError;
use remit_store::storage::StorageFault;

use super::Json;
use crate::ticket::Fault;

#[derive(Clone, Debug)]
pub struct HttpError {
    pub status: StatusCode,
    pub fault: Fault,
    /// In seconds.
    retry_after: Option<u64>,
}

impl HttpError {
    pub fn new(status: StatusCode, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { status, fault: Fault { hint: Some(hint.into()), ..Fault::new(message) }, retry_after: None }
    }

    /// For a request that is well formed, and asks for what can't be.
    pub fn invalid(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, message, hint)
    }

    pub fn of(status: StatusCode, error: &anyhow::Error) -> Self {
        Self { status, fault: error.into(), retry_after: None }
    }

    pub fn retry_after(self, seconds: u64) -> Self {
        Self { retry_after: Some(seconds), ..self }
    }

    /// For a request to the forge that was made on the caller's behalf.
    pub fn from_forge(error: anyhow::Error) -> Self {
        match error.downcast_ref() {
            None | Some(ForgeError::NotFound(_) | ForgeError::Invalid(_)) => {
                Self::of(StatusCode::UNPROCESSABLE_ENTITY, &error)
            }
            Some(_) => Self::of(StatusCode::BAD_GATEWAY, &error),
        }
    }
}

impl From<CommandRejected> for HttpError {
    fn from(rejected: CommandRejected) -> Self {
        use CommandRejected::*;
        let (status, hint) = match rejected {
            UnknownPerson { .. } | ForAnotherPerson { .. } => (StatusCode::FORBIDDEN, "have them answer it"),
            NobodyMayAnswer => (StatusCode::FORBIDDEN, "make those tables agree, and start the run again"),
            NoSuchChoice { .. } => (StatusCode::UNPROCESSABLE_ENTITY, "choose one of those"),
            EmptyAnswer | EmptyInstruction => (StatusCode::UNPROCESSABLE_ENTITY, "write something first"),
            TooMuchTold { .. } => (StatusCode::UNPROCESSABLE_ENTITY, "say it in fewer words, or in a follow-up"),
            NoSuchQuestion { .. } => (StatusCode::CONFLICT, "someone may have just answered it; the run's page shows"),
            _ => (StatusCode::CONFLICT, "once the run has ended, a follow-up can carry its work on"),
        };
        Self::new(status, rejected.to_string(), hint)
    }
}

impl From<anyhow::Error> for HttpError {
    fn from(error: anyhow::Error) -> Self {
        if let Some(rejected) = error.downcast_ref::<CommandRejected>() {
            return rejected.clone().into();
        }
        tracing::error!("a request failed: {error:#}");
        // The cause names the database, and the caller may not have signed in.
        if error.is::<StorageFault>() {
            let message = "the server can't reach its database";
            return Self::new(StatusCode::SERVICE_UNAVAILABLE, message, "try again shortly").retry_after(5);
        }
        Self::of(StatusCode::INTERNAL_SERVER_ERROR, &error)
    }
}

macro_rules! from_rejections {
    ($($rejection:ty),*) => {$(
        impl From<$rejection> for HttpError {
            fn from(rejection: $rejection) -> Self {
                let message = text::one_line(&rejection.body_text(), 1000);
                Self::new(rejection.status(), message, "/v1/openapi.json describes each request")
            }
        }
    )*};
}
from_rejections!(FormRejection, PathRejection, QueryRejection);

/// The response is JSON. It carries the error too, so that the pages' middleware can make a page of it.
impl IntoResponse for HttpError {
    fn into_response(self) -> Response {
        let mut response = (self.status, Json(&self.fault)).into_response();
        if let Some(seconds) = self.retry_after {
            response.headers_mut().insert(header::RETRY_AFTER, seconds.into());
        }
        if self.status == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response.extensions_mut().insert(self);
        response
    }
}
