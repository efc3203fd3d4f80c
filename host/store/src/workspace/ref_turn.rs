//! Lets one Remit at a time write a reference in the user's repository, and clears up after one that was killed then.
//!
//! Git writes `NAME.lock` and renames it. If that file is left behind, the reference can't be written until it is removed.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::files::unless_missing;

/// The file in the git folder that names the reference during a turn.
const MARKER: &str = "remit-writing";

/// The turn lasts until this is dropped.
pub struct RefTurn {
    marker: PathBuf,
    /// The folder is what is locked, as every user of a shared repository can open it.
    _folder: File,
}

impl RefTurn {
    /// Returns `None` if the file system can't lock a folder, as NFS can't. Git's own lock then has to do.
    pub fn take(git_folder: &Path, reference: &str) -> Result<Option<Self>> {
        let folder = File::open(git_folder)?;
        if folder.lock().is_err() {
            return Ok(None);
        }
        let marker = git_folder.join(MARKER);
        let mark = || {
            if let Some(interrupted) = unless_missing(fs::read(&marker))? {
                let interrupted = String::from_utf8_lossy(&interrupted);
                if interrupted.starts_with("refs/") && git2::Reference::is_valid_name(&interrupted) {
                    unless_missing(fs::remove_file(git_folder.join(format!("{interrupted}.lock"))))?;
                }
                // It may be another user's, which can be removed but not written.
                fs::remove_file(&marker)?;
            }
            let mut file = File::create_new(&marker)?;
            file.write_all(reference.as_bytes())?;
            anyhow::Ok(file.sync_data()?)
        };
        mark().with_context(|| format!("can't write `{}`", marker.display()))?;
        Ok(Some(Self { marker, _folder: folder }))
    }
}

impl Drop for RefTurn {
    fn drop(&mut self) {
        fs::remove_file(&self.marker).ok();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_next_turn_removes_the_lock_of_one_that_never_ended() {
        let git = tempfile::tempdir().unwrap();
        let [own, others] = ["own", "others"].map(|name| git.path().join(format!("refs/{name}.lock")));
        fs::create_dir(git.path().join("refs")).unwrap();
        let killed = RefTurn::take(git.path(), "refs/own").unwrap().unwrap();
        killed._folder.unlock().unwrap();
        std::mem::forget(killed);
        for lock in [&own, &others] {
            fs::write(lock, "").unwrap();
        }

        drop(RefTurn::take(git.path(), "refs/others").unwrap());
        assert_eq!((own.exists(), others.exists(), git.path().join(MARKER).exists()), (false, true, false));
    }
}
