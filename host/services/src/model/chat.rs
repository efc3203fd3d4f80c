//! One conversation. It does no I/O, so an agent that is run again rebuilds it from its record.
//!
//! Providers bind reasoning to all that came before it, so history is only ever added to. When it is too
//! long, a new conversation starts from the first message and an account of the rest.

use remit_core::types::{Provider, json, text};
use serde_json::Value;

use super::{Call, Ids, Response, Tool, ToolResult, wire};

/// Errs towards too many tokens.
const BYTES_PER_TOKEN: u64 = 3;
/// No real context is smaller, so a count below this is no sign that a prompt was cut to fit one.
const SMALLEST_CONTEXT: u64 = 1024;
const ACCOUNT: &str = "Your context was full, so this is a shortened account of your work so far. All that you did still stands; \
    read again whatever you need in full.";

pub struct Chat {
    pub(super) provider: Provider,
    pub(super) system: String,
    pub(super) tools: Vec<Tool>,
    pub(super) messages: Vec<Value>,
    pub(super) ids: Ids,
    /// The brief, which is never shortened.
    first: Option<String>,
    /// All that followed it, in words.
    steps: Vec<String>,
    /// The bytes of `steps` that the messages hold.
    told: usize,
    unanswered: Vec<Call>,
    /// The tokens of the last request and its reply, by the server's count.
    counted: Option<(u64, u64)>,
    /// What has been added since.
    new_bytes: u64,
    new_words: u64,
}

impl ToolResult {
    /// For formats that have no flag for an error.
    pub(super) fn labelled(&self) -> String {
        if self.is_error { format!("Error: {}", self.text) } else { self.text.clone() }
    }
}

impl Chat {
    pub fn new(provider: Provider, system: String, tools: Vec<Tool>) -> Self {
        let (messages, ids, steps, unanswered) = Default::default();
        let mut chat = Self {
            provider,
            system,
            tools,
            messages,
            ids,
            first: None,
            steps,
            told: 0,
            unanswered,
            counted: None,
            new_bytes: 0,
            new_words: 0,
        };
        chat.restart();
        chat
    }

    fn restart(&mut self) {
        (self.messages, self.counted) = (Vec::new(), None);
        self.new_bytes = (self.system.len() + json::size(&json::value(&self.tools))) as u64;
        self.new_words = self.system.split_whitespace().count() as u64;
    }

    fn push(&mut self, results: &[ToolResult], text: Option<&str>) {
        for text in results.iter().map(|result| result.text.as_str()).chain(text) {
            self.new_bytes += text.len() as u64 + 20;
            self.new_words += text.split_whitespace().count() as u64;
        }
        self.messages.extend(wire(self.provider).user(results, text));
    }

    fn step(&mut self, step: String) {
        self.told += step.len();
        self.steps.push(step);
    }

    /// Adds a turn. Every open call gets exactly one result, in order, whatever the role gave.
    pub fn say(&mut self, given: &[ToolResult], text: Option<&str>) {
        let mut results = Vec::new();
        for call in std::mem::take(&mut self.unanswered) {
            let found = given.iter().find(|result| result.call == call.id).cloned();
            let mut result = found.unwrap_or_else(|| ToolResult {
                call: call.id.clone(),
                text: "it was not run".into(),
                is_error: true,
            });
            result.text.extend(result.text.trim().is_empty().then_some("(no output)"));
            self.step(format!("You called {} {}\n{}", call.name, text::clip(&call.arguments, 300), result.labelled()));
            results.push(result);
        }
        let text = text.filter(|text| !text.trim().is_empty()).or(results.is_empty().then_some("Go on."));
        match (&self.first, text) {
            (None, _) => self.first = text.map(str::to_owned),
            (Some(_), Some(text)) => self.step(format!("You were told: {text}")),
            (Some(_), None) => {}
        }
        self.push(&results, text);
    }

    pub fn hear(&mut self, response: &Response) {
        self.messages.extend(response.raw.iter().cloned());
        self.ids.0.extend(response.calls.iter().map(|call| call.id.clone()));
        self.unanswered.clone_from(&response.calls);
        if !response.text.trim().is_empty() {
            self.step(format!("You said: {}", response.text));
        }
        (self.counted, self.new_bytes, self.new_words) =
            (Some((response.usage.input_tokens, response.usage.output_tokens)), 0, 0);
    }

    /// About how many tokens the next request is.
    pub fn estimate(&self) -> u64 {
        self.counted.map_or(0, |(input, output)| input + output) + self.new_bytes / BYTES_PER_TOKEN
    }

    /// Counts for a server that doesn't, so that a budget still binds.
    pub fn fill_in_usage(&self, response: &mut Response) {
        if response.usage.tokens() == 0 {
            response.usage.input_tokens = self.estimate();
            response.usage.output_tokens = response.raw.iter().map(json::size).sum::<usize>() as u64 / BYTES_PER_TOKEN;
        }
    }

    /// Whether the server counted too few tokens to have read it all. A word is at least one.
    pub fn was_cut(&self, response: &Response) -> bool {
        let (read, before) = (response.usage.input_tokens, self.counted.map_or(0, |(input, _)| input));
        self.provider == Provider::Compatible
            && read >= SMALLEST_CONTEXT
            && self.new_words > 300
            && read < before + self.new_words * 2 / 3
    }

    /// Starts over at under half the size. False if there is nothing left to shorten.
    pub fn shorten(&mut self) -> bool {
        if self.told < 300 {
            return false;
        }
        let (mut room, mut kept) = (self.told * 2 / 5, Vec::new());
        // The newest steps get the most room.
        for step in self.steps.iter().rev() {
            let short = text::head_and_tail(step, (room / 3).max(150));
            let Some(left) = room.checked_sub(short.len()) else { break };
            room = left;
            kept.push(short);
        }
        kept.reverse();
        let account = kept.join("\n\n");
        self.told = account.len();
        self.restart();
        self.push(&[], Some(&format!("{}\n\n{ACCOUNT}\n\n{account}", self.first.as_deref().unwrap_or_default())));
        true
    }
}
