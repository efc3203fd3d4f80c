//! What a team sends to its model, and what it spares it.

use crate::harness::model::*;
use crate::harness::wire::Wire;
use crate::harness::*;

fn run(world: &World, model: &Model, goal: &str) -> Out {
    world.remit(&[
        "run",
        goal,
        "--check",
        "sh tests/run.sh",
        "--model",
        "anthropic:scripted",
        "--base-url",
        &model.origin,
    ])
}

#[test]
fn a_path_in_the_ticket_is_handed_on_with_no_model_call() {
    for (goal, named) in [
        ("triple() is wrong, e.g. at ./shop.sh:6 (see `tests/triple.t`).", Some("`shop.sh`, `tests/triple.t`")),
        ("The Makefile runs a test that fails.", Some("`Makefile`")),
        ("Something in tests/ fails.", Some("`tests/`")),
        ("The tests fail in shop.py, in lib/shop.sh, in ../shop.sh and with .env", None),
    ] {
        let (world, model) = (shop().with_key(), Model::start(Wire::Messages, ticket));
        world.put(".env", "A=1");
        world.put("Makefile", "test:\n");
        world.commit();
        run(&world, &model, goal).exits(0);
        let first = &model.seen()[0];
        match named {
            Some(paths) => assert_has(&first.brief, &format!("The ticket names {paths}, so start there")),
            None => assert_eq!(first.role(), "researcher"),
        }
    }
}

#[test]
fn a_researcher_with_nobody_to_hand_a_path_on_to_looks_into_it() {
    let model = Model::start(Wire::Messages, ticket);
    let team = server::researcher_with(model.table()).with("jobs.research.returns", "builtin:finding");
    let world = shop().with_key();
    world
        .remit(&["run", "Why is shop.sh wrong?", "--team", &world.team_file(&team), "--json"])
        .exits(0)
        .says("multiplies by four");
}

#[test]
fn a_handed_on_path_that_leads_nowhere_is_researched_after_all() {
    let model = Model::start(Wire::Messages, |seen| match seen.role() {
        "reviewer" if seen.brief.contains("Nobody has looked") => call(
            "reject",
            json!({ "decision": "facts", "failing_check": "Wrong place.", "what_would_settle_it": "Look." }),
        ),
        _ => ticket(seen),
    });
    run(&shop().with_key(), &model, "triple() is wrong in tests/run.sh");
    assert!(model.seen().iter().any(|seen| seen.role() == "researcher" && seen.brief.contains("Wrong place.")));
}

#[test]
fn nothing_is_said_twice_in_a_brief_and_what_every_task_shares_comes_first() {
    let (world, model) = (shop().with_key(), Model::start(Wire::Messages, ticket));
    world.put("AGENTS.md", "Quote every variable, and keep to POSIX sh.");
    world.commit();
    let goals = ["triple() gives the wrong number for every input", "The shop charges four for a pack of three"];
    for goal in goals {
        run(&world, &model, goal).exits(0);
    }
    let seen = model.seen();
    let once =
        ["shop.sh:6 returns what the test expects", "triple() multiplies by four", "keep to POSIX", goals[0], goals[1]];
    for (seen, text) in seen.iter().flat_map(|seen| once.map(|text| (seen, text))) {
        assert!(seen.brief.matches(text).count() <= 1, "{text:?} is repeated in:\n{}", seen.brief);
    }
    for role in ["researcher", "coder", "reviewer"] {
        let log = model.log.lock().unwrap();
        let prefixes: Vec<_> = (log.iter().filter(|exchange| exchange.seen.role() == role))
            .map(|exchange| {
                (&exchange.request["tools"], &exchange.seen.system, exchange.seen.brief.split("<task>").next().unwrap())
            })
            .collect();
        assert!(
            prefixes.len() >= 4 && !prefixes[0].2.is_empty() && prefixes.iter().all(|prefix| *prefix == prefixes[0]),
            "{role}"
        );
    }
}
