//! A brief, as a model is told it.

use serde_json::{Value, json};

use crate::toolkit::shared;
use crate::{Brief, Fields, citations};

/// The start and the end of a long text, within about `limit` bytes.
pub fn head_and_tail(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    let head = (0..=limit / 3).rfind(|at| text.is_char_boundary(*at)).unwrap_or(0);
    let tail = (text.len() - limit * 2 / 3..text.len()).find(|at| text.is_char_boundary(*at)).unwrap_or(text.len());
    format!("{}\n[… {} bytes left out …]\n{}", &text[..head], tail - head, &text[tail..])
}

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

pub fn tell(brief: &Brief) -> Vec<String> {
    let context = &brief.context;
    let mut sections = vec![
        section("task", &json!(brief.goal)),
        section("users_ticket", &context["ticket"]).filter(|_| context["ticket"] != brief.goal),
        section("constraints_that_bind_you", &json!(brief.constraints)),
        section("items_to_cover_each_exactly_once", &json!(brief.items)),
        section("only_paths_you_may_change", &json!(brief.paths)),
        section("handed_to_you", &brief.input),
    ];
    for check in context.list("checks") {
        let failing = check.texts("failing");
        let mut told =
            format!("`{}`, before any work: {} fail that must pass by the end.", check.text("command"), failing.len());
        told.extend(failing.iter().take(30).map(|test| format!("\n- {test}")));
        told.extend(check.texts("excused").iter().take(10).map(|test| format!("\n- {test} (may go on failing)")));
        told.extend(check["uri"].as_str().map(|uri| {
            format!("\nIts output [{}]:\n{}", citations::cite(uri), head_and_tail(check.text("output"), 6000))
        }));
        sections.push(section("acceptance_check", &json!(told)));
    }
    let tagged = |pair: &Value| section(pair[1].as_str()?, &context[pair[0].as_str()?]);
    sections.extend(shared::SHARED.list("context").iter().map(tagged));
    if context["reproduction"] == true {
        sections.push(section("reproduction", &json!(shared::text("reproduction"))));
    }
    sections.into_iter().flatten().collect()
}
