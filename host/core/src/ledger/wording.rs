//! Telling what the ledger decided from how it put it, so that rewording a message breaks no stored run.

use std::collections::{HashMap, VecDeque};

use serde_json::{Value, json};

use super::{Answer, Brief, Ledger, Note, RecordedBrief};
use crate::types::{json as to, text};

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
    pub fn decisions_in_answer(call: &str, answer: &Answer) -> Value {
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

fn sentence(note: &Note) -> Option<&String> {
    match note {
        Note::AttemptFailed { reason, .. } | Note::Ended { reason, .. } => Some(reason),
        Note::Refused { refused, .. } => Some(&refused.reason),
        Note::Asked { question, .. } => Some(&question.text),
        _ => None,
    }
}

impl OldWording {
    /// Takes each of the journal's notes, in order, before the ledger is run again.
    pub fn recorded(&mut self, note: &Note) {
        self.ahead.extend(sentence(note).cloned());
    }

    /// Takes each note as the ledger makes it again.
    pub fn remade(&mut self, note: &Note) {
        let Some((now, then)) = sentence(note).and_then(|now| Some((now, self.ahead.pop_front()?))) else { return };
        if *now == then {
            self.changed.remove(now);
        } else {
            self.changed.insert(now.clone(), then);
        }
    }

    /// What a brief said when the run was recorded.
    pub fn told(&self, brief: &Brief) -> RecordedBrief {
        let mut told = brief.told();
        if !self.changed.is_empty() {
            self.put_back("", &mut told.context);
        }
        told
    }

    fn put_back(&self, key: &str, value: &mut Value) {
        match value {
            Value::Array(values) => values.iter_mut().for_each(|value| self.put_back(key, value)),
            Value::Object(fields) => fields.iter_mut().for_each(|(key, value)| self.put_back(key, value)),
            Value::String(gap) if key == "gap" => {
                let quoted = |reason| text::clip(reason, super::endings::REASON_IN_A_GAP);
                let put_back = |(now, then)| Some(gap.strip_suffix(&quoted(now))?.to_owned() + &quoted(then));
                let pairs = self.changed.iter().map(|(now, then)| (now.as_str(), then.as_str()));
                if let Some(then) = pairs.filter_map(put_back).min() {
                    *gap = then;
                }
            }
            Value::String(words) if ["failure", "reason", "text"].contains(&key) => {
                if let Some(then) = self.changed.get(words) {
                    words.clone_from(then);
                }
            }
            _ => {}
        }
    }
}
