//! Time and tokens. A task's tokens include its subtasks'; its time is its own.

use super::waits::Wait;
use super::{Budget, Ledger, LedgerReply, Note, Task, Usage};
use crate::types::{AgentId, Millis, Reason, Refusal, TaskId};

impl Ledger {
    /// The job's time for one attempt, or what is left of the time that the order gave the whole task.
    pub(super) fn time_for_attempt(&self, id: TaskId) -> Millis {
        let task = self.task(id);
        let used: Millis = task.attempts.iter().map(|attempt| attempt.millis).sum();
        let job = self.job_of(task).time;
        task.terms.budget.millis.map_or(job, |ordered| job.min(ordered.saturating_sub(used)))
    }

    /// The task and those above it. The first task also pays for the rulings that no task asked for.
    fn payers(&self, id: TaskId) -> impl Iterator<Item = &Task> {
        let payer = |task: &Task| task.creditor.or((task.id != TaskId::FIRST).then_some(TaskId::FIRST));
        std::iter::successors(Some(self.task(id)), move |task| payer(task).map(|id| self.task(id)))
    }

    /// What is left of the run's own time, for such a ruling.
    pub(super) fn budget_for_ruling(&self) -> Budget {
        let millis = self.task(TaskId::FIRST).terms.budget.millis.and(self.remaining(TaskId::FIRST).millis);
        Budget { millis, tokens: None }
    }

    /// The fewest tokens that the task or any above it has left; with `held`, less what is set aside.
    fn tokens_left(&self, id: TaskId, held: bool) -> Option<u64> {
        let left = self.payers(id).flat_map(|task| {
            let job = self.job_of(task).tokens;
            let used = task.spent.saturating_add(if held { task.held } else { 0 });
            job.into_iter().chain(task.terms.budget.tokens).map(move |limit| limit.saturating_sub(used))
        });
        left.min()
    }

    pub(super) fn is_spent(&self, id: TaskId) -> bool {
        self.time_for_attempt(id) == 0 || (self.task(id).spent > 0 && self.tokens_left(id, false) == Some(0))
    }

    pub(super) fn remaining(&self, id: TaskId) -> Budget {
        let until_deadline = self.lineage(id).map(|task| match task.work() {
            Some(work) => work.deadline.saturating_sub(if work.pauses.is_empty() { self.now } else { work.paused_at }),
            None => self.time_for_attempt(task.id),
        });
        Budget { millis: until_deadline.min(), tokens: self.tokens_left(id, false) }
    }

    /// Sets aside between `least` and `most` tokens. `None` while others' reservations are in the way.
    pub(super) fn reserve(&mut self, id: TaskId, least: u64, most: u64) -> Option<LedgerReply> {
        if let Some(left) = self.tokens_left(id, false).filter(|left| *left < least) {
            return Some(Err(Refusal::OutOfTokens { left, needed: least }));
        }
        let granted = self.tokens_left(id, true).map_or(most, |free| free.min(most));
        if granted < least.min(most) {
            self.short_of_tokens.insert(id);
            return None;
        }
        self.task_mut(id).work_mut()?.reserved = granted;
        self.charge(id, |task| task.held = task.held.saturating_add(granted));
        Some(Ok(granted.into()))
    }

    pub(super) fn wait_for_tokens(&mut self, id: TaskId, least: u64, most: u64) -> Option<LedgerReply> {
        self.free_reservation(id);
        self.wait(id, Wait::Tokens { least, most })
    }

    pub(super) fn spend(&mut self, agent: AgentId, usage: Usage) {
        let id = agent.task;
        self.note(Note::Spent { agent, usage });
        self.free_reservation(id);
        self.charge(id, |task| task.spent = task.spent.saturating_add(usage.tokens()));
        if let Some(role) = self.task(id).role().cloned() {
            *self.usage.entry(role).or_default() += usage;
        }
    }

    fn free_reservation(&mut self, id: TaskId) {
        let reserved = self.task_mut(id).work_mut().map_or(0, |work| std::mem::take(&mut work.reserved));
        if reserved > 0 {
            self.charge(id, |task| task.held = task.held.saturating_sub(reserved));
            self.to_wake.append(&mut self.short_of_tokens);
        }
    }

    /// A call that is cut short may be billed all the same, so all that was set aside for it counts as spent.
    pub(super) fn forfeit_reservation(&mut self, id: TaskId) {
        if let Some(reserved) = self.task(id).work().map(|work| work.reserved).filter(|reserved| *reserved > 0) {
            self.charge(id, |task| task.spent = task.spent.saturating_add(reserved));
            self.free_reservation(id);
        }
    }

    fn charge(&mut self, id: TaskId, change: impl Fn(&mut Task)) {
        for id in self.payers(id).map(|task| task.id).collect::<Vec<_>>() {
            change(self.task_mut(id));
        }
    }

    /// Acts on every deadline and timeout that has passed.
    pub(super) fn expire(&mut self) {
        while let Some(&(at, id)) = self.timers.first().filter(|(at, _)| *at <= self.now) {
            self.timers.remove(&(at, id));
            let task = self.task(id);
            match task.work() {
                Some(work) if work.pauses.is_empty() && work.deadline <= self.now => {
                    let reason = Reason::OutOfTime { allowed: self.time_for_attempt(id), job: task.terms.job.clone() };
                    self.fail_attempt(id, reason);
                }
                Some(_) => drop(self.to_wake.insert(id)),
                None => {}
            }
        }
    }

    /// Stops the deadlines of a task and those above it while a person is asked.
    pub(super) fn pause(&mut self, id: TaskId, dispute: usize) {
        let now = self.now;
        for id in self.lineage(id).map(|task| task.id).collect::<Vec<_>>() {
            if let Some(work) = self.task_mut(id).work_mut() {
                if work.pauses.is_empty() {
                    work.paused_at = now;
                }
                work.pauses.insert(dispute);
            }
        }
    }

    pub(super) fn unpause(&mut self, id: TaskId, dispute: usize) {
        let now = self.now;
        for id in self.lineage(id).map(|task| task.id).collect::<Vec<_>>() {
            let task = &mut self.tasks[id.index()];
            let Some(work) = task.work_mut() else { continue };
            if work.pauses.remove(&dispute) && work.pauses.is_empty() {
                let paused = now.saturating_sub(work.paused_at);
                work.deadline = work.deadline.saturating_add(paused);
                self.timers.insert((work.deadline, id));
                if let Some(attempt) = task.attempts.last_mut() {
                    attempt.started = attempt.started.saturating_add(paused);
                }
            }
        }
    }
}
