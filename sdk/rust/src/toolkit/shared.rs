//! Reads `toolkit.json`, which holds the texts and tool descriptions that all of the SDKs send to a model.

use std::sync::LazyLock;

use serde_json::Value;

use crate::{Fields, Step, Tool, parse};

pub static SHARED: LazyLock<Value> = LazyLock::new(|| parse(include_str!("../toolkit.json")));

/// One of the fixed texts.
pub fn text(name: &str) -> &'static str {
    SHARED["texts"].text(name)
}

/// A standard tool's description.
pub fn about(name: &str) -> &'static str {
    SHARED["tools"][name].text("about")
}

/// The schema of a standard tool's arguments.
pub fn parameters(name: &str) -> Value {
    let part = |field: &'static Value, index: usize| field[index].as_str().unwrap_or_default();
    let fields = SHARED["tools"][name].list("fields");
    let fields: Vec<_> = fields.iter().map(|field| (part(field, 0), part(field, 1), part(field, 2))).collect();
    super::fields(&fields)
}

/// Makes the standard tool `name`, with `run` as its implementation.
pub fn standard<'a, T: Into<Step>>(name: &str, mut run: impl FnMut(&Value) -> T + 'a) -> Tool<'a> {
    Tool::new(name, about(name), parameters(name), move |arguments| run(arguments).into())
}
