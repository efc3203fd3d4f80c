//! What a worker that has lost its run can still do, and a ticket that no worker survives.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use remit_core::env::HostEnv;
use remit_core::ledger::Command;
use remit_fleet::{Postgres, Schema};
use remit_server::fleet::Fleet;
use remit_store::home::Home;
use remit_store::storage::{Storage, StorageFault};
use rustix::process::Signal;

use super::{head_of, shop_with_database};
use crate::harness::model::call;
use crate::harness::server::{Server, answer};
use crate::harness::wire::Wire;
use crate::harness::*;
use crate::storage_suite::{anchor, begin, id, row};

#[test]
#[ignore = "needs PostgreSQL"]
fn a_holder_that_was_taken_over_can_change_nothing_and_cannot_lock_the_run_again() {
    let world = shop_with_database();
    let env = HostEnv::from_iter(world.variables());
    let home = Home::at(world.path("home").into(), &env).unwrap();
    let [old, new] = [(); 2].map(|()| Postgres::open(&world.postgres().url(), &env, &home, Schema::MayCreate).unwrap());
    old.claim(&id(1), 10, false).unwrap();
    let lock = begin(&old, 1);
    let (mut writer, run) = (lock.journal_writer(2).unwrap(), lock.run());
    let post = run.post(&Command::Tell { text: "x".into() }).unwrap();

    new.claim(&id(1), 20, true).unwrap();
    let before = world.postgres().dump();
    for result in [
        writer.append(&[row(2)]),
        writer.sync(anchor(2)),
        writer.check_lock(),
        lock.posted().map(drop),
        lock.settle(&post, Ok(())),
        run.try_lock().map(drop),
        old.create_run(id(1)).map(drop),
        lock.remove(),
    ] {
        assert!(matches!(result.unwrap_err().downcast_ref(), Some(StorageFault::LockLost)));
    }
    let data = |dump: &str| dump.lines().filter(|line| line.contains('\t')).collect::<String>();
    assert_eq!(data(&world.postgres().dump()), data(&before));
    assert!(old.claim(&id(1), 15, true).is_err());

    // The old holder still has its connection.
    let lock = new.run(&id(1)).unwrap().unwrap().lock().unwrap();
    let mut own = lock.journal_writer(2).unwrap();
    assert!(own.append(&[row(3)]).is_err(), "there may be no gap");
    own.append(&[row(2)]).unwrap();
    lock.remove().unwrap();
}

#[test]
#[ignore = "needs PostgreSQL and Temporal"]
fn a_woken_worker_appends_nothing_and_no_recorded_model_call_is_made_again() {
    let world = shop_with_database().with_key();
    // The first request is answered at once. Each later one is held until the test lets it go.
    let released = Arc::new(AtomicUsize::new(0));
    let gate = released.clone();
    let model = Server::start(move |request| {
        until("the reply is let go", || gate.load(Ordering::SeqCst) >= request.number);
        let reply = match request.number {
            0 => call("search", json!({ "pattern": "triple" })),
            number => call("deliver", json!({ "summary": format!("The reply to request {number}") })),
        };
        answer(Wire::Completions, request, &reply)
    });
    let team = world.team_file(&model.researcher(Wire::Completions));
    let server = world.serve_fleet("3s", &["--repo", "shop=.", "--team", &team]);
    let (kim, first) = (server.person("kim", "read,submit"), world.worker("first", &[]));
    let run = kim.submit("Why is triple() wrong?");
    until("the second request has come", || model.received().len() == 2);
    first.signal(Signal::STOP);
    let _second = world.worker("second", &[]);
    until("it has come again", || model.received().len() == 3);

    // The successor has added nothing, so only the epoch stands between the first worker's reply and the journal.
    let head = head_of(&world, &run);
    released.store(1, Ordering::SeqCst);
    first.signal(Signal::CONT);
    until("the first worker is done", || {
        ["lets go of a ticket", "done with"].iter().any(|words| first.log().contains(words))
    });
    assert_eq!(head_of(&world, &run), head);
    assert_eq!(kim.run(&run)["status"], "running");

    released.store(2, Ordering::SeqCst);
    assert_eq!(kim.wait(&run, "achieved")["output"]["summary"], "The reply to request 2");
    let requests = model.received();
    assert!(requests.len() == 3 && requests[1].text == requests[2].text && requests[0].text != requests[1].text);
    kim.get(&format!("/v1/runs/{run}/events?startup=0")).says("takes the ticket, as its last one was cut off or lost");
}

#[test]
#[ignore = "needs PostgreSQL and Temporal"]
fn a_woken_workers_push_changes_nothing_and_its_successor_pushes_the_commit_and_proof_that_the_journal_names() {
    let world = shop_with_database();
    let (key, held, go) = (world.key("host"), world.path("held"), world.path("go"));
    // The first push waits in the remote, after git has seen that there is no such branch.
    let hook = format!(
        "#!/bin/sh\nif mkdir {held} 2>/dev/null; then cat > {held}/refs; until [ -e {go} -o ! -e {held} ]; do sleep 0.05; done; fi\n"
    );
    world.put_script(".git/hooks/pre-receive", &hook);
    let server = world.serve_fleet("3s", &["--repo", "shop=.", "--team", &world.team_file(&team_that_fixes())]);
    let (kim, first) = (server.person("kim", "read,submit"), world.worker("first", &["--sign-key", &key.private]));
    let run = kim.submit("Fix triple()");
    until("the push is held", || Path::new(&held).exists());
    first.signal(Signal::STOP);
    let _second = world.worker("second", &[]);
    let ended = kim.wait(&run, "achieved");
    let (branch, commit) = (ended["branch"].as_str().unwrap(), ended["commit"].as_str().unwrap());
    assert_has(std::fs::read_to_string(format!("{held}/refs")).unwrap(), &format!("{commit} refs/heads/{branch}"));
    world.remit(&["verify", branch, "--base", "main", "--key", &key.public]).exits(0);

    // A person builds on the branch before the late push arrives.
    let later = world.git(&["commit-tree", &format!("{commit}^{{tree}}"), "-p", commit, "-m", "More"]);
    world.git(&["branch", "-f", branch, &later]);
    let (refs, ticket) = (world.git(&["show-ref"]), world.postgres().sql("SELECT ticket FROM tickets"));
    std::fs::write(go, "").unwrap();
    first.signal(Signal::CONT);
    first.await_log("lets go of a ticket");
    assert_eq!((world.git(&["show-ref"]), world.postgres().sql("SELECT ticket FROM tickets")), (refs, ticket));
}

/// Kills the worker that runs it, which is among its own ancestors.
const KILLS_ITS_WORKER: &str = r#"pid=$$
until tr '\0' ' ' < /proc/$pid/cmdline | grep -q '^[^ ]*/remit worker '; do
    pid=$(sed -n 's/^PPid:\t//p' /proc/$pid/status)
    [ "$pid" -gt 1 ] || exit 1
done
kill -9 $pid
"#;

#[test]
#[ignore = "needs PostgreSQL and Temporal"]
fn a_ticket_that_kills_each_worker_is_set_aside_after_four_takeovers_and_its_neighbours_go_on() {
    let world = shop_with_database();
    world.put("kill.sh", KILLS_ITS_WORKER);
    world.commit();
    let team = team_that_fixes().with("sandbox.kind", "none").with("checks.tests.command", "sh kill.sh");
    let poison = format!("poison={}", world.save("poison.toml", toml::to_string(&team).unwrap()));
    let shop = format!("shop={}", world.team_file(&team_that_listens()));
    let server =
        world.serve_fleet("2s", &["--repo", "shop=.", "--repo", "poison=.", "--team", &poison, "--team", &shop]);
    let (kim, mut worker) = (server.person("kim", "read,submit"), world.worker("worker", &["--workers", "3"]));
    // It shares the only worker with the poisonous ticket, and is lost along with it.
    let neighbour = kim.submit("Listen");
    kim.events_until(&neighbour, |event| event["type"] == "awarded");
    let poisonous = kim.submit_with(json!({ "repo": "poison", "goal": "Fix triple()" }));
    let mut deaths = 0;
    until("it is set aside", || {
        if worker.has_ended() {
            deaths += 1;
            worker.restart();
            // From here on the poisonous ticket waits for a worker with no other run.
            if deaths == 3 {
                kim.command(&neighbour, "tell", json!({ "text": "Done" })).has(204);
            }
        }
        std::thread::sleep(Duration::from_millis(100));
        kim.run(&poisonous)["status"] == "waiting"
    });
    assert_eq!(deaths, 5);
    assert_has(&kim.run(&poisonous)["reason"], "set aside after 4 takeovers");
    kim.wait(&neighbour, "achieved");
    let later = kim.submit("Listen");
    kim.events_until(&later, |event| event["type"] == "awarded");
    kim.get("/v1/metrics").says("remit_paused_runs 1");
    kim.command(&poisonous, "cancel", json!({})).has(204);
    kim.wait(&poisonous, "cancelled");
}

#[test]
#[ignore = "needs PostgreSQL and Temporal"]
fn a_ticket_that_has_lost_three_workers_waits_until_it_has_one_to_itself() {
    let world = shop_with_database();
    let server = world.serve_fleet("30s", &["--repo", "shop=.", "--team", &world.team_file(&team_that_listens())]);
    let (kim, worker) = (server.person("kim", "read,submit"), world.worker("worker", &["--workers", "2"]));
    let is_working = |run: &str| drop(kim.events_until(run, |event| event["type"] == "awarded"));
    let neighbour = kim.submit("Listen");
    is_working(&neighbour);
    worker.signal(Signal::STOP);
    let suspect = kim.submit("Listen");
    let lost = r#"replace(ticket, '"silent_turns":[]', '"silent_turns":[1,2,3]')"#;
    world.postgres().sql(&format!("UPDATE tickets SET ticket = {lost} WHERE run = '{suspect}'"));
    worker.signal(Signal::CONT);
    worker.await_log("a ticket waits to have this worker to itself");
    kim.command(&neighbour, "tell", json!({ "text": "Done" })).has(204);
    is_working(&suspect);
    let log = worker.log();
    assert!(log.find("done with a run").unwrap() < log.rfind("a worker takes a ticket").unwrap(), "{log}");
}

#[test]
#[ignore = "needs PostgreSQL and Temporal"]
fn outages_that_a_worker_outlives_neither_refuse_a_ticket_nor_set_it_aside() {
    let world = shop_with_database();
    let server = world.serve_fleet("2s", &["--repo", "shop=.", "--team", &world.team_file(&team_that_listens())]);
    let (kim, worker) = (server.person("kim", "read,submit"), world.worker("worker", &[]));
    let given_up = || worker.log().matches("lets go of a ticket").count();
    // An error that is no lost connection, while the run is being created.
    world.postgres().sql("ALTER TABLE run_packs RENAME TO away");
    let run = kim.submit("Listen");
    until("five turns have failed", || given_up() >= 5);
    world.postgres().sql("ALTER TABLE away RENAME TO run_packs");
    kim.events_until(&run, |event| event["type"] == "awarded");

    let before = given_up();
    world.temporal().stop();
    // Long enough for Temporal's client to cancel the turn by itself.
    std::thread::sleep(Duration::from_secs(10));
    kim.command(&run, "tell", json!({ "text": "Done" })).has(204);
    kim.wait(&run, "achieved");
    assert_eq!(given_up(), before);
}
