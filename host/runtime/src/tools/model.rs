//! `model`: the host keeps the key, the history and the bill.

use remit_core::contract::ReplyDetail;
use remit_core::ledger::Request;
use remit_core::team::{Model, Rules};
use remit_core::types::{GuestStop, Refusal, ToolError, Usage, json};
use remit_services::model::{Chat, Response, Tool, ToolResult, is_portable};
use wasmtime::component::Resource;

use super::agent::Activity;
use super::bindings::wit::model::{self, Turn};
use super::context::AgentContext;
use super::{Agent, Reply};

const MAX_TOOLS: usize = 128;

/// With less room than this for a reply, the budget counts as spent.
const LEAST_OUTPUT_TOKENS: u64 = 256;

impl model::Host for Agent {}

impl model::HostChat for Agent {
    async fn start(&mut self, system: String, tools: Vec<model::Tool>, options: String) -> Reply<Resource<Chat>> {
        let context = &*self.context()?;
        let parsed = parse(&tools);
        let checked = context
            .call("model.start", "", (&system, &tools, &options), async { Ok(parsed.clone().map(drop)?) })
            .await?;
        let provider = context.model().await.provider;
        Ok(match checked.and(parsed.map_err(ToolError::from)) {
            Ok(tools) => Ok(self.guest.table.push(Chat::new(provider, system, tools))?),
            Err(refusal) => Err(refusal.into()),
        })
    }

    async fn send(&mut self, chat: Resource<Chat>, turn: Turn) -> Reply<model::Reply> {
        let (Activity::Working(context), chat) = (&self.activity, self.guest.table.get_mut(&chat)?) else {
            return Err(GuestStop::CalledWhileBidding.into());
        };
        match &turn {
            Turn::Say(text) => chat.push_turn(&[], Some(text)),
            Turn::Results(results) => {
                let result = |result: &model::ToolResult| ToolResult {
                    call: result.call.clone(),
                    text: result.text.clone(),
                    is_error: result.is_error,
                };
                chat.push_turn(&results.iter().map(result).collect::<Vec<_>>(), None);
            }
        }
        let reply = |response: Response| model::Reply {
            calls: response
                .calls
                .into_iter()
                .map(|call| model::Call { id: call.id, name: call.name, arguments: call.arguments })
                .collect(),
            detail: json::value(ReplyDetail { stop: response.stop, usage: response.usage }).to_string(),
            text: response.text,
            truncated: response.truncated,
        };
        Ok(context.converse(chat, &turn).await?.map(reply).map_err(Into::into))
    }

    async fn drop(&mut self, chat: Resource<Chat>) -> wasmtime::Result<()> {
        Ok(self.guest.table.delete(chat).map(drop)?)
    }
}

fn parse(tools: &[model::Tool]) -> Result<Vec<Tool>, Refusal> {
    if tools.len() > MAX_TOOLS {
        return Err(Refusal::TooManyChatTools { limit: MAX_TOOLS });
    }
    let one = |(index, tool): (usize, &model::Tool)| {
        let name = tool.name.clone();
        let parameters = json::parse("a tool's parameters", &tool.parameters)?;
        if !is_portable(&tool.name)
            || tools[..index].iter().any(|other| other.name == tool.name)
            || parameters["type"] != "object"
        {
            return Err(Refusal::BadChatTool { name });
        }
        Ok(Tool { name, about: tool.about.clone(), parameters })
    };
    tools.iter().enumerate().map(one).collect()
}

impl AgentContext {
    async fn model(&self) -> &Model {
        match self.grant.model.as_ref().and_then(|name| self.run.team.models.get(name)) {
            Some(model) => model,
            None => self.run.pause(anyhow::anyhow!("the role `{}` is linked to no model", self.role())).await,
        }
    }

    /// Tokens are set aside first, so that agents which share a budget can't overspend it together.
    async fn converse(&self, chat: &mut Chat, turn: &Turn) -> wasmtime::Result<Result<Response, ToolError>> {
        let model = self.model().await;
        let most = model.max_output;
        loop {
            let input = chat.estimate();
            let reserved = self
                .ask_on_behalf::<u64>(Request::Reserve {
                    least: input + LEAST_OUTPUT_TOKENS.min(most),
                    most: input.saturating_add(most),
                })
                .await?;
            let max_output = match reserved {
                Ok(reserved) => reserved.saturating_sub(input),
                Err(refusal) => return Ok(Err(refusal)),
            };
            let act = async {
                let services = &self.run.services;
                match services.model(&model.key)?.send(chat, max_output, &services.secrets).await {
                    Err(error) if !error.is::<Refusal>() => self.run.pause_for_model(error).await,
                    sent => sent,
                }
            };
            let mut sent = self.call("model.send", &model.name, turn, act).await?;
            let was_truncated = matches!(&sent, Ok(Some(response)) if chat.was_prompt_truncated(response));
            let mut usage = Usage::default();
            if let Ok(Some(response)) = &mut sent {
                chat.fill_in_usage(response);
                usage = response.usage;
            }
            self.ask_on_behalf::<()>(Request::Spend { usage }).await??;
            match sent {
                Err(refusal) => return Ok(Err(refusal)),
                Ok(Some(response)) if !was_truncated && response.stop != "model_context_window_exceeded" => {
                    chat.push_response(&response);
                    return Ok(Ok(response));
                }
                Ok(_) if chat.shorten() => {}
                Ok(_) if was_truncated => {
                    return self.too_long(Refusal::BriefCutByServer { tokens: usage.input_tokens }).await;
                }
                Ok(_) => return self.too_long(Refusal::BriefTooLong).await,
            }
        }
    }

    async fn too_long(&self, refusal: Refusal) -> wasmtime::Result<Result<Response, ToolError>> {
        let refusal = ToolError::from(refusal);
        match self.run.team.rules {
            // Those journals have no record of it.
            Rules::V1 => Ok(Err(refusal)),
            Rules::V2 => self.recorded_refusal("model.overflow", refusal).await.map(Err),
        }
    }
}
