//! Seeing changes through review and the gate, for a role that holds `delegate` and `merge`.

use serde_json::Value;

use crate::delegate::{self, Delivery, News, Report};
use crate::merge::{self, Landing};
use crate::{Failure, Fields, Order, parse, task};

/// How often a change is reviewed again because other work landed meanwhile.
const MAX_REVIEWS: u32 = 50;

/// How one change's way ended. `task` is the id that it was given to [`Shepherd::follow`] under.
#[derive(Debug)]
#[non_exhaustive]
pub enum Settled {
    Landed {
        task: String,
        output: Value,
    },
    /// The rejection is for another job than the author's, such as the one that owns the facts.
    Disputed {
        task: String,
        owner_job: String,
        rejection: Value,
    },
    Failed {
        task: String,
        failure: Failure,
    },
}

struct Followed {
    first: String,
    job: String,
    draft: String,
    /// The task whose report is awaited: the draft, or its review.
    awaited: String,
    output: Value,
    revisions: u32,
    reviews: u32,
    /// Why it was last sent back.
    held_against: Option<String>,
}

/// Orders a review of each delivered change, lands what is approved, and sends back what is refused.
pub struct Shepherd {
    review_job: String,
    max_revisions: u32,
    followed: Vec<Followed>,
}

impl Shepherd {
    pub fn new(review_job: &str, max_revisions: u32) -> Self {
        Self { review_job: review_job.to_owned(), max_revisions, followed: Vec::new() }
    }

    /// Takes on a task that was ordered of `job` and that will deliver a change.
    pub fn follow(&mut self, task: &str, job: &str) {
        let (first, draft, awaited) = (task.to_owned(), task.to_owned(), task.to_owned());
        self.followed.push(Followed {
            first,
            job: job.to_owned(),
            draft,
            awaited,
            output: Value::Null,
            revisions: 0,
            reviews: 0,
            held_against: None,
        });
    }

    /// Waits until a change is settled. `None` once none is left.
    pub fn settle(&mut self) -> Option<Settled> {
        while !self.followed.is_empty() {
            let report = match delegate::wait(None) {
                News::Report(report) => report,
                News::Mail | News::Timeout => continue,
                News::Idle => {
                    let blocked = self.followed.remove(0);
                    let reason = "what it comes after did not land";
                    delegate::cancel(&blocked.awaited, reason).ok();
                    return Some(Settled::Failed { task: blocked.first, failure: Failure::Irrelevant(reason.into()) });
                }
            };
            let Some(index) = self.followed.iter().position(|change| change.awaited == report.task) else { continue };
            let mut change = self.followed.remove(index);
            match self.advance(&mut change, report) {
                Ok(None) => self.followed.push(change),
                Ok(settled) => return settled,
                Err(failure) => return Some(Settled::Failed { task: change.first, failure }),
            }
        }
        None
    }

    fn advance(&self, change: &mut Followed, report: Report) -> Result<Option<Settled>, Failure> {
        if report.task == change.draft {
            let delivery = report.outcome.map_err(|failure| match (failure, &change.held_against) {
                (Failure::Failed(reason) | Failure::Impossible(reason), Some(why)) => {
                    Failure::Failed(format!("{why}; and then: {reason}"))
                }
                (failure, _) => failure,
            })?;
            change.output = parse(&delivery.output);
            return self.review(change);
        }
        let review = match report.outcome {
            Ok(Delivery { review: Some(review), .. }) => review,
            Ok(_) => return Err(Failure::Failed(format!("the review of {} gave no verdict", change.draft))),
            Err(failure) => {
                return Err(Failure::Failed(format!("the review of {} failed: {}", change.draft, failure.reason())));
            }
        };
        if !review.approved {
            let rejection = parse(&review.detail);
            return match review.owner_job.filter(|owner| ![&change.job, &self.review_job].contains(&owner)) {
                Some(owner_job) => Ok(Some(Settled::Disputed { task: change.first.clone(), owner_job, rejection })),
                None => self.send_back(
                    change,
                    format!("`{}` rejected the change: {}", rejection.text("role"), rejection.text("failing_check")),
                ),
            };
        }
        task::progress(&format!("landing {}", change.draft));
        match merge::land(&change.draft)? {
            Landing::Landed(_) => {
                Ok(Some(Settled::Landed { task: change.first.clone(), output: change.output.take() }))
            }
            Landing::Refused(refusal) if refusal.check == "touch-points" && change.reviews < MAX_REVIEWS => {
                self.review(change)
            }
            Landing::Refused(refusal) => self
                .send_back(change, format!("the gate refused the change: {}", parse(&refusal.detail).text("reason"))),
        }
    }

    fn review(&self, change: &mut Followed) -> Result<Option<Settled>, Failure> {
        change.reviews += 1;
        let order =
            Order::new(&self.review_job, &format!("Review the change of {}", change.draft)).input(&change.output);
        match delegate::assign(&order.subject(&change.draft)) {
            Ok(review) => change.awaited = review,
            // The very change that was rejected has come back.
            Err(refusal) if refusal.code == crate::ErrorCode::Denied && change.revisions > 0 => {
                let why = change.held_against.clone().unwrap_or(refusal.message);
                return self.send_back(change, why);
            }
            Err(refusal) => return Err(refusal.into()),
        }
        Ok(None)
    }

    fn send_back(&self, change: &mut Followed, why: String) -> Result<Option<Settled>, Failure> {
        if change.revisions >= self.max_revisions {
            return Err(Failure::Failed(why));
        }
        change.revisions += 1;
        change.draft = delegate::revise(&change.draft, &why)?;
        (change.awaited, change.held_against) = (change.draft.clone(), Some(why));
        Ok(None)
    }
}
