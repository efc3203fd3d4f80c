//! What `remit review` found, with its comments placed on the lines of the branch.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use remit_core::checks::TestState;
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

/// The end of what each check printed, if a test fails on the branch's code that didn't on the base.
pub fn failing_output(stored: &RunRef) -> Result<Vec<String>> {
    let mut red_on_base: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    let mut outputs: BTreeMap<String, (Option<ObjectId>, String)> = BTreeMap::new();
    Reader::open(stored)?.read(Select::AllButNotes, &[], |entry| {
        if let Record::Checked { name, tree, without_fix: false, result, .. } = entry.record {
            let red: BTreeSet<_> = result.with_state(TestState::is_red).cloned().collect();
            // A check's first result is the base's.
            if !red.is_subset(red_on_base.entry(name.clone()).or_insert_with(|| red.clone())) {
                outputs.entry(name).or_insert((tree, result.text));
            } else if outputs.get(&name).is_some_and(|(failed_on, _)| *failed_on == tree) {
                // The failure was by chance, or came before the branch's dependencies were installed.
                outputs.remove(&name);
            }
        }
        Ok(())
    })?;
    let describe = |(name, (_, output)): (String, (_, String))| {
        let lines: Vec<_> = output.trim_end().lines().map(|line| format!("\n  | {}", text::clip(line, 200))).collect();
        format!("The output of `{name}` ends:{}\n", lines[lines.len().saturating_sub(OUTPUT_LINES)..].concat())
    };
    Ok(outputs.into_iter().map(describe).collect())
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
