//! Models and their servers, misbehaving.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use crate::harness::model::*;
use crate::harness::wire::{WIRES, Wire};
use crate::harness::*;

/// One built-in researcher, which may deliver anything.
fn alone(model: &Model) -> Value {
    let researcher = json!({ "component": "builtin:researcher", "job": "research", "tools": { "read": true, "model": true, "mail": [] } });
    team(&[("researcher", researcher)]).with("models.default", model.table())
}

fn done() -> Reply {
    call("deliver", json!({ "summary": "Done." }))
}

/// Gives these replies to the first requests, and then delivers.
fn in_turn(wire: Wire, replies: Vec<Reply>) -> Model {
    let next = AtomicUsize::new(0);
    Model::start(wire, move |_| replies.get(next.fetch_add(1, Ordering::SeqCst)).cloned().unwrap_or_else(done))
}

fn error(status: u16, body: Value) -> Reply {
    Reply::Error(status, vec![("retry-after-ms", "1")], json!({ "error": body }))
}

#[test]
fn a_bad_call_is_answered_with_an_error_and_poisons_nothing() {
    for wire in WIRES {
        let bad = vec![
            ("read_file", json!("{\"path\": ")),
            ("no such tool!", json!({})),
            ("read_file", json!("[1]")),
            ("read_file", json!({ "file": "a" })),
            ("deliver", json!({ "summary": "" })),
        ];
        let model = in_turn(wire, vec![Reply::Calls(bad)]);
        shop().with_key().run(&alone(&model)).exits(0);
        for fault in [
            "are not JSON",
            "there is no tool `no such tool!`",
            "must be a JSON object",
            "`path` is missing",
            "a call before it failed",
        ] {
            assert_has(&model.seen()[1].last, fault);
        }
    }
}

#[test]
fn calls_with_no_id_no_index_or_object_arguments_are_taken() {
    let part = |path: &str| json!({ "choices": [{ "delta": { "tool_calls": [{ "function": { "name": "read_file", "arguments": { "path": path } }, "extra_content": { "signed": path } }] } }] });
    let streamed = format!("data: {}\n\ndata: {}\n\ndata: [DONE]\n\n", part("shop.sh"), part("tests/run.sh"));
    let twin = json!({ "id": "same", "function": { "name": "list_files", "arguments": "" } });
    let whole =
        json!({ "choices": [{ "message": { "content": null, "tool_calls": [twin, twin] }, "finish_reason": "stop" }] });
    let model = in_turn(Wire::Completions, vec![Reply::Raw(streamed), Reply::Raw(whole.to_string())]);
    shop().with_key().run(&alone(&model)).exits(0);
    assert!(model.seen()[1].last.contains("triple()") && model.seen()[1].last.contains("status=0"));
    assert_eq!(
        model.log.lock().unwrap()[2].request["messages"][2]["tool_calls"][1]["extra_content"],
        json!({ "signed": "tests/run.sh" })
    );
}

#[test]
fn neither_prose_nor_a_truncated_reply_runs_anything() {
    for wire in WIRES {
        let prose =
            Reply::Text("<tool_call>{\"name\": \"deliver\", \"arguments\": {\"summary\": \"x\"}}</tool_call>".into());
        let (world, model) = (
            shop().with_key(),
            in_turn(
                wire,
                vec![Reply::Truncated(vec![("deliver", json!({ "summary": "x" }))]), Reply::Text(String::new()), prose],
            ),
        );
        world.run(&alone(&model)).exits(1).says("the model called no tool 3 times in a row");
        assert_has(&model.seen()[1].last, "cut off");
        assert!(world.calls("t1", "task.check-output").is_empty());
    }
}

#[test]
fn a_model_that_goes_in_circles_is_warned_and_then_stopped() {
    let model = Model::start(Wire::Messages, |seen| {
        call("read_file", json!({ "path": (["shop.sh", "tests/run.sh"][seen.turn % 2]) }))
    });
    shop().with_key().run(&alone(&model)).exits(1).says("the model went in circles");
    assert_eq!(model.seen().len(), 7);
    assert_has(&model.seen()[4].last, "You have had this result before");
}

#[test]
fn twenty_agents_share_one_pause_and_come_back_spread_out() {
    let (count, all_asked) = (AtomicUsize::new(0), std::sync::Barrier::new(20));
    let model = Model::start(Wire::Responses, move |_| {
        let number = count.fetch_add(1, Ordering::SeqCst);
        if number >= 20 {
            return Reply::Text("hello".into());
        }
        all_asked.wait();
        // Only one is told to wait long. The others would be back after a second, were the pause not shared.
        Reply::Error(
            429,
            vec![("retry-after", if number == 0 { "3" } else { "1" })],
            json!({ "error": { "type": "rate_limit_error" } }),
        )
    });
    let talker =
        puppet("online", "chat", json!([["chat", "hi"]])).with("tools.fetch", json!([])).with("tools.mcp", json!([]));
    let team = talkers(json!([["split", vec![json!({ "job": "chat" }); 20]], ["wait-all"]]), &[("talker", talker)]);
    let seen =
        World::new(&[]).with_key().run(&team.with("models.default", model.table()).with("limits.agents", 20)).seen();
    assert_eq!(each(list(&seen[1]), "/output/seen/0/0"), json!(vec!["hello"; 20]));
    let mut times: Vec<_> = model.log.lock().unwrap().iter().map(|exchange| exchange.at).collect();
    times.sort();
    assert!(
        times.len() == 40
            && times[20] - times[19] >= Duration::from_secs(3)
            && times[39] - times[20] > Duration::from_millis(100)
    );
}

#[test]
fn a_stream_that_breaks_stalls_or_carries_an_error_is_retried() {
    for wire in WIRES {
        let inside = Reply::Raw("data: {\"type\": \"error\", \"error\": {\"type\": \"overloaded_error\"}}\n\n".into());
        for trouble in [vec![Reply::Broken, error(529, json!({}))], vec![Reply::Stalled], vec![inside]] {
            let (world, model) = (shop().with_key(), in_turn(wire, trouble.clone()));
            world.run(&alone(&model).with("models.default.timeout", "1s")).exits(0);
            assert!(model.seen().len() > trouble.len() && world.calls("t1", "model.send").len() == 1);
        }
    }
}

#[test]
fn what_only_a_person_can_fix_stops_the_run_at_once_with_its_cause() {
    let cases = [
        (error(429, json!({ "type": "insufficient_quota", "message": "Pay up." })), "is spent: Pay up."),
        (error(429, json!({ "details": { "error_code": "enforced_spend_limit_reached" } })), "is spent"),
        (error(404, json!({ "message": "model: scripted" })), "has no usable model `scripted`"),
    ];
    for (reply, cause) in cases {
        let model = in_turn(Wire::Messages, vec![reply]);
        assert_eq!(model.run(&shop().with_key(), &[]).exits(1).says(cause).says("Hint: ").json()["status"], "failed");
        assert_eq!(model.seen().len(), 1);
    }
    let (mut world, model) = (shop(), in_turn(Wire::Messages, Vec::new()));
    model.run(&world, &[]).exits(2).says("there is no key in ANTHROPIC_API_KEY");
    world.env.push(("ANTHROPIC_API_KEY".into(), "sk-wrong-0123456789".into()));
    model.run(&world, &[]).exits(1).says("refused the key: Incorrect API key provided: Bearer [key]");
    Model { origin: format!("http://127.0.0.1:{}", http::free_port()), ..model }
        .run(&world, &[])
        .exits(1)
        .says("is down: Connection refused");
    world.remit(&["run", "x", "--model", "gpt"]).exits(2).says("is not PROVIDER:NAME");
    world.remit(&["run", "x", "--check", "true", "--model", "compatible:x"]).exits(2).says("has no `base-url`");
}

#[test]
fn paid_work_waits_out_a_spent_quota() {
    let (world, model) = (
        shop().with_key(),
        in_turn(
            Wire::Responses,
            vec![call("list_files", json!({})), error(429, json!({ "code": "insufficient_quota" }))],
        ),
    );
    world.run(&alone(&model)).exits(3).says("is spent");
    world.remit(&["resume", "last"]).exits(0);
    assert_eq!(model.seen().iter().map(|seen| seen.turn).collect::<Vec<_>>(), [0, 1, 1]);
}

fn long_files() -> World {
    let world = World::new(&[]).with_key();
    ('a'..='f').for_each(|name| world.put(&name.to_string(), format!("{name} line of several words\n").repeat(300)));
    world.commit();
    world
}

/// Reads one file after another, going by what the conversation says was read.
fn read_on(seen: &Seen) -> Reply {
    let last =
        ('a'..='f').rev().find(|name| format!("{}{}", seen.brief, seen.last).contains(&format!("{name} line of")));
    last.map_or(Some('a'), |last| (last..='f').nth(1))
        .map_or_else(done, |name| call("read_file", json!({ "path": name })))
}

#[test]
fn a_full_context_is_survived_with_the_brief_and_constraints_intact() {
    let overflows = [
        json!({ "message": "prompt is too long: 9 > 8" }),
        json!({ "code": "context_length_exceeded" }),
        json!({ "type": "exceed_context_size_error" }),
    ];
    for (wire, overflow) in WIRES.into_iter().zip(overflows) {
        let model = Model::start(
            wire,
            move |seen| if seen.bytes > 32_000 { error(400, overflow.clone()) } else { read_on(seen) },
        );
        let lead = puppet(
            "talker",
            "lead",
            json!([["order", { "job": "research", "goal": "Read them all", "constraints": ["Touch nothing."] }]]),
        );
        let seen = long_files()
            .run(&alone(&model).with("roles.lead", lead).with("jobs.lead", json!({})).with("start", "lead"))
            .seen();
        assert_eq!(seen[0]["status"], "achieved", "{seen}");
        let requests = model.seen();
        assert!(requests.iter().any(|seen| seen.brief.contains("Your context was full")));
        assert!(
            requests.iter().all(|seen| seen.brief.starts_with(&requests[0].brief))
                && requests[0].brief.contains("Touch nothing.")
        );
    }
    let model = Model::start(Wire::Messages, |_| error(413, json!({})));
    long_files().run(&alone(&model)).exits(1).says("the brief alone doesn't fit");
}

#[test]
fn a_server_that_silently_drops_the_start_of_a_prompt_is_noticed() {
    let forgetful = |context: u64| {
        move |seen: &Seen| match seen.bytes as u64 / 4 > context {
            true => {
                Reply::Counting(context / 2, Box::new(call("deliver", json!({ "summary": "What was the question?" }))))
            }
            false => read_on(seen),
        }
    };
    let result = long_files().run(&alone(&Model::start(Wire::Completions, forgetful(8192)))).exits(0).json();
    assert_eq!(result["output"]["summary"], "Done.");

    let (world, model) = (long_files(), Model::start(Wire::Completions, forgetful(2048)));
    world
        .remit(&["run", &"word ".repeat(5000), "--team", &world.team_file(&alone(&model))])
        .exits(1)
        .says("silently dropped");
}

#[test]
fn a_call_that_is_cut_short_counts_against_the_budget() {
    let (world, model) = (World::new(&[]).with_key(), Model::start(Wire::Completions, |_| Reply::Stalled));
    let talker =
        puppet("online", "chat", json!([["chat", "hi"]])).with("tools.fetch", json!([])).with("tools.mcp", json!([]));
    let team = talkers(json!([["order", { "job": "chat", "seconds": 3 }], ["remaining"]]), &[("talker", talker)]);
    let seen = Out::from(world.start_team(&team.with("models.default", model.table()), &["--budget", "100k"])).seen();
    assert!((67_000..68_000).contains(&seen[1]["tokens"].as_u64().unwrap()), "{seen}");
}
