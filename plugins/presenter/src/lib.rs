//! `presenter`: leads a `remit review`. It puts the branch before each verifier, and then before the gate.
//!
//! In its `config`, `author-job` is the job that delivers the branch, and `review-jobs` are those that judge it.

use remit_sdk::delegate::{self, Delivery};
use remit_sdk::merge::{self, Landing};
use remit_sdk::{Brief, ErrorCode, Failure, Fields, Order, Role, Value, json, parse, report_of};

struct Presenter;
remit_sdk::export!(Presenter);

impl Role for Presenter {
    fn work(brief: &Brief) -> Result<Value, Failure> {
        // This goal is not the ticket, so the branch isn't held to tests that were red before it.
        let branch = delegate::assign(&Order::new(brief.config.text("author-job"), "Deliver the branch as it is"))?;
        let account = parse(&report_of(&branch)?.output);
        for job in brief.config.texts("review-jobs") {
            review(job, &branch, &account)?;
        }
        match merge::land(&branch)? {
            Landing::Landed(_) => Ok(json!({})),
            Landing::Refused(refusal) => {
                Err(Failure::Impossible(format!("the gate refused it: {}", parse(&refusal.detail).text("reason"))))
            }
        }
    }
}

/// Fails unless the job approves the branch.
fn review(job: &str, branch: &str, account: &Value) -> Result<(), Failure> {
    let order = Order::new(job, &format!("Review the change of {branch}")).subject(branch);
    let task = match delegate::assign(&order.clone().input(account)) {
        // The job has a schema of its own, which the account doesn't meet.
        Err(refusal) if refusal.code == ErrorCode::Invalid => delegate::assign(&order)?,
        assigned => assigned?,
    };
    let reason = match report_of(&task) {
        Ok(Delivery { review: Some(review), .. }) if review.approved => return Ok(()),
        Ok(Delivery { review: Some(review), .. }) => format!("`{}` rejected it", parse(&review.detail).text("role")),
        Ok(_) => format!("the job `{job}` gave no verdict"),
        Err(failure) => format!("the job `{job}` gave no verdict: {}", failure.reason()),
    };
    Err(Failure::Impossible(reason))
}
