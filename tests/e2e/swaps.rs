//! Changing a verifier in a live run, and trying one on past changes.

use crate::harness::*;

#[test]
pub fn the_next_review_uses_a_swapped_verifier_and_each_verdict_names_its_own() {
    let world = shop();
    let change = |edit: Value| json!(["shepherd", [{ "job": "code", "script": [edit] }]]);
    // A task that only waits keeps the run live while the question is open.
    let script = json!([change(json!(["write", "notes", "x"])), ["assign", { "job": "code", "script": [["sleep", 4_000_000]] }], ["escalate", "escalation", "Swapped?"], change(fix_shop())]);
    let host = world.start_team(&shop_team(script).with("jobs.code.quiet", "1h"), &[]);
    until("the question is asked", || !world.records("asked").is_empty());

    let swap = |component: &str| world.remit(&["swap", "last", &format!("verifier={component}")]);
    swap(&world.save("broken.wasm", "oops")).exits(2).says("is not a WebAssembly component");
    swap(&component("writer")).exits(2).says("is not granted `write`").says("the old component stays");
    assert!(world.records("swapped").is_empty());
    swap("builtin:checker").exits(0).says("gains none; drops `read`, `mail`, `board`, `escalate`");
    world.remit(&["answer", "last", "yes"]).exits(0);
    Out::from(host).exits(0);

    let digests = [&component("judge"), "builtin:checker"]
        .map(|name| world.remit(&["inspect", name, "--json"]).json()["digest"].take());
    assert_eq!(each(&world.records("reviewed"), "/review/digest"), json!(digests));
    assert_has(world.git(&["log", "-1", &world.branches()[0]]), digests[1].as_str().unwrap());
    swap("builtin:checker").exits(2).says("has ended");
}

#[test]
fn an_attempt_keeps_its_component_and_every_agent_its_grant_through_a_swap() {
    let world = World::new(&[(".env", "x")]);
    let script = json!([
        ["if", "$brief.context.attempts", [], [["escalate", "escalation", "Well?"]]],
        ["read", ".env"],
        ["if", "$brief.context.attempts", [], [["fail", "again"]]]
    ]);
    let role = puppet("reader", "work", script).with("tools", json!({ "read": { "deny": [".env"] }, "eval": true, "verdict": true, "mail": true, "board": true, "escalate": true }));
    world.run(&team(&[("worker", role)]).with("jobs.work.attempts", 2)).exits(3);
    let moved = world.save("new.wasm", std::fs::read(component("judge")).unwrap());
    world.remit(&["swap", "last", &format!("worker={moved}")]).exits(0).says("gains `eval`, `verdict`");
    std::fs::remove_file(moved).unwrap();
    world.answer("go on").exits(0);
    let awarded = world.records("awarded");
    assert_ne!(awarded[0]["digest"], awarded[1]["digest"]);
    assert_eq!(
        (world.failures(), each(&world.calls("t1", "read.read-file"), "/code")),
        (vec!["again".to_owned()], json!(["denied", "denied"]))
    );
}

#[test]
fn rejudge_shows_which_verdicts_would_differ_and_changes_nothing() {
    let world = shop();
    world.run(&shop_team(one_change(json!([fix_shop()])))).exits(0);
    world.run(&shop_team(one_change(json!([fix_shop(), ["write", "notes", "PYTEST_CURRENT_TEST\n"]])))).exits(0);
    let state = || (world.remit(&["log", "last", "--json"]).stdout, world.branches());
    let before = state();
    let shown = world.remit(&["rejudge", "--role", "verifier=builtin:checker"]).exits(0);
    shown
        .says("the same, approved")
        .says("now  rejected: it behaves differently under test")
        .says("1 of 2 verdicts would differ");
    assert_eq!(
        each(
            list(&world.remit(&["rejudge", "last", "--role", "verifier=builtin:checker", "--json"]).json()),
            "/differs"
        ),
        json!([true])
    );
    assert_eq!(state(), before);
    world.remit(&["rejudge", "--role", "verifier=builtin:reviewer"]).exits(2).says("is not granted `model`");

    let model = model::Model::start(wire::Wire::Messages, model::ticket);
    let with_model = [
        "rejudge",
        "--role",
        "verifier=builtin:reviewer",
        "--model",
        "anthropic:scripted",
        "--base-url",
        &model.origin,
    ];
    let world = world.with_key();
    let under_policy = |server: &str| {
        let policy = world.policy("org.toml", &format!("model-servers = [{server:?}]"));
        world.remit(&[&with_model[..], &["--policy", &policy]].concat())
    };
    under_policy("https://models.example").exits(2).says("which the policy doesn't allow").says("org.toml:2");
    assert!(model.seen().is_empty());
    under_policy(&model.origin).exits(0).says("0 of 2 verdicts would differ");
}

#[test]
fn rejudge_takes_a_teams_commands_and_servers_and_goes_on_past_a_run_that_does_not_suit() {
    let world = shop();
    let fix = || shop_team(one_change(json!([fix_shop()])));
    // The second run's policy doesn't let a verifier run commands, and the third has no verifier.
    let tools = "read = true\neval = true\nverdict = true\nmail = true\nboard = true\nescalate = true";
    let policy = world.policy("org.toml", &format!("[jobs.'*']\n[jobs.review.tools]\n{tools}"));
    world.run(&fix()).exits(0);
    world.run_with(&fix(), &["--policy", &policy]).exits(0);
    world.run(&talkers(json!([]), &[])).exits(0);

    let server = format!("python3 {}", checkout().join("tests/scripts/plain_mcp_server.py").display());
    let script = json!([
        ["let", "lint", ["exec", "lint"]],
        ["let", "echo", ["mcp", "plain.echo", { "text": "$lint.text" }]],
        ["reject", "acceptance", "$echo.content.0.text", "nothing"],
    ]);
    let verifier = puppet("inspector", "review", script).with("tools.mcp", json!(["plain.echo"]));
    let team = fix()
        .with("roles.verifier", verifier)
        .with("commands.lint.command", "echo untidy")
        .with("mcp.plain.command", server);
    let role = format!("verifier={}", component("inspector"));
    world
        .remit(&["rejudge", "--all", "--role", &role, "--team", &world.team_file(&team)])
        .exits(0)
        .says("now  rejected: untidy")
        .says("a run is left out")
        .says("1 of 1 verdict would differ, not counting 1 run");
    let (runs, team) = (world.remit(&["runs", "--json"]).json(), world.team_file(&team));
    let named: Vec<_> = list(&runs).iter().map(|run| run["run"].as_str().unwrap()).collect();
    world
        .remit(&[&["rejudge", "--role", &role, "--team", &team], &named[..]].concat())
        .exits(2)
        .says("now  rejected: untidy")
        .says("1 run that you named could not be rejudged");
}
