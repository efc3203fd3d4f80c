//! `reviewer`: uses a model to review a change against its ticket.

mod review;

use remit_sdk::{Brief, Failure, Role, Value};

struct Reviewer;
remit_sdk::export!(Reviewer);

impl Role for Reviewer {
    fn work(brief: &Brief) -> Result<Value, Failure> {
        review::review(brief, [])
    }
}
