//! A server's side: signals the workflows of the tickets in the outbox, and runs those workflows.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result};
use remit_server::fleet::Fleet;
use temporalio_client::WorkflowStartOptions;
use temporalio_sdk::WorkerOptions;
use tokio::task::JoinSet;

use super::Temporal;
use super::poller::{Poller, version};
use super::workflow::{TASK_QUEUE, TicketWorkflow, Wake};
use crate::postgres::{Postgres, Signal};

/// How often the outbox is read, if nothing has been announced.
const POLL_INTERVAL: Duration = Duration::from_secs(1);
const RETRY_DELAY: Duration = Duration::from_secs(2);
/// How often the server looks for task queues that have tickets and no worker.
const CHECK_INTERVAL: Duration = Duration::from_secs(30);

pub struct Dispatcher {
    poller: Poller,
    /// These end when the dispatcher is dropped.
    _background: JoinSet<()>,
}

impl Dispatcher {
    /// `task_queues` has one for each repository that the server has started to serve.
    pub async fn start(
        temporal: &Temporal,
        store: &Postgres,
        task_queues: &BTreeMap<String, String>,
        takeover_after: Duration,
    ) -> Result<Self> {
        store.route(task_queues)?;
        // A history is a dozen events. With none cached, no ticket waits for a server that has gone.
        let options = || {
            let options = WorkerOptions::new(TASK_QUEUE).register_workflow::<TicketWorkflow>()?;
            Ok(options.deployment_options(version()).max_cached_workflows(0).build())
        };
        let poller = Poller::start(temporal, options).await?;
        let mut background = JoinSet::new();
        background.spawn(keep_signalling(temporal.clone(), store.clone(), takeover_after));
        background.spawn(warn_of_idle_queues(temporal.clone(), store.clone()));
        background.spawn(store.clone().keep_removing_old_copies());
        Ok(Self { poller, _background: background })
    }

    /// Waits for a fault that the server can't go on after.
    pub async fn failure(&mut self) -> anyhow::Error {
        self.poller.failure().await
    }

    pub async fn stop(self) {
        self.poller.finish().await;
    }
}

async fn keep_signalling(temporal: Temporal, store: Postgres, takeover_after: Duration) {
    loop {
        let mut announcements = store.announcements();
        match empty_outbox(&temporal, &store, takeover_after).await {
            Ok(()) => drop(tokio::time::timeout(POLL_INTERVAL, announcements.recv()).await),
            Err(error) => {
                tracing::warn!("tickets are waiting to be handed out: {error:#}");
                tokio::time::sleep(RETRY_DELAY).await;
            }
        }
    }
}

async fn empty_outbox(temporal: &Temporal, store: &Postgres, takeover_after: Duration) -> Result<()> {
    loop {
        let signals = store.unsent_signals()?;
        if signals.is_empty() {
            return Ok(());
        }
        for signal in signals {
            let sent = send(temporal, &signal, takeover_after).await;
            sent.with_context(|| format!("can't signal Temporal at {}", temporal.name))?;
            store.mark_as_sent(&signal)?;
        }
    }
}

/// Signals a ticket's workflow, and starts it if it isn't running. Its id is the run's.
async fn send(temporal: &Temporal, signal: &Signal, takeover_after: Duration) -> Result<()> {
    let wake = Wake {
        id: signal.id.clone(),
        run: signal.run.clone(),
        task_queue: signal.task_queue.clone(),
        takeover_millis: takeover_after.as_millis().try_into()?,
    };
    let options = WorkflowStartOptions::new(TASK_QUEUE, &signal.run).build();
    let client = &temporal.client;
    client.signal_with_start_workflow(TicketWorkflow::run, wake.clone(), TicketWorkflow::wake, wake, options).await?;
    Ok(())
}

async fn warn_of_idle_queues(temporal: Temporal, store: Postgres) {
    loop {
        tokio::time::sleep(CHECK_INTERVAL).await;
        for queue in store.task_queues_in_demand().unwrap_or_default() {
            if temporal.has_workers(&queue).await.is_ok_and(|has_workers| !has_workers) {
                tracing::warn!(
                    "tickets wait on the task queue `{queue}`, whose workers are all busy, or which has none; `remit worker --task-queue {queue}` starts one"
                );
            }
        }
    }
}
