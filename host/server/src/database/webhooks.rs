//! The webhooks that have come. A forge sends each only once, so it is stored before it is acknowledged.

use anyhow::Result;
use remit_core::types::Digest;
use remit_services::forge::Event;

use super::{Database, now};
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
    pub(crate) fn add_webhook(&self, digest: Digest, repo: &str, event: &Event) -> Result<bool> {
        let insert = "INSERT INTO webhooks (digest, repo, event, due) VALUES ($1, $2, $3, 0) ON CONFLICT DO NOTHING RETURNING digest";
        Ok(!self.query(insert, &[digest.hex().into(), repo.into(), serde_json::to_string(event)?.into()])?.is_empty())
    }

    pub(crate) fn count_pending_webhooks(&self) -> Result<u64> {
        self.read(|session| session.count("SELECT count(*) FROM webhooks WHERE outcome IS NULL", &[]))
    }

    /// The oldest that is due.
    pub(crate) fn next_webhook(&self) -> Result<Option<PendingWebhook>> {
        let query = "SELECT digest, repo, event, failures FROM webhooks WHERE outcome IS NULL AND due <= $1
            ORDER BY position LIMIT 1";
        let Some(row) = self.query(query, &[now().into()])?.pop() else { return Ok(None) };
        Ok(Some(PendingWebhook {
            digest: row.text(0)?.to_owned(),
            repo: row.text(1)?.to_owned(),
            event: row.json(2)?,
            failures: row.integer(3)? as u32,
        }))
    }

    pub(crate) fn postpone_webhook(&self, digest: &str, due: i64, failures: u32) -> Result<()> {
        let update = "UPDATE webhooks SET due = $1, failures = $2 WHERE digest = $3";
        self.query(update, &[due.into(), i64::from(failures).into(), digest.into()]).map(drop)
    }

    pub(crate) fn settle_webhook(&self, digest: &str, outcome: &str) -> Result<()> {
        let update = "UPDATE webhooks SET outcome = $1, event = NULL, due = NULL WHERE digest = $2";
        self.query(update, &[outcome.into(), digest.into()])?;
        let forget =
            "DELETE FROM webhooks WHERE outcome IS NOT NULL AND position <= (SELECT max(position) FROM webhooks) - $1";
        self.query(forget, &[i64::from(limits::REMEMBERED_WEBHOOKS).into()]).map(drop)
    }

    /// What came of a webhook, or `None` if nothing has yet.
    pub(crate) fn webhook_outcome(&self, digest: Digest) -> Result<Option<String>> {
        let query = "SELECT outcome FROM webhooks WHERE digest = $1 AND outcome IS NOT NULL";
        self.query(query, &[digest.hex().into()])?.first().map(|row| Ok(row.text(0)?.to_owned())).transpose()
    }
}
