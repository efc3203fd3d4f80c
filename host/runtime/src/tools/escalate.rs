//! `escalate`: puts a question to the owner of a decision, and waits for the ruling.

use remit_core::ledger::{self, Request};

use super::bindings::wit::escalate::{self, Ruling};
use super::{Agent, Reply};

impl escalate::Host for Agent {
    async fn escalate(
        &mut self,
        decision: String,
        question: String,
        choices: Vec<String>,
        evidence: Vec<String>,
    ) -> Reply<Ruling> {
        let request = Request::Escalate { decision, question, choices, evidence };
        let ruling = self.context()?.ask_ledger::<ledger::Ruling>(request).await?;
        Ok(ruling.map(|ledger::Ruling { by, choice, reason }| Ruling { by, choice, reason }).map_err(Into::into))
    }
}
