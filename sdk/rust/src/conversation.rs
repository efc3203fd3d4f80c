//! Has a model do a task, through the host's model loop.

use serde_json::Value;

use crate::model::{self, FinishedTurn, Section, Setup};
use crate::{Brief, Error, Failure, parse, toolkit};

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

/// A tool that a model can call: one of the role's own, or one from [`toolkit`].
pub struct Tool<'a>(ToolKind<'a>);

enum ToolKind<'a> {
    /// The name of a tool that the host runs.
    Standard(String),
    Own(OwnTool<'a>),
}

struct OwnTool<'a> {
    description: model::Tool,
    run: Box<dyn FnMut(&Value) -> Step + 'a>,
}

impl<'a> Tool<'a> {
    /// Makes a tool that calls `run` with the model's arguments. `parameters` is a JSON Schema of type `object`, such
    /// as [`toolkit::fields`] makes.
    pub fn new(name: &str, about: &str, parameters: Value, run: impl FnMut(&Value) -> Step + 'a) -> Self {
        let description = model::Tool { name: name.into(), about: about.into(), parameters: parameters.to_string() };
        Self(ToolKind::Own(OwnTool { description, run: Box::new(run) }))
    }

    pub(crate) fn standard(name: impl Into<String>) -> Self {
        Self(ToolKind::Standard(name.into()))
    }
}

type BetweenTurns<'a> = dyn FnMut(&FinishedTurn) -> Option<Step> + 'a;

/// Offers a model some tools, and runs its calls until it delivers or gives up.
///
/// The role's `config` may set `max-turns`, and `instructions` to add to the prompt.
pub struct Conversation<'a> {
    brief: &'a Brief,
    prompt: String,
    background: Vec<Section>,
    sections: Vec<Section>,
    standard_tools: Vec<String>,
    own_tools: Vec<OwnTool<'a>>,
    between_turns: Box<BetweenTurns<'a>>,
}

fn section(tag: &str, what: impl Into<Value>) -> Section {
    Section { tag: tag.to_owned(), value: what.into().to_string() }
}

impl<'a> Conversation<'a> {
    /// Starts with `prompt` as the system prompt, and the brief as the first message.
    pub fn new(brief: &'a Brief, prompt: &str) -> Self {
        Self {
            brief,
            prompt: prompt.to_owned(),
            background: Vec::new(),
            sections: Vec::new(),
            standard_tools: Vec::new(),
            own_tools: Vec::new(),
            between_turns: Box::new(|_| None),
        }
    }

    /// Gives the model more tools.
    pub fn with(mut self, tools: impl IntoIterator<Item = Tool<'a>>) -> Self {
        for Tool(kind) in tools {
            match kind {
                ToolKind::Standard(name) => self.standard_tools.push(name),
                ToolKind::Own(tool) => self.own_tools.push(tool),
            }
        }
        self
    }

    /// Adds a section to the first message, which is kept in full even when the history has to be shortened.
    pub fn knowing(mut self, tag: &str, what: impl Into<Value>) -> Self {
        self.sections.push(section(tag, what));
        self
    }

    /// Like [`Self::knowing`], for what is the same in every task. It comes before the task, so that a provider's cache
    /// can serve it.
    pub fn with_background(mut self, tag: &str, what: impl Into<Value>) -> Self {
        self.background.push(section(tag, what));
        self
    }

    /// Shows the model its mail between turns, and lets it answer. Imports `mail`.
    pub fn with_mail(self) -> Self {
        self.with(toolkit::mail())
    }

    /// If the task has a subject, gives the model `approve` and `reject` instead of `deliver`. Imports `verdict`.
    pub fn with_verdict(self) -> Self {
        self.with(toolkit::verdict())
    }

    /// Calls `step_in` after each reply that doesn't end the task. It may add text to the next message, or end the task.
    pub fn between_turns(self, step_in: impl FnMut(&FinishedTurn) -> Option<Step> + 'a) -> Self {
        Self { between_turns: Box::new(step_in), ..self }
    }

    /// Runs the loop, and returns the task's output or failure.
    pub fn run(mut self) -> Result<Value, Failure> {
        let setup = Setup {
            prompt: self.prompt,
            background: self.background,
            sections: self.sections,
            standard_tools: Some(self.standard_tools),
            own_tools: self.own_tools.iter().map(|tool| tool.description.clone()).collect(),
            options: "{}".into(),
        };
        let conversation = model::Conversation::start(&self.brief.into(), &setup)?;
        loop {
            match conversation.next()? {
                model::Step::OwnCall(call) => {
                    let tool = self.own_tools.iter_mut().find(|tool| tool.description.name == call.name);
                    let tool = tool.ok_or_else(|| Failure::Failed(format!("the role has no tool `{}`", call.name)))?;
                    match (tool.run)(&parse(&call.arguments)) {
                        Step::Say(text) => conversation.answer(&text, false)?,
                        Step::Refuse(text) => conversation.answer(&text, true)?,
                        Step::End(ending) => return ending,
                    }
                }
                model::Step::BetweenTurns(turn) => match (self.between_turns)(&turn) {
                    Some(Step::Say(text) | Step::Refuse(text)) => conversation.say(&text)?,
                    Some(Step::End(ending)) => return ending,
                    None => {}
                },
                model::Step::Ended(ending) => return ending.map(|output| parse(&output)),
            }
        }
    }
}
