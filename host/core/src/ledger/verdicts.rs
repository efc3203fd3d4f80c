//! Who may judge whose work, and what a verdict binds (guarantee 3).

use serde::{Deserialize, Serialize};

use super::{Ledger, Note};
use crate::team::Role;
use crate::types::{Digest, ObjectId, Refusal, TaskId, Tool, text};

const MAX_TEXT_BYTES: usize = 20_000;

#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(tag = "verdict", rename_all = "kebab-case")]
pub enum Verdict {
    Approved {
        reason: String,
    },
    Rejected {
        decision: String,
        /// The job that owns the decision; `None` is a person.
        owner_job: Option<String>,
        failing_check: String,
        what_would_settle_it: String,
    },
}

/// The host's record of a verdict.
#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Review {
    pub ticket_id: String,
    pub subject: TaskId,
    /// Of the change, or of the output where there is none.
    pub subject_digest: Digest,
    pub task: TaskId,
    pub role: String,
    pub digest: Digest,
    /// The run's head, as the verifier saw it.
    pub head: ObjectId,
    #[serde(flatten)]
    pub verdict: Verdict,
}

impl Review {
    pub fn is_approval(&self) -> bool {
        matches!(self.verdict, Verdict::Approved { .. })
    }
}

impl Ledger {
    pub(super) fn approve(&mut self, id: TaskId, reason: String) -> Result<(), Refusal> {
        self.review(id, Verdict::Approved { reason: text::head_and_tail(&reason, MAX_TEXT_BYTES) }).map(drop)
    }

    /// A rejection stands from this moment, so that cancelling its verifier can't undo it.
    pub(super) fn reject(
        &mut self,
        id: TaskId,
        decision: String,
        check: String,
        remedy: String,
    ) -> Result<(), Refusal> {
        let owner_job = self.owner_of(&decision)?;
        if check.trim().is_empty() || remedy.trim().is_empty() {
            return Err(Refusal::EmptyRejection);
        }
        let [failing_check, what_would_settle_it] =
            [check, remedy].map(|text| text::head_and_tail(&text, MAX_TEXT_BYTES));
        let why = format!("it was rejected: {}", text::clip(&failing_check, 300));
        let review = self.review(id, Verdict::Rejected { decision, owner_job, failing_check, what_would_settle_it })?;
        let subject = &mut self.tasks[review.subject.index()];
        self.coverage.withdraw(subject.id, subject.terms.items.iter().chain(&subject.claims), &why);
        subject.reviews.push(review.clone());
        self.rejected.insert(review.subject);
        self.note(Note::Reviewed { review });
        Ok(())
    }

    pub(super) fn file_approval(&mut self, review: &Review) {
        if review.is_approval() {
            self.task_mut(review.subject).reviews.push(review.clone());
            self.note(Note::Reviewed { review: review.clone() });
        }
    }

    fn review(&mut self, id: TaskId, verdict: Verdict) -> Result<Review, Refusal> {
        let task = self.task(id);
        let (subject, work) = task.terms.subject.zip(task.work()).ok_or(Refusal::NoSubject)?;
        let assignment = &work.assignment;
        if let Some(refusal) = self.holder(id).and_then(|role| self.bar_from_judging(id, &assignment.role, role)) {
            return Err(refusal);
        }
        if work.review.is_some() {
            return Err(Refusal::SecondVerdict);
        }
        if matches!(verdict, Verdict::Approved { .. }) {
            self.check_not_rejected(subject)?;
        } else if self.landings.has_landed(subject) {
            return Err(Refusal::AlreadyLanded { subject });
        }
        let review = Review {
            ticket_id: self.info.run.to_string(),
            subject,
            subject_digest: self.delivery_digest(subject),
            task: id,
            role: assignment.role.clone(),
            digest: assignment.digest,
            head: assignment.head,
            verdict,
        };
        if let Some(work) = self.task_mut(id).work_mut() {
            work.review = Some(review.clone());
        }
        Ok(review)
    }

    fn delivery_digest(&self, id: TaskId) -> Digest {
        let task = self.task(id);
        task.delivered_change().map_or_else(|| Digest::of(task.output.to_string()), |change| change.digest)
    }

    /// Why this role may not take a task that has a subject.
    pub(super) fn bar_from_judging(&self, id: TaskId, name: &str, role: &Role) -> Option<Refusal> {
        let subject = self.task(self.task(id).terms.subject?);
        // A revision builds on the drafts before it, whose authors are its authors too.
        let drafts =
            std::iter::successors(Some(subject), |task| task.terms.revises.as_ref().map(|(id, _)| self.task(*id)));
        let involved = drafts
            .chain(self.lineage(subject.id))
            .find(|task| task.attempts.iter().any(|attempt| attempt.role == name));
        if let Some(task) = involved {
            return Some(Refusal::OwnWork { role: name.to_owned(), held: task.id, subject: subject.id });
        }
        let judges = role.grant.holds(Tool::Verdict) || role.grant.holds(Tool::Eval);
        let unseen = subject
            .delivered_change()
            .filter(|_| judges)?
            .paths
            .iter()
            .find(|path| !role.grant.readable.allows(path))?;
        Some(Refusal::CannotReadChange { role: name.to_owned(), path: unseen.clone(), subject: subject.id })
    }

    pub(super) fn check_subject(&self, subject: TaskId, appeal: bool) -> Result<(), Refusal> {
        if !self.task(subject).is_achieved() {
            return Err(Refusal::NothingDelivered { subject });
        }
        if self.landings.concerns(subject) {
            return Err(Refusal::AlreadyLanding { subject });
        }
        match (self.check_not_rejected(subject), appeal) {
            (Ok(()), true) => Err(Refusal::NothingToAppeal { subject }),
            (Err(refusal), false) => Err(refusal),
            _ => Ok(()),
        }
    }

    /// The rejections that stand against this delivery, under any task's name.
    pub(super) fn rejections_of(&self, id: TaskId) -> impl Iterator<Item = &Review> {
        let digest = self.task(id).delivered_change().map(|change| change.digest);
        self.standing_rejections().filter(move |review| review.subject == id || Some(review.subject_digest) == digest)
    }

    pub(super) fn standing_rejections(&self) -> impl Iterator<Item = &Review> {
        self.rejected.iter().flat_map(|id| &self.task(*id).reviews).filter(|review| !review.is_approval())
    }

    pub(super) fn check_not_rejected(&self, id: TaskId) -> Result<(), Refusal> {
        match self.rejections_of(id).next() {
            None => Ok(()),
            Some(review) => Err(Refusal::Rejected { review: Box::new(review.clone()) }),
        }
    }

    /// A person has lifted the rejections of this delivery.
    pub(super) fn lift(&mut self, id: TaskId) {
        for subject in self.rejections_of(id).map(|review| review.subject).collect::<Vec<_>>() {
            self.rejected.remove(&subject);
            self.task_mut(subject).reviews.clear();
        }
    }
}
