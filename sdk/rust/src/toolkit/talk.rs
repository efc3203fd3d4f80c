//! A model's tools for working with the team: mail, the board, and escalating a question.

use serde_json::json;

use super::shared::standard;
use super::string_list;
use crate::mail::Kind;
use crate::{
    Fields, Tool, board as host_board, citations, escalate as host_escalate, head_and_tail, mail as host_mail, parse,
};

/// The most envelopes that a model is shown in one turn. The rest wait for the next.
const MAX_MAIL: usize = 20;

/// Takes the mail that is waiting, as text for a model.
pub(crate) fn read_mail() -> String {
    let describe = |mail: host_mail::Envelope| {
        let answers = mail.reply_to.map(|id| format!(" answering=\"{id}\"")).unwrap_or_default();
        let payload = head_and_tail(&citations::shorten(&parse(&mail.payload)).to_string(), 4000);
        let kind = match mail.kind {
            Kind::Request => "request",
            Kind::Response => "response",
            Kind::Broadcast => "broadcast",
            Kind::Unanswered => "unanswered",
            Kind::Notice => "notice",
        };
        format!(
            "\n\n<mail id=\"{}\" from=\"{}\" kind=\"{kind}\" topic=\"{}\"{answers}>\n{payload}\n</mail>",
            mail.id, mail.sender, mail.topic
        )
    };
    std::iter::from_fn(|| host_mail::receive(Some(0)).ok().flatten()).take(MAX_MAIL).map(describe).collect()
}

pub(crate) fn mail<'a>() -> [Tool<'a>; 1] {
    [standard("answer_mail", |arguments| {
        host_mail::respond(arguments.text("reply_to"), &arguments["payload"].to_string()).map(|_| "sent")
    })]
}

/// Tools to see the run's plan and claim an item. Imports `board`.
pub fn board<'a>() -> [Tool<'a>; 2] {
    [
        standard("plan", |_| Ok(host_board::plan())),
        standard("claim", |arguments| {
            host_board::claim(arguments.text("item")).map(|won| if won { "it is yours" } else { "another task has it" })
        }),
    ]
}

/// The tool that puts a question to the owner of a decision. Imports `escalate`.
pub fn escalate<'a>() -> [Tool<'a>; 1] {
    [standard("escalate", |arguments| {
        let ruling = host_escalate::escalate(
            arguments.text("decision"),
            arguments.text("question"),
            &string_list(arguments, "choices"),
            &string_list(arguments, "evidence"),
        );
        ruling.map(|ruling| json!({ "by": ruling.by, "choice": ruling.choice, "reason": ruling.reason }))
    })]
}
