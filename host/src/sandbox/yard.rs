//! The temporary folder that holds a process's copies and caches.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::remove_all;

const PREFIX: &str = "remit-copies-";
const LOCK: &str = "lock";

pub struct Yard {
    pub path: PathBuf,
    _lock: File,
}

impl Yard {
    pub fn new() -> Result<Self> {
        sweep();
        let path = tempfile::Builder::new()
            .prefix(PREFIX)
            .permissions(PermissionsExt::from_mode(0o700))
            .tempdir()?
            .keep()
            .canonicalize()?;
        let mut lock = File::create(path.join(LOCK))?;
        lock.lock()?;
        // Only a lock with something in it has been held, so no sweep takes a yard that is just being made.
        lock.write_all(b"held")?;
        Ok(Self { path, _lock: lock })
    }
}

impl Drop for Yard {
    fn drop(&mut self) {
        remove(&self.path).ok();
    }
}

/// The lock goes last, so that a sweep can finish what a kill cuts short.
fn remove(yard: &Path) -> Result<()> {
    let mut others = std::fs::read_dir(yard)?.flatten().filter(|entry| entry.file_name() != LOCK);
    others.try_for_each(|entry| remove_all(&entry.path()))?;
    remove_all(yard)
}

/// Removes this user's yards whose process was killed, and says how many there were.
pub fn sweep() -> usize {
    let entries = std::fs::read_dir(std::env::temp_dir()).into_iter().flatten().flatten();
    let is_own = |entry: &std::fs::DirEntry| {
        entry.metadata().is_ok_and(|found| found.is_dir() && found.uid() == rustix::process::geteuid().as_raw())
    };
    let is_left = |yard: &PathBuf| {
        File::open(yard.join(LOCK))
            .is_ok_and(|lock| lock.metadata().is_ok_and(|found| found.len() > 0) && lock.try_lock().is_ok())
    };
    let yards =
        entries.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes()) && is_own(entry));
    yards.map(|entry| entry.path()).filter(is_left).filter(|yard| remove(yard).is_ok()).count()
}
