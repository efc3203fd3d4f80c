//! A run's journal: an append-only list of records, each chained to those before it by a hash.

mod chain;
mod reader;
mod writer;

use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
pub use reader::{Reader, Select};
use remit_core::journal::{Anchor, Header, Record};
use remit_core::types::Millis;
pub use writer::OnCommit;
use writer::Writer;

use crate::storage::RunLock;

/// Appends to a run's journal, and keeps the run's clock. Only the run's [`RunLock`] can have one.
#[derive(Clone)]
pub struct Journal {
    writer: Option<Arc<Writer>>,
    /// The time of the last record before this process began.
    resumed_at: Millis,
    opened: Instant,
}

impl Journal {
    pub fn create(lock: &dyn RunLock, header: Header, on_commit: OnCommit) -> Result<Self> {
        let journal = Self::reopen(lock, Anchor::START, 0, on_commit)?;
        journal.append(0, [Record::Header(Box::new(header))]);
        Ok(journal)
    }

    /// Goes on from the last record, which the caller has read and verified, and which was made at the time `at`.
    pub fn reopen(lock: &dyn RunLock, last: Anchor, at: Millis, on_commit: OnCommit) -> Result<Self> {
        let writer = Writer::start(lock.journal_writer(chain::FORMAT)?, last, on_commit)?;
        Ok(Self { writer: Some(Arc::new(writer)), resumed_at: at, opened: Instant::now() })
    }

    /// For running a record again, which adds nothing to it.
    pub fn nowhere() -> Self {
        Self { writer: None, resumed_at: 0, opened: Instant::now() }
    }

    pub fn now(&self) -> Millis {
        self.resumed_at.saturating_add(Millis::try_from(self.opened.elapsed().as_millis()).unwrap_or(Millis::MAX))
    }

    /// Queues records that reach the disk together or not at all.
    pub fn append(&self, at: Millis, records: impl IntoIterator<Item = Record>) {
        if let Some(writer) = &self.writer {
            writer.append(records.into_iter().map(|record| (at, record)).collect());
        }
    }

    pub fn record(&self, record: Record) {
        self.append(self.now(), [record]);
    }

    /// Returns once all that is queued would survive a power cut. Comes before any effect outside the host.
    pub async fn sync(&self) -> Result<Anchor> {
        match &self.writer {
            Some(writer) => writer.sync().await,
            None => Ok(Anchor::START),
        }
    }

    /// Resolves if the journal can no longer be written.
    pub async fn broken(&self) -> anyhow::Error {
        match &self.writer {
            Some(writer) => writer.broken().await,
            None => std::future::pending().await,
        }
    }
}
