//! `agent`: runs an outside coding agent, pays for its calls to the model, and puts what it wrote into the draft.
//!
//! The whole run is one call in the journal, which comes after those that the host made for the agent on its way. A replay
//! passes over those. So does a resume, which then starts the agent again if its run has no record.

use std::sync::Arc;
use std::time::Duration;

use remit_core::checks::CommandResult;
use remit_core::ledger::{Budget, Request};
use remit_core::team::AgentProgram;
use remit_core::types::{Globs, Millis, ObjectId, Tool, ToolError, text};
use remit_exec::checks::{AgentJob, CommandJob, Written};
use remit_services::model::proxy::AgentCall;
use remit_services::model::with_instructions;
use serde::{Deserialize, Serialize};
use tokio::sync::{Notify, mpsc};
use tokio::time::Instant;
use wasmtime::Result;

use super::agent_calls::Calls;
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
/// No attempt is longer than this, and a longer time can't be added to the clock.
const LONGEST_RUN: Millis = 365 * 24 * 3_600_000;
const MAX_DIFF_BYTES: usize = 40_000;
const MAX_ANSWER_BYTES: usize = 32 << 10;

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

impl agent::Host for Agent {
    async fn describe(&mut self) -> Result<Description> {
        let context = &*self.context()?;
        let (name, _) = context.outside_agent().await;
        let work = async { Ok(Description { name: name.clone(), keeps_edits: context.grant.holds(Tool::Write) }) };
        Ok(context.call("agent.describe", "", (), work).await??)
    }

    async fn run(&mut self, task: String) -> Reply<Outcome> {
        let context = self.context()?;
        context.consent_to_inputs(false).await?;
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
        let task = match self.with_draft_so_far(task) {
            Ok(task) => task,
            Err(error) => return self.run.pause(error).await,
        };
        let brief = with_instructions(Some(&task), &instructions).unwrap_or_default();
        let left: Budget = self.ask_ledger_as_host(Request::Remaining).await??;
        let millis = left.millis.unwrap_or(Millis::MAX).min(LONGEST_RUN);
        let deadline = Instant::now() + Duration::from_millis(millis - TIME_TO_SAVE.min(millis / 4));

        let (sender, receiver) = mpsc::channel(1);
        let stop = Arc::new(Notify::new());
        let process = async { Ok(self.launch_agent(brief, sender, stop.clone()).await) };
        let ((result, written), mut calls) = tokio::try_join!(process, self.serve_calls(receiver, deadline, &stop))?;
        let (_, program) = self.outside_agent().await;
        let outage = calls.outage.take();
        match (self.describe_run(program, &result, written, calls), outage) {
            // An agent that gave up because its server was down has not failed.
            (Ok(recorded), Some(error)) if !recorded.outcome.has_edited => self.run.pause_for_model(error).await,
            (Ok(recorded), _) => Ok(recorded),
            (Err(error), _) => self.run.pause(error).await,
        }
    }

    /// The copy's `git diff` doesn't show the edits that a revision starts with, so the task does.
    fn with_draft_so_far(&self, task: &str) -> anyhow::Result<String> {
        let head = self.workspace().tree_of(self.assignment.head)?;
        if head == self.view || !self.grant.holds(Tool::Write) {
            return Ok(task.to_owned());
        }
        let [before, after] = [head, self.view].map(|tree| self.run.checker.seen_by(tree, self.role()));
        let diff = self.workspace().patch(before?.tree, after?.tree)?;
        let diff = text::head_and_tail(&String::from_utf8_lossy(&diff), MAX_DIFF_BYTES);
        Ok(format!("{task}\n<your_edits_so_far>\n{diff}</your_edits_so_far>\n"))
    }

    async fn launch_agent(
        &self,
        brief: String,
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
                        // `serve_calls` stops it in time.
                        timeout: LONGEST_RUN,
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
        // An agent that had ended by itself is not to blame for a call that was still open at the deadline.
        let out_of_time = (calls.is_out_of_time && result.exit_code.is_none()).then(|| {
            format!(
                "its time ran out, as set by `--budget` or by `budget.time` under [jobs.{}]",
                self.assignment.brief.job
            )
        });
        let outcome = Outcome {
            output,
            answer,
            has_change: kept.tree != self.workspace().tree_of(self.assignment.head)? && self.grant.holds(Tool::Write),
            has_edited: kept.tree != self.view,
            withheld: left_out.chain(refusals).collect(),
            stopped: calls.stop_because.or(out_of_time).or(result.stopped.map(|limit| limit.to_string())),
        };
        Ok(RecordedRun { outcome, view: kept.tree, bytes: kept.bytes })
    }
}
