//! The thread that commits records in groups, so that no agent waits for the disk.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, TrySendError, sync_channel};
use std::thread::JoinHandle;

use anyhow::Result;
use remit_core::journal::{Anchor, Entry, Record};
use remit_core::types::{Millis, Problem, problem};
use tokio::sync::{oneshot, watch};

use super::chain;
use crate::blocking;
use crate::storage::{RowWriter, StorageFault};

/// When this many jobs are queued, callers block until the disk catches up.
const MAX_QUEUED: usize = 4096;

/// The pause between two commits. Waking up for each record would cost more than writing it.
const COMMIT_INTERVAL: std::time::Duration = std::time::Duration::from_millis(1);

/// After a group of at least this many records, the writer skips its pause in order to keep up.
const BUSY_GROUP_RECORDS: usize = MAX_QUEUED / 4;

/// Called on the writer's thread with each group of records, once it is committed. Large results have been removed from
/// the calls.
pub type OnCommit = Box<dyn FnMut(Vec<Entry>) + Send>;

enum Job {
    Append(Vec<(Millis, Record)>),
    /// Syncs everything so far, and replies with the new anchor.
    Sync(oneshot::Sender<Anchor>),
    /// Replies once everything so far is committed, and the lock is known to be held.
    Flush(oneshot::Sender<()>),
    Stop,
}

/// A handle on the writer's thread. Dropping it waits for the queued records to be committed.
pub struct Writer {
    jobs: SyncSender<Job>,
    /// The error that stopped the thread, if there was one.
    error: watch::Receiver<Option<Arc<anyhow::Error>>>,
    thread: Option<JoinHandle<()>>,
}

impl Writer {
    pub fn start(rows: Box<dyn RowWriter>, last: Anchor, on_commit: OnCommit) -> Result<Self> {
        let (jobs, queue) = sync_channel(MAX_QUEUED);
        let (report_error, error) = watch::channel(None);
        let thread = std::thread::Builder::new().name("journal".into()).spawn(move || {
            // Nothing is written after an error, so the journal never has a gap.
            if let Err(error) = write_until_stopped(rows, last, on_commit, &queue) {
                report_error.send(Some(Arc::new(error))).ok();
            }
        })?;
        Ok(Self { jobs, error, thread: Some(thread) })
    }

    pub fn append(&self, records: Vec<(Millis, Record)>) {
        self.send(Job::Append(records));
    }

    /// Queues a job. If the thread has stopped, the job is dropped, and `broken` and `sync` report why.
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

    pub async fn flush(&self) -> Result<()> {
        let (done, flushed) = oneshot::channel();
        self.send(Job::Flush(done));
        match flushed.await {
            Ok(()) => Ok(()),
            Err(_) => Err(self.broken().await),
        }
    }

    pub async fn broken(&self) -> anyhow::Error {
        let error = self.error.clone().wait_for(Option::is_some).await.ok().and_then(|error| error.clone());
        if let Some(fault) = error.as_ref().and_then(|error| error.downcast_ref::<StorageFault>()) {
            return anyhow::Error::from(fault.clone()).context(Problem {
                message: "the journal can't be written".into(),
                hint: "unless another process has the run, go on with `remit resume` once the database is back".into(),
            });
        }
        let cause = error.map_or("its writer has stopped".to_owned(), |error| format!("{error:#}"));
        problem(
            format!("the journal can't be written: {cause}"),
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

fn write_until_stopped(
    mut rows: Box<dyn RowWriter>,
    mut last: Anchor,
    mut on_commit: OnCommit,
    queue: &Receiver<Job>,
) -> Result<()> {
    while let Ok(first) = queue.recv() {
        let mut records = Vec::new();
        let mut syncs = Vec::new();
        let mut flushes = Vec::new();
        let mut stop = false;
        for job in std::iter::once(first).chain(queue.try_iter().take(MAX_QUEUED)) {
            match job {
                Job::Append(more) => records.extend(more),
                Job::Sync(done) => syncs.push(done),
                Job::Flush(done) => flushes.push(done),
                Job::Stop => stop = true,
            }
        }
        let can_pause = syncs.is_empty() && records.len() < BUSY_GROUP_RECORDS;
        let mut encoded = Vec::with_capacity(records.len());
        let mut entries = Vec::with_capacity(records.len());
        for (at, mut record) in records {
            encoded.push(chain::encode(&mut last, at, &mut record)?);
            entries.push(Entry { seq: last.seq, at, record });
        }
        if !entries.is_empty() {
            rows.append(&encoded)?;
            on_commit(entries);
        } else if !flushes.is_empty() {
            rows.check_lock()?;
        }
        for done in flushes {
            done.send(()).ok();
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
        if can_pause {
            std::thread::sleep(COMMIT_INTERVAL);
        }
    }
    Ok(())
}
