//! Takes a conversation from one turn to the next, and stops a model that gets nowhere.

use std::collections::HashSet;

use remit_core::ledger::Request;
use remit_core::types::{Digest, Refusal, json, text};
use remit_services::model::Chat;
use serde_json::Value;

use super::fields::Fields;
use super::offer::{Action, OfferedTool};
use super::standard::{Standard, give_up};
use super::{Outcome, wording};
use crate::tools::bindings::wit::model::{self, Call, FinishedTurn, Step, ToolResult, Turn};
use crate::tools::bindings::wit::types::Failure;
use crate::tools::call_log::MatchBy;
use crate::tools::task::MAX_PROGRESS_LENGTH;
use crate::tools::{Agent, Reply};

const MAX_RESULT_BYTES: usize = 40_000;
/// The attempt fails after this many replies in a row that call no tool.
const MAX_IDLE_REPLIES: u32 = 3;
/// The model is warned after this many calls in a row that repeat an earlier call and get the same result.
const WARN_REPEATS: usize = 2;
/// The attempt fails after this many such calls, counting all the calls of the last reply as one.
const MAX_REPEATS: usize = 5;

pub struct ModelLoop {
    chat: Chat,
    tools: Vec<OfferedTool>,
    max_turns: u64,
    /// How many replies the model has given.
    turns: u32,
    phase: Phase,
    /// What the role has said, to go at the end of the next message.
    said: String,
    idle_replies: u32,
    /// A fingerprint of each call so far, with its result.
    seen: HashSet<Digest>,
    repeats: usize,
}

enum Phase {
    /// This is the next thing to send.
    Sending(Turn),
    /// The calls of a reply are being run in order. Those that have a result are done.
    Calling { reply: model::Reply, results: Vec<ToolResult>, awaits_answer: bool },
}

fn failed(reason: String) -> Step {
    Step::Ended(Err(Failure::Failed(reason)))
}

impl ModelLoop {
    pub fn new(chat: Chat, tools: Vec<OfferedTool>, first_message: String, max_turns: u64) -> Self {
        Self {
            chat,
            tools,
            max_turns,
            turns: 0,
            phase: Phase::Sending(Turn::Say(first_message)),
            said: String::new(),
            idle_replies: 0,
            seen: HashSet::new(),
            repeats: 0,
        }
    }

    /// Whether the role has been handed a call, and hasn't given its result.
    pub fn awaits_answer(&self) -> bool {
        matches!(self.phase, Phase::Calling { awaits_answer: true, .. })
    }

    pub fn say(&mut self, text: &str) {
        self.said += "\n\n";
        self.said += text;
    }

    /// Gives the next call its result.
    pub fn add_result(&mut self, text: &str, is_error: bool) {
        let Phase::Calling { reply, results, awaits_answer } = &mut self.phase else { return };
        let Some(call) = reply.calls.get(results.len()) else { return };
        self.repeats = if self.seen.insert(fingerprint(call, text)) { 0 } else { self.repeats + 1 };
        let warning = if self.repeats >= WARN_REPEATS { wording::text("repeated") } else { "" };
        let text = text::head_and_tail(text, MAX_RESULT_BYTES) + warning;
        results.push(ToolResult { call: call.id.clone(), text, is_error });
        *awaits_answer = false;
    }

    /// Goes on until the role has something to do.
    pub async fn advance(&mut self, agent: &mut Agent) -> Reply<Step> {
        loop {
            let step = match &self.phase {
                Phase::Sending(turn) => match self.send(agent, turn.clone()).await? {
                    Ok(step) => step,
                    Err(refusal) => return Ok(Err(refusal)),
                },
                Phase::Calling { reply, results, .. } => match reply.calls.get(results.len()) {
                    Some(call) => {
                        let failed_before = results.iter().any(|result| result.is_error);
                        self.run_call(agent, call.clone(), failed_before).await?
                    }
                    None => Some(self.finish_turn(reply.clone(), results.clone())),
                },
            };
            if let Some(step) = step {
                return Ok(Ok(step));
            }
        }
    }

    /// Asks the model for its next reply. Returns a step if that ends the conversation.
    async fn send(&mut self, agent: &mut Agent, mut turn: Turn) -> Reply<Option<Step>> {
        if u64::from(self.turns) >= self.max_turns {
            return Ok(Ok(Some(failed(format!("the model had not finished after {} turns", self.turns)))));
        }
        let mut postscript = std::mem::take(&mut self.said);
        if self.tools.iter().any(|tool| tool.action == Action::Standard(Standard::AnswerMail)) {
            postscript += &agent.read_mail().await?;
        }
        let last_text = match &mut turn {
            Turn::Say(text) => Some(text),
            Turn::Results(results) => results.last_mut().map(|result| &mut result.text),
        };
        if let Some(text) = last_text {
            *text += &postscript;
        }

        let reply = match agent.context()?.send_turn(&mut self.chat, &turn, MatchBy::Name).await? {
            Ok(reply) => reply,
            Err(refusal) => return Ok(Err(refusal)),
        };
        self.turns += 1;
        self.idle_replies = if reply.calls.is_empty() { self.idle_replies + 1 } else { 0 };
        if self.idle_replies >= MAX_IDLE_REPLIES {
            let how = if reply.truncated { "was cut off" } else { "called no tool" };
            let last_words = text::head_and_tail(&reply.text, 300);
            let reason = format!("the model {how} {MAX_IDLE_REPLIES} times in a row; it last said: {last_words}");
            return Ok(Ok(Some(failed(reason))));
        }
        self.phase = Phase::Calling { reply, results: Vec::new(), awaits_answer: false };
        Ok(Ok(None))
    }

    fn finish_turn(&mut self, reply: model::Reply, results: Vec<ToolResult>) -> Step {
        let turn = match reply.calls.last() {
            Some(call) if self.repeats + 1 >= MAX_REPEATS + reply.calls.len() => {
                let name = &call.name;
                return failed(format!(
                    "the model went in circles, calling `{name}` again and again with the same result"
                ));
            }
            Some(_) => Turn::Results(results),
            None if reply.truncated => Turn::Say(wording::text("cut_off").to_owned()),
            None => Turn::Say(wording::text("no_call").to_owned()),
        };
        self.phase = Phase::Sending(turn);
        Step::BetweenTurns(FinishedTurn { number: self.turns, text: reply.text, calls: reply.calls })
    }

    /// Runs one call. Returns a step if the call is the role's to run, or ends the conversation.
    async fn run_call(&mut self, agent: &mut Agent, call: Call, failed_before: bool) -> wasmtime::Result<Option<Step>> {
        let (tool, arguments) = match self.check_call(&call, failed_before) {
            Ok(checked) => checked,
            Err(problem) => {
                self.add_result(&problem, true);
                return Ok(None);
            }
        };
        let target = ["path", "pattern", "command", "url"].map(|key| arguments.text(key)).concat();
        let note = text::clip(format!("{} {target}", call.name).trim_end(), MAX_PROGRESS_LENGTH);
        agent.context()?.ask_ledger_as_host::<()>(Request::Progress { note }).await??;

        let arguments = agent.citations.expand(&arguments, &tool.evidence_keys);
        let outcome = match &tool.action {
            Action::Standard(tool) => agent.run_standard(*tool, &arguments).await?,
            Action::Mcp(name) => agent.run_mcp(name, &arguments).await?,
            Action::Deliver { is_wrapped, has_ticket_id } => {
                let output = if *is_wrapped { arguments["output"].clone() } else { arguments };
                agent.deliver(output, *has_ticket_id).await?
            }
            Action::GiveUp => give_up(&arguments),
            Action::Own => {
                if let Phase::Calling { awaits_answer, .. } = &mut self.phase {
                    *awaits_answer = true;
                }
                return Ok(Some(Step::OwnCall(Call { arguments: arguments.to_string(), ..call })));
            }
        };
        match outcome {
            Outcome::Say(text) => self.add_result(&text, false),
            Outcome::Refuse(text) => self.add_result(&text, true),
            Outcome::End(ending) => return Ok(Some(Step::Ended(ending.map(|output| output.to_string())))),
        }
        Ok(None)
    }

    /// Finds a call's tool among those that were offered, and parses its arguments. An error is for the model.
    ///
    /// `failed_before` says whether an earlier call in the same reply failed.
    fn check_call(&self, call: &Call, failed_before: bool) -> Result<(&OfferedTool, Value), String> {
        let Some(tool) = self.tools.iter().find(|tool| tool.name == call.name) else {
            let names: Vec<_> = self.tools.iter().map(|tool| tool.name.as_str()).collect();
            return Err(format!("there is no tool `{}`; yours are {}", call.name, names.join(", ")));
        };
        if failed_before && ["deliver", "approve"].contains(&tool.name.as_str()) {
            return Err(wording::text("after_failure").into());
        }
        let arguments = match json::parse("the text of the arguments", &call.arguments) {
            Ok(arguments) if arguments.is_object() => arguments,
            Ok(_) => return Err("the arguments must be a JSON object".into()),
            Err(Refusal::NotJson { error, .. }) => {
                return Err(format!("the arguments are not JSON ({error}); send the call again"));
            }
            Err(refusal) => return Err(refusal.to_string()),
        };
        match tool.argument_error(&arguments) {
            Some(error) => Err(format!("{error}; `{}` takes {}", tool.name, tool.parameters["properties"])),
            None => Ok((tool, arguments)),
        }
    }
}

/// Identifies a call and its result, to detect repeats. Digits in the result are ignored, because timings vary.
fn fingerprint(call: &Call, result: &str) -> Digest {
    let result = result.replace(|c: char| c.is_ascii_digit(), "");
    Digest::of_parts(&[call.name.as_bytes(), call.arguments.as_bytes(), result.as_bytes()])
}
