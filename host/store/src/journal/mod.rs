//! A run's journal: an append-only list of records, each chained to those before it by a hash.

pub mod chain;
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

/// Appends to a run's journal, and keeps the run's clock. Opening one requires the run's [`RunLock`].
#[derive(Clone)]
pub struct Journal {
    /// `None` if records are discarded.
    writer: Option<Arc<Writer>>,
    /// The time of the last record before this process began.
    resumed_at: Millis,
    /// When this process opened the journal.
    opened: Instant,
}

impl Journal {
    /// Starts a new journal, with `header` as its first record.
    pub fn create(lock: &dyn RunLock, header: Header, on_commit: OnCommit) -> Result<Self> {
        let journal = Self::reopen(lock, Anchor::START, 0, on_commit)?;
        journal.append(0, [Record::Header(Box::new(header))]);
        Ok(journal)
    }

    /// Continues a journal after the record `last`, which was made at the time `at`. The caller must have verified the
    /// journal up to there.
    pub fn reopen(lock: &dyn RunLock, last: Anchor, at: Millis, on_commit: OnCommit) -> Result<Self> {
        let mut rows = lock.journal_writer(chain::FORMAT)?;
        // A kill may have come between the header and the first anchor. Events with no anchor count as damage.
        if last.seq > 0 && lock.run().journal()?.anchor()?.is_none() {
            rows.sync(last)?;
        }
        let writer = Writer::start(rows, last, on_commit)?;
        Ok(Self { writer: Some(Arc::new(writer)), resumed_at: at, opened: Instant::now() })
    }

    /// A journal that discards every record, for replaying a run without adding to it.
    pub fn discarding() -> Self {
        Self { writer: None, resumed_at: 0, opened: Instant::now() }
    }

    /// The time on the run's clock.
    pub fn now(&self) -> Millis {
        self.resumed_at.saturating_add(Millis::try_from(self.opened.elapsed().as_millis()).unwrap_or(Millis::MAX))
    }

    /// Queues records that reach the disk together or not at all.
    pub fn append(&self, at: Millis, records: impl IntoIterator<Item = Record>) {
        if let Some(writer) = &self.writer {
            writer.append(records.into_iter().map(|record| (at, record)).collect());
        }
    }

    /// Queues one record, with the current time.
    pub fn record(&self, record: Record) {
        self.append(self.now(), [record]);
    }

    /// Waits until every queued record would survive a power cut. Call this before any effect outside the host.
    pub async fn sync(&self) -> Result<Anchor> {
        match &self.writer {
            Some(writer) => writer.sync().await,
            None => Ok(Anchor::START),
        }
    }

    /// Waits until every queued record would survive a kill, and fails if another process has taken the run over. It costs
    /// less than [`Self::sync`].
    pub async fn flush(&self) -> Result<()> {
        match &self.writer {
            Some(writer) => writer.flush().await,
            None => Ok(()),
        }
    }

    /// Waits until the journal can no longer be written, and returns the reason.
    pub async fn wait_for_failure(&self) -> anyhow::Error {
        match &self.writer {
            Some(writer) => writer.broken().await,
            None => std::future::pending().await,
        }
    }
}
