//! The wire format of Anthropic's Messages API.

use std::collections::BTreeMap;

use remit_core::types::Usage;
use serde_json::{Value, json};

use super::{
    CONTEXT_FILLED, CallIds, CallLayout, Chat, EMPTY_REPLY, Response, ToolResult, WireFormat, append, count, field,
    take_list, text,
};

pub const VERSION: &str = "2026-10-21";

const CALL_LAYOUT: CallLayout =
    CallLayout { id: &["id"], name: &["name"], arguments: &["input"], arguments_are_text: false };

pub struct Messages;

impl WireFormat for Messages {
    fn path(&self) -> &'static str {
        "messages"
    }

    fn request_body(&self, chat: &Chat, model: &str, max_output: u64) -> Value {
        let mut body = json!({
            "model": model,
            "max_tokens": max_output,
            "stream": true,
            "messages": chat.messages,
            "cache_control": { "type": "ephemeral" },
        });
        // This cache marker lets all of a role's agents share the cached tools and system prompt. The top-level
        // marker caches the conversation as it grows.
        if !chat.system.trim().is_empty() {
            body["system"] = json!([{ "type": "text", "text": chat.system, "cache_control": { "type": "ephemeral" } }]);
        }
        if !chat.tools.is_empty() {
            body["tools"] = chat
                .tools
                .iter()
                .map(|tool| json!({ "name": tool.name, "description": tool.about, "input_schema": tool.parameters }))
                .collect();
        }
        body
    }

    fn user_messages(&self, results: &[ToolResult], text: Option<&str>) -> Vec<Value> {
        let result = |result: &ToolResult| {
            json!({
                "type": "tool_result",
                "tool_use_id": result.call,
                "content": result.text,
                "is_error": result.is_error,
            })
        };
        let content: Vec<_> =
            results.iter().map(result).chain(text.map(|text| json!({ "type": "text", "text": text }))).collect();
        vec![json!({ "role": "user", "content": content })]
    }

    fn assemble(&self, events: Vec<Value>, _: bool) -> Option<Value> {
        let mut message = Value::Null;
        let mut blocks = BTreeMap::<u64, Value>::new();
        for mut event in events {
            let index = count(&event["index"]);
            let delta = field(&mut event, "delta").take();
            match text(&event["type"]) {
                "message_start" => message = event["message"].take(),
                "content_block_start" => _ = blocks.insert(index, event["content_block"].take()),
                "content_block_delta" => {
                    let block = blocks.entry(index).or_default();
                    for (from, to) in [
                        ("text", "text"),
                        ("thinking", "thinking"),
                        ("signature", "signature"),
                        ("partial_json", "input"),
                    ] {
                        let fragment = text(&delta[from]);
                        if !fragment.is_empty() {
                            append(block, to, fragment);
                        }
                    }
                }
                "message_delta" => {
                    *field(&mut message, "stop_reason") = delta["stop_reason"].clone();
                    let totals = event["usage"].as_object().into_iter().flatten().filter(|(_, total)| !total.is_null());
                    for (key, total) in totals {
                        *field(field(&mut message, "usage"), key) = total.clone();
                    }
                }
                "message_stop" => {
                    *field(&mut message, "content") = blocks.into_values().collect();
                    return Some(message);
                }
                _ => {}
            }
        }
        None
    }

    fn parse_reply(&self, mut reply: Value, ids: &mut CallIds) -> Response {
        let stop = text(&reply["stop_reason"]).to_owned();
        let usage = &reply["usage"];
        let cached_tokens = count(&usage["cache_read_input_tokens"]);
        let cache_write_tokens = count(&usage["cache_creation_input_tokens"]);
        let usage = Usage {
            input_tokens: count(&usage["input_tokens"]) + cached_tokens + cache_write_tokens,
            cached_tokens,
            output_tokens: count(&usage["output_tokens"]),
            cost: None,
        };
        let truncated = ["max_tokens", CONTEXT_FILLED, "schema_enforcement_failed"].contains(&stop.as_str());
        let is_refusal = stop == "refusal";
        let mut response = Response { truncated, is_refusal, stop, usage, cache_write_tokens, ..Response::default() };
        let mut content = take_list(&mut reply, "content");
        // Collect the text and the calls, and keep only the blocks that the API will accept in a later request.
        content.retain_mut(|block| match text(&block["type"]) {
            "tool_use" if truncated || is_refusal => false,
            "tool_use" => {
                response.calls.push(ids.extract_call(block, &CALL_LAYOUT));
                true
            }
            "text" => {
                response.text += text(&block["text"]);
                !text(&block["text"]).trim().is_empty()
            }
            "thinking" => !text(&block["signature"]).is_empty(),
            kind => !kind.is_empty(),
        });
        if response.calls.is_empty() && response.text.trim().is_empty() {
            content.push(json!({ "type": "text", "text": EMPTY_REPLY }));
        }
        Response { raw: vec![json!({ "role": "assistant", "content": content })], ..response }
    }
}
