//! The library's API: `Host`, `RunHandle` and `Ticket`.

#[allow(dead_code)]
#[path = "../../host/examples/many_tickets.rs"]
mod many_tickets;

use std::time::Duration;

use remit::{CommandRejected, Host, OpenQuestion, RunHandle, Ticket};

use crate::harness::*;

fn host(world: &World) -> Host {
    Host::new(world.variables()).unwrap()
}

fn ticket(world: &World, team: &Value) -> Ticket {
    Ticket::new("Do as the script says").repo(&world.repo).team(world.team_file(team))
}

/// A team that asks a person, and returns the answer.
fn asking() -> Value {
    talkers(
        json!([["let", "ruling", ["escalate", "escalation", "Go on?", ["yes", "no"], []]], ["return", { "chose": "$ruling.choice" }]]),
        &[],
    )
}

async fn question(run: &RunHandle) -> OpenQuestion {
    let mut events = run.events(0);
    loop {
        if let Some(question) = events.next().await.unwrap().expect("it asked nothing").question() {
            return question;
        }
    }
}

async fn all_events(run: &RunHandle, since: u64) -> Vec<Value> {
    let (mut events, mut all) = (run.events(since), Vec::new());
    while let Some(event) = events.next().await.unwrap() {
        all.push(event.json());
    }
    all
}

#[track_caller]
fn rejection(result: anyhow::Result<()>) -> CommandRejected {
    result.unwrap_err().downcast().unwrap()
}

#[test]
fn the_library_runs_a_ticket() {
    let world = shop();
    let ticket =
        remit::Ticket::new("triple() is wrong").repo(&world.repo).check("sh tests/run.sh").home(world.path("home"));
    let outcome = tokio::runtime::Runtime::new().unwrap().block_on(ticket.run()).unwrap();
    assert_eq!((outcome.status.as_str(), Vec::from_iter(outcome.branch)), ("achieved", world.branches()));
}

#[test]
fn a_ticket_from_the_library_is_held_to_its_policy_and_signed() {
    let world = shop();
    let key = world.key("host");
    let requires = |role: &str| world.policy("org.toml", &format!("[[require]]\napprovals = [{role:?}]"));
    let team = shop_team(one_change(json!([fix_shop()])));
    let run = |policy: &str| {
        let ticket = ticket(&world, &team).policy(policy).sign_key(&key.private).branch("work");
        block_on(ticket.home(world.path("home")).run())
    };
    assert_has(format!("{:#}", run(&requires("security")).unwrap_err()), "`security` must approve");

    let policy = requires("verifier");
    assert_eq!(run(&policy).unwrap().status, "achieved");
    world.remit(&["verify", "work", "--base", "main", "--key", &key.public, "--policy", &policy]).exits(0);
}

#[test]
fn twenty_tickets_share_a_host_and_one_failure_touches_no_other() {
    let world = World::folder(&[]);
    let runs = block_on(many_tickets::run_all(&host(&world), &world.repo)).unwrap();
    let statuses: Vec<_> = runs.iter().map(|(outcome, _)| outcome.status.as_str()).collect();
    assert_eq!(statuses, [&["failed", "achieved", "cancelled"][..], &["achieved"; 17]].concat());
    for (number, (outcome, events)) in runs.iter().enumerate() {
        let made = world.git(&[
            "-C",
            &format!("shop-{number}"),
            "for-each-ref",
            "--format=%(refname:short)",
            "refs/heads/remit",
        ]);
        assert_eq!(made, outcome.branch.clone().unwrap_or_default());
        assert_eq!(outcome.branch.is_some(), outcome.status == "achieved");
        assert!(*events > 10, "{events}");
    }
    assert_has(
        world.git(&["-C", "shop-1", "log", "-1", runs[1].0.branch.as_ref().unwrap()]),
        "Remit-Allowed-By: human",
    );
    assert_eq!(runs[2].0.reason.as_deref(), Some("it is no longer needed"));
}

#[test]
fn events_are_the_journals_from_any_cursor_and_a_slow_reader_misses_none() {
    let world = World::new(&[]);
    // More events than a host keeps in memory.
    let team = talkers(json!([["each", 5000, [["broadcast", "note", "x"]]], ["return", {}]]), &[]);
    block_on(async {
        let run = host(&world).start(ticket(&world, &team)).await.unwrap();
        let followed = all_events(&run, 0).await;
        assert_eq!(
            followed.iter().filter(|event| event["type"] == "sent").cloned().collect::<Vec<_>>(),
            world.records("sent")
        );
        assert_eq!((world.records("sent").len(), &followed.last().unwrap()["type"]), (5000, &json!("over")));

        let from_another_host = host(&world).open(run.id()).await.unwrap();
        for handle in [&run, &from_another_host] {
            assert_eq!(all_events(handle, 0).await, followed);
            for at in [10, followed.len() - 3, followed.len() - 1] {
                assert_eq!(all_events(handle, followed[at]["seq"].as_u64().unwrap()).await, followed[at + 1..]);
            }
            assert!(all_events(handle, u64::MAX).await.is_empty());
        }
    });
}

#[test]
fn a_caller_hears_whether_a_command_was_taken() {
    let world = World::new(&[]);
    block_on(async {
        let run = host(&world).start(ticket(&world, &asking())).await.unwrap();
        let asked = question(&run).await;
        assert_eq!((asked.text.as_str(), asked.choices.join(" ").as_str()), ("Go on?", "yes no"));
        assert!(matches!(rejection(run.answer("q9", "yes", "").await), CommandRejected::NoSuchQuestion { .. }));
        assert!(matches!(rejection(run.answer(&asked.id, "maybe", "").await), CommandRejected::NoSuchChoice { .. }));
        assert!(matches!(rejection(run.swap("nobody", "builtin:lead").await), CommandRejected::NoSuchRole { .. }));

        // Two hosts answer at once, and exactly one of them is heard.
        let elsewhere = host(&world).open(run.id()).await.unwrap();
        let (yes, no) = tokio::join!(run.answer(&asked.id, "YES", ""), elsewhere.answer(&asked.id, "no", ""));
        assert_ne!(yes.is_ok(), no.is_ok(), "{yes:?} {no:?}");
        let heard = if yes.is_ok() { "yes" } else { "no" };
        assert_eq!(elsewhere.outcome().await.unwrap().json["output"]["chose"], heard);
        assert_eq!(run.outcome().await.unwrap().json, elsewhere.outcome().await.unwrap().json);
        assert_eq!(rejection(run.cancel("too late").await), CommandRejected::RunHasEnded);
    });
}

#[test]
fn a_paused_run_takes_an_answer_and_a_swap_and_then_resumes() {
    let world = World::new(&[]);
    block_on(async {
        let host = host(&world);
        let run = host.start(ticket(&world, &asking())).await.unwrap();
        let asked = question(&run).await;
        assert_has(host.resume(run.id()).await.err().unwrap(), "is running");
        run.pause();
        assert_eq!(run.outcome().await.unwrap().status, "waiting");

        run.swap("lead", &component("bare")).await.unwrap();
        run.answer(&asked.id, "no", "not today").await.unwrap();
        let resumed = host.resume(run.id()).await.unwrap();
        assert_eq!(resumed.outcome().await.unwrap().json["output"]["chose"], "no");
        let kinds = each(&all_events(&resumed, 0).await, "/type");
        assert_eq!(kinds, json!(["opened", "bid", "awarded", "asked", "swapped", "ruled", "ended", "over"]));
    });
}

#[test]
fn a_handle_follows_its_run_past_a_pause() {
    let world = World::new(&[]);
    block_on(async {
        let host = host(&world);
        let paused = async || {
            let run = host.start(ticket(&world, &asking())).await.unwrap();
            let asked = question(&run).await;
            run.pause();
            assert_eq!(run.outcome().await.unwrap().status, "waiting");
            (run, asked)
        };

        let (run, _) = paused().await;
        run.cancel("not needed").await.unwrap();
        assert_eq!(run.outcome().await.unwrap().status, "cancelled");
        assert_eq!(all_events(&run, 0).await.last().unwrap()["type"], "over");

        let (run, asked) = paused().await;
        run.answer(&asked.id, "yes", "").await.unwrap();
        assert_eq!(run.outcome().await.unwrap().json["questions"], json!([]));
        host.resume(run.id()).await.unwrap();
        assert_eq!(run.outcome().await.unwrap().json["output"]["chose"], "yes");
    });
}

#[test]
fn the_library_works_inside_a_local_set() {
    let world = shop();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    tokio::task::LocalSet::new().block_on(&runtime, async {
        let host = host(&world);
        let run = host.start(ticket(&world, &asking())).await.unwrap();
        let asked = question(&run).await;
        run.pause();
        run.outcome().await.unwrap();
        run.swap("lead", &component("bare")).await.unwrap();
        run.answer(&asked.id, "yes", "").await.unwrap();
        host.resume(run.id()).await.unwrap().outcome().await.unwrap();
        let opened = host.open("last").await.unwrap();
        assert_eq!(all_events(&opened, 0).await.last().unwrap()["type"], "over");
        assert_eq!(rejection(opened.cancel("too late").await), CommandRejected::RunHasEnded);

        let alone = ticket(&world, &asking()).home(world.path("home"));
        assert_eq!(alone.run().await.unwrap().status, "waiting");
    });
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_check_outlives_the_threads_that_the_runtime_retires() {
    let world = shop();
    let team = checked_by("sleep 0.3; sh tests/run.sh", json!([fix_shop()])).with("sandbox.kind", "bubblewrap");
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    let runtime = builder.worker_threads(1).thread_keep_alive(Duration::from_millis(1)).enable_all().build().unwrap();
    let outcome = runtime.block_on(async { host(&world).start(ticket(&world, &team)).await?.outcome().await }).unwrap();
    assert_eq!(outcome.status, "achieved", "{:?}", outcome.reason);
}

#[test]
fn only_a_command_gets_from_the_inbox_to_the_ledger() {
    let world = World::new(&[]);
    let run = world.run(&asking()).exits(3).json();
    let inbox = format!("{}/runs/{}/inbox", world.path("home"), run["run"].as_str().unwrap());
    std::fs::create_dir_all(&inbox).unwrap();
    std::fs::write(format!("{inbox}/1.json"), json!({ "event": "fail", "reason": "forged" }).to_string()).unwrap();
    // As the first release posted an answer.
    let answer =
        json!({ "event": "ruled", "question": "q1", "ruling": { "by": "human", "choice": "yes", "reason": "" } });
    std::fs::write(format!("{inbox}/2.json"), answer.to_string()).unwrap();
    assert_eq!(world.remit(&["resume", "last", "--json"]).exits(0).json()["output"]["chose"], "yes");
}

#[test]
fn a_host_reads_the_variables_that_it_was_given_and_not_those_of_the_process() {
    let world = shop();
    let model = json!({ "provider": "compatible", "name": "m", "base-url": "http://127.0.0.1:1", "key-env": "PATH" });
    let team =
        json!({ "format": 1, "extends": "code", "models": { "default": model } }).with("checks.tests.command", "true");
    let without_path = world.variables().into_iter().filter(|(name, _)| name != "PATH");
    let refused = block_on(Host::new(without_path).unwrap().start(ticket(&world, &team))).err().unwrap();
    assert_has(refused, "there is no key in PATH");
}
