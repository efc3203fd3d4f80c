//! Reads `toolkit.json`, which holds the fixed texts and the tool descriptions that are sent to a model.

use std::sync::LazyLock;

use serde_json::{Map, Value, json};

use super::fields::Fields;

static WORDING: LazyLock<Value> =
    LazyLock::new(|| serde_json::from_str(include_str!("toolkit.json")).unwrap_or_default());

/// One of the fixed texts.
pub fn text(name: &str) -> &'static str {
    WORDING["texts"].text(name)
}

/// Whether a field of this name holds prose, and not a path or a choice.
pub fn is_prose(key: &str) -> bool {
    WORDING.list("prose").iter().any(|known| known == key)
}

/// The keys of a brief's context that a model is shown, in order, each with the tag to show it under.
pub fn context_tags() -> impl Iterator<Item = (&'static str, &'static str)> {
    WORDING.list("context").iter().filter_map(|pair| pair[0].as_str().zip(pair[1].as_str()))
}

/// A standard tool's description.
pub fn about(name: &str) -> &'static str {
    WORDING["tools"][name].text("about")
}

/// The schema of a standard tool's arguments.
pub fn parameters(name: &str) -> Value {
    object_schema(WORDING["tools"][name].list("fields"))
}

fn object_schema(fields: &[Value]) -> Value {
    let mut properties = Map::new();
    let mut required = Vec::new();
    for field in fields {
        let [name, kind, about] = [0, 1, 2].map(|index| field[index].as_str().unwrap_or_default());
        let mut schema = type_schema(kind);
        if !about.is_empty() {
            schema["description"] = about.into();
        }
        properties.insert(name.trim_end_matches('?').to_owned(), schema);
        if !name.ends_with('?') {
            required.push(name);
        }
    }
    json!({ "type": "object", "properties": properties, "required": required })
}

fn type_schema(kind: &str) -> Value {
    if let Some(element) = kind.strip_suffix("[]") {
        return json!({ "type": "array", "items": type_schema(element) });
    }
    match kind {
        "evidence" => json!({ "type": "string", "format": "evidence-uri" }),
        "comment" => object_schema(WORDING.list("comment")),
        _ => json!({ "type": kind }),
    }
}
