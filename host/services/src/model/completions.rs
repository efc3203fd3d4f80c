//! The Chat Completions wire format, which Ollama, llama.cpp, vLLM, OpenRouter and others support.

use remit_core::types::Usage;
use serde_json::{Value, json};

use super::{
    CallIds, CallLayout, Chat, EMPTY_REPLY, Response, ToolResult, WireFormat, append, count, field, take_list, text,
};

const CALL_LAYOUT: CallLayout = CallLayout {
    id: &["id"],
    name: &["function", "name"],
    arguments: &["function", "arguments"],
    arguments_are_text: true,
};

/// How many of the latest calls are searched for the one that a streamed fragment continues.
const MAX_OPEN_CALLS: usize = 64;

pub struct Completions;

/// A tool call that is being joined from streamed fragments.
struct PartialCall {
    /// The `index` in its fragments, if the server sends one.
    index: Option<u64>,
    call: Value,
}

impl WireFormat for Completions {
    fn path(&self) -> &'static str {
        "chat/completions"
    }

    /// There is no default: the team must name the server.
    fn default_base_url(&self) -> &'static str {
        ""
    }

    fn request_body(&self, chat: &Chat, model: &str, max_output: u64) -> Value {
        let system = json!({ "role": "system", "content": chat.system });
        let messages: Vec<_> = std::iter::once(&system).chain(&chat.messages).collect();
        // Ollama ignores `max_completion_tokens`.
        let mut body = json!({
            "model": model,
            "messages": messages,
            "max_tokens": max_output,
            "stream": true,
            "stream_options": { "include_usage": true },
        });
        if !chat.tools.is_empty() {
            let tool = |tool: &super::Tool| {
                json!({
                    "type": "function",
                    "function": { "name": tool.name, "description": tool.about, "parameters": tool.parameters },
                })
            };
            body["tools"] = chat.tools.iter().map(tool).collect();
        }
        body
    }

    fn user_messages(&self, results: &[ToolResult], text: Option<&str>) -> Vec<Value> {
        let result =
            |result: &ToolResult| json!({ "role": "tool", "tool_call_id": result.call, "content": result.labelled() });
        results.iter().map(result).chain(text.map(|text| json!({ "role": "user", "content": text }))).collect()
    }

    fn assemble(&self, events: Vec<Value>, done: bool) -> Option<Value> {
        let mut message = json!({});
        let mut calls = Vec::new();
        let mut finish = Value::Null;
        let mut usage = Value::Null;
        for event in events {
            let choice = &event["choices"][0];
            if !choice["finish_reason"].is_null() {
                finish.clone_from(&choice["finish_reason"]);
            }
            if !event["usage"].is_null() {
                usage.clone_from(&event["usage"]);
            }
            for (key, value) in choice["delta"].as_object().into_iter().flatten() {
                match (key.as_str(), value) {
                    ("tool_calls", Value::Array(fragments)) => {
                        for fragment in fragments {
                            add_call_fragment(&mut calls, fragment);
                        }
                    }
                    ("role", _) | (_, Value::Null) => {}
                    (_, Value::String(more)) => append(&mut message, key, more),
                    // OpenRouter's `reasoning_details`, which must go back in order and unchanged.
                    (_, Value::Array(more)) => match &mut message[key] {
                        Value::Array(kept) => kept.extend(more.iter().cloned()),
                        slot => *slot = value.clone(),
                    },
                    _ => message[key] = value.clone(),
                }
            }
        }
        message["tool_calls"] = calls.into_iter().map(|partial| partial.call).collect();
        (done || !finish.is_null())
            .then(|| json!({ "choices": [{ "message": message, "finish_reason": finish }], "usage": usage }))
    }

    fn parse_reply(&self, reply: Value, ids: &mut CallIds) -> Response {
        let choice = &reply["choices"][0];
        let usage = &reply["usage"];
        let mut message = choice["message"].clone();
        let stop = text(&choice["finish_reason"]).to_owned();
        let mut response = Response {
            truncated: ["length", "content_filter"].contains(&stop.as_str()),
            text: text(&message["content"]).to_owned(),
            stop,
            usage: Usage {
                input_tokens: count(&usage["prompt_tokens"]),
                cached_tokens: count(&usage["prompt_tokens_details"]["cached_tokens"]),
                output_tokens: count(&usage["completion_tokens"]),
                cost: None,
            },
            cache_write_tokens: count(&usage["prompt_tokens_details"]["cache_write_tokens"]),
            ..Response::default()
        };
        // Look for calls whatever the finish reason is, because some servers say `stop` even when there are calls.
        let mut calls = take_list(&mut message, "tool_calls");
        if response.truncated {
            calls.clear();
        }
        for call in &mut calls {
            response.calls.push(ids.extract_call(call, &CALL_LAYOUT));
            call["type"] = "function".into();
        }
        message["role"] = "assistant".into();
        message["content"] =
            if response.text.is_empty() && calls.is_empty() { EMPTY_REPLY } else { &response.text }.into();
        message["tool_calls"] = if calls.is_empty() { Value::Null } else { calls.into() };
        if let Some(fields) = message.as_object_mut() {
            fields.retain(|_, value| !value.is_null());
        }
        Response { raw: vec![message], ..response }
    }
}

/// Adds a streamed fragment to the call that it continues, or starts a new call with it.
///
/// Fragments are joined by index. A fragment that has a name starts a new call if it has no index, or if it brings a
/// different id to an index that is in use.
fn add_call_fragment(calls: &mut Vec<PartialCall>, fragment: &Value) {
    let index = fragment["index"].as_u64();
    let id = text(&fragment["id"]);
    let name = text(&fragment["function"]["name"]);
    let is_continued = |partial: &PartialCall| {
        let has_other_id = !id.is_empty() && !text(&partial.call["id"]).is_empty() && partial.call["id"] != id;
        partial.index == index && (name.is_empty() || (index.is_some() && !has_other_id))
    };
    let position = match calls.iter().rev().take(MAX_OPEN_CALLS).position(is_continued) {
        Some(from_end) => calls.len() - 1 - from_end,
        None => {
            calls.push(PartialCall { index, call: json!({}) });
            calls.len() - 1
        }
    };
    let call = &mut calls[position].call;
    for (key, value) in fragment.as_object().into_iter().flatten() {
        if !["index", "function"].contains(&key.as_str()) && !value.is_null() && value != "" {
            *field(call, key) = value.clone();
        }
    }
    let function = field(call, "function");
    if !name.is_empty() {
        *field(function, "name") = name.into();
    }
    match &fragment["function"]["arguments"] {
        Value::String(more) => append(function, "arguments", more),
        Value::Null => {}
        object => *field(function, "arguments") = object.clone(),
    }
}
