//! What the server's handlers and background tasks share.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::{Arc, Mutex};

use remit_core::summary::RunStatus;
use remit_core::types::{lock, text};
use tokio::sync::Notify;

use crate::backend::Backend;
use crate::http::{HttpError, RateLimiter, StatusCode};
use crate::repo::Repo;
use crate::settings::Settings;
use crate::ticket::Ticket;

pub type App = Arc<Shared>;

pub struct Shared {
    pub backend: Arc<Backend>,
    pub settings: Settings,
    pub repos: BTreeMap<String, Arc<Repo>>,
    /// The address at which people reach the server, with no slash at its end.
    pub url: String,
    pub webhook_secret: Option<String>,
    pub webhook_received: Notify,
    pub rate_limiter: RateLimiter,
    /// How many responses have had each status.
    pub responses: Mutex<BTreeMap<u16, u64>>,
}

impl Deref for Shared {
    type Target = Backend;

    fn deref(&self) -> &Backend {
        &self.backend
    }
}

impl Shared {
    pub fn repo(&self, name: &str) -> Result<&Arc<Repo>, HttpError> {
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

    pub fn count_response(&self, status: StatusCode) {
        *lock(&self.responses).entry(status.as_u16()).or_default() += 1;
    }
}
