//! `model.conversation`: the model loop, for roles in every language.
//!
//! The loop is not journaled as a whole. A resumed agent runs it again, and each call that it makes is answered from
//! the journal. So its wording may change from one release to the next, but the calls that it makes may not.

mod briefing;
mod citations;
mod fields;
mod offer;
mod opening;
mod results;
mod standard;
mod turns;
mod wording;

pub(super) use briefing::Brief;
pub(super) use citations::Citations;
pub use offer::{describe_delivery, describe_standard_tool};
use remit_core::types::Refusal;
use serde_json::Value;
use turns::ModelLoop;
use wasmtime::component::Resource;

use super::bindings::wit::model::{HostConversation, Setup, Step};
use super::bindings::wit::types;
use super::{Agent, Reply};

/// What a role's handle refers to. It is empty once the conversation has ended.
pub struct Conversation(Option<ModelLoop>);

/// The result of a model's call to a tool.
enum Outcome {
    /// Show this text to the model, and continue.
    Say(String),
    /// Show this text to the model as an error, and continue.
    Refuse(String),
    /// End the task with this output or failure.
    End(Result<Value, types::Failure>),
}

impl From<types::Error> for Outcome {
    fn from(error: types::Error) -> Self {
        Self::Refuse(error.message)
    }
}

impl HostConversation for Agent {
    async fn start(&mut self, brief: types::Brief, setup: Setup) -> Reply<Resource<Conversation>> {
        Ok(match self.open_conversation(&brief, &setup).await? {
            Ok(model_loop) => Ok(self.guest.table.push(Conversation(Some(model_loop)))?),
            Err(refusal) => Err(refusal),
        })
    }

    async fn next(&mut self, handle: Resource<Conversation>) -> Reply<Step> {
        const CALL: &str = "model.next";
        let slot = &mut self.guest.table.get_mut(&handle)?.0;
        if slot.as_ref().is_some_and(ModelLoop::awaits_answer) {
            return self.context()?.refuse(CALL, Refusal::CallNotAnswered).await;
        }
        let Some(mut model_loop) = slot.take() else {
            return self.context()?.refuse(CALL, Refusal::ConversationEnded).await;
        };
        let step = model_loop.advance(self).await?;
        if matches!(step, Ok(Step::OwnCall(_) | Step::BetweenTurns(_))) {
            self.guest.table.get_mut(&handle)?.0 = Some(model_loop);
        }
        Ok(step)
    }

    async fn answer(&mut self, handle: Resource<Conversation>, text: String, is_error: bool) -> Reply<()> {
        const CALL: &str = "model.answer";
        if !self.guest.table.get(&handle)?.0.as_ref().is_some_and(ModelLoop::awaits_answer) {
            return self.context()?.refuse(CALL, Refusal::NoCallToAnswer).await;
        }
        self.context()?.record_arguments(CALL, (&text, is_error)).await?;
        if let Some(model_loop) = &mut self.guest.table.get_mut(&handle)?.0 {
            model_loop.add_result(&text, is_error);
        }
        Ok(Ok(()))
    }

    async fn say(&mut self, handle: Resource<Conversation>, text: String) -> Reply<()> {
        const CALL: &str = "model.say";
        if self.guest.table.get(&handle)?.0.is_none() {
            return self.context()?.refuse(CALL, Refusal::ConversationEnded).await;
        }
        self.context()?.record_arguments(CALL, &text).await?;
        if let Some(model_loop) = &mut self.guest.table.get_mut(&handle)?.0 {
            model_loop.say(&text);
        }
        Ok(Ok(()))
    }

    async fn drop(&mut self, handle: Resource<Conversation>) -> wasmtime::Result<()> {
        self.guest.table.delete(handle)?;
        Ok(())
    }
}
