//! The webhooks that have come. A forge sends each only once, so it is stored before it is acknowledged.

use anyhow::Result;
use remit_core::types::Digest;
use remit_services::forge::Event;
use rusqlite::{OptionalExtension, params};

use super::{Database, json_in, now};
use crate::limits;

/// A webhook that has not been acted on.
pub struct PendingWebhook {
    pub digest: String,
    pub repo: String,
    pub event: Event,
    pub failures: u32,
}

impl Database {
    /// Returns false if one with this digest has come before.
    pub fn add_webhook(&self, digest: Digest, repo: &str, event: &Event) -> Result<bool> {
        let insert = "INSERT OR IGNORE INTO webhooks (digest, repo, event, due) VALUES (?, ?, ?, 0)";
        let values = [digest.hex(), repo.to_owned(), serde_json::to_string(event)?];
        self.write(|transaction| Ok(transaction.execute(insert, values)? == 1))
    }

    pub fn count_pending_webhooks(&self) -> Result<u64> {
        let count = "SELECT count(*) FROM webhooks WHERE outcome IS NULL";
        self.read(|connection| Ok(connection.query_row(count, [], |row| row.get::<_, u32>(0))?.into()))
    }

    /// The oldest that is due.
    pub fn next_webhook(&self) -> Result<Option<PendingWebhook>> {
        let query = "SELECT digest, repo, event, failures FROM webhooks WHERE outcome IS NULL AND due <= ?
            ORDER BY position LIMIT 1";
        self.read(|connection| {
            let mut statement = connection.prepare_cached(query)?;
            let parse = |row: &rusqlite::Row| {
                Ok(PendingWebhook {
                    digest: row.get(0)?,
                    repo: row.get(1)?,
                    event: json_in(row, 2)?,
                    failures: row.get(3)?,
                })
            };
            statement.query_and_then([now()], parse)?.next().transpose()
        })
    }

    pub fn postpone_webhook(&self, digest: &str, due: i64, failures: u32) -> Result<()> {
        let update = "UPDATE webhooks SET due = ?, failures = ? WHERE digest = ?";
        self.write(|transaction| Ok(transaction.execute(update, params![due, failures, digest]).map(drop)?))
    }

    pub fn settle_webhook(&self, digest: &str, outcome: &str) -> Result<()> {
        self.write(|transaction| {
            transaction.execute("UPDATE webhooks SET outcome = ?, event = NULL, due = NULL WHERE digest = ?", [outcome, digest])?;
            let forget = "DELETE FROM webhooks WHERE outcome IS NOT NULL AND position <= (SELECT max(position) FROM webhooks) - ?";
            Ok(transaction.execute(forget, [limits::REMEMBERED_WEBHOOKS]).map(drop)?)
        })
    }

    /// What came of a webhook, or `None` if nothing has yet.
    pub fn webhook_outcome(&self, digest: Digest) -> Result<Option<String>> {
        let query = "SELECT outcome FROM webhooks WHERE digest = ?";
        self.read(|connection| Ok(connection.query_row(query, [digest.hex()], |row| row.get(0)).optional()?.flatten()))
    }
}
