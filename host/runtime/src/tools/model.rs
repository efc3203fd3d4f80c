//! `model`: chats with the role's model. The host holds the API key and the history, and counts the tokens.

use remit_core::contract::ReplyDetail;
use remit_core::ledger::Request;
use remit_core::team::{Model, Rules};
use remit_core::types::{GuestStop, Refusal, ToolError, Usage, json};
use remit_services::model::{Chat, Response, Tool, ToolResult, is_portable};
use wasmtime::component::Resource;

use super::agent::Activity;
use super::bindings::wit::model::{self, Turn};
use super::call_log::MatchBy;
use super::context::AgentContext;
use super::{Agent, Reply};

/// The name under which a request to a model is journaled.
pub(super) const SEND: &str = "model.send";
const MAX_TOOLS: usize = 128;

/// If the budget leaves less room than this for a reply, it counts as spent.
const MIN_OUTPUT_TOKENS: u64 = 256;

impl model::Host for Agent {}

impl model::HostChat for Agent {
    async fn start(&mut self, system: String, tools: Vec<model::Tool>, options: String) -> Reply<Resource<Chat>> {
        let context = &*self.context()?;
        // A resumed agent needs its chat too, so the tools are always parsed. Only whether they are valid is journaled.
        let parsed = parse_tools(&tools);
        let work = async {
            match &parsed {
                Ok(_) => Ok(()),
                Err(refusal) => Err(refusal.clone().into()),
            }
        };
        let recorded = context.call("model.start", "", (&system, &tools, &options), work).await?;
        let (provider, rules) = (context.model().await.provider, context.run.team.rules);
        Ok(match recorded.and(parsed.map_err(ToolError::from)) {
            Ok(tools) => Ok(self.guest.table.push(Chat::new(provider, rules, system, tools))?),
            Err(refusal) => Err(refusal.into()),
        })
    }

    async fn send(&mut self, chat: Resource<Chat>, turn: Turn) -> Reply<model::Reply> {
        let chat = self.guest.table.get_mut(&chat)?;
        let Activity::Working(context) = &self.activity else {
            return Err(GuestStop::CalledWhileBidding.into());
        };
        context.send_turn(chat, &turn, MatchBy::NameAndArguments).await
    }

    async fn drop(&mut self, chat: Resource<Chat>) -> wasmtime::Result<()> {
        self.guest.table.delete(chat)?;
        Ok(())
    }
}

fn from_wit_result(result: &model::ToolResult) -> ToolResult {
    ToolResult { call: result.call.clone(), text: result.text.clone(), is_error: result.is_error }
}

fn to_wit_reply(response: Response) -> model::Reply {
    let calls = response
        .calls
        .into_iter()
        .map(|call| model::Call { id: call.id, name: call.name, arguments: call.arguments })
        .collect();
    let detail = json::value(ReplyDetail { stop: response.stop, usage: response.usage }).to_string();
    model::Reply { calls, detail, text: response.text, truncated: response.truncated }
}

fn parse_tools(tools: &[model::Tool]) -> Result<Vec<Tool>, Refusal> {
    let parse = |tool: &model::Tool| {
        let parameters = json::parse("a tool's parameters", &tool.parameters)?;
        Ok(Tool { name: tool.name.clone(), about: tool.about.clone(), parameters })
    };
    let parsed = tools.iter().map(parse).collect::<Result<Vec<_>, Refusal>>()?;
    check_tools(&parsed)?;
    Ok(parsed)
}

/// Checks the tools that a model is offered. Each needs a unique name that every provider accepts, and a schema that
/// describes an object.
pub(super) fn check_tools(tools: &[Tool]) -> Result<(), Refusal> {
    if tools.len() > MAX_TOOLS {
        return Err(Refusal::TooManyChatTools { limit: MAX_TOOLS });
    }
    for (index, Tool { name, parameters, .. }) in tools.iter().enumerate() {
        let is_duplicate = tools[..index].iter().any(|earlier| earlier.name == *name);
        if !is_portable(name) || is_duplicate || parameters["type"] != "object" {
            return Err(Refusal::BadChatTool { name: name.clone() });
        }
    }
    Ok(())
}

impl AgentContext {
    /// Returns the role's model. Only a role that has one is linked to this tool, so a missing one pauses the run.
    pub(super) async fn model(&self) -> &Model {
        match self.grant.model.as_ref().and_then(|name| self.run.team.models.get(name)) {
            Some(model) => model,
            None => self.run.pause(anyhow::anyhow!("the role `{}` is linked to no model", self.role())).await,
        }
    }

    /// Adds a turn to the chat, with what a person has told the run meanwhile, and waits for the model's reply.
    pub(super) async fn send_turn(&self, chat: &mut Chat, turn: &Turn, match_by: MatchBy) -> Reply<model::Reply> {
        let mut instructions = Vec::new();
        if self.run.team.rules >= Rules::V3 {
            let request = Request::Instructions { known: chat.instruction_count() };
            instructions = self.ask_ledger_as_host(request).await??;
        }
        match turn {
            Turn::Say(text) => chat.push_turn(&[], Some(text), instructions),
            Turn::Results(results) => {
                let results: Vec<_> = results.iter().map(from_wit_result).collect();
                chat.push_turn(&results, None, instructions);
            }
        }
        let response = self.get_response(chat, turn, match_by).await?;
        Ok(response.map(to_wit_reply).map_err(Into::into))
    }

    /// Sends the chat to the model, and adds the response to it. If the chat is too long for the model, it is
    /// shortened and sent again.
    async fn get_response(
        &self,
        chat: &mut Chat,
        turn: &Turn,
        match_by: MatchBy,
    ) -> wasmtime::Result<Result<Response, ToolError>> {
        let model = self.model().await;
        loop {
            let max_output = match self.reserve_tokens(model, chat.estimate()).await? {
                Ok(max_output) => max_output,
                Err(refusal) => return Ok(Err(refusal)),
            };
            let work = self.send_to_server(model, chat, max_output);
            let mut result = self.call_matching(match_by, SEND, &model.name, turn, work).await?;

            let mut was_prompt_truncated = false;
            let mut usage = Usage::default();
            if let Ok(Some(response)) = &mut result {
                was_prompt_truncated = chat.was_prompt_truncated(response);
                chat.fill_in_usage(response);
                // An estimate must have its price too, or a server that reports no usage would cost nothing.
                if self.run.team.rules >= Rules::V4 {
                    response.price(model.spec.prices);
                }
                usage = response.usage;
            }
            // This is sent even if the call failed, because it also releases the reserved tokens.
            self.ask_ledger_as_host::<()>(Request::Spend { usage }).await??;

            match result {
                Err(refusal) => return Ok(Err(refusal)),
                Ok(Some(Response { is_refusal: true, text, stop, .. })) => {
                    let reason = if text.trim().is_empty() { format!("its server said only `{stop}`") } else { text };
                    return Ok(Err(self.record_refusal("model.refusal", Refusal::ModelDeclined { reason }.into())?));
                }
                Ok(Some(response)) if !was_prompt_truncated && !response.has_filled_context() => {
                    chat.push_response(&response);
                    return Ok(Ok(response));
                }
                // The chat didn't fit in the model's context window.
                Ok(_) => {}
            }
            if !chat.shorten() {
                let refusal = if was_prompt_truncated {
                    Refusal::BriefCutByServer { tokens: usage.input_tokens }
                } else {
                    Refusal::BriefTooLong
                };
                return Ok(Err(self.record_overflow(refusal)?));
            }
        }
    }

    /// Reserves the tokens for one request, so that agents that share a budget can't overspend it together. Returns
    /// how many of them are left for the output.
    pub(super) async fn reserve_tokens(
        &self,
        model: &Model,
        input_tokens: u64,
    ) -> wasmtime::Result<Result<u64, ToolError>> {
        let request = Request::Reserve {
            least: input_tokens + MIN_OUTPUT_TOKENS.min(model.max_output),
            most: input_tokens.saturating_add(model.max_output),
            input: input_tokens,
        };
        let reserved = self.ask_ledger_as_host::<u64>(request).await?;
        Ok(reserved.map(|reserved| reserved.saturating_sub(input_tokens)))
    }

    /// Makes one request to the model's server. Returns `None` if the server says that the chat is too long.
    async fn send_to_server(&self, model: &Model, chat: &Chat, max_output: u64) -> anyhow::Result<Option<Response>> {
        // So that a crash repeats at most this call, and a host that has lost the run pays for no more.
        self.run.journal.flush().await?;
        match self.run.services.model(&model.key)?.send(chat, max_output).await {
            Err(error) if !error.is::<Refusal>() => self.run.pause_for_model(error).await,
            result => result,
        }
    }

    /// Journals the refusal of a chat that is too long and can't be shortened.
    fn record_overflow(&self, refusal: Refusal) -> wasmtime::Result<ToolError> {
        match self.run.team.rules {
            // Journals under the first rules have no such record, so a replay must not look for one.
            Rules::V1 => Ok(refusal.into()),
            _ => self.record_refusal("model.overflow", refusal.into()),
        }
    }
}
