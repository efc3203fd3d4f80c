//! Takes changes through review and the gate. The role must hold `delegate` and `merge`.

use serde_json::Value;

use crate::delegate::{self, Delivery, News, Report};
use crate::merge::{self, Landing};
use crate::{Failure, Fields, Order, parse, task};

/// The most reviews of one change. It needs another whenever overlapping work lands first.
const MAX_REVIEWS: u32 = 50;

/// What became of a change. `task` is the id that was passed to [`Shepherd::follow`].
#[derive(Debug)]
#[non_exhaustive]
pub enum Settled {
    /// The change landed. `output` is what its author delivered.
    Landed { task: String, output: Value },
    /// The change was rejected, and the rejection is addressed to a job other than the author's, such as the one
    /// that owns the facts.
    Disputed { task: String, owner_job: String, rejection: Value },
    /// The change didn't land.
    Failed { task: String, failure: Failure },
}

/// A change that is on its way to landing.
struct Change {
    /// The id that was passed to [`Shepherd::follow`].
    original_task: String,
    job: String,
    /// The task that has the latest draft: the original task, or a revision of it.
    draft: String,
    /// The task whose report is awaited: the draft, or its review.
    awaited: String,
    output: Value,
    revisions: u32,
    reviews: u32,
    /// Why it was last sent back.
    last_objection: Option<String>,
    /// The draft that `draft` revises.
    revised: Option<String>,
    /// Whether a person has had the rejection of `revised` lifted, and the host's new review has approved it.
    is_reinstated: bool,
}

/// Orders a review of each delivered change, lands what is approved, and sends back what is refused.
pub struct Shepherd {
    review_job: String,
    max_revisions: u32,
    changes: Vec<Change>,
}

impl Shepherd {
    /// Reviews are ordered from `review_job`. Each change is sent back at most `max_revisions` times.
    pub fn new(review_job: &str, max_revisions: u32) -> Self {
        Self { review_job: review_job.to_owned(), max_revisions, changes: Vec::new() }
    }

    /// Starts following a task that will deliver a change. `job` is the job that it was ordered from.
    pub fn follow(&mut self, task: &str, job: &str) {
        self.changes.push(Change {
            original_task: task.to_owned(),
            job: job.to_owned(),
            draft: task.to_owned(),
            awaited: task.to_owned(),
            output: Value::Null,
            revisions: 0,
            reviews: 0,
            last_objection: None,
            revised: None,
            is_reinstated: false,
        });
    }

    /// Waits until one of the changes is settled. Returns `None` when none is left.
    pub fn settle(&mut self) -> Option<Settled> {
        while !self.changes.is_empty() {
            let report = match delegate::wait(None) {
                News::Report(report) => report,
                News::Mail | News::Timeout => continue,
                // No report will come, so the remaining tasks are waiting for changes that didn't land.
                News::Idle => {
                    let blocked = self.changes.remove(0);
                    let reason = "what it comes after did not land";
                    delegate::cancel(&blocked.awaited, reason).ok();
                    return Some(Settled::Failed {
                        task: blocked.original_task,
                        failure: Failure::Irrelevant(reason.into()),
                    });
                }
            };
            let Some(index) = self.changes.iter().position(|change| change.awaited == report.task) else {
                self.on_other_report(&report);
                continue;
            };
            let mut change = self.changes.remove(index);
            match self.advance(&mut change, report) {
                Ok(None) => self.changes.push(change),
                Ok(settled) => return settled,
                Err(failure) => return Some(Settled::Failed { task: change.original_task, failure }),
            }
        }
        None
    }

    /// Takes a change's next step after a report. Returns `None` if the change is still on its way.
    fn advance(&self, change: &mut Change, report: Report) -> Result<Option<Settled>, Failure> {
        if report.task == change.draft { self.on_draft(change, report) } else { self.on_review(change, report) }
    }

    /// Notes the verdict of a review that the host ordered.
    fn on_other_report(&mut self, report: &Report) {
        let Ok(Delivery { review: Some(review), .. }) = &report.outcome else { return };
        let detail = parse(&review.detail);
        for change in self.changes.iter_mut().filter(|change| change.revised.as_deref() == Some(detail.text("subject")))
        {
            change.is_reinstated = review.approved;
        }
    }

    fn on_draft(&self, change: &mut Change, report: Report) -> Result<Option<Settled>, Failure> {
        if report.outcome.is_err()
            && change.is_reinstated
            && let Some(revised) = change.revised.take()
        {
            change.draft = revised;
            return self.land(change);
        }
        let delivery = report.outcome.map_err(|failure| match (failure, &change.last_objection) {
            (Failure::Failed(reason) | Failure::Impossible(reason), Some(objection)) => {
                Failure::Failed(format!("{objection}; and then: {reason}"))
            }
            (failure, _) => failure,
        })?;
        change.output = parse(&delivery.output);
        self.order_review(change)
    }

    fn on_review(&self, change: &mut Change, report: Report) -> Result<Option<Settled>, Failure> {
        let review = match report.outcome {
            Ok(Delivery { review: Some(review), .. }) => review,
            Ok(_) => return Err(Failure::Failed(format!("the review of {} gave no verdict", change.draft))),
            Err(failure) => {
                return Err(Failure::Failed(format!("the review of {} failed: {}", change.draft, failure.reason())));
            }
        };
        if review.approved {
            return self.land(change);
        }
        let rejection = parse(&review.detail);
        if let Some(owner_job) = review.owner_job
            && owner_job != change.job
            && owner_job != self.review_job
        {
            return Ok(Some(Settled::Disputed { task: change.original_task.clone(), owner_job, rejection }));
        }
        let reason = format!("`{}` rejected the change: {}", rejection.text("role"), rejection.text("failing_check"));
        self.send_back(change, reason)
    }

    fn land(&self, change: &mut Change) -> Result<Option<Settled>, Failure> {
        task::progress(&format!("landing {}", change.draft));
        match merge::land(&change.draft)? {
            Landing::Landed(_) => {
                Ok(Some(Settled::Landed { task: change.original_task.clone(), output: change.output.take() }))
            }
            Landing::Refused(refusal) if refusal.check == "touch-points" && change.reviews < MAX_REVIEWS => {
                self.order_review(change)
            }
            Landing::Refused(refusal) => self
                .send_back(change, format!("the gate refused the change: {}", parse(&refusal.detail).text("reason"))),
        }
    }

    fn order_review(&self, change: &mut Change) -> Result<Option<Settled>, Failure> {
        change.reviews += 1;
        let order =
            Order::new(&self.review_job, &format!("Review the change of {}", change.draft)).input(&change.output);
        match delegate::assign(&order.subject(&change.draft)) {
            Ok(review) => change.awaited = review,
            // The revision is identical to a change that was already rejected.
            Err(refusal) if refusal.code == crate::ErrorCode::Denied && change.revisions > 0 => {
                let reason = change.last_objection.clone().unwrap_or(refusal.message);
                return self.send_back(change, reason);
            }
            Err(refusal) => return Err(refusal.into()),
        }
        Ok(None)
    }

    /// Orders a revision, or fails with `reason` if the change has had all that it may.
    fn send_back(&self, change: &mut Change, reason: String) -> Result<Option<Settled>, Failure> {
        if change.revisions >= self.max_revisions {
            return Err(Failure::Failed(reason));
        }
        change.revisions += 1;
        let revision = delegate::revise(&change.draft, &reason)?;
        change.revised = Some(std::mem::replace(&mut change.draft, revision));
        change.is_reinstated = false;
        change.awaited = change.draft.clone();
        change.last_objection = Some(reason);
        Ok(None)
    }
}
