//! The conversation of `researcher` and `investigator`.

use remit_sdk::{Brief, Conversation, Error, toolkit};

pub fn conversation(brief: &Brief) -> Result<Conversation<'_>, Error> {
    Ok(Conversation::new(brief, include_str!("../prompt.md"))
        .knowing("files", toolkit::overview("")?)
        .with(toolkit::read())
        .with(toolkit::extras())
        .with_mail())
}
