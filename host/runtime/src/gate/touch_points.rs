//! Finds where a change overlaps work that has landed, in ways that a clean merge and passing tests can both miss.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use remit_core::contract::{GateCheck, GateRefusal, RefusalDetail, TouchKind, TouchPoint};
use remit_core::ledger::{ApprovedChange, Change, Landed};
use remit_core::types::{ObjectId, Reason, text};
use remit_store::workspace::{ChangedLines, Query, Workspace};

use super::Gate;
use super::checker::blob_text;

/// The most candidates of each kind that are examined for one pair of changes.
const MAX_NAMES: usize = 200;
/// If both changes add this many identical, non-trivial lines in a row, the code is a duplicate whatever it is called.
const DUPLICATE_LINES: usize = 4;
const DEFINITION_KEYWORDS: [&str; 8] = ["def", "fn", "func", "function", "class", "struct", "enum", "interface"];
const DOCUMENT_EXTENSIONS: [&str; 6] = [".md", ".rst", ".txt", ".adoc", ".mdx", ".html"];

/// One change's lines, and the tree that it made.
struct Side {
    files: Vec<ChangedLines>,
    tree: ObjectId,
}

impl Side {
    fn of(workspace: &Workspace, commit: ObjectId) -> Result<Self> {
        let (before, tree) = workspace.trees_before_and_after(commit)?;
        Ok(Self { files: workspace.changed_lines(before, tree)?, tree })
    }
}

/// The touch points between a change and `landed`, which are the commits up to `head`.
pub fn touch_points(
    workspace: &Workspace,
    change: &Change,
    head: ObjectId,
    landed: &[Landed],
) -> Result<BTreeSet<TouchPoint>> {
    let landed: Vec<_> = landed.iter().filter(|landed| !landed.paths.is_empty()).collect();
    let mut points = BTreeSet::new();
    if landed.is_empty() {
        return Ok(points);
    }
    let ours = Side::of(workspace, change.commit)?;
    let merged = workspace.merge(change.base, change.commit, head)?.tree;
    let first_after_base = landed.iter().position(|landed| landed.commit == change.base).map_or(0, |at| at + 1);
    for (index, other) in landed.iter().enumerate() {
        let task = other.task.with_context(|| format!("the landed commit {} has no task", other.commit))?.to_string();
        let mut add = |kind, name, paths, note| {
            points.insert(TouchPoint { kind, task: task.clone(), name, paths, note });
        };
        if index >= first_after_base {
            for path in other.paths.iter().filter(|path| change.read.contains(path)) {
                let note = format!("the author read `{path}`, which {task} has since changed");
                add(TouchKind::ChangedSinceRead, None, vec![path.clone()], note);
            }
        }
        // Work from before the change's base is checked too, because a revision can still use a name that it removed.
        let theirs = Side::of(workspace, other.commit)?;
        for (remover, user, who) in [(&ours, &theirs, "this change"), (&theirs, &ours, task.as_str())] {
            for (name, path) in stale_names(workspace, remover, user, merged)? {
                let note = format!("`{path}` uses `{name}`, which {who} removes");
                add(TouchKind::StaleName, Some(name), vec![path], note);
            }
        }
        for (name, paths) in duplicates(workspace, &ours, &theirs, merged)? {
            let what = name.as_ref().map_or("the same lines".to_owned(), |name| format!("`{name}`"));
            let note = format!("this change and {task} both add {what}, in {}", text::list(&paths));
            add(TouchKind::DuplicateAddition, name, paths, note);
        }
    }
    Ok(points)
}

fn words(line: &str) -> impl Iterator<Item = &str> {
    line.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

fn is_document(path: &str) -> bool {
    DOCUMENT_EXTENSIONS.iter().any(|end| path.ends_with(end))
}

/// The text of a file, or an empty string if the tree has no regular file at this path.
fn text_at(workspace: &Workspace, tree: ObjectId, path: &str) -> Result<String> {
    match workspace.entry(tree, path)? {
        Some(file) if file.mode.is_file() => blob_text(workspace, file.object),
        _ => Ok(String::new()),
    }
}

/// The name that a line defines, such as `total` in `def total(cart):`.
fn defined_name(line: &str) -> Option<&str> {
    let is_comment = line.trim_start().starts_with(['#', '/', '*', '"']);
    if is_comment {
        return None;
    }
    let first_words: Vec<_> = words(line.split('(').next()?).take(5).collect();
    let keyword = first_words.iter().position(|word| DEFINITION_KEYWORDS.contains(word))?;
    first_words.get(keyword + 1).copied()
}

/// Finds the names that `remover` removed from all of its code, but that `user` adds and the merged tree still uses.
/// Each comes with the path that uses it.
fn stale_names(workspace: &Workspace, remover: &Side, user: &Side, merged: ObjectId) -> Result<Vec<(String, String)>> {
    let code = || remover.files.iter().filter(|file| !is_document(&file.path));
    // A plain word could be prose, unless the removed line defined it.
    let looks_like_a_name =
        |word: &&str| word.len() > 2 && (word.contains('_') || word.chars().skip(1).any(char::is_uppercase));
    let removed = code()
        .flat_map(|file| &file.removed)
        .flat_map(|line| words(line).filter(looks_like_a_name).chain(defined_name(line)));
    let kept: BTreeSet<_> = code().flat_map(|file| &file.added).flat_map(|line| words(line)).collect();
    let removed: BTreeSet<_> = removed.filter(|name| !kept.contains(name)).collect();
    let used = user
        .files
        .iter()
        .flat_map(|file| file.added.iter().flat_map(|line| words(line)).map(move |word| (word, &file.path)));
    let candidates: BTreeSet<_> = used.filter(|(word, _)| removed.contains(word)).collect();
    let mut stale = Vec::new();
    for (name, path) in candidates.into_iter().take(MAX_NAMES) {
        if !words(&text_at(workspace, merged, path)?).any(|word| word == name) {
            continue;
        }
        let regex = regex::bytes::Regex::new(&format!(r"\b{}\b", regex::escape(name)))?;
        let elsewhere = |other: &str| !is_document(other) && user.files.iter().all(|file| file.path != other);
        if workspace.search(remover.tree, &Query { regex, context: 0, limit: 1 }, elsewhere)?.hits.is_empty() {
            stale.push((name.to_owned(), path.clone()));
        }
    }
    Ok(stale)
}

/// The top-level names that a change defines, without leading underscores, and the path of each.
fn added_definitions(side: &Side) -> BTreeMap<&str, &String> {
    let mut found = BTreeMap::new();
    for file in side.files.iter().filter(|file| !is_document(&file.path)) {
        let old: BTreeSet<_> = file.removed.iter().filter_map(|line| defined_name(line)).collect();
        let top_level = file.added.iter().filter(|line| !line.starts_with([' ', '\t']));
        for name in top_level.filter_map(|line| defined_name(line)) {
            if !old.contains(name) && name != "main" {
                found.insert(name.trim_start_matches('_'), &file.path);
            }
        }
    }
    found
}

/// Each block of [`DUPLICATE_LINES`] non-trivial lines that a change adds, and its path.
fn added_blocks(side: &Side) -> BTreeMap<Vec<&str>, &String> {
    let is_trivial = |line: &str| line.len() <= 7 || words(line).any(|word| word == "import");
    let mut found = BTreeMap::new();
    for file in &side.files {
        let lines: Vec<_> = file.added.iter().map(|line| line.trim()).filter(|line| !is_trivial(line)).collect();
        found.extend(lines.windows(DUPLICATE_LINES).map(|block| (block.to_vec(), &file.path)));
    }
    found
}

/// Finds the definitions and the blocks of lines that both changes add, and that the merged tree has twice. Each result
/// is the name, for a definition, and the paths.
fn duplicates(
    workspace: &Workspace,
    ours: &Side,
    theirs: &Side,
    merged: ObjectId,
) -> Result<BTreeSet<(Option<String>, Vec<String>)>> {
    let read_all = |paths: &[String]| -> Result<Vec<String>> {
        paths.iter().map(|path| text_at(workspace, merged, path)).collect()
    };
    let mut duplicates = BTreeSet::new();

    let their_definitions = added_definitions(theirs);
    let common_definitions = added_definitions(ours)
        .into_iter()
        .filter_map(|(name, path)| Some((name, path, *their_definitions.get(name)?)));
    for (name, our_path, their_path) in common_definitions.take(MAX_NAMES) {
        let paths = distinct_paths(our_path, their_path);
        let texts = read_all(&paths)?;
        let definitions = texts.iter().flat_map(|text| text.lines()).filter_map(defined_name);
        if definitions.filter(|found| found.trim_start_matches('_') == name).count() > 1 {
            duplicates.insert((Some(name.to_owned()), paths));
        }
    }

    let their_blocks = added_blocks(theirs);
    let common_blocks = added_blocks(ours).into_iter().filter_map(|(block, our_path)| {
        let their_path = *their_blocks.get(&block)?;
        (their_path != our_path).then_some((block, our_path, their_path))
    });
    for (block, our_path, their_path) in common_blocks.take(MAX_NAMES) {
        let paths = distinct_paths(our_path, their_path);
        let is_in_both = read_all(&paths)?.iter().all(|text| block.iter().all(|line| text.contains(line)));
        let is_reported = duplicates.iter().any(|(_, reported)| *reported == paths);
        if is_in_both && !is_reported {
            duplicates.insert((None, paths));
        }
    }
    Ok(duplicates)
}

/// The two paths in sorted order, or one path if they are the same.
fn distinct_paths(one: &str, other: &str) -> Vec<String> {
    BTreeSet::from([one, other]).into_iter().map(str::to_owned).collect()
}

impl Gate {
    /// Refuses a change that has gained touch points since its latest approval, or since that of a required role.
    pub(super) async fn check_touch_points(&self, approval: &ApprovedChange) -> Result<Option<GateRefusal>> {
        let change = approval.change.clone();
        let head_state = approval.head_state.clone();
        let landed_by =
            |head| head_state.landed.iter().rposition(|landed| landed.commit == head).map_or(0, |at| at + 1);
        let latest_by = |role: Option<&String>| {
            let reviews = approval.approvals.iter().filter(|review| role.is_none_or(|role| *role == review.role));
            reviews.map(|review| (landed_by(review.head), review.head)).max()
        };
        let roles = approval.required_roles.iter().map(Some).chain([None]);
        let Some((reviewed_count, reviewed_head)) = roles.filter_map(latest_by).min() else { return Ok(None) };
        if reviewed_head == head_state.head {
            return Ok(None);
        }
        let find_unreviewed = move |workspace: &Workspace| {
            let reviewed = touch_points(workspace, &change, reviewed_head, &head_state.landed[..reviewed_count])?;
            let current = touch_points(workspace, &change, head_state.head, &head_state.landed)?;
            Ok(&current - &reviewed)
        };
        let unreviewed = self.workspace().off_thread(find_unreviewed).await?;
        if unreviewed.is_empty() {
            return Ok(None);
        }
        // The role that asked for the landing may not be allowed to read what the points quote, so only tasks are named.
        let tasks = text::strings(BTreeSet::from_iter(unreviewed.iter().map(|point| &point.task)));
        let refusal = GateRefusal::new(GateCheck::TouchPoints, Reason::OverlapsLaterWork { tasks: tasks.clone() });
        Ok(Some(refusal.with(RefusalDetail { tasks: Some(tasks), ..RefusalDetail::default() })))
    }
}
