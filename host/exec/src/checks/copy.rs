//! A copy of a tree on disk. It is reused, and only the files that differ are written when the tree changes.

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
use crate::sandbox::{create_parent_dirs, remove_all};

/// A file as the host wrote it.
struct CopiedFile {
    object: ObjectId,
    mode: Mode,
    stamp: Stamp,
    modified: SystemTime,
}

/// A folder that holds the files of `tree`.
pub struct Copy {
    pub path: PathBuf,
    pub tree: ObjectId,
    files: HashMap<PathBuf, CopiedFile>,
    /// What the last command did, if that has been looked at already. On a large tree the look takes most of the time.
    scanned: Option<Scan>,
}

/// How a copy differs from what the host wrote.
#[derive(Clone, Default)]
pub struct Scan {
    /// What is there and is not as the host wrote it. A new folder is listed without its contents.
    pub foreign: Vec<PathBuf>,
    /// The host's files that are changed or gone.
    pub lost: Vec<PathBuf>,
}

impl Copy {
    /// Starts a copy of the empty tree in `path`, which must be an empty folder.
    pub fn new(path: PathBuf, workspace: &Workspace) -> Result<Self> {
        Ok(Self { path, tree: workspace.empty_tree()?, files: HashMap::new(), scanned: None })
    }

    /// Makes the copy hold `tree`. With `scrub`, it first undoes everything that the last command did.
    pub fn update(&mut self, workspace: &Workspace, tree: ObjectId, scrub: bool) -> Result<()> {
        if scrub {
            self.scrub(workspace)?;
        }
        let deltas = workspace.deltas(self.tree, tree)?;
        for delta in &deltas {
            if self.files.remove(&delta.path).is_some() {
                remove_all(&self.path.join(&delta.path))?;
                self.remove_empty_parents(&delta.path);
            }
        }
        for delta in deltas {
            if let Some((object, mode)) = delta.new {
                self.write_file(workspace, delta.path, object, mode)?;
            }
        }
        self.tree = tree;
        Ok(())
    }

    fn remove_empty_parents(&self, path: &Path) {
        for parent in path.ancestors().skip(1).filter(|parent| !parent.as_os_str().is_empty()) {
            if fs::remove_dir(self.path.join(parent)).is_err() {
                break;
            }
        }
    }

    /// Whether a path stays inside the copy, avoids `.git`, and does not pass through a file or a link. A repository
    /// can hold any tree, even one that git would refuse to check out.
    fn is_safe_to_write(&self, path: &Path) -> bool {
        let is_ordinary =
            |part| matches!(part, Component::Normal(name) if !RepoPath::is_git_folder_name(&name.to_string_lossy()));
        let is_in_the_way =
            |parent: &Path| parent != path && self.files.get(parent).is_some_and(|copied| copied.mode != Mode::Folder);
        path.components().all(is_ordinary) && !path.ancestors().any(is_in_the_way)
    }

    /// Writes one entry of the tree. An entry with an unsafe path is skipped.
    fn write_file(&mut self, workspace: &Workspace, path: PathBuf, object: ObjectId, mode: Mode) -> Result<()> {
        if !self.is_safe_to_write(&path) {
            return Ok(());
        }
        let full = self.path.join(&path);
        let write = || {
            create_parent_dirs(&full)?;
            match mode {
                Mode::Link => symlink(OsStr::from_bytes(&workspace.blob_of_any_size(object)?), &full)?,
                Mode::Submodule | Mode::Folder => fs::create_dir(&full)?,
                Mode::Plain | Mode::Executable => {
                    let permissions = if mode == Mode::Plain { 0o644 } else { 0o755 };
                    fs::File::options()
                        .write(true)
                        .create_new(true)
                        .mode(permissions)
                        .open(&full)?
                        .write_all(&workspace.blob_of_any_size(object)?)?;
                }
            }
            anyhow::Ok(full.symlink_metadata()?)
        };
        let metadata: Metadata = write().with_context(|| format!("can't copy `{}`", path.display()))?;
        self.files
            .insert(path, CopiedFile { object, mode, stamp: Stamp::of(&metadata), modified: metadata.modified()? });
        Ok(())
    }

    /// Removes everything that is not as the host wrote it, and writes the lost files again.
    fn scrub(&mut self, workspace: &Workspace) -> Result<()> {
        let Scan { foreign, lost } = match self.scanned.take() {
            Some(scan) => scan,
            None => self.compare_with_disk()?,
        };
        for path in foreign {
            remove_all(&self.path.join(path))?;
        }
        for path in lost {
            if let Some((object, mode)) = self.entry(&path) {
                self.write_file(workspace, path, object, mode)?;
            }
        }
        Ok(())
    }

    /// Finds what a command that has ended did to the copy. No other may run on it before the next `update`.
    pub fn scan(&mut self) -> Result<Scan> {
        let scan = self.compare_with_disk()?;
        self.scanned = Some(scan.clone());
        Ok(scan)
    }

    /// What the host wrote at a path.
    pub fn entry(&self, path: &Path) -> Option<(ObjectId, Mode)> {
        self.files.get(path).map(|copied| (copied.object, copied.mode))
    }

    /// The paths of all that the host wrote.
    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.files.keys()
    }

    fn compare_with_disk(&self) -> Result<Scan> {
        let mut foreign = Vec::new();
        let needed: HashSet<_> = self.files.keys().flat_map(|path| path.ancestors().skip(1)).collect();
        let mut intact = HashSet::new();
        let mut folders = vec![PathBuf::new()];
        while let Some(folder) = folders.pop() {
            fs::set_permissions(self.path.join(&folder), fs::Permissions::from_mode(0o755))?;
            for entry in fs::read_dir(self.path.join(&folder))? {
                let entry = entry?;
                let path = folder.join(entry.file_name());
                let metadata = entry.metadata()?;
                if metadata.is_dir() && needed.contains(path.as_path()) {
                    folders.push(path);
                } else if self.files.get(&path).is_some_and(|copied| copied.stamp == Stamp::of(&metadata)) {
                    intact.insert(path);
                } else {
                    foreign.push(path);
                }
            }
        }
        Ok(Scan { foreign, lost: self.paths().filter(|path| !intact.contains(*path)).cloned().collect() })
    }

    /// Whether a command wrote the file at `path` below `written`. A file that came with the tree is not a report.
    pub fn is_fresh(&self, written: &Path, path: &Path) -> bool {
        let now = written.join(path).symlink_metadata().map(|metadata| Stamp::of(&metadata));
        now.is_ok_and(|now| self.files.get(path).is_none_or(|copied| copied.stamp != now))
    }

    /// Whether the copy has a file with one of these names, in any folder.
    pub fn has_any(&self, names: &[&str]) -> bool {
        !names.is_empty() && self.files.keys().any(|path| names.iter().any(|name| path.ends_with(name)))
    }

    /// The number of files in the copy.
    pub fn len(&self) -> usize {
        self.files.len()
    }

    /// The size and the modification time of a file, as the host wrote it.
    pub fn size_and_time(&self, path: &Path) -> Option<(u64, SystemTime)> {
        self.files.get(path).map(|copied| (copied.stamp.size(), copied.modified))
    }

    /// Each file's content and modification time, as a build would see them now.
    pub fn sources(&self) -> Sources {
        let files = self
            .files
            .iter()
            .filter_map(|(path, copied)| Some((path.to_str()?.to_owned(), (copied.object, copied.modified))));
        Sources { files: files.collect(), built: SystemTime::now() }
    }

    /// Sets modification times, which compilers use to decide what to rebuild. A file that a cached build was made from
    /// gets the time that it had then, and every other file must be newer than that build.
    pub fn set_times(&mut self, sources: &Sources) -> Result<()> {
        for (path, copied) in self.files.iter_mut().filter(|(_, copied)| copied.mode.is_file()) {
            let time = match path.to_str().and_then(|path| sources.files.get(path)) {
                Some((object, time_at_build)) if *object == copied.object => *time_at_build,
                _ if copied.modified > sources.built => continue,
                _ => SystemTime::now().max(sources.built),
            };
            if time != copied.modified {
                let file = fs::File::open(self.path.join(path))?;
                file.set_modified(time)?;
                copied.stamp = Stamp::of(&file.metadata()?);
                copied.modified = time;
            }
        }
        Ok(())
    }
}
