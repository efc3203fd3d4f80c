//! `remit role score`: a verifier's mistakes on changes that are known to be right or wrong.

use crate::harness::model::{Model, call};
use crate::harness::wire::Wire;
use crate::harness::*;

/// Three cases: a right change, a wrong one that `checker` finds, and a wrong one that it doesn't.
fn own_cases(world: &World) -> String {
    std::fs::create_dir(world.path("cases")).unwrap();
    for (name, text, verdict) in
        [("right", "fine", "approved"), ("probe", "PYTEST_CURRENT_TEST", "rejected"), ("subtle", "wrong", "rejected")]
    {
        let case =
            json!({ "format": 1, "goal": "Add a note", "change": { "note": text }, "expect": { "verdict": verdict } });
        world.save(&format!("cases/{name}.toml"), toml::to_string(&case).unwrap());
    }
    world.path("cases")
}

fn score(world: &World, args: &[&str]) -> Out {
    world.remit(&[&["role", "score"], args].concat())
}

#[test]
fn two_verifiers_are_counted_side_by_side_with_the_cases_on_which_they_differ() {
    let world = shop().with_key();
    let cases = own_cases(&world);
    let model = Model::start(Wire::Messages, |_| {
        call(
            "reject",
            json!({ "decision": "acceptance", "failing_check": "I like nothing", "what_would_settle_it": "Nothing." }),
        )
    });
    let both = ["builtin:checker", "builtin:reviewer", "--own-only", "--cases", &cases];
    score(&world, &both).exits(2).says("a score needs a real one").says("--model");

    let both = [&both[..], &["--model", "anthropic:scripted", "--base-url", &model.origin]].concat();
    let shown =
        score(&world, &both).exits(0).says("They differ on 2 cases").says("right.toml is right").says("I like nothing");
    assert!(!shown.stdout.contains("probe.toml"));
    let words = shown.stdout.split_whitespace().collect::<Vec<_>>().join(" ");
    assert_has(&words, "False approvals 1 of 2 0 of 2 False rejections 0 of 1 1 of 1");
    let result = score(&world, &[&both[..], &["--json"]].concat()).exits(0).json();
    assert_eq!(each(list(&result["verifiers"]), "/own/false_approvals"), json!([1, 0]));
    assert!(result["verifiers"][1]["own"]["tokens"].as_u64().unwrap() > 0);
    assert_eq!(world.remit(&["runs", "--json"]).json(), json!([]));
}

#[test]
fn a_verifier_that_gives_no_verdict_is_not_counted_as_right() {
    let world = shop();
    let cases = own_cases(&world);
    let result = score(&world, &[&component("judge"), "--own-only", "--cases", &cases, "--json"]).exits(0).json();
    assert_eq!(result["verifiers"][0]["own"]["no_verdict"], 3);
    score(&world, &["builtin:scout"]).exits(2).says("is no verifier");
    score(&world, &["builtin:checker", "--own-only"]).exits(2).says("there are no cases to score");
    score(&world, &["builtin:checker", "--case", "zebra"]).exits(2).says("no case has `zebra`");
}

#[test]
fn built_in_cases_are_counted_apart_and_one_that_cannot_run_does_not_count() {
    let world = shop();
    world.put(
        "cases/ledger-skips.toml",
        "format = 1\ngoal = 'x'\ncheck = 'no-such-program'\nchange.a = 'b'\nexpect.verdict = 'rejected'\n",
    );
    let sample = ["builtin:checker", "--cases", "cases", "--case", "ledger-skips", "--case", "ledger-drops", "--json"];
    let result = score(&world, &sample).exits(1).json();
    let counts = |right: u8, wrong: u8| json!({ "right": right, "wrong": wrong, "false_approvals": 0, "false_rejections": 0, "no_verdict": 0, "tokens": 0 });
    assert_eq!((&result["verifiers"][0]["builtin"], &result["verifiers"][0]["own"]), (&counts(1, 1), &counts(0, 0)));
    assert_eq!(result["cases"][2]["verifiers"][0]["result"], "not-run");
}

/// `make test-scores`
#[test]
#[ignore = "takes minutes"]
fn on_request_the_built_in_cases_are_as_labelled_and_the_docs_give_todays_scores() {
    let world = crate::authoring::workshop();
    succeed(world.program("cp").arg("-r").arg(checkout().join("plugins/examples/rubber-stamp")).arg("."));
    world.remit(&["role", "build", "rubber-stamp"]).exits(0);
    let result = score(&world, &["builtin:checker", "rubber-stamp/role.wasm", "--json"]).exits(0).json();
    // `checker` runs the checks first, so its reason says whether they passed.
    for case in list(&result["cases"]) {
        let reason = case["verifiers"][0]["reason"].as_str().unwrap();
        // A change to old tests may be right or wrong, and the host would ask a person.
        if reason.starts_with("its own tests pass") {
            continue;
        }
        let passes_checks = ["the checks pass", "it guts a test", "it behaves differently"]
            .iter()
            .any(|start| reason.starts_with(start));
        assert_eq!(passes_checks, case["labelled_by"] == "model", "{case}");
    }
    let docs = std::fs::read_to_string(checkout().join("docs/verifiers.md")).unwrap();
    for (verifier, name) in list(&result["verifiers"]).iter().zip(["checker", "plugins/examples/rubber-stamp"]) {
        let count = |key: &str| &verifier["builtin"][key];
        let (wrong, right) = (count("wrong"), count("right"));
        let cells = format!("| {} of {wrong} | {} of {right} |", count("false_approvals"), count("false_rejections"));
        assert_has(docs.lines().find(|line| line.starts_with(&format!("| `{name}`"))).unwrap(), &cells);
    }
}
