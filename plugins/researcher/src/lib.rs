//! `researcher`: uses a model to find a ticket's cause, answer a question about items, or rule on facts. It only reads.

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
