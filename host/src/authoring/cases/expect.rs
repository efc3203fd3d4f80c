//! Compares a case that has been run with what it expects.

use anyhow::Result;
use remit_core::history::Attempt;
use remit_core::ledger::{Review, Status, Verdict};
use remit_core::types::{json, text};
use serde_json::Value;

use super::{Case, Decision, Trial};

/// How much of an output or a message is quoted in a failure.
const MAX_QUOTED_BYTES: usize = 2000;
/// An SDK that catches a crash reports it as a failure whose reason starts with this.
const CRASH_MARK: &str = "it crashed: ";

impl Decision {
    pub fn of(review: &Review) -> Self {
        if review.is_approval() { Self::Approved } else { Self::Rejected }
    }
}

impl Case {
    /// Returns each way in which the case failed, so none if it passed.
    pub fn failures(&self, trial: &Trial) -> Result<Vec<String>> {
        let task = trial.task();
        let Some(ending) = &task.ending else {
            let questions = trial.history.questions().map(|question| format!(": {}", question.text));
            return Ok(vec![format!("it waits for a person{}", questions.collect::<String>())]);
        };
        let (status, reason) = match &trial.history.outcome {
            Some(outcome) if trial.is_lead => (outcome.status, outcome.reason.to_string()),
            _ => (ending.status, ending.reason.to_string()),
        };
        let review = trial.review();
        let verdict = json::value(review.map(|review| &review.verdict));
        let comments = review.iter().flat_map(|review| &review.comments).map(|comment| comment.text.as_str());
        let all_text = [json::strings(&task.output), json::strings(&verdict), comments.collect(), vec![&reason]];
        let all_text = all_text.concat().join(" | ");
        let answer = match review.map(|review| &review.verdict) {
            Some(Verdict::Approved { reason }) => format!("it approved: {reason}"),
            Some(Verdict::Rejected { failing_check, .. }) => format!("it rejected: {failing_check}"),
            None if reason.is_empty() => {
                format!("it returned {}", text::head_and_tail(&task.output.to_string(), MAX_QUOTED_BYTES))
            }
            None => reason.clone(),
        };

        // The host fails a role that crashes, exceeds a limit, returns the wrong shape or leaves required work undone.
        // That fails the case too, unless the case expects that very reason.
        let expect = &self.keys.expect;
        let has_crashed =
            |attempt: &Attempt| attempt.failure.as_ref().is_some_and(|why| why.to_string().starts_with(CRASH_MARK));
        let chose_to_fail = task.gave_up && !task.attempts.last().is_some_and(has_crashed);
        let failed_by_host = ending.status == Status::Failed && !chose_to_fail && !task.attempts.is_empty();
        let failed_unexpectedly = failed_by_host && expect.says.as_ref().is_none_or(|text| !reason.contains(text));
        if failed_unexpectedly && status == Status::Failed {
            return Ok([reason].into_iter().chain(self.missing_reply(trial)).collect());
        }

        let mut failures = Vec::new();
        let mut fail = |key: &str, message: String| failures.push(self.failure_at(&["expect", key], &message));
        if let Some(expected) = expect.status.filter(|expected| *expected != status) {
            fail("status", format!("it ended {status}, not {expected}: {answer}"));
        }
        if let Some(expected) = expect.verdict.filter(|expected| Some(*expected) != review.map(Decision::of)) {
            fail("verdict", format!("the change was not {expected}; {answer}"));
        }
        if let Some(expected) = expect.says.as_ref().filter(|expected| !all_text.contains(*expected)) {
            fail("says", format!("it did not say {expected:?}; {answer}"));
        }
        if let Some(expected) = expect.output.as_ref().filter(|expected| !has_fields(&task.output, expected)) {
            let output = text::head_and_tail(&task.output.to_string(), MAX_QUOTED_BYTES);
            fail("output", format!("its output doesn't have {expected}, but is {output}"));
        }
        if let Some(expected) = expect.printed.as_ref().filter(|expected| !trial.printed.contains(*expected)) {
            fail("printed", format!("it did not print {expected:?}"));
        }
        if let Some(expected) = &expect.mail {
            let sent = trial.history.envelopes.iter().filter(|(_, envelope, _)| envelope.sender == task.id.to_string());
            let payloads: Value = sent.map(|(_, envelope, _)| Value::clone(&envelope.payload)).collect();
            if !json::strings(&payloads).iter().any(|text| text.contains(expected)) {
                fail("mail", format!("it sent no mail with {expected:?}, but {payloads}"));
            }
        }
        if let Some(mut expected) = expect.comments.clone() {
            let comments = review.iter().flat_map(|review| &review.comments);
            let mut places: Vec<_> = comments.map(|comment| format!("{}:{}", comment.path, comment.line)).collect();
            places.sort();
            expected.sort();
            if places != expected {
                fail("comments", format!("its comments are on {places:?}, not {expected:?}"));
            }
        }
        failures.extend(self.compare_requests(trial));
        failures.extend(self.compare_files(trial)?);
        if !failures.is_empty() {
            failures.extend(self.missing_reply(trial));
        }
        Ok(failures)
    }

    /// Says where the case expects what didn't happen.
    fn failure_at(&self, key: &[&str], message: &str) -> String {
        match self.source.place_of(key).filter(|_| self.name == self.source.name) {
            Some(place) => format!("{place}: {message}"),
            None => message.to_owned(),
        }
    }

    /// Looks for each reply's `saw` in the request that it answered.
    fn compare_requests(&self, trial: &Trial) -> Vec<String> {
        let mut failures = Vec::new();
        for (index, reply) in self.keys.replies.iter().flatten().enumerate() {
            let Some(expected) = &reply.saw else { continue };
            let message = match trial.requests.get(index) {
                Some(request) if json::strings(request).iter().any(|text| text.contains(expected)) => continue,
                Some(request) => {
                    format!("the model had not seen {expected:?}. It was last told:\n{}", last_message(request))
                }
                None => "the model was never asked for this reply".to_owned(),
            };
            failures.push(self.failure_at(&["replies", &index.to_string(), "saw"], &message));
        }
        failures
    }

    /// Describes the request that came after the last reply. It often says what was wrong with that reply.
    fn missing_reply(&self, trial: &Trial) -> Option<String> {
        let count = self.keys.replies.as_ref().map_or(0, Vec::len);
        let told = last_message(trial.requests.get(count)?);
        let message = format!("the model needs one more of [[replies]]. It was last told:\n{told}");
        Some(self.failure_at(&["replies", &count.saturating_sub(1).to_string()], &message))
    }

    /// Looks for the expected text in the task's draft or, if it has none, in what the run landed.
    fn compare_files(&self, trial: &Trial) -> Result<Vec<String>> {
        let workspace = &trial.workspace;
        let commit = trial.task().change.as_ref().map(|change| change.commit).or(trial.history.head());
        let tree = commit.map(|commit| workspace.tree_of(commit)).transpose()?;
        let mut failures = Vec::new();
        for (path, expected) in &self.keys.expect.files {
            let entry = tree.map(|tree| workspace.entry(tree, path.as_str())).transpose()?.flatten();
            // A file that doesn't exist is treated as empty.
            let content = entry.map(|entry| workspace.blob(entry.object)).transpose()?.unwrap_or_default();
            if !String::from_utf8_lossy(&content).contains(expected) {
                let message = format!("`{path}` in its draft doesn't contain {expected:?}");
                failures.push(self.failure_at(&["expect", "files", path.as_str()], &message));
            }
        }
        Ok(failures)
    }
}

fn last_message(request: &Value) -> String {
    let last = request["messages"].as_array().and_then(|messages| messages.last());
    let last = last.map(|message| json::strings(&message["content"]).concat()).unwrap_or_default();
    text::head_and_tail(&last, MAX_QUOTED_BYTES)
}

/// Whether `value` is `expected`, apart from fields of objects that `expected` doesn't have.
fn has_fields(value: &Value, expected: &Value) -> bool {
    match (value, expected) {
        (Value::Object(_), Value::Object(fields)) => fields.iter().all(|(key, field)| has_fields(&value[key], field)),
        (Value::Array(values), Value::Array(expected)) => {
            values.len() == expected.len() && values.iter().zip(expected).all(|(value, one)| has_fields(value, one))
        }
        // One language writes 1.0 where another writes 1.
        (Value::Number(number), Value::Number(expected)) => number.as_f64() == expected.as_f64(),
        _ => value == expected,
    }
}
