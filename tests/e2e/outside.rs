//! `fetch`, `mcp` and `deploy`, and the trust that a found team file needs for them.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rustix::process::Signal;

use crate::harness::model::KEY;
use crate::harness::*;

fn online(script: Value, fetch: Value, mcp: Value) -> Value {
    let model = json!({ "provider": "compatible", "name": "unused", "base-url": format!("http://127.0.0.1:{}", http::free_port()) });
    team(&[("scout", puppet("online", "look", script).with("tools.fetch", fetch).with("tools.mcp", mcp))])
        .with("models.default", model)
}

#[test]
fn fetch_keeps_to_its_origins_through_every_redirect() {
    let visits = Arc::new(AtomicUsize::new(0));
    let counted = visits.clone();
    let other = http::serve(move |_, _| _ = counted.fetch_add(1, Ordering::SeqCst));
    let elsewhere = other.clone();
    let own = http::serve(move |request, stream| match request.path.as_str() {
        "/moved" => http::respond(stream, 301, &[("location", "/page")], ""),
        "/away" => http::respond(stream, 302, &[("location", &elsewhere)], ""),
        "/loop" => http::respond(stream, 302, &[("location", "/loop")], ""),
        "/huge" => http::respond(stream, 200, &[], &"x".repeat((8 << 20) + 1)),
        _ => http::respond(stream, 200, &[], "hello"),
    });
    let urls = [
        format!("{own}/moved"),
        format!("{own}/away"),
        other,
        own.replace("http:", "https:"),
        own.replace("127.0.0.1", "localhost"),
        format!("{own}/loop"),
        format!("{own}/huge"),
    ];
    let world = World::new(&[]);
    let seen = world.run(&online(json!([["each", urls, [["fetch", "$it"]]]]), json!([own]), json!([]))).seen();
    assert_eq!(
        each(&world.calls("t1", "fetch.get"), "/code"),
        json!([null, "denied", "denied", "denied", "denied", "exhausted", "too-large"])
    );
    assert_eq!(world.remit(&["evidence", "last", seen[0][0]["uri"].as_str().unwrap()]).stdout, "hello");
    assert_eq!(visits.load(Ordering::SeqCst), 0);
    world.run(&online(json!([]), json!(true), json!([]))).exits(2).says("must name all that it reaches");
}

fn mcp_server() -> String {
    format!("{} {}", python_with_clients(), checkout().join("tests/scripts/mcp_server.py").display())
}

#[test]
#[ignore = "needs the official MCP package"]
fn only_the_named_mcp_tools_can_be_listed_or_called_over_stdio_and_http() {
    let (world, port) = (World::new(&[]).with_key(), http::free_port());
    let _server = Background::start(world.program("sh").args(["-c", &format!("exec {} {port}", mcp_server())]));
    until("the server listens", || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());
    for server in [json!({ "command": mcp_server() }), json!({ "url": format!("http://127.0.0.1:{port}/mcp") })] {
        let script = json!([["mcp-tools"], ["mcp", "shop.add", { "a": 2, "b": 3 }], ["mcp", "shop.fail", {}], ["mcp", "shop.wipe", {}], ["mcp", "shop.environment", {}]]);
        let team = |tools: Value| online(script.clone(), json!([]), tools).with("mcp.shop", server.clone());
        let seen = world.run(&team(json!(["shop.add", "shop.fail", "shop.environment"]))).seen();
        assert_eq!(
            (&seen[0], &seen[1]["content"][0]["text"], &seen[2]["is_error"]),
            (&json!(["shop.add", "shop.fail", "shop.environment"]), &json!("5"), &json!(true))
        );
        assert_has(&seen[3], "is not in this role's `mcp` grant");
        assert!(
            !seen[4].to_string().contains(KEY)
                && seen[4].to_string().contains("API_KEY") == server.get("url").is_some()
        );
        world.run(&team(json!(["shop.sub"]))).exits(2).says("has no tool `sub`");
    }
    world
        .run(&online(json!([]), json!([]), json!(["shop.add"])).with("mcp.shop.command", "false"))
        .exits(2)
        .says("can't reach the MCP server `shop`");
}

/// Kills the host once the call has left a line in `marks`. A person is then asked, and nothing is repeated until they say so.
fn is_not_repeated_unasked(world: &World, team: &Value, choice: &str, lines_after: usize) {
    let (hold, marks) = (world.save("marks.hold", ""), world.save("marks", ""));
    let lines = || std::fs::read_to_string(&marks).unwrap().lines().count();
    let host = world.start_team(team, &[]);
    until("the call is under way", || lines() == 1);
    signal(&host, Signal::KILL);
    drop(Out::from(host));
    std::fs::remove_file(hold).unwrap();
    world.remit(&["resume", "last"]).exits(3).says("may or may not have happened");
    assert_eq!(lines(), 1);
    world.answer(choice).exits(0);
    assert_eq!(lines(), lines_after);
}

#[test]
#[ignore = "needs the official MCP package"]
fn an_mcp_call_in_flight_at_a_crash_is_put_to_a_person() {
    let world = World::new(&[]);
    let team = online(json!([["mcp", "shop.post", { "path": world.path("marks") }]]), json!([]), json!(["shop.post"]));
    is_not_repeated_unasked(&world, &team.with("mcp.shop.command", mcp_server()), "skip", 1);
}

fn deploying(script: Value, command: String) -> Value {
    shop_team(json!([]))
        .with("roles.lead", puppet("deployer", "lead", script).with("tools.deploy", json!(["site"])))
        .with("deploys.site.command", command)
}

fn land_and_deploy() -> Value {
    json!([["if", true, one_change(json!([fix_shop()]))], ["deploy", "site"]])
}

#[test]
fn a_deploy_in_flight_at_a_crash_is_put_to_a_person() {
    for (choice, lines) in [("skip", 1), ("repeat", 2)] {
        let world = shop();
        let command = format!("echo >> {0}; while [ -e {0}.hold ]; do sleep 0.02; done", world.path("marks"));
        is_not_repeated_unasked(&world, &deploying(land_and_deploy(), command), choice, lines);
    }
}

#[test]
fn a_deploy_needs_its_grant_a_landing_and_a_green_head() {
    let world = shop().with_key();
    let change = |edit: Value| json!(["shepherd", [{ "job": "code", "script": [edit] }]]);
    let script = json!([
        ["deploy", "site"],
        change(json!(["write", "notes", "x"])),
        ["deploy", "site"],
        change(fix_shop()),
        ["deploy", "other"],
        ["deploy", "site"]
    ]);
    let model = json!({ "provider": "anthropic", "name": "unused" });
    let team = deploying(script, format!("cat shop.sh >> {0}; env > {0}.env", world.path("deployed")))
        .with("deploys.other.command", "true")
        .with("models.default", model);
    let seen = world.run(&team).seen();
    [(0, "nothing has landed"), (2, "the head is not green"), (4, "not in the `deploy` grant")]
        .iter()
        .for_each(|(step, cause)| assert_has(&seen[step], cause));
    assert_eq!(std::fs::read_to_string(world.path("deployed")).unwrap().trim_end(), world.landed("shop.sh"));
    let env = std::fs::read_to_string(world.path("deployed.env")).unwrap();
    assert!(
        env.contains("OPENAI_API_KEY") && !env.contains("ANTHROPIC_API_KEY"),
        "only the team's own keys are withheld"
    );
    world.run(&team.with("roles.lead.tools.deploy", false)).exits(2).says("is not granted `deploy`");
}

#[test]
fn a_deploy_with_ask_waits_for_a_ruling() {
    for (choice, deployed) in [("refuse", false), ("allow", true)] {
        let world = shop();
        let is_deployed = || std::path::Path::new(&world.path("deployed")).exists();
        world
            .run(
                &deploying(land_and_deploy(), format!("touch {}", world.path("deployed")))
                    .with("deploys.site.ask", "escalation"),
            )
            .exits(3)
            .says("May `lead` deploy");
        assert!(!is_deployed());
        world.answer(choice).exits(0);
        assert_eq!(is_deployed(), deployed);
    }
}

#[test]
fn a_found_team_file_reaches_no_further_than_the_sandbox_until_it_is_trusted() {
    let world = shop();
    let file = |more: &str| {
        world.put(
            "remit.toml",
            format!("format = 1\nextends = \"offline\"\nchecks.tests.command = \"sh tests/run.sh\"\n{more}\n"),
        )
    };
    world.link("link.json", world.save("private.json", "{}"));
    let wider = [
        "sandbox.kind = 'none'",
        "jobs.ticket.returns = '../private.json'",
        "jobs.ticket.returns = 'link.json'",
        "roles.verifier.component = 'oci://127.0.0.1:1/judge:1'",
        "sandbox.read = ['~/.ssh']",
        "sandbox.carry = ['secrets']",
        "mcp.x.command = 'true'",
        "deploys.x.command = 'true'",
        "models.x = { provider = 'openai', name = 'x', base-url = 'https://example.com' }",
    ];
    for more in wider {
        file(more);
        world.remit(&["run", "triple()"]).exits(2).says("is not trusted").says("remit trust");
    }
    file(wider[3]);
    world.remit(&["audit"]).exits(2).says("is not trusted");
    file("sandbox.read = ['/opt']");
    world.remit(&["run", "triple()", "--team", "remit.toml"]).exits(0);
    world.remit(&["trust"]).exits(0).says("It lets commands read `/opt`");
    world.remit(&["run", "triple()"]).exits(0);
    file("sandbox.read = ['/opt', '/srv']");
    world.remit(&["run", "triple()"]).exits(2).says("has changed since you trusted it");
    file("");
    world.remit(&["run", "triple()"]).exits(0);
}

#[test]
fn team_from_takes_the_team_and_its_components_from_a_commit() {
    let world = shop();
    world.put("roles/verifier.wasm", std::fs::read(component("judge")).unwrap());
    world.put("remit.toml", "format = 1\nextends = 'offline'\nchecks.tests.command = 'sh tests/run.sh'\n[roles.verifier]\ncomponent = './roles/verifier.wasm'\nconfig.script = '[[\"reject\", \"acceptance\", \"as on main\", \"x\"]]'\n");
    world.commit();
    world.git(&["checkout", "-qb", "feature"]);
    world.put("roles/verifier.wasm", "swapped");
    world.spoil("remit.toml", "reject", "approve");
    world.remit(&["run", "triple()", "--team-from", "main"]).exits(1).says("as on main");
}

#[test]
fn init_tries_the_checks_and_writes_a_team_that_runs() {
    let world = World::sample("node");
    world.spoil("src/rota.js", "sum + shift.end", "sum - shift.end");
    world.remit(&["init", "--check", "no-such-runner"]).exits(2);
    world.remit(&["init"]).exits(0).says("npm test: 1 pass, 1 fail");
    world.remit(&["init"]).exits(2).says("--force");
    world.remit(&["run", "hours() is wrong"]).exits(0);
    world.remit(&["init", "--force", "--model", "compatible:local", "--base-url", "http://localhost:11434"]).exits(0);
    assert_eq!(
        world.remit(&["audit", "--json"]).exits(0).json()["roles"]["coder"]["limits"]["model"],
        json!(["local"])
    );
}

#[test]
fn a_run_from_another_keeps_what_landed_there_and_its_draft() {
    let world = shop();
    let script = json!([["shepherd", [{ "job": "code", "script": [["write", "landed", "x"]] }]], ["order", { "job": "code", "script": [["write", "draft", "x"]] }]]);
    world.run(&shop_team(script).with("consent.red", "never")).exits(1);
    Out::from(world.start_team(
        &shop_team(one_change(json!([["progress", "$brief.constraints.0"], fix_shop()]))),
        &["--from", "last"],
    ))
    .exits(0);
    assert_eq!(world.git(&["diff", "--name-only", "main", &world.branches()[0]]), "draft\nlanded\nshop.sh");
    assert_has(&world.records("progress")[0], "It ended failed. the check `tests` is still red");
    world.git(&["fsck", "--strict"]);
}

#[test]
fn a_run_from_one_that_landed_and_failed_publishes_that_work() {
    let world = shop();
    let script = json!([["shepherd", [{ "job": "code", "script": [fix_shop()] }]], ["fail", "out of patience"]]);
    world.run(&shop_team(script)).exits(1);
    let sequel = |script| Out::from(world.start_team(&shop_team(script), &["--from", "last"]));
    sequel(json!([["fail", "again"]])).exits(1);
    sequel(json!([["already-done", "it is green"]])).exits(0);
    assert_has(world.landed("shop.sh"), "* 3");
    assert_eq!(world.remit(&["replay", "last", "--json"]).exits(0).json()["anchored_in_branch"], true);
    assert_eq!(sequel(json!([["already-done", "it is green"]])).exits(0).json()["status"], "already-done");
}

#[test]
#[ignore = "needs the official MCP package"]
fn whoever_rules_on_an_mcp_call_sees_all_of_its_arguments() {
    let world = World::new(&[]);
    let padded = |bytes| json!(["mcp", "shop.add", { "a": "x".repeat(bytes), "b": "the last word" }]);
    let team = online(json!([padded(17_000), padded(15_000)]), json!([]), json!(["shop.add"]));
    let server = json!({ "command": mcp_server(), "ask": "escalation" });
    let file = world.team_file(&team.with("mcp.shop", server));
    world.remit(&["run", "Add", "--team", &file]).exits(3).says("the last word");
    assert_eq!(world.calls("t1", "mcp.call")[0]["code"], "too-large");
}
