//! Turns a brief into the first message to a model.

use remit_core::types::{Refusal, json, text};
use serde_json::{Value, json};

use super::fields::Fields;
use super::{Citations, wording};
use crate::tools::bindings::wit::types;

/// A shorter text costs little more than a reference to it would.
const SHORTEST_REPEAT: usize = 30;
/// How many texts are compared with those before them.
const MAX_COMPARED: usize = 200;

/// A brief as a role hands it back, which it may have changed.
pub struct Brief {
    pub has_subject: bool,
    goal: String,
    input: Value,
    pub items: Vec<String>,
    paths: Vec<String>,
    constraints: Vec<String>,
    pub returns: Value,
    pub config: Value,
    pub context: Value,
}

impl Brief {
    pub fn parse(brief: &types::Brief) -> Result<Self, Refusal> {
        Ok(Self {
            has_subject: brief.subject.is_some(),
            goal: brief.goal.clone(),
            input: json::parse("the brief's input", &brief.input)?,
            items: brief.items.clone(),
            paths: brief.paths.clone(),
            constraints: brief.constraints.clone(),
            returns: json::parse("the brief's schema", &brief.returns)?,
            config: json::parse("the brief's config", &brief.config)?,
            context: json::parse("the brief's context", &brief.context)?,
        })
    }

    /// The brief as sections of text. Those that change from one attempt at a task to the next come last.
    pub fn sections(&self, citations: &mut Citations) -> Vec<String> {
        let mut context = self.context_without_repeats();
        let comments = take_comments(&mut context);
        let goals = [self.goal.as_str(), context.text("ticket")];
        let said = goals.into_iter().filter(|goal| goal.len() >= SHORTEST_REPEAT).map(str::to_owned).collect();
        let mut repeats = Repeats { said, compared: 0 };

        let mut sections = vec![section("task", &json!(self.goal), citations)];
        if context["ticket"] != self.goal {
            sections.push(section("users_ticket", &context["ticket"], citations));
        }
        sections.extend([
            section("constraints_that_bind_you", &json!(self.constraints), citations),
            section("items_to_cover_each_exactly_once", &json!(self.items), citations),
            section("fields_to_fill_for_each_item", &describe_fields(&context.texts("fields")).into(), citations),
            section("only_paths_you_may_change", &json!(self.paths), citations),
            section("handed_to_you", &repeats.remove_from(&self.input, ""), citations),
        ]);
        for check in context.list("checks") {
            let description = describe_check(check, citations);
            sections.push(section("acceptance_check", &description.into(), citations));
        }
        for (key, tag) in wording::context_tags() {
            sections.push(section(tag, &repeats.remove_from(&context[key], ""), citations));
        }
        sections.push(section("comments_on_your_lines", &comments.into(), citations));
        if context["reproduction"] == true {
            sections.push(section("reproduction", &wording::text("reproduction").into(), citations));
        }
        sections.into_iter().flatten().collect()
    }

    /// The context, less the records that the message has elsewhere.
    fn context_without_repeats(&self) -> Value {
        let mut context = self.context.clone();
        if let Some(subject) = context.get_mut("subject").and_then(Value::as_object_mut) {
            subject.retain(|key, value| match key.as_str() {
                "goal" => *value != self.context["ticket"],
                "output" => *value != self.input,
                "constraints" => *value != json!(self.constraints),
                _ => true,
            });
        }
        if let Some(rejections) = context.get_mut("rejections").and_then(Value::as_array_mut) {
            rejections.retain(|rejection| *rejection != self.context["revision"]["rejection"]);
        }
        context
    }
}

/// Wraps a value in `<tag>`, as text for a model. Returns `None` if the value is empty.
pub fn section(tag: &str, value: &Value, citations: &mut Citations) -> Option<String> {
    let text = match citations.shorten(value) {
        Value::String(text) => text,
        Value::Array(values) if values.iter().all(Value::is_string) => {
            values.iter().filter_map(Value::as_str).map(|line| format!("- {line}\n")).collect()
        }
        Value::Object(fields) if fields.is_empty() => return None,
        Value::Null => return None,
        other => format!("{other:#}"),
    };
    (!text.trim().is_empty()).then(|| format!("<{tag}>\n{}\n</{tag}>", text.trim_end()))
}

/// Takes the comments out of the rejection that sent this task back, and writes each under the line that it is about.
fn take_comments(context: &mut Value) -> String {
    let rejection = context.pointer_mut("/revision/rejection").and_then(Value::as_object_mut);
    let Some(Value::Array(comments)) = rejection.and_then(|rejection| rejection.remove("comments")) else {
        return String::new();
    };
    let describe = |comment: &Value| {
        let side = if comment["on_base"] == true { ", before your change" } else { "" };
        let [path, code, text] = ["path", "code", "text"].map(|key| comment.text(key));
        format!("{path}:{}{side}\n> {code}\n{text}\n\n", comment["line"])
    };
    comments.iter().map(describe).collect()
}

fn describe_fields(fields: &[&str]) -> String {
    let list: String = fields.iter().map(|field| format!("- {field}\n")).collect();
    if list.is_empty() { list } else { list + wording::text("fields") }
}

/// Describes a check's result on the base: which tests fail, and what it printed.
fn describe_check(check: &Value, citations: &mut Citations) -> String {
    let failing = check.texts("failing");
    let mut description = format!(
        "`{}`, before any work: {} fail. Those that bear on the ticket must pass by the end.",
        check.text("command"),
        failing.len() as u64 + check["left_out"]["failing"].as_u64().unwrap_or(0)
    );
    for test in failing.iter().take(30) {
        description += &format!("\n- {test}");
    }
    for test in check.texts("excused").iter().take(10) {
        description += &format!("\n- {test} (may go on failing)");
    }
    if let Some(uri) = check["uri"].as_str() {
        let output = text::head_and_tail(check.text("output"), 6000);
        description += &format!("\nIts output [{}]:\n{output}", citations.cite(uri));
    }
    description
}

/// Leaves out of a message what it has already said.
struct Repeats {
    /// The long texts so far.
    said: Vec<String>,
    compared: usize,
}

impl Repeats {
    /// Copies a value, with each long text that came before replaced by a reference to it. Only the fields that hold
    /// prose are changed, because a path or a choice must stay as it is.
    fn remove_from(&mut self, value: &Value, key: &str) -> Value {
        match value {
            Value::String(text)
                if text.len() >= SHORTEST_REPEAT && self.compared < MAX_COMPARED && wording::is_prose(key) =>
            {
                self.compared += 1;
                let above = wording::text("said_above");
                if self.said.iter().any(|earlier| earlier.contains(text.as_str())) {
                    return above.into();
                }
                let shorter = self.said.iter().fold(text.clone(), |text, earlier| text.replace(earlier, above));
                self.said.push(text.clone());
                shorter.into()
            }
            Value::Array(values) => values.iter().map(|value| self.remove_from(value, key)).collect(),
            Value::Object(fields) => {
                fields.iter().map(|(key, value)| (key.clone(), self.remove_from(value, key))).collect()
            }
            other => other.clone(),
        }
    }
}
