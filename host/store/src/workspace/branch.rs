//! Reads a branch's commits, their signatures and their notes, so that they can be verified.

use std::collections::HashMap;

use anyhow::{Context, Result};
use git2::{ErrorCode, Repository, Sort};
use remit_core::proof::NOTES_REF;
use remit_core::types::{ObjectId, problem};

use super::{Checkout, Delta, Workspace, id, oid};

/// The most commits that one branch may have after its base.
const MAX_COMMITS: usize = 100_000;
const MAX_NOTE_BYTES: usize = 64 << 20;

#[derive(Clone, Debug)]
pub struct CommitInfo {
    pub id: ObjectId,
    pub tree: ObjectId,
    pub parents: Vec<ObjectId>,
    pub message: String,
    /// When it was committed, in seconds since 1970.
    pub time: i64,
}

impl CommitInfo {
    pub(super) fn of(commit: &git2::Commit) -> Self {
        Self {
            id: id(commit.id()),
            tree: id(commit.tree_id()),
            parents: commit.parent_ids().map(id).collect(),
            message: String::from_utf8_lossy(commit.message_bytes()).into_owned(),
            time: commit.time().seconds(),
        }
    }

    pub fn title(&self) -> &str {
        self.message.lines().next().unwrap_or_default()
    }

    /// The value of the last trailer with this key. Anyone can write a trailer, so it proves nothing.
    pub fn trailer(&self, key: &str) -> Option<&str> {
        self.message.lines().rev().find_map(|line| line.strip_prefix(key)?.strip_prefix(": "))
    }
}

/// Reads the user's repository, and writes nothing to it.
pub struct BranchReader<'a> {
    repository: &'a Repository,
    objects: Workspace,
    /// The blob of each note, by its commit.
    notes: HashMap<ObjectId, ObjectId>,
}

impl<'a> BranchReader<'a> {
    pub fn new(checkout: &'a Checkout) -> Result<Self> {
        let repository = checkout.repository.as_ref().context("the folder is not a repository")?;
        // Looking each note up by itself would read the whole list of notes again each time.
        let notes = match repository.notes(Some(NOTES_REF)) {
            Err(error) if error.code() == ErrorCode::NotFound => HashMap::new(),
            notes => notes?.flatten().map(|(blob, commit)| (id(commit), id(blob))).collect(),
        };
        Ok(Self { repository, objects: Workspace::open(repository.commondir()), notes })
    }

    pub fn is_shallow(&self) -> bool {
        self.repository.is_shallow()
    }

    /// The commits that lead to `head` by first parents, and that `base` doesn't have. The oldest is first.
    pub fn commits_since(&self, base: ObjectId, head: ObjectId) -> Result<Vec<CommitInfo>> {
        let mut walk = self.repository.revwalk()?;
        walk.set_sorting(Sort::TOPOLOGICAL)?;
        walk.simplify_first_parent()?;
        walk.push(oid(head)?)?;
        walk.hide(oid(base)?)?;
        let mut commits = Vec::new();
        for commit in walk {
            if commits.len() == MAX_COMMITS {
                let message = "there are more commits since the base than the limit of 100,000";
                return Err(problem(message, "name a later commit with `--base`"));
            }
            commits.push(CommitInfo::of(&self.repository.find_commit(commit?)?));
        }
        commits.reverse();
        Ok(commits)
    }

    pub fn has_note(&self, commit: ObjectId) -> bool {
        self.notes.contains_key(&commit)
    }

    /// Every commit that has a note, including those that are no longer in the repository.
    pub fn noted_commits(&self) -> impl Iterator<Item = ObjectId> {
        self.notes.keys().copied()
    }

    /// A commit's note, or `None` if it is over the limit.
    pub fn note(&self, commit: ObjectId) -> Result<Option<Vec<u8>>> {
        let blob = oid(*self.notes.get(&commit).context("the commit has no note")?)?;
        let objects = self.repository.odb()?;
        if objects.read_header(blob)?.0 > MAX_NOTE_BYTES {
            return Ok(None);
        }
        Ok(Some(objects.read(blob)?.data().to_vec()))
    }

    /// A commit's signature, and the bytes that it signs.
    pub fn signature(&self, commit: ObjectId) -> Option<(String, Vec<u8>)> {
        let (signature, signed) = self.repository.extract_signature(&oid(commit).ok()?, None).ok()?;
        Some((String::from_utf8_lossy(&signature).into_owned(), signed.to_vec()))
    }

    /// See [`Workspace::commit_content`].
    pub fn content(&self, commit: ObjectId) -> Result<Vec<u8>> {
        self.objects.commit_content(commit)
    }

    /// See [`Workspace::deltas_of`].
    pub fn deltas_of(&self, commit: ObjectId) -> Result<Vec<Delta>> {
        self.objects.deltas_of(commit)
    }
}
