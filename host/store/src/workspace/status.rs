//! Finds the user's uncommitted edits, as `git status` would.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Context, Result};
use git2::{
    AttrCheckFlags, AttrValue, Index, IndexEntry, IndexEntryExtendedFlag, IndexTime, Oid, Repository, StatusEntry,
    StatusOptions,
};
use remit_core::types::Hint;

use super::Checkout;
use super::checkout::run_git;

/// Marks a file that a sparse checkout leaves out.
const SKIP_WORKTREE: u16 = IndexEntryExtendedFlag::SKIP_WORKTREE.bits();

/// What git does to a file's CRLFs when it is committed.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum LineEndings {
    Keep,
    /// Converts them to LFs.
    Convert,
    /// Converts them, unless the file is binary or was already committed with them.
    Auto,
}

impl Checkout {
    /// Lists the paths that differ from `HEAD`. It leaves out ignored files, installed packages, and the files that a
    /// sparse checkout omits.
    pub fn uncommitted(&self) -> Result<Vec<String>> {
        let Some(repository) = self.repository.as_ref().filter(|repository| !repository.is_bare()) else {
            return Ok(Vec::new());
        };
        let index = self.load_index(repository)?;
        let mut options = StatusOptions::new();
        options.include_untracked(true).recurse_untracked_dirs(true).exclude_submodules(true).no_refresh(true);
        let statuses = repository.statuses(Some(&mut options))?;
        let edits = statuses.iter().filter(|entry| self.is_edit(entry, &index));
        Ok(edits.map(|entry| String::from_utf8_lossy(entry.path_bytes()).into_owned()).collect())
    }

    /// Lists the files that git ignores, and the folders with a `/` after them. It leaves out hidden ones, and installed packages.
    pub fn ignored(&self) -> Result<Vec<String>> {
        let Some(repository) = self.repository.as_ref().filter(|repository| !repository.is_bare()) else {
            return Ok(Vec::new());
        };
        self.load_index(repository)?;
        let mut options = StatusOptions::new();
        options
            .include_ignored(true)
            .include_untracked(true)
            .recurse_untracked_dirs(true)
            .exclude_submodules(true)
            .no_refresh(true);
        let statuses = repository.statuses(Some(&mut options))?;
        let ignored = statuses.iter().filter(|entry| entry.status().is_ignored());
        let mut paths: Vec<_> = ignored.map(|entry| String::from_utf8_lossy(entry.path_bytes()).into_owned()).collect();
        paths.retain(|path| {
            !path.split('/').any(|name| name.starts_with('.') || name == "__pycache__")
                && !is_dependency_folder(&self.root.join(path))
        });
        Ok(paths)
    }

    /// Whether a difference that git reports is an edit by the user.
    fn is_edit(&self, entry: &StatusEntry, index: &Index) -> bool {
        let path = Path::new(OsStr::from_bytes(entry.path_bytes()));
        if entry.status().is_wt_new() {
            let mut folders = path.ancestors().filter(|folder| !folder.as_os_str().is_empty());
            !folders.any(|folder| is_dependency_folder(&self.root.join(folder)))
        } else {
            index.get_path(path, 0).is_none_or(|indexed| indexed.flags_extended & SKIP_WORKTREE == 0)
        }
    }

    /// Loads the repository's index. libgit2 can't read a sparse or split index, so git is asked to list those.
    fn load_index(&self, repository: &Repository) -> Result<Index> {
        let error = match repository.index() {
            Ok(index) => return Ok(index),
            Err(error) => error,
        };
        let mut index = self.index_from_git().with_context(|| error.message().to_owned()).or_problem(
            "can't read the repository's index",
            "install git, or start from a commit with `--base HEAD`",
        )?;
        repository.set_index(&mut index)?;
        Ok(index)
    }

    /// Builds an index from the output of `git ls-files`. It is kept in memory, and is never written.
    fn index_from_git(&self) -> Result<Index> {
        let listing = run_git(&self.root, &["ls-files", "-z", "-t", "--stage"]).context("`git ls-files` failed")?;
        let mut index = Index::new()?;
        for line in listing.split(|byte| *byte == 0).filter(|line| !line.is_empty()) {
            let tab = line.iter().position(|byte| *byte == b'\t').context("git listed no path")?;
            let fields: Vec<_> = std::str::from_utf8(&line[..tab])?.split(' ').collect();
            let [tag, mode, object, _stage] = fields[..] else {
                anyhow::bail!("git listed a file in an unknown format")
            };
            let unknown_time = IndexTime::new(0, 0);
            index.add(&IndexEntry {
                mode: u32::from_str_radix(mode, 8)?,
                id: Oid::from_str(object)?,
                flags_extended: if tag == "S" { SKIP_WORKTREE } else { 0 },
                path: line[tab + 1..].to_vec(),
                ctime: unknown_time,
                mtime: unknown_time,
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

    /// How git would treat this file's line endings, given its attributes and `core.autocrlf`.
    pub(super) fn line_endings(&self, path: &str) -> LineEndings {
        let Some(repository) = &self.repository else { return LineEndings::Keep };
        let attribute = |name| {
            let value = repository.get_attr(Path::new(path), name, AttrCheckFlags::FILE_THEN_INDEX);
            AttrValue::from_string(value.ok().flatten())
        };
        let autocrlf = || {
            let config = repository.config().ok()?;
            // The only value that is not a boolean is `input`, which also converts when committing.
            Some(config.get_bool("core.autocrlf").unwrap_or_else(|_| config.get_string("core.autocrlf").is_ok()))
        };
        match (attribute("text"), attribute("eol")) {
            (AttrValue::False, _) => LineEndings::Keep,
            (AttrValue::String("auto"), _) => LineEndings::Auto,
            (AttrValue::True, _) | (_, AttrValue::String("lf" | "crlf")) => LineEndings::Convert,
            _ if autocrlf() == Some(true) => LineEndings::Auto,
            _ => LineEndings::Keep,
        }
    }
}

/// Whether a folder holds installed packages.
pub fn is_dependency_folder(path: &Path) -> bool {
    path.join("pyvenv.cfg").is_file() || (path.ends_with("node_modules") && path.is_dir())
}
