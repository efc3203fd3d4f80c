//! What a server and a worker both have: the runs, their tickets, and a way to say that one has changed.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::Result;
use remit_core::history::History;
use remit_core::journal::Header;
use remit_core::types::RunId;
use remit_runtime::Host;
use remit_store::blocking;
use remit_store::journal::{Reader, Select};
use remit_store::storage::RunRef;
use tokio::sync::{Notify, broadcast, watch};

use crate::database::Database;
use crate::fleet::Fleet;
use crate::ticket::Ticket;

pub struct Backend {
    pub host: Host,
    pub database: Database,
    /// `None` for a server that is one process.
    pub fleet: Option<Arc<dyn Fleet>>,
    pub phase: watch::Sender<Phase>,
    /// Names each run in which something has just happened.
    pub changes: broadcast::Sender<RunId>,
    pub ticket_queued: Notify,
    revision: AtomicU64,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Phase {
    Serving,
    /// No run is started, and those under way go on.
    Draining,
    /// The runs under way are put back in the queue.
    Stopping,
}

/// A run's journal, as it was read at one moment.
pub struct Journal {
    pub stored: RunRef,
    pub header: Header,
    pub history: History,
}

impl Backend {
    pub fn new(host: Host, fleet: Option<Arc<dyn Fleet>>) -> Result<Arc<Self>> {
        Ok(Arc::new(Self {
            database: Database::open(host.home(), fleet.clone())?,
            host,
            fleet,
            phase: watch::Sender::new(Phase::Serving),
            changes: broadcast::Sender::new(1024),
            ticket_queued: Notify::new(),
            // So that no two servers, nor one before and after a restart, give the same number.
            revision: AtomicU64::new(fastrand::u64(..)),
        }))
    }

    pub fn phase(&self) -> Phase {
        *self.phase.borrow()
    }

    /// Waits until the server has come at least this far.
    pub async fn reach(&self, phase: Phase) {
        self.phase.subscribe().wait_for(|now| *now >= phase).await.ok();
    }

    /// A number that changes whenever any ticket may have.
    pub fn revision(&self) -> u64 {
        self.revision.load(Ordering::Relaxed)
    }

    pub fn raise_revision(&self) {
        self.revision.fetch_add(1, Ordering::Relaxed);
    }

    /// See [`Fleet::lock`]. With no fleet there is no other process, and nothing is locked.
    pub async fn lock_in_fleet(&self, name: &str) -> Result<Option<Box<dyn Send + Sync>>> {
        match &self.fleet {
            Some(fleet) => fleet.lock(name).await.map(Some),
            None => Ok(None),
        }
    }

    /// Whether a person has done something to a run since a worker last saw it. The run must be [stored](Self::stored).
    pub async fn has_news(&self, ticket: &Ticket) -> Result<bool> {
        Ok(!self.host.open(ticket.run.as_str()).await?.events_so_far(ticket.seen)?.is_empty())
    }

    /// Changes a ticket, and tells whoever follows it.
    pub fn update<T>(&self, run: &RunId, change: impl FnOnce(&mut Ticket) -> T) -> Result<T> {
        let result = self.database.update(run, change)?;
        self.raise_revision();
        self.announce(run);
        Ok(result)
    }

    pub fn announce(&self, run: &RunId) {
        self.changes.send(run.clone()).ok();
        if let Some(fleet) = &self.fleet {
            fleet.announce(run);
        }
    }

    /// The run, if it has begun and has not been removed. One whose creation is under way or was cut short has not begun.
    pub fn stored(&self, run: &RunId) -> Result<Option<RunRef>> {
        blocking(|| {
            let is_half_made = |stored: &RunRef| match stored.journal().and_then(|journal| journal.anchor()) {
                Ok(anchor) => anchor.is_none(),
                Err(_) => false,
            };
            Ok(self.host.storage().run(run)?.filter(|stored| !is_half_made(stored)))
        })
    }

    /// The outcome names the branch as the remote has it.
    pub fn journal(&self, ticket: &Ticket, select: Select) -> Result<Option<Journal>> {
        let run = &ticket.run;
        let Some(stored) = self.stored(run)? else { return Ok(None) };
        match blocking(|| Reader::open(&stored)?.history(select)) {
            Ok((header, mut history)) => {
                let published = history.outcome.as_mut().and_then(|outcome| outcome.published.as_mut());
                if let Some((published, target)) = published.zip(ticket.target.as_ref()) {
                    (published.branch, published.new_branch_because) = (target.branch.clone(), None);
                }
                Ok(Some(Journal { stored, header, history }))
            }
            // A run that is refused is removed.
            Err(_) if self.stored(run)?.is_none() => Ok(None),
            Err(error) => Err(error),
        }
    }
}
