//! `mail`, `board` and `escalate`.

use serde_json::json;

use super::{fields, owned};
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
    let schema = fields(&[
        ("reply_to", "string", "The request's id."),
        ("payload", "object", "Your answer; on the topic `note`, {\"text\": …}."),
    ]);
    [Tool::new("answer_mail", "Answer a request that a teammate sent you.", schema, |arguments| {
        post::respond(arguments.text("reply_to"), &arguments["payload"].to_string()).map(|_| "sent").into()
    })]
}

pub fn board<'a>() -> [Tool<'a>; 2] {
    [
        Tool::new("plan", "Show every task of the team, its holder and its state.", fields(&[]), |_| {
            Ok(shared::plan()).into()
        }),
        Tool::new(
            "claim",
            "Take an item that no other task has. Your result must then cover it.",
            fields(&[("item", "string", "Its name.")]),
            |arguments| {
                shared::claim(arguments.text("item"))
                    .map(|won| if won { "it is yours" } else { "another task has it" })
                    .into()
            },
        ),
    ]
}

pub fn escalate<'a>() -> [Tool<'a>; 1] {
    let about = "Put a question to the owner of a decision, and wait. This may stop the whole team until a person answers, so use it only \
        where the answer can't be found and a wrong guess would waste the work.";
    let schema = fields(&[
        ("decision", "string", "facts, feasibility, acceptance or escalation."),
        ("question", "string", "Complete in itself."),
        ("choices?", "string[]", "The answers that you can act on."),
        ("evidence?", "evidence[]", "What bears on it."),
    ]);
    [Tool::new("escalate", about, schema, |arguments| {
        let ruling = owner::escalate(
            arguments.text("decision"),
            arguments.text("question"),
            &owned(arguments, "choices"),
            &owned(arguments, "evidence"),
        );
        ruling.map(|ruling| json!({ "by": ruling.by, "choice": ruling.choice, "reason": ruling.reason })).into()
    })]
}
