//! The thread that commits records in groups, so that no agent waits for the disk.

use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread::JoinHandle;

use anyhow::Result;
use remit_core::journal::{Anchor, Record};
use remit_core::types::{Millis, problem};
use tokio::sync::{oneshot, watch};

use super::store::Store;

/// Beyond this many, those who append wait for the disk after all.
const MAX_QUEUED: usize = 4096;

/// Between two commits. Waking for each record would cost more than writing it.
const GATHERING: std::time::Duration = std::time::Duration::from_millis(1);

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
    pub fn start(store: Store) -> Result<Self> {
        let (jobs, queue) = sync_channel(MAX_QUEUED);
        let (report, fault) = watch::channel(None);
        // After a fault nothing more is written, so the journal stays a true prefix of the run.
        let work = move || drop(report.send(write(store, &queue).err().map(|error| format!("{error:#}"))));
        Ok(Self { jobs, fault, thread: Some(std::thread::Builder::new().name("journal".into()).spawn(work)?) })
    }

    pub fn append(&self, records: Vec<(Millis, Record)>) {
        // A stopped writer is reported by `broken` and `sync`.
        self.jobs.send(Job::Append(records)).ok();
    }

    pub async fn sync(&self) -> Result<Anchor> {
        let (done, anchor) = oneshot::channel();
        self.jobs.send(Job::Sync(done)).ok();
        match anchor.await {
            Ok(anchor) => Ok(anchor),
            Err(_) => Err(self.broken().await),
        }
    }

    pub async fn broken(&self) -> anyhow::Error {
        let fault = self.fault.clone().wait_for(Option::is_some).await.ok().and_then(|fault| fault.clone());
        problem(
            format!("the journal can't be written: {}", fault.as_deref().unwrap_or("its writer has stopped")),
            "free some space or mend the disk, then go on with `remit resume last`",
        )
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.jobs.send(Job::Stop).ok();
        self.thread.take().map(JoinHandle::join);
    }
}

fn write(mut store: Store, queue: &Receiver<Job>) -> Result<()> {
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
        store.append(records)?;
        if !syncs.is_empty() {
            let anchor = store.sync()?;
            for done in syncs {
                done.send(anchor).ok();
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
