//! The server's page, in Chromium. `tests/scripts/browser.mjs` is the person, and leaves screenshots in `target/tmp/pages`.

use crate::harness::model::*;
use crate::harness::wire::Wire;
use crate::harness::*;

const MARKUP: &str = "<img src=x onerror=alert(1)><script>alert(2)</script>";

fn browse(world: &World, scenario: &str, server: &served::Served, token: &str) {
    let screenshots = target().join("tmp/pages");
    std::fs::create_dir_all(&screenshots).unwrap();
    let mut node = world.program("node");
    node.arg(checkout().join("tests/scripts/browser.mjs"))
        .args([scenario, &server.url, token, MARKUP])
        .arg(screenshots);
    succeed(node.env("NODE_PATH", target().join("tools/browser/node_modules")));
}

#[test]
#[ignore = "needs Chromium"]
fn a_person_signs_in_submits_watches_and_answers_through_a_reload_and_a_lost_connection() {
    let world = World::sample("python");
    world.put("pyproject.toml", "[project]\nname = \"library\"\nversion = \"1.0\"\ndependencies = []\n");
    world.spoil("library/loans.py", "late <= GRACE_DAYS", "late < GRACE_DAYS");
    let edits = json!([
        ["replace", "library/loans.py", "late < GRACE_DAYS", "late <= GRACE_DAYS"],
        ["replace", "pyproject.toml", "[]", "[\"python-dateutil\"]"],
        ["return", { "root_cause": "The last day of grace was charged for, as fine() compared with < and not <=." }],
    ]);
    let review = json!([["comment", "pyproject.toml", 4, "Nothing imports this yet."], ["approve"]]);
    // The lead waits to be told something, so that the run can be watched while it is live.
    let lead = [&[json!(["receive", 600_000])], list(&one_change(edits))].concat();
    let team = shop_team(json!(lead))
        .with("checks.tests.command", "python -m pytest -q")
        .with("jobs.lead.quiet", "1h")
        .with("roles.verifier", puppet("judge", "review", review));
    let server = world.serve_with(&["--repo", "library=.", "--team", &world.team_file(&team)]);
    let kim = server.person("kim", "read,submit,answer");
    browse(&world, "ticket", &server, &kim.token);
    let ended = kim.run(kim.runs()[0]["run"].as_str().unwrap());
    assert_eq!((&ended["status"], &ended["consents"][0]["by"]), (&json!("achieved"), &json!("@kim")));
    assert_eq!(world.records("ruled")[0]["ruling"]["reason"], "We need it next week.");
    assert_eq!(kim.runs().len(), 1);
}

#[test]
#[ignore = "needs Chromium"]
fn markup_stays_text_and_another_site_can_do_nothing() {
    let world = shop().with_key();
    let file = MARKUP.replace('/', "");
    world.put(&format!("tests/{file}.t"), "false\n");
    world.put("tests/run.sh", RUNNER.replace("for test in", "IFS=; for test in"));
    world.commit();
    let model = Model::start(Wire::Completions, |_: &Seen| Reply::Text(MARKUP.into()));
    let lead = json!([
        ["let", "asked", ["order", { "job": "ask" }]],
        ["order", { "job": "code", "script": [fix_shop(), ["write", file, MARKUP], ["progress", MARKUP]] }],
        ["order", { "job": "review", "subject": "t3", "script": [["comment", file, 1, MARKUP], ["approve"]] }],
        ["escalate", "escalation", "$asked.output.seen.0.0", [MARKUP, "no"]],
    ]);
    let team = shop_team(lead)
        .with("roles.asker", puppet("online", "ask", json!([["chat", MARKUP]])))
        .with("roles.asker.tools", json!({ "model": true, "fetch": [], "mcp": [] }))
        .with("jobs.ask", json!({}))
        .with("models.default", model.table());
    let server = world.serve(&team, &[]);
    let kim = server.person("kim", "admin");
    let run = kim.submit(&format!("{MARKUP}\n</pre></textarea>{MARKUP}"));
    assert_has(&kim.wait(&run, "waiting")["questions"][0]["text"], "onerror");
    browse(&world, "hostile", &server, &kim.token);
    assert_eq!(each(&kim.runs(), "/status"), json!(["waiting"]));
}
