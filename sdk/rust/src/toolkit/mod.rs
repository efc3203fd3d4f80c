//! Ready-made tools for a model. Calling one of these functions makes the component import the tool behind it.

pub(crate) mod ending;
mod files;
pub(crate) mod judging;
mod outside;
pub(crate) mod shared;
pub(crate) mod talk;

use serde_json::{Value, json};

pub use files::{exec, extras, guidance, modes, overview, read, write};
pub use judging::eval;
pub use outside::{deploy, fetch, mcp};
pub use talk::{board, escalate};

/// Builds a JSON Schema for a tool's arguments, from a name, a type and a description for each.
///
/// A name that ends in `?` is optional. A type that ends in `[]` is a list, and `evidence` is a type.
pub fn fields(fields: &[(&str, &str, &str)]) -> Value {
    let schema_of = |kind: &str| {
        if kind == "evidence" { json!({ "type": "string", "format": "evidence-uri" }) } else { json!({ "type": kind }) }
    };
    let property = |(name, kind, about): &(&str, &str, &str)| {
        let mut schema = kind
            .strip_suffix("[]")
            .map_or_else(|| schema_of(kind), |kind| json!({ "type": "array", "items": schema_of(kind) }));
        schema["description"] = json!(about);
        (name.trim_end_matches('?').to_owned(), schema)
    };
    let required: Vec<_> = fields.iter().map(|(name, ..)| name).filter(|name| !name.ends_with('?')).collect();
    json!({ "type": "object", "properties": fields.iter().map(property).collect::<Value>(), "required": required })
}

/// Reads a list of strings. Other values are converted, because a model may write `["-n", 4]`.
fn string_list(arguments: &Value, key: &str) -> Vec<String> {
    let to_string = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    arguments[key].as_array().into_iter().flatten().map(to_string).collect()
}
