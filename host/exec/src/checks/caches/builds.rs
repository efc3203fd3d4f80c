//! One repository's build caches.
//!
//! A **seed** is what the check of a base built, and no command can reach it. Commands build in a **slot**, which
//! is made the same as the seed before each check. So nothing that a role's code writes is ever built on.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use anyhow::Result;
use remit_core::types::{Digest, ObjectId, lock};
use serde::{Deserialize, Serialize};

use super::mirror::{Listing, Side, Stamp, list, mirror};
use super::{CacheEntry, CacheStore, lock_file, private_folder, write_private};
use crate::sandbox::ScratchDir;

pub struct Builds {
    entry: CacheEntry,
    /// Holds the seeds of a base that later runs must not trust.
    private: Option<ScratchDir>,
    /// The folder for temporary files.
    pub temp: PathBuf,
    /// The seeds that have been read, by the path of their record.
    known: Mutex<HashMap<PathBuf, (Stamp, Arc<Seed>)>>,
}

/// The files that a build was made from, each with its time.
#[derive(Serialize, Deserialize)]
pub struct Sources {
    pub files: BTreeMap<String, (ObjectId, SystemTime)>,
    pub built: SystemTime,
}

#[derive(Serialize, Deserialize)]
pub struct Seed {
    files: Listing,
    pub sources: Sources,
}

pub struct Slot {
    pub number: usize,
    pub scratch_name: String,
    folder: PathBuf,
    last: LastSame,
    _lock: File,
}

/// A seed and a slot when they were last the same.
#[derive(Default, Serialize, Deserialize)]
struct LastSame {
    seed: Listing,
    slot: Listing,
}

/// Where a seed is kept.
struct Place {
    files: PathBuf,
    /// There only while the files are whole.
    record: PathBuf,
    lock: PathBuf,
}

impl Place {
    fn of(folder: &Path, view: Digest) -> Self {
        let files = folder.join(format!("seed-{}", view.hex()));
        Self { record: files.with_extension("json"), lock: files.with_extension("lock"), files }
    }
}

impl Builds {
    /// With `lasting`, what the base's check builds is kept for later runs.
    pub fn open(store: &CacheStore, root: &Path, temp: PathBuf, lasting: bool) -> Result<Self> {
        let entry = store.entry("builds", Digest::of(root.as_os_str().as_encoded_bytes()))?;
        entry.will_change();
        Ok(Self {
            entry,
            private: (!lasting).then(|| ScratchDir::new(&temp)).transpose()?,
            known: Mutex::default(),
            temp,
        })
    }

    /// The first that no process holds.
    pub fn free_slot(&self) -> Result<Slot> {
        let mut number = 0;
        loop {
            let folder = self.entry.path.join(format!("slot-{number}"));
            private_folder(&folder.join("files"))?;
            let lock = lock_file(&folder.join("lock"))?;
            match lock.try_lock() {
                Ok(()) => return Slot::open(number, folder, lock),
                Err(fs::TryLockError::WouldBlock) => number += 1,
                Err(fs::TryLockError::Error(error)) => return Err(error.into()),
            }
        }
    }

    /// Makes the slot the same as the view's seed and returns that, or empties it if there is none.
    pub fn restore(&self, slot: &mut Slot, view: Digest) -> Result<Option<Arc<Seed>>> {
        for folder in self.private.iter().map(|scratch_dir| &scratch_dir.path).chain([&self.entry.path]) {
            let place = Place::of(folder, view);
            let lock = lock_file(&place.lock)?;
            lock.lock_shared()?;
            let Some(seed) = self.seed(&place.record) else { continue };
            match slot.mirror_from(&place.files, &seed.files) {
                Ok(()) => return Ok(Some(seed)),
                // It is not as it was kept, so it is not used again.
                Err(_) => drop(fs::remove_file(&place.record)),
            }
        }
        slot.mirror_from(Path::new(""), &Listing::new()).map(|()| None)
    }

    fn seed(&self, record: &Path) -> Option<Arc<Seed>> {
        let stamp = Stamp::of(&record.metadata().ok()?);
        let mut known = lock(&self.known);
        if known.get(record).is_none_or(|(then, _)| *then != stamp) {
            known.insert(record.to_owned(), (stamp, Arc::new(serde_json::from_slice(&fs::read(record).ok()?).ok()?)));
        }
        known.get(record).map(|(_, seed)| seed.clone())
    }

    /// Makes the slot the view's seed.
    pub fn keep(&self, slot: &mut Slot, view: Digest, sources: impl FnOnce() -> Sources) -> Result<()> {
        let built = list(&slot.files())?;
        if built.is_empty() {
            return Ok(());
        }
        let place = Place::of(self.private.as_ref().map_or(&self.entry.path, |scratch_dir| &scratch_dir.path), view);
        let lock = lock_file(&place.lock)?;
        lock.lock()?;
        fs::remove_file(&place.record).ok();
        private_folder(&place.files)?;
        let from = Side { folder: &slot.files(), then: &slot.last.slot };
        let files = mirror(from, &built, Side { folder: &place.files, then: &slot.last.seed })?;
        slot.last = LastSame { seed: files.clone(), slot: built };
        write_private(&place.record, &serde_json::to_vec(&Seed { files, sources: sources() })?)
    }
}

impl Slot {
    fn open(number: usize, folder: PathBuf, lock: File) -> Result<Self> {
        let name = folder.join("name");
        let scratch_name = fs::read_to_string(&name).unwrap_or_else(|_| ScratchDir::random_name());
        write_private(&name, scratch_name.as_bytes())?;
        let last = fs::read(folder.join("last.json")).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        Ok(Self { number, scratch_name, folder, last: last.unwrap_or_default(), _lock: lock })
    }

    pub fn files(&self) -> PathBuf {
        self.folder.join("files")
    }

    fn mirror_from(&mut self, seed: &Path, wanted: &Listing) -> Result<()> {
        let from = Side { folder: seed, then: &self.last.seed };
        let slot = mirror(from, wanted, Side { folder: &self.files(), then: &self.last.slot })?;
        self.last = LastSame { seed: wanted.clone(), slot };
        Ok(())
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        // Without it, the next holder copies more.
        if let Ok(bytes) = serde_json::to_vec(&self.last) {
            write_private(&self.folder.join("last.json"), &bytes).ok();
        }
    }
}
