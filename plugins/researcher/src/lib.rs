//! `researcher`: uses a model to find a ticket's cause, answer a question about items, or rule on facts. It only reads.

mod research;

use remit_sdk::{Brief, Failure, Role, Value};

struct Researcher;
remit_sdk::export!(Researcher);

impl Role for Researcher {
    fn work(brief: &Brief) -> Result<Value, Failure> {
        research::research(brief, [])
    }
}
