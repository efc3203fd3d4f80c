//! Guarantee 6: bids, repair, and the duty to inform.

use crate::harness::*;

fn bidder(cost: f64, confidence: impl Into<Value>, script: Value) -> Value {
    puppet("bare", "work", script).with("config.cost", cost).with("config.confidence", confidence)
}

fn order_work() -> Value {
    json!([["order", { "job": "work" }]])
}

#[test]
fn the_lowest_expected_cost_wins_and_the_others_follow_in_order() {
    let world = World::new(&[]);
    let fails = || json!([["fail", "no luck"]]);
    let shy = bidder(0.0, 1.0, json!([])).with("config.bid", json!([["fail", "not my line"]]).to_string());
    let roles = [
        ("a", bidder(900.0, 0.5, fails())),
        ("b", bidder(1200.0, 0.8, fails())),
        ("c", bidder(500.0, 0.25, fails())),
        ("shy", shy),
    ];
    let seen = world.run(&talkers(order_work(), &roles)).seen();
    assert_eq!(each(&world.records("awarded"), "/role"), json!(["lead", "b", "a", "c"]));
    assert_has(&seen[0]["reason"], "every attempt failed (b: no luck; a: no luck; c: no luck)");
}

#[test]
fn if_all_decline_the_creditor_gets_the_reasons() {
    let shy = bidder(0.0, 1.0, json!([])).with("config.bid", json!([["fail", "not my line"]]).to_string());
    let nothing = || json!([]);
    let roles = [
        ("shy", shy),
        ("zero", bidder(1.0, 0.0, nothing())),
        ("vain", bidder(1.0, 1.5, nothing())),
        ("nan", bidder(1.0, "NaN", nothing())),
        ("paying", bidder(-1.0, 0.5, nothing())),
    ];
    let report = &World::new(&[]).run(&talkers(order_work(), &roles)).seen()[0];
    assert_has(&report["reason"], "shy: not my line");
    ["zero", "vain", "nan", "paying"]
        .iter()
        .for_each(|role| assert_has(&report["detail"]["declined"][role], "is no bid"));
}

#[test]
fn a_bad_role_is_retried_then_replaced_and_its_creditor_can_plan_again() {
    let world = World::new(&[]);
    let roles = [
        ("shapeless", bidder(1.0, 1.0, json!([["return", { "total": "many" }]]))),
        ("traps", bidder(2.0, 1.0, json!([["panic", "x"]]))),
        ("other", puppet("bare", "other", json!([]))),
    ];
    let script = json!([["order", { "job": "work" }], ["order", { "job": "other" }]]);
    let returns = json!({ "properties": { "total": { "type": "integer" } } });
    let seen =
        world.run(&talkers(script, &roles).with("jobs.work", json!({ "attempts": 2, "returns": returns }))).seen();
    assert_eq!(
        each(&world.records("awarded"), "/role"),
        json!(["lead", "shapeless", "shapeless", "traps", "traps", "other"])
    );
    assert_has(&world.failures()[0], "the output has the wrong shape: at /total");
    assert_eq!(each(list(&seen), "/status"), json!(["failed", "achieved"]));
}

#[test]
fn an_order_must_meet_its_jobs_schema() {
    let team =
        talkers(json!([["assign", { "job": "work", "input": { "file": 1 } }]]), &[("w", bidder(1.0, 1.0, json!([])))]);
    let seen = World::new(&[])
        .run(&team.with("jobs.work.takes", json!({ "properties": { "file": { "type": "string" } } })))
        .seen();
    assert_has(&seen[0]["message"], "the input to `work` has the wrong shape: at /file");
}

/// A tester ends with `last` while one sibling builds on it and one waits to come after it.
fn two_build_on(last: Value, then: Value) -> (World, Value) {
    let world = World::new(&[]);
    let orders = json!([
        { "job": "work", "script": [["receive"], last] },
        { "job": "work", "options": { "needs": ["#1"] }, "script": [["request", "t2", "note", "started"], ["receive", 100_000], ["receive", 100_000], ["progress", "spending"]] },
        { "job": "work", "after": ["#1"], "script": [["progress", "spending"]] }
    ]);
    let team = talkers(
        json!([["split", orders], ["if", true, then], ["wait-all"]]),
        &[("worker", puppet("reader", "work", json!([])))],
    );
    let seen = world.run(&team.with("jobs.work.attempts", 3).with("checks.tests.command", "true")).seen();
    (world, seen[2].clone())
}

#[test]
fn an_impossible_goal_stops_all_that_builds_on_it_and_is_not_retried() {
    let (world, reports) = two_build_on(json!(["impossible", "the API is gone"]), json!([]));
    assert_eq!(each(list(&reports), "/status"), json!(["impossible", "irrelevant", "irrelevant"]));
    list(&reports).iter().for_each(|report| assert_has(&report["reason"], "the API is gone"));
    assert_eq!(each(&world.records("awarded"), "/agent").to_string().matches("t2.").count(), 1);
    let ended = world.records("ended");
    assert!(ended[..3].iter().all(|note| note["at"] == ended[0]["at"]), "they did not hear at once");
    assert!(world.records("progress").is_empty());
}

#[test]
fn a_withdrawn_goal_stops_all_that_builds_on_it() {
    let (world, reports) = two_build_on(json!(["receive", 100_000]), json!([["cancel", "t2"]]));
    assert_eq!(each(list(&reports), "/status"), json!(["irrelevant", "irrelevant"]));
    assert!(world.records("progress").is_empty());
}

#[test]
fn a_goal_that_was_met_already_is_announced_to_all_that_build_on_it() {
    let (world, reports) = two_build_on(json!(["already-done", "it is there"]), json!([]));
    assert_eq!(reports[0]["status"], "already-done");
    let notices: Vec<_> =
        world.records("sent").into_iter().filter(|sent| sent["envelope"]["kind"] == "notice").collect();
    assert_eq!(each(&notices, "/envelope/to"), json!(["t3", "t4"]));
}

#[test]
fn already_done_is_believed_only_if_the_checks_agree() {
    let (world, team) = (shop(), shop_team(json!([["already-done", "trust me"]])));
    world.run(&team).exits(1).says("but the check `tests` is still red");
    world.spoil("shop.sh", "* 4", "* 3");
    assert_eq!(world.run(&team).exits(0).json()["status"], "already-done");
    assert!(world.branches().is_empty());
}

#[test]
fn a_private_done_settles_nothing() {
    let child = json!([["request", "creditor", "note", "done!"], ["receive"], ["panic", "not really"]]);
    let script = json!([["assign", { "job": "work", "script": child }], ["let", "mail", ["receive"]], ["plan"], ["respond", "$mail.id", "good"], ["wait-all"]]);
    let seen = World::new(&[]).run(&talkers(script, &[("worker", puppet("reader", "work", json!([])))])).seen();
    assert_ne!(seen[2]["tasks"][1]["state"], "achieved");
    assert_eq!(seen[4][0]["status"], "failed");
}

#[test]
fn saying_done_is_not_doing_it() {
    let world = shop();
    let script = json!([["order", { "job": "code", "script": [fix_shop(), ["replace", "shop.sh", "* 3", "* 4"]] }], ["order", { "job": "code", "script": [fix_shop()] }], ["order", { "job": "review", "subject": "t3", "script": [["return", { "verdict": "approved" }]] }], ["land", "t3"]]);
    world.run(&shop_team(script)).exits(1).says("no change landed");
    assert_eq!(world.failures(), ["it said that it was done, but changed nothing", "it ended without a verdict"]);
}

#[test]
fn delegation_stops_at_a_depth_and_a_count() {
    let world = World::new(&[]);
    world
        .run(&talkers(json!([["order", { "job": "lead" }]]), &[]).with("limits.depth", 4))
        .exits(0)
        .says("tasks may be 4 deep");
    assert_eq!(world.records("opened").len(), 4);
    let many = json!([["each", 9, [["assign", { "job": "lead", "script": [] }]]], ["wait-all"]]);
    world.run(&talkers(many, &[]).with("limits.tasks", 5)).exits(0).says("a run may have 5 tasks");
    assert_eq!(world.records("opened").len(), 5);
}

#[test]
fn a_full_pool_of_waiting_parents_does_not_deadlock_and_constraints_reach_the_leaves() {
    let world = World::new(&[]);
    let leaf = json!({ "job": "lead", "script": [["let", "plan", ["plan"]], ["return", { "constraints": "$brief.constraints", "plan": "$plan" }]] });
    let middle = json!({ "job": "lead", "constraints": ["keep it short"], "seconds": 100, "script": [["split", [leaf, leaf]], ["wait-all"], ["remaining"]] });
    let top = json!({ "job": "lead", "constraints": ["  No  new\ndependencies. "], "seconds": 50, "script": [["split", [middle, middle, middle]], ["wait-all"]] });
    let seen = world.run(&talkers(json!([["order", top]]), &[]).with("limits.agents", 2)).seen();
    let middles = list(&seen[0]["output"]["seen"][1]);
    assert!(
        middles.len() == 3 && middles.iter().all(|middle| middle["output"]["seen"][2]["seconds"].as_u64() <= Some(50))
    );
    for leaf in middles.iter().flat_map(|middle| list(&middle["output"]["seen"][1])) {
        assert_eq!(leaf["output"]["constraints"], json!(["  No  new\ndependencies. ", "keep it short"]));
        assert!(
            list(&leaf["output"]["plan"]["tasks"])
                .iter()
                .filter(|task| task["state"] == "working" || task["state"] == "bidding")
                .count()
                <= 2
        );
    }
}

#[test]
fn every_member_sees_the_whole_plan() {
    let script = json!([["split", [{ "job": "work", "script": [["plan"]] }, { "job": "work", "after": ["#1"], "script": [] }]], ["wait-all"]]);
    let seen = World::new(&[])
        .run(&talkers(script, &[("worker", puppet("reader", "work", json!([])))]).with("limits.agents", 1))
        .seen();
    let tasks = list(&seen[1][0]["output"]["seen"][0]["tasks"]);
    assert_eq!(each(tasks, "/holder"), json!(["lead", "worker", null]));
    assert_eq!(each(tasks, "/state"), json!(["waiting", "working", "blocked"]));
    assert_eq!(each(tasks, "/waits_on"), json!([["t2", "t3"], [], ["t2"]]));
}

#[test]
fn two_jobs_with_the_same_tools_draw_a_warning() {
    let roles = [("ann", puppet("reader", "a", json!([]))), ("bob", puppet("reader", "b", json!([])))];
    World::new(&[])
        .run(&talkers(json!([]), &roles))
        .exits(0)
        .says("`ann` and `bob` do different jobs with the same tools");
}

#[test]
fn a_live_run_and_a_stopped_one_can_be_cancelled() {
    let world = World::new(&[]);
    let host =
        world.start_team(&talkers(json!([["order", { "job": "lead", "script": [["receive", 4_000_000]] }]]), &[]), &[]);
    until("the second task starts", || world.records("awarded").len() == 2);
    world.remit(&["resume", "last"]).exits(2).says("another process is running");
    world.remit(&["cancel", "last"]).exits(0).says("has ended cancelled");
    assert_eq!(Out::from(host).exits(1).json()["status"], "cancelled");
    assert_eq!(each(&world.records("ended"), "/status"), json!(["cancelled", "cancelled"]));

    world.run(&talkers(json!([["escalate", "escalation", "Well?"]]), &[])).exits(3);
    world.remit(&["cancel", "last"]).exits(0);
    assert_eq!(world.remit(&["resume", "last", "--json"]).exits(1).json()["status"], "cancelled");
}

#[test]
fn an_agent_that_is_stopped_leaves_its_draft_and_its_log() {
    let world = shop();
    let slow = json!([fix_shop(), ["print", "so far so good"], ["request", "creditor", "note", {}], ["spin"]]);
    let script = json!([["assign", { "job": "code", "script": slow }], ["receive"], ["cancel", "t2", "too slow"], ["fail", "no time"]]);
    world.run(&shop_team(script)).exits(1);
    world.remit(&["diff", "last"]).exits(0).says("+triple() { echo $(($1 * 3)); }");
    world.remit(&["log", "last"]).says("t2.1 printed: so far so good").says("t2.1 had changed `shop.sh`");
}

#[test]
fn a_command_that_is_stopped_leaves_no_copy() {
    let world = shop();
    let coder = json!([["write", "drafted", "x"], ["exec", "slow", []]]);
    let script = json!([["assign", { "job": "code", "script": coder, "seconds": 3 }], ["sleep", 60_000]]);
    let host = world.start_team(&shop_team(script).with("commands.slow.command", "sleep 60"), &[]);
    let has_copy =
        || !world.program("find").args([&world.path("tmp"), "-name", "drafted"]).output().unwrap().stdout.is_empty();
    until("the draft is copied", has_copy);
    until("the copy is gone", || !has_copy());
    signal(&host, rustix::process::Signal::INT);
    Out::from(host).exits(130);
}
