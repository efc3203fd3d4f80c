//! Finds what a command wrote to its copy, for a command that `keeps` it.
//!
//! The command may be hostile. So this follows no link, reads only regular files, and never looks inside `.git`.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::fs::{self, Metadata};
use std::io::Read;
use std::os::unix::fs::{FileTypeExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::Result;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use remit_core::types::{Globs, ObjectId, RepoPath, text};
use remit_store::workspace::{File, MAX_FILE_BYTES, Mode, Workspace};

use super::copy::{Copy, Scan};
use super::project::file_name;
use crate::sandbox::Carried;

/// The most files and folders that are looked at, and the most that the kept files may add up to.
const MAX_ENTRIES: usize = 200_000;
const MAX_TOTAL_BYTES: u64 = 256 << 20;
/// A folder with this file in it is a tool's cache, by a convention that pytest, Ruff, mypy and Cargo follow.
const CACHE_TAG: &str = "CACHEDIR.TAG";

/// Which of a command's writes to keep.
pub struct Keep {
    pub paths: Globs,
    /// The tree whose `.gitignore` files apply. It is the base, so that a draft can't change them.
    pub ignore_rules: ObjectId,
}

/// The difference that a command made to its copy.
#[derive(Default)]
pub struct Written {
    /// The files that are new or changed. Their content is in the workspace.
    pub files: Vec<File>,
    /// The size of `files`, added up.
    pub bytes: usize,
    pub removed: Vec<String>,
    /// The new files and folders that are not kept because git ignores them.
    pub ignored: Vec<String>,
    /// The changes that are not kept, although no ignore rule covers them.
    pub left_out: Vec<(String, LeftOut)>,
}

/// Why a change is not kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LeftOut {
    OutsideKeeps,
    NotARegularFile,
    BadName,
    TooLarge,
    TooMuch,
}

impl std::fmt::Display for LeftOut {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::OutsideKeeps => f.write_str("it is outside the command's `keeps`"),
            Self::NotARegularFile => f.write_str("it is a link or a special file"),
            Self::BadName => f.write_str("a role can't write a file of that name"),
            Self::TooLarge => write!(f, "it is over {}", text::size(MAX_FILE_BYTES as u64)),
            Self::TooMuch => write!(
                f,
                "the command wrote over {MAX_ENTRIES} files or {}, so none is kept",
                text::size(MAX_TOTAL_BYTES)
            ),
        }
    }
}

/// Compares a copy with what the host put there. `overlay` is the folder that received the command's writes, if they
/// didn't go to the copy itself. What last changed no later than the file `built` did is the build's, and is left out.
pub fn collect(
    workspace: &Workspace,
    copy: &mut Copy,
    overlay: Option<&Path>,
    keep: &Keep,
    carried: &[Carried],
    built: Option<Metadata>,
) -> Result<Written> {
    let Scan { foreign, lost } = match overlay {
        Some(folder) => Scan { foreign: children(folder, Path::new(""))?, lost: Vec::new() },
        None => copy.scan()?,
    };
    let mut walk = Walk {
        workspace,
        root: overlay.unwrap_or(&copy.path),
        is_overlay: overlay.is_some(),
        copy,
        keep,
        built,
        ignored: Vec::new(),
        ignore_rules: HashMap::new(),
        written: Written::default(),
        present: HashSet::new(),
        skipped: carried.iter().map(|carried| PathBuf::from(&carried.path)).collect(),
        emptied: HashSet::new(),
    };
    let mut pending = foreign;
    let mut visited = 0;
    while let Some(path) = pending.pop() {
        pending.extend(walk.visit(&path)?);
        visited += 1;
        if visited > MAX_ENTRIES || walk.written.bytes as u64 > MAX_TOTAL_BYTES {
            return Ok(Written {
                left_out: vec![(path.display().to_string(), LeftOut::TooMuch)],
                ..Written::default()
            });
        }
    }
    walk.finish(&lost)
}

/// The paths of a folder's entries. The command may have taken away the permission to list them.
fn children(root: &Path, folder: &Path) -> Result<Vec<PathBuf>> {
    fs::set_permissions(root.join(folder), fs::Permissions::from_mode(0o755))?;
    fs::read_dir(root.join(folder))?.map(|entry| Ok(folder.join(entry?.file_name()))).collect()
}

struct Walk<'a> {
    workspace: &'a Workspace,
    /// Where the command's writes are.
    root: &'a Path,
    is_overlay: bool,
    copy: &'a Copy,
    keep: &'a Keep,
    built: Option<Metadata>,
    /// The new files and folders that an ignore rule covers.
    ignored: Vec<String>,
    /// The rules of each folder's `.gitignore`, read on first use.
    ignore_rules: HashMap<PathBuf, Gitignore>,
    written: Written,
    /// The regular files that were found.
    present: HashSet<PathBuf>,
    /// The paths that were passed over. Whatever the host put at or below them stays in the draft.
    skipped: HashSet<PathBuf>,
    /// The paths of an overlay that hide what the host put at or below them.
    emptied: HashSet<PathBuf>,
}

impl Walk<'_> {
    /// Looks at one path. Returns the paths below it that must be looked at too.
    fn visit(&mut self, path: &Path) -> Result<Vec<PathBuf>> {
        let is_git = path.file_name().is_some_and(|name| RepoPath::is_git_folder_name(&name.to_string_lossy()));
        if is_git || self.skipped.contains(path) {
            return Ok(Vec::new());
        }
        let metadata = self.root.join(path).symlink_metadata()?;
        let kind = metadata.file_type();
        let changed_at = |metadata: &Metadata| (metadata.ctime(), metadata.ctime_nsec());
        let is_from_build = self.built.as_ref().is_some_and(|built| changed_at(&metadata) <= changed_at(built));
        if is_from_build && !kind.is_dir() {
            self.skipped.insert(path.to_owned());
            return Ok(Vec::new());
        }
        if self.is_overlay && !is_from_build && (!kind.is_dir() || is_opaque(&self.root.join(path))) {
            self.emptied.insert(path.to_owned());
        }
        // An overlay records a removal as a device with the number 0.
        if self.is_overlay && kind.is_char_device() && metadata.rdev() == 0 {
            return Ok(Vec::new());
        }
        let Some(name) = path.to_str().filter(|name| name.parse::<RepoPath>().is_ok()) else {
            return Ok(self.leave_out(path, LeftOut::BadName));
        };
        let is_tracked = self.copy.entry(path).is_some() || self.workspace.entry(self.copy.tree, name)?.is_some();
        if !is_tracked && self.is_ignored(path, kind.is_dir())? {
            if !is_from_build {
                self.ignored.push(name.to_owned());
            }
            return Ok(Vec::new());
        }
        if kind.is_dir() {
            let children = children(self.root, path)?;
            let is_cache = !is_tracked && children.contains(&path.join(CACHE_TAG));
            return Ok(if is_cache { Vec::new() } else { children });
        }
        if !kind.is_file() {
            return Ok(self.leave_out(path, LeftOut::NotARegularFile));
        }
        if metadata.len() > MAX_FILE_BYTES as u64 {
            return Ok(self.leave_out(path, LeftOut::TooLarge));
        }
        self.present.insert(path.to_owned());
        self.add_file(name, &metadata)?;
        Ok(Vec::new())
    }

    fn leave_out(&mut self, path: &Path, why: LeftOut) -> Vec<PathBuf> {
        self.skipped.insert(path.to_owned());
        self.written.left_out.push((path.display().to_string(), why));
        Vec::new()
    }

    fn add_file(&mut self, name: &str, metadata: &Metadata) -> Result<()> {
        let full = self.root.join(name);
        if metadata.mode() & 0o400 == 0 {
            fs::set_permissions(&full, fs::Permissions::from_mode(metadata.mode() | 0o400))?;
        }
        let mut bytes = Vec::new();
        let file = fs::File::options().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(full)?;
        file.take(MAX_FILE_BYTES as u64).read_to_end(&mut bytes)?;
        let mode = if metadata.mode() & 0o100 == 0 { Mode::Plain } else { Mode::Executable };
        if let Some((object, old_mode)) = self.copy.entry(Path::new(name))
            && old_mode == mode
            && self.workspace.blob_of_any_size(object)? == bytes
        {
            return Ok(());
        }
        if self.keep.paths.matches(name) {
            self.written.bytes += bytes.len();
            self.written.files.push(File { path: name.to_owned(), object: self.workspace.store_blob(&bytes)?, mode });
        } else {
            self.written.left_out.push((name.to_owned(), LeftOut::OutsideKeeps));
        }
        Ok(())
    }

    /// Whether git would ignore a new path. The `.gitignore` that is nearest to it has the last word.
    fn is_ignored(&mut self, path: &Path, is_folder: bool) -> Result<bool> {
        for folder in path.ancestors().skip(1) {
            let rules = match self.ignore_rules.entry(folder.to_owned()) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(read_ignore_rules(self.workspace, self.keep.ignore_rules, folder)?),
            };
            let found = rules.matched_path_or_any_parents(path.strip_prefix(folder)?, is_folder);
            if !found.is_none() {
                return Ok(found.is_ignore());
            }
        }
        Ok(false)
    }

    /// Adds the removals. `lost` are the host's files that are changed or gone, where there is no overlay.
    fn finish(mut self, lost: &[PathBuf]) -> Result<Written> {
        let is_below = |path: &Path, set: &HashSet<PathBuf>| path.ancestors().any(|ancestor| set.contains(ancestor));
        // A file that replaces a file hides nothing else. Leaving those out usually spares a pass over the whole tree.
        self.emptied.retain(|path| !self.present.contains(path) || self.copy.entry(path).is_none());
        let hides_files = |path: &PathBuf| {
            path.to_str().is_some_and(|name| !matches!(self.workspace.entry(self.copy.tree, name), Ok(None)))
        };
        self.emptied.retain(hides_files);
        let hidden =
            self.copy.paths().take_while(|_| !self.emptied.is_empty()).filter(|path| is_below(path, &self.emptied));
        for path in
            lost.iter().chain(hidden).filter(|path| !self.present.contains(*path) && !is_below(path, &self.skipped))
        {
            let is_submodule = self.copy.entry(path).is_some_and(|(_, mode)| mode == Mode::Submodule);
            let name = path.display().to_string();
            match path.to_str().map(str::parse::<RepoPath>) {
                _ if is_submodule => {}
                Some(Ok(_)) if self.keep.paths.matches(&name) => self.written.removed.push(name),
                Some(Ok(_)) => self.written.left_out.push((name, LeftOut::OutsideKeeps)),
                _ => self.written.left_out.push((name, LeftOut::BadName)),
            }
        }
        // A file that git tracks in spite of an ignore rule stays tracked when it is moved.
        let removed_names: HashSet<_> = self.written.removed.iter().map(|path| file_name(path).to_owned()).collect();
        for path in std::mem::take(&mut self.ignored) {
            let metadata = self.root.join(&path).symlink_metadata()?;
            if removed_names.contains(file_name(&path)) && metadata.is_file() && metadata.len() <= MAX_FILE_BYTES as u64
            {
                self.add_file(&path, &metadata)?;
            } else if self.keep.paths.matches(&path) {
                self.written.ignored.push(path);
            }
        }
        self.written.ignored.sort();
        self.written.files.sort_by(|one, other| one.path.cmp(&other.path));
        self.written.removed.sort();
        self.written.left_out.sort();
        Ok(self.written)
    }
}

/// Whether a folder of an overlay was removed and made again, so that it hides the one below it.
fn is_opaque(folder: &Path) -> bool {
    let mut value = [0; 1];
    rustix::fs::lgetxattr(folder, "user.overlay.opaque", &mut value).is_ok() && value == *b"y"
}

fn read_ignore_rules(workspace: &Workspace, tree: ObjectId, folder: &Path) -> Result<Gitignore> {
    let mut builder = GitignoreBuilder::new(".");
    if let Some(file) =
        workspace.entry(tree, &folder.join(".gitignore").to_string_lossy())?.filter(|file| file.mode.is_file())
    {
        let bytes = workspace.blob_of_any_size(file.object)?;
        for line in String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').lines() {
            // Git passes over a line that is no pattern, too.
            builder.add_line(None, line).ok();
        }
    }
    Ok(builder.build()?)
}
