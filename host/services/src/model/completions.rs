//! Chat Completions, as Ollama, llama.cpp, vLLM, OpenRouter and others speak it.

use remit_core::types::Usage;
use serde_json::{Value, json};

use super::{Chat, EMPTY_REPLY, Ids, Response, ToolResult, Wire, append, count, field, into_list, text};

pub struct Completions;

impl Wire for Completions {
    fn route(&self) -> (&'static str, &'static str) {
        ("chat/completions", "")
    }

    fn body(&self, chat: &Chat, model: &str, max_output: u64) -> Value {
        let system = json!({ "role": "system", "content": chat.system });
        let messages: Vec<_> = std::iter::once(&system).chain(&chat.messages).collect();
        // Ollama ignores `max_completion_tokens`.
        let mut body = json!({ "model": model, "messages": messages, "max_tokens": max_output, "stream": true, "stream_options": { "include_usage": true } });
        if !chat.tools.is_empty() {
            let tool = |tool: &super::Tool| json!({ "type": "function", "function": { "name": tool.name, "description": tool.about, "parameters": tool.parameters } });
            body["tools"] = chat.tools.iter().map(tool).collect();
        }
        body
    }

    fn user(&self, results: &[ToolResult], text: Option<&str>) -> Vec<Value> {
        let result =
            |result: &ToolResult| json!({ "role": "tool", "tool_call_id": result.call, "content": result.labelled() });
        results.iter().map(result).chain(text.map(|text| json!({ "role": "user", "content": text }))).collect()
    }

    fn assemble(&self, events: Vec<Value>, done: bool) -> Option<Value> {
        let (mut message, mut calls, mut finish, mut usage) =
            (json!({}), Vec::<(Option<u64>, Value)>::new(), Value::Null, Value::Null);
        for event in events {
            let choice = &event["choices"][0];
            for (kept, given) in [(&mut finish, &choice["finish_reason"]), (&mut usage, &event["usage"])] {
                if !given.is_null() {
                    given.clone_into(kept);
                }
            }
            for (key, value) in choice["delta"].as_object().into_iter().flatten() {
                match (key.as_str(), value) {
                    ("tool_calls", Value::Array(parts)) => parts.iter().for_each(|part| add_to_calls(&mut calls, part)),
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
        message["tool_calls"] = calls.into_iter().map(|(_, call)| call).collect();
        (done || !finish.is_null())
            .then(|| json!({ "choices": [{ "message": message, "finish_reason": finish }], "usage": usage }))
    }

    fn read(&self, whole: Value, ids: &mut Ids) -> Response {
        let (choice, usage) = (&whole["choices"][0], &whole["usage"]);
        let (mut message, stop) = (choice["message"].clone(), text(&choice["finish_reason"]).to_owned());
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
        // Calls are known by being there: some servers finish with `stop` all the same.
        let mut calls = into_list(&mut message, "tool_calls");
        calls.retain(|_| !response.truncated);
        for call in &mut calls {
            response.calls.push(ids.take(call, [&["id"], &["function", "name"], &["function", "arguments"]], true));
            call["type"] = "function".into();
        }
        message["role"] = "assistant".into();
        message["content"] =
            if response.text.is_empty() && calls.is_empty() { EMPTY_REPLY } else { &response.text }.into();
        message["tool_calls"] = if calls.is_empty() { Value::Null } else { calls.into() };
        message.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
        Response { raw: vec![message], ..response }
    }
}

/// Fragments are joined by index. With no index, or with a new id at an old one, a name starts a new call.
fn add_to_calls(calls: &mut Vec<(Option<u64>, Value)>, part: &Value) {
    let (index, id, name) = (part["index"].as_u64(), text(&part["id"]), text(&part["function"]["name"]));
    let continues = |(known, call): &(Option<u64>, Value)| {
        let is_other = !id.is_empty() && !text(&call["id"]).is_empty() && call["id"] != id;
        *known == index && (name.is_empty() || (index.is_some() && !is_other))
    };
    let at = calls.iter().rev().take(64).position(continues).map_or(calls.len(), |back| calls.len() - 1 - back);
    calls.extend((at == calls.len()).then(|| (index, json!({}))));
    let Some((_, call)) = calls.get_mut(at) else { return };
    let is_new = |key: &str, value: &Value| !["index", "function"].contains(&key) && !value.is_null() && value != "";
    part.as_object()
        .into_iter()
        .flatten()
        .filter(|(key, value)| is_new(key, value))
        .for_each(|(key, value)| *field(call, key) = value.clone());
    let function = field(call, "function");
    if !name.is_empty() {
        *field(function, "name") = name.into();
    }
    match &part["function"]["arguments"] {
        Value::String(more) => append(function, "arguments", more),
        Value::Null => {}
        object => *field(function, "arguments") = object.clone(),
    }
}
