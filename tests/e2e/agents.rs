//! An outside agent in a role's seat: its work lands, is seen, and goes on after a crash.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, mpsc};

use rustix::process::Signal;

use crate::harness::agent::*;
use crate::harness::model::{self, Model, Reply, call};
use crate::harness::server::*;
use crate::harness::wire::Wire;
use crate::harness::*;

const WIRE: Wire = Wire::Completions;

fn say_hello() -> Value {
    json!(["post", "/v1/chat/completions", { "messages": [{ "role": "user", "content": "Hello?" }], "stream": true }])
}

#[test]
fn an_agents_edits_land_and_its_turns_and_cost_are_seen_like_any_roles() {
    let server = Server::start(|request| answer(WIRE, request, &call("bash", json!({ "command": "ls" }))));
    let result =
        r#"echo 'Fixed. {"title": "Multiply by three", "root_cause": "It used four.", "dev_tests_passed": true}'"#;
    let command =
        format!("{} > /dev/null; {FIX}; rm tests/double.t.old; {result}", scripted(json!([say_hello(), say_hello()])));
    let world = shop().with_key();
    world.put("tests/double.t.old", "x");
    world.commit();
    let team = seated(&command, server.table(WIRE).with("prices", json!({ "input": 100, "output": 0 })));
    let result = world.run(&team).exits(0).says(r#"turn 2: bash {"command":"ls"}"#).json();

    let branch = &world.branches()[0];
    assert_eq!(world.git(&["diff", "--name-status", "main", branch]), "M\tshop.sh\nD\ttests/double.t.old");
    assert_has(world.git(&["log", "-1", "--format=%B", branch]), "Multiply by three\n\nIt used four.");
    assert_has(world.git(&["log", "-1", "--format=%B", branch]), "\nRemit-Agent: own\n");
    world.remit(&["resume", "last"]).says("own, as coder, in 2 turns");
    let used = &result["usage"]["roles"]["coder"];
    assert_eq!(
        (&used["input_tokens"], &used["output_tokens"], &used["cost"]),
        (&json!(2000), &json!(100), &json!(0.2))
    );
    assert_eq!(each(&world.calls("t3", "model.send"), "/calls/0/name"), json!(["bash", "bash"]));
    world.remit(&["report", "last", "-o", &world.path("report.html")]).exits(0);
    assert_has(std::fs::read_to_string(world.path("report.html")).unwrap(), "own, as coder, in 2 turns");
}

#[test]
fn a_revision_gets_the_rejection_and_its_own_draft() {
    let cheat = r"sed -i 's/echo $(($1 \* 4))/echo 6/' shop.sh";
    let fix = r"grep -q 'returns what the test expects' $REMIT_BRIEF && grep -q '^+triple.*echo 6' $REMIT_BRIEF && sed -i 's/echo 6/echo $(($1 * 3))/' shop.sh";
    let (world, model) = (shop().with_key(), Model::start(WIRE, model::ticket));
    let team =
        json!({ "format": 1, "extends": "develop", "agents": { "own": { "command": format!("{fix} || {cheat}") } } });
    model.run(&world, &["--team", &world.team_file(&team), "--agent", "own"]).exits(0).says("verifier rejects t3");
    assert_has(world.landed("shop.sh"), "* 3");
    assert!(model.seen().iter().all(|seen| seen.role() != "coder"));
}

#[test]
fn a_crash_that_leaves_a_revisions_draft_as_it_was_is_a_failure() {
    let command =
        "if [ -e notes ]; then echo 'Out of ideas.'; exit 1; fi; echo x > notes; echo 'double() { :; }' >> shop.sh";
    let team = seated(command, greeter(WIRE).table(WIRE));
    shop().with_key().run(&team).exits(1).says("exited with 1, and changed nothing. It ended with: Out of ideas.");
}

#[test]
fn in_the_researchers_seat_its_answer_is_the_finding_and_nothing_that_it_writes_is_kept() {
    let (world, model) = (shop().with_key(), Model::start(WIRE, model::ticket));
    let command = "echo junk > notes; echo junk > shop.sh; echo 'Line 6 multiplies by four.'";
    let team = json!({ "format": 1, "extends": "develop", "agents": { "own": { "command": command } } });
    model.run(&world, &["--team", &world.team_file(&team), "--agent", "researcher=own"]).exits(0);
    assert_has(&model.seen()[0].brief, "Line 6 multiplies by four.");
    assert_eq!(world.git(&["diff", "--stat", "main", &world.branches()[0]]).lines().next(), Some(" shop.sh | 2 +-"));
}

#[test]
fn right_work_lands_whatever_the_exit_code_and_however_long_the_agent_is_silent() {
    let world = shop().with_key();
    let command = format!("{}; sleep 4; {FIX}; exit 3", scripted(json!([say_hello()])));
    let team = seated(&command, greeter(WIRE).table(WIRE)).with("jobs.code.quiet", "3s");
    assert_has(&world.run(&team).exits(0).json()["output"]["assumptions"], "The agent exited with 3.");
}

#[test]
fn killed_in_the_middle_the_run_resumes_and_the_attempt_starts_again() {
    let (release, released) = mpsc::channel::<()>();
    let released = Mutex::new(released);
    let server = Server::start(move |request| {
        if request.number == 1 {
            released.lock().unwrap().recv().ok();
        }
        answer(WIRE, request, &Reply::Text("Hello.".into()))
    });
    let world = shop().with_key();
    let steps =
        json!([["sh", "echo once >> marks"], say_hello(), say_hello(), ["sh", FIX], ["sh", ": killed-agent-mark"]]);
    let host = world.start_team(&seated(&scripted(steps), server.table(WIRE)), &[]);
    until("its first turn is journaled", || server.received().len() == 2 && !world.records("spent").is_empty());
    signal(&host, Signal::KILL);
    drop((Out::from(host), release));
    until("the agent has died with its host", || !is_running("killed-agent-mark"));
    world.remit(&["replay", "last"]).exits(0);

    let result = world.remit(&["resume", "last", "--json"]).exits(0).json();
    assert_eq!((world.landed("marks"), server.received().len()), ("once".into(), 4));
    assert_eq!(result["usage"]["tokens"], 3 * 1050);
    assert!(world.failures().is_empty());
}

#[test]
fn a_spent_quota_pauses_the_run_and_a_busy_server_is_waited_for() {
    let server = Server::start(|request| match request.number {
        0 => refusal(429, "Slow down."),
        2 => refusal(402, "Pay up."),
        _ => answer(WIRE, request, &Reply::Text("Hello.".into())),
    });
    let world = shop().with_key();
    let team = seated(&scripted(json!([say_hello(), say_hello(), ["sh", FIX]])), server.table(WIRE));
    world.run(&team).exits(3).says("is spent: Pay up.");
    world.remit(&["resume", "last"]).exits(0);
    assert!(world.agent_saw()[..2].iter().all(|reply| reply.starts_with("200 ")));
}

#[test]
fn an_agent_that_gives_up_on_a_stalled_server_pauses_the_run() {
    let server = Server::start(|_| {
        std::thread::sleep(std::time::Duration::from_secs(60));
        refusal(500, "Too late.")
    });
    let team = seated(&scripted(json!([say_hello()])), server.table(WIRE).with("timeout", "500ms"));
    let world = shop().with_key();
    world.run(&team).exits(3).says("is down");
    assert!(world.failures().is_empty());
}

#[test]
fn time_that_runs_out_in_a_rate_limits_pause_costs_nothing() {
    let origin = http::serve(|_, stream| http::respond(stream, 429, &[("retry-after", "60")], "{}"));
    let model = json!({ "provider": "compatible", "name": "scripted", "base-url": origin });
    let team = seated(&scripted(json!([say_hello()])), model).with("jobs.code.budget.time", "5s");
    assert_eq!(shop().with_key().run(&team).exits(1).json()["usage"]["tokens"], 0);
}

#[test]
fn a_stream_reaches_the_agent_as_it_arrives() {
    let agent_has_read = Arc::new(AtomicBool::new(false));
    let has_read = agent_has_read.clone();
    // The rest of the reply comes only once the agent has gone on, which it does after the first line.
    let origin = http::serve(move |_, stream| {
        http::respond(stream, 200, &[("content-type", "text/event-stream")], "data: {\"first\": 1}\n\n");
        until("the agent has read the first event", || has_read.load(Ordering::SeqCst));
        let usage = json!({ "choices": [], "usage": { "prompt_tokens": 777, "completion_tokens": 0 } });
        std::io::Write::write_all(stream, format!("data: {usage}\n\ndata: [DONE]\n\n").as_bytes()).unwrap();
    });
    let world = shop().with_key();
    let wait = "sleep 0$((1000 + 1)).5 & sleep 1; kill $!";
    let steps = json!([["hang-up", say_hello()[1], say_hello()[2]], ["sh", format!("{wait}; {FIX}")]]);
    let model = json!({ "provider": "compatible", "name": "scripted", "base-url": origin });
    let host = world.start_team(&seated(&scripted(steps), model), &[]);
    until("the agent has gone on", || is_running("01001.5"));
    agent_has_read.store(true, Ordering::SeqCst);
    // It hung up, and is charged all the same.
    assert_eq!(Out::from(host).exits(0).json()["usage"]["tokens"], 777);
    assert_has(&world.agent_saw()[0], "first");
}

#[test]
fn an_agent_that_could_not_work_is_refused_before_the_run_starts() {
    let mut world = shop().with_key();
    let model = greeter(WIRE).table(WIRE);
    let team = seated("true", model.clone());
    let refused = [
        (seated("no-such-agent --fast", model), "there is no program `no-such-agent`"),
        (team.clone().with("agents.own", json!({ "preset": "codex" })), "--model openai:NAME"),
        (team.clone().with("agents.own.preset", "mini"), "needs one of `preset` and `command`"),
        (team.clone().with("roles.coder.tools.agent", "other"), "add [agents.other]"),
        (team.clone().with("roles.coder.tools.model", false), "add `model = true`"),
        (team.clone().with("roles.coder.tools.agent", false), "is not granted `agent`"),
        (team.clone().with("sandbox.kind", "landlock"), "needs bubblewrap"),
    ];
    for (team, cause) in refused {
        world.run(&team).exits(2).says(cause);
    }
    let with_flag = |world: &World, agent: &str| {
        world.remit(&["run", "x", "--check", "true", "--model", "openai:m", "--agent", agent]).exits(2)
    };
    with_flag(&world, "cursor").says("use one of `codex`, `claude`");
    with_flag(&world, "verifier=codex").says("holds `verdict`");
    world.remit(&["run", "x", "--check", "true", "--agent", "codex"]).exits(2).says("--model PROVIDER:NAME");

    // A PATH that has bubblewrap and no agent, and then neither.
    let bubblewrap = succeed(world.program("sh").args(["-c", "command -v bwrap"]));
    std::fs::create_dir(world.path("bin")).unwrap();
    std::os::unix::fs::symlink(bubblewrap, world.path("bin/bwrap")).unwrap();
    world.env.push(("PATH".into(), world.path("bin")));
    with_flag(&world, "codex").says("is not installed").says("npm install -g @openai/codex");
    std::fs::remove_file(world.path("bin/bwrap")).unwrap();
    with_flag(&world, "codex").says("needs bubblewrap").says("apt install bubblewrap");
    assert_eq!(world.remit(&["runs", "--json"]).json(), json!([]));
}

#[test]
fn an_agent_needs_trust_shows_in_the_audit_and_can_be_forbidden_by_a_policy() {
    let world = shop().with_key();
    let team = seated(FIX, greeter(WIRE).table(WIRE));
    let without = json!({ "format": 1, "extends": "offline", "agents": { "own": { "preset": "mini" } } });
    world.put("remit.toml", toml::to_string(&without).unwrap());
    world.commit();
    world.remit(&["run", "x"]).exits(2).says("is not trusted").says("runs the outside agent `mini`");
    world.put("remit.toml", toml::to_string(&team).unwrap());
    assert_eq!(world.remit(&["audit", "--json"]).json()["roles"]["coder"]["limits"]["agent"], json!(["own"]));
    world
        .remit(&["audit", "--against", "HEAD"])
        .exits(0)
        .says("`agent` counts as `exec`")
        .says("`coder` holds `agent`: own")
        .says("`agents.own.command` is");

    let under = |tools: &str| {
        let rules =
            format!("[jobs.\"*\"]\n[jobs.code]\ntools = {{ read = true, write = true, model = true, {tools} }}");
        world.run_with(&team, &["--policy", &world.policy("policy.toml", &rules)])
    };
    under("exec = true").exits(2).says("holds `agent`, which the policy doesn't allow");
    under("agent = 'codex'").exits(2).says("the `agent` of `coder` reaches further");
    under("agent = true").exits(0);
}
