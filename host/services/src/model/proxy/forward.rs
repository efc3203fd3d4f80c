//! Sends an outside agent's calls to its model, passes the replies back, and works out what each cost.

use anyhow::Result;
use bytes::Bytes;
use hyper::StatusCode;
use remit_core::team::Rules;
use remit_core::types::Usage;
use tokio::time::Instant;

use super::{AgentRequest, Caller, filter};
use crate::model::body::ReplyBody;
use crate::model::chat::BYTES_PER_TOKEN;
use crate::model::endpoint::{FailedRequest, MAX_TRIES, PendingRequest};
use crate::model::quirks::{self, Quirks};
use crate::model::{Chat, Endpoint, ErrorClass, ModelError, Response, stream};

/// Forwards the calls of one run of an agent.
pub struct Forwarder<'a> {
    endpoint: &'a Endpoint,
    /// No call goes on after this.
    deadline: Instant,
    /// The agent chooses its requests, so what is learnt from them stays with it.
    quirks: Quirks,
    has_had_reply: bool,
    /// The errors of the latest calls, for as long as each found the server down.
    outage: Vec<ModelError>,
}

/// What came of a call that was sent on.
pub struct Forwarded {
    /// The reply, with what it cost. A call that the server refused at once cost nothing.
    pub response: Response,
    /// Why the call failed, if it did. It is a [`Refusal`](remit_core::types::Refusal), or a problem that only a person
    /// can fix.
    pub error: Option<anyhow::Error>,
}

/// A call that brought no whole reply.
struct Failure {
    error: ModelError,
    /// How many tokens the model may have written for it. `None` if it never got to work.
    output_tokens: Option<u64>,
}

impl<'a> Forwarder<'a> {
    pub fn new(endpoint: &'a Endpoint, deadline: Instant) -> Self {
        Self { endpoint, deadline, quirks: Quirks::default(), has_had_reply: false, outage: Vec::new() }
    }

    /// Sends a request on, for a reply of at most `max_output` tokens, and passes that back as it arrives.
    ///
    /// The reply is read to its end even if the agent leaves, because its last event says what it cost. Where the server
    /// gives no count, an estimate is charged, so that no work of the model's is free.
    pub async fn forward(&mut self, request: AgentRequest, caller: Caller, max_output: u64) -> Result<Forwarded> {
        let AgentRequest { mut body, headers, input_tokens, .. } = request;
        let endpoint = self.endpoint;
        filter::fix_fields(&mut body, endpoint.model.provider, &endpoint.model.name);
        quirks::limit_cap(&mut body, max_output);
        let mut request = endpoint.prepare(body, headers, input_tokens, max_output, self.quirks.clone());

        let exchange = tokio::time::timeout_at(self.deadline, self.exchange(&mut request, caller, max_output));
        let result = exchange.await.unwrap_or_else(|_| {
            let error = ModelError::new(ErrorClass::Refused, "the task's time ran out during this call");
            Ok(Err(Failure { error, output_tokens: request.is_under_way.then_some(max_output) }))
        })?;
        match &result {
            Err(Failure { error, .. }) if error.class == ErrorClass::Transient => self.outage.push(error.clone()),
            _ => self.outage.clear(),
        }
        let estimate = |output: u64| Usage { input_tokens, output_tokens: output.min(max_output), ..Usage::default() };
        let (response, error) = match result {
            Ok(mut response) => {
                self.quirks = request.quirks;
                self.has_had_reply = true;
                if response.usage.tokens() == 0 {
                    response.usage = estimate(response.estimate_output_tokens());
                }
                // The agent keeps its own history, so the provider's form of the reply is of no further use.
                (Response { raw: Vec::new(), ..response }, None)
            }
            Err(Failure { error, output_tokens }) => {
                let usage = output_tokens.map(estimate).unwrap_or_default();
                let problem = self.problem_for_person(&error, output_tokens.is_some());
                let error = problem.unwrap_or_else(|| endpoint.refusal(error).into());
                (Response { usage, ..Response::default() }, Some(error))
            }
        };
        Ok(Forwarded { response: endpoint.finish(response)?, error })
    }

    /// Fails, with the cause and the next step, if the latest call found the server down.
    pub fn check_server_was_up(&self) -> Result<()> {
        self.outage.last().map_or(Ok(()), |error| self.endpoint.check_person_is_not_needed(error))
    }

    async fn exchange(
        &self,
        request: &mut PendingRequest,
        caller: Caller,
        max_output: u64,
    ) -> Result<Result<Response, Failure>> {
        loop {
            let failed = match self.endpoint.post(request).await? {
                Ok(reply) => return Ok(self.pass_back(reply, caller, max_output).await),
                Err(failed) => failed,
            };
            // Each try that the model has worked on must be charged, so it is left to the agent to try such a call again.
            let has_worked = failed.has_timed_out || failed.error.class == ErrorClass::BadToolCall;
            if !has_worked && !caller.has_left() && self.endpoint.get_ready_to_retry(request, &failed).await? {
                continue;
            }
            let FailedRequest { error, reply, .. } = failed;
            // The agent gets the server's own words, by which it knows when to shorten its history. But where a person is
            // needed the run stops, and those words may have part of the key in them.
            match reply {
                _ if self.problem_for_person(&error, has_worked).is_some() => {}
                Some((status, body)) => caller.fail(StatusCode::from_u16(status)?, body),
                None => caller.fail(StatusCode::GATEWAY_TIMEOUT, super::error_body(&error.message)),
            }
            return Ok(Err(Failure { error, output_tokens: has_worked.then_some(max_output) }));
        }
    }

    async fn pass_back(&self, mut reply: ReplyBody, caller: Caller, max_output: u64) -> Result<Response, Failure> {
        let is_stream = reply.header("content-type").is_some_and(|kind| kind.starts_with("text/event-stream"));
        let agent = caller.begin(StatusCode::OK, if is_stream { "text/event-stream" } else { "application/json" });
        loop {
            match reply.next_lines().await {
                Ok(Some(lines)) => _ = agent.send(Ok(Bytes::copy_from_slice(lines.as_bytes()))),
                Ok(None) => break,
                Err(error) => {
                    agent.send(Err(error.message.clone())).ok();
                    return Err(Failure { error, output_tokens: Some(max_output) });
                }
            }
        }
        drop(agent);
        let no_history = Chat::new(self.endpoint.model.provider, Rules::CURRENT, String::new(), Vec::new());
        stream::read(&no_history, reply.text.as_bytes()).map_err(|error| {
            let seen = reply.text.len() as u64 / BYTES_PER_TOKEN;
            Failure {
                output_tokens: Some(if error.class == ErrorClass::BadToolCall { max_output } else { seen }),
                error,
            }
        })
    }

    /// The cause and the next step, if an error must stop the run. `agent_may_retry` says that the host has not tried the
    /// call again itself.
    fn problem_for_person(&self, error: &ModelError, agent_may_retry: bool) -> Option<anyhow::Error> {
        let is_left_to_agent = match error.class {
            ErrorClass::Transient | ErrorClass::RateLimit if agent_may_retry => self.outage.len() < MAX_TRIES as usize,
            // The model is known to be there, so this is about something in the agent's request.
            ErrorClass::NotFound | ErrorClass::NoTools => self.has_had_reply,
            _ => false,
        };
        if is_left_to_agent { None } else { self.endpoint.check_person_is_not_needed(error).err() }
    }
}
