//! `researcher`: a model that reads, to find a ticket's cause, answer for items, or rule on facts.

use remit_sdk::{Brief, Conversation, Failure, Role, Value, toolkit};

struct Researcher;
remit_sdk::export!(Researcher);

impl Role for Researcher {
    fn work(brief: &Brief) -> Result<Value, Failure> {
        Conversation::new(brief, include_str!("../prompt.md"))
            .knowing("files", toolkit::overview("")?)
            .with(toolkit::read())
            .with_mail()
            .run()
    }
}
