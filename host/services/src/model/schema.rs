//! Puts a tool's schema in a form that every provider accepts, and repairs arguments that a server has garbled.

use remit_core::types::json;
use serde_json::{Map, Value};

const COMBINATORS: [&str; 3] = ["allOf", "anyOf", "oneOf"];

/// Rewrites the parts of a tool's schema that some provider refuses. The result allows all that the original does.
pub fn make_portable(schema: &mut Value) {
    let Value::Object(top) = schema else { return };
    top.remove("$schema");
    for keyword in COMBINATORS {
        if let Some(Value::Array(parts)) = top.remove(keyword) {
            merge_into(top, &parts, keyword == "allOf");
        }
    }
    top.retain(|keyword, value| keyword != "$defs" || value.as_object().is_none_or(|fields| !fields.is_empty()));
    top.entry("properties").or_insert_with(|| Map::new().into());
    spell_out_types(schema);
}

/// Anthropic allows no alternatives at the top of a schema, so their properties are moved up to it.
fn merge_into(top: &mut Map<String, Value>, parts: &[Value], must_meet_all: bool) {
    let original = Value::Object(top.clone());
    let mut properties = original["properties"].as_object().cloned().unwrap_or_default();
    let mut required = original["required"].as_array().cloned().unwrap_or_default();
    for part in parts {
        let target = part["$ref"].as_str().and_then(|reference| original.pointer(reference.strip_prefix('#')?));
        let part = target.unwrap_or(part);
        for (name, schema) in part["properties"].as_object().into_iter().flatten() {
            let known = properties.entry(name).or_insert_with(|| schema.clone());
            if known != schema && !must_meet_all && original["properties"][name].is_null() {
                match known["anyOf"].as_array().cloned() {
                    Some(others) => known["anyOf"] = [others, vec![schema.clone()]].concat().into(),
                    None => *known = serde_json::json!({ "anyOf": [known.take(), schema] }),
                }
            }
        }
        if must_meet_all {
            let more: Vec<_> = part["required"]
                .as_array()
                .into_iter()
                .flatten()
                .filter(|name| !required.contains(name))
                .cloned()
                .collect();
            required.extend(more);
        }
    }
    top.insert("properties".into(), properties.into());
    top.insert("required".into(), required.into());
}

/// Gemini needs a `type` beside an `enum`, and has no `const`. It and OpenAI need `items` for a list.
fn spell_out_types(schema: &mut Value) {
    let Value::Object(keywords) = schema else { return };
    if let Some(only) = keywords.remove("const") {
        keywords.insert("enum".into(), vec![only].into());
    }
    let choices = keywords.get("enum").and_then(Value::as_array);
    let is_all = |is_kind: fn(&Value) -> bool| choices.is_some_and(|choices| choices.iter().all(is_kind));
    let kinds =
        [("string", Value::is_string as fn(&_) -> _), ("number", Value::is_number), ("boolean", Value::is_boolean)];
    if let Some((kind, _)) = kinds.into_iter().find(|(_, is_kind)| is_all(*is_kind)) {
        keywords.entry("type").or_insert(kind.into());
    }
    if keywords.get("type").is_some_and(|kind| kind == "array") {
        keywords.entry("items").or_insert_with(|| Map::new().into());
    }
    for (keyword, inner) in keywords {
        match (keyword.as_str(), inner) {
            ("properties" | "$defs" | "definitions", Value::Object(named)) => {
                named.values_mut().for_each(spell_out_types)
            }
            ("allOf" | "anyOf" | "oneOf", Value::Array(parts)) => parts.iter_mut().for_each(spell_out_types),
            ("items" | "additionalProperties", inner) => spell_out_types(inner),
            _ => {}
        }
    }
}

/// Some servers hand over a list, an object, a number or a boolean as a string of JSON. Where the schema allows no
/// string there, and does allow what that JSON is, the string is replaced. Returns whether any was.
pub fn parse_stringified(value: &mut Value, schema: &Value) -> bool {
    let allows = |kind: &str| {
        let alternatives = schema["anyOf"].as_array().into_iter().flatten();
        let mut types = std::iter::once(schema).chain(alternatives).map(|one| &one["type"]);
        types.any(|kinds| kinds == kind || kinds.as_array().is_some_and(|kinds| kinds.iter().any(|one| one == kind)))
    };
    let is_allowed = |parsed: &Value| match parsed {
        Value::Array(_) => allows("array"),
        Value::Object(_) => allows("object"),
        Value::Bool(_) => allows("boolean"),
        Value::Number(number) => allows("number") || (allows("integer") && !number.is_f64()),
        Value::Null | Value::String(_) => false,
    };
    let mut has_changed = false;
    if let Some(text) = value.as_str().filter(|_| !allows("string"))
        && let Some(parsed) = json::parse("", text).ok().filter(is_allowed)
    {
        *value = parsed;
        has_changed = true;
    }
    match value {
        Value::Object(fields) => {
            for (name, field) in fields {
                has_changed |= parse_stringified(field, &schema["properties"][name]);
            }
        }
        Value::Array(items) => {
            for item in items {
                has_changed |= parse_stringified(item, &schema["items"]);
            }
        }
        _ => {}
    }
    has_changed
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn alternatives_move_to_the_top_and_every_enum_gets_a_type() {
        let mut schema = json!({
            "$schema": "x", "type": "object", "$defs": { "b": { "properties": { "kind": { "const": "b" } } } },
            "anyOf": [{ "properties": { "kind": { "enum": ["a"] }, "enum": { "type": "array" } }, "required": ["enum"] }, { "$ref": "#/$defs/b" }],
        });
        make_portable(&mut schema);
        let word = |word| json!({ "type": "string", "enum": [word] });
        let properties =
            json!({ "kind": { "anyOf": [word("a"), word("b")] }, "enum": { "type": "array", "items": {} } });
        let definitions = json!({ "b": { "properties": { "kind": word("b") } } });
        assert_eq!(schema, json!({ "type": "object", "properties": properties, "required": [], "$defs": definitions }));
    }

    #[test]
    fn only_a_string_that_the_schema_rules_out_is_parsed() {
        let schema = json!({ "properties": {
            "list": { "type": "array", "items": { "type": "integer" } }, "text": { "type": "string" },
            "either": { "type": ["string", "array"] }, "on": { "type": "boolean" }, "wrong": { "type": "array" },
        } });
        let mut value =
            json!({ "list": "[\"1\"]", "text": "[1]", "either": "[1]", "on": "true", "wrong": "1", "new": "1" });
        assert!(parse_stringified(&mut value, &schema));
        assert_eq!(value, json!({ "list": [1], "text": "[1]", "either": "[1]", "on": true, "wrong": "1", "new": "1" }));
    }
}
