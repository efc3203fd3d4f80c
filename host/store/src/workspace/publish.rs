//! Publishes a run's commits as a new branch. This is the only code that writes to the user's repository.

use std::path::Path;

use anyhow::{Context, Result, bail};
use git2::{ObjectType, Oid, Repository};
use remit_core::types::ObjectId;

use super::{Mode, Workspace, checkout, id, oid};

impl Workspace {
    /// Creates `branch` at `commit` in the repository at `root`, and returns the branch's final name and its commit.
    ///
    /// A resumed run may have published already. So an existing branch is accepted if it has the same tree, and its
    /// commit message contains `run_marker`.
    pub fn publish(&self, root: &Path, commit: ObjectId, branch: &str, run_marker: &str) -> Result<(String, ObjectId)> {
        let target =
            checkout::open_at(root).with_context(|| format!("can't open the repository at `{}`", root.display()))?;
        // Git can't create `remit/x` if there is a branch called `remit`.
        let prefix_is_taken =
            branch.split_once('/').is_some_and(|(top, _)| target.find_reference(&format!("refs/heads/{top}")).is_ok());
        let branch = if prefix_is_taken { branch.replace('/', "-") } else { branch.to_owned() };
        let reference = format!("refs/heads/{branch}");
        if let Ok(existing) = target.find_reference(&reference).and_then(|found| found.peel_to_commit()) {
            let is_from_this_run = id(existing.tree_id()) == self.tree_of(commit)?
                && String::from_utf8_lossy(existing.message_bytes()).contains(run_marker);
            if !is_from_this_run {
                bail!("the branch `{branch}` already exists");
            }
            return Ok((branch, id(existing.id())));
        }
        self.with(|source| copy_missing_objects(source, &target, oid(commit)?))?;
        rustix::fs::syncfs(std::fs::File::open(target.commondir())?)?;
        target.reference(&reference, oid(commit)?, false, "remit: publish")?;
        Ok((branch, commit))
    }
}

/// How far the copying of an object has come.
#[derive(PartialEq)]
enum Step {
    /// The objects that it refers to must be copied first.
    CopyChildren,
    Write,
}

/// Copies `root` and every object that it refers to, unless `target` has them already. Each object is written after
/// all of its children, so an interrupted copy leaves no dangling reference.
pub(super) fn copy_missing_objects(source: &Repository, target: &Repository, root: Oid) -> Result<()> {
    let source_objects = source.odb()?;
    let target_objects = target.odb()?;
    let mut stack = vec![(root, Step::CopyChildren)];
    while let Some((object, step)) = stack.pop() {
        if target_objects.exists(object) {
            continue;
        }
        let raw = source_objects.read(object)?;
        if step == Step::Write || raw.kind() == ObjectType::Blob {
            target_objects.write(raw.kind(), raw.data())?;
            continue;
        }
        stack.push((object, Step::Write));
        if raw.kind() == ObjectType::Commit {
            let commit = source.find_commit(object)?;
            stack.extend(commit.parent_ids().chain([commit.tree_id()]).map(|child| (child, Step::CopyChildren)));
        } else {
            // A submodule's commit is in another repository.
            let tree = source.find_tree(object)?;
            let children = tree.iter().filter(|entry| entry.filemode() != Mode::Submodule as i32);
            stack.extend(children.map(|entry| (entry.id(), Step::CopyChildren)));
        }
    }
    Ok(())
}
