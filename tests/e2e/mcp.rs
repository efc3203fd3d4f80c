//! An older MCP server, and each shape of result that the specification allows.

use crate::harness::model::{Reply, call};
use crate::harness::server::*;
use crate::harness::wire::Wire;
use crate::harness::*;

const WIRE: Wire = Wire::Completions;

fn team_of(server: &Server, command: &str) -> Value {
    let tools = json!({ "read": true, "model": true, "mail": [], "fetch": [], "mcp": ["desk.echo", "desk.crash"] });
    let explorer = json!({ "component": "builtin:explorer", "job": "research", "tools": tools });
    team(&[("explorer", explorer)]).with("models.default", server.table(WIRE)).with("mcp.desk.command", command)
}

/// Has an explorer's model make these calls, one a turn. Returns what it was told of each, and the tools that it had.
fn told(calls: Vec<Reply>) -> (Vec<String>, Value) {
    let server = Server::start(move |request| match calls.get(request.number) {
        Some(call) => answer(WIRE, request, call),
        None => delivery(WIRE, request),
    });
    let command = format!("python3 {}", checkout().join("tests/scripts/plain_mcp_server.py").display());
    World::new(&[]).run(&team_of(&server, &command)).exits(0);
    let mut last = server.received().pop().unwrap().body;
    let results = list(&last["messages"]).iter().filter(|message| message["role"] == "tool");
    (results.map(|result| result["content"].as_str().unwrap().to_owned()).collect(), last["tools"].take())
}

#[test]
fn every_part_of_a_result_reaches_the_model_once() {
    let resource =
        |fields: Value| json!({ "content": [{ "type": "resource", "resource": fields.with("uri", "desk://a") }] });
    let text = |text: &str| json!([{ "type": "text", "text": text }]);
    let cases = [
        (resource(json!({ "text": "Six jars." })), "[desk://a]\nSix jars."),
        (resource(json!({ "blob": "U2V2ZW4=" })), "[desk://a]\nSeven"),
        (
            resource(json!({ "blob": "AAAA", "mimeType": "application/zip" })),
            "[desk://a: application/zip of about 3 bytes, which can't be shown]",
        ),
        (
            json!({ "content": [{ "type": "resource_link", "uri": "desk://b", "name": "b", "description": "Crates." }] }),
            "[a link to desk://b] b Crates.",
        ),
        (
            json!({ "content": [{ "type": "image", "data": "AAAA", "mimeType": "image/png" }] }),
            "[image: image/png of about 3 bytes, which can't be shown]",
        ),
        (json!({ "content": [], "structuredContent": { "jars": 6 } }), r#"{"jars":6}"#),
        (json!({ "content": text("Found it."), "structuredContent": { "jars": 6 } }), "Found it.\n{\"jars\":6}"),
        (json!({ "content": text("{\"jars\": 6}"), "structuredContent": { "jars": 6 } }), r#"{"jars": 6}"#),
        (json!({ "content": text("6"), "structuredContent": { "result": 6 } }), "6"),
    ];
    let (results, tools) = told(cases.iter().map(|(result, _)| call("mcp0_desk_echo", result.clone())).collect());
    let shown: Vec<_> = results.iter().map(|result| result.split_once("] ").unwrap().1).collect();
    assert_eq!(shown, cases.map(|(_, text)| text));
    let echo = list(&tools).iter().find(|tool| tool["function"]["name"] == "mcp0_desk_echo").unwrap();
    let schema = &echo["function"]["parameters"];
    assert!(schema["anyOf"].is_null() && schema["properties"]["content"]["type"] == "array", "{schema}");
}

#[test]
fn a_server_that_dies_says_why_and_is_started_again() {
    let hello = json!({ "content": [{ "type": "text", "text": "Back again." }] });
    let (results, _) = told(vec![call("mcp1_desk_crash", json!({})), call("mcp0_desk_echo", hello)]);
    assert!(
        results[0].contains("ended during this call") && results[0].contains("it last wrote: out of jars"),
        "{results:?}"
    );
    assert_has(&results[1], "Back again.");

    let team = team_of(&Server::start(|_| refusal(400, "Unused.")), "sh -c 'echo DESK_URL is not set >&2'");
    World::new(&[]).run(&team).exits(2).says("it last wrote: DESK_URL is not set");
}
