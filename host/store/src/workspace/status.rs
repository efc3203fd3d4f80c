//! What in the user's work tree differs from `HEAD`, as git would see it.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Context, Result};
use git2::{AttrCheckFlags, AttrValue, Index, IndexEntry, IndexEntryExtendedFlag, IndexTime, Oid, StatusOptions};
use remit_core::types::Hint;

use super::Checkout;
use super::checkout::git;

const SKIP_WORKTREE: u16 = IndexEntryExtendedFlag::SKIP_WORKTREE.bits();

/// What git does to a file's CRLFs on the way in.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum LineEnds {
    Kept,
    Converted,
    /// Converted, unless it is binary or was committed with them.
    Guessed,
}

impl Checkout {
    /// The paths that differ from `HEAD`, and that git doesn't ignore. A sparse checkout's absent files don't
    /// differ, and installed packages are nobody's edits.
    pub fn uncommitted(&self) -> Result<Vec<String>> {
        let Some(repository) = self.repository.as_ref().filter(|repository| !repository.is_bare()) else {
            return Ok(Vec::new());
        };
        let index = match repository.index() {
            Ok(index) => index,
            Err(error) => {
                let index = self.index_by_git().with_context(|| error.message().to_owned());
                let mut index = index.or_problem(
                    "can't read the repository's index",
                    "install git, or start from a commit with `--base HEAD`",
                )?;
                repository.set_index(&mut index)?;
                index
            }
        };
        let mut options = StatusOptions::new();
        options.include_untracked(true).recurse_untracked_dirs(true).exclude_submodules(true).no_refresh(true);
        let is_edit = |entry: &git2::StatusEntry| {
            let path = Path::new(OsStr::from_bytes(entry.path_bytes()));
            let is_left_out = || index.get_path(path, 0).is_some_and(|known| known.flags_extended & SKIP_WORKTREE != 0);
            let is_installed = || {
                let mut folders = path.ancestors().filter(|folder| !folder.as_os_str().is_empty());
                folders.any(|folder| is_dependency_folder(&self.root.join(folder)))
            };
            if entry.status().is_wt_new() { !is_installed() } else { !is_left_out() }
        };
        let statuses = repository.statuses(Some(&mut options))?;
        Ok(statuses
            .iter()
            .filter(is_edit)
            .map(|entry| String::from_utf8_lossy(entry.path_bytes()).into_owned())
            .collect())
    }

    /// libgit2 reads neither a sparse index nor a split one. This one is in memory, and is never written.
    fn index_by_git(&self) -> Result<Index> {
        let listing = git(&self.root, &["ls-files", "-z", "-t", "--stage"]).context("`git ls-files` failed")?;
        let mut index = Index::new()?;
        for line in listing.split(|byte| *byte == 0).filter(|line| !line.is_empty()) {
            let tab = line.iter().position(|byte| *byte == b'\t').context("git listed no path")?;
            let fields: Vec<_> = std::str::from_utf8(&line[..tab])?.split(' ').collect();
            let [tag, mode, object, _stage] = fields[..] else { anyhow::bail!("git listed a file in an unknown way") };
            let never = IndexTime::new(0, 0);
            index.add(&IndexEntry {
                mode: u32::from_str_radix(mode, 8)?,
                id: Oid::from_str(object)?,
                flags_extended: if tag == "S" { SKIP_WORKTREE } else { 0 },
                path: line[tab + 1..].to_vec(),
                ctime: never,
                mtime: never,
                dev: 0,
                ino: 0,
                uid: 0,
                gid: 0,
                file_size: 0,
                flags: 0,
            })?;
        }
        Ok(index)
    }

    pub(super) fn line_ends(&self, path: &str) -> LineEnds {
        let Some(repository) = &self.repository else { return LineEnds::Kept };
        let attribute = |name| {
            let value = repository.get_attr(Path::new(path), name, AttrCheckFlags::FILE_THEN_INDEX);
            AttrValue::from_string(value.ok().flatten())
        };
        let autocrlf = || {
            let config = repository.config().ok()?;
            Some(config.get_bool("core.autocrlf").unwrap_or_else(|_| config.get_string("core.autocrlf").is_ok()))
        };
        match (attribute("text"), attribute("eol")) {
            (AttrValue::False, _) => LineEnds::Kept,
            (AttrValue::String("auto"), _) => LineEnds::Guessed,
            (AttrValue::True, _) | (_, AttrValue::String("lf" | "crlf")) => LineEnds::Converted,
            _ if autocrlf() == Some(true) => LineEnds::Guessed,
            _ => LineEnds::Kept,
        }
    }
}

/// Whether a folder holds installed packages.
pub fn is_dependency_folder(path: &Path) -> bool {
    path.join("pyvenv.cfg").is_file() || (path.ends_with("node_modules") && path.is_dir())
}
