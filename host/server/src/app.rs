//! What the server's handlers and background tasks share.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use remit_core::history::History;
use remit_core::journal::Header;
use remit_core::summary::RunStatus;
use remit_core::types::{RunId, lock, text};
use remit_runtime::Host;
use remit_store::blocking;
use remit_store::journal::{Reader, Select};
use remit_store::storage::RunRef;
use tokio::sync::{Notify, broadcast, watch};

use crate::database::Database;
use crate::http::{HttpError, RateLimiter, StatusCode};
use crate::repo::Repo;
use crate::settings::Settings;
use crate::ticket::Ticket;

pub type App = Arc<Shared>;

pub struct Shared {
    pub host: Host,
    pub database: Database,
    pub settings: Settings,
    pub repos: BTreeMap<String, Repo>,
    /// The address at which people reach the server, with no slash at its end.
    pub url: String,
    pub webhook_secret: Option<String>,
    pub phase: watch::Sender<Phase>,
    /// Names each run in which something has just happened.
    pub changes: broadcast::Sender<RunId>,
    pub ticket_queued: Notify,
    pub webhook_received: Notify,
    pub rate_limiter: RateLimiter,
    /// How many responses have had each status.
    pub responses: Mutex<BTreeMap<u16, u64>>,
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

impl Shared {
    pub fn phase(&self) -> Phase {
        *self.phase.borrow()
    }

    /// Waits until the server has come at least this far.
    pub async fn reach(&self, phase: Phase) {
        self.phase.subscribe().wait_for(|now| *now >= phase).await.ok();
    }

    pub fn page_of(&self, run: &RunId) -> String {
        remit_report::page_of_run(&self.url, run)
    }

    pub fn repo(&self, name: &str) -> Result<&Repo, HttpError> {
        self.repos.get(name).ok_or_else(|| {
            let message = format!("this server has no repository `{}`", text::one_line(name, 80));
            HttpError::new(StatusCode::NOT_FOUND, message, format!("it has {}", text::list(self.repos.keys())))
        })
    }

    /// The ticket that has this id. The home's other runs are not served.
    pub fn ticket(&self, run: &str) -> Result<Ticket, HttpError> {
        let found = run.parse().ok().map(|run| self.database.ticket(&run)).transpose()?.flatten();
        found.ok_or_else(|| {
            let message = format!("this server has no run `{}`", text::one_line(run, 80));
            HttpError::new(StatusCode::NOT_FOUND, message, format!("give its whole id; {}/runs lists them", self.url))
        })
    }

    /// Like [`Self::ticket`], for showing. A waiting run that a person has acted on is queued, even before it is woken.
    pub async fn ticket_to_show(&self, run: &str) -> Result<Ticket, HttpError> {
        let mut ticket = self.ticket(run)?;
        if ticket.status == RunStatus::Waiting
            && matches!(self.stored(&ticket.run), Ok(Some(_)))
            && self.has_news(&ticket).await.unwrap_or(false)
        {
            (ticket.status, ticket.fault) = (RunStatus::Queued, None);
        }
        Ok(ticket)
    }

    /// Whether a person has done something to a run since a worker last saw it. The run must be [stored](Self::stored).
    pub async fn has_news(&self, ticket: &Ticket) -> Result<bool> {
        Ok(!self.host.open(ticket.run.as_str()).await?.events_so_far(ticket.seen)?.is_empty())
    }

    /// Changes a ticket, and tells whoever follows it.
    pub fn update<T>(&self, run: &RunId, change: impl FnOnce(&mut Ticket) -> T) -> Result<T> {
        let result = self.database.update(run, change)?;
        self.announce(run);
        Ok(result)
    }

    pub fn announce(&self, run: &RunId) {
        self.changes.send(run.clone()).ok();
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

    pub fn count_response(&self, status: StatusCode) {
        *lock(&self.responses).entry(status.as_u16()).or_default() += 1;
    }
}
