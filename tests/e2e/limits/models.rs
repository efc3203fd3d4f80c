//! What a model, the command that gives its key, and an outside agent may do.

use std::io::Write;

use super::*;
use crate::harness::agent::{FIX, greeter, seated};
use crate::harness::model::{Model, Reply, call};
use crate::harness::server::{Server, answer, delivery, deltas, researcher_with};
use crate::harness::wire::Wire;

const WIRE: Wire = Wire::Completions;

/// A model that gives these replies, and then delivers.
fn replying(replies: Vec<Reply>) -> Server {
    Server::start(move |request| match replies.get(request.number) {
        Some(reply) => answer(WIRE, request, reply),
        None => delivery(WIRE, request),
    })
}

/// The result of each call that the model made.
fn results(server: &Server) -> Vec<String> {
    let last = server.received().pop().unwrap().body;
    let results = list(&last["messages"]).iter().filter(|message| message["role"] == "tool");
    results.map(|result| result["content"].as_str().unwrap().to_owned()).collect()
}

fn search(pattern: &str) -> Reply {
    call("search", json!({ "pattern": pattern }))
}

#[test]
#[ignore = "takes 400 turns"]
fn on_request_a_model_has_200_turns() {
    let searching = |turns| replying(names("word", turns).iter().map(|word| search(word)).collect());
    shop().run(&searching(199).researcher(WIRE)).exits(0);
    shop().run(&searching(200).researcher(WIRE)).exits(1).says("had not finished after 200 turns");
}

#[test]
fn a_model_may_stop_just_short_of_its_limits_on_turns_idling_and_repeats() {
    let replies = [vec![Reply::Text("Hm.".into()); 2], vec![search("triple"); 5]].concat();
    let run = |turns: usize| {
        shop().run(&replying(replies.clone()).researcher(WIRE).with("roles.researcher.config.max-turns", turns))
    };
    run(8).exits(0);
    run(7).exits(1).says("had not finished after 7 turns");
    shop().run(&replying(vec![search("triple"); 6]).researcher(WIRE)).exits(1).says("went in circles");
}

#[test]
fn a_model_gets_40000_bytes_of_a_result_from_its_start_and_end() {
    let echo =
        |bytes: usize| call("mcp0_desk_echo", json!({ "text": format!("<{}>", "x".repeat(bytes - "[E1] <>".len())) }));
    let server = replying(vec![echo(40_000), echo(40_001)]);
    let tools = json!({ "read": true, "model": true, "mail": [], "fetch": [], "mcp": ["desk.echo"] });
    let team = team(&[("explorer", json!({ "component": "builtin:explorer", "job": "research", "tools": tools }))]);
    let command = format!("python3 {}", checkout().join("tests/scripts/plain_mcp_server.py").display());
    World::new(&[]).run(&team.with("models.default", server.table(WIRE)).with("mcp.desk.command", command)).exits(0);
    let results = results(&server);
    assert!(results[0].len() == 40_000 && !results[0].contains("left out"));
    assert!(results[1].contains("] <x") && results[1].contains("bytes left out") && results[1].ends_with("x>"));
}

#[test]
fn a_model_is_told_when_a_search_a_file_or_a_commit_has_more_than_it_is_shown() {
    let world =
        World::new(&[("hits", &("hit\n".repeat(100) + "hit too\n")), ("long", &lines(40, |_| "x".repeat(1000)))]);
    names("src/", 51).iter().for_each(|path| world.put(path, ""));
    world.commit();
    let server = replying(vec![
        search("hit$"),
        search("hit"),
        call("read_file", json!({ "path": "long" })),
        call("history", json!({})),
    ]);
    world.run(&server.researcher(WIRE).with("roles.researcher.tools.read", json!({ "history": true }))).exits(0);
    let results = results(&server);
    assert!(!results[0].contains("more lines match"));
    assert_has(&results[1], "more lines match; narrow the search");
    assert_has(&results[2], "more follows: first_line 31");
    assert_eq!(results[3].matches("only the first 50").count(), 1, "{}", results[3]);
}

#[test]
#[ignore = "searches a file of 16 MiB"]
fn on_request_a_model_is_told_when_a_file_that_is_too_large_matches() {
    let server = replying(vec![search("needle"), search("thread")]);
    World::new(&[("hay", &("x".repeat(16 * MIB) + "needle"))]).run(&server.researcher(WIRE)).exits(0);
    let results = results(&server);
    assert_has(&results[0], "more lines may match in a file of over 16 MiB");
    assert_has(&results[1], "no line matches");
}

#[test]
fn a_chat_may_have_128_tools() {
    let script = json!([["hold-chat", 128], ["hold-chat", 129]]);
    let seen = World::new(&[]).run(&online(script, unused_model(), json!([]), json!([]))).seen();
    assert_taken(&seen[0]);
    assert_has(&seen[1], "a chat may have 128 tools");
}

#[test]
#[ignore = "reads replies of 64 MiB"]
fn on_request_a_reply_may_be_64_mib_in_pieces_of_8_mib() {
    let chat = |body: String| {
        let origin = http::serve(move |_, stream| {
            http::respond(stream, 200, &[], "");
            stream.write_all(body.as_bytes()).ok();
        });
        let model = json!({ "provider": "compatible", "name": "scripted", "base-url": origin });
        World::new(&[]).run(&online(json!([["chat", "Hello?"]]), model, json!([]), json!([]))).seen()
    };
    let whole = |bytes: usize| {
        let reply = json!({ "choices": [{ "message": { "content": "Hello." }, "finish_reason": "stop" }] }).to_string();
        chat(reply.clone() + &" ".repeat(bytes - reply.len()))
    };
    let streamed = |bytes: usize| {
        let (_, events) = deltas(&[json!({ "content": "Hello." })]);
        let comments = lines(64, |_| ":".repeat(MIB - 1));
        chat(comments[64 * MIB + events.len() - bytes..].to_owned() + &events)
    };
    assert_eq!([whole(8 * MIB), streamed(64 * MIB)], [json!([["Hello."]]), json!([["Hello."]])]);
    assert_has(streamed(64 * MIB + 1), "the reply is over 64 MiB");
    assert_has(whole(8 * MIB + 1), "over 8 MiB of JSON in one piece");
    let (_, long_event) = deltas(&[json!({ "content": "x".repeat(8 * MIB) }), json!({ "content": "The end." })]);
    assert_has(chat(long_event), "over 8 MiB of JSON in one piece");
}

fn run_with_key_from(command: &str) -> Out {
    World::new(&[]).run(&researcher_with(replying(Vec::new()).table(WIRE).with("key-command", command)))
}

#[test]
fn a_key_command_may_print_64_kib() {
    let printing = |bytes: usize| run_with_key_from(&format!("printf '%-{bytes}s' the-key-0123456789"));
    printing(64 * KIB).exits(0);
    printing(64 * KIB + 1).exits(2).says("it printed over 64 KiB").says("it must print only the key");
}

#[test]
#[ignore = "waits for a minute"]
fn on_request_a_key_command_has_a_minute() {
    run_with_key_from("sleep 65; echo the-key-0123456789")
        .exits(2)
        .says("it took over a minute")
        .says("run it yourself");
}

#[test]
fn the_researcher_hands_on_20_paths_from_the_first_200_words_that_look_like_paths() {
    let first_brief = |words: Vec<String>| {
        let model = Model::start(Wire::Messages, |_| call("give_up", json!({ "kind": "impossible", "reason": "No." })));
        let world = World::new(&[]).with_key();
        names("src/", 21).iter().for_each(|path| world.put(path, ""));
        world.commit();
        world.remit(&[
            "run",
            &words.join(" "),
            "--check",
            "true",
            "--model",
            "anthropic:scripted",
            "--base-url",
            &model.origin,
        ]);
        model.seen().remove(0).brief
    };
    let brief = first_brief(names("src/", 21));
    assert_has(&brief, "`src/19`, so start there");
    // The whole ticket goes along too.
    assert_has(&brief, "src/19 src/20");
    assert_has(
        first_brief([names("gone/", 199), names("src/", 2)].concat()),
        "The ticket names `src/0`, so start there",
    );
}

/// What an outside agent printed, which runs a Python script and then fixes the shop. The script has `connect()`.
fn agent_prints(script: &str) -> Vec<String> {
    let start = r#"import http.client, os, select, urllib.parse
ROUTE = "/v1/chat/completions"
HELLO = '{"messages": [{"role": "user", "content": "Hello?"}], "stream": true, "other": [%s]}'
def connect():
    return http.client.HTTPConnection(urllib.parse.urlsplit(os.environ["REMIT_BASE_URL"]).netloc)
def post(body, route=ROUTE):
    connection = connect()
    connection.request("POST", route, body)
    reply = connection.getresponse()
    text = reply.read().decode()
    print(reply.status, "" if reply.status == 200 else text)
"#;
    let world = shop().with_key();
    world.put("agent.py", format!("{start}{script}"));
    world.commit();
    world
        .run(&seated(&format!("python3 agent.py; {FIX}"), greeter(WIRE).table(WIRE)).with("checks.tests.retries", 0))
        .exits(0);
    world.agent_runs()[0]["answer"].as_str().unwrap().lines().map(|line| line.trim().to_owned()).collect()
}

#[test]
#[ignore = "sends requests of 32 MiB"]
fn on_request_an_agents_request_may_have_32_mib_and_500000_values() {
    // Besides the numbers, a request has 7 values.
    let script = r#"for size in (32 << 20, (32 << 20) + 1): post((HELLO % "").ljust(size))
for values in (500_000, 500_001): post(HELLO % ",".join("0" * (values - 7)))"#;
    let seen = agent_prints(script);
    assert_eq!([&seen[0], &seen[2]], ["200", "200"]);
    assert_has(&seen[1], "a request may be 32 MiB");
    assert_has(&seen[3], "it has over 500000 values");
}

#[test]
fn an_agent_may_have_32_connections_and_49_failed_calls_in_a_row() {
    let script = r#"for _ in range(49): post("{}", "/v1/files")
post(HELLO % "")
held = [connect() for _ in range(32)]
for connection in held: connection.connect()
late = connect()
late.request("POST", ROUTE, HELLO % "")
print(bool(select.select([late.sock], [], [], 0.3)[0]))
held[0].close()
print(late.getresponse().status)"#;
    assert_eq!(agent_prints(script)[49..], ["200", "False", "200"]);
}

#[test]
fn an_agents_answer_is_shortened_past_32_kib() {
    let printing = |bytes: usize| agent_prints(&format!("print('x' * {})", bytes - 1)).concat();
    assert_eq!(printing(32 * KIB), "x".repeat(32 * KIB - 1));
    assert_has(printing(32 * KIB + 1), "bytes left out");
}

#[test]
fn an_agent_is_shown_40000_bytes_of_its_earlier_drafts_diff() {
    let again = format!(
        "sed -n '/<your_edits_so_far>/,$p' $REMIT_BRIEF > shown; wc -c < shown; grep 'left out' shown; rm shown; {FIX}"
    );
    let command = format!("if [ -e notes ]; then {again}; else printf '%40000s\\n' x > notes; fi");
    let script = json!([["order", { "job": "code" }], ["revise", "t2"], ["fail", "done"]]);
    let world = shop().with_key();
    let team = seated(&command, greeter(WIRE).table(WIRE));
    let team = shop_team(script)
        .with("checks.tests.retries", 0)
        .with("roles.coder", team["roles"]["coder"].clone().with("job", "code"))
        .with("agents", team["agents"].clone())
        .with("models", team["models"].clone());
    world.run(&team).exits(1);
    let answer = world.agent_runs()[1]["answer"].take();
    let (bytes, rest) = answer.as_str().unwrap().split_once('\n').unwrap();
    assert!((40_000..40_100).contains(&bytes.parse::<usize>().unwrap()), "{answer}");
    assert_has(rest, "bytes left out");
}

#[test]
fn the_reviewers_model_gets_100000_bytes_of_a_diff_and_is_told_how_to_read_the_rest() {
    let server = replying(vec![call("approve", json!({ "reason": "Fine." }))]);
    let tools = json!({ "read": true, "eval": true, "verdict": true, "model": true, "mail": [] });
    let team = checked_by("true", json!([with_big(100_000, json!(["write", "a", "$big"]))]))
        .with("roles.verifier", json!({ "component": "builtin:reviewer", "job": "review", "tools": tools }));
    World::new(&[]).run(&team.with("models.default", server.table(WIRE))).exits(0);
    assert_has(&server.received()[0].text, "Open `diff_uri` by lines to read what is left out");
}
