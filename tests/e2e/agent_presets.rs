//! The real coding agents, each against a scripted model. `make test-full` runs the two that are free software, and
//! `make test-agents` runs all four.

use crate::harness::agent::*;
use crate::harness::model::{Reply, call};
use crate::harness::server::*;
use crate::harness::wire::Wire;
use crate::harness::*;

const ACCOUNT: &str = r#"It is fixed. {"title": "Multiply by three", "root_cause": "It used four.", "dev_tests_passed": true, "assumptions": []}"#;

/// Has a preset fix `shop` and run its tests with its `shell` tool, whose arguments `arguments` makes.
fn lands_a_ticket(preset: &str, wire: Wire, shell: &'static str, arguments: fn(&str) -> Value, last: Reply) {
    let server = Server::start(move |request| match request.number {
        0 => answer(wire, request, &call(shell, arguments(&format!("{FIX} && sh tests/run.sh")))),
        _ => answer(wire, request, &last),
    });
    let mut world = shop().with_key();
    let folders = ["tools/agents/node_modules/.bin", "tools/agents/mini/bin"].map(|folder| target().join(folder));
    // Last on PATH, so that mini's Python is not taken for the project's.
    let path = format!("{}:{}:{}", std::env::var("PATH").unwrap(), folders[0].display(), folders[1].display());
    world.env.push(("PATH".into(), path));
    let model = format!("{}:scripted", wire.provider());
    let flags = [
        "--team",
        "offline",
        "--check",
        "sh tests/run.sh",
        "--agent",
        preset,
        "--model",
        &model,
        "--base-url",
        &server.origin,
    ];
    let goal = "triple() is wrong for \"2\" — it's $HOME {{ 1 }} 🙂";
    let result =
        world.remit(&[&["run", goal, "--json"], &flags[..]].concat()).exits(0).says(&format!("turn 1: {shell}")).json();

    assert_has(world.landed("shop.sh"), "* 3");
    let received = server.received();
    assert!(received[0].body.to_string().contains(&json!(goal).to_string().trim_matches('"').to_owned()));
    assert_has(&received[1].text, "ok 2 - tests/triple.t");
    assert_eq!((received.len(), &result["usage"]["roles"]["coder"]["input_tokens"]), (2, &json!(2000)));
    assert_eq!(world.agent_runs()[0]["withheld"], json!([]));
    assert_eq!(world.git(&["diff", "--name-only", "main", &world.branches()[0]]), "shop.sh");
    if preset != "mini" {
        assert_eq!(world.git(&["log", "-1", "--format=%s", &world.branches()[0]]), "Multiply by three");
    }
}

#[test]
#[ignore = "needs Codex"]
fn codex_lands_a_ticket() {
    lands_a_ticket(
        "codex",
        Wire::Responses,
        "exec_command",
        |line| json!({ "cmd": line }),
        Reply::Text(ACCOUNT.into()),
    );
}

#[test]
#[ignore = "needs mini-swe-agent"]
fn mini_swe_agent_lands_a_ticket() {
    let submit = call("bash", json!({ "command": "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT" }));
    lands_a_ticket("mini", Wire::Completions, "bash", |line| json!({ "command": line }), submit);
}

/// `make test-full` skips the tests in a module of this name.
mod on_request {
    use super::*;

    #[test]
    #[ignore = "needs Claude Code: make test-agents"]
    fn claude_code_lands_a_ticket() {
        lands_a_ticket(
            "claude",
            Wire::Messages,
            "Bash",
            |line| json!({ "command": line }),
            Reply::Text(ACCOUNT.into()),
        );
    }

    #[test]
    #[ignore = "needs OpenCode: make test-agents"]
    fn opencode_lands_a_ticket() {
        let arguments = |line: &str| json!({ "command": line, "description": "Fix it" });
        lands_a_ticket("opencode", Wire::Completions, "bash", arguments, Reply::Text(ACCOUNT.into()));
    }
}
