//! Writes what a review found as SARIF 2.1.0. A review that ran, and did not pass, always has a result.

use anyhow::Result;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use remit_core::journal::Header;
use remit_core::ledger::Verdict;
use remit_store::workspace::Workspace;
use serde_json::{Value, json};

use super::review::{Finding, findings};
use super::{History, question, tested};

/// Each rule's id, and what it means.
const RULES: [(&str, &str); 5] = [
    ("comment", "A verifier's comment on a line"),
    ("rejected", "A verifier rejected the branch"),
    ("stopped", "The gate refused the branch, or its review could not be finished"),
    ("needs-a-person", "The branch passes only if a person allows it"),
    ("untested", "No check opened this source"),
];
const ESCAPED_IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

pub fn log(header: &Header, history: &History, workspace: &Workspace) -> Result<Value> {
    // Forges drop a result that has no location, so one about the whole branch goes on its first file.
    let first_path = header.info.draft.iter().flat_map(|draft| &draft.paths).next().map_or("", String::as_str);
    let mut results = Vec::new();
    for Finding { review, comments } in findings(header, history, workspace)? {
        let role = &review.role;
        if let Verdict::Rejected { failing_check, what_would_settle_it, .. } = &review.verdict {
            let (path, line) = comments.first().map_or((first_path, 1), |comment| (&comment.path, comment.line));
            let text =
                format!("{role} rejects the branch: {failing_check}\nWhat would settle it: {what_would_settle_it}");
            results.push(result("rejected", "error", &text, path, line));
        }
        for comment in &comments {
            let removed =
                if comment.removed { format!("\nThe removed line: {}", comment.code.trim()) } else { String::new() };
            let level = if review.is_approval() { "note" } else { "error" };
            results.push(result(
                "comment",
                level,
                &format!("{role}: {}{removed}", comment.text),
                &comment.path,
                comment.line,
            ));
        }
    }
    for open in history.questions() {
        results.push(result(
            "needs-a-person",
            "warning",
            &question::text(header, open, crate::Place::HERE),
            first_path,
            1,
        ));
    }
    let is_explained =
        history.questions().next().is_some() || history.reviews.iter().any(|review| !review.is_approval());
    if !is_explained && !history.outcome.as_ref().is_some_and(|outcome| outcome.status.is_success()) {
        let reason =
            history.outcome.as_ref().map_or("the review was not finished".into(), |outcome| outcome.reason.to_string());
        results.push(result("stopped", "error", &reason, first_path, 1));
    }
    if let Some(untested) = history.tested(header).and_then(|tested| tested.untested) {
        let warning = tested::warning(&untested);
        results.extend(untested.paths.iter().map(|path| result("untested", "warning", &warning, path, 1)));
    }

    let mut log = log_of(history.outcome.is_some() || is_explained, results);
    log["runs"][0]["properties"] = json!({ "run": header.info.run });
    Ok(log)
}

/// The log of a review that could not be made.
pub fn unfinished() -> Value {
    log_of(false, Vec::new())
}

fn log_of(was_finished: bool, results: Vec<Value>) -> Value {
    let rules = RULES.map(|(id, about)| json!({ "id": id, "shortDescription": { "text": about } }));
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": { "name": "Remit", "version": env!("CARGO_PKG_VERSION"), "rules": rules } },
            "invocations": [{ "executionSuccessful": was_finished }],
            "results": results,
        }],
    })
}

fn result(rule: &str, level: &str, text: &str, path: &str, line: u32) -> Value {
    // In a message, `{0}` is a placeholder and `[text](target)` is a link.
    let text = text.replace('{', "{{").replace('}', "}}").replace("](", "] (");
    let uri = utf8_percent_encode(path, ESCAPED_IN_PATH).to_string();
    json!({
        "ruleId": rule,
        "level": level,
        "message": { "text": text },
        "locations": [{ "physicalLocation": { "artifactLocation": { "uri": uri }, "region": { "startLine": line } } }],
    })
}
