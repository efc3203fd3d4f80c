//! The model loop. It runs inside the guest, so a model can call nothing that its role doesn't import.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::{Value, json};

use crate::model::{self, Call, Chat, ToolResult, Turn};
use crate::toolkit::shared;
use crate::{Brief, Error, Failure, Fields, briefing, citations, head_and_tail, task, toolkit};

const MAX_RESULT_BYTES: usize = 40_000;
const MAX_TURNS: u64 = 200;
/// Replies in a row that call no tool.
const MAX_IDLE: u32 = 3;
/// Calls in a row that were all made before, with the same result.
const WARN_REPEATS: u32 = 2;
const MAX_REPEATS: u32 = 5;

/// What comes of a tool call.
#[non_exhaustive]
pub enum Step {
    /// The model is shown this, and goes on.
    Say(String),
    /// As `Say`, marked as an error.
    Refuse(String),
    /// The task is over.
    End(Result<Value, Failure>),
}

impl<T: ToString> From<Result<T, Error>> for Step {
    fn from(result: Result<T, Error>) -> Self {
        result.map_or_else(|error| Self::Refuse(error.message), |text| Self::Say(text.to_string()))
    }
}

/// Something that a model can call.
pub struct Tool<'a> {
    name: String,
    about: String,
    parameters: Value,
    /// The keys of its arguments that hold evidence.
    evidence: Vec<String>,
    run: Box<dyn FnMut(&Value) -> Step + 'a>,
}

impl<'a> Tool<'a> {
    /// `parameters` is a JSON Schema of type `object`; see [`toolkit::fields`].
    pub fn new(name: &str, about: &str, mut parameters: Value, run: impl FnMut(&Value) -> Step + 'a) -> Self {
        let mut evidence = Vec::new();
        citations::in_schema(&mut parameters, "", &mut evidence);
        Self { name: name.to_owned(), about: about.to_owned(), parameters, evidence, run: Box::new(run) }
    }

    /// A missing or mistyped argument must not pass for an empty one: that could empty a file.
    fn fault(&self, arguments: &Value) -> Option<String> {
        let missing = self.parameters.texts("required").into_iter().find(|key| arguments[key].is_null());
        let mistyped = arguments.as_object()?.iter().find_map(|(key, value)| {
            let wanted = self.parameters["properties"][key]["type"].as_str()?;
            let kinds = [
                ("string", value.is_string()),
                ("integer", value.is_i64()),
                ("array", value.is_array()),
                ("boolean", value.is_boolean()),
            ];
            (kinds.contains(&(wanted, false)) && !value.is_null()).then(|| format!("`{key}` must be of type {wanted}"))
        });
        missing.map(|key| format!("`{key}` is missing")).or(mistyped)
    }
}

/// A prompt and some tools, run until the model delivers or gives up.
///
/// The role's `config` may set `max-turns`, and `instructions` to add to the prompt.
pub struct Conversation<'a> {
    brief: &'a Brief,
    prompt: String,
    opening: Vec<String>,
    tools: Vec<Tool<'a>>,
    delivers: bool,
    inbox: Option<fn() -> String>,
}

impl<'a> Conversation<'a> {
    pub fn new(brief: &'a Brief, prompt: &str) -> Self {
        let prompt = format!("{}\n\n{}\n{}", prompt.trim(), shared::text("rules"), brief.config.text("instructions"));
        Self { brief, prompt, opening: briefing::tell(brief), tools: Vec::new(), delivers: true, inbox: None }
    }

    pub fn with(mut self, tools: impl IntoIterator<Item = Tool<'a>>) -> Self {
        self.tools.extend(tools);
        self
    }

    /// Adds to the first message, which survives a full context.
    pub fn knowing(mut self, tag: &str, what: impl Into<Value>) -> Self {
        self.opening.extend(briefing::section(tag, &what.into()));
        self
    }

    /// Shows the model its mail between turns, and lets it write. Imports `mail`.
    pub fn with_mail(self) -> Self {
        Self { inbox: Some(toolkit::talk::inbox), ..self }.with(toolkit::talk::mail())
    }

    /// Ends with `approve` or `reject` in place of `deliver`. Imports `verdict`.
    pub fn with_verdict(self) -> Self {
        let brief = self.brief;
        if brief.subject.is_none() {
            self
        } else {
            Self { delivers: false, ..self }.with(toolkit::judging::verdict(brief))
        }
    }

    pub fn run(mut self) -> Result<Value, Failure> {
        self.tools.extend(self.delivers.then(|| toolkit::ending::deliver(self.brief)));
        self.tools.push(toolkit::ending::give_up());
        let described = |tool: &Tool| model::Tool {
            name: tool.name.clone(),
            about: tool.about.clone(),
            parameters: tool.parameters.to_string(),
        };
        let chat = Chat::start(&self.prompt, &self.tools.iter().map(described).collect::<Vec<_>>(), "{}")?;
        let mut turn = Turn::Say(self.opening.join("\n\n") + &self.mail());
        let (mut seen, mut repeats, mut idle) = (HashSet::new(), 0, 0);
        let turns = self.brief.config["max-turns"].as_u64().unwrap_or(MAX_TURNS);
        for _ in 0..turns {
            let reply = chat.send(&turn)?;
            idle = if reply.calls.is_empty() { idle + 1 } else { 0 };
            if idle >= MAX_IDLE {
                let how = if reply.truncated { "was cut off" } else { "called no tool" };
                return Err(Failure::Failed(format!(
                    "the model {how} {MAX_IDLE} times in a row; it last said: {}",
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
            if let Some(call) = reply.calls.last().filter(|_| repeats >= MAX_REPEATS + reply.calls.len() as u32 - 1) {
                return Err(Failure::Failed(format!(
                    "the model went in circles, calling `{}` again and again with the same result",
                    call.name
                )));
            }
            turn = match results.last_mut() {
                Some(last) => {
                    last.text += &self.mail();
                    Turn::Results(results)
                }
                None if reply.truncated => Turn::Say(shared::text("cut_off").to_owned() + &self.mail()),
                None => Turn::Say(shared::text("no_call").to_owned() + &self.mail()),
            };
        }
        Err(Failure::Failed(format!("the model had not finished after {turns} turns")))
    }

    fn mail(&self) -> String {
        self.inbox.map(|inbox| inbox()).unwrap_or_default()
    }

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
        if let Some(fault) = tool.fault(&arguments) {
            return Step::Refuse(format!("{fault}; `{}` takes {}", tool.name, json!(tool.parameters["properties"])));
        }
        let about = ["path", "pattern", "command", "url"].map(|key| arguments.text(key)).concat();
        task::progress(format!("{} {about}", call.name).trim_end());
        (tool.run)(&citations::expand(&arguments, &tool.evidence))
    }
}

/// Digits don't count in a result, as timings differ where nothing else does.
fn fingerprint(call: &Call, result: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    (&call.name, &call.arguments, result.replace(|c: char| c.is_ascii_digit(), "")).hash(&mut hasher);
    hasher.finish()
}
