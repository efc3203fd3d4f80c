//! Parses and measures JSON that a role supplies.

use serde_json::Value;

use super::Refusal;

pub const MAX_BYTES: usize = 8 << 20;
/// This is half of the parser's own limit, so that a value still parses after the host has nested it in a record.
const MAX_DEPTH: usize = 64;

/// Parses JSON within the limits on size and depth. Empty text is `null`. `what` is what a refusal calls the value.
pub fn parse(what: &str, text: &str) -> Result<Value, Refusal> {
    if text.len() > MAX_BYTES {
        return Err(Refusal::JsonTooLarge { what: what.to_owned(), bytes: text.len() });
    }
    if text.trim().is_empty() {
        return Ok(Value::Null);
    }
    let value = serde_json::from_str(text)
        .map_err(|error| Refusal::NotJson { what: what.to_owned(), error: error.to_string() })?;
    if depth(&value) > MAX_DEPTH {
        return Err(Refusal::JsonTooDeep { what: what.to_owned(), limit: MAX_DEPTH });
    }
    Ok(value)
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(values) => 1 + values.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

/// Every string value, at any depth.
pub fn strings(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(values) => values.iter().flat_map(strings).collect(),
        Value::Object(fields) => fields.values().flat_map(strings).collect(),
        _ => Vec::new(),
    }
}

/// Converts one of the host's own types to JSON. The keys are sorted, and roles get them in that order.
pub fn value(of: impl serde::Serialize) -> Value {
    serde_json::json!(of)
}

/// Like `serde_json::to_vec`, but it starts with room for most records, which then needn't be moved as they grow.
pub fn bytes(of: &impl serde::Serialize) -> serde_json::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(640);
    serde_json::to_writer(&mut bytes, of)?;
    Ok(bytes)
}

/// The same as `to_string`, which is slower because it goes through a formatter.
pub fn text(value: &Value) -> String {
    // Only a map whose keys are not strings could fail, and a `Value` has none.
    serde_json::to_string(value).unwrap_or_default()
}

/// About how many bytes a value takes as text.
pub fn size(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len() + 2,
        Value::Array(values) => 2 + values.iter().map(size).sum::<usize>(),
        Value::Object(fields) => 2 + fields.iter().map(|(key, value)| key.len() + size(value)).sum::<usize>(),
        // A number, a boolean or null.
        _ => 5,
    }
}
