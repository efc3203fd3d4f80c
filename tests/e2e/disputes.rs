//! Named tie-breakers, and going on after a person has ruled.

use crate::harness::*;

fn decided_by_research(script: Value, researcher: Value) -> Value {
    let decides = json!({ "facts": "research", "feasibility": "human", "acceptance": "human", "escalation": "human" });
    talkers(script, &[("researcher", puppet("reader", "research", researcher))]).with("decides", decides)
}

#[test]
fn every_decision_needs_an_owner() {
    let world = World::new(&[]);
    let team = decided_by_research(json!([]), json!([]));
    world
        .run(&team.clone().with("decides", json!({ "facts": "research" })))
        .exits(2)
        .says("the decision `feasibility` has no owner");
    world.run(&team.with("decides.facts", "oracle")).exits(2).says("no role does the job `oracle`");
}

#[test]
fn the_owning_job_rules_though_its_first_agent_is_gone() {
    let researcher = json!([["if", "$brief.context.question", [["return", { "choice": "$brief.context.question.choices.1", "reason": "the log says so" }]]]]);
    let script = json!([["order", { "job": "research" }], ["escalate", "facts", "Which version?", ["1.2", "1.3"]]]);
    let seen = World::new(&[]).run(&decided_by_research(script, researcher)).seen();
    assert_eq!(seen[1], json!({ "by": "researcher", "choice": "1.3", "reason": "the log says so" }));
}

#[test]
fn a_person_rules_where_the_owner_fails_or_is_the_asker() {
    let world = World::new(&[]);
    let ask = json!(["escalate", "facts", "Which version?", ["1.2", "1.3"]]);
    world.run(&decided_by_research(json!([ask]), json!([["return", { "choice": "2.0", "reason": "" }]]))).exits(3);
    assert_eq!(world.answer("1.2").seen()[0]["by"], "human");
    world.run(&decided_by_research(json!([["order", { "job": "research" }]]), json!([ask]))).exits(3);
    assert_eq!(world.records("opened").len(), 2);
}

#[test]
fn a_waiting_run_says_how_to_go_on_and_repeats_nothing() {
    let world = World::new(&[("a", "a")]);
    let script = json!([["clock"], ["random"], ["order", { "job": "research" }], ["let", "seen", ["clock"]], ["progress", "$seen"], ["escalate", "escalation", "Ship it?", ["yes", "no"]], ["escalate", "escalation", "Why?"]]);
    let team =
        world.team_file(&decided_by_research(script, json!([["read", "a"]])).with("jobs.lead.budget.time", "30s"));
    let waiting = world
        .remit(&["run", "x", "--team", &team])
        .exits(3)
        .says("Ship it?")
        .says("--question q1 yes\n")
        .says("Next: remit resume");
    drop(waiting);
    assert_eq!(world.remit(&["runs", "--json"]).json()[0]["status"], "waiting");
    world.remit(&["resume", "last"]).exits(3);
    world.remit(&["answer", "last", "maybe"]).exits(2).says("choose one of `yes`, `no`");
    std::fs::remove_file(team).unwrap();
    world.answer("YES").exits(3);
    let seen = world.answer("It is Friday").seen();
    assert_eq!((&seen[5]["choice"], &seen[6]["reason"]), (&json!("yes"), &json!("It is Friday")));
    assert_eq!(each(&world.records("progress"), "/note"), json!([seen[3].to_string()]));
    assert_eq!(world.calls("t2", "read.read-file").len(), 1);
    world.remit(&["answer", "last", "yes"]).exits(2).says("no question waits");
}

#[test]
fn a_live_run_takes_an_answer_from_another_process() {
    let world = World::new(&[]);
    let script = json!([["assign", { "job": "research" }], ["escalate", "escalation", "Ship it?", ["yes"]]]);
    let host = world
        .start_team(&decided_by_research(script, json!([["sleep", 4_000_000]])).with("jobs.research.quiet", "1h"), &[]);
    until("the question is asked", || !world.records("asked").is_empty());
    world.remit(&["answer", "last", "yes"]).exits(0);
    assert_eq!(Out::from(host).seen()[1]["choice"], "yes");
}

#[test]
fn a_person_can_rule_at_the_terminal() {
    let world = World::new(&[]);
    let team = world.team_file(&talkers(json!([["escalate", "escalation", "Ship it?", ["yes", "no"]]]), &[]));
    world.at_a_terminal("if you like", "no: not on a Friday", &["run", "x", "--team", &team]).exits(0);
    assert_eq!(
        world.records("ruled")[0]["ruling"],
        json!({ "by": "human", "choice": "no", "reason": "not on a Friday" })
    );
}

#[test]
fn a_ruling_that_no_task_asked_for_keeps_to_the_runs_budget() {
    let findings = json!([{ "key": "staff", "value": 1 }, { "key": "staff", "value": 2 }]);
    let rule = json!([["let", "left", ["remaining"]], ["progress", "$left"], ["return", { "choice": "1", "reason": "newer" }]]);
    let lead = puppet("bare", "lead", json!([["return", { "items": { "a": { "findings": findings } } }]]));
    let team = decided_by_research(json!([]), rule).with("roles.lead", lead);
    let world = shop();
    Out::from(world.start_team(&team, &["--item", "a", "--budget", "5min", "--budget", "1k"])).exits(0);
    let left: Value = serde_json::from_str(world.records("progress")[0]["note"].as_str().unwrap()).unwrap();
    assert!(left["seconds"].as_u64().unwrap() <= 300 && left["tokens"] == 1000, "{left}");
}
