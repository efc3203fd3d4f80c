//! OpenAI's Responses API. Nothing is stored at OpenAI, so reasoning travels encrypted in each request.

use remit_core::types::{Digest, Usage};
use serde_json::{Value, json};

use super::{Chat, Ids, Response, ToolResult, Wire, count, field, into_list, text};

pub struct Responses;

impl Wire for Responses {
    fn route(&self) -> (&'static str, &'static str) {
        ("responses", "https://api.openai.com")
    }

    fn body(&self, chat: &Chat, model: &str, max_output: u64) -> Value {
        let tool = |tool: &super::Tool| json!({ "type": "function", "name": tool.name, "description": tool.about, "parameters": tool.parameters, "strict": false });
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

    fn user(&self, results: &[ToolResult], text: Option<&str>) -> Vec<Value> {
        let result = |result: &ToolResult| json!({ "type": "function_call_output", "call_id": result.call, "output": result.labelled() });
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

    fn read(&self, mut whole: Value, ids: &mut Ids) -> Response {
        let (truncated, usage) = (whole["status"] == "incomplete", &whole["usage"]);
        let mut response = Response {
            truncated,
            stop: text(if truncated { &whole["incomplete_details"]["reason"] } else { &whole["status"] }).to_owned(),
            usage: Usage {
                input_tokens: count(&usage["input_tokens"]),
                cached_tokens: count(&usage["input_tokens_details"]["cached_tokens"]),
                output_tokens: count(&usage["output_tokens"]),
                cost: None,
            },
            cache_write_tokens: count(&usage["input_tokens_details"]["cache_write_tokens"]),
            ..Response::default()
        };
        for mut item in into_list(&mut whole, "output") {
            match text(&item["type"]) {
                "function_call" if truncated => continue,
                "function_call" => {
                    response.calls.push(ids.take(&mut item, [&["call_id"], &["name"], &["arguments"]], true))
                }
                "message" => response.text.extend(
                    item["content"]
                        .as_array()
                        .into_iter()
                        .flatten()
                        .flat_map(|part| [text(&part["text"]), text(&part["refusal"])]),
                ),
                "" => continue,
                _ => {}
            }
            response.raw.push(item);
        }
        // Reasoning is refused without the item that followed it.
        while response.raw.pop_if(|item| item["type"] == "reasoning").is_some() {}
        response
    }
}
