//! Ends attempts, tasks and the run, and tells those that are waiting for them (guarantee 6).

use std::cmp::Reverse;
use std::sync::Arc;

use serde_json::Value;

use super::task::{Ending, TaskState};
use super::{Change, Effect, Failure, Finish, Ledger, Note, Phase, Published, Report, RunOutcome, Status};
use crate::contract::{CommandRun, HostNotice, ReportDetail};
use crate::types::{AgentId, Reason, Refusal, TaskId, Tool, text};

/// How much of the reason why a task ended is quoted in the gaps that it leaves.
pub(super) const REASON_IN_GAP_CHARACTERS: usize = 500;
/// The most that is kept of an agent's reason for giving up.
const MAX_REASON_BYTES: usize = 8000;

/// Whether a creditor gets a report when its subtask ends.
#[derive(Clone, Copy, PartialEq)]
pub enum Reporting {
    ToCreditor,
    /// The creditor needs no report: it cancelled the task, is itself being stopped, or did not order the task.
    Silent,
}

impl Ledger {
    pub(super) fn handle_finish(&mut self, agent: AgentId, finish: Finish) {
        if !self.is_current(agent) {
            self.note(Note::Dropped { agent, what: "a result".into(), why: Reason::AgentReplaced });
            return;
        }
        match finish {
            Finish::Delivered { output, change, commands_run } => {
                self.keep_draft(agent, change);
                match self.check_delivery(agent.task, output) {
                    Ok(output) => self.accept_delivery(agent.task, output, commands_run),
                    Err(reason) => self.fail_attempt(agent.task, reason),
                }
            }
            Finish::GaveUp { failure, change, .. } => {
                self.keep_draft(agent, change);
                self.handle_failure(agent, failure);
            }
        }
    }

    fn keep_draft(&mut self, agent: AgentId, change: Option<Change>) {
        if let Some(change) = &change {
            self.note(Note::Drafted { agent, change: change.clone() });
        }
        self.task_mut(agent.task).change = change;
    }

    fn handle_failure(&mut self, agent: AgentId, failure: Failure) {
        let id = agent.task;
        let quote = |reason: String| Reason::quote(&reason, MAX_REASON_BYTES);
        match failure {
            Failure::Failed(reason) => self.fail_attempt(id, quote(reason)),
            // A required review ends only with a verdict.
            Failure::Impossible(reason) | Failure::Irrelevant(reason) if self.required_role_for(id).is_some() => {
                self.fail_attempt(id, quote(reason))
            }
            Failure::Impossible(reason) => self.end_task(id, Status::Impossible, quote(reason), Reporting::ToCreditor),
            Failure::Irrelevant(reason) => self.end_task(id, Status::Irrelevant, quote(reason), Reporting::ToCreditor),
            Failure::AlreadyDone(claim) => self.start_confirmation(agent, quote(claim)),
        }
    }

    /// Asks the host to check an agent's claim that its goal was already met.
    fn start_confirmation(&mut self, agent: AgentId, claim: Reason) {
        let id = agent.task;
        let terms = &self.task(id).terms;
        // The checks can't stand in for a verdict, a ruling or the results of items.
        if terms.subject.is_some() || terms.returns.is_some() || !terms.items.is_empty() {
            self.fail_attempt(id, Reason::CannotBeAlreadyDone);
            return;
        }
        self.stop_agent(id, &Reason::CreditorAlreadyDone { creditor: id });
        self.task_mut(id).state = TaskState::Confirming { agent, claim };
        self.effects.push(Effect::Confirm(agent, self.head_state()));
    }

    /// Ends a task as already done. If the host has an objection to the claim, fails the attempt instead.
    pub(super) fn handle_confirmation(&mut self, agent: AgentId, objection: Option<Reason>) {
        let Some(task) = self.tasks.get(agent.task.index()) else { return };
        let TaskState::Confirming { agent: claimant, claim } = &task.state else { return };
        if *claimant != agent {
            return;
        }
        match objection {
            None => self.end_task(agent.task, Status::AlreadyDone, claim.clone(), Reporting::ToCreditor),
            Some(objection) => self.fail_attempt(agent.task, Reason::NotAlreadyDone(Box::new(objection))),
        }
    }

    /// Checks an output's schema, evidence links and items. Returns it with the results of delegated items filled in.
    pub(super) fn check_output(&self, id: TaskId, output: Value) -> Result<Value, Refusal> {
        self.output_schema(id).check("the output", &output)?;
        self.info.secret.verify_all(&output)?;
        self.check_output_items(id, output)
    }

    /// Checks the output, and that the work was really done: a verifier must give a verdict, and a coder make a change.
    fn check_delivery(&self, id: TaskId, output: Value) -> Result<Value, Reason> {
        let output = self.check_output(id, output)?;
        let task = self.task(id);
        // A judge owes only its ruling, whatever tools its role holds.
        if task.is_judge() {
            return Ok(output);
        }
        let holds = |tool| self.role_of(id).is_some_and(|role| role.grant.holds(tool));
        let owes_verdict = holds(Tool::Verdict) && task.terms.subject.is_some();
        if owes_verdict && task.work().is_some_and(|work| work.review.is_none()) {
            return Err(Reason::NoVerdict);
        }
        if holds(Tool::Write) && task.change.is_none() && !self.has_landed_below(id) {
            return Err(Reason::NoChange);
        }
        Ok(output)
    }

    fn accept_delivery(&mut self, id: TaskId, output: Value, commands_run: Vec<CommandRun>) {
        if let Some(review) = self.task_mut(id).work_mut().and_then(|work| work.review.take()) {
            // A rejection was recorded when it was given.
            if review.is_approval() {
                self.record_approval(&review);
            }
            self.task_mut(id).given_review = Some(review);
        }
        self.accept_items(id, &output);
        let task = self.task_mut(id);
        task.output = output;
        task.commands_run = commands_run;
        self.end_task(id, Status::Achieved, Reason::None, Reporting::ToCreditor);
    }

    /// Stops a task's agent, if it has one, and drops its questions, landings, mail requests and subtasks.
    ///
    /// This leaves the task in the state `Queued` but in no queue, so the caller must set its next state.
    pub(super) fn stop_agent(&mut self, id: TaskId, reason_for_subtasks: &Reason) {
        let now = self.now;
        self.forfeit_reservation(id);
        let task = self.task_mut(id);
        let TaskState::Working(work) = std::mem::replace(&mut task.state, TaskState::Queued) else { return };
        if let Some(attempt) = task.attempts.last_mut() {
            attempt.duration = now.saturating_sub(attempt.started);
        }
        self.effects.push(Effect::Stop(work.assignment.agent));
        self.timers.remove(&(work.deadline, id));
        self.withdraw_disputes_of(id);
        self.landings.withdraw_request(id);
        self.abandon_requests(id);
        for child in self.task(id).open_children.clone() {
            self.end_task(child, Status::Cancelled, reason_for_subtasks.clone(), Reporting::Silent);
        }
    }

    /// Ends a task, cancels its subtasks, and tells its creditor and dependants. Does nothing if it has ended already.
    pub(super) fn end_task(&mut self, id: TaskId, status: Status, reason: Reason, reporting: Reporting) {
        if !self.task(id).is_open() {
            return;
        }
        self.stop_agent(id, &Reason::CreditorEnded { creditor: id, status });
        self.mark_ended(id, status, &reason);
        // A task with no agent can be a party too, if it is waiting for an appeal.
        self.withdraw_disputes_of(id);
        self.close_inbox(id);
        // The words around the reason become part of the run's output, so they must not change.
        let gap = format!("{id} ended {status}: {}", text::clip(&reason.to_string(), REASON_IN_GAP_CHARACTERS));
        self.return_items(id, &gap);

        self.tell_creditor(id, reporting);
        self.release_waiting_asker(id);
        self.continue_landing_after(id);
        if let Some(dispute) = self.task(id).dispute {
            self.handle_judge_ended(dispute, id);
        }
        for dependant in self.task(id).dependants.clone() {
            if status != Status::Achieved {
                self.send_notice(dependant, "ended", &HostNotice::Ended { task: id, status, reason: reason.clone() });
            }
            self.to_recheck.push_back(dependant);
        }
    }

    /// Records a task's ending, frees its slot, and takes it out of the queues.
    fn mark_ended(&mut self, id: TaskId, status: Status, reason: &Reason) {
        let task = self.task_mut(id);
        task.state = TaskState::Ended(Ending { status, reason: reason.clone() });
        let queue_entry = (Reverse(task.depth), id);
        let tokens = task.spent_tokens;
        let clean = status == Status::Achieved && task.attempts.len() == 1;
        self.open.remove(&id);
        self.active.remove(&id);
        self.bid_queue.remove(&queue_entry);
        self.retry_queue.remove(&queue_entry);
        self.note(Note::Ended { task: id, status, reason: reason.clone(), clean, tokens });
    }

    /// Wakes the creditor of a task that has ended. Even with no report, it may find that it has nothing to wait for.
    fn tell_creditor(&mut self, id: TaskId, reporting: Reporting) {
        let task = self.task(id);
        let Some(creditor_id) = task.creditor else { return };
        // A judge's result reaches its creditor as a ruling, and a required review's as the result of its landing.
        let gets_report = reporting == Reporting::ToCreditor && !task.is_judge() && !task.holds_up_landing;
        let creditor = self.task_mut(creditor_id);
        creditor.open_children.remove(&id);
        if let Some(work) = creditor.work_mut() {
            if gets_report {
                work.unread_reports.push_back(id);
            }
            self.to_wake.insert(creditor_id);
        }
    }

    /// Looks again at each task whose dependency has ended or landed.
    ///
    /// One failure can end a long chain of dependants, so this uses a queue instead of recursion.
    pub(super) fn recheck_dependants(&mut self) {
        while let Some(id) = self.to_recheck.pop_front() {
            if self.task(id).is_open() {
                self.check_dependencies(id);
            }
        }
    }

    /// The report on a task for its creditor, or `None` if the task is still open.
    pub(super) fn report(&self, id: TaskId) -> Option<Report> {
        let task = self.task(id);
        let ending = task.ending()?;
        let reason = ending.reason.to_string();
        let outcome = match ending.status {
            Status::Achieved => Ok(task.output.clone()),
            Status::AlreadyDone => Err(Failure::AlreadyDone(reason)),
            Status::Impossible => Err(Failure::Impossible(reason)),
            Status::Irrelevant | Status::Cancelled => Err(Failure::Irrelevant(reason)),
            Status::Failed => Err(Failure::Failed(reason)),
        };
        let detail = ReportDetail {
            role: task.role().cloned(),
            attempts: task.attempts.len(),
            declined: task.declined.iter().cloned().collect(),
            tokens: task.spent_tokens,
            paths: task.delivered_change().map(|change| change.paths.clone()),
            diff_uri: self.diff_uri(id),
        };
        Some(Report {
            task: id,
            outcome,
            has_change: task.delivered_change().is_some(),
            review: task.given_review.as_deref().cloned(),
            detail,
        })
    }

    /// Ends every task, and the run, without publishing.
    ///
    /// Once publishing has begun this does nothing, because a run that was stopped must not leave a branch.
    pub(super) fn stop_run(&mut self, status: Status, reason: Reason) {
        if self.is_publishing() {
            return;
        }
        self.withdraw_all_disputes();
        for id in self.open.clone() {
            self.end_task(id, status, reason.clone(), Reporting::Silent);
        }
        self.end_run(status, reason, None);
    }

    /// Once the first task has ended, ends the run or starts to publish it.
    pub(super) fn end_run_if_done(&mut self) {
        if !self.is_running() {
            return;
        }
        let Some(ending) = self.tasks.first().and_then(|task| task.ending()).cloned() else { return };
        if !ending.status.is_success() {
            self.withdraw_all_disputes();
            self.end_run(ending.status, ending.reason, None);
            return;
        }
        // A dispute can outlast the first task: one over findings, whose ruling belongs in the run's output, or one over
        // consent to publish.
        if self.disputes.has_open() {
            return;
        }
        let has_work_to_publish = self.head != self.info.branch_point();
        if has_work_to_publish {
            self.phase = Phase::Publishing;
            self.effects.push(Effect::Publish(self.head_state()));
        } else if ending.status == Status::Achieved && self.team.makes_changes() {
            self.end_run(Status::Failed, Reason::NothingLanded, None);
        } else {
            self.end_run(ending.status, ending.reason, None);
        }
    }

    pub(super) fn handle_publish_result(&mut self, result: Result<Published, Reason>) {
        if !self.is_publishing() {
            return;
        }
        match result {
            Ok(published) => self.end_run(Status::Achieved, Reason::None, Some(published)),
            Err(reason) => self.end_run(Status::Failed, reason, None),
        }
    }

    pub(super) fn end_run(&mut self, status: Status, reason: Reason, published: Option<Published>) {
        // A run that is stopped before it begins has no first task.
        let output = self.tasks.first().map_or(Value::Null, |task| task.output.clone());
        let attempts = self.tasks.iter().flat_map(|task| &task.attempts);
        let outcome = RunOutcome {
            status,
            reason,
            head: self.head,
            published,
            output: Arc::new(self.with_all_items(output)),
            usage: self.usage.clone(),
            millis: self.now,
            agent_millis: attempts.map(|attempt| attempt.duration).sum(),
            survey: self.survey_facts().map(Arc::new),
        };
        self.phase = Phase::Ended(Box::new(outcome.clone()));
        self.note(Note::Over { outcome: Box::new(outcome) });
    }
}
