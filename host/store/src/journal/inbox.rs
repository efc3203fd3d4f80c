//! How another process hands an event to the owner of a live run: as a file, which goes once it is journaled.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use remit_core::ledger::Event;

use super::home::write_whole;
use super::{RunDir, RunLock};

impl RunDir {
    pub fn post(&self, event: &Event) -> Result<PathBuf> {
        let inbox = self.path.join("inbox");
        fs::create_dir_all(&inbox)?;
        let path = inbox.join(format!("{}-{}.json", jiff::Timestamp::now().as_nanosecond(), std::process::id()));
        write_whole(&path, &serde_json::to_vec(event)?)?;
        Ok(path)
    }
}

impl RunLock {
    /// What has been posted, the oldest first.
    pub fn posted(&self) -> Vec<(PathBuf, Event)> {
        let entries = fs::read_dir(self.dir.path.join("inbox")).into_iter().flatten().flatten();
        let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
        paths.retain(|path| path.extension().is_some_and(|extension| extension == "json"));
        paths.sort();
        let read = |path: PathBuf| Some((serde_json::from_slice(&fs::read(&path).ok()?).ok()?, path));
        paths.into_iter().filter_map(read).map(|(event, path)| (path, event)).collect()
    }
}
