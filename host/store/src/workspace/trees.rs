//! Trees: listing them, finding a path in one, and making one from another.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;

use anyhow::{Context, Result};
use git2::{Oid, Repository, Tree, TreeBuilder, TreeEntry};
use remit_core::team::PathFilter;
use remit_core::types::{ObjectId, Refusal, RepoPath, lock, problem};

use super::{MISSING, Workspace, id, oid};

const MAX_ENTRIES: usize = 2_000_000;
const MAX_LINKS: usize = 16;
/// libgit2 keeps only small trees in memory, and parses a folder with more entries than about this at each look.
const WIDE: usize = 100;

/// A folder's entries, by name.
pub(super) type Names = HashMap<Box<[u8]>, (ObjectId, Mode)>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Plain = 0o100_644,
    Executable = 0o100_755,
    Link = 0o120_000,
    Submodule = 0o160_000,
    Folder = 0o040_000,
}

impl Mode {
    pub(super) fn of(bits: i32) -> Self {
        [Self::Executable, Self::Link, Self::Submodule, Self::Folder]
            .into_iter()
            .find(|mode| *mode as i32 == bits)
            .unwrap_or(Self::Plain)
    }

    pub fn is_file(self) -> bool {
        matches!(self, Self::Plain | Self::Executable)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct File {
    pub path: String,
    pub object: ObjectId,
    pub mode: Mode,
}

/// A path below some folder, and what to put there.
type Edit<'a> = (&'a str, Option<&'a File>);

impl Workspace {
    pub fn empty_tree(&self) -> Result<ObjectId> {
        self.with(|repository| Ok(id(repository.treebuilder(None)?.write()?)))
    }

    /// Everything but folders that has a path in the grammar, sorted by path.
    pub fn files(&self, tree: ObjectId) -> Result<Arc<Vec<File>>> {
        if let Some(files) = lock(&self.listings).get(&tree) {
            return Ok(files.clone());
        }
        let mut files = Vec::new();
        self.with(|repository| {
            // A few objects can name each other so often that they make any number of folders, so all are
            // counted: the empty ones, and those with no path.
            let (mut folders, mut entries) = (vec![(Some(String::new()), oid(tree)?)], 0);
            while let Some((folder, tree)) = folders.pop() {
                let tree = repository.find_tree(tree).context(MISSING)?;
                entries += tree.len();
                if entries > MAX_ENTRIES {
                    return Err(problem("the repository has over 2,000,000 files and folders", "use a smaller one"));
                }
                for entry in &tree {
                    let name = std::str::from_utf8(entry.name_bytes()).ok();
                    let path = folder.as_ref().zip(name).map(|(folder, name)| format!("{folder}{name}"));
                    let path = path.filter(|path| path.parse::<RepoPath>().is_ok());
                    match Mode::of(entry.filemode()) {
                        Mode::Folder => folders.push((path.map(|path| path + "/"), entry.id())),
                        mode => files.extend(path.map(|path| File { path, object: id(entry.id()), mode })),
                    }
                }
            }
            Ok(())
        })?;
        files.sort_unstable_by(|one, other| one.path.cmp(&other.path));
        let files = Arc::new(files);
        lock(&self.listings).put(tree, files.clone());
        Ok(files)
    }

    /// What is at exactly this path, following no link.
    pub fn entry(&self, tree: ObjectId, path: &str) -> Result<Option<File>> {
        let mut found = (tree, Mode::Folder);
        for name in path.split('/') {
            let (folder, Mode::Folder) = found else { return Ok(None) };
            let Some(child) = self.child(folder, name)? else { return Ok(None) };
            found = child;
        }
        Ok(Some(File { path: path.to_owned(), object: found.0, mode: found.1 }))
    }

    fn child(&self, folder: ObjectId, name: &str) -> Result<Option<(ObjectId, Mode)>> {
        if let Some(names) = lock(&self.wide_folders).get(&folder) {
            return Ok(names.get(name.as_bytes()).copied());
        }
        self.with(|repository| {
            let tree = repository.find_tree(oid(folder)?).context(MISSING)?;
            let held = |entry: &TreeEntry| (id(entry.id()), Mode::of(entry.filemode()));
            if tree.len() > WIDE {
                let names = tree.iter().map(|entry| (entry.name_bytes().into(), held(&entry))).collect();
                lock(&self.wide_folders).put(folder, names);
            }
            Ok(tree.get_name(name).as_ref().map(held))
        })
    }

    /// The path that is left once links are followed; the last part's link only with `follow`.
    pub fn resolve(&self, tree: ObjectId, path: &RepoPath, follow: bool) -> Result<RepoPath> {
        let out = || Refusal::BadLink { path: path.clone() };
        let mut ahead: VecDeque<_> = path.as_str().split('/').map(str::to_owned).collect();
        let (mut behind, mut links) = (Vec::new(), 0);
        while let Some(part) = ahead.pop_front() {
            match part.as_str() {
                "" | "." => continue,
                ".." => {
                    behind.pop().ok_or_else(out)?;
                    continue;
                }
                _ => behind.push(part),
            }
            let so_far: RepoPath = behind.join("/").parse()?;
            match self.entry(tree, so_far.as_str())? {
                Some(link) if link.mode == Mode::Link && (follow || !ahead.is_empty()) => {
                    links += 1;
                    let target = String::from_utf8(self.blob(link.object)?).ok();
                    let target = target
                        .filter(|to| !to.starts_with('/') && to.len() <= RepoPath::MAX_BYTES && links <= MAX_LINKS);
                    behind.pop();
                    target.ok_or_else(out)?.rsplit('/').for_each(|part| ahead.push_front(part.to_owned()));
                }
                _ => {}
            }
        }
        Ok(behind.join("/").parse()?)
    }

    /// The tree without `gone` and with `files`, each of which replaces whatever is in its way.
    pub fn edit(&self, tree: ObjectId, gone: &[String], files: &[File]) -> Result<ObjectId> {
        let edits = gone
            .iter()
            .map(|path| (path.as_str(), None))
            .chain(files.iter().map(|file| (file.path.as_str(), Some(file))));
        let edited =
            self.with(|repository| rebuild(repository, Some(repository.find_tree(oid(tree)?)?), edits.collect()))?;
        edited.map_or_else(|| self.empty_tree(), |tree| Ok(id(tree)))
    }

    /// The tree as a role may know it.
    pub fn seen_by(&self, tree: ObjectId, role: &str, readable: &PathFilter) -> Result<ObjectId> {
        if readable.allows_all() { Ok(tree) } else { self.filter(tree, role, |path| readable.allows(path)) }
    }

    /// Whether a role may know all that is in a tree, and so all that a command could print from it.
    pub fn is_open_to(&self, tree: ObjectId, role: &str, readable: &PathFilter) -> Result<bool> {
        Ok(self.seen_by(tree, role, readable)? == tree)
    }

    /// The tree with only the files that `keep` covers. `whose` names that rule, for the cache.
    pub fn filter(&self, tree: ObjectId, whose: &str, keep: impl Fn(&str) -> bool) -> Result<ObjectId> {
        let key = (tree, whose.to_owned());
        if let Some(known) = lock(&self.filtered).get(&key) {
            return Ok(*known);
        }
        let filtered = self.with(|repository| prune(repository, oid(tree)?, "", &keep))?;
        let filtered = filtered.map_or_else(|| self.empty_tree(), |tree| Ok(id(tree)))?;
        lock(&self.filtered).insert(key, filtered);
        Ok(filtered)
    }
}

/// `None` where nothing is left. Paths are in the grammar, which bounds the recursion.
fn rebuild(repository: &Repository, tree: Option<Tree>, edits: Vec<Edit>) -> Result<Option<Oid>> {
    let mut builder = repository.treebuilder(tree.as_ref())?;
    let mut below: BTreeMap<&str, Vec<Edit>> = BTreeMap::new();
    for (path, file) in edits {
        match (path.split_once('/'), file) {
            (Some((folder, rest)), _) => below.entry(folder).or_default().push((rest, file)),
            (None, Some(file)) => insert(repository, &mut builder, path, oid(file.object)?, file.mode)?,
            (None, None) if builder.get(path)?.is_some() => builder.remove(path)?,
            (None, None) => {}
        }
    }
    for (name, edits) in below {
        let old = builder.get(name)?.filter(|entry| entry.filemode() == Mode::Folder as i32).map(|entry| entry.id());
        match rebuild(repository, old.map(|old| repository.find_tree(old)).transpose()?, edits)? {
            Some(folder) => insert(repository, &mut builder, name, folder, Mode::Folder)?,
            None if old.is_some() => builder.remove(name)?,
            None => {}
        }
    }
    Ok(if builder.is_empty() { None } else { Some(builder.write()?) })
}

/// A name that git refuses is the role's mistake. A missing object is not.
fn insert(repository: &Repository, builder: &mut TreeBuilder, name: &str, object: Oid, mode: Mode) -> Result<()> {
    match builder.insert(name, object, mode as i32) {
        Ok(_) => Ok(()),
        Err(_) if mode == Mode::Submodule || repository.odb()?.exists(object) => {
            Err(Refusal::NameRefusedByGit { name: name.to_owned() }.into())
        }
        Err(error) => Err(error).context(MISSING),
    }
}

fn prune(repository: &Repository, tree: Oid, folder: &str, keep: &impl Fn(&str) -> bool) -> Result<Option<Oid>> {
    anyhow::ensure!(folder.matches('/').count() <= 4 * RepoPath::MAX_DEPTH, "the repository's folders nest too deep");
    let old = repository.find_tree(tree).context(MISSING)?;
    let (mut builder, mut changed) = (repository.treebuilder(Some(&old))?, false);
    for entry in &old {
        let path = format!("{folder}{}", String::from_utf8_lossy(entry.name_bytes()));
        let kept = match Mode::of(entry.filemode()) {
            Mode::Folder => prune(repository, entry.id(), &format!("{path}/"), keep)?,
            _ => keep(&path).then(|| entry.id()),
        };
        match kept {
            Some(same) if same == entry.id() => continue,
            Some(smaller) => drop(builder.insert(entry.name_bytes(), smaller, entry.filemode())?),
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
