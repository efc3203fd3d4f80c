//! `investigator`: a `researcher` that can also put a question to the owner of a decision.

#[path = "../../researcher/src/research.rs"]
mod research;

use remit_sdk::{Brief, Failure, Role, Value, toolkit};

struct Investigator;
remit_sdk::export!(Investigator);

impl Role for Investigator {
    fn work(brief: &Brief) -> Result<Value, Failure> {
        research::research(brief, toolkit::escalate())
    }
}
