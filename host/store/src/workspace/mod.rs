//! Git, in process. Each run has a bare repository of its own that borrows the user's objects, so nothing of
//! the user's is written until a branch is published (guarantee 9), and no hook, filter or driver ever runs.

mod checkout;
mod commits;
mod copy_repository;
mod diff;
mod merge;
mod publish;

mod search;
mod snapshot;
mod status;
mod trees;

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
pub use checkout::{Checkout, Start};
pub use commits::Authorship;
pub use diff::{Delta, Lines};
use git2::{Oid, Repository, RepositoryInitOptions};
use lru::LruCache;
pub use merge::Merged;
use remit_core::types::{Evidence, EvidenceSource, ObjectId, Refusal, lock};
pub use status::is_dependency_folder;
pub use trees::{File, Mode};

use crate::blocking;
use crate::storage::RunRef;

/// The largest file that a role can read or write.
pub const MAX_FILE_BYTES: usize = 16 << 20;

/// How many entries each of a workspace's caches keeps.
const CACHED: NonZeroUsize = NonZeroUsize::new(8).unwrap();

pub struct Workspace {
    path: PathBuf,
    /// A handle serves one thread at a time.
    idle: Mutex<Vec<Repository>>,
    // What was last worked out from a few git objects. An object never changes, so nothing goes stale.
    listings: Mutex<LruCache<ObjectId, Arc<Vec<File>>>>,
    wide_folders: Mutex<LruCache<ObjectId, trees::Names>>,
    commit_trees: Mutex<LruCache<ObjectId, ObjectId>>,
    /// By tree and by whose sight it is.
    filtered: Mutex<HashMap<(ObjectId, String), ObjectId>>,
}

impl Workspace {
    /// Makes a run's repository, and returns it with the commit that the run starts from.
    pub fn create(path: &Path, checkout: &Checkout, start: &Start, by: &Authorship) -> Result<(Self, ObjectId)> {
        Repository::init_opts(path, RepositoryInitOptions::new().bare(true).external_template(false))?;
        if let Some(objects) = checkout.objects() {
            std::fs::write(path.join("objects/info/alternates"), objects.as_os_str().as_encoded_bytes())?;
        }
        if let Some((earlier, commit)) = start.earlier.as_ref().zip(start.commit) {
            publish::copy(&Repository::open_bare(earlier)?, &Repository::open_bare(path)?, oid(commit)?)?;
        }
        // The first objects may be many, so they are synced together and the later ones one by one.
        let base = snapshot::base(&Self::open(path), checkout, start, by)?;
        if Some(base) != start.commit || start.earlier.is_some() {
            rustix::fs::syncfs(std::fs::File::open(path)?)?;
        }
        let mut config = git2::Config::open(&path.join("config"))?;
        config.set_bool("core.fsyncObjectFiles", true)?;
        config.set_str("core.attributesFile", "/dev/null")?;
        config.set_str("merge.default", "text")?;
        let workspace = Self::open(path);
        // Holds the base to the limit on its size, before anything else walks it.
        workspace.files(workspace.tree_of(base)?)?;
        Ok((workspace, base))
    }

    /// The repository of a run that has begun.
    pub fn of(run: &RunRef) -> Result<Self> {
        Ok(Self::open(&run.git_folder()?))
    }

    fn open(path: &Path) -> Self {
        Self {
            path: path.to_owned(),
            idle: Mutex::default(),
            listings: Mutex::new(LruCache::new(CACHED)),
            wide_folders: Mutex::new(LruCache::new(CACHED)),
            commit_trees: Mutex::new(LruCache::new(CACHED)),
            filtered: Mutex::default(),
        }
    }

    /// Every use of git goes through here, and so holds up no async task but its own.
    fn with<T>(&self, work: impl FnOnce(&Repository) -> Result<T>) -> Result<T> {
        blocking(|| {
            let idle = lock(&self.idle).pop();
            let repository = idle
                .map_or_else(|| Repository::open_bare(&self.path), Ok)
                .context("can't open the run's repository")?;
            let result = work(&repository);
            lock(&self.idle).push(repository);
            result
        })
    }

    /// Does git's slow work off the threads that run agents.
    pub async fn off_thread<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let workspace = self.clone();
        tokio::task::spawn_blocking(move || work(&workspace)).await?
    }

    pub fn store(&self, bytes: &[u8]) -> Result<ObjectId> {
        self.with(|repository| Ok(id(repository.blob(bytes)?)))
    }

    /// A blob of any size.
    pub fn whole_blob(&self, object: ObjectId) -> Result<Vec<u8>> {
        self.with(|repository| Ok(repository.find_blob(oid(object)?).context(MISSING)?.content().to_vec()))
    }

    /// A blob that a role may be served.
    pub fn blob(&self, object: ObjectId) -> Result<Vec<u8>> {
        let (size, _) = self.with(|repository| repository.odb()?.read_header(oid(object)?).context(MISSING))?;
        if size > MAX_FILE_BYTES {
            return Err(Refusal::FileTooLargeToRead { bytes: size, limit: MAX_FILE_BYTES }.into());
        }
        self.whole_blob(object)
    }

    /// All of what a piece of evidence points into.
    pub fn evidence(&self, evidence: &Evidence) -> Result<Vec<u8>> {
        match evidence.source {
            EvidenceSource::Change(_) => {
                self.sides(evidence.object).and_then(|(before, after)| self.patch(before, after))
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

const MISSING: &str = "a git object is missing: the repository has moved, was pruned, or is a partial clone";

fn oid(object: ObjectId) -> Result<Oid> {
    Ok(Oid::from_bytes(&object.0)?)
}

fn id(oid: Oid) -> ObjectId {
    // libgit2 is built without SHA-256, so every id has 20 bytes.
    let mut bytes = [0; 20];
    bytes.copy_from_slice(oid.as_bytes());
    ObjectId(bytes)
}
