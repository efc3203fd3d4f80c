//! Reserves tokens for each call that an outside agent makes to its model, and charges and journals it.

use std::collections::BTreeSet;

use remit_core::ledger::Request;
use remit_core::team::Model;
use remit_core::types::{Digest, Refusal, ToolError, text};
use remit_services::model::Response;
use remit_services::model::proxy::{AgentCall, Forwarded, Forwarder};
use tokio::sync::{Notify, mpsc};
use tokio::time::Instant;
use wasmtime::Result;

use super::call_log::MatchBy;
use super::context::AgentContext;
use super::model::SEND;

/// An agent is stopped after this many calls in a row have failed.
const MAX_FAILURES_IN_A_ROW: u32 = 50;
/// How many different refusals, and names of dropped fields, the role is told of. The journal has every refusal.
const MAX_LISTED: usize = 20;

/// What the host has seen of an agent's calls.
#[derive(Default)]
pub(super) struct Calls {
    turns: u32,
    failures_in_a_row: u32,
    /// The text of the latest reply that had any.
    pub last_words: String,
    pub refusals: BTreeSet<String>,
    pub dropped_fields: BTreeSet<String>,
    /// Why the agent must be stopped before its deadline, once it must.
    pub stop_because: Option<String>,
    pub is_out_of_time: bool,
    /// Set if the agent ended by itself, and its last call had found the model's server down.
    pub outage: Option<anyhow::Error>,
}

impl AgentContext {
    /// Answers the agent's calls until it has ended, or must be stopped. They take turns, because a task has one
    /// reservation of tokens.
    pub(super) async fn serve_calls(
        &self,
        mut receiver: mpsc::Receiver<AgentCall>,
        deadline: Instant,
        stop: &Notify,
    ) -> Result<Calls> {
        let model = self.model().await;
        let mut forwarder = match self.run.services.model(&model.key) {
            Ok(endpoint) => Forwarder::new(endpoint, deadline),
            Err(error) => return self.run.pause(error).await,
        };
        let mut calls = Calls::default();
        while calls.stop_because.is_none() && !calls.is_out_of_time {
            match tokio::time::timeout_at(deadline, receiver.recv()).await {
                Ok(None) => return Ok(Calls { outage: forwarder.check_server_was_up().err(), ..calls }),
                Ok(Some(call)) if !call.caller.has_left() => {
                    self.serve_call(model, &mut forwarder, call, &mut calls).await?
                }
                Ok(Some(_)) | Err(_) => {}
            }
            calls.is_out_of_time = Instant::now() >= deadline;
        }
        stop.notify_one();
        Ok(calls)
    }

    async fn serve_call(
        &self,
        model: &Model,
        forwarder: &mut Forwarder<'_>,
        AgentCall { request, caller }: AgentCall,
        calls: &mut Calls,
    ) -> Result<()> {
        let started = Instant::now();
        let request = match request {
            Ok(request) => request,
            Err(refusal) => {
                caller.refuse(&refusal.to_string());
                return self.record_turn(model, started, Err(refusal.into()), calls).await;
            }
        };
        let room = MAX_LISTED.saturating_sub(calls.dropped_fields.len());
        calls.dropped_fields.extend(request.dropped.iter().take(room).cloned());
        let max_output = match self.reserve_tokens(model, request.input_tokens).await? {
            Ok(max_output) => max_output,
            Err(refusal) => {
                caller.refuse(&refusal.message);
                calls.stop_because = Some(refusal.message);
                return Ok(());
            }
        };

        let Forwarded { response, error } = match Box::pin(forwarder.forward(request, caller, max_output)).await {
            Ok(forwarded) => forwarded,
            Err(error) => return self.run.pause_for_model(error).await,
        };
        let usage = response.usage;
        let result = match error.map(anyhow::Error::downcast::<Refusal>) {
            None => Ok(response),
            Some(Ok(refusal)) => Err(refusal.into()),
            Some(Err(error)) => return self.run.pause_for_model(error).await,
        };
        self.ask_ledger_as_host::<()>(Request::Spend { usage }).await??;
        self.record_turn(model, started, result, calls).await
    }

    /// Journals one call to the model, as the `model` tool does, and shows it as the task's progress.
    async fn record_turn(
        &self,
        model: &Model,
        started: Instant,
        result: Result<Response, ToolError>,
        calls: &mut Calls,
    ) -> Result<()> {
        self.call_log.begin_call::<()>(SEND, Digest::ZERO, 0, MatchBy::Name)?;
        self.call_log.record(SEND, Digest::ZERO, &model.name, started.elapsed().as_millis() as u64, &result)?;
        let note = match result {
            Ok(response) => calls.add_reply(response),
            Err(refusal) => calls.add_failure(refusal.message),
        };
        Ok(self.ask_ledger_as_host::<()>(Request::Progress { note }).await??)
    }
}

impl Calls {
    /// Returns a line on the turn.
    fn add_reply(&mut self, response: Response) -> String {
        self.turns += 1;
        self.failures_in_a_row = 0;
        let tools: Vec<_> = response
            .calls
            .iter()
            .map(|call| format!("{} {}", call.name, text::one_line(&call.arguments, 80)))
            .collect();
        let what = if tools.is_empty() { text::one_line(&response.text, 100) } else { tools.join("; ") };
        if !response.text.trim().is_empty() {
            self.last_words = response.text;
        }
        format!("turn {}: {what}", self.turns)
    }

    /// Returns a line on the failure.
    fn add_failure(&mut self, message: String) -> String {
        self.failures_in_a_row += 1;
        if self.failures_in_a_row >= MAX_FAILURES_IN_A_ROW {
            self.stop_because = Some(format!("{MAX_FAILURES_IN_A_ROW} calls in a row failed, the last as {message}"));
        }
        let line = format!("a call to the model failed: {message}");
        if self.refusals.len() < MAX_LISTED {
            self.refusals.insert(message);
        }
        line
    }
}
