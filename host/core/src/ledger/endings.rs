//! How tasks and the run end, and who hears of it (guarantee 6).

use std::cmp::Reverse;

use serde_json::Value;

use super::task::{Ending, TaskState};
use super::{Change, Effect, Failure, Finish, Ledger, Note, Phase, Published, Report, RunOutcome, Status};
use crate::contract::{CommandRun, HostNotice, ReportDetail};
use crate::types::{AgentId, Reason, Refusal, TaskId, Tool, text};

/// A gap quotes this many characters of why its task ended. The words around them are part of the run's output,
/// and so stay as they are.
pub(super) const REASON_IN_A_GAP: usize = 500;

impl Ledger {
    pub(super) fn finished(&mut self, agent: AgentId, finish: Finish) {
        if !self.is_current(agent) {
            return self.note(Note::Dropped { agent, what: "a result".into(), why: Reason::AgentReplaced });
        }
        let id = agent.task;
        let (Finish::Delivered { change, .. } | Finish::GaveUp { change, .. }) = &finish;
        self.keep_draft(agent, change.clone());
        let clip = |reason: String| Reason::quote(&reason, 8000);
        match finish {
            Finish::Delivered { output, ran, .. } => {
                match self
                    .check_output(id, output)
                    .map_err(Reason::from)
                    .and_then(|output| self.check_deliverable(id).map(|()| output))
                {
                    Ok(output) => self.accept(id, output, ran),
                    Err(reason) => self.fail_attempt(id, reason),
                }
            }
            Finish::GaveUp { failure: Failure::Failed(reason), .. } => self.fail_attempt(id, clip(reason)),
            Finish::GaveUp { failure: Failure::Impossible(reason), .. } => {
                self.end(id, Status::Impossible, clip(reason), true)
            }
            Finish::GaveUp { failure: Failure::Irrelevant(reason), .. } => {
                self.end(id, Status::Irrelevant, clip(reason), true)
            }
            Finish::GaveUp { failure: Failure::AlreadyDone(claim), .. } => {
                let terms = &self.task(id).terms;
                if terms.subject.is_some() || terms.returns.is_some() || !terms.items.is_empty() {
                    return self.fail_attempt(id, Reason::CannotBeAlreadyDone);
                }
                self.release(id, &Reason::CreditorAlreadyDone { creditor: id });
                self.task_mut(id).state = TaskState::Confirming { agent, claim: clip(claim) };
                self.effects.push(Effect::Confirm(agent, self.head_state()));
            }
        }
    }

    pub(super) fn confirmed(&mut self, agent: AgentId, fault: Option<Reason>) {
        let Some(TaskState::Confirming { agent: claimant, claim }) =
            self.tasks.get(agent.task.index()).map(|task| &task.state)
        else {
            return;
        };
        match fault {
            _ if *claimant != agent => {}
            None => self.end(agent.task, Status::AlreadyDone, claim.clone(), true),
            Some(fault) => self.fail_attempt(agent.task, Reason::NotAlreadyDone(Box::new(fault))),
        }
    }

    fn keep_draft(&mut self, agent: AgentId, change: Option<Change>) {
        if let Some(change) = change.clone() {
            self.note(Note::Drafted { agent, change });
        }
        self.task_mut(agent.task).change = change;
    }

    /// Holds an output to the task's return contract, and gives it back as the host will pass it on.
    pub(super) fn check_output(&self, id: TaskId, output: Value) -> Result<Value, Refusal> {
        self.returns(id).check("the output", &output)?;
        self.info.secret.open_all(&output)?;
        self.check_coverage(id, output)
    }

    /// Saying "done" is not doing it: a verifier owes a verdict, and a coder a change.
    fn check_deliverable(&self, id: TaskId) -> Result<(), Reason> {
        let task = self.task(id);
        let holds = |tool| task.dispute.is_none() && self.holder(id).is_some_and(|role| role.grant.holds(tool));
        if holds(Tool::Verdict) && task.terms.subject.is_some() && task.work().is_some_and(|work| work.review.is_none())
        {
            return Err(Reason::NoVerdict);
        }
        if holds(Tool::Write) && task.change.is_none() && !self.has_landed_below(id) {
            return Err(Reason::NoChange);
        }
        Ok(())
    }

    fn accept(&mut self, id: TaskId, output: Value, ran: Vec<CommandRun>) {
        let review = self.task_mut(id).work_mut().and_then(|work| work.review.take());
        if let Some(review) = review {
            self.file_approval(&review);
            self.task_mut(id).gave = Some(review);
        }
        self.accept_items(id, &output);
        let task = self.task_mut(id);
        (task.output, task.ran) = (output, ran);
        self.end(id, Status::Achieved, Reason::None, true);
    }

    /// Stops a task's agent, if it has one, and lets go of all that the agent had under way.
    pub(super) fn release(&mut self, id: TaskId, why: &Reason) {
        let now = self.now;
        self.forfeit_reservation(id);
        let task = self.task_mut(id);
        let TaskState::Working(work) = std::mem::replace(&mut task.state, TaskState::Queued) else { return };
        if let Some(attempt) = task.attempts.last_mut() {
            attempt.millis = now.saturating_sub(attempt.started);
        }
        self.effects.push(Effect::Stop(work.assignment.agent));
        self.timers.remove(&(work.deadline, id));
        self.withdraw_disputes(id);
        self.landings.withdraw(id);
        self.abandon_requests(id);
        for child in self.task(id).open_children.clone() {
            self.end(child, Status::Cancelled, why.clone(), false);
        }
    }

    /// Ends a task, and every task that builds on it if it wasn't met.
    pub(super) fn end(&mut self, id: TaskId, status: Status, reason: Reason, report: bool) {
        if !self.task(id).is_open() {
            return;
        }
        self.release(id, &Reason::CreditorEnded { creditor: id, status });
        let task = self.task_mut(id);
        task.state = TaskState::Ended(Ending { status, reason: reason.clone() });
        let (creditor, depth, tokens) = (task.creditor, task.depth, task.spent);
        let clean = status == Status::Achieved && task.attempts.len() == 1;
        self.open.remove(&id);
        self.active.remove(&id);
        self.queue.remove(&(Reverse(depth), id));
        self.retries.remove(&(Reverse(depth), id));
        self.note(Note::Ended { task: id, status, reason: reason.clone(), clean, tokens });
        self.withdraw_disputes(id);
        self.close_inbox(id);
        self.hand_back_items(id, &format!("{id} ended {status}: {}", text::clip(&reason.to_string(), REASON_IN_A_GAP)));

        if let Some(creditor) = creditor {
            let report = report && self.task(id).dispute.is_none();
            let creditor = self.task_mut(creditor);
            creditor.open_children.remove(&id);
            if let Some(work) = creditor.work_mut() {
                work.reports.extend(report.then_some(id));
                let creditor = creditor.id;
                self.to_wake.insert(creditor);
            }
        }
        if let Some(dispute) = self.task(id).dispute {
            self.ruling_ended(dispute, id);
        }
        for dependant in self.task(id).dependants.clone() {
            if status != Status::Achieved {
                self.notify(dependant, "ended", &HostNotice::Ended { task: id, status, reason: reason.clone() });
            }
            self.recheck.push_back(dependant);
        }
    }

    /// Follows up on the dependants of what has ended or landed. A list, as a chain of them can be long.
    pub(super) fn recheck_dependants(&mut self) {
        while let Some(id) = self.recheck.pop_front() {
            if self.task(id).is_open() {
                self.unblock(id);
            }
        }
    }

    /// `None` while the task is open.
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
            tokens: task.spent,
            paths: task.delivered_change().map(|change| change.paths.clone()),
            diff_uri: self.diff_uri(id),
        };
        Some(Report {
            task: id,
            outcome,
            has_change: task.delivered_change().is_some(),
            review: task.gave.clone(),
            detail,
        })
    }

    /// Once the branch is being published it is too late: a cancelled run has none.
    pub(super) fn stop_run(&mut self, status: Status, reason: Reason) {
        if matches!(self.phase, Phase::Publishing) {
            return;
        }
        self.withdraw_all_disputes();
        for id in self.open.clone() {
            self.end(id, status, reason.clone(), false);
        }
        self.over(status, reason, None);
    }

    /// Ends the run once its first task has ended and nothing else is open.
    pub(super) fn close(&mut self) {
        let Some(ending) = self.tasks.first().and_then(|task| task.ending()).cloned() else { return };
        if !matches!(self.phase, Phase::Running) {
            return;
        }
        if !ending.status.is_success() {
            self.withdraw_all_disputes();
            return self.over(ending.status, ending.reason, None);
        }
        if self.disputes.any_open() {
            return;
        }
        if self.head != self.info.fork() {
            self.phase = Phase::Publishing;
            self.effects.push(Effect::Publish(self.head_state()));
        } else if ending.status == Status::Achieved && self.team.makes_changes() {
            self.over(Status::Failed, Reason::NothingLanded, None);
        } else {
            self.over(ending.status, ending.reason, None);
        }
    }

    pub(super) fn published(&mut self, published: Result<Published, Reason>) {
        match published {
            _ if !matches!(self.phase, Phase::Publishing) => {}
            Ok(published) => self.over(Status::Achieved, Reason::None, Some(published)),
            Err(reason) => self.over(Status::Failed, reason, None),
        }
    }

    fn over(&mut self, status: Status, reason: Reason, published: Option<Published>) {
        let output = self.with_all_items(self.tasks.first().map(|task| task.output.clone()).unwrap_or_default());
        let agent_millis = self.tasks.iter().flat_map(|task| &task.attempts).map(|attempt| attempt.millis).sum();
        let usage = self.usage.clone();
        let outcome =
            RunOutcome { status, reason, head: self.head, published, output, usage, millis: self.now, agent_millis };
        self.phase = Phase::Over(Box::new(outcome.clone()));
        self.note(Note::Over { outcome });
    }
}
