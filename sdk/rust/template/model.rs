//! A role that a model drives. Giving the model a tool also makes the component import that tool.

use remit_sdk::{Brief, Conversation, Failure, Role, Value, toolkit};

struct Model;
remit_sdk::export!(Model);

impl Role for Model {
    fn work(brief: &Brief) -> Result<Value, Failure> {
        Conversation::new(brief, include_str!("prompt.md"))
            .with(toolkit::read())
            .with(toolkit::write()) // only: coder
            .with(toolkit::exec()) // only: coder
            .with(toolkit::eval()) // only: verifier
            .with_verdict() // only: verifier
            .run()
    }
}
