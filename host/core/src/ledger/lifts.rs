//! Lets a person lift a rejection. That is no approval: the change is reviewed again (guarantee 3).

use super::task::{Terms, WaitingAsker};
use super::{Ledger, Ruling};
use crate::team::Rules;
use crate::types::TaskId;

impl Ledger {
    /// The rejected task that a question from `asker` may be about: a draft that it revises, or else the latest of its
    /// subtasks that was rejected.
    pub(super) fn rejection_concerning(&self, asker: TaskId) -> Option<TaskId> {
        if self.team.rules < Rules::V3 {
            return None;
        }
        let mut drafts = self.revision_history(self.task(asker)).skip(1).map(|draft| draft.id);
        let is_subtask = |id: &TaskId| self.lineage(*id).skip(1).any(|task| task.id == asker);
        drafts.find(|id| self.rejected.contains(id)).or_else(|| self.rejected.iter().copied().rfind(is_subtask))
    }

    /// Lifts the rejections of a review task's subject, and lets the review go ahead.
    pub(super) fn grant_appeal(&mut self, review_task: TaskId) {
        let is_kept_by_host = self.team.rules >= Rules::V3;
        let task = self.task_mut(review_task);
        task.terms.appeal = None;
        task.is_kept_by_host = is_kept_by_host;
        if let Some(subject) = task.terms.subject {
            self.lift_rejections(subject);
        }
        self.check_dependencies(review_task);
    }

    /// Lifts the rejection of `subject` in answer to a question from `asker`, and orders the review again.
    ///
    /// The asker gets the ruling once that review has ended, so that it can't race the review with a new draft.
    pub(super) fn lift_and_review_again(&mut self, subject: TaskId, asker: TaskId, ruling: Ruling) {
        let rejecting_task = self.rejections_of(subject).last().map(|review| review.task);
        let creditor = self.lineage(subject).skip(1).find(|task| task.work().is_some()).map(|task| task.id);
        self.lift_rejections(subject);
        let (Some(rejecting_task), Some(creditor), Some(agent)) = (rejecting_task, creditor, self.task(asker).agent())
        else {
            return self.end_wait(asker, Ok(ruling.into()));
        };
        let Terms { job, goal, input, constraints, .. } = self.task(rejecting_task).terms.clone();
        let terms = Terms { job, goal, input, constraints, subject: Some(subject), ..Terms::default() };
        let review = self.open_task(Some(creditor), terms, None);
        let review = self.task_mut(review);
        review.is_kept_by_host = true;
        review.waiting_asker = Some(Box::new(WaitingAsker { agent, ruling }));
    }

    /// If an agent was waiting for this review to end, gives it its ruling.
    pub(super) fn release_waiting_asker(&mut self, review: TaskId) {
        if let Some(asker) = self.task_mut(review).waiting_asker.take()
            && self.is_current(asker.agent)
        {
            self.end_wait(asker.agent.task, Ok(asker.ruling.into()));
        }
    }

    /// Lifts the rejections of a task. Approvals are cleared too, so it must be reviewed again.
    fn lift_rejections(&mut self, id: TaskId) {
        let subjects: Vec<_> = self.rejections_of(id).map(|review| review.subject).collect();
        for subject in subjects {
            self.rejected.remove(&subject);
            self.task_mut(subject).reviews.clear();
        }
    }
}
