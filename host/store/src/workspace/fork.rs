//! Finds where a branch of the user's repository left its base.

use anyhow::{Context, Result};
use git2::{ErrorCode, Sort};
use remit_core::types::ObjectId;

use super::{Checkout, CommitInfo, id, oid};

/// Where work usually goes, the likeliest first.
const DEFAULT_BRANCHES: [&str; 5] = ["origin/HEAD", "main", "master", "origin/main", "origin/master"];

impl Checkout {
    /// The name of the repository's main line, if it has one of the usual names.
    pub fn default_branch(&self) -> Option<String> {
        let repository = self.repository.as_ref()?;
        let resolve = |name: &&str| {
            let reference = repository.resolve_reference_from_short_name(name).ok()?.resolve().ok()?;
            // A tag can have such a name too, and whoever may push one could then choose the team.
            let is_branch = reference.is_branch() || reference.is_remote();
            is_branch.then(|| String::from_utf8_lossy(reference.shorthand_bytes()).into_owned())
        };
        DEFAULT_BRANCHES.iter().find_map(resolve)
    }

    /// The last commit that two commits have in common, or `None` if there is none.
    pub fn fork_point(&self, one: ObjectId, other: ObjectId) -> Result<Option<ObjectId>> {
        let repository = self.repository.as_ref().context("the folder is not a repository")?;
        match repository.merge_base(oid(one)?, oid(other)?) {
            Ok(fork) => Ok(Some(id(fork))),
            Err(error) if error.code() == ErrorCode::NotFound => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    /// The newest commits that `tip` has and `base` lacks, up to `limit`, newest first.
    pub fn commits_since(&self, base: ObjectId, tip: ObjectId, limit: usize) -> Result<Vec<CommitInfo>> {
        let repository = self.repository.as_ref().context("the folder is not a repository")?;
        let mut walk = repository.revwalk()?;
        walk.set_sorting(Sort::TOPOLOGICAL)?;
        walk.push(oid(tip)?)?;
        walk.hide(oid(base)?)?;
        walk.take(limit).map(|commit| Ok(CommitInfo::of(&repository.find_commit(commit?)?))).collect()
    }
}
