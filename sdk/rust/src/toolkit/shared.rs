//! What every SDK says to a model, from `toolkit.json`.

use std::sync::LazyLock;

use serde_json::Value;

use crate::{Fields, Step, Tool, parse};

pub static SHARED: LazyLock<Value> = LazyLock::new(|| parse(include_str!("../toolkit.json")));

pub fn text(name: &str) -> &'static str {
    SHARED["texts"].text(name)
}

pub fn about(name: &str) -> &'static str {
    SHARED["tools"][name].text("about")
}

pub fn parameters(name: &str) -> Value {
    let part = |field: &'static Value, index: usize| field[index].as_str().unwrap_or_default();
    super::fields(
        &SHARED["tools"][name]
            .list("fields")
            .iter()
            .map(|field| (part(field, 0), part(field, 1), part(field, 2)))
            .collect::<Vec<_>>(),
    )
}

pub fn standard<'a, T: Into<Step>>(name: &str, mut run: impl FnMut(&Value) -> T + 'a) -> Tool<'a> {
    Tool::new(name, about(name), parameters(name), move |arguments| run(arguments).into())
}
