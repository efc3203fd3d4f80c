//! How tasks and the run end, and who hears of it (guarantee 6).

use std::cmp::Reverse;

use serde_json::{Value, json};

use super::task::{Ending, TaskState};
use super::{Change, Effect, Failure, Finish, Ledger, Note, Phase, Published, Report, RunOutcome, Status};
use crate::types::{AgentId, Refusal, TaskId, Tool, text};

/// A gap quotes this many characters of why its task ended. The words around them are part of the run's output,
/// and so stay as they are.
pub(super) const REASON_IN_A_GAP: usize = 500;

impl Ledger {
    pub(super) fn finished(&mut self, agent: AgentId, finish: Finish) {
        if !self.is_current(agent) {
            return self.note(Note::Dropped {
                agent,
                what: "a result".into(),
                why: "the agent has been replaced".into(),
            });
        }
        let id = agent.task;
        let (Finish::Delivered { change, .. } | Finish::GaveUp { change, .. }) = &finish;
        self.keep_draft(agent, change.clone());
        let clip = |reason: String| text::head_and_tail(&reason, 8000);
        match finish {
            Finish::Delivered { output, ran, .. } => {
                match self.check_output(id, output).and_then(|output| self.check_deliverable(id).map(|()| output)) {
                    Ok(output) => self.accept(id, output, ran),
                    Err(refusal) => self.fail_attempt(id, refusal.message),
                }
            }
            Finish::GaveUp { failure: Failure::Failed(reason), .. } => self.fail_attempt(id, reason),
            Finish::GaveUp { failure: Failure::Impossible(reason), .. } => {
                self.end(id, Status::Impossible, clip(reason), true)
            }
            Finish::GaveUp { failure: Failure::Irrelevant(reason), .. } => {
                self.end(id, Status::Irrelevant, clip(reason), true)
            }
            Finish::GaveUp { failure: Failure::AlreadyDone(claim), .. } => {
                let terms = &self.task(id).terms;
                if terms.subject.is_some() || terms.returns.is_some() || !terms.items.is_empty() {
                    return self.fail_attempt(id, "a verdict, a ruling or an item can't be already done".into());
                }
                self.release(id, &format!("{id} found its goal already met"));
                self.task_mut(id).state = TaskState::Confirming { agent, claim: clip(claim) };
                self.effects.push(Effect::Confirm(agent, self.head_state()));
            }
        }
    }

    pub(super) fn confirmed(&mut self, agent: AgentId, fault: Option<String>) {
        let Some(TaskState::Confirming { agent: claimant, claim }) =
            self.tasks.get(agent.task.index()).map(|task| &task.state)
        else {
            return;
        };
        match fault {
            _ if *claimant != agent => {}
            None => self.end(agent.task, Status::AlreadyDone, claim.clone(), true),
            Some(fault) => self.fail_attempt(agent.task, format!("it says that the goal is already met, but {fault}")),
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
        if let Some(returns) = self.returns(id) {
            returns.check("the output", &output)?;
        }
        self.info.secret.open_all(&output)?;
        self.check_coverage(id, output)
    }

    /// Saying "done" is not doing it: a verifier owes a verdict, and a coder a change.
    fn check_deliverable(&self, id: TaskId) -> Result<(), Refusal> {
        let task = self.task(id);
        let holds = |tool| task.dispute.is_none() && self.holder(id).is_some_and(|role| role.grant.holds(tool));
        if holds(Tool::Verdict) && task.terms.subject.is_some() && task.work().is_some_and(|work| work.review.is_none())
        {
            return Err(Refusal::invalid("it ended without a verdict"));
        }
        if holds(Tool::Write) && task.change.is_none() && !self.has_landed_below(id) {
            return Err(Refusal::invalid("it said that it was done, but changed nothing"));
        }
        Ok(())
    }

    fn accept(&mut self, id: TaskId, output: Value, ran: Value) {
        let review = self.task_mut(id).work_mut().and_then(|work| work.review.take());
        if let Some(review) = review {
            self.file_approval(&review);
            self.task_mut(id).gave = Some(review);
        }
        self.accept_items(id, &output);
        let task = self.task_mut(id);
        (task.output, task.ran) = (output, ran);
        self.end(id, Status::Achieved, String::new(), true);
    }

    /// Stops a task's agent, if it has one, and lets go of all that the agent had under way.
    pub(super) fn release(&mut self, id: TaskId, why: &str) {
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
            self.end(child, Status::Cancelled, why.to_owned(), false);
        }
    }

    /// Ends a task, and every task that builds on it if it wasn't met.
    pub(super) fn end(&mut self, id: TaskId, status: Status, reason: String, report: bool) {
        if !self.task(id).is_open() {
            return;
        }
        self.release(id, &format!("its creditor {id} ended {status}"));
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
        self.hand_back_items(id, &format!("{id} ended {status}: {}", text::clip(&reason, REASON_IN_A_GAP)));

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
                self.notify(dependant, "ended", json!({ "task": id, "status": status, "reason": reason }));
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

    pub(super) fn report(&self, id: TaskId) -> Report {
        let task = self.task(id);
        let reason = task.ending().map(|ending| ending.reason.clone()).unwrap_or_default();
        let outcome = match task.ending().map(|ending| ending.status) {
            Some(Status::Achieved) => Ok(task.output.clone()),
            Some(Status::AlreadyDone) => Err(Failure::AlreadyDone(reason)),
            Some(Status::Impossible) => Err(Failure::Impossible(reason)),
            Some(Status::Irrelevant | Status::Cancelled) => Err(Failure::Irrelevant(reason)),
            Some(Status::Failed) | None => Err(Failure::Failed(reason)),
        };
        let declined: serde_json::Map<_, _> =
            task.declined.iter().map(|(role, reason)| (role.clone(), json!(reason))).collect();
        let detail = json!({
            "role": task.role(),
            "attempts": task.attempts.len(),
            "declined": declined,
            "tokens": task.spent,
            "paths": task.delivered_change().map(|change| &change.paths),
            "diff_uri": self.diff_uri(id),
        });
        Report { task: id, outcome, has_change: task.delivered_change().is_some(), review: task.gave.clone(), detail }
    }

    /// Once the branch is being published it is too late: a cancelled run has none.
    pub(super) fn stop_run(&mut self, status: Status, reason: String) {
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
            self.effects.push(Effect::Close(self.head_state()));
        } else if ending.status == Status::Achieved && self.team.makes_changes() {
            self.over(Status::Failed, "the team said that it was done, but no change landed".into(), None);
        } else {
            self.over(ending.status, ending.reason, None);
        }
    }

    pub(super) fn closed(&mut self, published: Result<Published, String>) {
        match published {
            _ if !matches!(self.phase, Phase::Publishing) => {}
            Ok(published) => self.over(Status::Achieved, String::new(), Some(published)),
            Err(reason) => self.over(Status::Failed, reason, None),
        }
    }

    fn over(&mut self, status: Status, reason: String, published: Option<Published>) {
        let output = self.with_all_items(self.tasks.first().map(|task| task.output.clone()).unwrap_or_default());
        let agent_millis = self.tasks.iter().flat_map(|task| &task.attempts).map(|attempt| attempt.millis).sum();
        let usage = self.usage.clone();
        let outcome =
            RunOutcome { status, reason, head: self.head, published, output, usage, millis: self.now, agent_millis };
        self.phase = Phase::Over(Box::new(outcome.clone()));
        self.note(Note::Over { outcome });
    }
}
