//! Records how a worker's turn ended, and tells the remote and the forge.

use anyhow::{Context, Result};
use remit_core::summary::RunStatus;
use remit_store::blocking;
use remit_store::journal::{Reader, Select};
use remit_store::storage::StorageFault;

use super::Turn;
use crate::backend::Phase;
use crate::database::now;
use crate::forge;
use crate::ticket::Fault;

/// How a worker's turn ended. If the journal has an outcome, that counts instead of `status`.
pub struct Stop {
    pub status: RunStatus,
    pub fault: Option<Fault>,
    /// See [`Ticket::seen`](crate::ticket::Ticket::seen). `None` is all that the journal has.
    pub seen: Option<u64>,
}

impl Stop {
    pub fn new(status: RunStatus) -> Self {
        Self { status, fault: None, seen: None }
    }

    pub fn paused_by(error: &anyhow::Error) -> Self {
        Self { fault: Some(error.into()), ..Self::new(RunStatus::Waiting) }
    }

    pub fn refused_for(error: &anyhow::Error) -> Self {
        Self { fault: Some(error.into()), ..Self::new(RunStatus::Refused) }
    }
}

impl Turn {
    /// The forge is told first, so that whoever sees that a run has ended also finds its pull request.
    pub(super) async fn record(&self, stop: &Stop) -> Result<()> {
        let Self { backend, run, .. } = self;
        let repo = self.repo.as_deref().filter(|repo| repo.origin.is_some());
        // A worker that is stopping leaves the delivery to a server, or to its own next start.
        let delivering = match repo.filter(|_| stop.status != RunStatus::Queued) {
            Some(repo) => tokio::select! {
                lock = repo.lock_deliveries(backend) => Some((repo, lock?)),
                () = backend.reach(Phase::Stopping) => None,
            },
            None => None,
        };
        let mut ticket = backend.database.ticket(run)?.context("the ticket is gone")?;
        if ticket.turn != self.number {
            return Err(StorageFault::LockLost.into());
        }
        if ticket.status.is_final() {
            return Ok(());
        }
        (ticket.status, ticket.fault, ticket.takeovers) = (stop.status, stop.fault.clone(), 0);
        ticket.silent_turns.clear();
        match backend.journal(&ticket, Select::Notes) {
            Ok(Some(journal)) => {
                ticket.catch_up(&journal.header, &journal.history);
                if let Some(outcome) = &journal.history.outcome {
                    ticket.status = RunStatus::Ended(outcome.status);
                }
                let read_all =
                    || Reader::open(&journal.stored)?.read_after(ticket.seen, Select::Notes, usize::MAX, |_| Ok(()));
                ticket.seen = stop.seen.map_or_else(|| blocking(read_all), Ok)?;
            }
            Ok(None) => ticket.questions.clear(),
            Err(error) if error.is::<StorageFault>() => return Err(error),
            Err(error) => (ticket.status, ticket.fault) = (RunStatus::Waiting, Some(Fault::from(&error))),
        }
        match &delivering {
            _ if ticket.status == RunStatus::Queued => {}
            Some((repo, _)) => tokio::select! {
                () = forge::deliver(backend, repo, &mut ticket) => {}
                () = backend.reach(Phase::Stopping) => ticket.delivery.due = Some(now()),
            },
            // A fleet's server can do it even if this worker can't use the repository.
            None if repo.is_some() || backend.fleet.is_some() => ticket.delivery.due = Some(now()),
            None => {}
        }
        let status = ticket.status.name();
        self.update(|stored| *stored = ticket)?;
        tracing::info!(%run, status, "a worker is done with a run");
        Ok(())
    }
}
