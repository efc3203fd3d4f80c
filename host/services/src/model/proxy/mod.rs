//! An outside agent's only way out: a server on its sandbox's loopback that passes its requests on to its role's model.
//!
//! [`serve`] takes the agent's requests, and cuts each down to what is known to be safe. Its caller reserves tokens for
//! each [`AgentCall`], and then gives it to [`Endpoint::forward`], which adds the key.

mod allowed;
mod filter;
mod server;

use anyhow::Result;
use bytes::Bytes;
use hyper::StatusCode;
use remit_core::team::Rules;
use remit_core::types::{Provider, Refusal};
use serde_json::json;
pub use server::{PORT, serve};
use tokio::sync::{mpsc, oneshot};

use super::chat::BYTES_PER_TOKEN;
use super::{Chat, Endpoint, ErrorClass, Response, quirks, stream};

/// A request from the agent, which waits for its reply.
pub struct AgentCall {
    /// What may be sent on, or why nothing may.
    pub request: Result<AgentRequest, Refusal>,
    pub caller: Caller,
}

/// The part of an agent's request that may go to the model.
pub struct AgentRequest {
    body: super::ordered::Fields,
    headers: hyper::HeaderMap,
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

    /// Answers with an error, in a shape that the clients of all three APIs read, and that none of them retries.
    pub fn refuse(self, message: &str) {
        let error =
            json!({ "type": "invalid_request_error", "message": format!("Remit refused this call: {message}") });
        self.fail(StatusCode::BAD_REQUEST, json!({ "type": "error", "error": error }).to_string());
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

/// What came of a call that was sent on.
pub struct Forwarded {
    /// The reply, with what it cost. A call that the server refused at once cost nothing.
    pub response: Response,
    /// Why the call failed, if it did. It is a [`Refusal`], or a problem that only a person can fix.
    pub error: Option<anyhow::Error>,
}

impl Endpoint {
    /// Sends an agent's request on, for a reply of at most `max_output` tokens, and passes that back as it arrives.
    ///
    /// The reply is read to its end even if the agent leaves, because its last event says what it cost.
    pub async fn forward(&self, request: AgentRequest, caller: Caller, max_output: u64) -> Result<Forwarded> {
        let AgentRequest { mut body, headers, input_tokens, .. } = request;
        let provider = self.model.provider;
        filter::fix_fields(&mut body, provider, &self.model.name);
        quirks::limit_cap(&mut body, max_output);
        let mut request = self.prepare(body, headers, input_tokens);
        let mut reply = loop {
            let failed = match self.post(&mut request).await? {
                Ok(reply) => break reply,
                Err(failed) => failed,
            };
            if caller.has_left() {
                return Ok(Forwarded { response: Response::default(), error: Some(self.refusal(failed.error).into()) });
            }
            if !self.get_ready_to_retry(&mut request, &failed).await? {
                self.check_person_is_not_needed(&failed.error)?;
                // The agent gets the server's own words, by which it knows when to shorten its history.
                match failed.reply {
                    Some((status, body)) => caller.fail(StatusCode::from_u16(status)?, body),
                    None => caller.refuse(&failed.error.message),
                }
                return Ok(Forwarded { response: Response::default(), error: Some(self.refusal(failed.error).into()) });
            }
        };

        let is_stream = reply.header("content-type").is_some_and(|kind| kind.starts_with("text/event-stream"));
        let agent = caller.begin(StatusCode::OK, if is_stream { "text/event-stream" } else { "application/json" });
        let read = loop {
            match reply.next_lines().await {
                Ok(Some(lines)) => _ = agent.send(Ok(Bytes::copy_from_slice(lines.as_bytes()))),
                Ok(None) => break Ok(()),
                Err(error) => {
                    agent.send(Err(error.message.clone())).ok();
                    break Err(error);
                }
            }
        };
        drop(agent);

        let (mut response, error) = match read.and_then(|()| read_reply(provider, &reply.text)) {
            Ok(response) => (response, None),
            // The agent has seen this error too, and can try again by itself.
            Err(error) if matches!(error.class, ErrorClass::Transient | ErrorClass::RateLimit) => {
                (Response::default(), Some(self.refusal(error).into()))
            }
            Err(error) => {
                let problem = self.check_person_is_not_needed(&error).err();
                (Response::default(), Some(problem.unwrap_or_else(|| self.refusal(error).into())))
            }
        };
        if response.usage.tokens() == 0 {
            // Without a count from the server, an estimate is charged. Otherwise a call that breaks off would be free.
            let parsed_bytes: usize = response.raw.iter().map(remit_core::types::json::size).sum();
            let bytes = if error.is_some() { reply.text.len() } else { parsed_bytes };
            response.usage.input_tokens = input_tokens;
            response.usage.output_tokens = (bytes as u64 / BYTES_PER_TOKEN).min(max_output);
        }
        // The agent keeps its own history, so the provider's form of the reply is of no further use.
        response.raw.clear();
        Ok(Forwarded { response: self.finish(response)?, error })
    }
}

fn read_reply(provider: Provider, body: &str) -> Result<Response, super::ModelError> {
    stream::read(&Chat::new(provider, Rules::CURRENT, String::new(), Vec::new()), body.as_bytes())
}
