//! Requests, responses and broadcasts.

use crate::harness::*;

fn crew(script: Value) -> Value {
    talkers(script, &[("ann", puppet("reader", "a", json!([]))), ("bob", puppet("talker", "b", json!([])))])
}

#[test]
fn answers_out_of_order_are_matched_by_id_and_a_broadcast_reaches_each_other_once() {
    let backwards = json!([
        ["receive"],
        ["let", "one", ["receive"]],
        ["let", "two", ["receive"]],
        ["respond", "$two.id", "$two.payload"],
        ["respond", "$one.id", "$one.payload"],
        ["receive", 0]
    ]);
    let plain =
        json!([["receive"], ["let", "one", ["receive"]], ["respond", "$one.id", "$one.payload"], ["receive", 0]]);
    let script = json!([
        ["split", [{ "job": "a", "script": backwards }, { "job": "b", "script": plain }]], ["broadcast", "note", "kick-off"],
        ["request", "ann", "note", 1], ["request", "t2", "note", 2], ["request", "bob", "note", 3], ["each", 3, [["receive"]]], ["wait-all"], ["receive", 0]
    ]);
    let seen = World::new(&[]).run(&crew(script)).seen();
    for response in list(&seen[5]) {
        assert_eq!(response["reply_to"], seen[1 + response["payload"].as_u64().unwrap() as usize]);
    }
    let from_ann: Vec<_> = list(&seen[5]).iter().filter(|response| response["sender"] == "t2").collect();
    assert_eq!(each(from_ann, "/payload"), json!([2, 1]));
    for heard in list(&seen[6]).iter().map(|report| list(&report["output"]["seen"])) {
        assert_eq!(each(heard.iter().filter(|mail| mail["kind"] == "broadcast"), "/sender"), json!(["t1"]));
    }
    assert_eq!(seen[7], Value::Null);
}

#[test]
fn stray_responses_are_dropped_and_recorded() {
    let world = World::new(&[]);
    let asked = json!([
        ["let", "mail", ["receive"]],
        ["respond", "e99", 0],
        ["respond", "$mail.id", 1],
        ["respond", "$mail.id", 2]
    ]);
    let script = json!([
        ["assign", { "job": "a", "script": [["receive"], ["receive"]] }], ["request", "t2", "note", "held"], ["order", { "job": "b", "script": [["respond", "e1", 0]] }], ["cancel", "t2"], ["receive"],
        ["assign", { "job": "a", "script": asked }], ["request", "t4", "note", 0], ["wait-all"], ["each", 2, [["receive", 0]]],
        ["assign", { "job": "b", "script": [["receive"]] }], ["request", "carol", "note", 0]
    ]);
    let seen = world.run(&crew(script)).seen();
    assert_eq!(each(list(&seen[8]), "/payload"), json!([1, null]));
    let dropped: Vec<_> = world.records("dropped").into_iter().filter(|note| note["what"] == "a response").collect();
    assert_eq!(each(&dropped, "/agent"), json!(["t3.1", "t4.1", "t4.1"]));
    assert_has(&dropped[0], "was not put to t3");
    assert_has(&seen[10]["message"], "the open tasks are `t5 (bob)`");
}

#[test]
fn a_request_that_a_replaced_agent_took_comes_back_unanswered() {
    let world = World::new(&[]);
    let flaky =
        json!([["if", "$brief.context.attempts", [["respond", "e1", "late"]], [["receive"], ["panic", "gone"]]]]);
    let script = json!([["assign", { "job": "a", "script": flaky }], ["request", "t2", "note", 0], ["receive"], ["wait-all"], ["receive", 0]]);
    let seen = world.run(&crew(script).with("jobs.a.attempts", 2)).seen();
    assert_eq!(
        (&seen[2]["kind"], &seen[2]["reply_to"], &seen[2]["sender"], &seen[4]),
        (&json!("unanswered"), &json!("e1"), &json!("host"), &Value::Null)
    );
    assert_eq!(world.records("dropped")[0]["agent"], "t2.2");
}

#[test]
fn a_payload_must_meet_its_topics_schema_and_take_an_allowed_route() {
    let schema =
        json!({ "type": "object", "properties": { "lines": { "type": "array", "items": { "type": "integer" } } } });
    let script = json!([
        ["split", [{ "job": "a", "script": [["receive"]] }, { "job": "b", "script": [["receive"]] }]],
        ["request", "ann", "lines", { "lines": [1, "two"] }], ["request", "ann", "gossip", {}], ["request", "bob", "note", {}], ["broadcast", "note", {}]
    ]);
    let world = World::new(&[]);
    let seen =
        world.run(&crew(script).with("topics.lines", schema).with("roles.lead.tools.mail", json!(["ann"]))).seen();
    assert_has(&seen[1]["message"], "at /lines/1");
    assert_has(&seen[2]["message"], "no topic `gossip`");
    assert_has(&seen[3]["message"], "no route to t3");
    assert_eq!(each(&world.records("sent"), "/recipients"), json!([["t2"]]));
}

#[test]
fn a_recipient_that_ends_leaves_its_requests_unanswered() {
    let script = json!([["assign", { "job": "a", "script": [["receive"]] }], ["request", "t2", "note", 0], ["request", "t2", "note", 1], ["each", 2, [["receive"]]]]);
    let seen = World::new(&[]).run(&crew(script)).seen();
    assert_eq!(each(list(&seen[3]), "/kind"), json!(["unanswered", "unanswered"]));
}

#[test]
fn a_lead_that_waits_for_reports_still_hears_mail() {
    let child = json!([["request", "creditor", "note", "which file?"], ["receive"]]);
    let script = json!([["assign", { "job": "a", "script": child }], ["wait"], ["let", "mail", ["receive"]], ["respond", "$mail.id", "that one"], ["wait"]]);
    let seen = World::new(&[]).run(&crew(script)).seen();
    assert_eq!((&seen[1], &seen[4]["output"]["seen"][1]["payload"]), (&json!("mail"), &json!("that one")));
}

#[test]
fn two_agents_that_wait_on_each_other_are_put_to_a_person() {
    let world = World::new(&[]);
    let stubborn = |other: &str| json!([["request", other, "note", 0], ["receive"], ["receive"]]);
    let script = json!([["split", [{ "job": "a", "script": stubborn("t3") }, { "job": "b", "script": stubborn("t2") }]], ["wait-all"]]);
    let waiting = world.run(&crew(script)).exits(3).json();
    assert_has(&waiting["questions"][0]["text"], "Deadlock: `t2 (ann)`, `t3 (bob)` wait on each other");
    assert_eq!(each(list(&world.answer("t2").seen()[1]), "/status"), json!(["achieved", "achieved"]));
}

#[test]
fn five_thousand_queued_messages_arrive_in_order() {
    let reader = json!([["return", { "got": "$got" }]]);
    let reader =
        json!([["let", "got", ["each", 5000, [["let", "mail", ["receive"]], ["value", "$mail.payload"]]]], reader[0]]);
    let script =
        json!([["assign", { "job": "a", "script": reader }], ["each", 5000, [["broadcast", "note", "$it"]]], ["wait"]]);
    // With one place, the recipient can't start until the lead waits.
    let seen = World::new(&[]).run(&crew(script).with("limits.agents", 1)).seen();
    assert_eq!(seen[2]["output"]["got"], (0..5000).collect::<Value>());
}
