//! Creates and reads commits.

use anyhow::{Context, Result};
use git2::{Signature, Time};
use remit_core::journal::Header;
use remit_core::keys::{Purpose, SigningKey};
use remit_core::types::{Millis, ObjectId};

use super::{CommitInfo, Delta, MISSING, Workspace, id, oid};

/// Who made a commit, and when. The time comes from the journal, so repeating a commit gives the same id.
#[derive(Clone, Debug)]
pub struct Authorship {
    pub name: String,
    pub email: String,
    /// Milliseconds since 1970.
    pub at: i64,
}

impl Workspace {
    /// Creates a commit. No branch is moved.
    pub fn commit(&self, tree: ObjectId, parent: Option<ObjectId>, message: &str, by: &Authorship) -> Result<ObjectId> {
        self.with(|repository| {
            let signature = Signature::new(&by.name, &by.email, &Time::new(by.at / 1000, 0))?;
            let parent = match parent {
                Some(parent) => Some(repository.find_commit(oid(parent)?)?),
                None => None,
            };
            let tree = repository.find_tree(oid(tree)?)?;
            let message = format!("{}\n", message.trim_end());
            Ok(id(repository.commit(None, &signature, &signature, &message, &tree, &Vec::from_iter(&parent))?))
        })
    }

    /// Creates a copy of a commit, with `trailer` added to the end of its message.
    pub fn with_trailer(&self, commit: ObjectId, trailer: &str) -> Result<ObjectId> {
        self.with(|repository| {
            let commit = repository.find_commit(oid(commit)?)?;
            let message = format!("{}{trailer}\n", String::from_utf8_lossy(commit.message_bytes()));
            Ok(id(commit.amend(None, None, None, None, Some(&message), None)?))
        })
    }

    /// Creates a signed copy of each commit after `base`, up to `head`. Returns the copies, oldest first.
    pub fn sign_commits(&self, base: ObjectId, head: ObjectId, key: &SigningKey) -> Result<Vec<CommitInfo>> {
        self.with(|repository| {
            let mut originals = Vec::new();
            let mut parent = repository.find_commit(oid(head)?)?;
            while id(parent.id()) != base {
                let next = parent.parent(0).context("the run's head doesn't descend from its base")?;
                originals.push(std::mem::replace(&mut parent, next));
            }
            let mut signed = Vec::new();
            for commit in originals.iter().rev() {
                let message = String::from_utf8_lossy(commit.message_raw_bytes());
                let (author, committer) = (commit.author(), commit.committer());
                let content =
                    repository.commit_create_buffer(&author, &committer, &message, &commit.tree()?, &[&parent])?;
                let signature = key.sign(Purpose::Commit, &content)?;
                let copy = repository.commit_signed(std::str::from_utf8(&content)?, signature.trim_end(), None)?;
                parent = repository.find_commit(copy)?;
                signed.push(CommitInfo::of(&parent));
            }
            Ok(signed)
        })
    }

    pub fn commit_info(&self, commit: ObjectId) -> Result<CommitInfo> {
        self.with(|repository| Ok(CommitInfo::of(&repository.find_commit(oid(commit)?).context(MISSING)?)))
    }

    /// A commit as `git cat-file commit` prints it.
    pub fn commit_content(&self, commit: ObjectId) -> Result<Vec<u8>> {
        self.with(|repository| Ok(repository.odb()?.read(oid(commit)?).context(MISSING)?.data().to_vec()))
    }

    /// The paths that a commit changes, compared with its first parent.
    pub fn deltas_of(&self, commit: ObjectId) -> Result<Vec<Delta>> {
        let (before, after) = self.trees_before_and_after(commit)?;
        self.deltas(before, after)
    }

    /// Returns the trees before and after a commit.
    pub fn trees_before_and_after(&self, commit: ObjectId) -> Result<(ObjectId, ObjectId)> {
        self.with(|repository| {
            let commit = repository.find_commit(oid(commit)?).context(MISSING)?;
            Ok((id(commit.parent(0)?.tree_id()), id(commit.tree_id())))
        })
    }
}

impl Authorship {
    /// The run's committer, at the time `at` on the run's clock.
    pub fn in_run(header: &Header, at: Millis) -> Self {
        let (name, email) = header.committer.clone();
        Self { name, email, at: header.started.saturating_add_unsigned(at) }
    }
}
