//! `board`: the shared plan, and claims.

use remit_core::contract::Plan;
use remit_core::ledger::Request;
use remit_core::types::json;

use super::bindings::wit::board;
use super::{Agent, Reply};

impl board::Host for Agent {
    async fn plan(&mut self) -> wasmtime::Result<String> {
        Ok(json::value(self.context()?.ask::<Plan>(Request::Plan).await??).to_string())
    }

    async fn claim(&mut self, item: String) -> Reply<bool> {
        Ok(self.context()?.ask(Request::Claim { item }).await?.map_err(Into::into))
    }
}
