//! The only write to the user's repository: new objects, and one new branch.

use std::path::Path;

use anyhow::{Context, Result, bail};
use git2::{ObjectType, Oid, Repository};
use remit_core::types::ObjectId;

use super::{Mode, Workspace, checkout, id, oid};

impl Workspace {
    /// Makes `branch`, or finds that this run made it before it was stopped. Returns the name and its commit.
    pub fn publish(&self, root: &Path, commit: ObjectId, branch: &str, mark: &str) -> Result<(String, ObjectId)> {
        let theirs =
            checkout::open_at(root).with_context(|| format!("can't open the repository at `{}`", root.display()))?;
        // A branch called `remit` leaves no room for a folder of that name.
        let blocked =
            branch.split_once('/').is_some_and(|(top, _)| theirs.find_reference(&format!("refs/heads/{top}")).is_ok());
        let branch = if blocked { branch.replace('/', "-") } else { branch.to_owned() };
        let name = format!("refs/heads/{branch}");
        if let Ok(found) = theirs.find_reference(&name).and_then(|found| found.peel_to_commit()) {
            let own = id(found.tree_id()) == self.tree_of(commit)?
                && String::from_utf8_lossy(found.message_bytes()).contains(mark);
            return if own { Ok((branch, id(found.id()))) } else { bail!("the branch `{branch}` already exists") };
        }
        self.with(|ours| copy(ours, &theirs, oid(commit)?))?;
        rustix::fs::syncfs(std::fs::File::open(theirs.commondir())?)?;
        theirs.reference(&name, oid(commit)?, false, "remit: publish")?;
        Ok((branch, commit))
    }
}

/// Copies what `theirs` lacks, each object after all that it names, so that a stop leaves nothing broken.
pub(super) fn copy(ours: &Repository, theirs: &Repository, commit: Oid) -> Result<()> {
    let (from, to) = (ours.odb()?, theirs.odb()?);
    let mut stack = vec![(commit, false)];
    while let Some((object, ready)) = stack.pop() {
        if to.exists(object) {
            continue;
        }
        let raw = from.read(object)?;
        if ready || raw.kind() == ObjectType::Blob {
            to.write(raw.kind(), raw.data())?;
            continue;
        }
        stack.push((object, true));
        if raw.kind() == ObjectType::Commit {
            let commit = ours.find_commit(object)?;
            stack.extend(commit.parent_ids().chain([commit.tree_id()]).map(|named| (named, false)));
        } else {
            let tree = ours.find_tree(object)?;
            stack.extend(
                tree.iter().filter(|entry| entry.filemode() != Mode::Submodule as i32).map(|entry| (entry.id(), false)),
            );
        }
    }
    Ok(())
}
