//! Records which team files are trusted, and which component each registry reference resolved to. Both map a name to a
//! digest, with one small file for each name.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use remit_core::types::Digest;
use serde::{Deserialize, Serialize};

use super::{Home, write_atomically};
use crate::files;
use crate::storage::Storage;

const FORMAT: u32 = 1;
const TRUSTED: &str = "trusted";
const PULLED: &str = "pulled";

#[derive(Serialize, Deserialize)]
struct NamedDigest {
    format: u32,
    /// This is only for people to read. An entry is found by its file name, which is the hash of this name.
    name: String,
    digest: Digest,
}

/// Returns `None` if the entry is missing, damaged or in a newer format.
fn read_entry(path: &Path) -> Option<Digest> {
    let entry: NamedDigest = serde_json::from_slice(&fs::read(path).ok()?).ok()?;
    (entry.format <= FORMAT).then_some(entry.digest)
}

impl Home {
    fn entry_path(&self, folder: &str, name: &Path) -> PathBuf {
        self.path.join(folder).join(Digest::of(name.as_os_str().as_encoded_bytes()).hex())
    }

    fn store_entry(&self, folder: &str, name: &Path, digest: Digest) -> Result<()> {
        self.create_folder(folder)?;
        let entry = NamedDigest { format: FORMAT, name: name.display().to_string(), digest };
        write_atomically(&self.entry_path(folder, name), &serde_json::to_vec(&entry)?)
    }

    /// The digest that the team file at this path had when it was trusted.
    pub fn trusted(&self, file: &Path) -> Option<Digest> {
        read_entry(&self.entry_path(TRUSTED, file))
    }

    /// Trusts the team file at this path for as long as it has this digest.
    pub fn store_trust(&self, file: &Path, digest: Digest) -> Result<()> {
        self.store_entry(TRUSTED, file, digest)
    }

    pub fn forget_trust(&self, file: &Path) -> Result<()> {
        let entry = self.entry_path(TRUSTED, file);
        if entry.exists() {
            fs::remove_file(entry)?;
        }
        Ok(())
    }

    /// The digest of the component that was last pulled from this registry reference.
    pub fn pulled(&self, reference: &str) -> Option<Digest> {
        read_entry(&self.entry_path(PULLED, reference.as_ref()))
    }

    /// Stores a component, and records that `reference` resolved to it.
    pub fn store_pulled(&self, reference: &str, digest: Digest, bytes: &[u8]) -> Result<()> {
        self.store_component(digest, bytes)?;
        self.store_entry(PULLED, reference.as_ref(), digest)
    }

    /// Removes stored components and their compiled code, and returns the number of files removed. It keeps those that
    /// are in `used`, that a registry reference resolved to, or that were stored within `grace`.
    pub(super) fn remove_unused_files(&self, used: &BTreeSet<Digest>, grace: Duration) -> Result<usize> {
        let files_in = |folder: &str| -> Result<Vec<_>> {
            let entries = files::unless_missing(fs::read_dir(self.path.join(folder)))?;
            Ok(entries.into_iter().flatten().collect::<Result<_, _>>()?)
        };
        let pulled = files_in(PULLED)?.into_iter().filter_map(|file| read_entry(&file.path()));
        let kept: Vec<_> = used.iter().copied().chain(pulled).map(|digest| digest.hex()).collect();
        let is_kept = |file: &fs::DirEntry| kept.iter().any(|hex| file.file_name().to_string_lossy().starts_with(hex));
        let unused: Vec<_> = files_in("components")?
            .into_iter()
            .chain(files_in("cache")?)
            .filter(|file| is_older_than(file, grace) && !is_kept(file))
            .collect();
        for file in &unused {
            fs::remove_file(file.path())?;
        }
        Ok(unused.len())
    }
}

fn is_older_than(file: &fs::DirEntry, limit: Duration) -> bool {
    let modified = file.metadata().and_then(|metadata| metadata.modified());
    modified.is_ok_and(|modified| modified.elapsed().is_ok_and(|age| age > limit))
}
