//! `maintainer`: a `reviewer` that can also put a question to the owner of a decision.

#[path = "../../reviewer/src/review.rs"]
mod review;

use remit_sdk::{Brief, Failure, Role, Value, toolkit};

struct Maintainer;
remit_sdk::export!(Maintainer);

impl Role for Maintainer {
    fn work(brief: &Brief) -> Result<Value, Failure> {
        review::review(brief, toolkit::escalate())
    }
}
