//! One conversation with a model. It does no I/O, so a resumed or replayed agent rebuilds it from the journal.
//!
//! Providers tie a model's reasoning to everything before it, so the history is append-only. When it grows too
//! long, a new conversation starts with the first message and a summary of the rest.

use remit_core::team::Rules;
use remit_core::types::{Provider, json, text};
use serde_json::Value;

use super::{Call, CallIds, Response, Tool, ToolResult, schema, wire_format};

/// A low figure, so that estimates of tokens are too high rather than too low.
pub(super) const BYTES_PER_TOKEN: u64 = 3;
/// No real model has a smaller context, so a count below this doesn't mean that the prompt was truncated.
const SMALLEST_CONTEXT: u64 = 1024;
/// A context is usually a multiple of this many tokens.
const CONTEXT_STEP: u64 = 4096;
const LONG_TURN_WORDS: u64 = 300;
const SUMMARY_PREFACE: &str = "Your context was full, so this is a shortened account of your work so far. All that you did still stands; \
    read again whatever you need in full.";
const INSTRUCTION_PREFACE: &str =
    "The person who filed the ticket has added this. It overrides the ticket where they differ:";

/// A conversation's history, in its provider's format.
pub struct Chat {
    pub(super) provider: Provider,
    /// A conversation of an earlier run must be rebuilt just as it was.
    rules: Rules,
    pub(super) system: String,
    pub(super) tools: Vec<Tool>,
    pub(super) messages: Vec<Value>,
    pub(super) call_ids: CallIds,
    /// The brief, which is never shortened.
    first_message: Option<String>,
    /// What a person has told the run. Like the brief, it is never shortened.
    instructions: Vec<String>,
    /// Everything since the first message, as plain text from which to make a summary.
    steps: Vec<String>,
    /// How many bytes of `steps` are represented in `messages`.
    step_bytes: usize,
    /// The last reply's calls, which the next turn must answer.
    unanswered: Vec<Call>,
    /// The input and output tokens of the last request, as the server counted them.
    last_usage: Option<(u64, u64)>,
    /// Whether the server gave no count for it, so that `last_usage` is an estimate.
    is_usage_estimated: bool,
    /// How much text has been added since the server last counted.
    new_bytes: u64,
    new_words: u64,
    /// Whether the server may leave out earlier reasoning, as chat templates do once the user speaks again.
    may_drop_reasoning: bool,
}

impl ToolResult {
    /// The text, with a prefix if it is an error, for formats that have no error flag.
    pub(super) fn labelled(&self) -> String {
        if self.is_error { format!("Error: {}", self.text) } else { self.text.clone() }
    }
}

/// The text of a user's message, followed by a person's instructions.
pub fn with_instructions(text: Option<&str>, instructions: &[String]) -> Option<String> {
    let told = instructions.iter().map(|instruction| format!("{INSTRUCTION_PREFACE}\n{instruction}"));
    let parts: Vec<_> = text.map(str::to_owned).into_iter().chain(told).collect();
    (!parts.is_empty()).then(|| parts.join("\n\n"))
}

/// Whether a message of the Chat Completions format holds a model's reasoning.
fn has_reasoning(message: &Value) -> bool {
    let has_field = message.as_object().is_some_and(|fields| fields.keys().any(|key| key.starts_with("reasoning")));
    has_field || message["content"].as_str().is_some_and(|content| content.contains("</think>"))
}

impl Chat {
    pub fn new(provider: Provider, rules: Rules, system: String, mut tools: Vec<Tool>) -> Self {
        if rules >= Rules::V4 {
            tools.iter_mut().for_each(|tool| schema::make_portable(&mut tool.parameters));
        }
        let mut chat = Self {
            provider,
            rules,
            system,
            tools,
            messages: Vec::new(),
            call_ids: CallIds::default(),
            first_message: None,
            instructions: Vec::new(),
            steps: Vec::new(),
            step_bytes: 0,
            unanswered: Vec::new(),
            last_usage: None,
            is_usage_estimated: false,
            new_bytes: 0,
            new_words: 0,
            may_drop_reasoning: false,
        };
        chat.restart();
        chat
    }

    /// Clears the messages, leaving only the system prompt and the tools.
    fn restart(&mut self) {
        self.messages = Vec::new();
        self.last_usage = None;
        self.new_bytes = (self.system.len() + json::size(&json::value(&self.tools))) as u64;
        self.new_words = self.system.split_whitespace().count() as u64;
    }

    fn push_user(&mut self, results: &[ToolResult], text: Option<&str>) {
        for text in results.iter().map(|result| result.text.as_str()).chain(text) {
            self.new_bytes += text.len() as u64 + 20;
            self.new_words += text.split_whitespace().count() as u64;
        }
        self.may_drop_reasoning = text.is_some() && self.messages.iter().any(has_reasoning);
        self.messages.extend(wire_format(self.provider).user_messages(results, text));
    }

    fn record_step(&mut self, step: String) {
        self.step_bytes += step.len();
        self.steps.push(step);
    }

    /// How many of a person's instructions the model has been given.
    pub fn instruction_count(&self) -> usize {
        self.instructions.len()
    }

    /// Adds the role's turn, and then any new instructions from a person. Each unanswered call gets exactly one result,
    /// in order, even if `given` has none for it.
    pub fn push_turn(&mut self, given: &[ToolResult], text: Option<&str>, instructions: Vec<String>) {
        let mut results = Vec::new();
        for call in std::mem::take(&mut self.unanswered) {
            let found = given.iter().find(|result| result.call == call.id).cloned();
            let mut result = found.unwrap_or_else(|| ToolResult {
                call: call.id.clone(),
                text: "it was not run".into(),
                is_error: true,
            });
            if result.text.trim().is_empty() {
                result.text.push_str("(no output)");
            }
            self.record_step(format!(
                "You called {} {}\n{}",
                call.name,
                text::clip(&call.arguments, 300),
                result.labelled()
            ));
            results.push(result);
        }
        let text = text.filter(|text| !text.trim().is_empty()).or(results.is_empty().then_some("Go on."));
        match (&self.first_message, text) {
            (None, _) => self.first_message = text.map(str::to_owned),
            (Some(_), Some(text)) => self.record_step(format!("You were told: {text}")),
            (Some(_), None) => {}
        }
        let text = with_instructions(text, &instructions);
        self.instructions.extend(instructions);
        self.push_user(&results, text.as_deref());
    }

    /// Adds the model's reply.
    pub fn push_response(&mut self, response: &Response) {
        self.messages.extend(response.raw.iter().cloned());
        self.call_ids.0.extend(response.calls.iter().map(|call| call.id.clone()));
        self.unanswered.clone_from(&response.calls);
        if !response.text.trim().is_empty() {
            self.record_step(format!("You said: {}", response.text));
        }
        self.last_usage = Some((response.usage.input_tokens, response.usage.output_tokens));
        self.new_bytes = 0;
        self.new_words = 0;
    }

    /// Estimates the input tokens of the next request.
    pub fn estimate(&self) -> u64 {
        self.last_usage.map_or(0, |(input, output)| input + output) + self.new_bytes / BYTES_PER_TOKEN
    }

    /// Estimates a reply's usage if the server reported none, so that the token budget still applies.
    pub fn fill_in_usage(&mut self, response: &mut Response) {
        self.is_usage_estimated = response.usage.tokens() == 0;
        if self.is_usage_estimated {
            response.usage.input_tokens = self.estimate();
            response.usage.output_tokens = response.estimate_output_tokens();
        }
    }

    /// Whether the server counted too few tokens to have read the whole prompt, which means that it silently
    /// truncated it. Every word is at least one token.
    pub fn was_prompt_truncated(&self, response: &Response) -> bool {
        let counted = response.usage.input_tokens;
        if self.provider != Provider::Compatible || counted < SMALLEST_CONTEXT {
            return false;
        }
        let is_comparable = !self.is_usage_estimated || self.rules < Rules::V4;
        let previous = self.last_usage.filter(|_| is_comparable).map_or(0, |(input, _)| input);
        let shortfall = (previous + self.new_words * 2 / 3).saturating_sub(counted);
        if self.new_words > LONG_TURN_WORDS {
            return shortfall > 0;
        }
        // After a short turn, a count that stands still may only be coarse. One that falls a little may come from another
        // server behind the same gateway, unless the prompt has just grown past a usual size for a context.
        let is_telling = self.rules >= Rules::V4 && counted != previous && !self.may_drop_reasoning;
        let may_have_filled = self.estimate() >= previous.next_multiple_of(CONTEXT_STEP);
        is_telling && shortfall > if may_have_filled { 0 } else { previous / 16 }
    }

    /// Whether there is enough besides the brief for a summary to save anything.
    pub(super) fn can_be_shortened(&self) -> bool {
        self.step_bytes >= 300
    }

    /// Restarts the conversation from a summary of under half its size. Returns false if it is already too short.
    pub fn shorten(&mut self) -> bool {
        if !self.can_be_shortened() {
            return false;
        }
        let mut room = self.step_bytes * 2 / 5;
        let mut kept = Vec::new();
        // The newest steps get the most room.
        for step in self.steps.iter().rev() {
            let short = text::head_and_tail(step, (room / 3).max(150));
            let Some(remaining) = room.checked_sub(short.len()) else { break };
            room = remaining;
            kept.push(short);
        }
        kept.reverse();
        let summary = kept.join("\n\n");
        self.step_bytes = summary.len();
        self.restart();
        let brief = with_instructions(self.first_message.as_deref(), &self.instructions).unwrap_or_default();
        self.push_user(&[], Some(&format!("{brief}\n\n{SUMMARY_PREFACE}\n\n{summary}")));
        true
    }
}
