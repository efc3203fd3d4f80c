//! What lasts from one run to the next in order to save time: builds, and the environments that `[setup]` made.
//! Any of it can be lost, and what can't be read is made again.

mod builds;
mod mirror;

use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
pub use builds::{Builds, Slot, Sources};
pub use mirror::Stamp;
use remit_core::types::Digest;
use remit_store::blocking;

use crate::sandbox::remove_all;

/// Part of each entry's name, so that another layout finds nothing of this one's.
const FORMAT: u32 = 1;
const LOCK: &str = "lock";
const SIZE: &str = "size";

/// The home's folder of such entries. The least recently used go once they pass the cap.
#[derive(Clone)]
pub struct CacheStore {
    pub folder: PathBuf,
    pub cap: u64,
}

/// A folder of the store, which nothing removes while this lives.
pub struct CacheEntry {
    pub path: PathBuf,
    store: CacheStore,
    lock: Option<File>,
}

fn private_folder(path: &Path) -> Result<()> {
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(path)
        .with_context(|| format!("can't make `{}`", path.display()))
}

pub(super) fn lock_file(path: &Path) -> std::io::Result<File> {
    File::options().append(true).create(true).mode(0o600).open(path)
}

fn write_private(path: &Path, bytes: &[u8]) -> Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    std::io::Write::write_all(&mut file, bytes)?;
    Ok(file.persist(path).map(drop)?)
}

impl CacheStore {
    pub(super) fn entry(&self, kind: &str, key: Digest) -> Result<CacheEntry> {
        let path = self.folder.join(format!("{kind}-{FORMAT}-{}", key.hex()));
        loop {
            private_folder(&path)?;
            let lock = lock_file(&path.join(LOCK))?;
            lock.lock_shared()?;
            // Another process may have been removing it.
            if lock.metadata()?.nlink() > 0 {
                lock.set_modified(SystemTime::now())?;
                return Ok(CacheEntry { path: path.canonicalize()?, store: self.clone(), lock: Some(lock) });
            }
        }
    }

    /// Removes the entries that no run is using and that none has used for `unused_for`, and then the least
    /// recently used until the rest are within the cap. Returns how many went, and their bytes.
    pub fn prune(&self, unused_for: Duration) -> (usize, u64) {
        let describe = |entry: fs::DirEntry| {
            let path = entry.path();
            let recorded = fs::read_to_string(path.join(SIZE)).ok().and_then(|size| size.parse().ok());
            let used = path.join(LOCK).metadata().and_then(|lock| lock.modified()).unwrap_or(SystemTime::UNIX_EPOCH);
            (used, recorded.unwrap_or_else(|| size_of_folder(&path)), path)
        };
        let mut entries: Vec<_> = fs::read_dir(&self.folder).into_iter().flatten().flatten().map(describe).collect();
        entries.sort();
        let (mut total, mut removed) = (entries.iter().map(|(_, size, _)| size).sum::<u64>(), (0, 0));
        for (used, size, path) in entries {
            let is_due = total > self.cap || used.elapsed().is_ok_and(|age| age >= unused_for);
            if is_due && remove_if_unused(&path).is_ok() {
                total -= size;
                removed = (removed.0 + 1, removed.1 + size);
            }
        }
        removed
    }
}

/// The lock goes last, as whoever waits for it then finds the folder empty.
fn remove_if_unused(entry: &Path) -> Result<()> {
    let lock = lock_file(&entry.join(LOCK))?;
    lock.try_lock()?;
    let mut parts: Vec<_> =
        fs::read_dir(entry)?.flatten().filter(|part| part.file_name() != LOCK).map(|part| part.path()).collect();
    // Files say that the folders beside them are whole, so they go first.
    parts.sort_by_key(|part| part.is_dir());
    parts.iter().try_for_each(|part| remove_all(part))?;
    remove_all(entry)
}

fn size_of_folder(top: &Path) -> u64 {
    let (mut bytes, mut folders) = (0, vec![top.to_owned()]);
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let Ok(found) = entry.metadata() else { continue };
            bytes += found.blocks() * 512;
            folders.extend(found.is_dir().then(|| entry.path()));
        }
    }
    bytes
}

impl CacheEntry {
    /// Says that it is about to grow or shrink, so that it is measured again.
    pub(super) fn will_change(&self) {
        fs::remove_file(self.path.join(SIZE)).ok();
    }
}

impl Drop for CacheEntry {
    fn drop(&mut self) {
        blocking(|| {
            if !self.path.join(SIZE).exists() {
                // Without it, `prune` measures for itself.
                write_private(&self.path.join(SIZE), size_of_folder(&self.path).to_string().as_bytes()).ok();
            }
            self.lock = None;
            self.store.prune(Duration::MAX);
        });
    }
}
