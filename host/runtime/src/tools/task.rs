//! `task`: reports progress, reads the remaining budget, and validates an output. Every role has it, without a grant.

use remit_core::ledger::{Budget, Request};
use remit_core::types::{json, text};

use super::agent::Activity;
use super::bindings::wit::{task, types};
use super::{Agent, Reply};

const MAX_PROGRESS_LENGTH: usize = 300;

impl task::Host for Agent {
    async fn progress(&mut self, note: String) -> wasmtime::Result<()> {
        let Activity::Working(context) = &self.activity else { return Ok(()) };
        Ok(context.ask_ledger(Request::Progress { note: text::clip(&note, MAX_PROGRESS_LENGTH) }).await??)
    }

    async fn remaining(&mut self) -> wasmtime::Result<types::Budget> {
        Ok(match &self.activity {
            Activity::Working(context) => context.ask_ledger::<Budget>(Request::Remaining).await??.into(),
            Activity::Bidding { budget } => (*budget).into(),
        })
    }

    async fn check_output(&mut self, output: String) -> Reply<()> {
        let request = json::parse("the output", &output).map(|output| Request::CheckOutput { output });
        self.context()?.ask_ledger_or_refuse("task.check-output", request).await
    }
}
