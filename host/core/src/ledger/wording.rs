//! Telling what the ledger decided from how it put it, so that rewording a message breaks no stored run.

use std::collections::{HashMap, VecDeque};

use serde_json::{Value, json};

use super::{Brief, Ledger, Note, RecordedBrief};
use crate::types::{Reason, ToolError, json as to, text};

impl Ledger {
    /// A note without the sentences that the host wrote.
    pub fn decisions_in_note(&self, note: &Note) -> Value {
        let is_ruling =
            |id: &crate::types::TaskId| self.tasks.get(id.index()).is_some_and(|task| task.dispute.is_some());
        let has_change =
            |id: crate::types::TaskId| self.tasks.get(id.index()).is_some_and(|task| task.delivered_change().is_some());
        let sentences: &[&str] = match note {
            Note::Opened { task, .. } if is_ruling(task) => &["/goal"],
            Note::Declined { .. } | Note::AttemptFailed { .. } | Note::Ended { .. } => &["/reason"],
            Note::Sent { envelope, .. } if envelope.sender == super::mail::HOST => &["/envelope/payload/reason"],
            Note::Dropped { .. } => &["/what", "/why"],
            // The digest of an output covers the words of its gaps.
            Note::Reviewed { review } if !has_change(review.subject) => &["/review/subject_digest"],
            Note::Refused { .. } => &["/refused/reason"],
            Note::Asked { question, .. } if question.asked_by.is_none() => &["/question/text"],
            Note::Over { .. } => &["/outcome/reason", "/outcome/output/items/*/gap"],
            _ => &[],
        };
        without(to::value(note), sentences)
    }

    /// The answer to the call of this name, without the sentences that the host wrote.
    pub fn decisions_in_answer(call: &str, answer: &Result<Value, ToolError>) -> Value {
        let value = match answer {
            Ok(value) => value.clone(),
            Err(refusal) => return json!({ "refused": refusal.code }),
        };
        let sentences: &[&str] = match call {
            "delegate.wait" => &[
                "/report/outcome/Err/reason",
                "/report/outcome/Ok/items/*/gap",
                "/report/detail/declined/*",
                "/report/review/subject_digest",
            ],
            "merge.land" => &["/refused/reason"],
            "mail.receive" if value["sender"] == super::mail::HOST => &["/payload/reason"],
            "board.plan" => &["/tasks/*/goal"],
            _ => &[],
        };
        json!({ "answered": without(value, sentences) })
    }
}

/// Blanks what these JSON pointers lead to, where `*` is any key or index.
fn without(mut value: Value, pointers: &[&str]) -> Value {
    fn blank(value: &mut Value, path: &[&str]) {
        match (path, value) {
            ([], value) => *value = Value::Null,
            (["*", rest @ ..], Value::Array(values)) => values.iter_mut().for_each(|value| blank(value, rest)),
            (["*", rest @ ..], Value::Object(fields)) => fields.values_mut().for_each(|value| blank(value, rest)),
            ([key, rest @ ..], value) => value.get_mut(key).into_iter().for_each(|value| blank(value, rest)),
        }
    }
    for pointer in pointers {
        blank(&mut value, &pointer.split('/').skip(1).collect::<Vec<_>>());
    }
    value
}

/// A journal under the first rules holds no briefs. But each of the host's sentences in a brief was in a note
/// first, so the notes say how it was put then.
#[derive(Default)]
pub struct OldWording {
    /// The journal's sentences that the ledger has yet to come to again.
    ahead: VecDeque<String>,
    /// From today's words to the journal's, where they differ.
    changed: HashMap<String, String>,
}

fn sentence(note: &Note) -> Option<String> {
    match note {
        Note::AttemptFailed { reason, .. } | Note::Ended { reason, .. } => Some(reason.to_string()),
        Note::Refused { refused, .. } => Some(refused.reason.to_string()),
        Note::Asked { question, .. } => Some(question.text.clone()),
        _ => None,
    }
}

impl OldWording {
    /// Takes each of the journal's notes, in order, before the ledger is run again.
    pub fn recorded(&mut self, note: &Note) {
        self.ahead.extend(sentence(note));
    }

    /// Takes each note as the ledger makes it again.
    pub fn remade(&mut self, note: &Note) {
        let Some((now, then)) = sentence(note).and_then(|now| Some((now, self.ahead.pop_front()?))) else { return };
        if now == then {
            self.changed.remove(&now);
        } else {
            self.changed.insert(now, then);
        }
    }

    /// What a brief said when the run was recorded.
    pub fn recorded_brief(&self, brief: &Brief) -> RecordedBrief {
        let mut recorded = brief.to_record();
        if self.changed.is_empty() {
            return recorded;
        }
        let facts = &mut recorded.context;
        let mut reasons: Vec<_> = facts.attempts.iter_mut().filter_map(|attempt| attempt.failure.as_mut()).collect();
        let mut outputs: Vec<_> = facts.after.iter_mut().map(|earlier| &mut earlier.output).collect();
        outputs.extend(facts.subject.as_mut().map(|subject| &mut subject.output));
        if let Some(revision) = &mut facts.revision {
            reasons.extend(&mut revision.failure);
            reasons.extend(revision.refusal.as_mut().map(|refusal| &mut refusal.reason));
            outputs.push(&mut revision.output);
        }
        for reason in reasons {
            if let Some(then) = self.changed.get(&reason.to_string()) {
                *reason = Reason::Quoted(then.clone());
            }
        }
        outputs.into_iter().for_each(|output| self.restore_gaps(output));
        if let Some(question) = &mut facts.question
            && let Some(then) = self.changed.get(&question.text)
        {
            question.text.clone_from(then);
        }
        recorded
    }

    /// A gap ends with the reason why its task ended.
    fn restore_gaps(&self, output: &mut Value) {
        let quoted = |reason: &String| text::clip(reason, super::endings::REASON_IN_A_GAP);
        let results =
            output.get_mut("items").and_then(Value::as_object_mut).into_iter().flat_map(|items| items.values_mut());
        for gap in results.filter_map(|result| result.get_mut("gap")) {
            let restored = |(now, then)| Some(gap.as_str()?.strip_suffix(&quoted(now))?.to_owned() + &quoted(then));
            if let Some(then) = self.changed.iter().filter_map(restored).min() {
                *gap = then.into();
            }
        }
    }
}
