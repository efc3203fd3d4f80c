//! Turns a brief into the first message to a model.

use serde_json::{Value, json};

use crate::toolkit::shared;
use crate::{Brief, Fields, citations};

/// A shorter text costs little more than a reference to it would.
const SHORTEST_REPEAT: usize = 30;
/// How many texts a later one is compared with.
const MAX_REMEMBERED: usize = 200;

/// Shortens a long text to about `limit` bytes, by keeping its start and its end.
pub fn head_and_tail(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    let head = (0..=limit / 3).rfind(|at| text.is_char_boundary(*at)).unwrap_or(0);
    let tail = (text.len() - limit * 2 / 3..text.len()).find(|at| text.is_char_boundary(*at)).unwrap_or(text.len());
    format!("{}\n[… {} bytes left out …]\n{}", &text[..head], tail - head, &text[tail..])
}

/// Wraps a value in `<tag>`, as text for a model. Returns `None` if the value is empty.
pub fn section(tag: &str, value: &Value) -> Option<String> {
    let text = match citations::shorten(value) {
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

/// Describes a check's result on the base: which tests fail, and what it printed.
fn describe_check(check: &Value) -> String {
    let failing = check.texts("failing");
    let mut text = format!(
        "`{}`, before any work: {} fail. Those that bear on the ticket must pass by the end.",
        check.text("command"),
        failing.len()
    );
    for test in failing.iter().take(30) {
        text += &format!("\n- {test}");
    }
    for test in check.texts("excused").iter().take(10) {
        text += &format!("\n- {test} (may go on failing)");
    }
    if let Some(uri) = check["uri"].as_str() {
        text += &format!("\nIts output [{}]:\n{}", citations::cite(uri), head_and_tail(check.text("output"), 6000));
    }
    text
}

/// Leaves out of a message what it has already said.
struct Repeats {
    /// The long texts so far.
    said: Vec<String>,
}

impl Repeats {
    /// Copies a value, with each long text that came before replaced by a reference to it. Only the fields that hold
    /// prose are changed, because a path or a choice must stay as it is.
    fn remove_from(&mut self, value: &Value, key: &str) -> Value {
        match value {
            Value::String(text) if text.len() >= SHORTEST_REPEAT && shared::SHARED.texts("prose").contains(&key) => {
                let above = shared::text("said_above");
                if self.said.iter().any(|earlier| earlier.contains(text.as_str())) {
                    return above.into();
                }
                let shorter = self.said.iter().fold(text.clone(), |text, earlier| text.replace(earlier, above));
                if self.said.len() < MAX_REMEMBERED {
                    self.said.push(text.clone());
                }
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

/// The context, less the records that the message has elsewhere.
fn without_repeats(brief: &Brief) -> Value {
    let mut context = brief.context.clone();
    if let Some(subject) = context.get_mut("subject").and_then(Value::as_object_mut) {
        subject.retain(|key, value| match key.as_str() {
            "goal" => *value != brief.context["ticket"],
            "output" => *value != brief.input,
            "constraints" => *value != json!(brief.constraints),
            _ => true,
        });
    }
    if let Some(rejections) = context.get_mut("rejections").and_then(Value::as_array_mut) {
        rejections.retain(|rejection| *rejection != brief.context["revision"]["rejection"]);
    }
    context
}

impl Brief {
    /// The brief in words, as a [`Conversation`](crate::Conversation) tells it to a model.
    pub fn in_words(&self) -> String {
        opening_sections(self).join("\n\n")
    }
}

/// The sections of the first message. Those that change from one attempt at a task to the next come last.
pub fn opening_sections(brief: &Brief) -> Vec<String> {
    let context = &without_repeats(brief);
    let goals = [brief.goal.as_str(), context.text("ticket")].into_iter().filter(|goal| goal.len() >= SHORTEST_REPEAT);
    let mut repeats = Repeats { said: goals.map(str::to_owned).collect() };
    let mut sections = vec![
        section("task", &json!(brief.goal)),
        section("users_ticket", &context["ticket"]).filter(|_| context["ticket"] != brief.goal),
        section("constraints_that_bind_you", &json!(brief.constraints)),
        section("items_to_cover_each_exactly_once", &json!(brief.items)),
        section("only_paths_you_may_change", &json!(brief.paths)),
        section("handed_to_you", &repeats.remove_from(&brief.input, "")),
    ];
    for check in context.list("checks") {
        sections.push(section("acceptance_check", &json!(describe_check(check))));
    }
    // Each pair is a key of the context, and the tag to show it under.
    let tagged = |pair: &Value| section(pair[1].as_str()?, &repeats.remove_from(&context[pair[0].as_str()?], ""));
    sections.extend(shared::SHARED.list("context").iter().map(tagged));
    if context["reproduction"] == true {
        sections.push(section("reproduction", &json!(shared::text("reproduction"))));
    }
    sections.into_iter().flatten().collect()
}
