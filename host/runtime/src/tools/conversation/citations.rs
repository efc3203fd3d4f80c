//! Short names for evidence. A model copies `E7` more reliably than a URI with a long hash in it.

use std::collections::BTreeSet;

use indexmap::IndexSet;
use serde_json::{Value, json};

use super::wording;

const SCHEME: &str = "evidence://";
/// The most that one agent's table may hold. Further evidence is shown by its URI, which a model can cite too.
const MAX_BYTES: usize = 16 << 20;

/// The evidence that one agent has given a short name. The URI of `E1` comes first.
#[derive(Default)]
pub struct Citations {
    uris: IndexSet<String>,
    bytes: usize,
}

impl Citations {
    /// Returns the short name by which a model sees and cites a piece of evidence.
    pub fn cite(&mut self, uri: &str) -> String {
        if !self.uris.contains(uri) && self.bytes + uri.len() <= MAX_BYTES {
            self.bytes += uri.len();
            self.uris.insert(uri.to_owned());
        }
        self.uris.get_index_of(uri).map_or_else(|| uri.to_owned(), |index| format!("E{}", index + 1))
    }

    /// Replaces evidence URIs with their short names.
    pub fn shorten(&mut self, value: &Value) -> Value {
        map_strings(value, "", &mut |_, text| text.starts_with(SCHEME).then(|| self.cite(text)))
    }

    /// Replaces short names with their URIs, but only under `keys`. Anywhere else, `E7` may be ordinary text.
    pub fn expand(&self, value: &Value, keys: &BTreeSet<String>) -> Value {
        map_strings(value, "", &mut |key, text| {
            if !keys.contains(key) {
                return None;
            }
            let number = text.trim_matches(['[', ']', ' ']).strip_prefix('E')?.parse::<usize>().ok()?;
            self.uris.get_index(number.checked_sub(1)?).cloned()
        })
    }
}

/// Copies a value, replacing each string for which `change(key, string)` returns another.
fn map_strings(value: &Value, key: &str, change: &mut impl FnMut(&str, &str) -> Option<String>) -> Value {
    match value {
        Value::String(text) => change(key, text).map_or_else(|| value.clone(), Value::String),
        Value::Array(values) => values.iter().map(|value| map_strings(value, key, change)).collect(),
        Value::Object(fields) => {
            fields.iter().map(|(key, value)| (key.clone(), map_strings(value, key, change))).collect()
        }
        _ => value.clone(),
    }
}

/// Rewrites a schema to ask for short names instead of URIs, and adds each affected key to `keys`.
pub fn rewrite_schema(schema: &mut Value, key: &str, keys: &mut BTreeSet<String>) {
    if schema["format"] == "evidence-uri" {
        keys.insert(key.to_owned());
        *schema = json!({ "type": "string", "description": wording::text("evidence") });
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
