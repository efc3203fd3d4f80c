//! Records verdicts, and decides who may review whose work (guarantee 3).

use serde::{Deserialize, Serialize};

use super::{Ledger, Note};
use crate::types::{Digest, ObjectId, Refusal, TaskId, Tool, text};

/// The most that is kept of each text in a verdict.
const MAX_TEXT_BYTES: usize = 20_000;
/// How much of a rejection is quoted in the gap that replaces a rejected result.
const REJECTION_IN_GAP_CHARACTERS: usize = 300;

// The doc comments on `Verdict`, `Comment` and `Review` are copied into `wit/schemas`. If you change one, generate those again.

#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(tag = "verdict", rename_all = "kebab-case")]
pub enum Verdict {
    Approved {
        reason: String,
    },
    Rejected {
        decision: String,
        /// The job that owns the decision. It is null if a person does.
        owner_job: Option<String>,
        failing_check: String,
        what_would_settle_it: String,
    },
}

/// A verifier's remark on one line of a file.
#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Comment {
    pub path: String,
    /// The line's number, counted from 1.
    pub line: u32,
    /// Whether the path and the number are those from before the change, as for a line that it removes.
    pub on_base: bool,
    /// The line itself, up to 300 characters.
    pub code: String,
    pub text: String,
}

/// The host's record of a verdict.
#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Review {
    pub ticket_id: String,
    pub subject: TaskId,
    /// The digest of the reviewed change, or of the output if the task made no change.
    pub subject_digest: Digest,
    // The verifier: its task, its role and the digest of its component.
    pub task: TaskId,
    pub role: String,
    pub digest: Digest,
    /// The run's head, as the verifier saw it.
    pub head: ObjectId,
    #[serde(flatten)]
    pub verdict: Verdict,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub comments: Vec<Comment>,
}

impl Review {
    pub fn is_approval(&self) -> bool {
        matches!(self.verdict, Verdict::Approved { .. })
    }
}

impl Ledger {
    /// Handles `verdict.approve`. The approval takes effect only if the verifier's task is then achieved.
    pub(super) fn approve(&mut self, verifier: TaskId, reason: String, comments: Vec<Comment>) -> Result<(), Refusal> {
        let reason = text::head_and_tail(&reason, MAX_TEXT_BYTES);
        self.give_verdict(verifier, Verdict::Approved { reason }, comments)?;
        Ok(())
    }

    /// Handles `verdict.reject`. The rejection takes effect at once, so that cancelling the verifier can't undo it.
    pub(super) fn reject(
        &mut self,
        verifier: TaskId,
        decision: String,
        failing_check: &str,
        what_would_settle_it: &str,
        comments: Vec<Comment>,
    ) -> Result<(), Refusal> {
        let owner_job = self.owner_of(&decision)?;
        if failing_check.trim().is_empty() || what_would_settle_it.trim().is_empty() {
            return Err(Refusal::EmptyRejection);
        }
        let failing_check = text::head_and_tail(failing_check, MAX_TEXT_BYTES);
        let what_would_settle_it = text::head_and_tail(what_would_settle_it, MAX_TEXT_BYTES);
        let why = format!("it was rejected: {}", text::clip(&failing_check, REJECTION_IN_GAP_CHARACTERS));
        let verdict = Verdict::Rejected { decision, owner_job, failing_check, what_would_settle_it };
        let review = self.give_verdict(verifier, verdict, comments)?;

        let subject = &mut self.tasks[review.subject.index()];
        self.coverage.withdraw_results(subject.id, subject.terms.items.iter().chain(&subject.claims), &why);
        subject.reviews.push(review.clone());
        self.rejected.insert(review.subject);
        self.note(Note::Reviewed { review });
        Ok(())
    }

    /// Puts an approval into effect, once the verifier's output has been accepted.
    pub(super) fn record_approval(&mut self, review: &Review) {
        self.task_mut(review.subject).reviews.push(review.clone());
        self.note(Note::Reviewed { review: review.clone() });
    }

    /// Checks that the verifier may give this verdict, and stores it with the current attempt.
    fn give_verdict(&mut self, verifier: TaskId, verdict: Verdict, comments: Vec<Comment>) -> Result<Review, Refusal> {
        let task = self.task(verifier);
        let (Some(subject), Some(work)) = (task.terms.subject, task.work()) else {
            return Err(Refusal::NoSubject);
        };
        let assignment = &work.assignment;
        self.check_may_review(verifier, &assignment.role)?;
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
            task: verifier,
            role: assignment.role.clone(),
            digest: assignment.digest,
            head: assignment.head,
            verdict,
            comments,
        };
        if let Some(work) = self.task_mut(verifier).work_mut() {
            work.review = Some(Box::new(review.clone()));
        }
        Ok(review)
    }

    /// Identifies the exact content that a verdict applies to: the task's change, or else its output.
    fn delivery_digest(&self, id: TaskId) -> Digest {
        let task = self.task(id);
        match task.delivered_change() {
            Some(change) => change.digest,
            None => Digest::of(task.output.to_string()),
        }
    }

    /// Checks that a role may review the subject of the task `id`. Any role passes if the task has no subject.
    pub(super) fn check_may_review(&self, id: TaskId, role: &str) -> Result<(), Refusal> {
        self.task(id).terms.subject.map_or(Ok(()), |subject| self.check_may_judge(subject, role))
    }

    /// The role must have had no part in `subject`. If it can judge changes, it must be able to read all of this one.
    pub(super) fn check_may_judge(&self, subject: TaskId, role_name: &str) -> Result<(), Refusal> {
        let Some(role) = self.team.roles.get(role_name) else { return Ok(()) };
        let subject = self.task(subject);
        // A revision builds on the earlier drafts, so their authors count as its authors.
        for task in self.revision_history(subject).chain(self.lineage(subject.id)) {
            if task.attempts.iter().any(|attempt| attempt.role == role_name) {
                return Err(Refusal::OwnWork { role: role_name.to_owned(), held: task.id, subject: subject.id });
            }
        }
        let can_judge = role.grant.holds(Tool::Verdict) || role.grant.holds(Tool::Eval);
        if can_judge
            && let Some(change) = subject.delivered_change()
            && let Some(path) = change.paths.iter().find(|path| !role.grant.readable.allows(path))
        {
            let role = role_name.to_owned();
            return Err(Refusal::CannotReadChange { role, path: path.clone(), subject: subject.id });
        }
        Ok(())
    }

    /// Checks that a review of `subject` may be ordered.
    pub(super) fn check_reviewable(&self, subject: TaskId) -> Result<(), Refusal> {
        self.check_delivered_and_not_landing(subject)?;
        self.check_not_rejected(subject)
    }

    /// Checks that `subject` has a rejection that can be appealed.
    pub(super) fn check_appealable(&self, subject: TaskId) -> Result<(), Refusal> {
        self.check_delivered_and_not_landing(subject)?;
        if self.rejections_of(subject).next().is_none() {
            return Err(Refusal::NothingToAppeal { subject });
        }
        Ok(())
    }

    fn check_delivered_and_not_landing(&self, subject: TaskId) -> Result<(), Refusal> {
        if !self.task(subject).is_achieved() {
            return Err(Refusal::NothingDelivered { subject });
        }
        if self.landings.is_landing_or_landed(subject) {
            return Err(Refusal::AlreadyLanding { subject });
        }
        Ok(())
    }

    fn check_not_rejected(&self, id: TaskId) -> Result<(), Refusal> {
        match self.rejections_of(id).next() {
            None => Ok(()),
            Some(review) => Err(Refusal::Rejected { review: Box::new(review.clone()) }),
        }
    }

    /// The standing rejections of this task, and of any other task that delivered the same change.
    pub(super) fn rejections_of(&self, id: TaskId) -> impl Iterator<Item = &Review> {
        let digest = self.task(id).delivered_change().map(|change| change.digest);
        self.standing_rejections().filter(move |review| review.subject == id || Some(review.subject_digest) == digest)
    }

    /// Every rejection in the run that has not been lifted.
    pub(super) fn standing_rejections(&self) -> impl Iterator<Item = &Review> {
        self.rejected.iter().flat_map(|id| &self.task(*id).reviews).filter(|review| !review.is_approval())
    }
}
