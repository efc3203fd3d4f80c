//! `coder`: uses a model to edit a draft and run its tests.

use remit_sdk::{Brief, Conversation, Failure, Role, Value, toolkit};

struct Coder;
remit_sdk::export!(Coder);

impl Role for Coder {
    fn work(brief: &Brief) -> Result<Value, Failure> {
        Conversation::new(brief, include_str!("../prompt.md"))
            .with(toolkit::read())
            .with(toolkit::extras())
            .with(toolkit::write())
            .with(toolkit::modes())
            .with(toolkit::exec())
            .with(toolkit::escalate())
            .with_mail()
            .run()
    }
}
