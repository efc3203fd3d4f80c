//! What `remit review` found, with its comments placed on the lines of the branch.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use remit_core::checks::{CommandResult, TestState};
use remit_core::journal::{Header, Record, ReviewedBranch};
use remit_core::ledger::{Comment, Review};
use remit_core::types::{ObjectId, json, text};
use remit_store::journal::{Reader, Select};
use remit_store::storage::RunRef;
use remit_store::workspace::{FileDiff, Workspace};
use serde::Serialize;
use serde_json::{Value, json};

use super::History;

/// How much of a failing check's output is shown.
const OUTPUT_LINES: usize = 20;

/// A comment, at the place that it has in the branch's last commit.
#[derive(Serialize)]
pub struct PlacedComment<'a> {
    pub path: String,
    pub line: u32,
    /// Whether the branch removes the line. `line` is then where it was.
    pub removed: bool,
    pub code: &'a str,
    pub text: &'a str,
}

/// One verifier's verdict on the branch.
pub struct Finding<'a> {
    pub review: &'a Review,
    pub comments: Vec<PlacedComment<'a>>,
}

/// Verifiers see the branch merged with its base, in which a line may have another number than in the branch itself.
pub fn findings<'a>(header: &Header, history: &'a History, workspace: &Workspace) -> Result<Vec<Finding<'a>>> {
    let has_comments = history.reviews.iter().any(|review| !review.comments.is_empty());
    let to_branch = |from: Option<ObjectId>| match from.zip(header.reviewed.as_ref()) {
        // The branch's own commits stay in the user's repository, which an imported run doesn't have.
        Some((from, branch)) if has_comments && workspace.tree_of(branch.commit).is_ok() => {
            workspace.readable_hunks(workspace.tree_of(from)?, workspace.tree_of(branch.commit)?)
        }
        _ => Ok(Vec::new()),
    };
    let from_base = to_branch(Some(header.info.base))?;
    let from_merged = to_branch(header.info.draft.as_ref().map(|draft| draft.commit))?;
    let finding = |review: &'a Review| {
        let place = |comment: &'a Comment| place(comment, if comment.on_base { &from_base } else { &from_merged });
        Finding { review, comments: review.comments.iter().map(place).collect() }
    };
    Ok(history.reviews.iter().map(finding).collect())
}

/// Follows a comment's line through a diff. A line that the diff removes is placed on the last one before it that stays.
fn place<'a>(comment: &'a Comment, diff: &[FileDiff]) -> PlacedComment<'a> {
    let Comment { path, line, code, text, .. } = comment;
    let mut placed = PlacedComment { path: path.clone(), line: *line, removed: false, code, text };
    let Some(file) = diff.iter().find(|file| file.old_path.as_ref() == Some(path)) else { return placed };
    placed.path = file.new_path.clone().unwrap_or(placed.path);
    let mut shift = 0;
    for diff_line in file.hunks.iter().flatten() {
        match (diff_line.old_number, diff_line.new_number) {
            (Some(old), _) if old > *line => break,
            (Some(old), new) => {
                shift -= i64::from(new.is_none());
                if old == *line {
                    placed.removed = new.is_none() && comment.on_base;
                    break;
                }
            }
            (None, _) => shift += 1,
        }
    }
    placed.line = u32::try_from(i64::from(*line) + shift).unwrap_or(1).max(1);
    placed
}

/// The runs of one check during a review.
struct CheckRuns {
    /// The tree of the first run.
    base: Option<ObjectId>,
    red_on_base: BTreeSet<String>,
    failure: Option<Failure>,
}

/// A run on the branch's code in which something is red that isn't on the base.
struct Failure {
    tree: Option<ObjectId>,
    output: String,
    /// Whether it no longer counts if the same tree then passes. A test that ran and failed still does.
    is_provisional: bool,
}

impl CheckRuns {
    /// Keeps the last failure of the first tree that has one.
    fn add(&mut self, tree: Option<ObjectId>, result: CommandResult) {
        if tree == self.base {
            self.red_on_base.extend(result.with_state(TestState::is_red).cloned());
            return;
        }
        if self.failure.as_ref().is_some_and(|failure| failure.tree != tree) {
            return;
        }
        let is_new = |test: &String| !self.red_on_base.contains(test);
        if result.with_state(TestState::is_red).any(is_new) {
            let is_provisional = !result.with_state(|state| state == TestState::Failed).any(is_new);
            self.failure = Some(Failure { tree, output: result.text, is_provisional });
        } else {
            self.failure.take_if(|failure| failure.is_provisional);
        }
    }
}

/// The end of what each check printed, if a test fails on the branch's code that didn't on the base.
pub fn failing_output(stored: &RunRef) -> Result<Vec<String>> {
    let mut checks: BTreeMap<String, CheckRuns> = BTreeMap::new();
    Reader::open(stored)?.read(Select::AllButNotes, &[], |entry| {
        match entry.record {
            Record::Checked { name, tree, without_fix: false, result, .. } => {
                let first = CheckRuns { base: tree, red_on_base: BTreeSet::new(), failure: None };
                checks.entry(name).or_insert(first).add(tree, *result);
            }
            // What failed so far may only have lacked the branch's dependencies.
            Record::Setup(_) => {
                for failure in checks.values_mut().filter_map(|runs| runs.failure.as_mut()) {
                    failure.is_provisional = true;
                }
            }
            _ => {}
        }
        Ok(())
    })?;
    let describe = |(name, runs): (String, CheckRuns)| {
        let output = runs.failure?.output;
        let lines: Vec<_> = output.trim_end().lines().map(|line| format!("\n  | {}", text::clip(line, 200))).collect();
        Some(format!("The output of `{name}` ends:{}\n", lines[lines.len().saturating_sub(OUTPUT_LINES)..].concat()))
    };
    Ok(checks.into_iter().filter_map(describe).collect())
}

/// The `review` field of a run's JSON, or `None` if the run is no review.
pub fn json(header: &Header, history: &History, workspace: impl Fn() -> Result<Workspace>) -> Result<Option<Value>> {
    let Some(ReviewedBranch { name, commit, base_name, .. }) = &header.reviewed else { return Ok(None) };
    let describe = |Finding { review, comments }| {
        let mut verdict = json::value(&review.verdict);
        verdict["role"] = json!(review.role);
        verdict["component"] = json!(review.digest);
        verdict["comments"] = json::value(comments);
        verdict
    };
    let verdicts: Vec<_> = findings(header, history, &workspace()?)?.into_iter().map(describe).collect();
    Ok(Some(json!({
        "ref": name,
        "commit": commit,
        "base": base_name,
        "base_commit": header.info.base,
        "verdicts": verdicts,
    })))
}

#[cfg(test)]
mod tests {
    use remit_store::workspace::DiffLine;

    use super::*;

    #[test]
    fn a_comment_follows_its_line_through_a_diff() {
        // Two lines are added after the first, and the fourth is removed.
        let numbers = [(1, 1), (0, 2), (0, 3), (2, 4), (3, 5), (4, 0), (5, 6)];
        let number = |number: u32| (number > 0).then_some(number);
        let line = |(old, new)| DiffLine { old_number: number(old), new_number: number(new), text: String::new() };
        let file =
            FileDiff { old_path: Some("a".into()), new_path: Some("b".into()), hunks: vec![numbers.map(line).into()] };
        for (line, expected) in [(1, (1, false)), (2, (4, false)), (4, (5, true)), (5, (6, false)), (40, (41, false))] {
            let comment = Comment { path: "a".into(), line, on_base: true, code: String::new(), text: String::new() };
            let placed = place(&comment, std::slice::from_ref(&file));
            assert_eq!((placed.path.as_str(), (placed.line, placed.removed)), ("b", expected), "line {line}");
        }
    }
}
