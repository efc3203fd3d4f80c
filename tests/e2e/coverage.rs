//! Guarantee 7: items, claims and evidence.

use crate::harness::*;

const COMPANIES: [&str; 6] = ["Acme", "Bolt", "Cask", "Dune", "Echo", "Fern"];

fn over_companies(world: &World, team: &Value) -> Out {
    world.start_team(team, &COMPANIES.iter().flat_map(|name| ["--item", name]).collect::<Vec<_>>()).into()
}

/// Passes on whatever its subtasks made of its items.
fn pass_on() -> Value {
    json!(["if", true, [["each", "$brief.items", [["keep", "$it", null]]], ["return", { "items": "$kept" }]]])
}

fn worker() -> Value {
    puppet(
        "reader",
        "research",
        json!([["each", "$brief.items", [["keep", "$it", { "answer": "$brief.id" }]]], ["return", { "items": "$kept" }]]),
    )
}

#[test]
fn a_split_with_an_overlap_and_a_hole_is_refused_before_any_agent_starts() {
    let world = World::new(&[]);
    let halves = json!([{ "job": "research", "items": ["Acme", "Bolt", "Cask"] }, { "job": "research", "items": ["Cask", "Dune", "Echo"] }]);
    over_companies(&world, &talkers(json!([["split", halves], ["fail", "x"]]), &[("worker", worker())])).exits(1);
    assert_has(&world.calls("t1", "delegate.split")[0], "given more than once: `Cask`; given to nobody: `Fern`");
    assert_eq!(world.records("opened").len(), 1);
}

#[test]
fn a_supervisor_that_returns_too_few_or_too_many_has_broken_its_contract() {
    let world = World::new(&[]);
    let order = |items: &[&str], returned: &[&str]| json!({ "job": "research", "items": items, "script": [["return", { "items": returned.iter().map(|item| (*item, json!({}))).collect::<Value>() }]] });
    let script = json!([
        ["split", [order(&COMPANIES[..3], &COMPANIES[..2]), order(&COMPANIES[3..], &COMPANIES[2..])]],
        ["wait-all"],
        pass_on()
    ]);
    let output = over_companies(&world, &talkers(script, &[("worker", worker())])).exits(0).json()["output"].take();
    assert_has(&output["items"]["Acme"]["gap"], "missing: `Cask`");
    assert_has(&output["items"]["Fern"]["gap"], "not this task's: `Cask`");
}

#[test]
fn a_gap_is_shown_and_nobody_can_fill_it_in() {
    let world = World::new(&[]);
    let orders = json!([{ "job": "research", "items": &COMPANIES[..5] }, { "job": "research", "items": ["Fern"], "script": [["panic", "no filing"]] }]);
    let invented = |item: &str| json!(["if", true, [["each", "$brief.items", [["keep", "$it", null]]], ["keep", item, { "answer": "made up" }], ["check-output", { "items": "$kept" }]]]);
    let script = json!([["split", orders], ["wait-all"], invented("Fern"), invented("Acme"), ["assign", { "job": "research", "items": ["Acme"] }], pass_on()]);
    let output = over_companies(&world, &talkers(script, &[("worker", worker())])).exits(0).json()["output"].take();
    let refusals = world.calls("t1", "task.check-output");
    assert!(
        refusals.len() == 2
            && refusals.iter().all(|refusal| refusal.to_string().contains("whose result or gap stands"))
    );
    assert_has(&world.calls("t1", "delegate.assign")[0], "done already: `Acme`");
    assert_has(&output["items"]["Fern"]["gap"], "no filing");
    assert_eq!(output["items"]["Acme"], json!({ "answer": "t2" }));
}

#[test]
fn twenty_workers_race_for_two_hundred_items_and_a_dead_ones_claims_return() {
    let world = World::new(&[]);
    let claim_all = json!(["each", 200, [["let", "won", ["claim", " item  ${it} "]], ["if", "$won", [["keep", "Item ${it}", { "by": "$brief.id" }], ["sleep", 5]]]]]);
    let racer = json!({ "job": "research", "script": [claim_all, ["return", { "items": "$kept" }]] });
    let doomed = json!({ "job": "research", "script": [["each", 50, [["claim", "ITEM ${it}"]]], ["panic", "dead"]] });
    let script = json!([["order", doomed], ["split", vec![racer; 20]], ["wait-all"], ["return", {}]]);
    let output =
        world.run(&talkers(script, &[("worker", worker())]).with("limits.agents", 21)).exits(0).json()["output"].take();
    let items = output["items"].as_object().unwrap();
    assert!(items.len() == 200 && items.values().all(|result| result["by"].is_string()), "{output}");
    let won = world
        .records("call")
        .into_iter()
        .filter(|call| call["name"] == "board.claim" && call["result"] == true && call["agent"] != "t2.1");
    assert_eq!(won.count(), 200);
}

#[test]
fn conflicting_figures_open_a_dispute_and_the_survey_shows_both_and_the_ruling() {
    let world = World::folder(&[("report.txt", "Staff: 310\n"), ("filing.txt", "Staff: 287\n")]);
    let findings = json!([{ "key": "staff", "value": 310, "evidence": "$one.uri" }, { "key": "Staff", "value": "287", "evidence": "$two.uri" }]);
    let finder = json!([["let", "one", ["read", "report.txt"]], ["let", "two", ["read", "filing.txt"]], ["return", { "items": { "Acme": { "findings": findings } } }]]);
    let team = talkers(
        json!([["order", { "job": "research", "items": ["Acme"], "script": finder }], pass_on()]),
        &[("worker", worker())],
    );
    world
        .remit(&["run", "How many staff?", "--item", "Acme", "--team", &world.team_file(&team)])
        .exits(3)
        .says("The sources disagree on `staff` for `Acme`");
    world.remit(&["answer", "last", "287", "--reason", "The filing is audited."]).exits(0);
    let survey = world.remit(&["resume", "last"]).exits(0);
    survey
        .says("staff: 310 ([report.txt:1](evidence://")
        .says("Staff: 287 ([filing.txt:1]")
        .says("Ruling by human: 287. The filing is audited.");
}

#[test]
fn only_evidence_that_the_host_served_can_be_cited() {
    let world = World::new(&[("a", "a\n")]);
    let forged = format!("evidence://file/a:1-1@{}~0000000000000000", world.git(&["rev-parse", "HEAD:a"]));
    let finder =
        json!({ "job": "research", "script": [["let", "file", ["read", "a"]], ["return", { "proof": "$file.uri" }]] });
    let script = json!([
        ["order", { "job": "forge" }], ["broadcast", "note", { "see": forged }], ["escalate", "facts", "So?", [], [forged]],
        ["let", "found", ["order", finder]], ["check-output", { "heard": "$found.output.proof" }]
    ]);
    let forger = puppet("bare", "forge", json!([["return", { "proof": forged }]]));
    let team = talkers(json!([["if", true, script], ["return", {}]]), &[("worker", worker()), ("forger", forger)]);
    world.run(&team).exits(0);
    assert_has(&world.failures()[0], "the host never served the evidence");
    ["mail.broadcast", "escalate.escalate"]
        .iter()
        .for_each(|name| assert_has(&world.calls("t1", name)[0], "never served"));
    assert_eq!(world.calls("t1", "task.check-output"), [Value::Null]);
}

#[test]
fn a_finding_from_a_misleading_log_is_sent_back_for_the_proof_that_it_lacks() {
    let world = World::folder(&[("crawl.log", "gave up: timeout\n")]);
    for page in 0..1788 {
        world.put(
            &format!("pages/{page}.html"),
            if page == 1203 { "<p>blocked by robots.txt</p>\n" } else { "<p>fine</p>\n" },
        );
    }
    let finder = |paths: &str, job: &str| {
        let script = json!([["let", "hits", ["search", "timeout|blocked"]], ["return", { "proof": "$hits.0.uri", "others": "$hits.1", "again": "$brief.context.revision.rejection" }]]);
        puppet("reader", job, script).with("tools.read", json!({ "paths": [paths] }))
    };
    let review = |subject: &str, verdict: Value| json!(["order", { "job": "review", "subject": subject, "script": [verdict, ["return", "$brief.context.subject.evidence"]] }]);
    let script = json!([["order", { "job": "pages" }], ["order", { "job": "log" }], review("t2", json!(["approve"])), review("t3", json!(["reject", "facts", "only the log says so", "a stored page"])), ["revise", "t3"]]);
    let roles = [
        ("page-reader", finder("pages/**", "pages")),
        ("log-reader", finder("*.log", "log")),
        ("arbiter", puppet("arbiter", "review", json!([]))),
    ];
    let seen = world.run(&talkers(script, &roles)).seen();
    assert_eq!((&seen[0]["output"]["others"], &seen[1]["output"]["others"]), (&Value::Null, &Value::Null));
    assert_eq!(each(&list(&seen)[2..4], "/output/0/source"), json!(["pages/1203.html", "crawl.log"]));
    assert_eq!(each(&list(&seen)[2..4], "/review/verdict"), json!(["approved", "rejected"]));
    assert_eq!(seen[4]["output"]["again"]["what_would_settle_it"], "a stored page");
}

#[test]
fn an_empty_gap_beside_an_answer_is_none() {
    let (world, items) =
        (shop(), json!({ "a": { "answer": 1, "gap": null }, "b": { "answer": 2, "gap": "" }, "c": { "gap": "" } }));
    let team = team(&[("lead", puppet("bare", "lead", json!([["return", { "items": items }]])))]);
    let result = Out::from(world.start_team(&team, &["--item", "a", "--item", "b", "--item", "c"])).exits(0).json();
    assert_eq!(result["output"]["items"], json!({ "a": { "answer": 1 }, "b": { "answer": 2 }, "c": { "gap": "" } }));
}
