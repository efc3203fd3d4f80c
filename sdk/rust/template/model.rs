//! A role that a model drives. Giving the model a tool also makes the component import that tool.

use remit_sdk::{Brief, Conversation, Failure, Role, Value, toolkit};

struct Model;
remit_sdk::export!(Model);

impl Role for Model {
    fn work(brief: &Brief) -> Result<Value, Failure> {
        Conversation::new(brief, include_str!("prompt.md"))
            .with(toolkit::read()) // with: read
            .with(toolkit::extras()) // with: read
            .with(toolkit::write()) // with: write
            .with(toolkit::modes()) // with: write
            .with(toolkit::exec()) // with: exec
            .with(toolkit::eval()) // with: eval
            .with_verdict() // with: verdict
            .run()
    }
}
