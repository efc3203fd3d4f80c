//! The model loop. It runs inside the guest, so a model can use only the tools that its role imports.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::{Value, json};

use crate::model::{self, Call, Chat, ToolResult, Turn};
use crate::toolkit::shared;
use crate::{Brief, Error, Failure, Fields, briefing, citations, head_and_tail, task, toolkit};

const MAX_RESULT_BYTES: usize = 40_000;
const MAX_TURNS: u64 = 200;
/// The attempt fails after this many replies in a row that call no tool.
const MAX_IDLE_REPLIES: u32 = 3;
/// The model is warned after this many calls in a row that repeat an earlier call and get the same result.
const WARN_REPEATS: u32 = 2;
/// The attempt fails after this many such calls, counting all the calls of the last reply as one.
const MAX_REPEATS: u32 = 5;

/// The result of a tool call.
#[non_exhaustive]
pub enum Step {
    /// Show this text to the model, and continue.
    Say(String),
    /// Show this text to the model as an error, and continue.
    Refuse(String),
    /// End the task with this output or failure.
    End(Result<Value, Failure>),
}

impl<T: ToString> From<Result<T, Error>> for Step {
    fn from(result: Result<T, Error>) -> Self {
        match result {
            Ok(text) => Self::Say(text.to_string()),
            Err(error) => Self::Refuse(error.message),
        }
    }
}

/// A tool that a model can call.
pub struct Tool<'a> {
    name: String,
    about: String,
    parameters: Value,
    /// The keys of its arguments that hold evidence.
    evidence_keys: Vec<String>,
    run: Box<dyn FnMut(&Value) -> Step + 'a>,
}

impl<'a> Tool<'a> {
    /// Makes a tool that calls `run` with the model's arguments. `parameters` is a JSON Schema of type `object`, such
    /// as [`toolkit::fields`] makes.
    pub fn new(name: &str, about: &str, mut parameters: Value, run: impl FnMut(&Value) -> Step + 'a) -> Self {
        let mut evidence_keys = Vec::new();
        citations::rewrite_schema(&mut parameters, "", &mut evidence_keys);
        Self { name: name.to_owned(), about: about.to_owned(), parameters, evidence_keys, run: Box::new(run) }
    }

    /// Describes the first argument that is missing or has the wrong type. Such an argument must not be read as an
    /// empty one, because that could empty a file.
    fn argument_error(&self, arguments: &Value) -> Option<String> {
        if let Some(key) = self.parameters.texts("required").into_iter().find(|key| arguments[key].is_null()) {
            return Some(format!("`{key}` is missing"));
        }
        arguments.as_object()?.iter().find_map(|(key, value)| {
            let wanted = self.parameters["properties"][key]["type"].as_str()?;
            let has_type = match wanted {
                "string" => value.is_string(),
                "integer" => value.is_i64(),
                "array" => value.is_array(),
                "boolean" => value.is_boolean(),
                _ => true,
            };
            (!has_type && !value.is_null()).then(|| format!("`{key}` must be of type {wanted}"))
        })
    }
}

/// The model loop. It offers a model some tools, and runs its calls until it delivers or gives up.
///
/// The role's `config` may set `max-turns`, and `instructions` to add to the prompt.
pub struct Conversation<'a> {
    brief: &'a Brief,
    prompt: String,
    /// The sections that start the first message.
    background: Vec<String>,
    /// The rest of its sections.
    opening: Vec<String>,
    tools: Vec<Tool<'a>>,
    /// Whether the model gets the `deliver` tool.
    delivers: bool,
    /// A function pointer, so that only a role that calls `with_mail` imports `mail`.
    read_mail: Option<fn() -> String>,
}

impl<'a> Conversation<'a> {
    /// Starts with `prompt` as the system prompt, and the brief as the first message.
    pub fn new(brief: &'a Brief, prompt: &str) -> Self {
        let prompt = format!("{}\n\n{}\n{}", prompt.trim(), shared::text("rules"), brief.config.text("instructions"));
        Self {
            brief,
            prompt,
            background: Vec::new(),
            opening: briefing::opening_sections(brief),
            tools: Vec::new(),
            delivers: true,
            read_mail: None,
        }
    }

    /// Gives the model more tools.
    pub fn with(mut self, tools: impl IntoIterator<Item = Tool<'a>>) -> Self {
        self.tools.extend(tools);
        self
    }

    /// Adds a section to the first message, which is kept in full even when the history has to be shortened.
    pub fn knowing(mut self, tag: &str, what: impl Into<Value>) -> Self {
        self.opening.extend(briefing::section(tag, &what.into()));
        self
    }

    /// Like [`Self::knowing`], for what is the same in every task. It comes before the task, so that a provider's cache
    /// can serve it.
    pub fn with_background(mut self, tag: &str, what: impl Into<Value>) -> Self {
        self.background.extend(briefing::section(tag, &what.into()));
        self
    }

    /// Shows the model its mail between turns, and lets it answer. Imports `mail`.
    pub fn with_mail(self) -> Self {
        Self { read_mail: Some(toolkit::talk::read_mail), ..self }.with(toolkit::talk::mail())
    }

    /// If the task has a subject, gives the model `approve` and `reject` instead of `deliver`. Imports `verdict`.
    pub fn with_verdict(self) -> Self {
        let brief = self.brief;
        if brief.subject.is_none() {
            self
        } else {
            Self { delivers: false, ..self }.with(toolkit::judging::verdict(brief))
        }
    }

    /// Runs the loop, and returns the task's output or failure.
    pub fn run(mut self) -> Result<Value, Failure> {
        if self.delivers {
            self.tools.push(toolkit::ending::deliver(self.brief));
        }
        self.tools.push(toolkit::ending::give_up());
        let describe = |tool: &Tool| model::Tool {
            name: tool.name.clone(),
            about: tool.about.clone(),
            parameters: tool.parameters.to_string(),
        };
        let chat = Chat::start(&self.prompt, &self.tools.iter().map(describe).collect::<Vec<_>>(), "{}")?;
        let mut turn = Turn::Say([&self.background[..], &self.opening].concat().join("\n\n") + &self.new_mail());
        let mut seen = HashSet::new();
        let mut repeats = 0;
        let mut idle_replies = 0;
        let turns = self.brief.config["max-turns"].as_u64().unwrap_or(MAX_TURNS);
        for _ in 0..turns {
            let reply = chat.send(&turn)?;
            idle_replies = if reply.calls.is_empty() { idle_replies + 1 } else { 0 };
            if idle_replies >= MAX_IDLE_REPLIES {
                let how = if reply.truncated { "was cut off" } else { "called no tool" };
                return Err(Failure::Failed(format!(
                    "the model {how} {MAX_IDLE_REPLIES} times in a row; it last said: {}",
                    head_and_tail(&reply.text, 300)
                )));
            }
            let mut results = Vec::new();
            for call in &reply.calls {
                let failed_before = results.iter().any(|result: &ToolResult| result.is_error);
                let (text, is_error) = match self.call(call, failed_before) {
                    Step::End(end) => return end,
                    Step::Say(text) => (text, false),
                    Step::Refuse(text) => (text, true),
                };
                repeats = if seen.insert(fingerprint(call, &text)) { 0 } else { repeats + 1 };
                let warning = if repeats >= WARN_REPEATS { shared::text("repeated") } else { "" };
                results.push(ToolResult {
                    call: call.id.clone(),
                    text: head_and_tail(&text, MAX_RESULT_BYTES) + warning,
                    is_error,
                });
            }
            if let Some(call) = reply.calls.last()
                && repeats >= MAX_REPEATS + reply.calls.len() as u32 - 1
            {
                return Err(Failure::Failed(format!(
                    "the model went in circles, calling `{}` again and again with the same result",
                    call.name
                )));
            }
            turn = match results.last_mut() {
                Some(last) => {
                    last.text += &self.new_mail();
                    Turn::Results(results)
                }
                None if reply.truncated => Turn::Say(shared::text("cut_off").to_owned() + &self.new_mail()),
                None => Turn::Say(shared::text("no_call").to_owned() + &self.new_mail()),
            };
        }
        Err(Failure::Failed(format!("the model had not finished after {turns} turns")))
    }

    fn new_mail(&self) -> String {
        self.read_mail.map(|read_mail| read_mail()).unwrap_or_default()
    }

    /// Runs one call. `failed_before` says whether an earlier call in the same reply failed.
    fn call(&mut self, call: &Call, failed_before: bool) -> Step {
        let names = self.tools.iter().map(|tool| tool.name.as_str()).collect::<Vec<_>>().join(", ");
        let Some(tool) = self.tools.iter_mut().find(|tool| tool.name == call.name) else {
            return Step::Refuse(format!("there is no tool `{}`; yours are {names}", call.name));
        };
        if failed_before && ["deliver", "approve"].contains(&call.name.as_str()) {
            return Step::Refuse(shared::text("after_failure").into());
        }
        let arguments = match serde_json::from_str::<Value>(&call.arguments) {
            Ok(arguments) if arguments.is_object() => arguments,
            Ok(_) => return Step::Refuse("the arguments must be a JSON object".into()),
            Err(error) => return Step::Refuse(format!("the arguments are not JSON ({error}); send the call again")),
        };
        if let Some(error) = tool.argument_error(&arguments) {
            return Step::Refuse(format!("{error}; `{}` takes {}", tool.name, json!(tool.parameters["properties"])));
        }
        let target = ["path", "pattern", "command", "url"].map(|key| arguments.text(key)).concat();
        task::progress(format!("{} {target}", call.name).trim_end());
        (tool.run)(&citations::expand(&arguments, &tool.evidence_keys))
    }
}

/// Hashes a call and its result, to detect repeats. Digits in the result are ignored, because timings vary.
fn fingerprint(call: &Call, result: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    (&call.name, &call.arguments, result.replace(|c: char| c.is_ascii_digit(), "")).hash(&mut hasher);
    hasher.finish()
}
