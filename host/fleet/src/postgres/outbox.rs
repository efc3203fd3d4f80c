//! The tickets whose workflows have yet to be signalled.

use std::collections::BTreeMap;

use anyhow::Result;

use super::Postgres;

const PAGE_ROWS: i64 = 100;

/// One row of the outbox.
pub struct Signal {
    position: i64,
    /// Random, so that it is new even after the database has been restored from a backup.
    pub id: String,
    pub run: String,
    pub task_queue: String,
}

impl Postgres {
    /// Stores the task queue of each of these repositories. Every ticket that is due is then signalled again, in case its
    /// queue has changed or Temporal has lost it.
    pub(crate) fn route(&self, task_queues: &BTreeMap<String, String>) -> Result<()> {
        for (repo, task_queue) in task_queues {
            self.pool().query("UPDATE repos SET task_queue = $2 WHERE name = $1", &[repo, task_queue])?;
        }
        let again = "INSERT INTO outbox (run) SELECT run FROM tickets WHERE status IN ('queued', 'running')
            AND NOT EXISTS (SELECT FROM outbox WHERE outbox.run = tickets.run) ORDER BY position";
        self.pool().query(again, &[]).map(drop)
    }

    /// The oldest few.
    pub(crate) fn unsent_signals(&self) -> Result<Vec<Signal>> {
        let query = "SELECT outbox.position, id, run, task_queue FROM outbox JOIN tickets USING (run)
            JOIN repos ON name = repo WHERE task_queue IS NOT NULL ORDER BY outbox.position LIMIT $1";
        let parse = |row: &tokio_postgres::Row| {
            Ok(Signal {
                position: row.try_get(0)?,
                id: row.try_get(1)?,
                run: row.try_get(2)?,
                task_queue: row.try_get(3)?,
            })
        };
        self.pool().query(query, &[&PAGE_ROWS])?.iter().map(parse).collect()
    }

    pub(crate) fn mark_as_sent(&self, signal: &Signal) -> Result<()> {
        self.pool().query("DELETE FROM outbox WHERE position = $1", &[&signal.position]).map(drop)
    }

    /// The task queues on which a ticket is waiting for a worker.
    pub(crate) fn task_queues_in_demand(&self) -> Result<Vec<String>> {
        let query = "SELECT DISTINCT task_queue FROM repos WHERE task_queue IS NOT NULL
            AND EXISTS (SELECT FROM tickets WHERE repo = name AND status = 'queued')";
        self.pool().query(query, &[])?.iter().map(|row| Ok(row.try_get(0)?)).collect()
    }
}
