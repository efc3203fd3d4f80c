//! `verdict`: the ledger binds it to the subject's digest, and writes who gave it.

use remit_core::ledger::Request;

use super::bindings::wit::verdict;
use super::{Agent, Reply};

impl verdict::Host for Agent {
    async fn approve(&mut self, reason: String) -> Reply<()> {
        Ok(self.context()?.ask(Request::Approve { reason }).await?.map_err(Into::into))
    }

    async fn reject(&mut self, decision: String, failing_check: String, what_would_settle_it: String) -> Reply<()> {
        Ok(self
            .context()?
            .ask(Request::Reject { decision, failing_check, what_would_settle_it })
            .await?
            .map_err(Into::into))
    }
}
