//! An outside agent's only way out: a server on its sandbox's loopback that passes its requests on to its role's model.
//!
//! [`serve`] takes the agent's requests, and cuts each down to what is known to be safe. Its caller reserves tokens for
//! each [`AgentCall`], and then gives it to a [`Forwarder`], which adds the key.

mod allowed;
pub mod filter;
mod forward;
mod server;

use bytes::Bytes;
pub use forward::{Forwarded, Forwarder};
use hyper::StatusCode;
use remit_core::types::Refusal;
use serde_json::json;
pub use server::{PORT, serve};
use tokio::sync::{mpsc, oneshot};

/// A request from the agent, which waits for its reply.
pub struct AgentCall {
    /// What may be sent on, or why nothing may.
    pub request: Result<AgentRequest, Refusal>,
    pub caller: Caller,
}

/// The part of an agent's request that may go to the model.
pub struct AgentRequest {
    pub body: super::ordered::Fields,
    pub headers: hyper::HeaderMap,
    /// An estimate of its input tokens.
    pub input_tokens: u64,
    /// The names of the fields that were left out.
    pub dropped: Vec<String>,
}

/// The agent's end of a call.
pub struct Caller(oneshot::Sender<Reply>);

/// The reply to a call. Its body ends when its sender is dropped, and breaks off at an `Err`.
struct Reply {
    status: StatusCode,
    content_type: String,
    body: mpsc::UnboundedReceiver<Result<Bytes, String>>,
}

impl Caller {
    /// Whether the agent has stopped waiting.
    pub fn has_left(&self) -> bool {
        self.0.is_closed()
    }

    /// Answers with an error that no client retries.
    pub fn refuse(self, message: &str) {
        self.fail(StatusCode::BAD_REQUEST, error_body(&format!("Remit refused this call: {message}")));
    }

    fn fail(self, status: StatusCode, body: String) {
        self.begin(status, "application/json").send(Ok(body.into())).ok();
    }

    fn begin(self, status: StatusCode, content_type: &str) -> mpsc::UnboundedSender<Result<Bytes, String>> {
        let (sender, body) = mpsc::unbounded_channel();
        self.0.send(Reply { status, content_type: content_type.to_owned(), body }).ok();
        sender
    }
}

/// An error in a shape that the clients of all three APIs read.
fn error_body(message: &str) -> String {
    json!({ "type": "error", "error": { "type": "invalid_request_error", "message": message } }).to_string()
}
