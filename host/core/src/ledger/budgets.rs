//! Enforces the limits on time and tokens. Those on money are in `money`.
//!
//! A task's tokens include those of its subtasks, but its time is counted only over its own attempts. An agent
//! reserves tokens before each model call, so that calls made at the same time can't overspend a shared budget.

use std::str::FromStr;

use super::disputes::DisputeId;
use super::waits::Wait;
use super::{Budget, Ledger, LedgerReply, Note, Task, Usage};
use crate::team::Time;
use crate::types::{AgentId, Millis, Money, Reason, Refusal, TaskId};

/// The tokens that an agent needs for a model call.
#[derive(Clone, Copy, Debug)]
pub struct TokenRequest {
    pub least: u64,
    pub most: u64,
    /// How many of them are input.
    pub input: u64,
}

/// Parses an amount of tokens, time or money. `30m` is minutes, as in a team file, and `30M` is tokens.
impl FromStr for Budget {
    type Err = String;

    fn from_str(given: &str) -> Result<Self, String> {
        if given.contains('$') || given.trim().to_lowercase().ends_with("usd") {
            return Ok(Self { money: Some(given.parse()?), ..Self::default() });
        }
        let amount = given.trim().trim_end_matches("tokens").trim().replace(['_', ','], "");
        let scaled = [("k", 1e3), ("K", 1e3), ("M", 1e6)]
            .iter()
            .find_map(|(unit, scale)| Some((amount.strip_suffix(unit)?, *scale)));
        let (digits, scale) = scaled.unwrap_or((&amount, 1.0));
        match (digits.parse::<f64>().map(|number| number * scale), given.parse::<Time>()) {
            (Ok(tokens), _) if (1.0..1e15).contains(&tokens) => {
                Ok(Self { tokens: Some(tokens as u64), ..Self::default() })
            }
            (Err(_), Ok(time)) => Ok(Self { millis: Some(time.0), ..Self::default() }),
            _ => Err("give tokens like 500k or 2M, a time like 30min or 2h, or US dollars like 5usd".to_owned()),
        }
    }
}

impl Ledger {
    /// How long an attempt may take: the job's limit, or what is left of the order's limit if that is less.
    pub(super) fn time_for_attempt(&self, id: TaskId) -> Millis {
        let task = self.task(id);
        let job_limit = self.job_of(task).time;
        let Some(order_limit) = task.terms.budget.millis else {
            return job_limit;
        };
        let used: Millis = task.attempts.iter().map(|attempt| attempt.duration).sum();
        job_limit.min(order_limit.saturating_sub(used))
    }

    /// The tasks that are charged for this task's tokens: the task itself, and all those above it.
    ///
    /// A judge that the host appointed has no creditor, so the run's first task pays for it.
    pub(super) fn payers(&self, id: TaskId) -> impl Iterator<Item = &Task> {
        std::iter::successors(Some(self.task(id)), |task| match task.creditor {
            Some(creditor) => Some(self.task(creditor)),
            None if task.id == TaskId::FIRST => None,
            None => Some(self.task(TaskId::FIRST)),
        })
    }

    /// The budget of a judge that has no creditor. If the run has a time limit, the judge gets what is left of it.
    pub(super) fn budget_for_judge(&self) -> Budget {
        let has_time_limit = self.task(TaskId::FIRST).terms.budget.millis.is_some();
        let millis = if has_time_limit { self.remaining(TaskId::FIRST).millis } else { None };
        Budget { millis, ..Budget::default() }
    }

    /// How many more tokens the task may spend, or `None` if there is no limit.
    fn tokens_left(&self, id: TaskId) -> Option<u64> {
        self.least_headroom(id, |payer| payer.spent_tokens)
    }

    /// Like [`Self::tokens_left`], but without the tokens that are reserved for calls in progress.
    fn tokens_unreserved(&self, id: TaskId) -> Option<u64> {
        self.least_headroom(id, |payer| payer.spent_tokens.saturating_add(payer.reserved_tokens))
    }

    /// The smallest difference between a payer's token limit and what it has `used`.
    fn least_headroom(&self, id: TaskId, used: impl Fn(&Task) -> u64) -> Option<u64> {
        let headroom = |payer: &Task| {
            let limits = [self.job_of(payer).tokens, payer.terms.budget.tokens];
            let limit = limits.into_iter().flatten().min()?;
            Some(limit.saturating_sub(used(payer)))
        };
        self.payers(id).filter_map(headroom).min()
    }

    /// Whether the task has too little left for another attempt. One that has used no tokens may not need any.
    pub(super) fn is_out_of_budget(&self, id: TaskId) -> bool {
        let uses_tokens = self.task(id).spent_tokens > 0;
        let is_spent = self.tokens_left(id) == Some(0) || self.money_left(id) == Some(Money(0));
        self.time_for_attempt(id) == 0 || (uses_tokens && is_spent)
    }

    /// What is left of the task's budget, given the limits of the tasks above it too.
    pub(super) fn remaining(&self, id: TaskId) -> Budget {
        let time_left = |task: &Task| match task.work() {
            Some(work) if work.is_paused() => work.deadline.saturating_sub(work.paused_at),
            Some(work) => work.deadline.saturating_sub(self.now),
            None => self.time_for_attempt(task.id),
        };
        Budget {
            millis: self.lineage(id).map(time_left).min(),
            tokens: self.tokens_left(id),
            money: self.money_left(id),
        }
    }

    /// Replaces the agent's reservation with a new one. The agent waits if other reservations leave too few tokens.
    pub(super) fn wait_for_tokens(&mut self, id: TaskId, request: TokenRequest) -> Option<LedgerReply> {
        self.free_reservation(id);
        self.reply_or_wait(id, Wait::Tokens(request))
    }

    /// Reserves between `least` and `most` tokens. Returns `None` if another reservation must be freed first.
    pub(super) fn try_reserve(&mut self, id: TaskId, request: TokenRequest) -> Option<LedgerReply> {
        let TokenRequest { least, most, input } = request;
        if let Some(left) = self.tokens_left(id)
            && left < least
        {
            return Some(Err(Refusal::OutOfTokens { left, needed: least }));
        }
        let affordable = match self.affordable_tokens(id, request) {
            Ok(affordable) => affordable.min(most),
            Err(refusal) => return Some(Err(refusal)),
        };
        let granted = self.tokens_unreserved(id).map_or(affordable, |unreserved| unreserved.min(affordable));
        if granted < least.min(most) {
            self.short_of_tokens.insert(id);
            return None;
        }
        self.task_mut(id).work_mut()?.reservation = granted;
        self.update_payers(id, |payer| payer.reserved_tokens = payer.reserved_tokens.saturating_add(granted));
        self.reserve_money(id, input, granted.saturating_sub(input));
        Some(Ok(granted.into()))
    }

    /// Frees the agent's reservation, and charges the tokens that its model call really used.
    pub(super) fn spend(&mut self, agent: AgentId, usage: Usage) {
        let id = agent.task;
        self.note(Note::Spent { agent, usage });
        self.free_reservation(id);
        self.charge(id, usage.tokens());
        self.charge_money(id, Money::from_dollars(usage.cost.unwrap_or_default()));
        if let Some(role) = self.task(id).role().cloned() {
            *self.usage.entry(role).or_default() += usage;
        }
    }

    fn free_reservation(&mut self, id: TaskId) {
        let Some(work) = self.task_mut(id).work_mut() else { return };
        let freed = std::mem::take(&mut work.reservation);
        if freed > 0 {
            self.free_money(id);
            self.update_payers(id, |payer| payer.reserved_tokens = payer.reserved_tokens.saturating_sub(freed));
            self.to_wake.append(&mut self.short_of_tokens);
        }
    }

    /// Charges the whole reservation of an agent that is stopped during a model call, as the call may still be billed.
    pub(super) fn forfeit_reservation(&mut self, id: TaskId) {
        let Some(work) = self.task(id).work() else { return };
        let (reservation, money) = (work.reservation, work.reserved_money);
        if reservation > 0 {
            self.charge(id, reservation);
            self.charge_money(id, money);
            self.free_reservation(id);
        }
    }

    fn charge(&mut self, id: TaskId, tokens: u64) {
        self.update_payers(id, |payer| payer.spent_tokens = payer.spent_tokens.saturating_add(tokens));
    }

    pub(super) fn update_payers(&mut self, id: TaskId, update: impl Fn(&mut Task)) {
        let payers: Vec<_> = self.payers(id).map(|task| task.id).collect();
        for payer in payers {
            update(self.task_mut(payer));
        }
    }

    /// Fails each attempt whose deadline has passed, and wakes each agent whose wait may have timed out.
    pub(super) fn fire_timers(&mut self) {
        while let Some(&(at, id)) = self.timers.first()
            && at <= self.now
        {
            self.timers.pop_first();
            let task = self.task(id);
            let Some(work) = task.work() else { continue };
            if !work.is_paused() && work.deadline <= self.now {
                let allowed = self.time_for_attempt(id);
                let had = work.deadline.saturating_sub(task.attempts.last().map_or(0, |attempt| attempt.started));
                let reason = match had < allowed {
                    true => Reason::CreditorOutOfTime { had },
                    false => Reason::OutOfTime { allowed, job: task.terms.job.clone() },
                };
                self.fail_attempt(id, reason);
            } else {
                self.to_wake.insert(id);
            }
        }
    }

    /// Pauses the clocks of a task and those above it, while a dispute waits for a person.
    pub(super) fn pause_clocks(&mut self, id: TaskId, dispute: DisputeId) {
        let now = self.now;
        let lineage: Vec<_> = self.lineage(id).map(|task| task.id).collect();
        for id in lineage {
            let Some(work) = self.task_mut(id).work_mut() else { continue };
            if !work.is_paused() {
                work.paused_at = now;
            }
            work.paused_by.insert(dispute);
        }
    }

    /// Restarts the clocks that only this dispute was pausing. Their deadlines are extended by the length of the pause.
    pub(super) fn resume_clocks(&mut self, id: TaskId, dispute: DisputeId) {
        let lineage: Vec<_> = self.lineage(id).map(|task| task.id).collect();
        for id in lineage {
            let task = &mut self.tasks[id.index()];
            let Some(work) = task.work_mut() else { continue };
            let was_paused_by_dispute = work.paused_by.remove(&dispute);
            if !was_paused_by_dispute || work.is_paused() {
                continue;
            }
            let pause = self.now.saturating_sub(work.paused_at);
            self.extend_deadline(id, pause);
        }
    }

    /// Gives a task's attempt more time, which doesn't count as used.
    pub(super) fn extend_deadline(&mut self, id: TaskId, time: Millis) {
        let task = &mut self.tasks[id.index()];
        let Some(work) = task.work_mut() else { return };
        work.deadline = work.deadline.saturating_add(time);
        self.timers.insert((work.deadline, id));
        if let Some(attempt) = task.attempts.last_mut() {
            attempt.started = attempt.started.saturating_add(time);
        }
    }
}
