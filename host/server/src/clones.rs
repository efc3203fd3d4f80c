//! The folder of the home in which one process keeps its clones of remote repositories.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};

use anyhow::Result;
use remit_core::types::problem;
use remit_store::home::Home;

use crate::database::FOLDER;

pub struct Clones {
    pub folder: PathBuf,
    /// Whether a repository that is given as a folder is cloned too, and pushed to like any other remote.
    pub has_folders: bool,
    _lock: File,
}

impl Clones {
    /// For a server that is one process. It has the home's queue too, so there can be no second one.
    pub fn of_server(home: &Home) -> Result<Self> {
        Self::try_lock(home, FOLDER)?.ok_or_else(|| {
            problem(
                format!("another server is using `{}`", home.path.display()),
                "stop that one, or set REMIT_HOME to another folder",
            )
        })
    }

    /// For a fleet's server or worker. Several can share a home, and each takes the first folder that is free.
    pub fn in_fleet(home: &Home) -> Result<Self> {
        let mut number = 1;
        loop {
            match Self::try_lock(home, &format!("fleet/clones/{number}"))? {
                Some(clones) => {
                    clones.forget_own_branches()?;
                    return Ok(Self { has_folders: true, ..clones });
                }
                None => number += 1,
            }
        }
    }

    /// In a fleet these are only copies. After a restore from a backup, a run would take one for its own work.
    fn forget_own_branches(&self) -> Result<()> {
        for clone in self.folder.read_dir()? {
            let branches = clone?.path().join("refs/heads");
            if branches.exists() {
                std::fs::remove_dir_all(&branches)?;
                std::fs::create_dir(&branches)?;
            }
        }
        Ok(())
    }

    fn try_lock(home: &Home, name: &str) -> Result<Option<Self>> {
        let lock = File::create(home.create_folder(name)?.join("lock"))?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Ok(None),
            Err(TryLockError::Error(error)) => return Err(error.into()),
        }
        let folder = home.create_folder(&format!("{name}/repos"))?;
        remove_stale_locks(&folder);
        Ok(Some(Self { folder, has_folders: false, _lock: lock }))
    }
}

/// A git that was killed leaves its locks in the clone. Only one process uses the folder, so at its start any lock is such a one.
fn remove_stale_locks(folder: &Path) {
    for path in folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()) {
        if path.extension().is_some_and(|extension| extension == "lock") {
            std::fs::remove_file(path).ok();
        } else if path.is_dir() && !path.ends_with("objects") {
            remove_stale_locks(&path);
        }
    }
}
