//! The three wire formats, from the server's side.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::{Value, json};

use super::http::Request;
use super::model::{Reply, Seen};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wire {
    Messages,
    Responses,
    Completions,
}

pub const WIRES: [Wire; 3] = [Wire::Messages, Wire::Responses, Wire::Completions];

impl Wire {
    pub fn provider(self) -> &'static str {
        ["anthropic", "openai", "compatible"][self as usize]
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn all(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn history(wire: Wire, body: &Value) -> &[Value] {
    all(&body[if wire == Wire::Responses { "input" } else { "messages" }])
}

/// Binds reasoning to the prompt, the tools and every message before it.
fn signature(body: &Value, before: &[Value]) -> String {
    let mut hasher = DefaultHasher::new();
    json!([body["system"], body["instructions"], body["tools"], before]).to_string().hash(&mut hasher);
    format!("sig{:x}", hasher.finish())
}

/// What a message or a part of one is.
enum Part<'a> {
    User(&'a str),
    Reasoning(&'a str),
    Said,
    Call(&'a str, &'a str, Value),
    Result(&'a str, &'a str),
}

fn parts(wire: Wire, message: &Value) -> Vec<Part<'_>> {
    let parsed = |arguments: &Value| serde_json::from_str(text(arguments)).unwrap_or_default();
    match (wire, text(&message["role"]), text(&message["type"])) {
        (Wire::Messages, role, _) => all(&message["content"])
            .iter()
            .map(|block| match (role, text(&block["type"])) {
                ("user", "text") => Part::User(text(&block["text"])),
                (_, "thinking") => Part::Reasoning(text(&block["signature"])),
                (_, "tool_use") => Part::Call(text(&block["id"]), text(&block["name"]), block["input"].clone()),
                (_, "tool_result") => Part::Result(text(&block["tool_use_id"]), text(&block["content"])),
                _ => Part::Said,
            })
            .collect(),
        (_, "system", _) => Vec::new(),
        (_, "user", _) => vec![Part::User(text(&message["content"]))],
        (_, "tool", _) => vec![Part::Result(text(&message["tool_call_id"]), text(&message["content"]))],
        (_, _, "reasoning") => vec![Part::Reasoning(text(&message["encrypted_content"]))],
        (_, _, "function_call") => {
            vec![Part::Call(text(&message["call_id"]), text(&message["name"]), parsed(&message["arguments"]))]
        }
        (_, _, "function_call_output") => vec![Part::Result(text(&message["call_id"]), text(&message["output"]))],
        (Wire::Responses, ..) => vec![Part::Said],
        _ => {
            let calls = all(&message["tool_calls"]).iter().map(|call| {
                Part::Call(text(&call["id"]), text(&call["function"]["name"]), parsed(&call["function"]["arguments"]))
            });
            message
                .get("reasoning_content")
                .map(|reasoning| Part::Reasoning(text(reasoning)))
                .into_iter()
                .chain([Part::Said])
                .chain(calls)
                .collect()
        }
    }
}

pub fn read(wire: Wire, request: &Request, body: &Value) -> Result<Seen, String> {
    let demand = |holds: bool, rule: &str| if holds { Ok(()) } else { Err(rule.to_owned()) };
    demand(
        request.path.trim_start_matches(super::model::PROXIED)
            == ["/v1/messages", "/v1/responses", "/v1/chat/completions"][wire as usize]
            && body["stream"] == true,
        "the path, and streaming",
    )?;
    demand(
        wire != Wire::Messages
            || (request.headers.contains_key("anthropic-version") && body["max_tokens"].as_u64() > Some(0)),
        "a version and max_tokens",
    )?;
    demand(wire != Wire::Responses || body["store"] == false, "nothing is stored")?;
    let messages = history(wire, body);
    let system = [&body["system"][0]["text"], &body["instructions"], &body["messages"][0]["content"]][wire as usize];
    let tools = all(&body["tools"])
        .iter()
        .map(|tool| text(tool.get("name").unwrap_or(&tool["function"]["name"])).to_owned())
        .collect();
    let mut seen = Seen { system: text(system).into(), tools, ..Seen::default() };
    let (mut open, mut ids, mut replying, mut reasoned) = (Vec::new(), BTreeSet::new(), false, false);
    for (index, part) in messages
        .iter()
        .enumerate()
        .flat_map(|(index, message)| parts(wire, message).into_iter().map(move |part| (index, part)))
    {
        let is_reply = !matches!(part, Part::User(_) | Part::Result(..));
        if is_reply && !replying {
            demand(open.is_empty(), "every call has a result before the next reply")?;
            (seen.turn, seen.last, reasoned) = (seen.turn + 1, String::new(), false);
        }
        replying = is_reply;
        match part {
            Part::Reasoning(given) => {
                reasoned = demand(
                    given == signature(body, &messages[..index]),
                    "reasoning and all before it come back unchanged",
                )
                .map(|()| true)?
            }
            Part::Call(id, name, arguments) => {
                demand(reasoned || wire == Wire::Completions, "a call comes back with its reasoning")?;
                demand(
                    !id.is_empty() && ids.insert(id) && arguments.is_object(),
                    "a call has an id of its own, and an object for arguments",
                )?;
                demand(
                    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)),
                    "a tool's name is plain",
                )?;
                open.push(id);
            }
            Part::Result(id, said) => {
                demand(
                    !open.is_empty() && open.remove(0) == id && !said.is_empty(),
                    "a result answers the next open call",
                )?;
                seen.last += said;
            }
            Part::User(said) => {
                demand(open.is_empty() && !said.trim().is_empty(), "results come before any text, which is not empty")?;
                *(if seen.turn == 0 { &mut seen.brief } else { &mut seen.last }) += said;
            }
            Part::Said => {}
        }
    }
    demand(open.is_empty() && !replying, "the last message is the user's, and answers every call").map(|()| seen)
}

pub fn events(wire: Wire, body: &Value, seen: &Seen, reply: &Reply, input: u64) -> Vec<Value> {
    let (said, calls) = match reply {
        Reply::Calls(calls) | Reply::Truncated(calls) => ("Next:", &calls[..]),
        Reply::Text(said) => (said.as_str(), &[][..]),
        _ => ("Next:", &[][..]),
    };
    let (cut, signature, cached) =
        (matches!(reply, Reply::Truncated(_)), signature(body, history(wire, body)), input / 2);
    let calls = calls.iter().enumerate().map(|(index, (name, arguments))| {
        (
            index,
            format!("c{}_{index}", seen.turn),
            name,
            arguments.as_str().map_or_else(|| arguments.to_string(), str::to_owned),
        )
    });
    let pieces = |whole: &str| whole.chars().collect::<Vec<_>>().chunks(9).map(String::from_iter).collect::<Vec<_>>();
    let mut events = Vec::new();
    match wire {
        Wire::Messages => {
            let usage =
                json!({ "input_tokens": input - cached, "cache_read_input_tokens": cached, "output_tokens": 1 });
            events.push(json!({ "type": "message_start", "message": { "id": "m", "type": "message", "role": "assistant", "model": "scripted", "content": [], "usage": usage } }));
            let thought = vec![
                json!({ "type": "thinking_delta", "thinking": "Hm." }),
                json!({ "type": "signature_delta", "signature": signature }),
            ];
            let mut blocks = vec![(json!({ "type": "thinking", "thinking": "", "signature": "" }), thought)];
            blocks.push((
                json!({ "type": "text", "text": "" }),
                pieces(said).iter().map(|piece| json!({ "type": "text_delta", "text": piece })).collect(),
            ));
            blocks.extend(calls.map(|(_, id, name, arguments)| {
                (
                    json!({ "type": "tool_use", "id": id, "name": name, "input": {} }),
                    pieces(&arguments)
                        .iter()
                        .map(|piece| json!({ "type": "input_json_delta", "partial_json": piece }))
                        .collect(),
                )
            }));
            let stop = if cut {
                "max_tokens"
            } else if blocks.len() > 2 {
                "tool_use"
            } else {
                "end_turn"
            };
            for (index, (block, deltas)) in blocks.into_iter().enumerate() {
                events.push(json!({ "type": "content_block_start", "index": index, "content_block": block }));
                events.extend(
                    deltas
                        .into_iter()
                        .map(|delta| json!({ "type": "content_block_delta", "index": index, "delta": delta })),
                );
                events.push(json!({ "type": "content_block_stop", "index": index }));
            }
            events.extend([
                json!({ "type": "message_delta", "delta": { "stop_reason": stop }, "usage": { "output_tokens": 50 } }),
                json!({ "type": "message_stop" }),
            ]);
        }
        Wire::Responses => {
            let content = json!([{ "type": "output_text", "text": said, "annotations": [] }]);
            let mut items =
                vec![json!({ "type": "reasoning", "id": "rs", "summary": [], "encrypted_content": signature })];
            items.push(json!({ "type": "message", "id": "msg", "role": "assistant", "status": "completed", "phase": "commentary", "content": content }));
            items.extend(calls.map(|(_, id, name, arguments)| json!({ "type": "function_call", "id": "fc", "call_id": id, "name": name, "arguments": arguments })));
            events.extend(items.iter().enumerate().map(|(index, item)| json!({ "type": "response.output_item.done", "output_index": index, "sequence_number": index, "item": item })));
            let status = if cut { "incomplete" } else { "completed" };
            let usage = json!({
                "input_tokens": input, "input_tokens_details": { "cached_tokens": cached, "cache_write_tokens": 0 },
                "output_tokens": 50, "output_tokens_details": { "reasoning_tokens": 9 }, "total_tokens": input + 50,
            });
            let response = json!({
                "id": "r", "object": "response", "created_at": 0, "model": "scripted", "status": status, "output": items, "usage": usage,
                "parallel_tool_calls": true, "tool_choice": "auto", "tools": [], "incomplete_details": cut.then(|| json!({ "reason": "max_output_tokens" })),
            });
            events.push(
                json!({ "type": format!("response.{status}"), "sequence_number": events.len(), "response": response }),
            );
        }
        Wire::Completions => {
            let chunk = |choices: Value| json!({ "id": "c", "object": "chat.completion.chunk", "created": 0, "model": "scripted", "choices": choices });
            let mut deltas = vec![json!({ "role": "assistant", "reasoning_content": signature })];
            deltas.extend(pieces(said).iter().map(|piece| json!({ "content": piece })));
            for (index, id, name, arguments) in calls {
                deltas.push(json!({ "tool_calls": [{ "index": index, "id": id, "type": "function", "function": { "name": name, "arguments": "" } }] }));
                deltas.extend(
                    pieces(&arguments)
                        .iter()
                        .map(|piece| json!({ "tool_calls": [{ "index": index, "function": { "arguments": piece } }] })),
                );
            }
            events.extend(deltas.into_iter().map(|delta| chunk(json!([{ "index": 0, "delta": delta }]))));
            events.push(chunk(
                json!([{ "index": 0, "delta": {}, "finish_reason": if cut { "length" } else { "stop" } }]),
            ));
            let usage = json!({ "prompt_tokens": input, "prompt_tokens_details": { "cached_tokens": cached }, "completion_tokens": 50, "total_tokens": input + 50 });
            events.push(super::With::with(chunk(json!([])), "usage", usage));
        }
    }
    events
}

pub fn stream(wire: Wire, events: &[Value]) -> String {
    match wire {
        Wire::Completions => events
            .iter()
            .map(|event| format!("data: {event}\r\n\r\n"))
            .chain([": keep-alive\r\n\r\ndata: [DONE]\r\n\r\n".into()])
            .collect(),
        _ => events.iter().map(|event| format!("event: {}\ndata: {event}\n\n", text(&event["type"]))).collect(),
    }
}
