//! The Contract Net: announce, bid or decline, award by expected cost, and repair.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use super::task::{Attempt, TaskState, Work};
use super::{Effect, Ledger, Note, Offer, Status};
use crate::types::{AgentId, Digest, Reason, TaskId, text};

impl Ledger {
    pub(super) fn has_room(&self) -> bool {
        self.active.len() < self.team.limits.agents
    }

    /// Announces queued tasks while there is room for their agents.
    pub(super) fn open_bidding(&mut self) {
        while self.has_room()
            && let Some((_, id)) = self.queue.pop_first()
        {
            self.active.insert(id);
            let team = self.team.clone();
            let job = self.task(id).terms.job.clone();
            let mut awaited = BTreeSet::new();
            for (name, role) in team.roles_for(&job) {
                match self.bar_from_judging(id, name, role).map(Reason::from).or_else(|| self.bar_from_ruling(id, name))
                {
                    Some(reason) => self.decline(id, name.clone(), reason),
                    None => {
                        self.effects.push(self.invitation(id, name));
                        awaited.insert(name.clone());
                    }
                }
            }
            if awaited.is_empty() {
                self.award(id);
            } else {
                self.task_mut(id).state = TaskState::Bidding { awaited };
            }
        }
    }

    pub(super) fn invitation(&self, id: TaskId, role: &str) -> Effect {
        Effect::Invite { role: role.to_owned(), digest: self.digest_of(role), brief: Box::new(self.brief(id, role)) }
    }

    /// The component that each role's next agent will run.
    pub fn components(&self) -> &BTreeMap<String, Digest> {
        &self.info.digests
    }

    /// `role` comes from the team, and `new` has checked that each of its roles has a component.
    fn digest_of(&self, role: &str) -> Digest {
        self.info.digests[role]
    }

    pub(super) fn bid(&mut self, id: TaskId, role: String, offer: Result<Offer, Reason>) {
        let Some(TaskState::Bidding { awaited }) = self.tasks.get_mut(id.index()).map(|task| &mut task.state) else {
            return;
        };
        if !awaited.remove(&role) {
            return;
        }
        let all_replied = awaited.is_empty();
        match offer.and_then(Offer::checked) {
            Ok(offer) => {
                let bids = &mut self.task_mut(id).bids;
                bids.push((offer.expected_cost(), role.clone()));
                bids.sort_by(|one, other| one.0.total_cmp(&other.0).then_with(|| one.1.cmp(&other.1)));
                self.note(Note::Bid { task: id, role, offer });
            }
            Err(reason) => self.decline(id, role, Reason::Quoted(text::clip(&reason.to_string(), 2000))),
        }
        if all_replied {
            self.award(id);
        }
    }

    fn decline(&mut self, id: TaskId, role: String, reason: Reason) {
        self.task_mut(id).declined.push((role.clone(), reason.clone()));
        self.note(Note::Declined { task: id, role, reason });
    }

    /// Ends the current attempt as a failure, and tries again, tries the next bidder, or gives up.
    pub(super) fn fail_attempt(&mut self, id: TaskId, reason: Reason) {
        let task = self.task_mut(id);
        let agent = AgentId { task: id, attempt: task.attempts.len() as u32 };
        if let Some(attempt) = task.attempts.last_mut() {
            attempt.failure = Some(reason.clone());
        }
        self.note(Note::AttemptFailed { agent, reason });
        self.release(id, &Reason::CreditorFailed { agent });
        self.coverage.release_claims(id, &std::mem::take(&mut self.tasks[id.index()].claims));
        self.award(id);
    }

    /// Starts the next attempt. It waits for a place if its task has none.
    fn award(&mut self, id: TaskId) {
        let task = self.task(id);
        let allowed = self.job_of(task).attempts as usize;
        let next = task.bids.get(task.attempts.len() / allowed).map(|(_, role)| role.clone());
        let Some(role) = next.filter(|_| task.attempts.is_empty() || !self.is_spent(id)) else {
            let reason = self.why_it_failed(id);
            return self.end(id, Status::Failed, reason, true);
        };
        if !self.active.contains(&id) {
            let depth = task.depth;
            self.task_mut(id).state = TaskState::Queued;
            self.retries.insert((std::cmp::Reverse(depth), id));
            return;
        }
        let agent = AgentId { task: id, attempt: task.attempts.len() as u32 + 1 };
        let digest = self.digest_of(&role);
        let deadline = self.now.saturating_add(self.time_for_attempt(id));
        let assignment = Arc::new(self.assignment(agent, &role, digest));
        let started = self.now;
        let task = self.task_mut(id);
        task.attempts.push(Attempt { role: role.clone(), digest, started, millis: 0, failure: None });
        task.step = None;
        task.state = TaskState::Working(Box::new(Work {
            assignment: assignment.clone(),
            deadline,
            pauses: BTreeSet::new(),
            paused_at: 0,
            wait: None,
            reserved: 0,
            sent: 0,
            review: None,
            reports: VecDeque::new(),
        }));
        self.timers.insert((deadline, id));
        self.note(Note::Awarded { agent, role, digest });
        self.effects.push(Effect::Start(assignment));
    }

    /// Starts the attempts that were waiting for a place.
    pub(super) fn retry(&mut self) {
        while self.has_room()
            && let Some((_, id)) = self.retries.pop_first()
        {
            self.active.insert(id);
            self.award(id);
        }
    }

    fn why_it_failed(&self, id: TaskId) -> Reason {
        let task = self.task(id);
        if task.attempts.is_empty() {
            return Reason::NobodyBid { declined: task.declined.clone() };
        }
        let failure = |attempt: &Attempt| Some((attempt.role.clone(), attempt.failure.clone()?));
        let mut failures: Vec<_> = task.attempts.iter().filter_map(failure).collect();
        failures.dedup_by_key(|(role, reason)| format!("{role}: {reason}"));
        match &failures[..] {
            [(_, only)] => only.clone(),
            _ => Reason::EveryAttemptFailed { failures },
        }
    }
}
