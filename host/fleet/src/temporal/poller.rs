//! Polls one of Temporal's task queues, on a thread of its own.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use remit_core::types::Problem;
use temporalio_common::worker::WorkerDeploymentOptions;
use temporalio_sdk::{Runtime, Worker, WorkerOptions};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use super::Temporal;

/// How long a poller that has nothing left to do waits for Temporal to hear so.
const GOODBYE_TIME: Duration = Duration::from_secs(5);

pub struct Poller {
    shut_down: Box<dyn Fn() + Send + Sync>,
    /// `None` once it has ended.
    thread: Option<JoinHandle<Result<()>>>,
    name: String,
}

/// By default, Temporal would read the whole executable to make up a version.
pub fn version() -> WorkerDeploymentOptions {
    WorkerDeploymentOptions::from_build_id(env!("CARGO_PKG_VERSION").to_owned())
}

impl Poller {
    pub async fn start(
        temporal: &Temporal,
        options: impl FnOnce() -> Result<WorkerOptions> + Send + 'static,
    ) -> Result<Self> {
        let (started, has_started) = oneshot::channel();
        let (client, handle) = (temporal.client.clone(), tokio::runtime::Handle::current());
        // Temporal's worker can't move between threads.
        let thread = tokio::task::spawn_blocking(move || {
            handle.block_on(async {
                let runtime = Runtime::from_current_tokio(Default::default())?;
                let mut worker = Worker::new(&runtime, client, options()?)?;
                started.send(Box::new(worker.shutdown_handle())).ok();
                Ok(worker.run().await?)
            })
        });
        match has_started.await {
            Ok(shut_down) => Ok(Self { shut_down, thread: Some(thread), name: temporal.name.clone() }),
            Err(_) => Err(thread.await?.err().context("it stopped at once")?).context("can't start Temporal's worker"),
        }
    }

    /// Waits for a fault that Temporal's client doesn't try again after, such as a key that has been revoked.
    pub async fn failure(&mut self) -> anyhow::Error {
        let Some(thread) = &mut self.thread else { return std::future::pending().await };
        let ended = thread.await;
        self.thread = None;
        let error = ended.map_err(anyhow::Error::from).flatten().err().unwrap_or_else(|| anyhow!("it has stopped"));
        error.context(Problem {
            message: format!("can't go on with Temporal at {}", self.name),
            hint: "check that the namespace and the credentials are still good, then start this again".into(),
        })
    }

    /// Takes no more tasks. Those under way go on.
    pub fn stop_polling(&self) {
        (self.shut_down)();
    }

    pub async fn finish(self) {
        self.stop_polling();
        if let Some(thread) = self.thread {
            tokio::time::timeout(GOODBYE_TIME, thread).await.ok();
        }
    }
}
