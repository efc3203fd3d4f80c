//! A tree on disk. It is reused, and brought up to date by difference.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use remit_core::types::{ObjectId, RepoPath};
use remit_store::workspace::{Mode, Workspace};

use super::caches::{Sources, Stamp};
use crate::sandbox::remove_all;

struct Placed {
    object: ObjectId,
    mode: Mode,
    stamp: Stamp,
    modified: SystemTime,
}

pub struct Copy {
    pub path: PathBuf,
    pub tree: ObjectId,
    files: HashMap<PathBuf, Placed>,
}

impl Copy {
    /// `path` is an empty folder.
    pub fn new(path: PathBuf, workspace: &Workspace) -> Result<Self> {
        Ok(Self { path, tree: workspace.empty_tree()?, files: HashMap::new() })
    }

    /// With `scrub`, first undoes all that the last command did.
    pub fn update(&mut self, workspace: &Workspace, tree: ObjectId, scrub: bool) -> Result<()> {
        if scrub {
            for (path, object, mode) in self.scrub()? {
                self.place(workspace, path, object, mode)?;
            }
        }
        let deltas = workspace.deltas(self.tree, tree)?;
        for delta in &deltas {
            if self.files.remove(&delta.path).is_some() {
                remove_all(&self.path.join(&delta.path))?;
                let mut parents = delta.path.ancestors().skip(1).filter(|parent| !parent.as_os_str().is_empty());
                parents.all(|parent| fs::remove_dir(self.path.join(parent)).is_ok());
            }
        }
        for delta in deltas {
            delta.new.map_or(Ok(()), |(object, mode)| self.place(workspace, delta.path, object, mode))?;
        }
        self.tree = tree;
        Ok(())
    }

    fn place(&mut self, workspace: &Workspace, path: PathBuf, object: ObjectId, mode: Mode) -> Result<()> {
        // A repository can hold any tree, also one that git would refuse to check out.
        let plain = path
            .components()
            .all(|part| matches!(part, Component::Normal(name) if !RepoPath::names_git(&name.to_string_lossy())));
        if !plain
            || path
                .ancestors()
                .any(|above| self.files.get(above).is_some_and(|placed| above != path && placed.mode != Mode::Folder))
        {
            return Ok(());
        }
        let full = self.path.join(&path);
        let write = || {
            full.parent().map_or(Ok(()), fs::create_dir_all)?;
            match mode {
                Mode::Link => symlink(OsStr::from_bytes(&workspace.whole_blob(object)?), &full)?,
                Mode::Submodule | Mode::Folder => fs::create_dir(&full)?,
                Mode::Plain | Mode::Executable => {
                    let permissions = if mode == Mode::Plain { 0o644 } else { 0o755 };
                    fs::File::options()
                        .write(true)
                        .create_new(true)
                        .mode(permissions)
                        .open(&full)?
                        .write_all(&workspace.whole_blob(object)?)?;
                }
            }
            anyhow::Ok(full.symlink_metadata()?)
        };
        let found: Metadata = write().with_context(|| format!("can't copy `{}`", path.display()))?;
        self.files.insert(path, Placed { object, mode, stamp: Stamp::of(&found), modified: found.modified()? });
        Ok(())
    }

    /// Removes all that isn't as the host placed it, and returns the files to place again.
    fn scrub(&self) -> Result<Vec<(PathBuf, ObjectId, Mode)>> {
        let needed: HashSet<_> = self.files.keys().flat_map(|path| path.ancestors().skip(1)).collect();
        let (mut intact, mut folders) = (HashSet::new(), vec![PathBuf::new()]);
        while let Some(folder) = folders.pop() {
            fs::set_permissions(self.path.join(&folder), fs::Permissions::from_mode(0o755))?;
            for entry in fs::read_dir(self.path.join(&folder))? {
                let entry = entry?;
                let (path, metadata) = (folder.join(entry.file_name()), entry.metadata()?);
                if metadata.is_dir() && needed.contains(path.as_path()) {
                    folders.push(path);
                } else if self.files.get(&path).is_some_and(|placed| placed.stamp == Stamp::of(&metadata)) {
                    intact.insert(path);
                } else {
                    remove_all(&entry.path())?;
                }
            }
        }
        let lost = self.files.iter().filter(|(path, _)| !intact.contains(*path));
        Ok(lost.map(|(path, placed)| (path.clone(), placed.object, placed.mode)).collect())
    }

    /// Whether a command wrote this file. One that came with the tree is no report.
    pub fn is_fresh(&self, written: &Path, path: &Path) -> bool {
        let now = written.join(path).symlink_metadata().map(|found| Stamp::of(&found));
        now.is_ok_and(|now| self.files.get(path).is_none_or(|placed| placed.stamp != now))
    }

    pub fn has_any(&self, names: &[&str]) -> bool {
        !names.is_empty() && self.files.keys().any(|path| names.iter().any(|name| path.ends_with(name)))
    }

    pub fn len(&self) -> usize {
        self.files.len()
    }

    /// The size and the time of a file as it was placed.
    pub fn size_and_time(&self, path: &Path) -> Option<(u64, SystemTime)> {
        self.files.get(path).map(|placed| (placed.stamp.size(), placed.modified))
    }

    /// Each file's content and time, as a build that is made now sees them.
    pub fn sources(&self) -> Sources {
        let files = self
            .files
            .iter()
            .filter_map(|(path, placed)| Some((path.to_str()?.to_owned(), (placed.object, placed.modified))));
        Sources { files: files.collect(), built: SystemTime::now() }
    }

    /// Compilers go by times. A file that a cached build was made from gets the time that it had then, and any
    /// other must be newer than that build.
    pub fn set_times(&mut self, sources: &Sources) -> Result<()> {
        for (path, placed) in self.files.iter_mut().filter(|(_, placed)| placed.mode.is_file()) {
            let time = match path.to_str().and_then(|path| sources.files.get(path)) {
                Some((object, then)) if *object == placed.object => *then,
                _ if placed.modified > sources.built => continue,
                _ => SystemTime::now().max(sources.built),
            };
            if time != placed.modified {
                let file = fs::File::open(self.path.join(path))?;
                file.set_modified(time)?;
                (placed.stamp, placed.modified) = (Stamp::of(&file.metadata()?), time);
            }
        }
        Ok(())
    }
}
