//! `escalate`: putting a question to the owner of a decision.

use remit_core::ledger::Request;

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
        Ok(self.context()?.ask(Request::Escalate { decision, question, choices, evidence }).await?.map_err(Into::into))
    }
}
