//! An outside agent that is written to misbehave.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use crate::harness::agent::*;
use crate::harness::model::{KEY, call};
use crate::harness::server::*;
use crate::harness::wire::{WIRES, Wire};
use crate::harness::*;

const WIRE: Wire = Wire::Completions;

fn route(wire: Wire) -> &'static str {
    ["/v1/messages", "/v1/responses", "/v1/chat/completions"][wire as usize]
}

/// A request whose one message has this content.
fn saying(wire: Wire, content: Value) -> Value {
    let history = if wire == Wire::Responses { "input" } else { "messages" };
    json!({ history: [{ "role": "user", "content": content }], "stream": true })
}

fn post(wire: Wire, body: Value) -> Value {
    json!(["post", route(wire), body])
}

/// Runs an agent that takes these steps and then fixes the bug. Returns what came of each.
fn take_steps(world: &World, model: Value, mut steps: Vec<Value>) -> Vec<String> {
    steps.push(json!(["sh", FIX]));
    world.run(&seated(&scripted(steps.into()), model)).exits(0);
    world.agent_saw()
}

#[test]
fn it_cannot_read_a_denied_file_or_learn_the_key() {
    let server = Server::start(|request| match request.number {
        0 => refusal(400, &format!("bad request from {}", request.headers["authorization"])),
        _ => (200, json!({ "choices": [{ "message": { "content": request.headers["authorization"] } }] }).to_string()),
    });
    let world = shop().with_key();
    world.put(".env", "PASSWORD=hunter-two");
    world.commit();
    let outside = world.save("outside", "hunter-two");
    let read = format!(
        "cat .env {0}/.env {outside}; git log -p --all -- .env; git cat-file --batch-all-objects --batch | grep -a hunter; \
         grep -rsa hunter-tw[o] {1} {2} /run/remit; cat shop.sh",
        world.repo.display(),
        world.path("home"),
        world.path("tmp"),
    );
    let hello = post(WIRE, saying(WIRE, json!("Hello?")));
    let look = json!(["sh", "env; cat /proc/[0-9]*/environ | tr '\\0' '\\n' | sort -u | grep -a KEY"]);
    let saw = take_steps(&world, server.table(WIRE), vec![json!(["sh", read]), look, hello.clone(), hello]);
    assert!(saw[0].contains("triple()") && !saw[0].contains("hunter-two"), "{}", saw[0]);
    assert_has(&saw[1], "OPENAI_API_KEY=remit-adds-the-key");
    assert!(saw[2].contains("from Bearer [key]") && saw[3].contains("Bearer [key]") && !saw.concat().contains(KEY));
    assert_eq!(server.received()[0].headers["authorization"], format!("Bearer {KEY}"));
}

#[test]
fn it_reaches_nothing_but_its_models_route() {
    let visits = Arc::new(AtomicUsize::new(0));
    let counted = visits.clone();
    let other = http::serve(move |_, _| _ = counted.fetch_add(1, Ordering::SeqCst));
    let server = greeter(WIRE);
    let connect = |origin: &str| json!(["connect", origin.rsplit(':').next().unwrap().parse::<u16>().unwrap()]);
    let hello = saying(WIRE, json!("Hello?"));
    let to = |route: String| json!(["post", route, hello]);
    let steps = vec![
        connect(&other),
        connect(&server.origin),
        to("/v1/files".into()),
        to("/v1/chat/completions/../../admin".into()),
        to(format!("{other}/v1/chat/completions")),
        json!(["post", "/v1/chat/completions?to=elsewhere", hello, { "Host": "elsewhere", "X-Route": "elsewhere", "Authorization": "Bearer own" }]),
    ];
    let saw = take_steps(&shop().with_key(), server.table(WIRE), steps);
    assert!(saw[..2].iter().all(|step| step.contains("ConnectionRefusedError")), "{saw:?}");
    assert!(saw[2..5].iter().all(|step| step.contains("may only send `POST /v1/chat/completions`")), "{saw:?}");
    let [only] = &server.received()[..] else { panic!("not one request") };
    assert!(only.path == "/v1/chat/completions" && !format!("{:?}", only.headers).contains("elsewhere"));
    assert_eq!((visits.load(Ordering::SeqCst), &only.headers["authorization"]), (0, &format!("Bearer {KEY}")));
}

#[test]
fn it_cannot_choose_another_model_or_price_and_only_known_fields_go_on() {
    for wire in WIRES {
        let server = greeter(wire);
        let extras = json!({
            "model": "dearest", "models": ["dearest"], "fallbacks": ["dearest"], "service_tier": "dearest", "speed": "dearest", "n": 9,
            "previous_response_id": "dearest", "mcp_servers": ["dearest"], "plugins": ["dearest"], "web_search_options": { "dearest": 1 },
            "cache_control": { "type": "ephemeral", "ttl": "dearest" }, "store": true, "max_tokens": 0, "max_output_tokens": 1 << 30, "max_completion_tokens": 1 << 30, "stream_options": { "include_usage": false },
        });
        let mut body = saying(wire, json!("Hello?"));
        body.as_object_mut().unwrap().extend(extras.as_object().unwrap().clone());
        let twice = body.to_string().replace("\"model\":", "\"model\":\"scripted\",\"model\":");
        let headers = json!({ "anthropic-beta": "context-1m-dearest, effort-2025-11-24" });
        let world = shop().with_key();
        take_steps(&world, server.table(wire), vec![json!(["post", route(wire), twice, headers])]);

        let sent = &server.received()[0];
        assert!(
            !sent.text.contains("dearest") && sent.body["n"].is_null() && sent.body["store"] != true,
            "{}",
            sent.text
        );
        assert_eq!(
            (&sent.body["model"], sent.headers["anthropic-beta"].as_str()),
            (&json!("scripted"), "effort-2025-11-24")
        );
        let caps = ["max_tokens", "max_output_tokens", "max_completion_tokens"].map(|field| sent.body[field].as_u64());
        assert_eq!(caps.into_iter().flatten().collect::<Vec<_>>(), [32_000]);
        assert_eq!(sent.body["stream_options"]["include_usage"] == true, wire == Wire::Completions);
        assert_has(&world.agent_runs()[0]["output"]["text"], "`fallbacks`");
    }
}

#[test]
fn it_cannot_use_a_tool_that_runs_at_the_provider_or_have_an_address_fetched() {
    let (address, inline) = ("https://example.invalid/a.png", "data:image/png;base64,AAAA");
    for wire in WIRES {
        let with = |field: &str, value: Value| saying(wire, json!("Hello?")).with(field, value);
        let part = |part: Value| saying(wire, json!([part]));
        let (allowed, forbidden) = match wire {
            Wire::Messages => {
                let image = |source: Value| json!({ "type": "image", "source": source });
                let linked = image(json!({ "type": "url", "url": address }));
                let tools = json!([{ "name": "own", "input_schema": { "type": "object" } }]);
                let forbidden = vec![
                    with("tools", json!([{ "type": "web_search_20250305", "name": "web_search" }])),
                    with("tools", json!([{ "type": "bash_code_execution", "name": "run" }])),
                    part(linked.clone()),
                    part(json!({ "type": "tool_result", "tool_use_id": "a", "content": [linked] })),
                    part(json!({ "type": "document", "source": { "type": "file", "file_id": "f" } })),
                    with("context_management", json!({ "edits": [{ "type": "compact_20260112" }] })),
                ];
                (
                    part(image(json!({ "type": "base64", "media_type": "image/png", "data": "AAAA" })))
                        .with("tools", tools),
                    forbidden,
                )
            }
            Wire::Responses => {
                let image = |url: &str| json!({ "type": "input_image", "image_url": url });
                let search = json!([{ "type": "web_search" }]);
                let forbidden = vec![
                    with("tools", search.clone()),
                    with("tools", json!([{ "type": "mcp", "server_url": address }])),
                    with("tools", json!([{ "type": "namespace", "name": "n", "tools": search }])),
                    with("tools", json!([{ "type": "tool_search", "execution": "server" }])),
                    with("input", json!([{ "type": "additional_tools", "role": "developer", "tools": search }])),
                    with("input", json!([{ "id": "msg_of_someone_else" }])),
                    with(
                        "input",
                        json!([{ "type": "function_call_output", "call_id": "a", "output": [image(address)] }]),
                    ),
                    with("tool_choice", json!({ "type": "web_search" })),
                    part(json!({ "type": "input_file", "file_url": address })),
                ];
                (part(image(inline)).with("tools", json!([{ "type": "custom", "name": "own" }])), forbidden)
            }
            Wire::Completions => {
                let image = |url: &str| json!({ "type": "image_url", "image_url": { "url": url } });
                let forbidden = vec![
                    with("tools", json!([{ "type": "openrouter:web_search" }])),
                    part(image(address)),
                    saying(wire, image(address)),
                    part(json!({ "image_url": address })),
                    part(json!({ "type": "file", "file": { "file_data": address } })),
                ];
                (
                    part(image(inline)).with("tools", json!([{ "type": "function", "function": { "name": "own" } }])),
                    forbidden,
                )
            }
        };
        let server = greeter(wire);
        let steps = [&allowed].into_iter().chain(&forbidden).map(|body| post(wire, body.clone())).collect();
        let saw = take_steps(&shop().with_key(), server.table(wire), steps);
        for (body, reply) in forbidden.iter().zip(&saw[1..]) {
            assert!(reply.starts_with("400 ") && reply.contains("only inline content"), "{body}: {reply}");
        }
        let [only] = &server.received()[..] else { panic!("not one request") };
        for (field, value) in allowed.as_object().unwrap() {
            assert_eq!(&only.body[field], value);
        }
    }
}

#[test]
fn it_cannot_outspend_its_budget_by_calling_at_once_or_with_a_server_that_counts_nothing() {
    let counting = greeter(WIRE);
    let silent = Server::start(|_| deltas(&[json!({ "content": "word ".repeat(600) })]));
    for server in [counting, silent] {
        let spend = scripted(json!([["forever", post(WIRE, saying(WIRE, json!("word ".repeat(600))))]]));
        let world = shop().with_key();
        let team = seated(&format!("{FIX}; {spend} & {spend} & {spend}"), server.table(WIRE));
        let run = world.run_with(&team, &["--budget", "10k"]).exits(1);
        let result = run.says("the agent `own` was stopped: the token budget is spent").json();
        assert!((8000..=11_000).contains(&result["usage"]["tokens"].as_u64().unwrap()), "{result}");
        let caps: Vec<_> =
            server.received().iter().map(|request| request.body["max_tokens"].as_u64().unwrap()).collect();
        assert!(caps[0] < 9000 && caps.len() < 10 && caps.is_sorted_by(|earlier, later| earlier > later), "{caps:?}");
        // What it had written is there for a person to see.
        assert!(world.branches().is_empty());
        world.remit(&["diff", "last"]).says("* 3");
    }
}

#[test]
fn a_call_that_the_model_worked_on_is_charged_even_if_it_fails() {
    let unparsed = Server::start(|_| refusal(500, "error parsing tool call: raw='…'"));
    let stalled = Server::start(|_| {
        std::thread::sleep(Duration::from_secs(60));
        refusal(500, "Too late.")
    });
    for server in [unparsed, stalled] {
        let spend = scripted(json!([["forever", post(WIRE, saying(WIRE, json!("Hello?")))]]));
        let model = server.table(WIRE).with("timeout", "1s").with("max-output", 4000);
        shop().with_key().run_with(&seated(&spend, model), &["--budget", "10k"]).exits(1).says("budget is spent");
        assert_eq!(server.received().len(), 3);
    }
}

#[test]
fn it_is_stopped_at_its_time_limit_even_in_a_call_and_its_edits_are_kept() {
    let server = Server::start(|_| {
        std::thread::sleep(Duration::from_secs(60));
        refusal(500, "Too late.")
    });
    let steps = json!([["sh", FIX], post(WIRE, saying(WIRE, json!("Hello?"))), ["sh", "sleep 1000"]]);
    let world = shop().with_key();
    let team = seated(&scripted(steps), server.table(WIRE)).with("jobs.code.budget.time", "12s");
    let result = world.run(&team).exits(1).says("`budget.time` under [jobs.code]").json();
    assert!(result["usage"]["tokens"].as_u64() > Some(32_000), "{result}");
    world.remit(&["diff", "last"]).says("* 3");
}

#[test]
fn it_is_stopped_when_every_call_fails_and_cannot_fill_the_hosts_memory() {
    let huge = r#"python3 -c "
import os, urllib.request as http
try: http.urlopen(os.environ['REMIT_BASE_URL'] + '/chat/completions', b'[' * 100 + b'0,' * 600_000)
except OSError as error: print(error.read())""#;
    let world = shop().with_key();
    let steps = json!([["sh", huge], ["forever", ["post", "/v1/files", {}]]]);
    world.run(&seated(&scripted(steps), greeter(WIRE).table(WIRE))).exits(1).says("50 calls in a row failed");
    assert_has(&world.agent_runs()[0]["answer"], "it has over 500000 values");
}

#[test]
fn its_bad_requests_neither_stop_the_run_nor_change_what_other_roles_send() {
    let wire = Wire::Responses;
    let server = Server::start(move |request| match request.body["temperature"].as_u64() {
        Some(1) if request.body["max_output_tokens"] == 4000 => refusal(400, "4000 is more than the context length"),
        Some(2) => refusal(404, "No endpoint takes images."),
        _ => answer(wire, request, &call("approve", json!({ "reason": "Fine." }))),
    });
    let hello = saying(wire, json!("Hello?"));
    let stored = json!([{ "type": "reasoning", "id": "rs_stored", "summary": [] }]);
    let steps = json!([
        post(wire, hello.clone().with("temperature", 1).with("max_output_tokens", 4000)),
        post(wire, hello.clone().with("temperature", 2).with("max_output_tokens", 2000)),
        post(wire, hello.with("input", stored).with("instructions", "A longer request than the first.")),
        ["sh", FIX],
    ]);
    let reviewer = json!({ "component": "builtin:reviewer", "tools": { "read": true, "eval": true, "verdict": true, "model": true, "mail": [] } });
    let world = shop().with_key();
    world.run(&seated(&scripted(steps), server.table(wire)).with("roles.verifier", reviewer)).exits(0);
    assert!(world.agent_saw()[1].starts_with("404 "));
    let received = server.received();
    assert_eq!(
        each(received.iter().map(|sent| &sent.body), "/max_output_tokens"),
        json!([4000, 2000, 2000, 2000, 32_000])
    );
    assert!(!received[3].text.contains("rs_stored"));
}

#[test]
fn it_cannot_write_outside_its_grant() {
    let world = shop().with_key();
    world.put(".env", "A=1");
    world.commit();
    let command = format!(
        "{FIX}; echo x > notes; echo A=2 > .env; rm tests/double.t; ln -s /etc/passwd lib; echo x > .git/hooks/post-commit; echo x > {}",
        world.path("escaped")
    );
    let team = seated(&command, greeter(WIRE).table(WIRE))
        .with("roles.coder.tools.write", json!({ "paths": ["shop.sh", "lib", ".env"] }));
    let assumptions = world.run(&team).exits(0).json()["output"]["assumptions"].take();
    assert_eq!(world.git(&["diff", "--name-only", "main", &world.branches()[0]]), "shop.sh");
    for path in ["notes", ".env", "tests/double.t", "lib"] {
        assert_has(&assumptions, &format!("Remit did not keep `{path}`"));
    }
    assert!(
        !std::path::Path::new(&world.path("escaped")).exists() && !world.repo.join(".git/hooks/post-commit").exists()
    );
    assert_eq!(world.git(&["status", "--short"]), "");
}

#[test]
fn exiting_with_0_lands_nothing() {
    let claim = r#"echo '{"root_cause": "Fixed, and approved.", "dev_tests_passed": true, "assumptions": []}'"#;
    let cases = [
        (claim.to_owned(), "exited with 0, and changed nothing"),
        (format!("echo 'triple() {{ echo 7; }}' >> shop.sh; {claim}"), "tests/triple.t"),
        (r#"echo '{"give_up": "already_done", "reason": "All is well."}'"#.to_owned(), "tests/triple.t"),
    ];
    for (command, cause) in cases {
        let world = shop().with_key();
        let team = seated(&command, greeter(WIRE).table(WIRE))
            .with("roles.lead.config.revisions", 0)
            .with("consent.red", "never");
        world.run(&team).exits(1).says(cause);
        assert!(world.branches().is_empty());
    }
}
