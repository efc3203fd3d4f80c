//! The state that all of a run's agents share, and their channels to the scheduler.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, OnceLock, Weak};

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

use crate::Host;
use crate::documents::Documents;
use crate::gate::{Checker, Gate};
use crate::scheduler::SharedDriver;

/// The ledger's reply to a request, with its size.
pub struct SizedReply {
    pub reply: LedgerReply,
    /// The size of the reply in the journal, which counts against the agent's limit.
    pub journaled_bytes: usize,
}

/// An agent's request, on its way to the ledger.
pub struct LedgerRequest {
    pub agent: AgentId,
    pub request: Request,
    /// The digest of `request`, which is journaled with the reply.
    pub args: Digest,
    pub reply: oneshot::Sender<SizedReply>,
}

/// A request to pause the run, because of an error that no role caused and that only a person can fix.
pub struct Pause {
    pub error: anyhow::Error,
    /// Whether to fail the run instead if it has spent no tokens, as it then has no work worth resuming.
    pub fail_if_nothing_spent: bool,
}

/// Everything that the tools need from the run.
pub struct RunContext {
    pub header: Arc<Header>,
    pub team: Arc<Team>,
    pub workspace: Arc<Workspace>,
    pub journal: Journal,
    pub checker: Arc<Checker>,
    pub gate: Gate,
    pub services: Services,
    pub documents: Arc<Documents>,
    /// The files that each working agent has read.
    pub files_read: Mutex<HashMap<AgentId, BTreeSet<String>>>,
    /// It is set once the run is being driven. A replay has none.
    pub driver: OnceLock<Weak<SharedDriver>>,
    requests: mpsc::UnboundedSender<LedgerRequest>,
    pauses: mpsc::UnboundedSender<Pause>,
}

/// The scheduler's ends of the channels in [`RunContext`].
pub struct RunSignals {
    pub requests: mpsc::UnboundedReceiver<LedgerRequest>,
    pub pauses: mpsc::UnboundedReceiver<Pause>,
}

impl Drop for RunContext {
    fn drop(&mut self) {
        self.documents.stop();
    }
}

impl RunContext {
    pub fn new(
        host: &Host,
        header: Header,
        journal: Journal,
        checker: Checker,
        services: Services,
    ) -> (Arc<Self>, RunSignals) {
        let (request_sender, requests) = mpsc::unbounded_channel();
        let (pause_sender, pauses) = mpsc::unbounded_channel();
        let header = Arc::new(header);
        let checker = Arc::new(checker);
        let context = Self {
            team: checker.team.clone(),
            workspace: checker.workspace.clone(),
            gate: Gate::new(checker.clone(), header.clone(), journal.clone()),
            documents: Arc::new(Documents::new(host, header.clone(), &checker.team, checker.workspace.clone())),
            files_read: Mutex::default(),
            driver: OnceLock::new(),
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

    /// Applies a request on the caller's stack if that is allowed and the ledger is free, and otherwise queues it.
    pub(super) fn send(&self, request: LedgerRequest, may_apply: bool) {
        let left = match self.driver.get().filter(|_| may_apply).and_then(Weak::upgrade) {
            Some(driver) => driver.try_apply(request),
            None => Some(request),
        };
        if let Some(request) = left {
            // If the receiver is gone, the run is stopping.
            self.requests.send(request).ok();
        }
    }

    /// Pauses the run, and never returns. The call that failed is not journaled, so a resumed agent makes it again.
    pub async fn pause<T>(&self, error: anyhow::Error) -> T {
        self.send_pause(Pause { error, fail_if_nothing_spent: false }).await
    }

    /// Like [`Self::pause`], for an error from a model's server. A run that has spent no tokens fails instead.
    pub(super) async fn pause_for_model<T>(&self, error: anyhow::Error) -> T {
        self.send_pause(Pause { error, fail_if_nothing_spent: true }).await
    }

    async fn send_pause<T>(&self, pause: Pause) -> T {
        // If the receiver is gone, the run is already stopping.
        self.pauses.send(pause).ok();
        std::future::pending().await
    }

    /// Does heavy work, such as running checks, in a separate Tokio task, because an agent's stack is small.
    ///
    /// The task is cancelled if this future is dropped. An error pauses the run.
    pub async fn spawn_and_wait<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl for<'a> FnOnce(&'a Self) -> BoxFuture<'a, Result<T>> + Send + 'static,
    ) -> T {
        let run = self.clone();
        let mut task = JoinSet::new();
        task.spawn(async move { work(&run).await });
        let error = match task.join_next().await {
            Some(Ok(Ok(value))) => return value,
            Some(Ok(Err(error))) => error,
            Some(Err(panic)) => anyhow::Error::from(panic).context("Remit has a bug"),
            None => anyhow::anyhow!("Remit has a bug: a background task disappeared without a result"),
        };
        self.pause(error).await
    }
}
