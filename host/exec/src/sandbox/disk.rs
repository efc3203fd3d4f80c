//! Measures what a command has written. Disk quotas need privileges that users lack, so this walks its folders.

use std::collections::HashSet;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

const SHORTEST_PAUSE: Duration = Duration::from_millis(250);

/// Measures the disk space that one command's files use.
#[derive(Clone)]
pub struct DiskMeter {
    folders: Vec<PathBuf>,
    /// In seconds since 1970. A file that has not changed since then was not written by the command.
    since: i64,
    leader: i32,
}

impl DiskMeter {
    pub fn start(folders: Vec<PathBuf>, leader: i32) -> Self {
        Self { folders, since: jiff::Timestamp::now().as_second() - 1, leader }
    }

    /// Resolves once the command is over the limit. It pauses so that measuring takes at most a tenth of the time.
    pub async fn wait_until_over(&self, limit: u64) -> Result<()> {
        let mut pause = SHORTEST_PAUSE;
        loop {
            tokio::time::sleep(pause).await;
            let started = Instant::now();
            if self.bytes().await? > limit {
                return Ok(());
            }
            pause = SHORTEST_PAUSE.max(started.elapsed() * 10);
        }
    }

    pub async fn bytes(&self) -> Result<u64> {
        let meter = self.clone();
        tokio::task::spawn_blocking(move || meter.count()).await.context("can't measure the command's files")
    }

    fn count(&self) -> u64 {
        let mut seen = HashSet::new();
        let mut bytes = 0;
        let mut add = |file: &Metadata| {
            if file.ctime() >= self.since && seen.insert((file.dev(), file.ino())) {
                bytes += file.blocks() * 512;
            }
        };
        let entries = |folder: PathBuf| std::fs::read_dir(folder).into_iter().flatten().flatten();
        let mut folders = self.folders.clone();
        while let Some(folder) = folders.pop() {
            for entry in entries(folder) {
                let Ok(metadata) = entry.metadata() else { continue };
                add(&metadata);
                if metadata.is_dir() {
                    folders.push(entry.path());
                }
            }
        }
        // A file that is open but has no name takes up space too, on a disk or in memory.
        for id in super::watch::process_ids(self.leader) {
            for descriptor in entries(format!("/proc/{id}/fd").into()) {
                if let Ok(metadata) = descriptor.path().metadata()
                    && metadata.nlink() == 0
                {
                    add(&metadata);
                }
            }
        }
        bytes
    }
}
