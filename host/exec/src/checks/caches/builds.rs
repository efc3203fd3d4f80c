//! One repository's build caches.
//!
//! A **seed** is what the check of a base built, and no command can reach it. Commands build in a **slot**, which
//! is reset to match the seed before each check. A check therefore never builds on anything that a role's code wrote.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use anyhow::Result;
use remit_core::types::{Digest, ObjectId, lock};
use serde::{Deserialize, Serialize};

use super::mirror::{Listing, Side, Stamp, list, mirror};
use super::{CacheEntry, CacheStore, create_private_dir, open_lock_file, write_private};
use crate::sandbox::ScratchDir;

pub struct Builds {
    entry: CacheEntry,
    /// Holds this run's seeds, if later runs must not trust its base.
    private_seeds: Option<ScratchDir>,
    /// The folder for temporary files.
    pub temp: PathBuf,
    /// The seeds that have been read, by the path of their record.
    loaded_seeds: Mutex<HashMap<PathBuf, (Stamp, Arc<Seed>)>>,
}

/// The files that a build was made from, each with its content and modification time.
#[derive(Serialize, Deserialize)]
pub struct Sources {
    pub files: BTreeMap<String, (ObjectId, SystemTime)>,
    pub built: SystemTime,
}

/// The record of a seed: its files, and the sources that they were built from.
#[derive(Serialize, Deserialize)]
pub struct Seed {
    files: Listing,
    pub sources: Sources,
}

/// A folder in which commands build. It is locked while this value lives.
pub struct Slot {
    pub number: usize,
    /// The name for the scratch folder. It is stored with the slot, so that the copy's path stays the same.
    pub scratch_name: String,
    folder: PathBuf,
    last_sync: LastSync,
    _lock: File,
}

/// The listings of a seed and a slot, from the last time that they matched.
#[derive(Default, Serialize, Deserialize)]
struct LastSync {
    seed: Listing,
    slot: Listing,
}

/// Where a seed is kept.
struct SeedPaths {
    files: PathBuf,
    /// This file exists only while `files` is complete.
    record: PathBuf,
    lock: PathBuf,
}

impl SeedPaths {
    fn of(folder: &Path, view: Digest) -> Self {
        let files = folder.join(format!("seed-{}", view.hex()));
        Self { record: files.with_extension("json"), lock: files.with_extension("lock"), files }
    }
}

impl Builds {
    /// Opens the build caches of the checkout at `root`. Unless `keep_for_later_runs` is set, what the base's check
    /// builds is discarded with this run.
    pub fn open(store: &CacheStore, root: &Path, temp: PathBuf, keep_for_later_runs: bool) -> Result<Self> {
        let entry = store.entry("builds", Digest::of(root.as_os_str().as_encoded_bytes()))?;
        entry.forget_size();
        Ok(Self {
            entry,
            private_seeds: (!keep_for_later_runs).then(|| ScratchDir::new(&temp)).transpose()?,
            loaded_seeds: Mutex::default(),
            temp,
        })
    }

    /// Locks and returns the first slot that no process holds.
    pub fn free_slot(&self) -> Result<Slot> {
        let mut number = 0;
        loop {
            let folder = self.entry.path.join(format!("slot-{number}"));
            create_private_dir(&folder.join("files"))?;
            let lock = open_lock_file(&folder.join("lock"))?;
            match lock.try_lock() {
                Ok(()) => return Slot::open(number, folder, lock),
                Err(fs::TryLockError::WouldBlock) => number += 1,
                Err(fs::TryLockError::Error(error)) => return Err(error.into()),
            }
        }
    }

    /// Resets the slot to match the view's seed, and returns the seed. If there is none, it empties the slot.
    pub fn restore(&self, slot: &mut Slot, view: Digest) -> Result<Option<Arc<Seed>>> {
        for folder in self.private_seeds.iter().map(|scratch_dir| &scratch_dir.path).chain([&self.entry.path]) {
            let paths = SeedPaths::of(folder, view);
            let lock = open_lock_file(&paths.lock)?;
            lock.lock_shared()?;
            let Some(seed) = self.seed(&paths.record) else { continue };
            match slot.mirror_from(&paths.files, &seed.files) {
                Ok(()) => return Ok(Some(seed)),
                // The seed has changed since it was saved, so it must not be used again.
                Err(_) => {
                    fs::remove_file(&paths.record).ok();
                }
            }
        }
        slot.mirror_from(Path::new(""), &Listing::new()).map(|()| None)
    }

    /// Reads a seed's record, unless it is loaded already. Returns `None` if it is missing or can't be read.
    fn seed(&self, record: &Path) -> Option<Arc<Seed>> {
        let stamp = Stamp::of(&record.metadata().ok()?);
        let mut loaded_seeds = lock(&self.loaded_seeds);
        if loaded_seeds.get(record).is_none_or(|(loaded_stamp, _)| *loaded_stamp != stamp) {
            let seed = serde_json::from_slice(&fs::read(record).ok()?).ok()?;
            loaded_seeds.insert(record.to_owned(), (stamp, Arc::new(seed)));
        }
        loaded_seeds.get(record).map(|(_, seed)| seed.clone())
    }

    /// Saves the slot's contents as the view's seed.
    pub fn keep(&self, slot: &mut Slot, view: Digest, sources: impl FnOnce() -> Sources) -> Result<()> {
        let built = list(&slot.files())?;
        if built.is_empty() {
            return Ok(());
        }
        let paths =
            SeedPaths::of(self.private_seeds.as_ref().map_or(&self.entry.path, |scratch_dir| &scratch_dir.path), view);
        let lock = open_lock_file(&paths.lock)?;
        lock.lock()?;
        fs::remove_file(&paths.record).ok();
        create_private_dir(&paths.files)?;
        let from = Side { folder: &slot.files(), last_listing: &slot.last_sync.slot };
        let files = mirror(from, &built, Side { folder: &paths.files, last_listing: &slot.last_sync.seed })?;
        slot.last_sync = LastSync { seed: files.clone(), slot: built };
        write_private(&paths.record, &serde_json::to_vec(&Seed { files, sources: sources() })?)
    }
}

impl Slot {
    fn open(number: usize, folder: PathBuf, lock: File) -> Result<Self> {
        let name = folder.join("name");
        let scratch_name = fs::read_to_string(&name).unwrap_or_else(|_| ScratchDir::random_name());
        write_private(&name, scratch_name.as_bytes())?;
        let last_sync = fs::read(folder.join("last.json")).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        Ok(Self { number, scratch_name, folder, last_sync: last_sync.unwrap_or_default(), _lock: lock })
    }

    pub fn files(&self) -> PathBuf {
        self.folder.join("files")
    }

    fn mirror_from(&mut self, seed: &Path, wanted: &Listing) -> Result<()> {
        let from = Side { folder: seed, last_listing: &self.last_sync.seed };
        let slot = mirror(from, wanted, Side { folder: &self.files(), last_listing: &self.last_sync.slot })?;
        self.last_sync = LastSync { seed: wanted.clone(), slot };
        Ok(())
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        // A failure here is harmless: the slot's next holder just copies more files.
        if let Ok(bytes) = serde_json::to_vec(&self.last_sync) {
            write_private(&self.folder.join("last.json"), &bytes).ok();
        }
    }
}
