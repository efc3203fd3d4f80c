//! Lets one Remit at a time write a reference in the user's repository, and clears up after one that was killed then.
//!
//! Git writes `NAME.lock` and renames it. If that file is left behind, the reference can't be written until it is removed.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::files::unless_missing;

/// The file in the git folder that is locked during a turn, and that names the reference.
const MARKER: &str = "remit-writing";

/// The turn lasts until this is dropped.
pub struct RefTurn {
    path: PathBuf,
    _marker: File,
}

impl RefTurn {
    pub fn take(git_folder: &Path, reference: &str) -> Result<Self> {
        let path = git_folder.join(MARKER);
        let mut marker = lock(&path).with_context(|| format!("can't lock `{}`", path.display()))?;
        let mut interrupted = Vec::new();
        marker.read_to_end(&mut interrupted)?;
        let interrupted = String::from_utf8_lossy(&interrupted);
        if interrupted.starts_with("refs/") && git2::Reference::is_valid_name(&interrupted) {
            unless_missing(fs::remove_file(git_folder.join(format!("{interrupted}.lock"))))?;
        }
        marker.set_len(0)?;
        marker.write_all_at(reference.as_bytes(), 0)?;
        Ok(Self { path, _marker: marker })
    }
}

fn lock(path: &Path) -> std::io::Result<File> {
    loop {
        let marker = File::options().read(true).write(true).create(true).truncate(false).open(path)?;
        marker.lock()?;
        // The last holder may have removed the file while this one waited for its lock.
        if marker.metadata()?.nlink() > 0 {
            return Ok(marker);
        }
    }
}

impl Drop for RefTurn {
    fn drop(&mut self) {
        fs::remove_file(&self.path).ok();
    }
}
