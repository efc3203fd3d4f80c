//! A work directory, in which one command runs at a time: a copy of a tree, a build cache and a scratch folder.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use remit_core::types::{ObjectId, lock};
use remit_store::workspace::Workspace;

use super::View;
use super::caches::{Builds, Slot};
use super::copy::{Copy, Scrub};
use crate::sandbox::{Folders, ScratchDir, remove_all};

/// Above this many files, writing a git index would take longer than all the rest of starting a command.
const MAX_FILES_IN_AN_EAGER_INDEX: usize = 10_000;

pub struct WorkDir {
    pub copy: Copy,
    scratch: PathBuf,
    cache: PathBuf,
    /// The role whose builds are in the cache, or `None` after a check.
    last_role: Option<String>,
    scratch_dir: ScratchDir,
    /// Declared after `scratch_dir` so that it is released later: its next holder creates a folder of the same name.
    slot: Slot,
    builds: Arc<Builds>,
}

/// The packed git objects of each view of the base. The copies' repositories borrow them.
#[derive(Default)]
pub struct History(Mutex<HashMap<ObjectId, ScratchDir>>);

/// A copy's `.git`.
pub struct Git {
    /// The folder of objects that it borrows, which a command must be able to read.
    pub objects: PathBuf,
    pub has_index: bool,
}

impl WorkDir {
    pub fn new(builds: Arc<Builds>, workspace: &Workspace) -> Result<Self> {
        let slot = builds.free_slot()?;
        let scratch_dir = ScratchDir::named(&builds.temp, &slot.scratch_name)?;
        let copy = Copy::new(scratch_dir.empty_subdir("tree")?, workspace)?;
        Ok(Self {
            copy,
            scratch: scratch_dir.empty_subdir("scratch")?,
            cache: slot.files(),
            last_role: None,
            scratch_dir,
            slot,
            builds,
        })
    }

    pub fn number(&self) -> usize {
        self.slot.number
    }

    pub fn last_role(&self) -> Option<&str> {
        self.last_role.as_deref()
    }

    pub fn folders(&self) -> Folders<'_> {
        Folders { copy: &self.copy.path, scratch: &self.scratch, cache: &self.cache }
    }

    /// Makes the copy hold `tree`, and undoes everything that the last command did, except for the same role's builds.
    /// `scrub` is given if commands write to the copy itself, and not to an overlay. It is quick only after the same role's command.
    pub fn prepare(
        &mut self,
        workspace: &Workspace,
        tree: ObjectId,
        view: View,
        role: Option<String>,
        scrub: Option<Scrub>,
    ) -> Result<()> {
        self.scratch_dir.empty_subdir("scratch")?;
        let is_same_role = role.is_some() && role == self.last_role;
        if let Some(how) = scrub {
            self.copy.scrub(workspace, if is_same_role { how } else { Scrub::Fully })?;
        }
        self.copy.update(workspace, tree)?;
        if !is_same_role && let Some(seed) = self.builds.restore(&mut self.slot, view.key)? {
            self.copy.set_times(&seed.sources)?;
        }
        if scrub.is_some() && role.is_some() {
            self.copy.watch();
        }
        self.last_role = role;
        Ok(())
    }

    /// Saves what the base's check has just built, as the starting point for every other build in its view.
    pub fn keep_build(&mut self, view: View) -> Result<()> {
        self.builds.keep(&mut self.slot, view.key, || self.copy.sources())
    }

    /// Makes the copy a new repository, with one commit that holds its files.
    pub fn add_git(
        &self,
        workspace: &Workspace,
        history: &History,
        base: ObjectId,
        untracked: &[String],
    ) -> Result<Git> {
        let objects = {
            let mut packed = lock(&history.0);
            let folder = match packed.entry(base) {
                Entry::Occupied(entry) => entry.into_mut(),
                Entry::Vacant(entry) => {
                    let scratch_dir = ScratchDir::new(&self.builds.temp)?;
                    workspace.pack(base, &scratch_dir.empty_subdir("objects")?)?;
                    entry.insert(scratch_dir)
                }
            };
            folder.path.join("objects")
        };
        let folder = self.copy.path.join(".git");
        let has_index = self.copy.len() <= MAX_FILES_IN_AN_EAGER_INDEX;
        remove_all(&folder)?;
        let repository = workspace.create_copy_repository(&folder, self.copy.tree, &objects, untracked)?;
        if has_index {
            // A tree can hold a path that git refuses. Its tests still run, without an index.
            repository.write_index(|path| self.copy.size_and_time(path)).ok();
        }
        Ok(Git { objects, has_index })
    }
}
