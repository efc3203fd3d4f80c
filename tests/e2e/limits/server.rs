//! What a server takes, and how much it gives at once.

use std::io::{Read, Write};
use std::net::TcpStream;

use super::*;
use crate::harness::gitea::{Gitea, Relay};
use crate::harness::http::send;

#[test]
fn a_body_a_key_a_page_and_a_wait_may_be_at_their_limits_and_no_more() {
    let world = World::new(&[]);
    let server = world.serve(&talkers(json!([["each", 1100, [["progress", "${it}"]]]]), &[]), &[]);
    let kim = server.person("kim", "read,submit");
    let ticket = json!({ "repo": "shop", "goal": "Count" }).to_string();
    let submit = |key: usize, bytes: usize| {
        let body = ticket.clone() + &" ".repeat(bytes - ticket.len());
        kim.call("POST", "/v1/runs", &[("idempotency-key", &"k".repeat(key))], body.as_bytes())
    };
    submit(256, 100).has(400).says("1 to 255 characters");
    let run = submit(255, MIB).has(202).json()["run"].as_str().unwrap().to_owned();
    kim.get("/v1/runs?limit=200").has(200);
    kim.get("/v1/runs?limit=201").has(400).says("give 1 to 200, and follow `next`");

    kim.wait(&run, "achieved");
    let events = |query: &str| kim.get(&format!("/v1/runs/{run}/events?{query}"));
    events("wait=61").has(400).says("give up to 60, and ask again");
    let first = events("wait=60").has(200).json();
    let second = events(&format!("cursor={}", first["cursor"])).has(200).json();
    assert_eq!(list(&first["events"]).len(), 1024);
    let notes = [&first, &second]
        .into_iter()
        .flat_map(|page| list(&page["events"]))
        .filter(|event| event["type"] == "progress");
    assert_eq!(each(notes, "/note"), json!(names("", 1100)));
}

#[test]
#[ignore = "drives 21 runs"]
fn on_request_an_inbox_shows_the_oldest_20_runs_and_counts_the_rest() {
    let world = World::new(&[]);
    let server = world.serve(&talkers(json!([["escalate", "escalation", "Go on?"]]), &[]), &["--workers", "1"]);
    let kim = server.person("kim", "read,submit,answer");
    let runs: Vec<_> = (0..21).map(|_| kim.submit("Ask")).collect();
    runs.iter().for_each(|run| drop(kim.wait(run, "waiting")));
    let inbox = send("GET", &format!("{}/", server.url), &[("cookie", &kim.sign_in())], b"");
    let inbox = inbox.says("1 more will show as these are answered").text;
    assert!(runs[..20].iter().all(|run| inbox.contains(run)) && !inbox.contains(&runs[20]));
}

#[test]
#[ignore = "queues 10,000 tickets"]
fn on_request_the_queue_holds_10000_tickets() {
    let world = World::new(&[]);
    let server = world.serve(&team_that_listens(), &["--workers", "1", "--rate", "1000000"]);
    let kim = server.person("kim", "read,submit");
    kim.events_until(&kim.submit("Listen"), |event| event["type"] == "awarded");
    (0..10_000).for_each(|_| drop(kim.submit("Wait")));
    kim.post("/v1/runs", json!({ "repo": "shop", "goal": "One more" })).has(429).says("the queue is full");
    assert_eq!(kim.runs().len(), 200);
}

#[test]
#[ignore = "makes over 6,000 requests"]
fn on_request_a_token_has_6000_requests_a_minute_and_an_address_120_wrong_ones() {
    let world = World::new(&[]);
    let server = world.serve(&team_that_listens(), &[]);
    let kim = server.person("kim", "read");
    // A minute may end in between, so the limit may be reached later, but never sooner.
    let taken = (0..30_000).take_while(|_| kim.get("/v1/repos").status == 200).count();
    assert!((6000..30_000).contains(&taken), "{taken}");
    let guess = || send("GET", &format!("{}/v1/runs", server.url), &[("authorization", "Bearer guess")], b"");
    let wrong = (0..241).take_while(|_| guess().status == 401).count();
    assert!((120..241).contains(&wrong), "{wrong}");
}

#[test]
#[ignore = "waits for 30 seconds"]
fn on_request_slow_headers_are_hung_up_on_and_a_slow_body_gets_408() {
    let world = World::new(&[]);
    let server = world.serve(&team_that_listens(), &[]);
    let kim = server.person("kim", "submit");
    let mut slow = TcpStream::connect(&server.url["http://".len()..]).unwrap();
    slow.write_all(b"GET /v1/health HTTP/1.1\r\nhost: ").unwrap();
    kim.call("POST", "/v1/runs", &[("content-length", "2")], b"{").has(408).says("came too slowly");
    slow.set_read_timeout(Some(std::time::Duration::from_secs(120))).unwrap();
    assert_eq!(slow.read(&mut [0]).unwrap(), 0);
}

#[test]
#[ignore = "runs 256 checks"]
fn on_request_1000_messages_are_kept_from_before_a_runs_first_task() {
    // Each check gets four: that its failure is run again, its result, a warning and a note.
    let check = |name: String| (name.clone(), json!({ "command": format!("false {name}"), "retries": 1 }));
    let world = World::new(&[]);
    let server = world
        .serve(&lone_coder(json!([])).with("checks", names("c", 256).into_iter().map(check).collect::<Value>()), &[]);
    let kim = server.person("kim", "read,submit");
    let run = kim.submit("Check");
    kim.wait(&run, "failed");
    let page = kim.get(&format!("/v1/runs/{run}/events?startup=0")).has(200).json();
    assert_eq!(list(&page["startup"]).len(), 1001);
    assert_has(&page["startup"][1000], "only the first 1000 of these are kept");
}

#[test]
#[ignore = "needs Gitea"]
fn on_request_10000_webhooks_wait_100000_are_known_and_a_post_lists_12_entries() {
    let mut world = shop();
    let gitea = Gitea::start(&world);
    world.env.extend(gitea.variables_for_a_server());
    let team = shop_team(one_change(json!([fix_shop(), ["return", { "assumptions": names("Assumption ", 13) }]])));
    let repo = format!("shop={}", gitea.clone_url());
    let server = world.serve_with(&["--repo", &repo, "--forge", "gitea", "--team", &world.team_file(&team)]);
    let relay = Relay::start(&gitea, &server.url);
    let webhook_for = |label: &str| {
        let before = relay.passed.lock().unwrap().len();
        gitea.add_label(gitea.issue("triple() is wrong", ""), &gitea.label(label));
        until("the webhook has passed", || relay.passed.lock().unwrap().len() > before);
        relay.passed.lock().unwrap()[before].clone()
    };
    let [ignored, other, ticket] = ["bug", "question", "remit"].map(webhook_for);
    until("the pull request's own webhook has passed", || relay.passed.lock().unwrap().len() > 3);
    let body = gitea.get("/pulls")[0]["body"].take();
    assert_has(&body, "`Assumption 11`\\n  - and 1 more");

    // So many webhooks would take hours to send, so their rows are added to the server's database.
    let database = rusqlite::Connection::open(world.path("home/server/server.db")).unwrap();
    let add = |name: &str, count: i64, outcome: Option<&str>| {
        let insert = "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < ?2)
            INSERT INTO webhooks (digest, repo, due, outcome) SELECT ?1 || n, 'shop', 1 << 60, ?3 FROM numbers";
        database.execute(insert, rusqlite::params![name, count, outcome]).unwrap();
    };
    let stored: i64 = database.query_row("SELECT max(position) FROM webhooks", [], |row| row.get(0)).unwrap();
    add("done", 100_000 - stored, Some("ignored"));
    webhook_for("the 100,001st");
    relay.send(&other).has(202).says("it has come before");
    relay.send(&ignored).has(202).says("the label is not `remit`");
    relay.send(&ticket).has(202).says("it has come before");
    webhook_for("the next");
    relay.send(&ticket).has(202).says("this has started");

    add("waiting", 9999, None);
    relay.send(&ticket).has(202);
    add("the last", 1, None);
    relay.send(&ticket).has(429).says("too many webhooks are waiting");
}
