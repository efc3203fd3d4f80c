//! Finds the base of a branch of the user's repository, and where the branch left it.

use std::path::Path;

use anyhow::{Context, Result};
use git2::build::CheckoutBuilder;
use git2::{ErrorCode, Reference, Sort};
use remit_core::types::ObjectId;

use super::{Checkout, CommitInfo, id, oid};

/// Where work usually goes, the likeliest first.
const DEFAULT_BRANCHES: [&str; 5] = ["origin/HEAD", "main", "master", "origin/main", "origin/master"];

impl Checkout {
    /// The full name of the ref that `name` leads to, such as `refs/heads/main` for `HEAD`. It is `None` for a commit.
    pub fn full_ref(&self, name: &str) -> Option<String> {
        let found = self.repository.as_ref()?.resolve_reference_from_short_name(name).ok()?.resolve().ok()?;
        Some(String::from_utf8_lossy(found.name_bytes()).into_owned()).filter(|full| full.starts_with("refs/"))
    }

    /// The name of the repository's main line, if it has one of the usual names.
    pub fn default_branch(&self) -> Option<String> {
        let branch = DEFAULT_BRANCHES.iter().find_map(|name| self.find_branch(name))?;
        Some(String::from_utf8_lossy(branch.shorthand_bytes()).into_owned())
    }

    /// Returns `name`, or the branch's full name if git would take `name` for a tag. Otherwise whoever may push a tag
    /// could choose what a branch's name means.
    pub fn prefer_branch(&self, name: &str) -> String {
        let has_tag =
            self.repository.iter().any(|repository| repository.find_reference(&format!("refs/tags/{name}")).is_ok());
        match self.find_branch(name).filter(|_| has_tag) {
            Some(branch) => String::from_utf8_lossy(branch.name_bytes()).into_owned(),
            None => name.to_owned(),
        }
    }

    fn find_branch(&self, name: &str) -> Option<Reference<'_>> {
        let repository = self.repository.as_ref()?;
        let find = |kind: &&str| repository.find_reference(&format!("refs/{kind}/{name}")).ok()?.resolve().ok();
        ["heads", "remotes"].iter().find_map(find)
    }

    /// Writes a commit's files to an empty folder. The repository's own files and index are left as they are.
    pub fn copy_to(&self, commit: ObjectId, folder: &Path) -> Result<()> {
        let repository = self.repository.as_ref().context("the folder is not a repository")?;
        let mut options = CheckoutBuilder::new();
        options.target_dir(folder).force().recreate_missing(true).update_index(false);
        Ok(repository.checkout_tree(repository.find_commit(oid(commit)?)?.as_object(), Some(&mut options))?)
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
