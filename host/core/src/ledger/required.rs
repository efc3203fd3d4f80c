//! Orders the reviews that a change must have, whatever its lead does (guarantee 11).
//!
//! A role is required by `[[require]]`, or because it has been swapped. No other role can stand in for it, and its
//! review never fails: if it gives no verdict, the review *stalls* until the run is resumed or a person answers.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use serde_json::json;

use super::disputes::DisputeKind;
use super::endings::Reporting;
use super::question::{REFUSE, RETRY};
use super::task::{Task, TaskState, Terms};
use super::{Brief, Budget, Ledger, Question, Review, Ruling, Status};
use crate::contract::{GateCheck, GateRefusal};
use crate::team::{Approver, ESCALATION, Rules};
use crate::types::{Millis, Reason, TaskId, Tool, text};

/// How much of the reason why a review failed is quoted in the question about it.
const QUOTED_FAILURE_CHARACTERS: usize = 1500;

impl Ledger {
    /// Everyone who must approve the change that a task has delivered.
    pub(super) fn required_of(&self, task: &Task) -> BTreeSet<Approver> {
        let Some(change) = task.delivered_change().filter(|_| self.team.rules >= Rules::V4) else {
            return BTreeSet::new();
        };
        let entries = self.team.requirements.iter();
        let matching = entries.filter(|entry| entry.applies_to(&change.paths));
        let swapped = self.earlier_components.keys().filter(|role| self.must_review_after_swap(role, task));
        matching.flat_map(|entry| entry.spec.approvals.clone()).chain(swapped.cloned().map(Approver::Role)).collect()
    }

    /// Whether a swapped role has a say in this change: it approved it before the swap, or its job has reviewed it.
    /// In the second case another role of that job may have outbid it.
    fn must_review_after_swap(&self, name: &str, task: &Task) -> bool {
        let Some(role) = self.team.roles.get(name).filter(|role| role.grant.holds(Tool::Verdict)) else { return false };
        let is_original = self.earlier_components[name].first() == self.info.digests.get(name);
        let is_its_job = |id: &TaskId| self.task(*id).terms.job == role.job;
        task.reviews.iter().any(|review| review.role == name && !self.is_by_current_component(review))
            || (!is_original && task.reviewers.iter().any(is_its_job) && self.check_may_judge(task.id, name).is_ok())
    }

    pub(super) fn is_by_current_component(&self, review: &Review) -> bool {
        self.team.rules < Rules::V4 || self.info.digests.get(&review.role) == Some(&review.digest)
    }

    /// The roles that must approve a task's change.
    pub(super) fn required_roles(&self, id: TaskId) -> Vec<String> {
        let role = |approver| if let Approver::Role(name) = approver { Some(name) } else { None };
        self.required_of(self.task(id)).into_iter().filter_map(role).collect()
    }

    /// The required roles that have given no approval which still counts.
    pub(super) fn missing_roles(&self, id: TaskId) -> Vec<String> {
        let still_counts = |review: &Review| {
            let task = self.task(review.task);
            // A lead's items and schema can't be kept from the role, as its other words are.
            let has_terms_of_lead = !task.terms.items.is_empty() || task.terms.returns.is_some();
            self.knew_all_instructions(review) && !task.is_outdated && !has_terms_of_lead
        };
        let approvals = self.approvals_of(id);
        let mut roles = self.required_roles(id);
        roles.retain(|role| !approvals.iter().any(|review| review.role == *role && still_counts(review)));
        roles
    }

    /// Whether `role` must approve the change that this task is to review.
    fn is_required_in(&self, id: TaskId, role: &str) -> bool {
        self.task(id).terms.subject.is_some_and(|subject| self.required_roles(subject).iter().any(|one| one == role))
    }

    /// Gives a required role the host's words in place of the lead's, which could tell it to approve.
    pub(super) fn use_host_terms(&self, brief: &mut Brief, role: &str) {
        if let Some(subject) = brief.subject.filter(|_| self.is_required_in(brief.id, role)) {
            let Terms { goal, input, constraints, .. } = self.required_review_terms(subject, role.to_owned());
            (brief.goal, brief.input, brief.constraints, brief.paths) = (goal, input, constraints, Vec::new());
            brief.context.task.after.clear();
            brief.context.task.revision = None;
        }
    }

    /// The deadline of an attempt that starts now. A required role's comes before those of the tasks above it, so that
    /// it is the review that runs out of time, and not the run.
    pub(super) fn deadline_for(&self, id: TaskId, role: &str) -> Millis {
        let own = self.now.saturating_add(self.time_for_attempt(id));
        if !self.is_required_in(id, role) {
            return own;
        }
        let above = self.lineage(id).skip(1).filter_map(Task::work).filter(|work| !work.is_paused());
        above.map(|work| work.deadline.saturating_sub(1)).fold(own, Millis::min).max(self.now)
    }

    /// How long the tasks above this one can still wait for it.
    fn time_left_above(&self, id: TaskId) -> Option<Millis> {
        self.remaining(self.task(id).creditor?).millis
    }

    /// Whether a required review has used all of that time, so that only a stall can keep the run alive.
    pub(super) fn has_outlasted_creditor(&self, id: TaskId) -> bool {
        self.task(id).time_to_restore.is_some() && self.time_left_above(id).is_some_and(|left| left <= 1)
    }

    /// Notes how much time the tasks above a required role have, as it begins.
    pub(super) fn note_time_to_restore(&mut self, id: TaskId, role: &str) {
        if self.task(id).time_to_restore.is_none() && self.is_required_in(id, role) {
            self.task_mut(id).time_to_restore = self.time_left_above(id);
        }
    }

    /// Gives the tasks above a stalled review the time that they had when it began. Only a person's retry does this, so no
    /// lead can stretch a run's budget.
    fn restore_time_above(&mut self, id: TaskId) {
        let Some(time) = self.task_mut(id).time_to_restore.take() else { return };
        for above in self.lineage(id).skip(1).map(|task| task.id).collect::<Vec<_>>() {
            let Some(work) = self.task(above).work() else { continue };
            let clock = if work.is_paused() { work.paused_at } else { self.now };
            self.extend_deadline(above, clock.saturating_add(time).saturating_sub(work.deadline));
        }
    }

    /// The terms of a review by one role. Nothing in them comes from the lead.
    fn required_review_terms(&self, subject: TaskId, role: String) -> Terms {
        let job = self.team.roles.get(&role).map(|role| role.job.clone()).unwrap_or_default();
        let output = &self.task(subject).output;
        let takes_output = self.team.jobs.get(&job).is_some_and(|job| job.takes.check("", output).is_ok());
        Terms {
            goal: format!("Review the change of {subject}"),
            input: if takes_output { output.clone() } else { json!({}) },
            constraints: self.task(TaskId::FIRST).terms.constraints.clone(),
            subject: Some(subject),
            only_role: Some(role),
            job,
            ..Terms::default()
        }
    }

    /// Orders a review for the change that `asker` wants to land. The team's limit on tasks doesn't apply, so that a
    /// lead can't use it up first.
    pub(super) fn order_required_review(&mut self, asker: TaskId, subject: TaskId, role: String) {
        let id = self.open_task(Some(asker), self.required_review_terms(subject, role), None);
        let review = self.task_mut(id);
        review.is_kept_by_host = true;
        review.holds_up_landing = true;
    }

    /// If a landing was waiting for this review to end, takes its next step.
    pub(super) fn continue_landing_after(&mut self, id: TaskId) {
        let review = self.task(id);
        let (true, Some(asker), Some(subject)) = (review.holds_up_landing, review.creditor, review.terms.subject)
        else {
            return;
        };
        let has_verdict = review.is_achieved() || self.rejections_of(subject).next().is_some();
        match review.ending().filter(|_| !has_verdict) {
            Some(ending) => {
                let refusal = GateRefusal::new(GateCheck::Approval, ending.reason.clone());
                self.refuse_waiting_change(asker, refusal);
            }
            None => self.return_to_gate(asker, None),
        }
    }

    /// The required role whose verdict a task was meant to get, if the task's subject could still land with it.
    pub(super) fn required_role_for(&self, id: TaskId) -> Option<String> {
        let terms = &self.task(id).terms;
        let subject = terms.subject.filter(|subject| self.rejections_of(*subject).next().is_none())?;
        let does_the_job = |name: &String| {
            self.team.roles.get(name).is_some_and(|role| role.job == terms.job)
                && self.check_may_judge(subject, name).is_ok()
        };
        terms.only_role.clone().or_else(|| self.missing_roles(subject).into_iter().find(does_the_job))
    }

    /// Keeps a review open although `role` gave no verdict. From here on, only that role may take it.
    pub(super) fn stall_review(&mut self, id: TaskId, role: String, failure: &Reason) {
        let Some(subject) = self.task(id).terms.subject else { return };
        let task = self.task_mut(id);
        let had_own_budget = task.terms.budget != Budget::default();
        task.terms.budget = Budget::default();
        task.terms.only_role = Some(role.clone());
        task.state = TaskState::Stalled;
        self.active.remove(&id);
        // The lead's budget may be why it failed, and nobody need be asked to lift that.
        if had_own_budget && !self.has_outlasted_creditor(id) {
            return self.retry_review(id);
        }
        let failure = text::clip(&failure.to_string(), QUOTED_FAILURE_CHARACTERS);
        let question = Question {
            decision: ESCALATION.into(),
            text: format!(
                "The change of {subject} needs the approval of `{role}`, which gave no verdict: {failure}\n\
                 Ask it again, as resuming the run also does, or refuse the change?"
            ),
            choices: vec![RETRY.into(), REFUSE.into()],
            evidence: Vec::from_iter(self.diff_uri(subject)),
            ..Question::default()
        };
        self.open_dispute(question, DisputeKind::StalledReview, vec![id], None);
    }

    pub(super) fn apply_ruling_on_stalled_review(&mut self, id: TaskId, ruling: Ruling) {
        if ruling.choice.as_deref() == Some(RETRY) {
            self.restore_time_above(id);
            return self.retry_review(id);
        }
        let role = self.task(id).terms.only_role.clone().unwrap_or_default();
        let reason = Reason::RequiredReviewGivenUp { role, answer: ruling.reason };
        self.end_task(id, Status::Failed, reason, Reporting::ToCreditor);
    }

    fn stalled_reviews(&self) -> impl Iterator<Item = TaskId> {
        self.open.iter().copied().filter(|id| matches!(self.task(*id).state, TaskState::Stalled))
    }

    /// Whether [`Event::RetryReviews`](super::Event::RetryReviews) would do anything.
    pub fn has_stalled_reviews(&self) -> bool {
        self.stalled_reviews().next().is_some()
    }

    pub(super) fn retry_stalled_reviews(&mut self) {
        for id in self.stalled_reviews().collect::<Vec<_>>() {
            self.withdraw_disputes_of(id);
            self.restore_time_above(id);
            self.retry_review(id);
        }
    }

    /// Has a stalled review invite a new bid.
    fn retry_review(&mut self, id: TaskId) {
        let task = self.task_mut(id);
        task.earlier_attempts = task.attempts.len();
        task.bids.clear();
        task.declined.clear();
        task.state = TaskState::Queued;
        let depth = task.depth;
        self.bid_queue.insert((Reverse(depth), id));
    }

    /// Notes that work which overlaps a change has landed, so that its required roles review it again.
    pub(super) fn outdate_reviews_of(&mut self, id: TaskId) {
        let earlier = self.task(id).reviews.iter().filter(|review| review.head != self.head);
        for review_task in earlier.map(|review| review.task).collect::<Vec<_>>() {
            self.task_mut(review_task).is_outdated = true;
        }
    }
}
