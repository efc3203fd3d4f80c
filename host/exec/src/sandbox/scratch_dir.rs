//! A temporary folder of this process's, which another removes if this one is killed.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use remit_core::types::{Hint, HostFault};
use remit_store::blocking;

use super::remove_all;

const PREFIX: &str = "remit-copies-";
const LOCK: &str = "lock";

pub struct ScratchDir {
    pub path: PathBuf,
    _lock: File,
}

impl ScratchDir {
    /// Makes one in `temp`, the folder for temporary files.
    pub fn new(temp: &Path) -> Result<Self> {
        Self::named(temp, &Self::random_name())
    }

    pub fn random_name() -> String {
        format!("{:012x}", fastrand::u64(..1 << 48))
    }

    /// Compilers cache by path, so a copy is best made where the last one was. If that is taken, another will do.
    pub fn named(temp: &Path, name: &str) -> Result<Self> {
        blocking(|| {
            sweep(temp);
            let make = |name: &str| {
                let path = temp.canonicalize()?.join(format!("{PREFIX}{name}"));
                std::fs::DirBuilder::new().mode(0o700).create(&path)?;
                let mut lock = File::create(path.join(LOCK))?;
                lock.lock()?;
                // Only a lock with something in it has been held, so no sweep takes a yard that is just being made.
                lock.write_all(b"held")?;
                anyhow::Ok(Self { path, _lock: lock })
            };
            make(name)
                .or_else(|_| make(&Self::random_name()))
                .context(HostFault(format!("`{}` can't be written", temp.display())))
                .or_problem(
                    "can't make a temporary folder",
                    "free some space there, or set TMPDIR to a folder that you may write",
                )
        })
    }

    /// A folder in it, emptied if it was there.
    pub fn empty(&self, name: &str) -> Result<PathBuf> {
        let path = self.path.join(name);
        blocking(|| {
            remove_all(&path)?;
            std::fs::create_dir(&path)?;
            Ok(path)
        })
    }
}

impl Drop for ScratchDir {
    fn drop(&mut self) {
        blocking(|| remove(&self.path)).ok();
    }
}

/// The lock goes last, so that a sweep can finish what a kill cuts short.
fn remove(scratch_dir: &Path) -> Result<()> {
    let mut others = std::fs::read_dir(scratch_dir)?.flatten().filter(|entry| entry.file_name() != LOCK);
    others.try_for_each(|entry| remove_all(&entry.path()))?;
    remove_all(scratch_dir)
}

/// This user's yards, of any process.
pub(super) fn all(temp: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(temp).into_iter().flatten().flatten();
    let is_scratch_dir = |entry: &std::fs::DirEntry| {
        entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes())
            && entry.metadata().is_ok_and(|found| found.is_dir() && found.uid() == rustix::process::geteuid().as_raw())
    };
    entries.filter(is_scratch_dir).map(|entry| entry.path()).collect()
}

/// Removes the yards whose process was killed, and says how many there were.
pub fn sweep(temp: &Path) -> usize {
    // The lock is held meanwhile, so that a second sweep can't take a new yard of the same name.
    let remove_if_left = |scratch_dir: &PathBuf| {
        File::open(scratch_dir.join(LOCK)).is_ok_and(|lock| {
            lock.try_lock().is_ok()
                && lock.metadata().is_ok_and(|found| found.len() > 0 && found.nlink() > 0)
                && remove(scratch_dir).is_ok()
        })
    };
    all(temp).into_iter().filter(remove_if_left).count()
}
