//! The wire format of OpenAI's Responses API. Nothing is stored at OpenAI, so each request carries the model's
//! earlier reasoning in encrypted form.

use remit_core::types::Digest;
use serde_json::{Value, json};

use super::{Call, CallIds, CallLayout, Chat, Response, ToolResult, WireFormat, field, openai_usage, take_list, text};

const CALL_LAYOUT: CallLayout =
    CallLayout { id: &["call_id"], name: &["name"], arguments: &["arguments"], arguments_are_text: true };

pub struct Responses;

impl WireFormat for Responses {
    fn path(&self) -> &'static str {
        "responses"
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
        let mut body = json!({
            "model": model,
            "instructions": chat.system,
            "input": chat.messages,
            "tools": chat.tools.iter().map(tool).collect::<Value>(),
            "max_output_tokens": max_output,
            "stream": true,
            "store": false,
            "prompt_cache_key": Digest::of(&chat.system).short(),
        });
        if may_reason(model) {
            body["include"] = json!(["reasoning.encrypted_content"]);
        }
        body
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
        let is_incomplete = reply["status"] == "incomplete";
        let stop = text(if is_incomplete { &reply["incomplete_details"]["reason"] } else { &reply["status"] });
        let is_refusal = stop == "content_filter";
        let mut response = Response {
            truncated: is_incomplete && !is_refusal,
            is_refusal,
            stop: stop.to_owned(),
            ..openai_usage(&reply["usage"], "input", "output")
        };
        for mut item in take_list(&mut reply, "output") {
            match text(&item["type"]) {
                "function_call" | "custom_tool_call" if is_incomplete => continue,
                "function_call" => response.calls.push(ids.extract_call(&mut item, &CALL_LAYOUT)),
                // Only an outside agent has such a tool, whose input is free text.
                "custom_tool_call" => {
                    let [name, arguments] = ["name", "input"].map(|key| text(&item[key]).to_owned());
                    response.calls.push(Call { id: ids.reserve(item["call_id"].as_str()), name, arguments });
                }
                "message" => {
                    for part in item["content"].as_array().into_iter().flatten() {
                        response.text += text(&part["text"]);
                        response.text += text(&part["refusal"]);
                        response.is_refusal |= part["type"] == "refusal";
                    }
                }
                "" => continue,
                _ => {}
            }
            response.raw.push(item);
        }
        response.is_refusal &= response.calls.is_empty();
        // The API rejects a reasoning item that is sent back without the item that followed it.
        while response.raw.pop_if(|item| item["type"] == "reasoning").is_some() {}
        response
    }
}

/// A model that doesn't reason refuses a request for its reasoning. One whose name doesn't show that, such as a
/// deployment on Azure, is found out by its first error.
fn may_reason(model: &str) -> bool {
    let family = model.trim_start_matches("ft:");
    !(family.starts_with("gpt-3") || family.starts_with("gpt-4") || family.contains("-chat"))
}
