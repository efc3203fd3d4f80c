//! The thread that commits records in groups, so that no agent waits for the disk.

use std::sync::mpsc::{Receiver, SyncSender, TrySendError, sync_channel};
use std::thread::JoinHandle;

use anyhow::Result;
use remit_core::journal::{Anchor, Entry, Record};
use remit_core::types::{Millis, problem};
use tokio::sync::{oneshot, watch};

use super::chain;
use crate::blocking;
use crate::storage::RowWriter;

/// Beyond this many, those who append wait for the disk after all.
const MAX_QUEUED: usize = 4096;

/// Between two commits. Waking for each record would cost more than writing it.
const GATHERING: std::time::Duration = std::time::Duration::from_millis(1);

/// Gets each group of records once it is committed, on the writer's thread. Calls lack their large results.
pub type OnCommit = Box<dyn FnMut(Vec<Entry>) + Send>;

enum Job {
    Append(Vec<(Millis, Record)>),
    Sync(oneshot::Sender<Anchor>),
    Stop,
}

pub struct Writer {
    jobs: SyncSender<Job>,
    fault: watch::Receiver<Option<String>>,
    thread: Option<JoinHandle<()>>,
}

impl Writer {
    pub fn start(rows: Box<dyn RowWriter>, last: Anchor, on_commit: OnCommit) -> Result<Self> {
        let (jobs, queue) = sync_channel(MAX_QUEUED);
        let (report, fault) = watch::channel(None);
        // After a fault nothing more is written, so the journal stays a true prefix of the run.
        let work =
            move || drop(report.send(write(rows, last, on_commit, &queue).err().map(|error| format!("{error:#}"))));
        Ok(Self { jobs, fault, thread: Some(std::thread::Builder::new().name("journal".into()).spawn(work)?) })
    }

    pub fn append(&self, records: Vec<(Millis, Record)>) {
        self.send(Job::Append(records));
    }

    /// A stopped writer is reported by `broken` and `sync`.
    fn send(&self, job: Job) {
        if let Err(TrySendError::Full(job)) = self.jobs.try_send(job) {
            blocking(|| self.jobs.send(job)).ok();
        }
    }

    pub async fn sync(&self) -> Result<Anchor> {
        let (done, anchor) = oneshot::channel();
        self.send(Job::Sync(done));
        match anchor.await {
            Ok(anchor) => Ok(anchor),
            Err(_) => Err(self.broken().await),
        }
    }

    pub async fn broken(&self) -> anyhow::Error {
        let fault = self.fault.clone().wait_for(Option::is_some).await.ok().and_then(|fault| fault.clone());
        problem(
            format!("the journal can't be written: {}", fault.as_deref().unwrap_or("its writer has stopped")),
            "free some space or make the home writable, then go on with `remit resume last`",
        )
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.send(Job::Stop);
        if let Some(thread) = self.thread.take() {
            blocking(|| thread.join()).ok();
        }
    }
}

fn write(mut rows: Box<dyn RowWriter>, mut last: Anchor, mut on_commit: OnCommit, queue: &Receiver<Job>) -> Result<()> {
    while let Ok(first) = queue.recv() {
        let (mut records, mut syncs, mut stop) = (Vec::new(), Vec::new(), false);
        for job in std::iter::once(first).chain(queue.try_iter().take(MAX_QUEUED)) {
            match job {
                Job::Append(more) => records.extend(more),
                Job::Sync(done) => syncs.push(done),
                Job::Stop => stop = true,
            }
        }
        let is_calm = syncs.is_empty() && records.len() < MAX_QUEUED / 4;
        let mut encoded = Vec::with_capacity(records.len());
        let mut entries = Vec::with_capacity(records.len());
        for (at, mut record) in records {
            encoded.push(chain::encode(&mut last, at, &mut record)?);
            entries.push(Entry { seq: last.seq, at, record });
        }
        if !entries.is_empty() {
            rows.append(&encoded)?;
            on_commit(entries);
        }
        if !syncs.is_empty() {
            rows.sync(last)?;
            for done in syncs {
                done.send(last).ok();
            }
        }
        if stop {
            break;
        }
        if is_calm {
            std::thread::sleep(GATHERING);
        }
    }
    Ok(())
}
