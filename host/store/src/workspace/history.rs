//! Reads the commits that led to a run's base. No other branch of the user's repository can be reached from here.

use std::collections::{BinaryHeap, HashSet};
use std::path::Path;

use anyhow::Result;
use git2::{Commit, ErrorCode, Oid, Repository};
use remit_core::types::{ObjectId, Refusal};

use super::{Workspace, id, oid};

/// The fewest digits of an id that can name its commit.
const MIN_ID_DIGITS: usize = 7;

/// A commit in the base's history.
pub struct PastCommit {
    pub id: ObjectId,
    pub author: String,
    pub at: jiff::Timestamp,
    pub message: String,
    pub tree: ObjectId,
    /// The tree of its first parent. It is `None` for the first commit, and for the oldest of a shallow clone.
    pub parent_tree: Option<ObjectId>,
}

impl PastCommit {
    fn of(commit: &Commit) -> Self {
        Self {
            id: id(commit.id()),
            author: String::from_utf8_lossy(commit.author().name_bytes()).into_owned(),
            at: jiff::Timestamp::from_second(commit.author().when().seconds()).unwrap_or(jiff::Timestamp::UNIX_EPOCH),
            message: String::from_utf8_lossy(commit.message_bytes()).into_owned(),
            tree: id(commit.tree_id()),
            parent_tree: commit.parent(0).ok().map(|parent| id(parent.tree_id())),
        }
    }
}

impl Workspace {
    /// Finds the commit, among `base` and its ancestors, whose id starts with `name`.
    pub fn past_commit(&self, base: ObjectId, name: &str) -> Result<PastCommit> {
        self.with(|repository| {
            let found = ancestors(repository, oid(base)?).find(|commit| name == "HEAD" || is_named(commit, name));
            Ok(PastCommit::of(&found.ok_or_else(|| Refusal::NoSuchCommit { name: name.to_owned() })?))
        })
    }

    /// Gives `visit` each commit that led to `base`, newest first, until it returns false. With `path`, it gets only
    /// those that changed that file or folder. With `after`, it gets only those that are listed after that commit.
    pub fn visit_history(
        &self,
        base: ObjectId,
        path: Option<&str>,
        after: Option<&str>,
        mut visit: impl FnMut(PastCommit) -> Result<bool>,
    ) -> Result<()> {
        self.with(|repository| {
            let mut commits = ancestors(repository, oid(base)?);
            if let Some(after) = after {
                commits
                    .find(|commit| is_named(commit, after))
                    .ok_or_else(|| Refusal::NoSuchCommit { name: after.to_owned() })?;
            }
            for commit in commits.filter(|commit| path.is_none_or(|path| changes(commit, path))) {
                if !visit(PastCommit::of(&commit))? {
                    break;
                }
            }
            Ok(())
        })
    }

    /// Runs `read` on the history. A partial clone lacks old objects, which is no fault of the host.
    pub fn in_history<T>(&self, read: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        read(self).map_err(|error| match error.downcast_ref::<git2::Error>() {
            Some(cause) if cause.code() == ErrorCode::NotFound => Refusal::HistoryMissing.into(),
            _ => error,
        })
    }
}

fn is_named(commit: &Commit, name: &str) -> bool {
    name.len() >= MIN_ID_DIGITS && commit.id().to_string().starts_with(name)
}

/// A commit and its ancestors, newest first. Libgit2's own walk would fail at the end of a shallow clone.
fn ancestors(repository: &Repository, tip: Oid) -> impl Iterator<Item = Commit<'_>> {
    let mut seen = HashSet::new();
    let mut queue = BinaryHeap::from([(0, tip)]);
    std::iter::from_fn(move || {
        let commit = repository.find_commit(queue.pop()?.1).ok()?;
        for parent in commit.parent_ids().filter(|parent| seen.insert(*parent)) {
            queue.extend(repository.find_commit(parent).map(|found| (found.time().seconds(), parent)));
        }
        Some(commit)
    })
}

/// Whether a file or folder differs from what it is in each of the commit's parents.
fn changes(commit: &Commit, path: &str) -> bool {
    let object_in = |commit: &Commit| Some(commit.tree().ok()?.get_path(Path::new(path)).ok()?.id());
    let own = object_in(commit);
    let mut parents = commit.parents().peekable();
    if parents.peek().is_none() { own.is_some() } else { parents.all(|parent| object_in(&parent) != own) }
}
