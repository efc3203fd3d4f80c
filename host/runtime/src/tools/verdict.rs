//! `verdict`: approves or rejects the task's subject.
//!
//! The ledger records who gave the verdict, and ties it to the digest of the exact content that was reviewed.

use remit_core::ledger::Request;

use super::bindings::wit::verdict;
use super::{Agent, Reply};

impl verdict::Host for Agent {
    async fn approve(&mut self, reason: String) -> Reply<()> {
        Ok(self.context()?.ask_ledger(Request::Approve { reason }).await?.map_err(Into::into))
    }

    async fn reject(&mut self, decision: String, failing_check: String, what_would_settle_it: String) -> Reply<()> {
        let request = Request::Reject { decision, failing_check, what_would_settle_it };
        Ok(self.context()?.ask_ledger(request).await?.map_err(Into::into))
    }
}
