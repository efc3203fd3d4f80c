//! Takes the objects that a run needs out of its repository, and puts them into a new one.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use git2::{ObjectType, Oid, Repository};
use remit_core::journal::Header;
use remit_core::types::ObjectId;

use super::{Checkout, MISSING, Mode, Workspace, borrow_objects, configure, id, init_bare, oid};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ObjectKind {
    Commit,
    Tree,
    Blob,
}

/// The commits that a run builds on. Their files go wherever the run does.
pub(crate) fn bases_of(header: &Header) -> Vec<ObjectId> {
    let info = &header.info;
    let earlier = [info.inherited_from, header.first_base, info.draft.as_ref().map(|draft| draft.base)];
    [info.base].into_iter().chain(earlier.into_iter().flatten()).collect()
}

impl Workspace {
    /// The objects that are in the run's own folder, and not borrowed. The host writes only loose objects.
    pub(super) fn own_objects(&self) -> Result<BTreeSet<ObjectId>> {
        let mut objects = BTreeSet::new();
        for folder in std::fs::read_dir(self.path.join("objects"))? {
            let folder = folder?;
            // A file here is an object that is still being written.
            if !folder.file_type()?.is_dir() {
                continue;
            }
            for file in std::fs::read_dir(folder.path())? {
                let name = format!("{}{}", folder.file_name().display(), file?.file_name().display());
                objects.extend(name.parse::<ObjectId>());
            }
        }
        Ok(objects)
    }

    /// The newest commit that led to `commit` and that came from the user's repository, or `None` if none did.
    pub fn borrowed_ancestor(&self, commit: ObjectId) -> Result<Option<ObjectId>> {
        let own = self.own_objects()?;
        self.with(|repository| {
            let mut next = Some(commit);
            while let Some(commit) = next.filter(|commit| own.contains(commit)) {
                next = repository.find_commit(oid(commit)?)?.parent_ids().next().map(id);
            }
            Ok(next)
        })
    }

    /// Gives `visit` each object that the run made, and the commits `bases` with their files. No earlier commit is
    /// visited, nor the content of a file that is only at paths which `is_shown` rejects.
    pub fn visit_objects(
        &self,
        bases: &[ObjectId],
        is_shown: impl Fn(&str) -> bool,
        mut visit: impl FnMut(ObjectKind, &[u8]) -> Result<()>,
    ) -> Result<()> {
        let own = self.own_objects()?;
        self.with(|repository| {
            let objects = repository.odb()?;
            let mut found = Found::default();
            let mut other_trees = Vec::new();
            for object in own.iter().chain(bases) {
                let object = oid(*object)?;
                match objects.read_header(object).context(MISSING)?.1 {
                    ObjectType::Commit => found.add_commit(repository, object, &is_shown)?,
                    ObjectType::Tree => other_trees.push(object),
                    _ => drop(found.made.insert(object)),
                }
            }
            for tree in other_trees {
                found.add_folders(repository, tree)?;
            }
            for object in found.into_list() {
                let object = objects.read(object).context(MISSING)?;
                let kind = match object.kind() {
                    ObjectType::Commit => ObjectKind::Commit,
                    ObjectType::Tree => ObjectKind::Tree,
                    _ => ObjectKind::Blob,
                };
                visit(kind, object.data())?;
            }
            Ok(())
        })
    }

    /// The files that were added or changed between two commits, and whose content is not here.
    pub fn missing_since(&self, old: ObjectId, new: ObjectId) -> Result<Vec<String>> {
        let deltas = self.deltas(self.tree_of(old)?, self.tree_of(new)?)?;
        self.with(|repository| {
            let objects = repository.odb()?;
            let mut missing = Vec::new();
            for delta in deltas {
                if let Some((object, mode)) = delta.new
                    && mode != Mode::Submodule
                    && !objects.exists(oid(object)?)
                {
                    missing.push(delta.name());
                }
            }
            Ok(missing)
        })
    }

    /// Lets an imported run read the objects of a repository on this machine.
    pub fn attach(&self, checkout: &Checkout) -> Result<()> {
        borrow_objects(&self.path, checkout)
    }
}

/// The objects that have been chosen so far.
#[derive(Default)]
struct Found {
    wanted: BTreeSet<Oid>,
    /// The blobs that the run stored. Each is wanted unless it is `hidden`, as a file that `--dirty` took along can be.
    made: BTreeSet<Oid>,
    /// The blobs that have been seen at a path that is not to be shown.
    hidden: BTreeSet<Oid>,
    /// Each tree that has been walked, with its path.
    walked: HashSet<(Oid, String)>,
}

impl Found {
    fn add_commit(&mut self, repository: &Repository, commit: Oid, is_shown: impl Fn(&str) -> bool) -> Result<()> {
        self.wanted.insert(commit);
        let mut pending = vec![(repository.find_commit(commit)?.tree_id(), String::new())];
        while let Some((tree, folder)) = pending.pop() {
            if !self.walked.insert((tree, folder.clone())) {
                continue;
            }
            self.wanted.insert(tree);
            for entry in &repository.find_tree(tree).context(MISSING)? {
                let path = format!("{folder}{}", String::from_utf8_lossy(entry.name_bytes()));
                match Mode::from_bits(entry.filemode()) {
                    Mode::Folder => pending.push((entry.id(), path + "/")),
                    Mode::Submodule => {}
                    _ if is_shown(&path) => drop(self.wanted.insert(entry.id())),
                    _ => drop(self.hidden.insert(entry.id())),
                }
            }
        }
        Ok(())
    }

    /// Adds a tree that no commit has, such as a role's view, and the trees below it.
    fn add_folders(&mut self, repository: &Repository, tree: Oid) -> Result<()> {
        let mut pending = vec![tree];
        while let Some(tree) = pending.pop() {
            if self.wanted.insert(tree) {
                let tree = repository.find_tree(tree).context(MISSING)?;
                pending
                    .extend(tree.iter().filter(|entry| entry.kind() == Some(ObjectType::Tree)).map(|entry| entry.id()));
            }
        }
        Ok(())
    }

    fn into_list(self) -> BTreeSet<Oid> {
        &self.wanted | &(&self.made - &self.hidden)
    }
}

/// Fills the repository of a run that is being imported.
pub struct ObjectWriter {
    repository: Repository,
    path: PathBuf,
}

impl ObjectWriter {
    pub fn create(path: &Path) -> Result<Self> {
        Ok(Self { repository: init_bare(path)?, path: path.to_owned() })
    }

    pub fn add(&self, kind: ObjectKind, content: &[u8]) -> Result<()> {
        let kind = match kind {
            ObjectKind::Commit => ObjectType::Commit,
            ObjectKind::Tree => ObjectType::Tree,
            ObjectKind::Blob => ObjectType::Blob,
        };
        self.repository.odb()?.write(kind, content)?;
        Ok(())
    }

    pub fn finish(self) -> Result<()> {
        rustix::fs::syncfs(std::fs::File::open(&self.path)?)?;
        configure(&self.path)
    }
}
