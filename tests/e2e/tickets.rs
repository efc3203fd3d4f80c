//! The main job with the built-in `offline` team, on ordinary projects.

use crate::harness::*;

/// Puts one bug in a sample, has it fixed, and runs the tests in a fresh clone of the branch.
fn fixes(sample: &str, (path, right, wrong): (&str, &str, &str), goal: &str, check: &str) -> Out {
    let world = World::sample(sample);
    world.spoil(path, right, wrong);
    let out = world.remit(&["run", goal]).exits(0).says(&format!("{path} (+1 -1)")).says("Approved by   verifier");
    world.git(&["clone", "-q", "--branch", &world.branches()[0], ".", &world.path("clone")]);
    succeed(world.program("sh").current_dir(world.path("clone")).args(["-c", check]));
    out
}

#[test]
fn python_with_swapped_arguments() {
    let fault = ("library/loans.py", "= days_late(due, returned)", "= days_late(returned, due)");
    fixes("python", fault, "Nobody is ever fined", "python3 -m pytest")
        .says("tests/test_loans.py::test_a_fine_is_capped");
}

#[test]
fn python_where_some_edits_hang() {
    fixes("python", ("library/loans.py", "count += 1", "count += 2"), "shelves() counts double", "python3 -m pytest")
        .says("TestShelves::test_full_shelves");
}

#[test]
fn javascript_with_a_wrong_comparison() {
    fixes(
        "node",
        ("src/rota.js", "b.start < a.end", "b.start <= a.end"),
        "Back-to-back shifts are refused",
        "node --test",
    )
    .says("a rota > takes shifts that only touch");
}

#[test]
fn rust_with_a_neighbouring_variable() {
    fixes("rust", ("src/lib.rs", "high - low", "high - high"), "range is always 0", "cargo test --offline")
        .says("src/lib.rs - range");
}

#[test]
#[ignore = "needs Go"]
fn go_with_a_wrong_operator() {
    fixes("go", ("meter/meter.go", "kilometres-2", "kilometres+2"), "Fare is too high for long rides", "go test ./...")
        .says("taxi/meter.TestFare/long");
}

#[test]
fn the_mutator_names_the_limit_that_kept_it_from_trying_every_edit() {
    let world = shop();
    let team = json!({ "format": 1, "extends": "offline" }).with("checks.tests.command", "sh tests/run.sh");
    let elsewhere = json!({ "read": true, "exec": true, "write": { "paths": ["src/**"] } });
    for (key, value, cause) in [
        ("roles.coder.tools", elsewhere, "`shop.sh` is outside the `write` grant"),
        ("roles.coder.config.max-edits", json!(0), "raise `max-edits`"),
    ] {
        let file = world.team_file(&team.clone().with(key, value));
        let result = world.remit(&["run", "triple is wrong", "--team", &file, "--json"]).exits(1).json();
        assert_has(&result["reason"], cause);
    }
}

#[test]
fn a_bug_out_of_reach_ends_with_the_reason_and_no_branch() {
    let world = shop();
    world.spoil("shop.sh", "echo $(($1 * 4))", "echo many");
    let result = world.remit(&["run", "triple is wrong", "--check", "sh tests/run.sh", "--json"]).exits(1).json();
    assert_eq!((&result["status"], &result["branch"]), (&json!("failed"), &Value::Null));
    assert_has(&result["reason"], "no small edit makes the tests pass");
    assert!(world.branches().is_empty());
}

#[test]
fn an_edit_that_is_sent_back_is_undone_and_another_is_tried() {
    let world = shop();
    let once = json!([
        ["if", "$brief.context.rejections", [["approve"]], [["reject", "acceptance", "not that way", "another way"]]],
        ["return", {}]
    ]);
    world.put("tests/triple.t", "[ $(triple 2) -lt 8 ]\n");
    world.commit();
    let team = json!({ "format": 1, "extends": "offline", "roles": { "verifier": puppet("judge", "review", once) } });
    world
        .remit(&["run", "triple() is too large", "--check", "sh tests/run.sh", "--team", &world.team_file(&team)])
        .exits(0)
        .says("verifier rejects t3");
    let drafts = ["t3", "t5"].map(|task| world.remit(&["diff", "last", "--task", task]).stdout);
    assert_ne!(drafts[0], drafts[1]);
    assert_eq!(world.remit(&["diff", "last"]).stdout, drafts[1]);
}

#[test]
fn a_verifier_is_swapped_with_no_rebuild_and_a_failed_runs_draft_can_be_seen() {
    let world = shop();
    let swap = format!("verifier={}", component("judge"));
    world
        .remit(&["run", "triple() is wrong", "--check", "sh tests/run.sh", "--role", &swap])
        .exits(1)
        .says("it ended without a verdict")
        .says("remit diff");
    world.remit(&["diff", "last"]).exits(0).says("+triple() { echo $(($1 * 3)); }").says("did not land");
}

#[test]
fn uncommitted_edits_come_along_only_with_dirty() {
    let world = shop();
    world.spoil("shop.sh", "* 4", "* 3");
    world.put("tests/half.t", "[ $(double 3) = 6 ]\n");
    world.put("shop.sh", "double() { echo $(($1 + 2)); }\ntriple() { echo $(($1 * 3)); }\n");
    let run = ["run", "double() is wrong", "--check", "sh tests/run.sh"];
    world.remit(&run).exits(1).says("no test fails").says("`--dirty` takes them along");
    world.remit(&[&run[..], &["--dirty"]].concat()).exits(0);
    assert_has(world.landed("tests/half.t"), "double 3");
}

#[test]
fn the_demo_needs_nothing_but_the_binary() {
    let mut world = World::folder(&[]);
    world.env.push(("PATH".into(), "/nowhere".into()));
    let result = world.remit(&["demo", "--json"]).exits(0).json();
    assert_eq!(result["turned_green"], json!(["one more item needs one more page"]));
    world.remit(&["runs"]).says("achieved").says(result["branch"].as_str().unwrap());
    world.remit(&["log", "last", "--calls"]).says("calls exec.exec dev-tests");
}
