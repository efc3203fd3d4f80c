//! `mail`, `board` and `escalate`.

use serde_json::json;

use super::owned;
use super::shared::standard;
use crate::{Fields, Tool, board as shared, citations, escalate as owner, head_and_tail, mail as post, parse};

/// The rest wait for the next turn.
const MAX_MAIL: usize = 20;

pub(crate) fn inbox() -> String {
    let told = |mail: post::Envelope| {
        let answers = mail.reply_to.map(|id| format!(" answering=\"{id}\"")).unwrap_or_default();
        let payload = head_and_tail(&citations::shorten(&parse(&mail.payload)).to_string(), 4000);
        let kind = format!("{:?}", mail.kind).trim_start_matches("Kind::").to_lowercase();
        format!(
            "\n\n<mail id=\"{}\" from=\"{}\" kind=\"{kind}\" topic=\"{}\"{answers}>\n{payload}\n</mail>",
            mail.id, mail.sender, mail.topic
        )
    };
    std::iter::from_fn(|| post::receive(Some(0)).ok().flatten()).take(MAX_MAIL).map(told).collect()
}

pub(crate) fn mail<'a>() -> [Tool<'a>; 1] {
    [standard("answer_mail", |arguments| {
        post::respond(arguments.text("reply_to"), &arguments["payload"].to_string()).map(|_| "sent")
    })]
}

pub fn board<'a>() -> [Tool<'a>; 2] {
    [
        standard("plan", |_| Ok(shared::plan())),
        standard("claim", |arguments| {
            shared::claim(arguments.text("item")).map(|won| if won { "it is yours" } else { "another task has it" })
        }),
    ]
}

pub fn escalate<'a>() -> [Tool<'a>; 1] {
    [standard("escalate", |arguments| {
        let ruling = owner::escalate(
            arguments.text("decision"),
            arguments.text("question"),
            &owned(arguments, "choices"),
            &owned(arguments, "evidence"),
        );
        ruling.map(|ruling| json!({ "by": ruling.by, "choice": ruling.choice, "reason": ruling.reason }))
    })]
}
