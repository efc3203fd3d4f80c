//! Drives the runs of tickets, in the server's own process or in a fleet's workers. A run that waits for a person holds no
//! worker.

mod drive;
mod embedded;
mod in_fleet;
mod record;
mod request;
mod wake;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
pub use embedded::{dispatch, recover};
pub use in_fleet::Worker;
use remit_core::types::RunId;
use remit_store::storage::StorageFault;
pub use wake::{wake, watch_waiting_runs};

use crate::backend::Backend;
use crate::repo::Repo;
use crate::ticket::Ticket;

/// One worker's turn at one ticket.
#[derive(Clone)]
struct Turn {
    backend: Arc<Backend>,
    run: RunId,
    /// See [`Ticket::turn`].
    number: i64,
    /// `None` if this process can't use the ticket's repository.
    repo: Option<Arc<Repo>>,
    sign_key: Option<PathBuf>,
}

impl Turn {
    /// Changes the ticket, unless another worker has taken it since.
    fn update<T>(&self, change: impl FnOnce(&mut Ticket) -> T) -> Result<T> {
        let changed = self.backend.update(&self.run, |ticket| (ticket.turn == self.number).then(|| change(ticket)))?;
        Ok(changed.ok_or(StorageFault::LockLost)?)
    }
}
