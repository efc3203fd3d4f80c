//! A server's queue survives kills, and SIGTERM drains it.

use std::collections::BTreeSet;
use std::time::Duration;

use rustix::process::Signal;

use crate::harness::*;

/// `REMIT_TICKETS` says how many; `make test-server` queues 200.
#[test]
fn through_ten_kills_each_ticket_ends_once_with_one_branch() {
    let count: usize = std::env::var("REMIT_TICKETS").map_or(12, |count| count.parse().unwrap());
    let world = shop();
    let mut server = world.serve(&team_that_fixes(), &["--workers", "3"]);
    let kim = server.person("kim", "read,submit");
    let runs: Vec<_> = (1..count).map(|number| kim.submit(&format!("Ticket {number}"))).collect();
    let follower = server.start_client(&kim, &["run", "The last ticket"]);
    until("all are queued", || kim.runs().len() == count);

    let ended = || kim.runs().iter().filter(|run| run["status"] == "achieved").count();
    let mut random = fastrand::Rng::with_seed(18);
    let mut unfinished_at_kills = Vec::new();
    for kill in 0..10 {
        while ended() < count * kill / 13 {
            assert!(kim.runs().iter().any(|run| run["status"] == "running" || run["status"] == "queued"));
            std::thread::sleep(Duration::from_millis(50));
        }
        std::thread::sleep(Duration::from_millis(random.u64(..150)));
        unfinished_at_kills.push(count - ended());
        server.restart();
    }
    assert!(unfinished_at_kills[4] > 0, "the kills came too late to show anything: {unfinished_at_kills:?}");
    runs.iter().for_each(|run| drop(kim.wait(run, "achieved")));
    Out::from(follower).exits(0).says("Achieved: The last ticket");

    let listed = kim.runs();
    let branches: BTreeSet<_> = listed.iter().map(|run| run["branch"].as_str().unwrap().to_owned()).collect();
    assert_eq!((branches.len(), Vec::from_iter(branches)), (count, world.branches()));
    assert_eq!(world.git(&["rev-list", "--count", "--all"]), (count + 1).to_string());
    assert_eq!(list(&world.remit(&["runs", "--json"]).json()).len(), count);
    for run in &runs {
        let events = kim.events_until(run, |_| false);
        let of_type = |kind| events.iter().filter(|event| event["type"] == kind).count();
        assert_eq!((of_type("over"), of_type("landed"), of_type("attempt-failed")), (1, 1, 0));
    }
    println!("{count} tickets; unfinished at each kill: {unfinished_at_kills:?}");
}

#[test]
fn a_run_whose_creation_was_cut_short_is_begun_again() {
    let world = shop();
    let mut server = world.serve(&team_that_listens(), &["--workers", "1"]);
    let kim = server.person("kim", "read,submit");
    let runs = ["Busy", "A folder alone", "An empty journal too"].map(|goal| kim.submit(goal));
    kim.events_until(&runs[0], |event| event["type"] == "awarded");
    runs[1..].iter().for_each(|run| std::fs::create_dir_all(world.path(&format!("home/runs/{run}/git"))).unwrap());
    world.save(&format!("home/runs/{}/journal.db", runs[2]), "");
    assert_eq!(each(list(&world.remit(&["runs", "--json"]).json()), "/run"), json!([runs[0]]));
    server.restart();
    for run in &runs {
        kim.events_until(run, |event| event["type"] == "awarded");
        kim.command(run, "tell", json!({ "text": "Done" })).has(204);
        kim.wait(run, "achieved");
    }
}

#[test]
fn sigterm_lets_the_runs_under_way_end_and_keeps_the_queue() {
    let world = shop();
    let mut server = world.serve(&team_that_listens(), &["--workers", "1"]);
    let kim = server.person("kim", "read,submit");
    let [first, second] = ["One", "Two"].map(|goal| kim.submit(goal));
    kim.events_until(&first, |event| event["type"] == "awarded");
    kim.get("/v1/health").has(200);

    server.signal(Signal::TERM);
    until("it drains", || kim.get("/v1/health").status == 503);
    assert_eq!(kim.get("/v1/health").headers["retry-after"], "5");
    kim.post("/v1/runs", json!({ "repo": "shop", "goal": "Three" })).has(503).says("the server is stopping");
    kim.command(&first, "tell", json!({ "text": "Done" })).has(204);
    assert_eq!(server.exit_code(), Some(0));
    assert_eq!(each(list(&world.remit(&["runs", "--json"]).json()), "/status"), json!(["achieved"]));

    // A second signal doesn't wait, and loses nothing.
    server.restart();
    kim.events_until(&second, |event| event["type"] == "awarded");
    server.signal(Signal::TERM);
    until("it drains", || kim.get("/v1/health").status == 503);
    server.signal(Signal::TERM);
    assert_eq!(server.exit_code(), Some(0));
    server.restart();
    kim.command(&second, "tell", json!({ "text": "Done" })).has(204);
    kim.wait(&second, "achieved");
    assert_eq!(each(&kim.runs(), "/status"), json!(["achieved", "achieved"]));
}

#[test]
fn a_database_in_format_1_is_migrated_and_its_queue_goes_on() {
    let world = shop();
    std::fs::create_dir_all(world.path("home/server")).unwrap();
    let database = rusqlite::Connection::open(world.path("home/server/server.db")).unwrap();
    database.execute_batch(include_str!("../../host/server/src/database/format-1.sql")).unwrap();
    database.execute_batch("PRAGMA user_version = 1").unwrap();
    let runs = ["20261201-000000-00000001", "20261201-000000-00000002"];
    for (run, status, tokens) in [(runs[0], "failed", 1200), (runs[1], "queued", 0)] {
        let ticket = json!({
            "run": run, "repo": "shop", "title": "Fix", "by": "kim", "submitted": 0, "status": status, "questions": [],
            "tokens": tokens, "cost": null, "seen": 0, "wants_pull": false, "delivery": { "failures": 0 },
        });
        let insert =
            "INSERT INTO tickets (run, repo, submitter, title, status, ticket) VALUES (?, 'shop', 'kim', 'fix', ?, ?)";
        database.execute(insert, [run, status, &ticket.to_string()]).unwrap();
        let work = json!({ "goal": "Fix", "must_pass": [], "items": [], "allow": [], "budget": {} });
        database.execute("INSERT INTO work (run, work) VALUES (?, ?)", [run, &work.to_string()]).unwrap();
    }
    drop(database);
    let server = world.serve(&team_that_fixes(), &[]);
    let kim = server.person("kim", "read");
    kim.wait(runs[1], "achieved");
    assert_eq!(each(&kim.runs(), "/status"), json!(["achieved", "failed"]));
    kim.get("/v1/metrics").says("remit_model_tokens_total 1200\n");
}
