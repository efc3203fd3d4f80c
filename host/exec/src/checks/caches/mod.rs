//! Caches that last from one run to the next: builds, and the environments that `[setup]` made. They only save time,
//! so anything that is lost or can't be read is made again.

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

/// The version of the layout. It is part of each entry's name, so that different layouts never share an entry.
const FORMAT: u32 = 1;
const LOCK: &str = "lock";
const SIZE: &str = "size";

/// The folder of cache entries in Remit's home. The least recently used are removed once they exceed `cap` bytes.
#[derive(Clone)]
pub struct CacheStore {
    pub folder: PathBuf,
    pub cap: u64,
}

/// A folder in the store. Nothing removes it while this value lives.
pub struct CacheEntry {
    pub path: PathBuf,
    store: CacheStore,
    lock: Option<File>,
}

fn create_private_dir(path: &Path) -> Result<()> {
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(path)
        .with_context(|| format!("can't make `{}`", path.display()))
}

/// Opens a file to take a lock on, creating it if necessary. This does not lock it.
pub(super) fn open_lock_file(path: &Path) -> std::io::Result<File> {
    File::options().append(true).create(true).mode(0o600).open(path)
}

/// Replaces a file atomically, with one that only the user can read.
fn write_private(path: &Path, bytes: &[u8]) -> Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    std::io::Write::write_all(&mut file, bytes)?;
    Ok(file.persist(path).map(drop)?)
}

impl CacheStore {
    /// Opens or creates an entry, and marks it as just used.
    pub(super) fn entry(&self, kind: &str, key: Digest) -> Result<CacheEntry> {
        let path = self.folder.join(format!("{kind}-{FORMAT}-{}", key.hex()));
        loop {
            create_private_dir(&path)?;
            let lock = open_lock_file(&path.join(LOCK))?;
            lock.lock_shared()?;
            // Another process may have removed the entry while this one waited for the lock. If so, start again.
            if lock.metadata()?.nlink() > 0 {
                lock.set_modified(SystemTime::now())?;
                return Ok(CacheEntry { path: path.canonicalize()?, store: self.clone(), lock: Some(lock) });
            }
        }
    }

    /// Removes the entries that no run is using and that none has used for `unused_for`, and then the least
    /// recently used until the rest are within the cap. Returns how many were removed, and their size in bytes.
    pub fn prune(&self, unused_for: Duration) -> (usize, u64) {
        let describe = |entry: fs::DirEntry| {
            let path = entry.path();
            let recorded = fs::read_to_string(path.join(SIZE)).ok().and_then(|size| size.parse().ok());
            let used = path.join(LOCK).metadata().and_then(|lock| lock.modified()).unwrap_or(SystemTime::UNIX_EPOCH);
            (used, recorded.unwrap_or_else(|| size_of_folder(&path)), path)
        };
        let mut entries: Vec<_> = fs::read_dir(&self.folder).into_iter().flatten().flatten().map(describe).collect();
        entries.sort();
        let mut total: u64 = entries.iter().map(|(_, size, _)| size).sum();
        let mut removed_entries = 0;
        let mut removed_bytes = 0;
        for (used, size, path) in entries {
            let is_due = total > self.cap || used.elapsed().is_ok_and(|age| age >= unused_for);
            if is_due && remove_if_unused(&path).is_ok() {
                total -= size;
                removed_entries += 1;
                removed_bytes += size;
            }
        }
        (removed_entries, removed_bytes)
    }
}

/// Removes the lock file last, so that a process which is waiting for it finds the folder empty.
fn remove_if_unused(entry: &Path) -> Result<()> {
    let lock = open_lock_file(&entry.join(LOCK))?;
    lock.try_lock()?;
    let mut parts: Vec<_> =
        fs::read_dir(entry)?.flatten().filter(|part| part.file_name() != LOCK).map(|part| part.path()).collect();
    // Some files mark the folders beside them as complete, so files are removed first.
    parts.sort_by_key(|part| part.is_dir());
    for part in &parts {
        remove_all(part)?;
    }
    remove_all(entry)
}

fn size_of_folder(root: &Path) -> u64 {
    let mut bytes = 0;
    let mut folders = vec![root.to_owned()];
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let Ok(metadata) = entry.metadata() else { continue };
            bytes += metadata.blocks() * 512;
            if metadata.is_dir() {
                folders.push(entry.path());
            }
        }
    }
    bytes
}

impl CacheEntry {
    /// Forgets the entry's recorded size, so that it is measured again. Call this before changing the entry.
    pub(super) fn forget_size(&self) {
        fs::remove_file(self.path.join(SIZE)).ok();
    }
}

impl Drop for CacheEntry {
    fn drop(&mut self) {
        blocking(|| {
            if !self.path.join(SIZE).exists() {
                // If this fails, `prune` measures the entry itself.
                write_private(&self.path.join(SIZE), size_of_folder(&self.path).to_string().as_bytes()).ok();
            }
            self.lock = None;
            self.store.prune(Duration::MAX);
        });
    }
}
