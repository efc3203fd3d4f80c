//! `task`: calls about the role's own task. Every role has it, without a grant.

use remit_core::ledger::{Budget, Request};
use remit_core::types::{GuestStop, json, text};

use super::agent::Activity;
use super::bindings::wit::{task, types};
use super::conversation::Brief;
use super::{Agent, Reply};

pub(super) const MAX_PROGRESS_LENGTH: usize = 300;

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
        let context = &*self.context()?;
        let output = json::parse("the output", &output);
        let request = output.clone().map(|output| Request::CheckOutput { output });
        match (context.ask_ledger_or_refuse("task.check-output", request).await?, output) {
            (Ok(()), Ok(output)) => Ok(context.try_quotes(&output).await?.map_err(Into::into)),
            (refused, _) => Ok(refused),
        }
    }

    async fn cite(&mut self, uri: String) -> wasmtime::Result<String> {
        Ok(self.citations.cite(&uri))
    }

    async fn in_words(&mut self, brief: types::Brief) -> wasmtime::Result<String> {
        // A resumed agent must give the same short names to the brief's evidence, so this is always done.
        let words = match Brief::parse(&brief) {
            Ok(parsed) => parsed.sections(&mut self.citations).join("\n\n"),
            Err(refusal) => return Err(GuestStop::BadResult(Box::new(refusal.into())).into()),
        };
        let Activity::Working(context) = &self.activity else { return Ok(words) };
        // The words are journaled, because a later release may choose others.
        Ok(context.call("task.in-words", "", &brief, async { Ok(words) }).await??)
    }
}
