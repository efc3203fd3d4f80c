//! Where a change meets work that has landed: what a clean merge and green tests can both miss.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use remit_core::contract::{GateCheck, GateRefusal, RefusalDetail, TouchKind, TouchPoint};
use remit_core::ledger::{Approval, Change, Landed};
use remit_core::types::{ObjectId, Reason, text};
use remit_store::workspace::{Lines, Workspace};

use super::Gate;

/// For each pair of changes.
const MAX_NAMES: usize = 200;
/// This many lines of substance in a row, added by both, are a twin whatever they are called.
const TWIN_LINES: usize = 4;
const DEFINERS: [&str; 8] = ["def", "fn", "func", "function", "class", "struct", "enum", "interface"];
const DOCUMENTS: [&str; 6] = [".md", ".rst", ".txt", ".adoc", ".mdx", ".html"];

/// One change's lines, and the tree that it made.
struct Side {
    files: Vec<Lines>,
    tree: ObjectId,
}

impl Side {
    fn of(workspace: &Workspace, commit: ObjectId) -> Result<Self> {
        let (before, tree) = workspace.sides(commit)?;
        Ok(Self { files: workspace.lines(before, tree)?, tree })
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
    let (own, merged) = (Side::of(workspace, change.commit)?, workspace.merge(change.base, change.commit, head)?.tree);
    let since = landed.iter().position(|landed| landed.commit == change.base).map_or(0, |at| at + 1);
    for (index, other) in landed.iter().enumerate() {
        let task = other.task.map(|task| task.to_string()).unwrap_or_default();
        let mut add =
            |kind, name, paths, note| _ = points.insert(TouchPoint { kind, task: task.clone(), name, paths, note });
        for path in other.paths.iter().filter(|path| index >= since && change.read.contains(path)) {
            add(
                TouchKind::ChangedSinceRead,
                None,
                vec![path.clone()],
                format!("the author read `{path}`, which {task} has since changed"),
            );
        }
        // Also for work before the change's base: a revision can still hold a name that has gone.
        let theirs = Side::of(workspace, other.commit)?;
        for (remover, user, who) in [(&own, &theirs, "this change"), (&theirs, &own, task.as_str())] {
            for (name, path) in stale_names(workspace, remover, user, merged)? {
                add(
                    TouchKind::StaleName,
                    Some(name.clone()),
                    vec![path.clone()],
                    format!("`{path}` uses `{name}`, which {who} removes"),
                );
            }
        }
        for (name, paths) in twins(workspace, &own, &theirs, merged)? {
            let what = name.as_ref().map_or("the same lines".to_owned(), |name| format!("`{name}`"));
            let note = format!("this change and {task} both add {what}, in {}", text::list(&paths));
            add(TouchKind::Twin, name, paths, note);
        }
    }
    Ok(points)
}

fn words(line: &str) -> impl Iterator<Item = &str> {
    line.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

fn is_document(path: &str) -> bool {
    DOCUMENTS.iter().any(|end| path.ends_with(end))
}

fn text_at(workspace: &Workspace, tree: ObjectId, path: &str) -> Result<String> {
    let file = workspace.entry(tree, path)?.filter(|file| file.mode.is_file());
    Ok(file
        .and_then(|file| workspace.blob(file.object).ok())
        .map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
        .unwrap_or_default())
}

fn defined(line: &str) -> Option<&str> {
    let start: Vec<_> = words(line.split('(').next()?).take(5).collect();
    let at = start
        .iter()
        .position(|word| DEFINERS.contains(word))
        .filter(|_| !line.trim_start().starts_with(['#', '/', '*', '"']))?;
    start.get(at + 1).copied()
}

/// Names that `remover` took out of all its code, that `user` adds, and that the merged tree still has there.
fn stale_names(workspace: &Workspace, remover: &Side, user: &Side, merged: ObjectId) -> Result<Vec<(String, String)>> {
    let code = || remover.files.iter().filter(|file| !is_document(&file.path));
    // A plain word could be prose, unless the removed line defined it.
    let looks_like_a_name =
        |word: &&str| word.len() > 2 && (word.contains('_') || word.chars().skip(1).any(char::is_uppercase));
    let removed = code()
        .flat_map(|file| &file.removed)
        .flat_map(|line| words(line).filter(looks_like_a_name).chain(defined(line)));
    let kept: BTreeSet<_> = code().flat_map(|file| &file.added).flat_map(|line| words(line)).collect();
    let removed: BTreeSet<_> = removed.filter(|name| !kept.contains(name)).collect();
    let used = user
        .files
        .iter()
        .flat_map(|file| file.added.iter().flat_map(|line| words(line)).map(move |word| (word, &file.path)));
    let mut stale = Vec::new();
    for (name, path) in
        used.filter(|(word, _)| removed.contains(word)).collect::<BTreeSet<_>>().into_iter().take(MAX_NAMES)
    {
        if !words(&text_at(workspace, merged, path)?).any(|word| word == name) {
            continue;
        }
        let regex = regex::bytes::Regex::new(&format!(r"\b{}\b", regex::escape(name)))?;
        let elsewhere = |other: &str| !is_document(other) && user.files.iter().all(|file| file.path != other);
        if workspace.search(remover.tree, &regex, 1, elsewhere)?.is_empty() {
            stale.push((name.to_owned(), path.clone()));
        }
    }
    Ok(stale)
}

/// Top-level definitions of one name, and runs of equal lines, that both sides add and the merged tree keeps.
fn twins(
    workspace: &Workspace,
    own: &Side,
    theirs: &Side,
    merged: ObjectId,
) -> Result<BTreeSet<(Option<String>, Vec<String>)>> {
    fn definitions(side: &Side) -> BTreeMap<&str, &String> {
        let mut found = BTreeMap::new();
        for file in side.files.iter().filter(|file| !is_document(&file.path)) {
            let old: BTreeSet<_> = file.removed.iter().filter_map(|line| defined(line)).collect();
            let new = file.added.iter().filter(|line| !line.starts_with([' ', '\t'])).filter_map(|line| defined(line));
            found.extend(
                new.filter(|name| !old.contains(name) && *name != "main")
                    .map(|name| (name.trim_start_matches('_'), &file.path)),
            );
        }
        found
    }
    fn runs(side: &Side) -> BTreeMap<Vec<&str>, &String> {
        let mut found = BTreeMap::new();
        for file in &side.files {
            let lines: Vec<_> = file
                .added
                .iter()
                .map(|line| line.trim())
                .filter(|line| line.len() > 7 && !words(line).any(|word| word == "import"))
                .collect();
            found.extend(lines.windows(TWIN_LINES).map(|run| (run.to_vec(), &file.path)));
        }
        found
    }
    let mut twins = BTreeSet::new();
    let (named, lines) = (definitions(theirs), runs(theirs));
    for (name, (path, other)) in
        definitions(own).into_iter().filter_map(|(name, path)| Some((name, (path, *named.get(name)?)))).take(MAX_NAMES)
    {
        let paths = Vec::from_iter(BTreeSet::from([path.clone(), other.clone()]));
        let texts = paths.iter().map(|path| text_at(workspace, merged, path)).collect::<Result<Vec<_>>>()?;
        if texts
            .iter()
            .flat_map(|text| text.lines())
            .filter(|line| defined(line).is_some_and(|found| found.trim_start_matches('_') == name))
            .count()
            > 1
        {
            twins.insert((Some(name.to_owned()), paths));
        }
    }
    for (run, path) in
        runs(own).into_iter().filter(|(run, path)| lines.get(run).is_some_and(|other| other != path)).take(MAX_NAMES)
    {
        let paths =
            Vec::from_iter(BTreeSet::from_iter([Some(path), lines.get(&run).copied()].into_iter().flatten().cloned()));
        let texts = paths.iter().map(|path| text_at(workspace, merged, path)).collect::<Result<Vec<_>>>()?;
        if texts.iter().all(|text| run.iter().all(|line| text.contains(line)))
            && twins.iter().all(|(_, known)| *known != paths)
        {
            twins.insert((None, paths));
        }
    }
    Ok(twins)
}

impl Gate {
    /// Refuses a change that has met something new since the last of its approvals.
    pub(super) async fn unreviewed_touch_points(&self, approval: &Approval) -> Result<Option<GateRefusal>> {
        let (change, head_state) = (approval.change.clone(), approval.head_state.clone());
        let count = |head| head_state.landed.iter().rposition(|landed| landed.commit == head).map_or(0, |at| at + 1);
        let reviewed = approval.approvals.iter().map(|review| (count(review.head), review.head)).max();
        let Some((seen, head)) = reviewed.filter(|(_, head)| *head != head_state.head) else { return Ok(None) };
        let fresh = self.workspace().off_thread(move |workspace| {
            let then = touch_points(workspace, &change, head, &head_state.landed[..seen])?;
            Ok(Vec::from_iter(&touch_points(workspace, &change, head_state.head, &head_state.landed)? - &then))
        });
        let fresh = fresh.await?;
        // The asker may have no right to what the points quote, so only the tasks are named.
        let tasks = text::strings(BTreeSet::from_iter(fresh.iter().map(|point| &point.task)));
        let refusal = GateRefusal::new(GateCheck::TouchPoints, Reason::OverlapsLaterWork { tasks: tasks.clone() });
        Ok((!fresh.is_empty()).then(|| refusal.with(RefusalDetail { tasks: Some(tasks), ..RefusalDetail::default() })))
    }
}
