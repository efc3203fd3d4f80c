//! The wire format of OpenAI's Responses API. Nothing is stored at OpenAI, so each request carries the model's
//! earlier reasoning in encrypted form.

use remit_core::types::{Digest, Usage};
use serde_json::{Value, json};

use super::{CallIds, CallLayout, Chat, Response, ToolResult, WireFormat, count, field, take_list, text};

const CALL_LAYOUT: CallLayout =
    CallLayout { id: &["call_id"], name: &["name"], arguments: &["arguments"], arguments_are_text: true };

pub struct Responses;

impl WireFormat for Responses {
    fn path(&self) -> &'static str {
        "responses"
    }

    fn default_base_url(&self) -> &'static str {
        "https://api.openai.com"
    }

    fn request_body(&self, chat: &Chat, model: &str, max_output: u64) -> Value {
        let tool = |tool: &super::Tool| {
            json!({
                "type": "function",
                "name": tool.name,
                "description": tool.about,
                "parameters": tool.parameters,
                "strict": false,
            })
        };
        json!({
            "model": model,
            "instructions": chat.system,
            "input": chat.messages,
            "tools": chat.tools.iter().map(tool).collect::<Value>(),
            "max_output_tokens": max_output,
            "stream": true,
            "store": false,
            "include": ["reasoning.encrypted_content"],
            "prompt_cache_key": Digest::of(&chat.system).short(),
        })
    }

    fn user_messages(&self, results: &[ToolResult], text: Option<&str>) -> Vec<Value> {
        let result = |result: &ToolResult| {
            json!({
                "type": "function_call_output",
                "call_id": result.call,
                "output": result.labelled(),
            })
        };
        results.iter().map(result).chain(text.map(|text| json!({ "role": "user", "content": text }))).collect()
    }

    fn assemble(&self, events: Vec<Value>, _: bool) -> Option<Value> {
        let mut items = Vec::new();
        for mut event in events {
            match text(&event["type"]) {
                "response.output_item.done" => items.push(event["item"].take()),
                "response.completed" | "response.incomplete" => {
                    let mut response = event["response"].take();
                    if !items.is_empty() {
                        *field(&mut response, "output") = items.into();
                    }
                    return Some(response);
                }
                _ => {}
            }
        }
        None
    }

    fn parse_reply(&self, mut reply: Value, ids: &mut CallIds) -> Response {
        let truncated = reply["status"] == "incomplete";
        let usage = &reply["usage"];
        let mut response = Response {
            truncated,
            stop: text(if truncated { &reply["incomplete_details"]["reason"] } else { &reply["status"] }).to_owned(),
            usage: Usage {
                input_tokens: count(&usage["input_tokens"]),
                cached_tokens: count(&usage["input_tokens_details"]["cached_tokens"]),
                output_tokens: count(&usage["output_tokens"]),
                cost: None,
            },
            cache_write_tokens: count(&usage["input_tokens_details"]["cache_write_tokens"]),
            ..Response::default()
        };
        for mut item in take_list(&mut reply, "output") {
            match text(&item["type"]) {
                "function_call" if truncated => continue,
                "function_call" => response.calls.push(ids.extract_call(&mut item, &CALL_LAYOUT)),
                "message" => {
                    for part in item["content"].as_array().into_iter().flatten() {
                        response.text += text(&part["text"]);
                        response.text += text(&part["refusal"]);
                    }
                }
                "" => continue,
                _ => {}
            }
            response.raw.push(item);
        }
        // The API rejects a reasoning item that is sent back without the item that followed it.
        while response.raw.pop_if(|item| item["type"] == "reasoning").is_some() {}
        response
    }
}
