//! What a model's provider or an MCP server answers.

use std::collections::BTreeSet;

use remit_core::team::Rules;
use remit_core::types::{Provider, json};
use remit_services::model::{Chat, ErrorClass, ModelError, Tool, stream};
use remit_services::{http, readable_parts};
use serde_json::json;

use crate::{Target, lossy, parts};

pub const TARGET: Target = Target {
    name: "replies",
    parsers: &[
        ("messages", |bytes| reply(Provider::Anthropic, bytes)),
        ("responses", |bytes| reply(Provider::Openai, bytes)),
        ("completions", |bytes| reply(Provider::Compatible, bytes)),
        ("error", error),
        ("mcp", mcp_result),
    ],
};

fn reply(provider: Provider, bytes: &[u8]) -> Option<()> {
    let parameters = json!({ "properties": { "n": { "type": "array", "items": { "type": "integer" } } } });
    let tool = Tool { name: "f".into(), about: String::new(), parameters };
    let mut chat = Chat::new(provider, Rules::CURRENT, String::new(), vec![tool]);
    let mut response = stream::read(&chat, bytes).ok()?;
    let ids: BTreeSet<_> = response.calls.iter().map(|call| &call.id).filter(|id| !id.is_empty()).collect();
    assert!(ids.len() == response.calls.len() && (ids.is_empty() || !response.truncated));
    chat.fill_in_usage(&mut response);
    chat.was_prompt_truncated(&response);
    chat.push_response(&response);
    chat.push_turn(&[], None, Vec::new());
    chat.shorten();
    (!response.calls.is_empty()).then_some(())
}

/// The parts are a status, a body, and the value of `Retry-After`.
fn error(bytes: &[u8]) -> Option<()> {
    let [status, body, retry_after] = parts(bytes).map(lossy);
    http::retry_after(&retry_after);
    let error = ModelError::from_response(status.parse().ok()?, &body);
    assert!(!error.message.contains(char::is_control), "{error:?}");
    error.blames_cap(4096);
    (error.class != ErrorClass::Refused).then_some(())
}

/// Each part keeps all that it had, and has a text.
fn mcp_result(bytes: &[u8]) -> Option<()> {
    let result = json::parse("", &lossy(bytes)).ok()?;
    let given = result["content"].as_array()?;
    let readable = readable_parts(result["content"].clone(), result.get("structuredContent").cloned());
    assert!((given.len()..=given.len() + 1).contains(&readable.as_array().unwrap().len()));
    for (index, part) in given.iter().enumerate() {
        let Some(fields) = part.as_object() else { continue };
        assert!(!readable[index]["text"].is_null());
        assert!(fields.iter().all(|(key, value)| value.is_null() || readable[index][key] == *value));
    }
    Some(())
}
