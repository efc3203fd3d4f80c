//! Many tickets on three workers that share no folder, under seeded faults.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rustix::process::Signal;

use super::{from_elsewhere, shop_with_database};
use crate::harness::fleet::url_of_database;
use crate::harness::link::{Link, State};
use crate::harness::model::{Model, Reply, ticket};
use crate::harness::wire::Wire;
use crate::harness::*;

/// Longer than the takeover time.
const OUTAGE: Duration = Duration::from_secs(5);
/// A reply is found in a journal by its count of input tokens: its own number, plus this much for each turn. Remit distrusts a
/// count that doesn't grow with the chat.
const TOKENS_A_TURN: u64 = 10_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    Kill,
    Freeze,
    CutDatabase,
    StallDatabase,
    CutTemporal,
    RestartDatabase,
    RestartTemporal,
    RestartServer,
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

/// What the model's server has seen.
#[derive(Default)]
struct Calls {
    count: u64,
    /// The replies to each distinct request.
    replies: BTreeMap<(String, usize), Vec<u64>>,
    /// When a frozen or stalled worker was last let go.
    thawed: Option<Instant>,
    /// Requests that had left a worker before it was held up, and that arrived once another had recorded the reply.
    arrived_late: u64,
    recorded_and_repeated: u64,
}

/// `make test-fleet` has 100 tickets. `REMIT_TICKETS` and `REMIT_SEED` choose others.
#[test]
#[ignore = "needs PostgreSQL and Temporal"]
fn through_seeded_faults_each_ticket_ends_once_and_no_recorded_model_call_is_made_twice() {
    let (count, seed) = (setting("REMIT_TICKETS", 8) as usize, setting("REMIT_SEED", 19));
    let mut world = shop_with_database().with_key();
    // Each home has its own compiled code.
    world.env.push(("REMIT_CACHE".into(), String::new()));
    let (calls, psql) = (Arc::<Mutex<Calls>>::default(), Mutex::new(world.postgres().client("psql")));
    let seen_calls = calls.clone();
    let query = world.path("recorded.sql");
    psql.lock().unwrap().args(["-XAt", "-f", &query]);
    let model = Model::start(Wire::Completions, move |seen| {
        let mut calls = seen_calls.lock().unwrap();
        calls.count += 1;
        let number = TOKENS_A_TURN * (seen.turn as u64 + 1) + calls.count;
        let replies = calls.replies.entry((format!("{}{}", seen.system, seen.brief), seen.turn)).or_default();
        let earlier = Vec::from_iter(replies.iter().map(u64::to_string)).join("|");
        replies.push(number);
        if !earlier.is_empty() {
            std::fs::write(&query, count_of_recorded(&earlier)).unwrap();
            if psql.lock().unwrap().output().unwrap().stdout.starts_with(b"1") {
                let is_late = calls.thawed.take().is_some_and(|at| at.elapsed() < OUTAGE);
                *(if is_late { &mut calls.arrived_late } else { &mut calls.recorded_and_repeated }) += 1;
            }
        }
        drop(calls);
        // So that a fault often finds a call under way.
        std::thread::sleep(Duration::from_millis(400));
        Reply::Counting(number, Box::new(ticket(seen)))
    });

    let port = http::free_port();
    // `git daemon` would start this as a child, which would outlive the test.
    let mut daemon = world.program(&format!("{}/git-daemon", world.git(&["--exec-path"])));
    daemon.args(["--listen=127.0.0.1", "--export-all", "--enable=receive-pack"]);
    let _remote =
        Background::start(daemon.arg(format!("--port={port}")).arg(format!("--base-path={}", world.path(""))));
    until("git serves", || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());
    let repo = format!("shop=git://127.0.0.1:{port}/repo");
    let flags =
        ["--repo", &repo, "--check", "sh tests/run.sh", "--model", "compatible:scripted", "--base-url", &model.origin];
    let mut server = world.serve_fleet("3s", &flags);
    let links = [(); 3].map(|()| (Link::to(world.postgres().port), Link::to(world.temporal().port)));
    let mut workers = [0, 1, 2].map(|number: usize| {
        let (database, temporal) =
            (url_of_database(links[number].0.port), format!("127.0.0.1:{}", links[number].1.port));
        world.worker_at(&format!("worker-{number}"), &temporal, &database, &["--workers", "1"])
    });
    let kim = server.person("kim", "read,submit");
    let submit = |number: usize| kim.submit(&format!("triple() is wrong, says ticket {number}"));
    let mut runs: Vec<_> = (0..count).map(submit).collect();

    use Fault::*;
    let mut kinds =
        [Kill, Freeze, CutDatabase, StallDatabase, CutTemporal, RestartDatabase, RestartTemporal, RestartServer];
    let (mut random, mut faults) = (fastrand::Rng::with_seed(seed), BTreeMap::<_, u32>::new());
    let active = || world.postgres().sql("SELECT count(*) FROM tickets WHERE status IN ('queued', 'running')") != "0";
    'faults: loop {
        random.shuffle(&mut kinds);
        for fault in kinds {
            // The fleet gets a little further between two faults.
            let wanted = calls.lock().unwrap().count + random.u64(1..=(count as u64 / 4).clamp(2, 12));
            until("the work goes on", || calls.lock().unwrap().count >= wanted || !active());
            if !active() {
                if faults.len() == kinds.len() {
                    break 'faults;
                }
                // On a fast machine, a few tickets can end before each kind of fault has been tried.
                runs.push(submit(runs.len()));
            }
            std::thread::sleep(Duration::from_millis(random.u64(..700)));
            *faults.entry(fault).or_default() += 1;
            let victim = random.usize(..workers.len());
            let (worker, (database, temporal)) = (&mut workers[victim], &links[victim]);
            let thaw = || calls.lock().unwrap().thawed = Some(Instant::now());
            let cut = |link: &Link| {
                link.set(State::Cut);
                std::thread::sleep(OUTAGE);
                link.set(State::Up);
            };
            match fault {
                Kill => worker.restart(),
                Freeze => {
                    worker.signal(Signal::STOP);
                    std::thread::sleep(OUTAGE);
                    thaw();
                    worker.signal(Signal::CONT);
                }
                CutDatabase => cut(database),
                StallDatabase => {
                    database.set(State::Stalled);
                    std::thread::sleep(OUTAGE);
                    thaw();
                    database.set(State::Up);
                }
                CutTemporal => cut(temporal),
                RestartDatabase => world.postgres().restart(),
                RestartTemporal => world.temporal().restart(),
                RestartServer => server.restart(),
            }
        }
    }
    let count = runs.len();

    // A ticket can be unlucky enough to be set aside. It then goes on as an operator would have it.
    let mut set_aside = 0;
    for run in &runs {
        while kim.run(run)["status"] == "waiting" {
            assert_has(&kim.run(run)["reason"], "set aside");
            set_aside += 1;
            kim.command(run, "resume", json!({})).has(204);
            kim.events_until(run, |_| false);
        }
        let ended = kim.wait(run, "achieved");
        until("it is pushed", || world.branches().iter().any(|branch| ended["branch"] == **branch));
        assert_eq!(world.git(&["rev-parse", ended["branch"].as_str().unwrap()]), ended["commit"]);
        let events = kim.events_until(run, |_| false);
        let of_type = |kind| events.iter().filter(|event| event["type"] == kind).count();
        assert_eq!((of_type("over"), of_type("landed"), of_type("attempt-failed")), (1, 1, 0));
    }
    assert_eq!(BTreeSet::from_iter(world.branches()).len(), count);
    assert_eq!(world.git(&["rev-list", "--count", "--all"]), (count + 1).to_string());
    world.temporal().await_no_open_workflow();

    let calls = calls.lock().unwrap();
    for replies in calls.replies.values() {
        let numbers = Vec::from_iter(replies.iter().map(u64::to_string)).join("|");
        assert_eq!(world.postgres().sql(&count_of_recorded(&numbers)), "1", "one of {numbers} is recorded");
    }
    assert_eq!(calls.recorded_and_repeated, 0);
    let takeovers: usize = workers
        .iter()
        .map(|worker| worker.log())
        .map(|log| log.matches("a worker takes a ticket").count() - log.matches("takeovers=0").count())
        .sum();
    let repeated = calls.count as usize - calls.replies.len();
    assert!(takeovers > 0 && repeated <= takeovers, "{repeated} calls were repeated in {takeovers} takeovers");
    println!(
        "{count} tickets, seed {seed}: {faults:?}; {takeovers} takeovers, {set_aside} set aside; {} model calls, of which \
         {repeated} repeat one that was under way and {} arrived late",
        calls.count, calls.arrived_late
    );

    // With the workers' folders gone, the world replays each run from the database alone.
    drop(workers);
    (0..3).for_each(|number| drop(std::fs::remove_dir_all(world.path(&format!("worker-{number}")))));
    from_elsewhere(&world, &["diff", &runs[count - 1]]).exits(0).says("* 3");
}

/// The query that counts the recorded model calls whose reply has one of these numbers.
fn count_of_recorded(numbers: &str) -> String {
    format!(
        "SELECT count(*) FROM records LEFT JOIN large_results large ON large.run = records.run AND digest = large_digest
        WHERE kind = ascii('c') AND encode(records.body || coalesce(large.body, ''), 'escape')
            ~ 'model.send.*input.tokens\\W+({numbers})\\W'"
    )
}
