//! Short names for evidence. A model copies `E7` more surely than a hundred characters of hash.

use std::cell::RefCell;
use std::collections::HashMap;

use serde_json::Value;

const SCHEME: &str = "evidence://";

thread_local! {
    static URIS: RefCell<(Vec<String>, HashMap<String, usize>)> = RefCell::default();
}

/// The name under which a model is shown a piece of evidence, and may cite it.
pub fn cite(uri: &str) -> String {
    URIS.with_borrow_mut(|(uris, numbers)| {
        let number = numbers.entry(uri.to_owned()).or_insert_with(|| {
            uris.push(uri.to_owned());
            uris.len()
        });
        format!("E{number}")
    })
}

fn map(value: &Value, key: &str, change: &impl Fn(&str, &str) -> Option<String>) -> Value {
    match value {
        Value::String(text) => change(key, text).map_or_else(|| value.clone(), Value::String),
        Value::Array(values) => values.iter().map(|value| map(value, key, change)).collect(),
        Value::Object(fields) => fields.iter().map(|(key, value)| (key.clone(), map(value, key, change))).collect(),
        _ => value.clone(),
    }
}

pub fn shorten(value: &Value) -> Value {
    map(value, "", &|_, text| text.starts_with(SCHEME).then(|| cite(text)))
}

/// Puts URIs in place of names, under the keys that hold evidence: elsewhere `E7` may be just text.
pub fn expand(value: &Value, keys: &[String]) -> Value {
    map(value, "", &|key, text| {
        let number = text.trim_matches(['[', ']', ' ']).strip_prefix('E')?.parse::<usize>().ok()?;
        URIS.with_borrow(|(uris, _)| uris.get(number.checked_sub(1)?).cloned())
            .filter(|_| keys.iter().any(|known| known == key))
    })
}

/// Rewrites a schema to ask for names in place of URIs, and collects the keys where it does.
pub fn in_schema(schema: &mut Value, key: &str, keys: &mut Vec<String>) {
    if schema["format"] == "evidence-uri" {
        keys.push(key.to_owned());
        *schema = serde_json::json!({ "type": "string", "description": crate::toolkit::shared::text("evidence") });
    }
    match schema {
        Value::Object(fields) => {
            fields.iter_mut().for_each(|(name, inner)| in_schema(inner, if name == "items" { key } else { name }, keys))
        }
        Value::Array(values) => values.iter_mut().for_each(|inner| in_schema(inner, key, keys)),
        _ => {}
    }
}
