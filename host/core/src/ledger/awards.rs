//! Invites bids for a task, awards it to the best bidder, and retries it when an attempt fails.
//!
//! This is the Contract Net protocol. Bids are collected once. The bidder with the lowest expected cost gets as many
//! attempts as the job allows, and then the next bidder does.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use super::endings::Reporting;
use super::task::{Attempt, Bid, TaskState, Work};
use super::{Effect, Ledger, Note, Offer, Status};
use crate::types::{AgentId, Digest, Reason, TaskId, text};

/// The most that is kept of a role's reason for declining a task.
const MAX_DECLINE_CHARACTERS: usize = 2000;

impl Ledger {
    /// Invites bids for queued tasks, for as long as there are free slots.
    pub(super) fn open_bidding(&mut self) {
        while self.has_free_slot()
            && let Some((_, id)) = self.bid_queue.pop_first()
        {
            self.active.insert(id);
            let awaited = self.invite_bidders(id);
            if awaited.is_empty() {
                self.award(id);
            } else {
                self.task_mut(id).state = TaskState::Bidding { awaited };
            }
        }
    }

    /// Invites each role that does the task's job and may take the task. Returns the roles that were invited.
    fn invite_bidders(&mut self, id: TaskId) -> BTreeSet<String> {
        let team = self.team.clone();
        let job = self.task(id).terms.job.clone();
        let mut invited = BTreeSet::new();
        let only_role = self.task(id).terms.only_role.clone();
        for (name, _) in team.roles_for(&job).filter(|(name, _)| only_role.as_ref().is_none_or(|only| only == *name)) {
            match self.check_may_bid(id, name) {
                Ok(()) => {
                    self.effects.push(self.invitation(id, name));
                    invited.insert(name.clone());
                }
                Err(reason) => self.record_decline(id, name.clone(), reason),
            }
        }
        invited
    }

    fn check_may_bid(&self, id: TaskId, role_name: &str) -> Result<(), Reason> {
        self.check_may_review(id, role_name)?;
        self.check_may_rule(id, role_name)
    }

    pub(super) fn invitation(&self, id: TaskId, role: &str) -> Effect {
        Effect::Invite { role: role.to_owned(), digest: self.digest_of(role), brief: Box::new(self.brief(id, role)) }
    }

    /// The lookup can't fail: `role` is one of the team's, and [`Ledger::new`] has checked that each has a component.
    fn digest_of(&self, role: &str) -> Digest {
        self.info.digests[role]
    }

    /// Records a role's reply to an invitation, and awards the task once every invited role has replied.
    pub(super) fn handle_bid(&mut self, id: TaskId, role: String, offer: Result<Offer, Reason>) {
        let Some(TaskState::Bidding { awaited }) = self.tasks.get_mut(id.index()).map(|task| &mut task.state) else {
            return;
        };
        if !awaited.remove(&role) {
            return;
        }
        let all_replied = awaited.is_empty();
        match offer.and_then(Offer::validate) {
            Ok(offer) => {
                let bids = &mut self.task_mut(id).bids;
                bids.push(Bid { role: role.clone(), expected_cost: offer.expected_cost() });
                // Ties go by name, so that the winner doesn't depend on which bid arrived first.
                bids.sort_by(|a, b| a.expected_cost.total_cmp(&b.expected_cost).then_with(|| a.role.cmp(&b.role)));
                self.note(Note::Bid { task: id, role, offer });
            }
            Err(reason) => {
                let reason = Reason::Quoted(text::clip(&reason.to_string(), MAX_DECLINE_CHARACTERS));
                self.record_decline(id, role, reason);
            }
        }
        if all_replied {
            self.award(id);
        }
    }

    fn record_decline(&mut self, id: TaskId, role: String, reason: Reason) {
        self.task_mut(id).declined.push((role.clone(), reason.clone()));
        self.note(Note::Declined { task: id, role, reason });
    }

    /// Ends the current attempt as a failure. The task then gets another attempt, or fails if it has none left.
    pub(super) fn fail_attempt(&mut self, id: TaskId, reason: Reason) {
        let task = self.task_mut(id);
        let agent = AgentId { task: id, attempt: task.attempts.len() as u32 };
        if let Some(attempt) = task.attempts.last_mut() {
            attempt.failure = Some(reason.clone());
        }
        self.note(Note::AttemptFailed { agent, reason });
        self.stop_agent(id, &Reason::CreditorFailed { agent });
        let claims = std::mem::take(&mut self.task_mut(id).claims);
        self.coverage.release_claims(id, &claims);
        self.award(id);
    }

    /// Starts the attempts that were waiting for a slot.
    pub(super) fn start_retries(&mut self) {
        while self.has_free_slot()
            && let Some((_, id)) = self.retry_queue.pop_first()
        {
            self.active.insert(id);
            self.award(id);
        }
    }

    /// Gives the task's next attempt to the bidder whose turn it is, or fails the task if there can't be another.
    fn award(&mut self, id: TaskId) {
        let Some(role) = self.next_bidder(id) else {
            let reason = self.failure_reason(id);
            match self.required_role_for(id) {
                Some(role) => self.stall_review(id, role, &reason),
                None => self.end_task(id, Status::Failed, reason, Reporting::ToCreditor),
            }
            return;
        };
        if self.active.contains(&id) {
            self.start_attempt(id, role);
        } else {
            // The last attempt failed while it was waiting, and so had given up its slot.
            self.task_mut(id).state = TaskState::Queued;
            self.retry_queue.insert((Reverse(self.task(id).depth), id));
        }
    }

    /// The role that gets the next attempt, or `None` if the bidders or the budget have run out.
    fn next_bidder(&self, id: TaskId) -> Option<String> {
        let task = self.task(id);
        let attempts_per_role = self.job_of(task).attempts as usize;
        let attempts = task.attempts.len() - task.earlier_attempts;
        let bid = task.bids.get(attempts / attempts_per_role)?;
        // The first attempt is always made, however small the budget.
        if attempts > 0 && (self.is_out_of_budget(id) || self.has_outlasted_creditor(id)) {
            return None;
        }
        Some(bid.role.clone())
    }

    fn start_attempt(&mut self, id: TaskId, role: String) {
        let agent = AgentId { task: id, attempt: self.task(id).attempts.len() as u32 + 1 };
        let digest = self.digest_of(&role);
        let started = self.now;
        let deadline = self.deadline_for(id, &role);
        self.note_time_to_restore(id, &role);
        self.offer_inherited_draft(id, &role);
        self.task_mut(id).instructions_seen = self.instructions.len();
        let assignment = Arc::new(self.assignment(agent, &role, digest));

        let task = self.task_mut(id);
        task.attempts.push(Attempt { role: role.clone(), digest, started, duration: 0, failure: None });
        task.step = None;
        task.state = TaskState::Working(Box::new(Work::new(assignment.clone(), deadline)));
        self.timers.insert((deadline, id));
        self.note(Note::Awarded { agent, role, digest });
        self.effects.push(Effect::Start(assignment));
    }

    /// Sums up why a task failed. A role that failed in the same way several times in a row is listed once.
    fn failure_reason(&self, id: TaskId) -> Reason {
        let task = self.task(id);
        let attempts = &task.attempts[task.earlier_attempts..];
        if attempts.is_empty() {
            return Reason::NobodyBid { declined: task.declined.clone() };
        }
        let mut failures = Vec::new();
        for attempt in attempts {
            if let Some(reason) = &attempt.failure {
                failures.push((attempt.role.clone(), reason.clone()));
            }
        }
        failures.dedup_by_key(|(role, reason)| format!("{role}: {reason}"));
        match &failures[..] {
            [(_, only)] => only.clone(),
            _ => Reason::EveryAttemptFailed { failures },
        }
    }
}
