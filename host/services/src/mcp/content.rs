//! Gives each part of an MCP tool's result a `text`, which is what a role shows to its model.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use remit_core::types::text;
use serde_json::{Value, json};

/// Returns the parts, each with a `text` beside its own fields, and then one for `structured` if it tells more.
pub fn readable_parts(content: Value, structured: Option<Value>) -> Value {
    let Value::Array(mut parts) = content else { return content };
    for part in parts.iter_mut().filter(|part| part.is_object() && part["text"].is_null()) {
        part["text"] = describe(part).into();
    }
    let texts: Vec<_> = parts.iter().filter_map(|part| part["text"].as_str()).collect();
    if let Some(structured) = structured.filter(|structured| !is_told_by(structured, &texts)) {
        parts.push(json!({ "type": "text", "text": structured.to_string() }));
    }
    parts.into()
}

fn describe(part: &Value) -> String {
    let field = |value: &Value, key: &str| value[key].as_str().unwrap_or_default().to_owned();
    let not_shown = |what: &str, media: &Value, data: &str| {
        let size = text::size(field(media, data).len() as u64 / 4 * 3);
        format!("[{what}: {} of about {size}, which can't be shown]", media["mimeType"].as_str().unwrap_or("data"))
    };
    match part["type"].as_str().unwrap_or_default() {
        "resource" => {
            let resource = &part["resource"];
            let uri = field(resource, "uri");
            let decoded = || String::from_utf8(BASE64_STANDARD.decode(resource["blob"].as_str()?).ok()?).ok();
            match resource["text"].as_str().map(str::to_owned).or_else(decoded).filter(|text| !text.contains('\0')) {
                Some(text) => format!("[{uri}]\n{text}"),
                None => not_shown(&uri, resource, "blob"),
            }
        }
        "resource_link" => {
            format!("[a link to {}] {} {}", field(part, "uri"), field(part, "name"), field(part, "description"))
        }
        kind => not_shown(kind, part, "data"),
    }
}

/// Whether the texts already say all that a structured result does. A server should send it in both forms, and some
/// wrap a plain value as `{"result": …}`.
fn is_told_by(structured: &Value, texts: &[&str]) -> bool {
    let is_same =
        |text: &&str, value: &Value| value == text || serde_json::from_str(text).is_ok_and(|own: Value| own == *value);
    let is_told = |value: &Value| texts.iter().any(|text| is_same(text, value));
    let wrapped = structured.as_object().filter(|fields| fields.len() == 1).and_then(|fields| fields.get("result"));
    let is_listed = |items: &Vec<Value>| {
        items.len() == texts.len() && texts.iter().zip(items).all(|(text, item)| is_same(text, item))
    };
    is_told(structured) || wrapped.is_some_and(|value| is_told(value) || value.as_array().is_some_and(is_listed))
}
