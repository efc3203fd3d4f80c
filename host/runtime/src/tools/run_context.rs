//! What all of a run's agents share.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use anyhow::Result;
use futures_util::future::BoxFuture;
use remit_core::journal::Header;
use remit_core::ledger::{LedgerReply, Request};
use remit_core::team::Team;
use remit_core::types::{AgentId, Digest, RunSecret};
use remit_services::Services;
use remit_store::journal::Journal;
use remit_store::workspace::Workspace;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;

use crate::gate::{Checker, Gate};

/// The ledger's reply, and the size of its record.
pub type Answered = (LedgerReply, usize);

/// A call that concerns the team, on its way to the ledger.
pub struct LedgerRequest {
    pub agent: AgentId,
    pub request: Request,
    pub args: Digest,
    pub reply: oneshot::Sender<Answered>,
}

/// An error that is no role's doing, and that only a person can fix.
pub struct Pause {
    pub error: anyhow::Error,
    /// Whether a run that has spent no tokens fails instead, as it has nothing to come back to.
    pub ends_an_unpaid_run: bool,
}

pub struct RunContext {
    pub header: Arc<Header>,
    pub team: Arc<Team>,
    pub workspace: Arc<Workspace>,
    pub journal: Journal,
    pub checker: Arc<Checker>,
    pub gate: Gate,
    pub services: Services,
    /// The files that each working agent has read.
    pub files_read: Mutex<HashMap<AgentId, BTreeSet<String>>>,
    pub(super) requests: mpsc::UnboundedSender<LedgerRequest>,
    pauses: mpsc::UnboundedSender<Pause>,
}

/// What a run's agents send to whoever drives the run.
pub struct RunSignals {
    pub requests: mpsc::UnboundedReceiver<LedgerRequest>,
    pub pauses: mpsc::UnboundedReceiver<Pause>,
}

impl RunContext {
    pub fn new(header: Header, journal: Journal, checker: Checker, services: Services) -> (Arc<Self>, RunSignals) {
        let (request_sender, requests) = mpsc::unbounded_channel();
        let (pause_sender, pauses) = mpsc::unbounded_channel();
        let header = Arc::new(header);
        let checker = Arc::new(checker);
        let context = Self {
            team: checker.team.clone(),
            workspace: checker.workspace.clone(),
            gate: Gate::new(checker.clone(), header.clone(), journal.clone()),
            files_read: Mutex::default(),
            requests: request_sender,
            pauses: pause_sender,
            header,
            journal,
            checker,
            services,
        };
        (Arc::new(context), RunSignals { requests, pauses })
    }

    pub fn secret(&self) -> &RunSecret {
        &self.header.info.secret
    }

    /// Pauses the run, and never returns. The call that met the error is not recorded, so a resumed agent makes it again.
    pub async fn pause<T>(&self, error: anyhow::Error) -> T {
        self.send_pause(Pause { error, ends_an_unpaid_run: false }).await
    }

    /// As [`Self::pause`], for an error of a model's server.
    pub(super) async fn pause_for_model<T>(&self, error: anyhow::Error) -> T {
        self.send_pause(Pause { error, ends_an_unpaid_run: true }).await
    }

    async fn send_pause<T>(&self, pause: Pause) -> T {
        // With no receiver, the run is stopping already.
        self.pauses.send(pause).ok();
        std::future::pending().await
    }

    /// Does slow work, such as running checks, in a task of its own, as an agent's stack is small. The task ends if
    /// its caller does. An error pauses the run.
    pub async fn in_own_task<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl for<'a> FnOnce(&'a Self) -> BoxFuture<'a, Result<T>> + Send + 'static,
    ) -> T {
        let run = self.clone();
        let mut task = JoinSet::new();
        task.spawn(async move { work(&run).await });
        let error = match task.join_next().await {
            Some(Ok(Ok(done))) => return done,
            Some(Ok(Err(error))) => error,
            Some(Err(panic)) => anyhow::Error::from(panic).context("Remit has a bug"),
            None => anyhow::anyhow!("a task of the host's has gone"),
        };
        self.pause(error).await
    }
}
