//! The threads on which a run's agents read and search its repository.
//!
//! Tokio's blocking pool starts a thread whenever none is idle, and each thread has its own heap and git handle. So
//! many agents that read at once would need far more memory there.

use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use rayon::{ThreadPool, ThreadPoolBuilder};
use remit_core::types::lock;
use tokio::sync::oneshot;

use super::Workspace;

/// A read may wait for the disk, so even two cores can keep four threads busy.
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
        self.run_on(&self.readers, read).await
    }

    /// Runs an agent's search when its turn comes. A search can take seconds, so reads don't queue behind it.
    pub async fn search_in_turn<T: Send + 'static>(
        self: &Arc<Self>,
        search: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.run_on(&self.searchers, search).await
    }

    async fn run_on<T: Send + 'static>(
        self: &Arc<Self>,
        threads: &ReaderThreads,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let workspace = self.clone();
        let (reply, result) = oneshot::channel();
        threads.spawn(move || {
            // The agent may have been stopped while it waited.
            if !reply.is_closed() {
                reply.send(work(&workspace)).ok();
            }
        })?;
        result.await.context("a thread that read the repository failed")?
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;
    use std::pin::Pin;
    use std::sync::mpsc::{self, RecvError};
    use std::task::{self, Waker};
    use std::time::Duration;

    use super::*;

    /// These reads never touch the repository, so it need not exist.
    fn workspace() -> Arc<Workspace> {
        Arc::new(Workspace::open(Path::new("unused")))
    }

    /// Polls a read once, which puts it in the queue.
    fn queue<F: Future>(read: F) -> Pin<Box<F>> {
        let mut read = Box::pin(read);
        assert!(read.as_mut().poll(&mut task::Context::from_waker(Waker::noop())).is_pending());
        read
    }

    #[tokio::test]
    async fn a_panic_fails_only_its_own_read() {
        let workspace = workspace();
        for _ in 0..=THREADS {
            let error = workspace.read_in_turn::<()>(|_| panic!("a bug in a read")).await.unwrap_err();
            assert_eq!(error.to_string(), "a thread that read the repository failed");
        }
        assert_eq!(workspace.read_in_turn(|_| Ok(7)).await.unwrap(), 7);
    }

    #[tokio::test]
    async fn a_read_does_not_wait_for_slow_searches() {
        let workspace = workspace();
        let mut slow_searches = Vec::new();
        for _ in 0..THREADS {
            let (finish, may_finish) = mpsc::channel::<()>();
            slow_searches.push((queue(workspace.search_in_turn(move |_| Ok(may_finish.recv()?))), finish));
        }
        // The limit only keeps a broken test from hanging.
        let read = tokio::time::timeout(Duration::from_secs(60), workspace.read_in_turn(|_| Ok(7)));
        assert_eq!(read.await.unwrap().unwrap(), 7);
    }

    #[test]
    fn a_read_is_skipped_if_its_agent_stops_while_it_waits() {
        let workspace = workspace();
        let (started, all_started) = mpsc::channel();
        let mut slow_reads = Vec::new();
        for _ in 0..THREADS {
            let started = started.clone();
            let (finish, may_finish) = mpsc::channel::<()>();
            let read = queue(workspace.read_in_turn(move |_| {
                started.send(())?;
                Ok(may_finish.recv()?)
            }));
            slow_reads.push((read, finish));
        }
        assert_eq!(all_started.iter().take(THREADS).count(), THREADS);

        let (ran, has_run) = mpsc::channel();
        let waiting = queue(workspace.read_in_turn(move |_| Ok(ran.send(())?)));
        drop(waiting);
        drop(slow_reads);
        assert_eq!(has_run.recv(), Err(RecvError));
    }
}
