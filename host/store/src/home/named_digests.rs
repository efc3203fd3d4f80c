//! The home's small records: which team files are trusted, and what each registry reference gave.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use remit_core::types::Digest;
use serde::{Deserialize, Serialize};

use super::{Home, write_whole};
use crate::storage::Storage;

const FORMAT: u32 = 1;
const TRUSTED: &str = "trusted";
const PULLED: &str = "pulled";

#[derive(Serialize, Deserialize)]
struct NamedDigest {
    format: u32,
    /// For people; the file is named by its hash.
    name: String,
    digest: Digest,
}

fn read(path: &Path) -> Option<Digest> {
    serde_json::from_slice::<NamedDigest>(&fs::read(path).ok()?)
        .ok()
        .filter(|entry_path| entry_path.format <= FORMAT)
        .map(|entry_path| entry_path.digest)
}

impl Home {
    fn entry_path(&self, folder: &str, name: &Path) -> PathBuf {
        self.path.join(folder).join(Digest::of(name.as_os_str().as_encoded_bytes()).hex())
    }

    fn store_entry(&self, folder: &str, name: &Path, digest: Digest) -> Result<()> {
        self.folder(folder)?;
        write_whole(
            &self.entry_path(folder, name),
            &serde_json::to_vec(&NamedDigest { format: FORMAT, name: name.display().to_string(), digest })?,
        )
    }

    /// The digest that the team file at this path had when it was trusted.
    pub fn trusted(&self, file: &Path) -> Option<Digest> {
        read(&self.entry_path(TRUSTED, file))
    }

    pub fn store_trust(&self, file: &Path, digest: Digest) -> Result<()> {
        self.store_entry(TRUSTED, file, digest)
    }

    pub fn forget_trust(&self, file: &Path) -> Result<()> {
        if self.entry_path(TRUSTED, file).exists() {
            Ok(fs::remove_file(self.entry_path(TRUSTED, file))?)
        } else {
            Ok(())
        }
    }

    pub fn pulled(&self, reference: &str) -> Option<Digest> {
        read(&self.entry_path(PULLED, reference.as_ref()))
    }

    pub fn store_pulled(&self, reference: &str, digest: Digest, bytes: &[u8]) -> Result<()> {
        self.store_component(digest, bytes)?;
        self.store_entry(PULLED, reference.as_ref(), digest)
    }

    /// Removes the components and their compiled code that neither a run nor a reference needs, and that
    /// have not been stored within `grace`. Says how many files that was.
    pub fn remove_unused(&self, used: &BTreeSet<Digest>, grace: Duration) -> Result<usize> {
        let files = |folder: &str| fs::read_dir(self.path.join(folder)).into_iter().flatten().flatten();
        let kept: Vec<_> = used
            .iter()
            .copied()
            .chain(files(PULLED).filter_map(|entry_path| read(&entry_path.path())))
            .map(|digest| digest.hex())
            .collect();
        let is_old = |file: &fs::DirEntry| {
            file.metadata().and_then(|found| found.modified()).is_ok_and(|at| at.elapsed().is_ok_and(|age| age > grace))
        };
        let is_kept = |file: &fs::DirEntry| kept.iter().any(|hex| file.file_name().to_string_lossy().starts_with(hex));
        let unused: Vec<_> =
            files("components").chain(files("cache")).filter(|file| is_old(file) && !is_kept(file)).collect();
        unused.iter().try_for_each(|file| fs::remove_file(file.path()))?;
        Ok(unused.len())
    }
}
