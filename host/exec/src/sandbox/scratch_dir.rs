//! Temporary folders. If the process that owns one is killed, a later process removes it.

use std::fs::{File, Metadata};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use remit_core::types::{Hint, HostFault};
use remit_store::blocking;

use super::remove_all;

const PREFIX: &str = "remit-copies-";
const LOCK: &str = "lock";
/// A folder that has had no held lock for this long is not about to get one.
const TIME_TO_LOCK: Duration = Duration::from_secs(60);

/// A temporary folder that is locked while it is in use, and removed when it is dropped.
pub struct ScratchDir {
    pub path: PathBuf,
    _lock: File,
}

impl ScratchDir {
    /// Creates one with a random name in `temp`, the folder for temporary files.
    pub fn new(temp: &Path) -> Result<Self> {
        Self::named(temp, &Self::random_name())
    }

    pub fn random_name() -> String {
        format!("{:012x}", fastrand::u64(..1 << 48))
    }

    /// Creates one with this name, or with a random name if that is taken. Compilers cache by path, so a copy builds
    /// fastest at the path of the previous one.
    pub fn named(temp: &Path, name: &str) -> Result<Self> {
        blocking(|| {
            sweep(temp);
            let create = |name: &str| {
                let path = temp.canonicalize()?.join(format!("{PREFIX}{name}"));
                std::fs::DirBuilder::new().mode(0o700).create(&path)?;
                let mut lock = File::create(path.join(LOCK))?;
                lock.lock()?;
                // A sweep skips a new, empty lock file, so it can't remove a folder that is not locked yet.
                lock.write_all(b"held")?;
                anyhow::Ok(Self { path, _lock: lock })
            };
            create(name)
                .or_else(|_| create(&Self::random_name()))
                .context(HostFault(format!("`{}` can't be written", temp.display())))
                .or_problem(
                    "can't make a temporary folder",
                    "free some space there, or set TMPDIR to a folder that you may write",
                )
        })
    }

    /// Creates an empty subfolder, replacing any that has this name.
    pub fn empty_subdir(&self, name: &str) -> Result<PathBuf> {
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

/// Removes the lock file last, so that a sweep can finish the job if this process is killed partway.
fn remove(scratch_dir: &Path) -> Result<()> {
    for entry in std::fs::read_dir(scratch_dir)?.flatten().filter(|entry| entry.file_name() != LOCK) {
        remove_all(&entry.path())?;
    }
    remove_all(scratch_dir)
}

/// All of this user's scratch folders, whichever process created them.
pub(super) fn all(temp: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(temp).into_iter().flatten().flatten();
    let is_scratch_dir = |entry: &std::fs::DirEntry| {
        entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes())
            && entry
                .metadata()
                .is_ok_and(|metadata| metadata.is_dir() && metadata.uid() == rustix::process::geteuid().as_raw())
    };
    entries.filter(is_scratch_dir).map(|entry| entry.path()).collect()
}

/// Removes the scratch folders whose process was killed, and returns how many it removed.
pub fn sweep(temp: &Path) -> usize {
    // The lock is held during the removal, so that a second sweep can't remove a new folder of the same name.
    let remove_if_abandoned = |scratch_dir: &PathBuf| {
        File::open(scratch_dir.join(LOCK)).is_ok_and(|lock| {
            lock.try_lock().is_ok()
                && lock
                    .metadata()
                    .is_ok_and(|metadata| (metadata.len() > 0 || is_old(&metadata)) && metadata.nlink() > 0)
                && remove(scratch_dir).is_ok()
        })
    };
    // A process leaves an empty one if it is killed just as it makes the folder, or just before it has removed it.
    let remove_if_empty = |scratch_dir: &PathBuf| {
        scratch_dir.metadata().is_ok_and(|metadata| is_old(&metadata)) && std::fs::remove_dir(scratch_dir).is_ok()
    };
    all(temp).into_iter().filter(|scratch_dir| remove_if_abandoned(scratch_dir) || remove_if_empty(scratch_dir)).count()
}

fn is_old(metadata: &Metadata) -> bool {
    metadata.modified().ok().and_then(|time| time.elapsed().ok()).is_some_and(|age| age >= TIME_TO_LOCK)
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;

    #[test]
    fn a_folder_that_was_never_locked_is_swept_once_it_is_old() {
        let temp = tempfile::tempdir().unwrap();
        let in_use = ScratchDir::new(temp.path()).unwrap();
        let [empty, unlocked] = ["empty", "unlocked"].map(|name| temp.path().join(format!("{PREFIX}{name}")));
        std::fs::create_dir(&empty).unwrap();
        std::fs::create_dir(&unlocked).unwrap();
        std::fs::write(unlocked.join(LOCK), "").unwrap();
        assert_eq!(sweep(temp.path()), 0);

        for path in [&in_use.path, &in_use.path.join(LOCK), &empty, &unlocked.join(LOCK)] {
            File::open(path).unwrap().set_modified(SystemTime::now() - 2 * TIME_TO_LOCK).unwrap();
        }
        assert_eq!(sweep(temp.path()), 2);
        assert_eq!([&in_use.path, &empty, &unlocked].map(|folder| folder.exists()), [true, false, false]);
    }
}
