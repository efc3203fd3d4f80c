//! A worker's side: each activity is one turn at one ticket.

use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result, anyhow};
use remit_core::types::RunId;
use remit_server::Worker;
use temporalio_macros::activities;
use temporalio_sdk::WorkerOptions;
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::Temporal;
use super::poller::{Poller, version};
use crate::Postgres;

/// How many heartbeats are sent in the time after which a turn would be taken over.
const HEARTBEATS: u32 = 5;
const SHORTEST_HEARTBEAT_INTERVAL: Duration = Duration::from_millis(200);
/// How long the turns have to put their tickets back, once they have been told to stop.
const STOP_TIME: Duration = Duration::from_secs(30);

pub struct Activities {
    worker: Arc<Worker>,
    /// Each turn holds a receiver of this while it lasts.
    turns: watch::Sender<()>,
}

#[activities]
impl Activities {
    /// Returns whether the ticket has ended.
    #[activity(name = "remit.turn")]
    pub async fn take_turn(self: Arc<Self>, context: ActivityContext, run: String) -> Result<bool, ActivityError> {
        let _under_way = self.turns.subscribe();
        let mut heartbeats = JoinSet::new();
        heartbeats.spawn(send_heartbeats(context.clone()));
        self.try_turn(&context, &run).await.map_err(|error| {
            tracing::warn!(run, "this worker lets go of a ticket, which another takes or has taken: {error:#}");
            // The cause may quote anything, so it stays out of Temporal's history.
            anyhow!("the worker gave the ticket up; its log says why").into()
        })
    }
}

impl Activities {
    async fn try_turn(&self, context: &ActivityContext, run: &str) -> Result<bool> {
        let run: RunId = run.parse().map_err(anyhow::Error::msg)?;
        // Temporal's own clock orders the turns, so the workers' clocks need not agree.
        let handed_out = context.info().started_time.context("Temporal didn't say when the turn began")?;
        let number = handed_out.duration_since(UNIX_EPOCH)?.as_micros().try_into()?;
        // A cancellation is not heeded. Temporal's client makes one up when Temporal is away, and the epoch is what stops a
        // worker that has really been replaced.
        self.worker.take_turn(&run, number).await
    }
}

async fn send_heartbeats(context: ActivityContext) {
    let interval = (context.info().heartbeat_timeout.unwrap_or_default() / HEARTBEATS).max(SHORTEST_HEARTBEAT_INTERVAL);
    loop {
        tokio::time::sleep(interval).await;
        context.record_heartbeat(()).await.ok();
    }
}

/// Takes turns from one task queue, until it is drained.
pub struct WorkerTask {
    worker: Arc<Worker>,
    turns: watch::Sender<()>,
    poller: Poller,
    /// It ends when this is dropped.
    _sweeping: JoinSet<()>,
}

impl WorkerTask {
    /// `slots` is how many runs are driven at once.
    pub async fn start(
        temporal: &Temporal,
        store: &Postgres,
        worker: Worker,
        task_queue: &str,
        slots: usize,
    ) -> Result<Self> {
        let (worker, turns) = (Arc::new(worker), watch::Sender::new(()));
        let (activities, task_queue) =
            (Activities { worker: worker.clone(), turns: turns.clone() }, task_queue.to_owned());
        let options = move || {
            let fixed = FixedSizeSlotSupplier::new;
            let tuner = TunerHolder::builder()
                .activity_task_slot_supplier(fixed(slots))
                .workflow_task_slot_supplier(fixed(2))
                .local_activity_task_slot_supplier(fixed(1))
                .nexus_task_slot_supplier(fixed(1));
            Ok(WorkerOptions::new(task_queue)
                .register_activities(activities)
                .deployment_options(version())
                .tuner(tuner.build())
                .max_heartbeat_throttle_interval(SHORTEST_HEARTBEAT_INTERVAL)
                .build())
        };
        let mut sweeping = JoinSet::new();
        sweeping.spawn(store.clone().keep_removing_old_copies());
        Ok(Self { worker, turns, poller: Poller::start(temporal, options).await?, _sweeping: sweeping })
    }

    /// Waits for a fault that the worker can't go on after.
    pub async fn failure(&mut self) -> anyhow::Error {
        self.poller.failure().await
    }

    /// Takes no more tickets, and waits for those under way until `give_up` is ready. The rest then go back in the queue.
    pub async fn drain(self, give_up: impl Future<Output = ()>) {
        self.poller.stop_polling();
        self.worker.drain();
        tokio::select! {
            () = self.turns.closed() => {}
            () = give_up => {}
        }
        self.worker.stop();
        tokio::time::timeout(STOP_TIME, self.turns.closed()).await.ok();
        self.poller.finish().await;
    }
}
