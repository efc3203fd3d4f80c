//! The cache of text that has been extracted from documents. Losing any of it only costs time.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use remit_core::survey::Flaw;
use remit_core::types::Digest;
use serde::{Deserialize, Serialize};

use super::Home;

/// Its name has the version of the format.
const FOLDER: &str = "texts-1";
const MAX_BYTES: u64 = 4 << 30;

/// Each file of the cache holds one of these as JSON.
#[derive(Serialize, Deserialize)]
pub struct ExtractedText {
    pub text: String,
    pub flaw: Option<Flaw>,
}

pub struct TextCache(pub Home);

impl TextCache {
    fn path(&self, key: Digest) -> PathBuf {
        self.0.path.join(FOLDER).join(key.hex())
    }

    /// Returns `None` if the entry is missing or damaged.
    pub fn get(&self, key: Digest) -> Option<ExtractedText> {
        let mut file = File::open(self.path(key)).ok()?;
        let mut json = String::new();
        file.read_to_string(&mut json).ok()?;
        // The time says when it was last used.
        file.set_modified(SystemTime::now()).ok();
        serde_json::from_str(&json).ok()
    }

    pub fn put(&self, key: Digest, text: &ExtractedText) -> Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(self.0.create_folder(FOLDER)?)?;
        file.write_all(&serde_json::to_vec(text)?)?;
        file.persist(self.path(key))?;
        Ok(())
    }

    /// Removes the entries that have been unused this long, and then the least recently used until the rest fit the limit.
    /// Returns how many it removed, and their size.
    pub fn prune(&self, unused_for: Duration) -> (usize, u64) {
        let describe = |entry: fs::DirEntry| {
            let metadata = entry.metadata().ok()?;
            Some((metadata.modified().ok()?.elapsed().unwrap_or_default(), metadata.len(), entry.path()))
        };
        let listing = fs::read_dir(self.0.path.join(FOLDER)).into_iter().flatten().flatten();
        let mut entries: Vec<_> = listing.filter_map(describe).collect();
        entries.sort();
        let mut total = 0;
        let mut removed = (0, 0);
        for (age, bytes, path) in entries {
            total += bytes;
            if (age >= unused_for || total > MAX_BYTES) && fs::remove_file(path).is_ok() {
                removed = (removed.0 + 1, removed.1 + bytes);
            }
        }
        removed
    }
}
