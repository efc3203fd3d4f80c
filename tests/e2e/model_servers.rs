//! The ways in which real servers differ, in what they take and in what they send back.

use std::io::Write;
use std::time::Duration;

use crate::harness::model::call;
use crate::harness::server::*;
use crate::harness::wire::{self, Wire};
use crate::harness::*;

const CHAT: Wire = Wire::Completions;

/// Gives these answers to the first requests, and then delivers.
fn in_turn(wire: Wire, answers: Vec<Answer>) -> Server {
    Server::start(move |request| answers.get(request.number).cloned().unwrap_or_else(|| delivery(wire, request)))
}

fn calling(name: &str, arguments: Value) -> Value {
    json!({ "tool_calls": [{ "index": 0, "id": "a", "function": { "name": name, "arguments": arguments.to_string() } }] })
}

fn whole(message: Value, finish: &str) -> Answer {
    (200, json!({ "choices": [{ "message": message, "finish_reason": finish }] }).to_string())
}

#[test]
fn claude_behind_openrouter_gets_its_reasoning_back_whole_and_is_asked_to_cache() {
    let piece =
        |fields: Value| json!({ "reasoning_details": [fields.with("type", "reasoning.text").with("index", 0)] });
    let sealed = json!({ "type": "reasoning.encrypted", "data": "xyz" });
    let server = in_turn(
        CHAT,
        vec![deltas(&[
            piece(json!({ "text": "Look ", "signature": "", "format": "anthropic-claude-v1" })),
            piece(json!({ "text": "first." })),
            calling("list_files", json!({})),
            piece(json!({ "signature": "sig" })),
            json!({ "reasoning_details": [sealed] }),
            piece(json!({ "text": "Never signed", "format": "anthropic-claude-v1" })),
        ])],
    );
    shop().run(&server.researcher(CHAT).with("models.default.name", "anthropic/claude")).exits(0);
    let second = &server.received()[1].body;
    let joined = json!({ "type": "reasoning.text", "index": 0, "text": "Look first.", "signature": "sig", "format": "anthropic-claude-v1" });
    assert_eq!(second["messages"][2]["reasoning_details"], json!([joined, sealed]));
    assert!(second["cache_control"].is_object() && second["messages"][0]["content"][0]["cache_control"].is_object());
}

#[test]
fn every_shape_of_a_chat_reply_is_read() {
    let read = json!({ "name": "read_file", "arguments": r#"{"path": "shop.sh", "first_line": "6"}"# });
    let thought = json!({ "type": "thinking", "thinking": [{ "type": "text", "text": "Hm." }] });
    let parts = json!([thought, { "type": "text", "text": "Reading." }]);
    let twice =
        json!({ "name": "read_file", "arguments": json!(r#"{"path": "shop.sh", "first_line": 5}"#).to_string() });
    let named = |name: &str, arguments: &str| json!({ "tool_calls": [{ "index": 0, "function": { "name": name, "arguments": arguments } }] });
    let as_message = json!({ "choices": [{ "message": calling("search", json!({ "pattern": "triple" })) }] });
    let server = in_turn(
        CHAT,
        vec![
            whole(json!({ "content": parts, "function_call": read }), "function_call"),
            deltas(&[json!({ "content": parts }), json!({ "content": " More." }), json!({ "function_call": twice })]),
            deltas(&[named("read_", "{\"path\""), named("file", ": \"shop.sh\"}")]),
            whole(json!({}), "error"),
            (200, wire::stream(CHAT, &[as_message])),
        ],
    );
    let world = shop();
    world.run(&server.researcher(CHAT)).exits(0);
    let messages = server.received()[5].body["messages"].take();
    let results: Vec<_> = list(&messages).iter().filter(|message| message["role"] == "tool").collect();
    assert!(
        results.len() == 4 && results.iter().all(|result| result["content"].as_str().unwrap().contains("triple()")),
        "{messages}"
    );
    assert_eq!(each(&world.calls("t1", "model.send")[..2], "/text"), json!(["Reading.", "Reading. More."]));
}

#[test]
fn a_list_that_comes_as_a_string_is_taken_as_the_list() {
    let server = in_turn(CHAT, vec![deltas(&[calling("deliver", json!({ "notes": "[\"a\"]", "code": "[1]" }))])]);
    let returns =
        json!({ "type": "object", "properties": { "notes": { "type": "array" }, "code": { "type": "string" } } });
    let result = shop().run(&server.researcher(CHAT).with("jobs.research.returns", returns)).exits(0).json();
    assert_eq!(result["output"], json!({ "notes": ["a"], "code": "[1]" }));
}

#[test]
fn parameters_go_out_in_their_own_order_and_every_enum_has_a_type() {
    let server = Server::start(|_| refusal(400, "Seen enough."));
    let coder = json!({ "component": "builtin:coder", "job": "code", "tools": { "read": true, "write": true, "exec": true, "model": true, "mail": [], "escalate": true } });
    let team =
        team(&[("coder", coder)]).with("models.default", server.table(CHAT)).with("checks.tests.command", "true");
    shop().run(&team.with("jobs.code.returns", "builtin:finding")).exits(1);
    let sent = &server.received()[0];
    let replace = sent.text.split("\"name\":\"replace\"").nth(1).unwrap();
    assert!(
        ["\"path\":", "\"old_text\":", "\"new_text\":", "\"all\":"].map(|name| replace.find(name).unwrap()).is_sorted()
    );
    let deliver = list(&sent.body["tools"]).iter().find(|tool| tool["function"]["name"] == "deliver").unwrap();
    assert_eq!(deliver["function"]["parameters"]["properties"]["severity"]["type"], "string");
}

#[test]
fn only_a_model_that_reasons_is_asked_for_its_reasoning() {
    for (name, asked) in [("gpt-4.1", json!([false, false])), ("deployment", json!([true, false, false]))] {
        let server = Server::start(|request| {
            match (request.body.get("include"), request.text.contains("function_call_output")) {
                (Some(_), _) => refusal(400, "Encrypted content is not supported with this model."),
                (None, false) => answer(Wire::Responses, request, &call("list_files", json!({}))),
                (None, true) => delivery(Wire::Responses, request),
            }
        });
        shop().with_key().run(&server.researcher(Wire::Responses).with("models.default.name", name)).exits(0);
        assert_eq!(server.received().iter().map(|sent| sent.body.get("include").is_some()).collect::<Value>(), asked);
    }
}

#[test]
fn reasoning_that_is_counted_apart_is_paid_for() {
    let in_total = json!({ "prompt_tokens": 20, "completion_tokens": 30, "total_tokens": 550 });
    let in_details = json!({ "prompt_tokens": 20, "completion_tokens": 30, "completion_tokens_details": { "reasoning_tokens": 500 } });
    for usage in [in_total, in_details] {
        let reply =
            json!({ "choices": [{ "message": calling("deliver", json!({ "summary": "Done." })) }], "usage": usage });
        let server = in_turn(CHAT, vec![(200, reply.to_string())]);
        assert_eq!(shop().run(&server.researcher(CHAT)).exits(0).json()["usage"]["tokens"], 550);
    }
}

#[test]
fn a_cap_that_the_context_has_no_room_for_is_lowered_once_for_the_whole_conversation() {
    let server = Server::start(|request| match request.body["max_tokens"].as_u64().unwrap() {
        cap if cap > 10_000 => {
            refusal(400, &format!("900 input and {cap} output tokens pass the maximum context length"))
        }
        _ if request.text.contains("tool_call_id") => delivery(CHAT, request),
        _ => deltas(&[calling("list_files", json!({}))]),
    });
    shop().run(&server.researcher(CHAT)).exits(0);
    assert_eq!(
        server.received().iter().map(|sent| sent.body["max_tokens"].clone()).collect::<Value>(),
        json!([32_000, 16_000, 8000, 8000])
    );
}

#[test]
fn a_limit_for_a_minute_lowers_the_cap_and_is_named_if_that_is_not_enough() {
    for (limit, code, outcome) in [(30_000, 0, "Done."), (500, 1, "tokens per min (TPM): Limit 500")] {
        let server = Server::start(move |request| match request.body["max_tokens"].as_u64() > Some(limit) {
            true => refusal(429, &format!("Request too large for m on tokens per min (TPM): Limit {limit}")),
            false => delivery(CHAT, request),
        });
        shop().run(&server.researcher(CHAT)).exits(code).says(outcome);
    }
}

#[test]
fn a_server_that_takes_no_cache_marks_gets_none() {
    let server = Server::start(|request| match request.text.contains("cache_control") {
        true => refusal(400, "cache_control: Extra inputs are not permitted"),
        false => delivery(Wire::Messages, request),
    });
    shop().with_key().run(&server.researcher(Wire::Messages)).exits(0);
    assert_eq!(server.received()[2].headers["x-api-key"], model::KEY);
}

#[test]
fn a_full_context_that_is_reported_inside_a_200_shortens_the_conversation() {
    let full = (
        200,
        format!(
            "event: error\ndata: {}\n\n",
            json!({ "error": { "message": "It is longer than the context length" } })
        ),
    );
    let server = in_turn(CHAT, vec![deltas(&[calling("read_file", json!({ "path": "notes" }))]), full]);
    World::new(&[("notes", &"A line of notes.\n".repeat(100))]).run(&server.researcher(CHAT)).exits(0);
    assert_has(&server.received()[2].text, "Your context was full");
}

#[test]
fn a_brief_that_is_dropped_after_a_short_turn_is_noticed() {
    let counted = |message: Value, tokens: u64| {
        (200, json!({ "choices": [{ "message": message }], "usage": { "prompt_tokens": tokens, "completion_tokens": 9 } }).to_string())
    };
    let read = |path: &str| calling("read_file", json!({ "path": path }));
    let lost = calling("deliver", json!({ "summary": "What was the question?" }));
    let server =
        in_turn(CHAT, vec![counted(read("tests/run.sh"), 4000), counted(read("shop.sh"), 4090), counted(lost, 3500)]);
    assert_eq!(shop().run(&server.researcher(CHAT)).exits(0).json()["output"]["summary"], "Done.");
}

#[test]
fn a_call_that_the_server_cannot_parse_is_the_models_fault() {
    let unparsed = refusal(500, "error parsing tool call: raw='{', err=unexpected end");
    let server = in_turn(CHAT, vec![unparsed.clone()]);
    shop().run(&server.researcher(CHAT)).exits(0);
    assert_has(&server.received()[1].text, "could not parse the tool call");
    shop().run(&in_turn(CHAT, vec![unparsed; 3]).researcher(CHAT)).exits(1).says("called no tool 3 times in a row");
}

#[test]
fn a_count_that_follows_an_estimate_or_falls_a_little_is_no_sign_of_a_dropped_brief() {
    let counted = |name: &str, arguments: Value, tokens: u64| {
        let usage = json!({ "prompt_tokens": tokens, "completion_tokens": 9 });
        (200, json!({ "choices": [{ "message": calling(name, arguments) }], "usage": usage }).to_string())
    };
    let server = in_turn(
        CHAT,
        vec![
            refusal(500, "error parsing tool call"),
            counted("list_files", json!({}), 1100),
            counted("deliver", json!({ "summary": "All of it." }), 1060),
        ],
    );
    assert_eq!(shop().run(&server.researcher(CHAT)).exits(0).json()["output"]["summary"], "All of it.");
}

#[test]
fn a_small_budget_lowers_the_cap_and_the_thinking_that_options_ask_for() {
    let server = in_turn(Wire::Messages, Vec::new());
    let options = json!({ "max_tokens": 64_000, "thinking": { "type": "enabled", "budget_tokens": 10_000 } });
    let team = server.researcher(Wire::Messages).with("models.default.options", options);
    shop().with_key().run_with(&team, &["--budget", "9k"]).exits(0);
    shop().with_key().run(&team).exits(0);
    let caps = |sent: &Received| {
        ["/max_tokens", "/thinking/budget_tokens"].map(|at| sent.body.pointer(at).unwrap().as_u64().unwrap())
    };
    let [[cap, thinking], whole] = [0, 1].map(|number| caps(&server.received()[number]));
    assert!(thinking < cap && cap < 9000 && whole == [64_000, 10_000], "{cap} {thinking} {whole:?}");
}

#[test]
fn a_call_that_is_streamed_in_the_old_form_too_is_taken_once() {
    let call = calling("deliver", json!({ "summary": "Once." }));
    let both = call.clone().with("function_call", call["tool_calls"][0]["function"].clone());
    assert_eq!(
        shop().run(&in_turn(CHAT, vec![deltas(&[both])]).researcher(CHAT)).exits(0).json()["output"]["summary"],
        "Once."
    );
}

#[test]
fn a_refusal_is_told_as_one() {
    let by_claude = json!({ "content": [{ "type": "text", "text": "I won't." }], "stop_reason": "refusal" });
    let by_openai = json!({ "status": "completed", "output": [{ "type": "message", "content": [{ "type": "refusal", "refusal": "I won't." }] }] });
    for (wire, reply, reason) in [
        (Wire::Messages, (200, by_claude.to_string()), "I won't."),
        (Wire::Responses, (200, by_openai.to_string()), "I won't."),
        (CHAT, deltas(&[json!({ "refusal": "I " }), json!({ "refusal": "won't." })]), "I won't."),
        (CHAT, whole(json!({}), "content_filter"), "its server said only `content_filter`"),
    ] {
        let server = in_turn(wire, vec![reply]);
        shop()
            .with_key()
            .run(&server.researcher(wire))
            .exits(1)
            .says(&format!("the model refused to answer: {reason}"));
    }
}

#[test]
fn keep_alives_do_not_outlast_the_timeout_and_a_slow_reply_does() {
    let origin = http::serve(|request, stream| {
        http::respond(stream, 200, &[], "");
        let is_slow = String::from_utf8_lossy(&request.body).contains("\"slow\"");
        let event = json!({ "choices": [{ "delta": { "content": "." } }] });
        let filler = if is_slow {
            format!("data: {event}\n\n")
        } else {
            ": wait\n\nevent: ping\ndata: {\"type\": \"ping\"}\n\ndata: {\"choices\": [{\"delta\": {}}]}\n\n".into()
        };
        for _ in 0..if is_slow { 40 } else { 1200 } {
            if stream.write_all(filler.as_bytes()).is_err() {
                return;
            }
            std::thread::sleep(Duration::from_millis(100));
        }
        stream.write_all(deltas(&[calling("deliver", json!({ "summary": "Done." }))]).1.as_bytes()).ok();
    });
    let model = json!({ "provider": "compatible", "base-url": origin });
    shop().run(&researcher_with(model.clone().with("name", "slow").with("timeout", "3s"))).exits(0);
    let team = researcher_with(model.with("name", "stuck").with("timeout", "300ms"));
    shop().run(&team).exits(1).says("it sent none of its reply for 0.3 s");
}
