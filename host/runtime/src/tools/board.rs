//! `board`: shows the run's plan, and lets a task claim an item.

use remit_core::contract::Plan;
use remit_core::ledger::Request;
use remit_core::types::json;

use super::bindings::wit::board;
use super::{Agent, Reply};

impl board::Host for Agent {
    async fn plan(&mut self) -> wasmtime::Result<String> {
        let plan: Plan = self.context()?.ask_ledger(Request::Plan).await??;
        Ok(json::value(plan).to_string())
    }

    async fn claim(&mut self, item: String) -> Reply<bool> {
        Ok(self.context()?.ask_ledger(Request::Claim { item }).await?.map_err(Into::into))
    }
}
