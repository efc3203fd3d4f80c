//! A tree on disk. It is reused, and brought up to date by difference.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::io::{Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result};

use crate::sandbox::{Sandbox, remove_all};
use crate::types::{ObjectId, RepoPath};
use crate::workspace::{Mode, Workspace};

const MAX_REPORT_BYTES: u64 = 64 << 20;

/// Changes with any write to a file or to its mode. No command can set a change time.
type Stamp = (u64, i64, i64, u64);

struct Placed {
    object: ObjectId,
    mode: Mode,
    stamp: Stamp,
}

pub struct Copy {
    pub path: PathBuf,
    pub cache: PathBuf,
    tree: ObjectId,
    files: HashMap<PathBuf, Placed>,
}

/// A command that is stopped takes its copy with it.
impl Drop for Copy {
    fn drop(&mut self) {
        // Whatever is left goes with the sandbox's own folder.
        remove_all(&self.path).ok();
        remove_all(&self.cache).ok();
    }
}

fn stamp(metadata: &Metadata) -> Stamp {
    (metadata.ino(), metadata.ctime(), metadata.ctime_nsec(), metadata.len())
}

impl Copy {
    pub fn new(sandbox: &Sandbox, workspace: &Workspace) -> Result<Self> {
        Ok(Self {
            path: sandbox.folder()?,
            cache: sandbox.folder()?,
            tree: workspace.empty_tree()?,
            files: HashMap::new(),
        })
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
            anyhow::Ok(stamp(&full.symlink_metadata()?))
        };
        let stamp = write().with_context(|| format!("can't copy `{}`", path.display()))?;
        self.files.insert(path, Placed { object, mode, stamp });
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
                } else if self.files.get(&path).is_some_and(|placed| placed.stamp == stamp(&metadata)) {
                    intact.insert(path);
                } else {
                    remove_all(&entry.path())?;
                }
            }
        }
        let lost = self.files.iter().filter(|(path, _)| !intact.contains(*path));
        Ok(lost.map(|(path, placed)| (path.clone(), placed.object, placed.mode)).collect())
    }

    /// A file that the command wrote. One that came with the tree is no report.
    pub fn fresh_file(&self, written: &Path, path: &Path) -> Option<Vec<u8>> {
        let now = stamp(&written.join(path).symlink_metadata().ok()?);
        read_inside(written, path).filter(|_| self.files.get(path).is_none_or(|placed| placed.stamp != now))
    }
}

/// Reads a plain file from a folder that a command could write, where no link leads out of it.
pub fn read_inside(folder: &Path, path: &Path) -> Option<Vec<u8>> {
    let folder = cap_std::fs::Dir::open_ambient_dir(folder, cap_std::ambient_authority()).ok()?;
    folder.symlink_metadata(path).ok().filter(cap_std::fs::Metadata::is_file)?;
    let mut bytes = Vec::new();
    folder.open(path).ok()?.take(MAX_REPORT_BYTES).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}
