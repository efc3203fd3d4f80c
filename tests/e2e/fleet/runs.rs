//! Tickets on a fleet in which nothing goes wrong.

use std::process::Command;

use rustix::process::Signal;

use super::{from_elsewhere, shop_with_database};
use crate::harness::fleet::PASSWORD;
use crate::harness::*;

#[test]
#[ignore = "needs PostgreSQL and Temporal"]
fn a_run_moves_between_servers_and_workers_and_is_read_anywhere_with_no_secret_stored() {
    let mut world = shop_with_database();
    for key in ["An old key", "The key in use"] {
        world.put("keys/live", key);
        world.commit();
    }
    world.env.push(("TEMPORAL_GRPC_META_X_KEY".into(), "temporal-canary-41d2".into()));
    let key = world.key("host");
    let mut team = team_that_asks().with("checks.tests.command", "env; cat /proc/*/environ; echo; sh tests/run.sh");
    for role in ["coder", "verifier"] {
        team = team.with(&format!("roles.{role}.tools.read"), json!({ "deny": ["keys/**"] }));
    }
    // The workers have none of the server's files.
    let coder = world.save("coder.wasm", std::fs::read(component("writer")).unwrap());
    let flags = ["--repo", "shop=.", "--team", &world.team_file(&team.with("roles.coder.component", &*coder))];
    let servers = [(); 2].map(|()| world.serve_fleet("30s", &flags));
    let [kim, lee] = [(0, "kim"), (1, "lee")].map(|(server, name)| servers[server].person(name, "read,submit,answer"));
    let runs = ["A goal's canary, with a \0", &format!("See {}", world.git(&["rev-parse", "main^:keys/live"]))]
        .map(|goal| kim.submit(goal));
    std::fs::rename(&coder, world.path("moved.wasm")).unwrap();

    from_elsewhere(&world, &["log", &runs[0]]).exits(2).says("is queued, and has no journal");

    // One slot is enough for two runs that wait.
    let first = world.worker("first", &["--workers", "1", "--sign-key", &key.private]);
    runs.iter().for_each(|run| drop(lee.wait(run, "waiting")));
    std::fs::rename(world.path("moved.wasm"), &coder).unwrap();
    drop(first);
    std::fs::remove_dir_all(world.path("first")).unwrap();
    assert_has(lee.get(&format!("/v1/runs/{}/diff", runs[0])).has(200).text, "+triple() { echo $(($1 * 3)); }");
    let page = http::send("GET", &format!("{}/runs/{}", servers[1].url, runs[0]), &[("cookie", &kim.sign_in())], b"");
    page.has(200).says("Makefile");

    let second = world.worker("second", &["--sign-key", &key.private]);
    lee.command(&runs[0], "answer", json!({ "question": "q1", "choice": "allow" })).has(204);
    from_elsewhere(&world, &["answer", &runs[1], "allow"]).exits(0).says("The run goes on");
    from_elsewhere(&world, &["resume", &runs[1]]).exits(2).says("is a server's ticket");
    for run in &runs {
        let branch = kim.wait(run, "achieved")["branch"].as_str().unwrap().to_owned();
        world.remit(&["verify", &branch, "--base", "main", "--key", &key.public]).exits(0);
    }
    world.temporal().await_no_open_workflow();
    drop(second);
    std::fs::remove_dir_all(world.path("second")).unwrap();

    // The second run made the same change as the first, so git found its objects in the clone and wrote none.
    for run in &runs {
        from_elsewhere(&world, &["replay", run]).exits(0).says("no divergence");
        from_elsewhere(&world, &["diff", run]).exits(0).says("* 3");
        from_elsewhere(&world, &["log", run]).exits(0).says("achieved");
        from_elsewhere(&world, &["report", run]).exits(0).says(".html");
    }

    // To a home, and back.
    let file = world.path("run.remit");
    from_elsewhere(&world, &["export", &runs[1], "-o", &file]).exits(0);
    let in_home = |args: &[&str]| Out::from(spawn_piped(world.program(REMIT).args(args))).exits(0);
    in_home(&["import", &file]);
    let log = in_home(&["log", &runs[1], "--json"]).stdout;
    assert_eq!(in_home(&["replay", &runs[1], "--json"]).json()["anchored_in_branch"], true);
    in_home(&["export", &runs[1], "-o", &file]);
    from_elsewhere(&world, &["import", &file]).exits(2).says("already has the run");
    from_elsewhere(&world, &["prune", &runs[1]]).exits(0);
    from_elsewhere(&world, &["import", &file]).exits(0);
    assert_eq!(from_elsewhere(&world, &["log", &runs[1], "--json"]).stdout, log);
    runs.iter().for_each(|run| drop(from_elsewhere(&world, &["replay", run]).exits(0)));

    // The two runs shared one copy of their base, without the file that no role may read.
    let is_stored = |object| {
        let id = world.git(&["rev-parse", object]);
        world.postgres().sql(&format!("SELECT count(*) FROM packs WHERE position('\\x{id}'::bytea IN objects) > 0"))
    };
    assert_eq!(is_stored("main^:keys/live"), "0");
    assert_eq!((&*is_stored("main:keys/live"), &*is_stored("main:tests/run.sh")), ("0", "2"), "one is the import's");
    let (dump, logs) =
        (world.postgres().dump(), ["server", "first", "second"].map(|name| world.path(&format!("{name}.log"))));
    assert_has(&dump, "A goal's canary");
    let temporal = world.temporal();
    temporal.stop();
    let has = |words: &str, paths: &[&str]| {
        Command::new("grep").args(["-r", "-q", "-F", words]).args(paths).status().unwrap().code() != Some(1)
    };
    let histories = temporal.folder.path().to_str().unwrap();
    assert!(has(&runs[0], &[histories]) && !has("A goal's canary", &[histories]));
    let private_key = std::fs::read_to_string(&key.private).unwrap();
    for secret in [PASSWORD, "temporal-canary-41d2", &kim.token, private_key.lines().nth(4).unwrap()] {
        assert!(!dump.contains(secret) && !has(secret, &[histories, &logs[0], &logs[1], &logs[2]]), "{secret}");
    }
}

#[test]
#[ignore = "needs PostgreSQL and Temporal"]
fn tickets_go_to_their_kind_of_worker_which_adds_its_own_policy_to_the_servers() {
    let world = shop_with_database();
    let team = world.team_file(&team_that_fixes());
    let of_server = world.policy("server.toml", "freeze = [\"nothing\"]");
    let of_worker = world.policy("worker.toml", "[[require]]\napprovals = [\"human\"]");
    let serve = |queue| {
        let flags =
            ["--repo", "shop=.", "--repo", "web=.", "--team", &team, "--policy", &of_server, "--task-queue", queue];
        world.serve_fleet("30s", &flags)
    };
    let mut server = serve("web=misspelt");
    let workers = [world.worker("plain", &[]), world.worker("node", &["--task-queue", "node", "--policy", &of_worker])];
    let kim = server.person("kim", "read,submit,answer");
    let web = kim.submit_with(json!({ "repo": "web", "goal": "Fix triple()" }));
    let shop = kim.submit("Fix triple()");
    kim.wait(&shop, "achieved");
    assert_eq!(kim.run(&web)["status"], "queued");

    // A change to the policy reaches a ticket that is queued already.
    world.policy("server.toml", "freeze = [\"tightened\"]");
    until("the workers are told", || {
        world.postgres().sql("SELECT settings FROM repos WHERE name = 'web'").contains("tightened")
    });

    // The ticket follows its repository to the right queue.
    server.signal(Signal::TERM);
    assert_eq!(server.exit_code(), Some(0));
    let server = serve("web=node");
    let kim = server.person("kim", "read,submit,answer");
    kim.wait(&web, "waiting");
    let policies = |run: &str| kim.get(&format!("/v1/runs/{run}/events?startup=0")).text;
    assert!(policies(&web).contains("server.toml") && policies(&web).contains("worker.toml"));
    assert!(policies(&shop).contains("server.toml") && !policies(&shop).contains("worker.toml"));
    assert!(!workers[0].log().contains(&web) && !workers[1].log().contains(&shop));

    // A worker doesn't go on with a run that its policy forbids.
    drop(workers);
    let strict = world.policy("strict.toml", "[[require]]\napprovals = [\"security\"]");
    let worker = world.worker("strict", &["--task-queue", "node", "--policy", &strict]);
    kim.command(&web, "answer", json!({ "question": "q1", "choice": "allow" })).has(204);
    assert_has(&kim.wait(&web, "waiting")["reason"], "today's policy forbids it");
    drop(worker);

    // Cancelling it needs no worker.
    kim.command(&web, "cancel", json!({})).has(204);
    kim.wait(&web, "cancelled");
    let _worker = world.worker("node", &["--task-queue", "node"]);
    world.temporal().await_no_open_workflow();
}

#[test]
#[ignore = "needs PostgreSQL and Temporal"]
fn sigterm_lets_a_workers_runs_end_and_a_second_one_hands_them_on() {
    let world = shop_with_database();
    let server = world.serve_fleet("30s", &["--repo", "shop=.", "--team", &world.team_file(&team_that_listens())]);
    let mut worker = world.worker("first", &["--workers", "2"]);
    let kim = server.person("kim", "read,submit");
    let is_working = |run: &str| drop(kim.events_until(run, |event| event["type"] == "awarded"));
    let first = kim.submit("One");
    is_working(&first);
    worker.signal(Signal::TERM);
    worker.await_log("Finishing the runs under way");
    let second = kim.submit("Two");
    kim.command(&first, "tell", json!({ "text": "Done" })).has(204);
    assert_eq!(worker.exit_code(), Some(0));
    assert_eq!(each(&kim.runs(), "/status"), json!(["queued", "achieved"]));

    worker.restart();
    is_working(&second);
    worker.signal(Signal::TERM);
    until("it drains again", || worker.log().matches("Finishing the runs under way").count() == 2);
    worker.signal(Signal::TERM);
    assert_eq!(worker.exit_code(), Some(0));
    assert_eq!(kim.run(&second)["status"], "queued");
    let other = world.worker("second", &[]);
    other.await_log("takeovers=0");
    kim.command(&second, "tell", json!({ "text": "Done" })).has(204);
    kim.wait(&second, "achieved");
}

#[test]
#[ignore = "needs PostgreSQL and Temporal"]
fn tickets_outlive_an_outage_of_either_server_and_the_loss_of_all_that_temporal_stored() {
    let world = shop_with_database();
    let mut server = world.serve_fleet("3s", &["--repo", "shop=.", "--team", &world.team_file(&team_that_asks())]);
    let kim = server.person("kim", "read,submit,answer");
    let mut worker = world.worker("worker", &[]);
    let waiting = kim.submit("Waits");
    kim.wait(&waiting, "waiting");
    worker.signal(Signal::TERM);
    assert_eq!(worker.exit_code(), Some(0));
    let queued = kim.submit("Was handed to Temporal");
    until("it is signalled", || world.postgres().sql("SELECT count(*) FROM outbox") == "0");

    world.postgres().stop();
    kim.get("/v1/health").has(503);
    let away = kim.get("/v1/runs").has(503).says("can't reach its database");
    assert!(!away.text.contains("127.0.0.1"));
    world.postgres().restart();
    world.temporal().stop();
    let meanwhile = kim.submit("Came while Temporal was away");
    world
        .temporal()
        .folder
        .path()
        .read_dir()
        .unwrap()
        .for_each(|file| std::fs::remove_file(file.unwrap().path()).unwrap());
    world.temporal().restart();
    server.restart();
    worker.restart();
    kim.command(&waiting, "answer", json!({ "question": "q1", "choice": "allow" })).has(204);
    kim.wait(&waiting, "achieved");
    for run in [queued, meanwhile] {
        assert_eq!(kim.wait(&run, "waiting")["questions"][0]["id"], "q1");
    }
}

#[test]
#[ignore = "needs PostgreSQL and Temporal"]
fn the_script_of_make_fleet_runs_the_demos_ticket_and_leaves_nothing_behind() {
    let world = World::folder(&[]);
    let mut script = world.program("python3");
    script.arg(checkout().join("tests/scripts/local_fleet.py")).arg(REMIT).arg(target().join("tools/fleet/bin"));
    Out::from(spawn_piped(&mut script)).exits(0).says("Achieved: pages() drops").says("replays with no divergence");
    assert!(!is_running(&world.path("tmp")) && std::fs::read_dir(world.path("tmp")).unwrap().next().is_none());
}

#[test]
#[ignore = "needs PostgreSQL and Temporal"]
fn after_a_restore_a_run_that_had_pushed_finds_its_branch_taken_and_its_journal_replays() {
    let world = shop_with_database();
    let flags = ["--repo", "shop=.", "--team", &world.team_file(&team_that_asks())];
    let (server, worker) = (world.serve_fleet("30s", &flags), world.worker("worker", &[]));
    let kim = server.person("kim", "read,submit,answer");
    let run = kim.submit("Fix triple()");
    kim.wait(&run, "waiting");
    let backup = world.path("backup");
    succeed(world.postgres().client("pg_dump").args(["--format=custom", "--schema=remit", "--file", &backup]));
    kim.command(&run, "answer", json!({ "question": "q1", "choice": "allow" })).has(204);
    kim.wait(&run, "achieved");
    let refs = world.git(&["show-ref"]);
    drop((server, worker));

    succeed(world.postgres().client("pg_restore").args(["--clean", "--if-exists", "--single-transaction", &backup]));
    let (server, _worker) = (world.serve_fleet("30s", &flags), world.worker("worker", &[]));
    let kim = server.person("kim", "read,submit,answer");
    server.client(&kim, &["answer", &run, "allow", "--reason", "again"]).exits(0);
    server.client(&kim, &["resume", &run]).exits(3).says("which is not this work").says("--branch NAME");
    assert_eq!(world.git(&["show-ref"]), refs);
}
