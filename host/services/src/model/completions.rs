//! The Chat Completions wire format, which Ollama, llama.cpp, vLLM, OpenRouter and others support.

use serde_json::{Map, Value, json};

use super::{
    CONTEXT_FILLED, CallIds, CallLayout, Chat, EMPTY_REPLY, Response, ToolResult, WireFormat, append, field,
    openai_usage, take_list, text,
};

const CALL_LAYOUT: CallLayout = CallLayout {
    id: &["id"],
    name: &["function", "name"],
    arguments: &["function", "arguments"],
    arguments_are_text: true,
};

/// How many of the latest calls are searched for the one that a streamed fragment continues.
const MAX_OPEN_CALLS: usize = 64;

/// The type of the items in OpenRouter's `reasoning_details` that hold plain text.
const REASONING_TEXT: &str = "reasoning.text";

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

    fn request_body(&self, chat: &Chat, model: &str, max_output: u64) -> Value {
        // Claude caches only what a request marks. OpenRouter passes the marks on, and this is how it names Claude.
        let marks_cache = model.trim_start_matches('~').starts_with("anthropic/") && !chat.system.trim().is_empty();
        let mark = json!({ "type": "ephemeral" });
        let marked = json!([{ "type": "text", "text": chat.system, "cache_control": mark }]);
        let system = json!({ "role": "system", "content": if marks_cache { marked } else { json!(chat.system) } });
        let messages: Vec<_> = std::iter::once(&system).chain(&chat.messages).collect();
        // Ollama ignores `max_completion_tokens`.
        let mut body = json!({
            "model": model,
            "messages": messages,
            "max_tokens": max_output,
            "stream": true,
            "stream_options": { "include_usage": true },
        });
        if marks_cache {
            body["cache_control"] = mark;
        }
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
            // Some servers stream a whole message, in place of its pieces.
            let is_empty = message.as_object().is_some_and(Map::is_empty) && calls.is_empty();
            let delta = choice["delta"].as_object().or(choice["message"].as_object().filter(|_| is_empty));
            for (key, value) in delta.into_iter().flatten() {
                add_field_fragment(&mut message, &mut calls, key, value);
            }
        }
        message["tool_calls"] = calls.into_iter().map(|partial| partial.call).collect();
        (done || !finish.is_null())
            .then(|| json!({ "choices": [{ "message": message, "finish_reason": finish }], "usage": usage }))
    }

    fn parse_reply(&self, reply: Value, ids: &mut CallIds) -> Response {
        let choice = &reply["choices"][0];
        let mut message = choice["message"].clone();
        let stop = text(&choice["finish_reason"]).to_owned();
        let refusal = text(&message["refusal"]);
        let mut response = Response {
            truncated: ["length", "model_length", CONTEXT_FILLED].contains(&stop.as_str()),
            is_refusal: !refusal.is_empty() || stop.starts_with("content_filter"),
            text: text_of(&message["content"]) + refusal,
            stop,
            ..openai_usage(&reply["usage"], "prompt", "completion")
        };
        // Look for calls whatever the finish reason is, because some servers say `stop` even when there are calls.
        let mut calls = take_list(&mut message, "tool_calls");
        let only_call = field(&mut message, "function_call").take();
        if calls.is_empty() && !text(&only_call["name"]).is_empty() {
            calls.push(json!({ "function": only_call }));
        }
        if response.truncated || response.is_refusal {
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
        if let Some(details) = message["reasoning_details"].as_array_mut() {
            details.retain(|detail| !lacks_its_signature(detail));
        }
        if let Some(fields) = message.as_object_mut() {
            fields.retain(|_, value| !value.is_null());
        }
        Response { raw: vec![message], ..response }
    }
}

/// The text of a message's content, which is a string or a list of parts. A part that holds reasoning has no `text`.
fn text_of(content: &Value) -> String {
    match content {
        Value::Array(parts) => parts.iter().map(|part| part.as_str().unwrap_or(text(&part["text"]))).collect(),
        other => text(other).to_owned(),
    }
}

/// Adds one field of a streamed piece to the message and its calls.
fn add_field_fragment(message: &mut Value, calls: &mut Vec<PartialCall>, key: &str, value: &Value) {
    match (key, value) {
        ("role", _) | (_, Value::Null) => {}
        ("content", _) => append(message, key, &text_of(value)),
        ("tool_calls", Value::Array(fragments)) => fragments.iter().for_each(|one| add_call_fragment(calls, one)),
        ("function_call", _) => add_function_fragment(field(message, key), value),
        (_, Value::String(more)) => append(message, key, more),
        (_, Value::Array(more)) => {
            let mut kept = take_list(message, key);
            for item in more {
                add_list_fragment(&mut kept, item);
            }
            message[key] = kept.into();
        }
        _ => message[key] = value.clone(),
    }
}

/// Adds a streamed item to a list. OpenRouter streams one block of a model's reasoning as many items, with the signature
/// in the last. The provider takes it back only as one.
fn add_list_fragment(kept: &mut Vec<Value>, item: &Value) {
    let is_open = |block: &&mut Value| {
        let starts_another = !text(&block["signature"]).is_empty() && !text(&item["text"]).is_empty();
        block["type"] == REASONING_TEXT
            && item["type"] == REASONING_TEXT
            && !(starts_another && block["index"] != item["index"])
    };
    let Some(block) = kept.last_mut().filter(is_open) else { return kept.push(item.clone()) };
    append(block, "text", text(&item["text"]));
    for key in ["signature", "format"] {
        if text(&block[key]).is_empty() && !text(&item[key]).is_empty() {
            block[key] = item[key].clone();
        }
    }
}

/// Whether this is reasoning that its provider signs, and that was cut off before the signature. It would be refused.
fn lacks_its_signature(detail: &Value) -> bool {
    let is_signed_format = ["anthropic-claude-v1", "google-gemini-v1"].contains(&text(&detail["format"]));
    detail["type"] == REASONING_TEXT && is_signed_format && text(&detail["signature"]).is_empty()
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
    add_function_fragment(field(call, "function"), &fragment["function"]);
}

/// Adds a streamed fragment to a call's name and arguments.
fn add_function_fragment(function: &mut Value, fragment: &Value) {
    let name = text(&fragment["name"]);
    // Some servers repeat the name in every fragment, and others split it.
    if !name.is_empty() && function["name"] != name {
        append(function, "name", name);
    }
    match &fragment["arguments"] {
        Value::String(more) => append(function, "arguments", more),
        Value::Null => {}
        object => *field(function, "arguments") = object.clone(),
    }
}
