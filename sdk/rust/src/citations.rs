//! Short names for evidence. A model copies `E7` more reliably than a URI with a long hash in it.

use std::cell::RefCell;
use std::collections::HashMap;

use serde_json::Value;

const SCHEME: &str = "evidence://";

/// The evidence that has been given a short name.
#[derive(Default)]
struct Citations {
    /// The URI of `E1` comes first.
    uris: Vec<String>,
    numbers: HashMap<String, usize>,
}

thread_local! {
    static CITATIONS: RefCell<Citations> = RefCell::default();
}

/// Returns the short name, such as `E7`, by which a model sees and cites a piece of evidence.
pub fn cite(uri: &str) -> String {
    CITATIONS.with_borrow_mut(|Citations { uris, numbers }| {
        let number = numbers.entry(uri.to_owned()).or_insert_with(|| {
            uris.push(uri.to_owned());
            uris.len()
        });
        format!("E{number}")
    })
}

/// Copies a value, replacing each string for which `change(key, string)` returns another.
fn map_strings(value: &Value, key: &str, change: &impl Fn(&str, &str) -> Option<String>) -> Value {
    match value {
        Value::String(text) => change(key, text).map_or_else(|| value.clone(), Value::String),
        Value::Array(values) => values.iter().map(|value| map_strings(value, key, change)).collect(),
        Value::Object(fields) => {
            fields.iter().map(|(key, value)| (key.clone(), map_strings(value, key, change))).collect()
        }
        _ => value.clone(),
    }
}

/// Replaces evidence URIs with their short names.
pub fn shorten(value: &Value) -> Value {
    map_strings(value, "", &|_, text| text.starts_with(SCHEME).then(|| cite(text)))
}

/// Replaces short names with their URIs, but only under `keys`. Anywhere else, `E7` may be ordinary text.
pub fn expand(value: &Value, keys: &[String]) -> Value {
    map_strings(value, "", &|key, text| {
        if !keys.iter().any(|known| known == key) {
            return None;
        }
        let number = text.trim_matches(['[', ']', ' ']).strip_prefix('E')?.parse::<usize>().ok()?;
        CITATIONS.with_borrow(|citations| citations.uris.get(number.checked_sub(1)?).cloned())
    })
}

/// Rewrites a schema to ask for short names instead of URIs, and adds each affected key to `keys`.
pub fn rewrite_schema(schema: &mut Value, key: &str, keys: &mut Vec<String>) {
    if schema["format"] == "evidence-uri" {
        keys.push(key.to_owned());
        *schema = serde_json::json!({ "type": "string", "description": crate::toolkit::shared::text("evidence") });
    }
    match schema {
        Value::Object(fields) => {
            for (name, inner) in fields {
                // The elements of an array belong to the array's own key.
                rewrite_schema(inner, if name == "items" { key } else { name }, keys);
            }
        }
        Value::Array(values) => {
            for inner in values {
                rewrite_schema(inner, key, keys);
            }
        }
        _ => {}
    }
}
