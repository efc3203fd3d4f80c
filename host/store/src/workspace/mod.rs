//! A run's git repository, which is accessed in process with libgit2.
//!
//! Each run has its own bare repository, which borrows the objects of the user's. Nothing is written to the user's
//! repository until a branch is published, and no git hook, filter or merge driver ever runs.

mod attributes;
mod branch;
mod checkout;
mod commits;
mod copy_repository;
mod diff;
mod fork;
mod history;
mod merge;
mod packs;
mod publish;
mod readers;
mod ref_turn;
mod search;
mod snapshot;
mod status;
mod transfer;
mod trees;

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
pub use attributes::Attributes;
pub use branch::{BranchReader, CommitInfo};
pub use checkout::{Checkout, Start};
pub use commits::Authorship;
pub use diff::{ChangedLines, Delta, DiffLine, FileDiff};
use git2::{Oid, Repository, RepositoryInitOptions};
pub use history::PastCommit;
use lru::LruCache;
pub use merge::Merged;
pub use packs::{Pack, PackFolder, Packer};
pub use publish::Moved;
pub use remit_core::types::MAX_FILE_BYTES;
use remit_core::types::{Evidence, EvidenceSource, FileText, ObjectId, Refusal, lock};
pub use search::{Found, Hit, MAX_LINE_BYTES, Query};
pub use snapshot::{DIRTY_TITLE, Snapshot};
pub use status::is_dependency_folder;
pub(crate) use transfer::bases_of;
pub use transfer::{ObjectKind, ObjectWriter};
pub use trees::{File, Mode};

use crate::blocking;
use crate::storage::RunRef;

/// How many entries each of a workspace's caches keeps.
const CACHE_ENTRIES: NonZeroUsize = NonZeroUsize::new(8).unwrap();

/// The git repository of one run. It can be shared between threads.
///
/// Its caches are keyed by object id. A git object never changes, so they never go stale.
pub struct Workspace {
    path: PathBuf,
    /// Open handles that are not in use. A libgit2 handle can serve only one thread at a time.
    idle_handles: Mutex<Vec<Repository>>,
    readers: readers::ReaderThreads,
    searchers: readers::ReaderThreads,
    /// The files of each recently listed tree.
    listings: Mutex<LruCache<ObjectId, Arc<Vec<File>>>>,
    /// The entries of recently used folders that are too large for libgit2's own cache.
    wide_folders: Mutex<LruCache<ObjectId, trees::FolderEntries>>,
    /// The tree of each recently used commit.
    commit_trees: Mutex<LruCache<ObjectId, ObjectId>>,
    /// The results of [`Workspace::filter`], by tree and by the name of the filter.
    filtered: Mutex<HashMap<(ObjectId, String), ObjectId>>,
}

impl Workspace {
    /// Creates a run's repository, and returns it with what the run starts from.
    pub fn create(path: &Path, checkout: &Checkout, start: &Start, by: &Authorship) -> Result<(Self, Snapshot)> {
        init_bare(path)?;
        borrow_objects(path, checkout)?;
        if let Some(earlier) = &start.earlier_repository {
            let (earlier, own) = (Repository::open_bare(earlier)?, Repository::open_bare(path)?);
            for commit in start.commit.iter().chain(&start.earlier_work) {
                publish::copy_missing_objects(&earlier, &own, oid(*commit)?)?;
            }
        }
        // There may be many initial objects, so they are synced together. Later objects are synced one by one.
        let base = snapshot::take(&Self::open(path), checkout, start, by)?;
        if Some(base.commit) != start.commit || start.earlier_repository.is_some() {
            rustix::fs::syncfs(std::fs::File::open(path)?)?;
        }
        configure(path)?;
        let workspace = Self::open(path);
        // Listing the base enforces the limit on its size before anything else walks it.
        workspace.files(workspace.tree_of(base.commit)?)?;
        Ok((workspace, base))
    }

    /// Where the repository is. No other run has the same one.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Opens the repository of an existing run.
    pub fn open_run(run: &RunRef) -> Result<Self> {
        Ok(Self::open(&run.git_folder()?))
    }

    fn open(path: &Path) -> Self {
        Self {
            path: path.to_owned(),
            idle_handles: Mutex::default(),
            readers: readers::ReaderThreads::default(),
            searchers: readers::ReaderThreads::default(),
            listings: Mutex::new(LruCache::new(CACHE_ENTRIES)),
            wide_folders: Mutex::new(LruCache::new(CACHE_ENTRIES)),
            commit_trees: Mutex::new(LruCache::new(CACHE_ENTRIES)),
            filtered: Mutex::default(),
        }
    }

    /// Lends `work` a handle on the repository. Every use of git goes through here, so that it never blocks other
    /// async tasks.
    fn with<T>(&self, work: impl FnOnce(&Repository) -> Result<T>) -> Result<T> {
        blocking(|| {
            let idle = lock(&self.idle_handles).pop();
            let repository = match idle {
                Some(repository) => repository,
                None => Repository::open_bare(&self.path).context("can't open the run's repository")?,
            };
            let result = work(&repository);
            lock(&self.idle_handles).push(repository);
            result
        })
    }

    /// Runs slow git work on a blocking thread, away from the threads that run agents.
    pub async fn off_thread<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let workspace = self.clone();
        tokio::task::spawn_blocking(move || work(&workspace)).await?
    }

    /// Stores the bytes as a blob, and returns its id.
    pub fn store_blob(&self, bytes: &[u8]) -> Result<ObjectId> {
        self.with(|repository| Ok(id(repository.blob(bytes)?)))
    }

    /// Reads a blob of any size.
    pub fn blob_of_any_size(&self, object: ObjectId) -> Result<Vec<u8>> {
        self.with(|repository| Ok(repository.find_blob(oid(object)?).context(MISSING)?.content().to_vec()))
    }

    pub fn blob_size(&self, object: ObjectId) -> Result<usize> {
        self.with(|repository| Ok(repository.odb()?.read_header(oid(object)?).context(MISSING)?.0))
    }

    /// Reads a blob for a role. One that is larger than [`MAX_FILE_BYTES`] is refused.
    pub fn blob(&self, object: ObjectId) -> Result<Vec<u8>> {
        let size = self.blob_size(object)?;
        if size > MAX_FILE_BYTES {
            return Err(Refusal::FileTooLargeToRead { bytes: size, limit: MAX_FILE_BYTES }.into());
        }
        self.blob_of_any_size(object)
    }

    /// Reads the whole source of a piece of evidence, and not only the lines that it cites. Text is given as UTF-8.
    pub fn evidence(&self, evidence: &Evidence) -> Result<Vec<u8>> {
        match evidence.source {
            EvidenceSource::Change(_) => {
                let (before, after) = self.trees_before_and_after(evidence.object)?;
                self.readable_patch(before, after)
            }
            EvidenceSource::File(_) | EvidenceSource::Dependency(_) => {
                let bytes = self.blob(evidence.object)?;
                let text = FileText::decode(&bytes);
                Ok(if text.is_utf8() || text.is_binary() { bytes } else { text.utf8.into_owned() })
            }
            _ => self.blob(evidence.object),
        }
    }

    pub fn tree_of(&self, commit: ObjectId) -> Result<ObjectId> {
        if let Some(tree) = lock(&self.commit_trees).get(&commit) {
            return Ok(*tree);
        }
        let tree = self.with(|repository| Ok(id(repository.find_commit(oid(commit)?).context(MISSING)?.tree_id())))?;
        lock(&self.commit_trees).put(commit, tree);
        Ok(tree)
    }
}

fn init_bare(path: &Path) -> Result<Repository> {
    Ok(Repository::init_opts(path, RepositoryInitOptions::new().bare(true).external_template(false))?)
}

/// Lets the run's repository at `path` read the objects of the user's.
fn borrow_objects(path: &Path, checkout: &Checkout) -> Result<()> {
    checkout.objects_folder().map_or(Ok(()), |objects| add_alternate(path, &objects))
}

/// Lets the repository at `path` read the objects in another folder, besides those that it can read already.
fn add_alternate(path: &Path, objects: &Path) -> Result<()> {
    let file = path.join("objects/info/alternates");
    let known = crate::files::unless_missing(std::fs::read(&file))?.unwrap_or_default();
    let mut lines: Vec<_> = known.split(|byte| *byte == b'\n').filter(|line| !line.is_empty()).collect();
    let new = objects.as_os_str().as_encoded_bytes();
    if !lines.contains(&new) {
        lines.push(new);
        crate::home::write_atomically(&file, &lines.join(&b'\n'))?;
    }
    Ok(())
}

/// Sets up a run's repository once its first objects are in it.
fn configure(path: &Path) -> Result<()> {
    let mut config = git2::Config::open(&path.join("config"))?;
    config.set_bool("core.fsyncObjectFiles", true)?;
    config.set_str("core.attributesFile", "/dev/null")?;
    Ok(config.set_str("merge.default", "text")?)
}

const MISSING: &str = "a git object is missing: the repository has moved, was pruned, or is a partial clone (`remit runs` shows where it was)";

/// Converts Remit's object id to libgit2's.
fn oid(object: ObjectId) -> Result<Oid> {
    Ok(Oid::from_bytes(&object.0)?)
}

/// Converts libgit2's object id to Remit's.
fn id(oid: Oid) -> ObjectId {
    // libgit2 is built without SHA-256, so every id has 20 bytes.
    let mut bytes = [0; 20];
    bytes.copy_from_slice(oid.as_bytes());
    ObjectId(bytes)
}
