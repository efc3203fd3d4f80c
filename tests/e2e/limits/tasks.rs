//! What one role may order of others, and send to them.

use super::*;

#[test]
fn a_subtasks_goal_and_constraints_may_come_to_1_mib() {
    // A constraint counts with its line end.
    let order = |bytes: usize| {
        with_big(bytes - 4, json!(["assign", { "job": "lead", "goal": "$big", "constraints": ["Now"], "script": [] }]))
    };
    let seen = World::new(&[]).run(&talkers(json!([order(MIB), order(MIB + 1), ["wait-all"]]), &[])).seen();
    assert_eq!((&seen[0][0], &seen[2][0]["status"]), (&json!("t2"), &json!("achieved")));
    assert_has(&seen[1], "a goal and its constraints may come to 1 MiB");
}

#[test]
fn the_writers_of_a_split_may_have_1000_patterns() {
    let split = |patterns: usize| {
        let writer = |paths| json!({ "job": "code", "paths": paths, "script": [] });
        json!(["split", [writer(names("a", 1)), writer(names("b", patterns - 1))]])
    };
    let world = World::new(&[]);
    let team = shop_team(json!([split(1000), split(1001), ["fail", "done"]])).with("checks.tests.command", "true");
    world.run(&team).exits(1);
    let answers = world.calls("t1", "delegate.split");
    assert_eq!(answers[0], json!(["t2", "t3"]));
    assert_has(&answers[1], "may name 1000 paths to write");
}

#[test]
fn an_agent_may_send_as_many_envelopes_as_its_limit() {
    let sending = |count: usize| json!([["each", count, [["broadcast", "note", {}]]]]);
    assert_taken(&World::new(&[]).run(&talkers(sending(50), &[]).with("limits.envelopes", 50)).seen());
    assert_has(ended_by("reader", sending(51), |team| team.with("limits.envelopes", 50)), "more than 50 envelopes");
}

#[test]
fn an_agent_may_make_as_many_calls_as_its_limit() {
    let calling = |count: usize| json!([["each", count, [["remaining"]]]]);
    World::new(&[]).run(&talkers(calling(100), &[]).with("limits.calls", 100)).exits(0);
    assert_has(ended_by("bare", calling(101), |team| team.with("limits.calls", 100)), "more than 100 host calls");
}

#[test]
fn memory_and_the_journal_stop_an_agent_only_past_their_limits() {
    let limited = |team: Value| team.with("limits", json!({ "memory": "16MiB", "journal": "1MiB" }));
    let holding = |bytes: usize| json!([["huge", bytes]]);
    let passing = |bytes: usize| json!([with_big(bytes, json!(["check-output", "$big"]))]);
    for script in [holding(14 * MIB), passing(MIB - KIB)] {
        World::new(&[]).run(&limited(talkers(script, &[]))).exits(0);
    }
    assert_has(ended_by("bare", holding(16 * MIB), limited), "more than 16 MiB of memory (`limits.memory`)");
    assert_has(ended_by("bare", passing(MIB), limited), "more than 1 MiB (`limits.journal`)");
}

#[test]
fn long_reasons_and_notes_are_shortened_and_say_so() {
    let giving_up = |bytes: usize| json!(["order", { "job": "lead", "script": [["impossible", "x".repeat(bytes)]] }]);
    let script =
        json!([giving_up(8000), giving_up(8001), ["progress", "é".repeat(300)], ["progress", "é".repeat(301)]]);
    let world = World::new(&[]);
    let seen = world.run(&talkers(script, &[])).seen();
    assert_eq!(seen[0]["reason"], "x".repeat(8000));
    assert_has(&seen[1]["reason"], "bytes left out");
    assert_eq!(each(&world.records("progress"), "/note"), json!(["é".repeat(300), "é".repeat(300) + "…"]));
}
