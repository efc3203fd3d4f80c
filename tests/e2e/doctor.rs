//! `remit doctor --model`, on servers that lack one thing each.

use crate::harness::model::{Model, Reply, call, ticket};
use crate::harness::server::*;
use crate::harness::wire::{WIRES, Wire};
use crate::harness::*;

const CHAT: Wire = Wire::Completions;

/// Runs it outside a repository, and with few toolchains to try.
fn doctor(wire: Wire, origin: &str) -> Out {
    let mut world = World::folder(&[]).with_key();
    world.env.push(("PATH".into(), "/nonexistent".into()));
    world.remit(&["doctor", "--model", &format!("{}:scripted", wire.provider()), "--base-url", origin])
}

fn as_asked(turn: usize) -> Reply {
    match turn {
        0 => call("read_file", json!({ "path": "notes/next.txt" })),
        _ => call("search", json!({ "pattern": "marmalade" })),
    }
}

#[test]
fn it_holds_two_turns_with_each_provider() {
    for wire in WIRES {
        let model = Model::start(wire, |seen| as_asked(seen.turn));
        let out = doctor(wire, &model.origin).exits(0).says("scripted answers and calls tools (two turns");
        assert!(model.seen().len() == 2 && !out.stdout.contains("warn  model"), "{}", out.stdout);
    }
}

#[test]
fn it_offers_the_schemas_that_the_roles_do() {
    /// Each tool's arguments, with their types.
    fn signatures(model: &Model) -> Vec<Value> {
        let signature = |tool: &Value| {
            let (name, schema) = (tool["name"].as_str().unwrap(), &tool["input_schema"]);
            let types: Value = schema["properties"]
                .as_object()
                .unwrap()
                .iter()
                .map(|(key, one)| (key.clone(), one["type"].clone()))
                .collect();
            json!([if name.starts_with("deliver") { "deliver" } else { name }, types, schema["required"]])
        };
        model
            .log
            .lock()
            .unwrap()
            .iter()
            .flat_map(|exchange| list(&exchange.request["tools"]).iter().map(signature))
            .collect()
    }
    let (in_doctor, in_run) =
        (Model::start(Wire::Messages, |seen| as_asked(seen.turn)), Model::start(Wire::Messages, ticket));
    doctor(Wire::Messages, &in_doctor.origin).exits(0);
    in_run.run(&shop().with_key(), &[]).exits(0);
    let (offered, used) = (signatures(&in_doctor), signatures(&in_run));
    assert_eq!(used.iter().find(|tool| !offered.contains(tool)), None);
    assert_eq!(offered.iter().find(|tool| !used.contains(tool)), None);
}

#[test]
fn it_says_what_the_server_lacks() {
    let prose = json!({ "content": "<tool_call>{\"name\": \"read_file\"}</tool_call>" });
    let uncounted = json!({ "tool_calls": [{ "function": { "name": "list_files", "arguments": "{}" } }] });
    let short = json!({ "choices": [{ "message": { "content": "Hello." } }], "usage": { "prompt_tokens": 40 } });
    let cases = [
        (0, refusal(500, "tools param requires --jinja flag"), 1, "can't call tools"),
        (0, refusal(400, "Unknown name \"enum\""), 1, "refused the first turn, which offers the roles' tools"),
        (0, refusal(400, "the request exceeds the available context size"), 1, "is too small for the first turn"),
        (0, deltas(&[prose]), 1, "passed its call on as text"),
        (0, (200, short.to_string()), 1, "may have left out the tools"),
        (1, refusal(400, "Invalid signature"), 1, "refused the second turn"),
        (1, deltas(&[uncounted]), 0, "didn't do what a tool's result asked"),
        (0, refusal(400, "max_tokens is too large"), 0, "asks for at most 16000"),
    ];
    for (number, trouble, code, finding) in cases {
        let server = Server::start(move |request| match request.number == number {
            true => trouble.clone(),
            false => answer(CHAT, request, &as_asked(request.text.contains("tool_call_id").into())),
        });
        doctor(CHAT, &server.origin).exits(code).says(finding);
    }
}
