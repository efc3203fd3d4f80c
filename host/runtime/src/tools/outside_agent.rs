//! `agent`: runs an outside coding agent, pays for its calls to the model, and puts what it wrote into the draft.
//!
//! The whole run is one call in the journal, which comes after those that the host made for the agent on its way. A replay
//! passes over those. So does a resume, which then starts the agent again if its run has no record.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use remit_core::checks::CommandResult;
use remit_core::ledger::{Budget, Request};
use remit_core::team::{AgentProgram, Model};
use remit_core::types::{Digest, Globs, Millis, ObjectId, Refusal, Tool, ToolError, text};
use remit_exec::checks::{AgentJob, CommandJob, Written};
use remit_services::model::proxy::{AgentCall, Forwarded};
use remit_services::model::{Response, with_instructions};
use serde::{Deserialize, Serialize};
use tokio::sync::{Notify, mpsc};
use wasmtime::Result;

use super::bindings::wit::agent::{self, Description, Outcome};
use super::call_log::{MatchBy, digest_and_size};
use super::context::AgentContext;
use super::model::SEND;
use super::{Agent, Reply};

const RUN: &str = "agent.run";
/// The calls that the host makes for an agent while it runs.
const INNER_CALLS: [&str; 6] =
    [SEND, "budget.reserve", "budget.spend", "task.instructions", "task.progress", "task.remaining"];
/// An agent is stopped this long before its attempt's time is up, so that its edits can be saved.
const TIME_TO_SAVE: Millis = 5000;
/// An agent is stopped after this many calls in a row have failed.
const MAX_FAILURES_IN_A_ROW: u32 = 50;
const MAX_ANSWER_BYTES: usize = 32 << 10;
/// How many different refusals, and names of dropped fields, the role is told of. The journal has every refusal.
const MAX_LISTED: usize = 20;

/// An agent's run as it is journaled.
#[derive(Serialize, Deserialize)]
struct RecordedRun {
    #[serde(flatten)]
    outcome: Outcome,
    /// The view with what the agent wrote.
    view: ObjectId,
    /// The size of those files.
    bytes: usize,
}

/// What the host has seen of an agent's calls to its model.
#[derive(Default)]
struct Calls {
    turns: u32,
    failures_in_a_row: u32,
    /// The text of the latest reply that had any.
    last_words: String,
    refusals: BTreeSet<String>,
    dropped_fields: BTreeSet<String>,
    /// Why the agent must be stopped, once it must.
    stop_because: Option<String>,
}

impl agent::Host for Agent {
    async fn describe(&mut self) -> Result<Description> {
        let context = &*self.context()?;
        let (name, _) = context.outside_agent().await;
        let work = async { Ok(Description { name: name.clone(), keeps_edits: context.grant.holds(Tool::Write) }) };
        Ok(context.call("agent.describe", "", (), work).await??)
    }

    async fn run(&mut self, task: String) -> Reply<Outcome> {
        let context = self.context()?;
        if context.consent_to_inputs(false).await?.may_be_installed() {
            context.installed_draft = Some(context.view);
        }
        Ok(match context.recorded_or_new_run(&task).await? {
            Ok(RecordedRun { outcome, view, bytes }) => {
                context.call_log.count_bytes(bytes);
                context.update_view(view);
                Ok(outcome)
            }
            Err(refusal) => Err(refusal.into()),
        })
    }
}

impl AgentContext {
    /// Returns the role's agent. Only a role that has one is linked to this tool, so a missing one pauses the run.
    async fn outside_agent(&self) -> (&String, &AgentProgram) {
        match self.run.team.agent_of(&self.grant) {
            Some(agent) => agent,
            None => self.run.pause(anyhow::anyhow!("the role `{}` is linked to no agent", self.role())).await,
        }
    }

    async fn recorded_or_new_run(&self, task: &str) -> Result<Result<RecordedRun, ToolError>> {
        let _busy = self.call_log.suspend_quiet_timer();
        let (args, size) = digest_and_size(&task)?;
        self.call_log.skip_recorded(&INNER_CALLS);
        if let Some(recorded) = self.call_log.begin_call(RUN, args, size, MatchBy::NameAndArguments)? {
            return Ok(recorded);
        }
        // The ledger takes one request at a time, and the agent that was killed may have left one waiting.
        if let Some(reply) = self.call_log.take_pending(args, MatchBy::Name)? {
            reply.await.ok();
        }
        let started = Instant::now();
        let result = Ok(self.run_outside_agent(task).await?);
        let (name, _) = self.outside_agent().await;
        self.call_log.record(RUN, args, name, started.elapsed().as_millis() as u64, &result)?;
        Ok(result)
    }

    async fn run_outside_agent(&self, task: &str) -> Result<RecordedRun> {
        let instructions: Vec<String> = self.ask_ledger_as_host(Request::Instructions { known: 0 }).await??;
        let brief = with_instructions(Some(task), &instructions).unwrap_or_default();
        let left: Budget = self.ask_ledger_as_host(Request::Remaining).await??;
        let timeout = left.millis.map_or(Millis::MAX, |millis| millis - TIME_TO_SAVE.min(millis / 10));

        let (sender, receiver) = mpsc::channel(1);
        let stop = Arc::new(Notify::new());
        let process = async { Ok(self.launch_agent(brief, timeout, sender, stop.clone()).await) };
        let ((result, written), calls) = tokio::try_join!(process, self.serve_calls(receiver, &stop))?;
        let (_, program) = self.outside_agent().await;
        match self.describe_run(program, &result, written, calls) {
            Ok(recorded) => Ok(recorded),
            Err(error) => self.run.pause(error).await,
        }
    }

    async fn launch_agent(
        &self,
        brief: String,
        timeout: Millis,
        calls: mpsc::Sender<AgentCall>,
        stop: Arc<Notify>,
    ) -> (CommandResult, Written) {
        let (name, program) = self.outside_agent().await;
        let (name, program, model) = (name.clone(), program.clone(), self.model().await.clone());
        let (role, keeps) = (self.role().to_owned(), self.grant.holds(Tool::Write));
        let (view, head, draft) = (self.view, self.assignment.head, self.installed_draft);
        self.run
            .spawn_and_wait(move |run| {
                Box::pin(async move {
                    let checker = &run.checker;
                    let installed_from = checker.environment_for_role(head, draft)?;
                    checker.make_environment(installed_from).await?;
                    let target = checker.seen_by(view, &role)?;
                    let command = CommandJob {
                        tree: target.tree,
                        view: target.view,
                        installed_from,
                        line: "",
                        args: &[],
                        cwd: None,
                        report: None,
                        timeout,
                        role: Some(&role),
                    };
                    let everything = Globs::allowing(&["**".to_owned()]).map_err(anyhow::Error::msg)?;
                    let keep = keeps.then(|| checker.keep(&everything));
                    let job = AgentJob {
                        command,
                        name: &name,
                        program: &program,
                        model: &model,
                        brief: &brief,
                        keep,
                        calls,
                        stop: &stop,
                    };
                    checker.runner()?.run_agent(job).await
                })
            })
            .await
    }

    /// Answers the agent's calls until it has ended. They take turns, because a task has one reservation of tokens.
    async fn serve_calls(&self, mut receiver: mpsc::Receiver<AgentCall>, stop: &Notify) -> Result<Calls> {
        let model = self.model().await;
        let mut calls = Calls::default();
        while let Some(call) = receiver.recv().await {
            if let Some(reason) = &calls.stop_because {
                call.caller.refuse(reason);
            } else if !call.caller.has_left() {
                self.serve_call(model, call, &mut calls).await?;
            }
            if calls.stop_because.is_some() {
                stop.notify_one();
            }
        }
        Ok(calls)
    }

    async fn serve_call(
        &self,
        model: &Model,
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
        calls
            .dropped_fields
            .extend(request.dropped.iter().take(MAX_LISTED.saturating_sub(calls.dropped_fields.len())).cloned());
        let max_output = match self.reserve_tokens(model, request.input_tokens).await? {
            Ok(max_output) => max_output,
            Err(refusal) => {
                caller.refuse(&refusal.message);
                calls.stop_because = Some(refusal.message);
                return Ok(());
            }
        };

        let forward = async { self.run.services.model(&model.key)?.forward(request, caller, max_output).await };
        let Forwarded { response, error } = match Box::pin(forward).await {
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
        let response = match result {
            Ok(response) => response,
            Err(refusal) => {
                calls.failures_in_a_row += 1;
                if calls.failures_in_a_row >= MAX_FAILURES_IN_A_ROW {
                    calls.stop_because =
                        Some(format!("{MAX_FAILURES_IN_A_ROW} calls in a row failed, the last as {refusal}"));
                }
                if calls.refusals.len() < MAX_LISTED {
                    calls.refusals.insert(refusal.message);
                }
                return Ok(());
            }
        };
        calls.turns += 1;
        calls.failures_in_a_row = 0;
        let what = match response.calls.first() {
            Some(call) => format!("{} {}", call.name, call.arguments),
            None => response.text.clone(),
        };
        let note = format!("turn {}: {}", calls.turns, text::one_line(&what, 100));
        if !response.text.trim().is_empty() {
            calls.last_words = response.text;
        }
        Ok(self.ask_ledger_as_host::<()>(Request::Progress { note }).await??)
    }

    /// Puts what the agent wrote into a copy of the view, and says how its run went.
    fn describe_run(
        &self,
        program: &AgentProgram,
        result: &CommandResult,
        written: Written,
        calls: Calls,
    ) -> anyhow::Result<RecordedRun> {
        let mut output =
            self.command_output("agent", self.run.checker.seen_by(self.view, self.role())?.tree, result)?;
        let kept = self.keep(written)?;
        let answer = match program {
            AgentProgram::Preset(_) => text::head_and_tail(&calls.last_words, MAX_ANSWER_BYTES),
            AgentProgram::Command(_) => output.text.clone(),
        };
        output.text += &format!("\n{}", kept.notes);
        if !calls.dropped_fields.is_empty() {
            output.text +=
                &format!("[remit did not send these fields to the model: {}]\n", text::list(&calls.dropped_fields));
        }
        let left_out = kept.left_out.iter().map(|sentence| format!("Remit {sentence}"));
        let refusals = calls.refusals.iter().map(|refusal| format!("A call to the model failed: {refusal}"));
        let outcome = Outcome {
            output,
            answer,
            has_change: kept.tree != self.workspace().tree_of(self.assignment.head)? && self.grant.holds(Tool::Write),
            withheld: left_out.chain(refusals).collect(),
            stopped: calls.stop_because.or(result.stopped.map(|limit| limit.to_string())),
        };
        Ok(RecordedRun { outcome, view: kept.tree, bytes: kept.bytes })
    }
}
