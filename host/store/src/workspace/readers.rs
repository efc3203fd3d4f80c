//! The few threads on which a run's agents read its repository.
//!
//! Tokio's blocking pool starts a thread whenever none is idle, and each thread has its own heap and git handle. So
//! many agents that read at once would need far more memory there.

use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use rayon::{ThreadPool, ThreadPoolBuilder};
use remit_core::types::lock;
use tokio::sync::oneshot;

use super::Workspace;

/// More than a small machine has cores, as a read may wait for the disk.
const THREADS: usize = 4;

/// The threads are started by the first read, and end with their workspace.
#[derive(Default)]
pub(super) struct ReaderThreads(Mutex<Option<ThreadPool>>);

impl ReaderThreads {
    fn spawn(&self, work: impl FnOnce() + Send + 'static) -> Result<()> {
        let mut started = lock(&self.0);
        let pool = match started.take() {
            Some(pool) => pool,
            None => ThreadPoolBuilder::new()
                .num_threads(THREADS)
                .thread_name(|_| "reader".into())
                // With no handler, a panic would abort the process, and so every other run.
                .panic_handler(drop)
                .build()
                .context("can't start the threads that read the repository")?,
        };
        started.insert(pool).spawn(work);
        Ok(())
    }
}

impl Workspace {
    /// Runs an agent's read on one of the reader threads, when its turn comes.
    pub async fn read_in_turn<T: Send + 'static>(
        self: &Arc<Self>,
        read: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let workspace = self.clone();
        let (reply, result) = oneshot::channel();
        self.readers.spawn(move || {
            // The agent may have been stopped while it waited.
            if !reply.is_closed() {
                reply.send(read(&workspace)).ok();
            }
        })?;
        result.await.context("a thread that read the repository failed")?
    }
}
