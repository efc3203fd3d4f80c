//! Finds the file that a role's path names, and holds it to the role's `read` grant.

use std::sync::Arc;

use anyhow::Result;
use remit_core::ledger::Assignment;
use remit_core::team::Grant;
use remit_core::types::{Globs, ObjectId, Refusal, RepoPath};
use remit_store::workspace::{File, Mode, Workspace};

use super::context::AgentContext;

/// What a path means if it names a symbolic link. Links among its parent folders are always followed.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum FinalLink {
    /// The path means the link's target.
    Follow,
    /// The path means the link itself.
    Keep,
}

/// A path before and after its symbolic links are resolved.
pub(super) struct ResolvedPath {
    pub given: RepoPath,
    pub real: RepoPath,
}

/// Looks up paths in a tree, for one agent. It borrows nothing, so it can move to another thread.
pub(super) struct PathLookup {
    workspace: Arc<Workspace>,
    tree: ObjectId,
    grant: Arc<Grant>,
    assignment: Arc<Assignment>,
}

impl AgentContext {
    pub(super) fn paths(&self) -> PathLookup {
        self.paths_in(self.view)
    }

    pub(super) fn paths_in(&self, tree: ObjectId) -> PathLookup {
        PathLookup {
            workspace: self.workspace().clone(),
            tree,
            grant: self.grant.clone(),
            assignment: self.assignment.clone(),
        }
    }
}

impl PathLookup {
    /// Refuses a path that the role may not read. The refusal doesn't reveal whether the file exists.
    pub fn check_readable(&self, path: &RepoPath) -> Result<(), Refusal> {
        if self.grant.readable.allows(path.as_str()) {
            return Ok(());
        }
        if let Some(place) = self.grant.readable.policy_against(path.as_str()) {
            return Err(Refusal::OutsidePolicy { path: path.clone(), place: place.to_owned() });
        }
        Err(Refusal::ReadNotGranted { path: path.clone(), role: self.assignment.role.clone() })
    }

    /// Resolves a path's symbolic links. The role must be allowed to read both the given path and the real one.
    pub fn resolve_readable(&self, path: &str, final_link: FinalLink) -> Result<ResolvedPath> {
        let given: RepoPath = path.parse()?;
        self.check_readable(&given)?;
        let real = self.workspace.resolve(self.tree, &given, final_link == FinalLink::Follow)?;
        if self.check_readable(&real).is_err() {
            return Err(Refusal::LinkToUnreadable { path: given }.into());
        }
        Ok(ResolvedPath { given, real })
    }

    /// Escapes the longest start of a glob that is the path of something that the role can see.
    fn with_literal_start(&self, glob: &str) -> Result<String> {
        let ends = glob.match_indices('/').map(|(slash, _)| slash).chain([glob.len()]);
        for end in ends.rev().filter(|end| glob[..*end].contains(['[', '{'])) {
            let visible = self.workspace.seen_by(self.tree, &self.assignment.role, &self.grant.readable)?;
            if self.workspace.entry(visible, &glob[..end])?.is_some() {
                return Ok(format!("{}{}", Globs::escape(&glob[..end]), &glob[end..]));
            }
        }
        Ok(glob.to_owned())
    }

    /// Returns the file at `path` in the view, or a refusal if there is none.
    pub fn existing_file(&self, path: &RepoPath) -> Result<File> {
        match self.workspace.entry(self.tree, path.as_str())? {
            Some(file) if matches!(file.mode, Mode::Folder | Mode::Submodule) => {
                Err(Refusal::NotAFile { path: path.clone() }.into())
            }
            Some(file) => Ok(file),
            None => Err(Refusal::NoSuchFile { path: path.clone() }.into()),
        }
    }
}

/// Parses a role's glob. An empty one matches every path, and one like `*.py` matches in any folder. The path of a file
/// or folder that exists means just that, even with characters that are special in a glob, as in `app/[id]`.
pub(super) fn parse_glob(glob: &str, lookup: &PathLookup) -> Result<Globs> {
    let is_file_name_pattern = glob.contains(['*', '?']) && !glob.contains('/') && !glob.contains("**");
    let pattern = if glob.trim().is_empty() {
        "**".to_owned()
    } else if is_file_name_pattern {
        format!("**/{}", glob.trim())
    } else {
        lookup.with_literal_start(glob)?
    };
    Ok(Globs::allowing(&[pattern]).map_err(|problem| Refusal::BadPattern { problem })?)
}
