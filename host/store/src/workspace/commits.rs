//! Creates and reads commits.

use anyhow::{Context, Result};
use git2::{Signature, Time};
use remit_core::journal::Header;
use remit_core::types::{Millis, ObjectId};

use super::{MISSING, Workspace, id, oid};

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
