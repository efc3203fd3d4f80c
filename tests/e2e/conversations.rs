//! The host's model loop: it gives a model no more than its role imports, whatever either of them asks for.

use crate::harness::model::{Model, Reply, call};
use crate::harness::wire::Wire;
use crate::harness::*;

/// Runs one step in a role that imports `model`, `fetch` and `mcp`. It is granted `read`, `write` and `exec` too.
fn talk(world: &World, model: &Model, step: Value) -> Value {
    let tools = json!({ "model": true, "fetch": [], "mcp": [], "read": true, "write": true, "exec": true });
    // It has no change to deliver, so it gives the step's value as its reason for giving up.
    let script = json!([["let", "value", step], ["impossible", "$value"]]);
    let role = puppet("online", "work", script).with("tools", tools);
    let team = talkers(json!([["order", { "job": "work" }]]), &[("worker", role)])
        .with("models.default", model.table())
        .with("checks.tests.command", "true")
        .with("commands.touch.command", "touch made");
    let result = world.run(&team).exits(1).json();
    serde_json::from_str(result["output"]["seen"][0]["reason"].as_str().unwrap()).unwrap()
}

fn grasping_model() -> Model {
    Model::start(Wire::Completions, |seen| match seen.turn {
        0 => Reply::Calls(vec![
            ("write_file", json!({ "path": "shop.sh", "content": "gone" })),
            ("replace", json!({ "path": "shop.sh", "old_text": "* 4", "new_text": "* 3" })),
            ("remove_file", json!({ "path": "shop.sh" })),
            ("read_file", json!({ "path": "shop.sh" })),
            ("run", json!({ "command": "touch" })),
            ("approve", json!({ "reason": "It is mine." })),
        ]),
        _ => call("deliver", json!({ "summary": "Done." })),
    })
}

#[test]
fn a_model_cannot_call_a_tool_that_its_role_does_not_import_even_if_it_is_granted() {
    let (world, model) = (shop().with_key(), grasping_model());
    assert_eq!(talk(&world, &model, json!(["converse", null, ["next", "next"]])), json!(["between-turns", "ended"]));

    let seen = model.seen();
    assert_eq!(seen[0].tools, ["fetch", "own", "deliver", "give_up"]);
    assert!(!seen[0].brief.contains("shop.sh"), "it was shown the files: {}", seen[0].brief);
    for tool in ["write_file", "replace", "remove_file", "read_file", "run", "approve"] {
        assert_has(&seen[1].last, &format!("there is no tool `{tool}`"));
    }
    assert!(world.records("drafted").is_empty() && world.branches().is_empty());
}

#[test]
fn a_role_cannot_ask_the_loop_for_a_tool_that_it_does_not_import() {
    let (world, model) = (shop().with_key(), grasping_model());
    for (name, interface) in [("write", "write"), ("write_file", "write"), ("run", "exec"), ("approve", "verdict")] {
        let refusal = talk(&world, &model, json!(["converse", ["fetch", name], ["next", "next"]]));
        assert_has(&refusal["error"], "Denied");
        assert_has(&refusal["message"], &format!("doesn't import `{interface}`"));
    }
    let refusal = talk(&world, &model, json!(["converse", ["WRITE_FILE"], ["next"]]));
    assert_has(&refusal["message"], "there is no standard tool `WRITE_FILE`");
    assert!(model.seen().is_empty());
}

#[test]
fn calls_out_of_order_are_refused_and_the_conversation_goes_on() {
    let world = shop().with_key();
    let model = Model::start(Wire::Completions, |seen| match seen.turn {
        0 => call("own", json!({})),
        _ => call("deliver", json!({ "summary": "Done." })),
    });
    let calls = ["answer", "next", "next", "answer", "answer", "next", "Hurry up.", "next", "next", "Too late."];
    let results = talk(&world, &model, json!(["converse", [], calls]));
    let expected = [
        "no call of the model is waiting",
        "own-call",
        "has no result yet",
        "null",
        "no call of the model is waiting",
        "between-turns",
        "null",
        "ended",
        "the conversation has ended",
        "the conversation has ended",
    ];
    assert_eq!(list(&results).len(), expected.len());
    for (result, expected) in list(&results).iter().zip(expected) {
        assert_has(result, expected);
    }
    assert_has(&model.seen()[1].last, "an answer\n\nHurry up.");
}
