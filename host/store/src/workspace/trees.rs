//! Lists git trees, looks up paths in them, and makes edited or filtered copies of them.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;

use anyhow::{Context, Result};
use git2::{Oid, Repository, Tree, TreeBuilder, TreeEntry};
use remit_core::survey::{Cause, Flaw, Unread};
use remit_core::team::PathFilter;
use remit_core::types::{ObjectId, Refusal, RepoPath, lock, problem};
use unicode_normalization::UnicodeNormalization;

use super::{MISSING, Workspace, id, oid};

/// The most files and folders in one tree.
const MAX_ENTRIES: usize = 2_000_000;
/// The most symbolic links that are followed to resolve one path.
const MAX_LINKS: usize = 16;
/// Bounds the recursion when a tree is filtered. A repository may hold paths that are deeper than a [`RepoPath`].
const MAX_FILTER_DEPTH: usize = 4 * RepoPath::MAX_DEPTH;
/// libgit2 caches only small trees. A folder with more entries than about this would be parsed again on every lookup,
/// so the workspace caches it.
const WIDE_FOLDER_ENTRIES: usize = 100;

/// A folder's entries, by name.
pub(super) type FolderEntries = HashMap<Box<[u8]>, (ObjectId, Mode)>;

/// The kind of a tree entry. The values are git's file modes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Plain = 0o100_644,
    Executable = 0o100_755,
    Link = 0o120_000,
    Submodule = 0o160_000,
    Folder = 0o040_000,
}

impl Mode {
    /// An unknown mode is treated as a plain file.
    pub(super) fn from_bits(bits: i32) -> Self {
        [Self::Executable, Self::Link, Self::Submodule, Self::Folder]
            .into_iter()
            .find(|mode| *mode as i32 == bits)
            .unwrap_or(Self::Plain)
    }

    /// Whether it is a regular file, executable or not.
    pub fn is_file(self) -> bool {
        matches!(self, Self::Plain | Self::Executable)
    }
}

/// An entry of a tree, with its full path. Depending on `mode`, it may be a link, a submodule or a folder.
#[derive(Clone, Debug, PartialEq)]
pub struct File {
    pub path: String,
    pub object: ObjectId,
    pub mode: Mode,
}

/// A path relative to the folder that is being edited, and the file to put there. `None` removes what is there.
type Edit<'a> = (&'a str, Option<&'a File>);

impl Workspace {
    pub fn empty_tree(&self) -> Result<ObjectId> {
        self.with(|repository| Ok(id(repository.treebuilder(None)?.write()?)))
    }

    /// Lists a tree's files, links and submodules, sorted by path. Any whose path is not a valid [`RepoPath`] is left
    /// out.
    pub fn files(&self, tree: ObjectId) -> Result<Arc<Vec<File>>> {
        if let Some(files) = lock(&self.listings).get(&tree) {
            return Ok(files.clone());
        }
        let mut files = self.with(|repository| list_files(repository, oid(tree)?, &mut Vec::new()))?;
        files.sort_unstable_by(|one, other| one.path.cmp(&other.path));
        let files = Arc::new(files);
        lock(&self.listings).put(tree, files.clone());
        Ok(files)
    }

    /// The files and folders that [`Self::files`] leaves out.
    pub fn unlisted(&self, tree: ObjectId) -> Result<Vec<Unread>> {
        let mut unlisted = Vec::new();
        self.with(|repository| list_files(repository, oid(tree)?, &mut unlisted))?;
        Ok(unlisted)
    }

    /// Looks up exactly this path, without following links.
    pub fn entry(&self, tree: ObjectId, path: &str) -> Result<Option<File>> {
        let mut object = tree;
        let mut mode = Mode::Folder;
        for name in path.split('/') {
            if mode != Mode::Folder {
                return Ok(None);
            }
            let Some(child) = self.child(object, name)? else { return Ok(None) };
            (object, mode) = child;
        }
        Ok(Some(File { path: path.to_owned(), object, mode }))
    }

    /// Looks up one name in a folder.
    fn child(&self, folder: ObjectId, name: &str) -> Result<Option<(ObjectId, Mode)>> {
        if let Some(names) = lock(&self.wide_folders).get(&folder) {
            return Ok(names.get(name.as_bytes()).copied());
        }
        self.with(|repository| {
            let tree = repository.find_tree(oid(folder)?).context(MISSING)?;
            let object_and_mode = |entry: &TreeEntry| (id(entry.id()), Mode::from_bits(entry.filemode()));
            if tree.len() > WIDE_FOLDER_ENTRIES {
                let names = tree.iter().map(|entry| (entry.name_bytes().into(), object_and_mode(&entry))).collect();
                lock(&self.wide_folders).put(folder, names);
            }
            Ok(tree.get_name(name).as_ref().map(object_and_mode))
        })
    }

    /// Follows the symbolic links in a path, and returns the path that it leads to. If the last part is itself a link,
    /// it is followed only with `follow_last`. A link that leaves the repository or loops is refused.
    pub fn resolve(&self, tree: ObjectId, path: &RepoPath, follow_last: bool) -> Result<RepoPath> {
        let bad_link = || Refusal::BadLink { path: path.clone() };
        let mut remaining: VecDeque<_> = path.as_str().split('/').map(str::to_owned).collect();
        let mut resolved = Vec::new();
        let mut links_followed = 0;
        while let Some(part) = remaining.pop_front() {
            match part.as_str() {
                "" | "." => continue,
                ".." => {
                    resolved.pop().ok_or_else(bad_link)?;
                    continue;
                }
                _ if part.is_ascii() => resolved.push(part),
                _ => resolved.push(self.stored_spelling(tree, &resolved.join("/"), part)?),
            }
            let so_far: RepoPath = resolved.join("/").parse()?;
            if let Some(entry) = self.entry(tree, so_far.as_str())?
                && entry.mode == Mode::Link
                && (follow_last || !remaining.is_empty())
            {
                links_followed += 1;
                let target = String::from_utf8(self.blob(entry.object)?).map_err(|_| bad_link())?;
                if target.starts_with('/') || target.len() > RepoPath::MAX_BYTES || links_followed > MAX_LINKS {
                    return Err(bad_link().into());
                }
                // The parts of the target take the place of the link's name.
                resolved.pop();
                for part in target.rsplit('/') {
                    remaining.push_front(part.to_owned());
                }
            }
        }
        Ok(resolved.join("/").parse()?)
    }

    /// The name in `folder` that looks the same as `name`. An accented letter has two spellings in Unicode, and nobody
    /// can see which one a file's name uses.
    fn stored_spelling(&self, tree: ObjectId, folder: &str, name: String) -> Result<String> {
        let found = if folder.is_empty() {
            Some((tree, Mode::Folder))
        } else {
            self.entry(tree, folder)?.map(|entry| (entry.object, entry.mode))
        };
        let Some((folder, Mode::Folder)) = found else { return Ok(name) };
        for spelling in [name.clone(), name.nfc().collect(), name.nfd().collect()] {
            if self.child(folder, &spelling)?.is_some() {
                return Ok(spelling);
            }
        }
        Ok(name)
    }

    /// Returns a tree that holds only these files.
    pub fn tree_with(&self, files: &[File]) -> Result<ObjectId> {
        self.edit(self.empty_tree()?, &[], files)
    }

    /// Returns a copy of `tree` without the paths in `removed`, and with the files in `written`. A written file
    /// replaces whatever is in its way.
    pub fn edit(&self, tree: ObjectId, removed: &[String], written: &[File]) -> Result<ObjectId> {
        let removals = removed.iter().map(|path| (path.as_str(), None));
        let writes = written.iter().map(|file| (file.path.as_str(), Some(file)));
        let edits = removals.chain(writes).collect();
        let edited = self.with(|repository| apply_edits(repository, Some(repository.find_tree(oid(tree)?)?), edits))?;
        self.tree_or_empty(edited)
    }

    fn tree_or_empty(&self, tree: Option<Oid>) -> Result<ObjectId> {
        match tree {
            Some(tree) => Ok(id(tree)),
            None => self.empty_tree(),
        }
    }

    /// Returns the tree without the files that a role may not read.
    pub fn seen_by(&self, tree: ObjectId, role: &str, readable: &PathFilter) -> Result<ObjectId> {
        if readable.allows_all() { Ok(tree) } else { self.filter(tree, role, |path| readable.allows(path)) }
    }

    /// Whether a role may read every file in a tree, and therefore anything that a command could print from it.
    pub fn is_fully_readable_by(&self, tree: ObjectId, role: &str, readable: &PathFilter) -> Result<bool> {
        Ok(self.seen_by(tree, role, readable)? == tree)
    }

    /// Returns the tree with only the files that `keep` accepts. The result is cached under `filter_name`, so a name
    /// must always be used with the same `keep`.
    pub fn filter(&self, tree: ObjectId, filter_name: &str, keep: impl Fn(&str) -> bool) -> Result<ObjectId> {
        let key = (tree, filter_name.to_owned());
        if let Some(known) = lock(&self.filtered).get(&key) {
            return Ok(*known);
        }
        let filtered = self.with(|repository| prune(repository, oid(tree)?, "", &keep))?;
        let filtered = self.tree_or_empty(filtered)?;
        lock(&self.filtered).insert(key, filtered);
        Ok(filtered)
    }
}

/// Walks a tree for [`Workspace::files`].
fn list_files(repository: &Repository, root: Oid, unlisted: &mut Vec<Unread>) -> Result<Vec<File>> {
    let mut files = Vec::new();
    // The folders that are still to be listed. The path is `None` if it is not a valid `RepoPath`.
    let mut folders = vec![(Some(String::new()), root)];
    // A few tree objects that refer to each other many times can expand to any number of folders. So every entry
    // counts towards the limit, including folders and entries with invalid paths.
    let mut entry_count = 0;
    while let Some((folder, tree)) = folders.pop() {
        let tree = repository.find_tree(tree).context(MISSING)?;
        entry_count += tree.len();
        if entry_count > MAX_ENTRIES {
            return Err(problem("the repository has over 2,000,000 files and folders", "use a smaller one"));
        }
        for entry in &tree {
            let path = folder.as_deref().and_then(|folder| valid_path(folder, entry.name_bytes(), unlisted));
            let mode = Mode::from_bits(entry.filemode());
            if mode == Mode::Folder {
                folders.push((path.map(|path| path + "/"), entry.id()));
            } else if let Some(path) = path {
                files.push(File { path, object: id(entry.id()), mode });
            }
        }
    }
    Ok(files)
}

/// Joins a folder's path and an entry's name, if that gives a valid [`RepoPath`]. If not, adds it to `unlisted`.
pub(super) fn valid_path(folder: &str, name: &[u8], unlisted: &mut Vec<Unread>) -> Option<String> {
    let path = format!("{folder}{}", String::from_utf8_lossy(name));
    let why_not = match path.parse::<RepoPath>() {
        _ if str::from_utf8(name).is_err() => "its name is not UTF-8".to_owned(),
        Ok(_) => return Some(path),
        Err(_) if name == b".git" => return None,
        Err(Refusal::BadPath { problem, .. }) => format!("its path {problem}"),
        Err(refusal) => refusal.to_string(),
    };
    unlisted.push(Flaw::new(Cause::Inaccessible, why_not).at(path));
    None
}

/// Applies edits to a folder, and returns its new tree, or `None` if it ends up empty. Every path is a valid
/// [`RepoPath`], which bounds the recursion.
fn apply_edits(repository: &Repository, tree: Option<Tree>, edits: Vec<Edit>) -> Result<Option<Oid>> {
    let mut builder = repository.treebuilder(tree.as_ref())?;
    let mut subfolder_edits: BTreeMap<&str, Vec<Edit>> = BTreeMap::new();
    for (path, file) in edits {
        match (path.split_once('/'), file) {
            (Some((folder, rest)), _) => subfolder_edits.entry(folder).or_default().push((rest, file)),
            (None, Some(file)) => insert(repository, &mut builder, path, oid(file.object)?, file.mode)?,
            (None, None) if builder.get(path)?.is_some() => builder.remove(path)?,
            (None, None) => {}
        }
    }
    for (name, edits) in subfolder_edits {
        let old = builder.get(name)?.filter(|entry| entry.filemode() == Mode::Folder as i32).map(|entry| entry.id());
        match apply_edits(repository, old.map(|old| repository.find_tree(old)).transpose()?, edits)? {
            Some(folder) => insert(repository, &mut builder, name, folder, Mode::Folder)?,
            None if old.is_some() => builder.remove(name)?,
            None => {}
        }
    }
    Ok(if builder.is_empty() { None } else { Some(builder.write()?) })
}

/// Adds an entry to a folder. If git rejects the name, the role gets a refusal. If the object is missing, that is the
/// host's error.
fn insert(repository: &Repository, builder: &mut TreeBuilder, name: &str, object: Oid, mode: Mode) -> Result<()> {
    match builder.insert(name, object, mode as i32) {
        Ok(_) => Ok(()),
        Err(_) if mode == Mode::Submodule || repository.odb()?.exists(object) => {
            Err(Refusal::NameRefusedByGit { name: name.to_owned() }.into())
        }
        Err(error) => Err(error).context(MISSING),
    }
}

/// Removes the files that `keep` rejects from a folder, and returns its new tree, or `None` if it ends up empty.
fn prune(repository: &Repository, tree: Oid, folder: &str, keep: &impl Fn(&str) -> bool) -> Result<Option<Oid>> {
    anyhow::ensure!(folder.matches('/').count() <= MAX_FILTER_DEPTH, "the repository's folders nest too deep");
    let old = repository.find_tree(tree).context(MISSING)?;
    let mut builder = repository.treebuilder(Some(&old))?;
    let mut changed = false;
    for entry in &old {
        let path = format!("{folder}{}", String::from_utf8_lossy(entry.name_bytes()));
        let kept = match Mode::from_bits(entry.filemode()) {
            Mode::Folder => prune(repository, entry.id(), &format!("{path}/"), keep)?,
            _ => keep(&path).then(|| entry.id()),
        };
        match kept {
            Some(same) if same == entry.id() => continue,
            Some(smaller) => {
                builder.insert(entry.name_bytes(), smaller, entry.filemode())?;
            }
            None => builder.remove(entry.name_bytes())?,
        }
        changed = true;
    }
    Ok(if builder.is_empty() {
        None
    } else if changed {
        Some(builder.write()?)
    } else {
        Some(tree)
    })
}
