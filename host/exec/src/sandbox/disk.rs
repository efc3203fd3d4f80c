//! Counting what a command has written. Quotas need rights that users lack, so this walks its folders.

use std::collections::HashSet;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

const SHORTEST_PAUSE: Duration = Duration::from_millis(250);

/// What one command's files take up.
#[derive(Clone)]
pub struct Meter {
    folders: Vec<PathBuf>,
    /// In seconds since 1970. Files that have not changed since then aren't the command's.
    since: i64,
    leader: i32,
}

impl Meter {
    pub fn start(folders: Vec<PathBuf>, leader: i32) -> Self {
        Self { folders, since: jiff::Timestamp::now().as_second() - 1, leader }
    }

    /// Resolves once the command is over the limit. Counting takes at most a tenth of the time.
    pub async fn passes(&self, limit: u64) {
        let mut pause = SHORTEST_PAUSE;
        loop {
            tokio::time::sleep(pause).await;
            let started = Instant::now();
            if self.bytes().await > limit {
                return;
            }
            pause = SHORTEST_PAUSE.max(started.elapsed() * 10);
        }
    }

    pub async fn bytes(&self) -> u64 {
        let meter = self.clone();
        tokio::task::spawn_blocking(move || meter.count()).await.unwrap_or_default()
    }

    fn count(&self) -> u64 {
        let (mut seen, mut bytes) = (HashSet::new(), 0);
        let mut add = |file: &Metadata| {
            if file.ctime() >= self.since && seen.insert((file.dev(), file.ino())) {
                bytes += file.blocks() * 512;
            }
        };
        let entries = |folder: PathBuf| std::fs::read_dir(folder).into_iter().flatten().flatten();
        let mut folders = self.folders.clone();
        while let Some(folder) = folders.pop() {
            for (path, found) in entries(folder).filter_map(|entry| Some((entry.path(), entry.metadata().ok()?))) {
                add(&found);
                folders.extend(found.is_dir().then_some(path));
            }
        }
        // A file that is open and has no name, on a disk or in memory.
        let open =
            super::watch::processes(self.leader).into_iter().flat_map(|id| entries(format!("/proc/{id}/fd").into()));
        open.filter_map(|entry| entry.path().metadata().ok())
            .filter(|file| file.nlink() == 0)
            .for_each(|file| add(&file));
        bytes
    }
}
