//! Separates what the ledger decided from the words in which it said so.
//!
//! Replay compares only the decisions, so rewording a message doesn't break a stored run.

use std::collections::{HashMap, VecDeque};

use serde_json::{Value, json};

use super::endings::REASON_IN_GAP_CHARACTERS;
use super::mail::HOST;
use super::{Brief, Ledger, Note, RecordedBrief, Task};
use crate::types::{self, Reason, TaskId, ToolError, text};

impl Ledger {
    /// A note as JSON, with null in place of each sentence that the host wrote.
    pub fn decisions_in_note(&self, note: &Note) -> Value {
        // The note may come from a journal, and name a task that this ledger doesn't have.
        let find = |id: TaskId| self.tasks.get(id.index());
        let is_judge = |id| find(id).is_some_and(Task::is_judge);
        let has_change = |id| find(id).is_some_and(|task| task.delivered_change().is_some());
        let sentences: &[&str] = match note {
            Note::Opened { task, .. } if is_judge(*task) => &["/goal"],
            Note::Declined { .. } | Note::AttemptFailed { .. } | Note::Ended { .. } => &["/reason"],
            Note::Sent { envelope, .. } if envelope.sender == HOST => &["/envelope/payload/reason"],
            Note::Dropped { .. } => &["/what", "/why"],
            // With no change, this is the digest of the output, which depends on the wording of its gaps.
            Note::Reviewed { review } if !has_change(review.subject) => &["/review/subject_digest"],
            Note::Refused { .. } => &["/refused/reason"],
            Note::Asked { question, .. } if question.asked_by.is_none() => &["/question/text"],
            Note::Over { .. } => {
                &["/outcome/reason", "/outcome/published/new_branch_because", "/outcome/output/items/*/gap"]
            }
            _ => &[],
        };
        with_nulls_at(types::json::value(note), sentences)
    }

    /// The answer to the named call, with null in place of each sentence that the host wrote.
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
            "consent.ask" => &["/refused"],
            "merge.land" => &["/refused/reason"],
            "mail.receive" if value["sender"] == HOST => &["/payload/reason"],
            "board.plan" => &["/tasks/*/goal"],
            _ => &[],
        };
        json!({ "answered": with_nulls_at(value, sentences) })
    }
}

/// Replaces whatever these JSON pointers lead to with null. In a pointer, `*` stands for any key or index.
fn with_nulls_at(mut value: Value, pointers: &[&str]) -> Value {
    for pointer in pointers {
        let path: Vec<_> = pointer.split('/').skip(1).collect();
        set_null(&mut value, &path);
    }
    value
}

fn set_null(value: &mut Value, path: &[&str]) {
    match (path, value) {
        ([], value) => *value = Value::Null,
        (["*", rest @ ..], Value::Array(elements)) => {
            for element in elements {
                set_null(element, rest);
            }
        }
        (["*", rest @ ..], Value::Object(fields)) => {
            for field in fields.values_mut() {
                set_null(field, rest);
            }
        }
        ([key, rest @ ..], value) => {
            if let Some(field) = value.get_mut(key) {
                set_null(field, rest);
            }
        }
    }
}

/// Rebuilds the briefs of a run that was recorded under the first version of the rules, whose journal has none.
///
/// Each sentence that the host writes in a brief has appeared in a note before. So comparing the journal's notes with
/// those that this release makes from the same events shows how each sentence was worded in that run.
#[derive(Default)]
pub struct OldWording {
    /// The sentences of the journal's notes that the ledger has not made again yet, in order.
    pending: VecDeque<String>,
    /// Maps this release's wording of a sentence to the journal's, if they differ.
    old_by_new: HashMap<String, String>,
}

/// The sentence in a note that may later be copied into a brief.
fn sentence_in(note: &Note) -> Option<String> {
    match note {
        Note::AttemptFailed { reason, .. } | Note::Ended { reason, .. } => Some(reason.to_string()),
        Note::Refused { refused, .. } => Some(refused.reason.to_string()),
        Note::Asked { question, .. } => Some(question.text.clone()),
        _ => None,
    }
}

impl OldWording {
    /// Call this with each of the journal's notes, in order, before the events are applied again.
    pub fn add_recorded_note(&mut self, note: &Note) {
        if let Some(sentence) = sentence_in(note) {
            self.pending.push_back(sentence);
        }
    }

    /// Call this with each note that the ledger makes as the events are applied again.
    pub fn add_replayed_note(&mut self, note: &Note) {
        let Some(new) = sentence_in(note) else { return };
        let Some(old) = self.pending.pop_front() else { return };
        if new == old {
            self.old_by_new.remove(&new);
        } else {
            self.old_by_new.insert(new, old);
        }
    }

    /// What a brief said when the run was recorded.
    pub fn recorded_brief(&self, brief: &Brief) -> RecordedBrief {
        let mut recorded = brief.to_record();
        if self.old_by_new.is_empty() {
            return recorded;
        }
        let facts = &mut recorded.context;
        for attempt in &mut facts.attempts {
            if let Some(failure) = &mut attempt.failure {
                self.restore_reason(failure);
            }
        }
        for earlier in &mut facts.after {
            self.restore_gaps(&mut earlier.output);
        }
        if let Some(subject) = &mut facts.subject {
            self.restore_gaps(&mut subject.output);
        }
        if let Some(revision) = &mut facts.revision {
            if let Some(failure) = &mut revision.failure {
                self.restore_reason(failure);
            }
            if let Some(refusal) = &mut revision.refusal {
                self.restore_reason(&mut refusal.reason);
            }
            self.restore_gaps(&mut revision.output);
        }
        if let Some(question) = &mut facts.question
            && let Some(old) = self.old_by_new.get(&question.text)
        {
            question.text.clone_from(old);
        }
        recorded
    }

    fn restore_reason(&self, reason: &mut Reason) {
        if let Some(old) = self.old_by_new.get(&reason.to_string()) {
            *reason = Reason::Quoted(old.clone());
        }
    }

    fn restore_gaps(&self, output: &mut Value) {
        let Some(items) = output.get_mut("items").and_then(Value::as_object_mut) else { return };
        for result in items.values_mut() {
            if let Some(Value::String(gap)) = result.get_mut("gap")
                && let Some(old) = self.old_gap(gap)
            {
                *gap = old;
            }
        }
    }

    /// A gap ends by quoting the reason why its task ended. Returns the gap with that reason in its old wording.
    fn old_gap(&self, gap: &str) -> Option<String> {
        let quote = |reason: &str| text::clip(reason, REASON_IN_GAP_CHARACTERS);
        let candidates = self.old_by_new.iter().filter_map(|(new, old)| {
            let start = gap.strip_suffix(&quote(new))?;
            Some(format!("{start}{}", quote(old)))
        });
        // If several match, take the least, so that the result doesn't depend on the order of the hash map.
        candidates.min()
    }
}
