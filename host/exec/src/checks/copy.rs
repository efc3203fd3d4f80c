//! A copy of a tree on disk. It is reused, and only the files that differ are written when the tree changes.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use remit_core::types::{ObjectId, RepoPath};
use remit_store::workspace::{Mode, Workspace};

use super::caches::{Sources, Stamp};
use super::touched::FolderWatch;
use crate::sandbox::{create_parent_dirs, remove_all};

/// With more files than this, watching a copy's folders is quicker than looking at every file.
const MAX_FILES_TO_LOOK_AT: usize = 2000;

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
    watch: Option<FolderWatch>,
    /// Whether the copy may have a folder that `watch` lacks.
    has_new_folders: bool,
}

/// How to find what the last command did to a copy, in order to undo it.
#[derive(Clone, Copy, PartialEq)]
pub enum Scrub {
    /// Look at every file.
    Fully,
    /// Look only at what the kernel has reported, if that is enough. See [`super::touched`] for when it is safe.
    Quickly,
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
        let tree = workspace.empty_tree()?;
        Ok(Self { path, tree, files: HashMap::new(), scanned: None, watch: None, has_new_folders: true })
    }

    /// Makes the copy hold `tree`.
    pub fn update(&mut self, workspace: &Workspace, tree: ObjectId) -> Result<()> {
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
        self.has_new_folders |=
            !self.watch.as_ref().zip(path.parent()).is_some_and(|(watch, parent)| watch.covers(parent));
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
    pub fn scrub(&mut self, workspace: &Workspace, how: Scrub) -> Result<()> {
        let touched = self.watch.as_mut().and_then(FolderWatch::take_touched);
        // A command may have put another folder in the place of one that was watched.
        self.has_new_folders |= touched.is_none();
        let is_linked = |path: &PathBuf| {
            self.path.join(path).symlink_metadata().is_ok_and(|found| found.is_file() && found.nlink() > 1)
        };
        let touched = touched.filter(|touched| !touched.iter().any(is_linked));
        let Scan { foreign, lost } = match (self.scanned.take(), touched) {
            (Some(scan), _) => scan,
            (None, Some(touched)) if how == Scrub::Quickly && !self.has_new_folders => self.compare_paths(touched),
            (None, _) => self.compare_with_disk()?,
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

    /// Starts to watch a large copy, so that what the next command does to it can be undone quickly.
    pub fn watch(&mut self) {
        if self.len() > MAX_FILES_TO_LOOK_AT && std::mem::take(&mut self.has_new_folders) {
            let folders = self.folders().into_iter().map(Path::to_owned).collect();
            self.watch =
                self.watch.take().or_else(FolderWatch::new).and_then(|watch| watch.restart(&self.path, folders));
        }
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

    /// Every folder that has one of the host's files below it.
    fn folders(&self) -> HashSet<&Path> {
        let parents: HashSet<_> = self.paths().filter_map(|path| path.parent()).collect();
        parents.into_iter().flat_map(Path::ancestors).collect()
    }

    fn compare_paths(&self, mut touched: BTreeSet<PathBuf>) -> Scan {
        // A submodule's folder is not watched, as the host has no files in it.
        let is_folder = |(_, copied): &(_, &CopiedFile)| matches!(copied.mode, Mode::Submodule | Mode::Folder);
        touched.extend(self.files.iter().filter(is_folder).map(|(path, _)| path.clone()));
        let mut scan = Scan::default();
        for path in touched {
            let found = self.path.join(&path).symlink_metadata().ok().map(|metadata| Stamp::of(&metadata));
            let written = self.files.get(&path).map(|copied| copied.stamp);
            if found != written {
                scan.lost.extend(written.map(|_| path.clone()));
                scan.foreign.push(path);
            }
        }
        scan
    }

    fn compare_with_disk(&self) -> Result<Scan> {
        let mut foreign = Vec::new();
        let needed = self.folders();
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
        // Comparing the bytes first is many times quicker than comparing components.
        let is_called =
            |path: &Path, name: &str| path.as_os_str().as_bytes().ends_with(name.as_bytes()) && path.ends_with(name);
        !names.is_empty() && self.paths().any(|path| names.iter().any(|name| is_called(path, name)))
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
