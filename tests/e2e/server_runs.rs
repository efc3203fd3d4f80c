//! Runs on a server, through its API and through `--server`.

use regex::Regex;

use crate::harness::*;

/// Output without what differs from one run to the next, and without the words that say where the run is.
fn steady(output: &str) -> String {
    let varying = Regex::new(r"\d{8}-\d{6}-[0-9a-f]{8}|[0-9a-f]{7,}| *\d+(\.\d)?s\b|_ms.:\d+|Next: .*").unwrap();
    let output = Regex::new(r#" --server [^`]*|"evidence":\[.*?\]"#).unwrap().replace_all(output, "");
    let lines = output.lines().filter(|line| !line.contains("still running after") && !line.starts_with("Compiling"));
    lines.map(|line| varying.replace_all(line, "_") + "\n").map(String::from).collect()
}

#[test]
fn a_run_on_a_server_prints_what_a_local_one_does_and_has_its_exit_code() {
    let world = shop();
    let server = world.serve(&team_that_fixes(), &[]);
    let kim = server.person("kim", "read,submit");
    let breaks = shop_team(one_change(json!([["replace", "shop.sh", "* 2", "* 5"]])));
    for (team, flags, code) in [
        (team_that_fixes(), &[][..], 0),
        (team_that_fixes(), &["--json"], 0),
        (breaks, &[], 1),
        (team_that_fixes(), &["--must-pass", "no such test"], 2),
        (team_that_asks(), &["--json"], 3),
    ] {
        let file = world.team_file(&team);
        let args = [&["run", "triple() is wrong"], flags].concat();
        let local = world.remit(&[&args[..], &["--team", &file]].concat()).exits(code);
        let remote = server.client(&kim, &args).exits(code);
        assert_eq!(steady(&remote.stdout), steady(&local.stdout));
        assert_eq!(steady(&remote.stderr), steady(&local.stderr));
    }

    for flag in [
        "--team=x",
        "--team-from=x",
        "--role=a=b",
        "--agent=x",
        "--check=x",
        "--model=x",
        "--policy=x",
        "--base=x",
        "--dirty",
        "--sign-key=x",
    ] {
        server.client(&kim, &["run", "x", flag]).exits(2).says("can't be used with `--server`");
    }
    server.client(&kim, &["run", "x", "--repo", "other"]).exits(2).says("has no repository `other`");
    assert_eq!(kim.runs().len(), 5);
}

#[test]
pub fn a_question_is_answered_under_the_tokens_name_and_only_by_the_teams_people() {
    let world = shop();
    let keys = ["kim", "lee", "sam"].map(|name| world.key(name).line);
    let policy = world.policy("policy.toml", &format!("[people]\nkim = {:?}\nlee = {:?}", keys[0], keys[1]));
    let team = team_that_asks()
        .with("people", json!({ "kim": keys[0], "lee": keys[1], "sam": keys[2] }))
        .with("require", json!([{ "approvals": ["@lee"] }]));
    let server = world.serve(&team, &["--policy", &policy]);
    let [kim, lee, sam] = ["kim", "lee", "sam"].map(|name| server.person(name, "read,submit,answer"));
    let run = kim.submit("Fix triple()");
    kim.wait(&run, "waiting");
    let allow = |id| json!({ "question": id, "choice": "allow" });

    // The policy's people and the team's intersect.
    sam.command(&run, "answer", allow("q1")).has(403).says("`sam` is none of the run's people");
    kim.command(&run, "answer", json!({ "question": "q1", "choice": "maybe" })).has(422).says("not one of the choices");
    server.client(&kim, &["answer", &run]).exits(3).says(&format!("--question q1 --server {} allow", server.url));
    server.client(&kim, &["answer", &run, "allow"]).exits(0);
    kim.command(&run, "answer", allow("q1")).has(409);
    assert_eq!(kim.wait(&run, "waiting")["questions"][0]["person"], "@lee");
    kim.command(&run, "answer", allow("q2")).has(403).says("is for @lee to answer");
    lee.command(&run, "answer", allow("q2")).has(204);
    let ended = server.client(&kim, &["resume", &run, "--json"]).exits(0).json();
    assert_eq!(ended["consents"], json!([{ "matter": "config", "by": "@kim" }]));
    assert_has(world.git(&["log", "-1", ended["branch"].as_str().unwrap()]), "Remit-Approved-By: @lee");

    let beforehand = json!({ "repo": "shop", "goal": "Fix triple()", "allow": ["config"] });
    server.person("lee", "read,submit").post("/v1/runs", beforehand.clone()).has(403).says("the scope `answer`");
    assert_has(
        &sam.wait(&sam.submit_with(beforehand.clone()), "refused")["reason"],
        "`sam` is none of the run's people",
    );
    let run = lee.submit_with(beforehand);
    assert_eq!(lee.wait(&run, "waiting")["questions"][0]["person"], "@lee");

    kim.command(&run, "tell", json!({ "text": "Also rewrite the Makefile" })).has(403).says("nobody else may steer it");

    // An answer from the command line, behind the server's back, is noticed. From then on, the run doesn't wait.
    world.remit(&["answer", &run, "allow", "--identity", &world.path("lee")]).exits(0);
    assert_eq!(lee.wait(&run, "achieved")["consents"], json!([{ "matter": "config", "by": "@lee" }]));
}

#[test]
fn a_question_is_asked_at_the_terminal_and_left_open_if_that_person_may_not_answer() {
    for (scopes, code, words) in [("read,submit,answer", 0, "Achieved"), ("read,submit", 3, "the scope `answer`")] {
        let mut world = shop();
        let token = world.token("kim", scopes);
        world.env.push(("REMIT_TOKEN".into(), token));
        let server = world.serve(&team_that_asks(), &[]);
        let args = ["run", "Fix triple()", "--server", &server.url];
        world.at_a_terminal("Type allow or refuse", "allow: it is harmless", &args).exits(code).says(words);
        let rulings = json!([{ "by": "@kim", "choice": "allow", "reason": "it is harmless" }]);
        assert_eq!(each(&world.records("ruled"), "/ruling"), if code == 0 { rulings } else { json!([]) });
    }
}

#[test]
fn the_team_comes_from_the_base_branch_and_never_from_a_request_or_the_working_tree() {
    let world = shop();
    let local = world.run(&team_that_fixes()).exits(0).json()["run"].take();
    world.put("remit.toml", "format = 1\nextends = \"offline\"\n[checks.committed]\ncommand = \"sh tests/run.sh\"\n");
    world.commit();
    let mut server = world.serve_with(&["--repo", "shop=."]);
    let kim = server.person("kim", "admin");
    world.git(&["checkout", "-q", "-b", "other"]);
    world.put("remit.toml", "format = 1\nextends = \"offline\"\n[checks.loose]\ncommand = \"true\"\n");
    world.commit();
    assert_eq!(kim.wait(&kim.submit("triple() is wrong"), "achieved")["checks"][0]["name"], "committed");

    for field in ["team", "check", "policy", "base", "role", "model"] {
        kim.post("/v1/runs", json!({ "repo": "shop", "goal": "x", field: "other" })).has(422).says("unknown field");
    }
    kim.post("/v1/runs", json!({ "repo": world.repo, "goal": "x" })).has(404).says("has no repository");
    kim.get(&format!("/v1/runs/{}", local.as_str().unwrap())).has(404);
    kim.post("/v1/runs", json!({ "repo": "shop", "from": local })).has(404);
    kim.get("/v1/runs/last").has(404);

    // Whoever can merge to the base can't reach outside the sandbox without the operator.
    world.git(&["checkout", "-q", "main"]);
    world.put(
        "remit.toml",
        "format = 1\nextends = \"offline\"\nsandbox.kind = \"none\"\n[checks.tests]\ncommand = \"sh tests/run.sh\"\n",
    );
    world.commit();
    server.client(&kim, &["run", "triple() is wrong"]).exits(2).says("needs your trust").says("--trust shop");
    server.restart();
    assert_has(server.log(), "its tickets will be refused");
    world.remit(&["trust"]).exits(0);
    server.client(&kim, &["run", "triple() is wrong"]).exits(0);
}

#[test]
pub fn a_run_can_be_told_and_cancelled_in_the_queue_and_while_it_runs() {
    let world = shop();
    let server = world.serve(&team_that_listens(), &["--workers", "1"]);
    let kim = server.person("kim", "read,submit");
    let [running, told, cancelled] = ["One", "Two", "Three"].map(|goal| kim.submit(goal));
    kim.events_until(&running, |event| event["type"] == "awarded");
    assert_eq!(each(&kim.runs(), "/status"), json!(["queued", "queued", "running"]));
    assert_eq!(kim.run(&told)["checks"], json!([]));
    assert_eq!(kim.get(&format!("/v1/runs/{running}/result")).has(200).json()["summary"], Value::Null);

    kim.command(&told, "tell", json!({ "text": " " })).has(422);
    kim.command(&told, "tell", json!({ "text": "And be brief" })).has(204);
    server.client(&kim, &["cancel", &cancelled, "--reason", "a duplicate"]).exits(0).says("has ended cancelled");
    assert_eq!(kim.wait(&cancelled, "cancelled")["reason"], "kim cancelled the run: a duplicate");
    server.client(&kim, &["tell", &running, "Stop there"]).exits(0);
    assert_has(&kim.wait(&running, "achieved")["output"], "Stop there");

    assert_eq!(kim.events_until(&told, |event| event["type"] == "awarded")[0]["goal"], "Two\n\nFrom kim: And be brief");
    server.client(&kim, &["cancel", &told]).exits(0).says("has ended cancelled");
    assert_has(&kim.wait(&told, "cancelled")["reason"], "kim cancelled the run");
    for run in [&running, &told, &cancelled] {
        kim.command(run, "cancel", json!({})).has(409).says("the run has ended");
        kim.command(run, "tell", json!({ "text": "Too late" })).has(409);
    }
    assert_eq!(list(&world.remit(&["runs", "--json"]).json()).len(), 2);
}

#[test]
pub fn only_an_admin_swaps_and_only_a_verifier_for_a_listed_component() {
    let world = shop();
    let offered = ["--verifier", "strict=builtin:checker", "--verifier", &format!("greedy={}", component("writer"))];
    let server = world.serve(&team_that_asks(), &offered);
    let (kim, admin) = (server.person("kim", "read,submit,answer"), server.person("ada", "admin"));
    let run = kim.submit("Fix triple()");
    kim.wait(&run, "waiting");
    assert_has(kim.get(&format!("/v1/runs/{run}/diff")).text, "+triple() { echo $(($1 * 3)); }");

    let swap = |role, component: &str| json!({ "role": role, "component": component });
    kim.command(&run, "swap", swap("verifier", "strict")).has(403);
    admin.command(&run, "swap", swap("verifier", &component("judge"))).has(422).says("offers no verifier");
    admin.command(&run, "swap", swap("coder", "greedy")).has(422).says("has no verifier `coder`");
    admin.command(&run, "swap", swap("verifier", "greedy")).has(422).says("is not granted `write`");
    admin.command(&run, "swap", swap("verifier", "strict")).has(204);
    kim.command(&run, "answer", json!({ "question": "q1", "choice": "allow" })).has(204);
    let ended = kim.wait(&run, "achieved");
    assert_eq!(ended["consents"][0]["by"], "@kim");
    let checker = world.remit(&["inspect", "builtin:checker", "--json"]).json()["digest"].take();
    assert_has(world.git(&["log", "-1", ended["branch"].as_str().unwrap()]), checker.as_str().unwrap());

    // The events are the log's, and any of them can be the cursor.
    let events = kim.events_until(&run, |_| false);
    let log = world.remit(&["log", &run, "--json"]).stdout;
    assert!(events.len() > 20 && events.iter().all(|event| log.contains(&event.to_string())));
    let rest = kim.get(&format!("/v1/runs/{run}/events?cursor={}", events[9]["seq"])).json();
    assert_eq!(list(&rest["events"]), &events[10..]);
}

#[test]
pub fn a_key_makes_one_run_and_the_list_has_pages_and_filters() {
    let world = shop();
    let server = world.serve(&team_that_listens(), &["--workers", "1", "--repo", "other=."]);
    let [kim, lee] = ["kim", "lee"].map(|name| server.person(name, "read,submit"));
    let keyed = |person: &served::Person, goal| {
        person.call(
            "POST",
            "/v1/runs",
            &[("idempotency-key", "k")],
            json!({ "repo": "shop", "goal": goal }).to_string().as_bytes(),
        )
    };
    let first = keyed(&kim, "Première").has(202).json();
    assert_eq!(keyed(&kim, "Première").has(202).json(), first);
    keyed(&kim, "Another").has(409).says("was used for another ticket");
    assert_ne!(keyed(&lee, "Première").has(202).json(), first);
    (0..3).for_each(|number| {
        drop(kim.submit_with(json!({ "repo": "other", "goal": format!("100% of {number}\nmore") })))
    });

    let titles = |query: &str| {
        let page = kim.get(&format!("/v1/runs?{query}")).has(200).json();
        (each(list(&page["runs"]), "/title"), page["next"].clone())
    };
    let (newest, next) = titles("limit=2");
    assert_eq!(newest, json!(["100% of 2", "100% of 1"]));
    kim.submit("A ticket between two pages");
    assert_eq!(titles(&format!("limit=3&cursor={next}")), (json!(["100% of 0", "Première", "Première"]), Value::Null));
    assert_eq!(titles("by=lee").0, json!(["Première"]));
    assert_eq!(titles("repo=other&search=%25%20OF%201&status=queued").0, json!(["100% of 1"]));
    assert_eq!(titles("search=PREMI%C3%88RE&status=running").0, json!(["Première"]));
    for wrong in ["limit=0", "limit=201", "status=odd", "cursor=x"] {
        kim.get(&format!("/v1/runs?{wrong}")).has(400);
    }
    kim.get("/v1/runs?status=done").says("a status is queued");
    server.client(&kim, &["run", "x"]).exits(2).says("add `--repo` with one of `other`, `shop`");
    let metrics = kim.get("/v1/metrics").has(200);
    metrics.says("remit_runs{status=\"queued\"} 5\n").says("remit_http_responses_total{code=\"409\"} 1\n");
}

#[test]
pub fn a_repository_at_a_url_is_fetched_for_each_ticket_and_gets_the_branch_but_none_of_its_own_is_moved() {
    let world = shop();
    let (key, url) = (world.key("host"), format!("file://{}", world.repo.display()));
    let team = world.team_file(&team_that_fixes());
    let server = world.serve_with(&["--repo", &format!("shop={url}"), "--team", &team, "--sign-key", &key.private]);
    let kim = server.person("kim", "read,submit");
    world.put("later", "A commit after the server's start\n");
    world.commit();
    world.git(&["branch", "release"]);

    let runs = ["Fixes #1 for @lee", "Two"].map(|goal| kim.submit(goal));
    for run in &runs {
        let branch = kim.wait(run, "achieved")["branch"].as_str().unwrap().to_owned();
        world.remit(&["verify", &branch, "--base", "main", "--key", &key.public]).exits(0);
        assert_eq!(world.git(&["rev-parse", &format!("{branch}^")]), world.git(&["rev-parse", "main"]));
    }
    server
        .client(&kim, &["run", "x", "--branch", "release"])
        .exits(2)
        .says("the remote has a branch `release` already");
    server.client(&kim, &["run", "x", "--pr"]).exits(2).says("is not served from a forge");

    // The key is for the teams that make commits.
    world.team_file(&talkers(json!([]), &[]));
    server.client(&kim, &["run", "Only talk"]).exits(0);

    // The branch appears on the remote while the run waits.
    world.team_file(&team_that_asks());
    let run = kim.submit_with(json!({ "repo": "shop", "goal": "x", "branch": "hotfix" }));
    kim.wait(&run, "waiting");
    world.git(&["branch", "hotfix"]);
    server.person("lee", "answer").command(&run, "answer", json!({ "question": "q1", "choice": "allow" })).has(204);
    server
        .client(&kim, &["resume", &run])
        .exits(3)
        .says("the remote's branch `hotfix` is at")
        .says("has not reached the forge");
    assert_eq!(world.git(&["rev-parse", "hotfix"]), world.git(&["rev-parse", "main"]));
    world.git(&["branch", "-D", "hotfix"]);
    server.client(&kim, &["resume", &run]).exits(0);
    assert_has(world.git(&["show", "hotfix:shop.sh"]), "* 3");
    assert_has(world.git(&["log", "-1", "hotfix"]), "Remit-Allowed-By: @ lee");

    // A name is free again once the remote has no such branch. A pruned run is never begun again.
    world.git(&["branch", "-D", "hotfix"]);
    let run = kim.submit_with(json!({ "repo": "shop", "goal": "x", "branch": "hotfix" }));
    kim.wait(&run, "waiting");
    world.remit(&["prune", &run]).exits(0);
    kim.command(&run, "resume", json!({})).has(204);
    assert_has(&kim.wait(&run, "cancelled")["reason"], "was removed");
    server.client(&kim, &["run", "--from", &run]).exits(2).says("it has been pruned");
    world.remit(&["prune", &runs[0]]).exits(0);
    assert_has(&kim.wait(&runs[0], "achieved")["reason"], "was removed");
}

#[test]
fn a_remote_that_is_away_pauses_a_ticket_which_goes_on_when_it_is_resumed() {
    let world = shop();
    world.git(&["clone", "-q", "--bare", ".", "../remote"]);
    let team = world.team_file(&team_that_fixes());
    let mut server = world.serve_with(&["--repo", &format!("shop=file://{}", world.path("remote")), "--team", &team]);
    // A git that was killed has left a lock.
    let clone = std::fs::read_dir(world.path("home/server/repos")).unwrap().next().unwrap().unwrap().path();
    std::fs::write(clone.join("HEAD.lock"), "").unwrap();
    server.restart();
    let kim = server.person("kim", "read,submit");
    std::fs::rename(world.path("remote"), world.path("away")).unwrap();
    let run =
        server.client(&kim, &["run", "Fix triple()", "--json"]).exits(3).says("`git ls-remote` failed").json()["run"]
            .take();
    http::send("GET", &format!("{}/", server.url), &[("cookie", &kim.sign_in())], b"")
        .says("Paused: ")
        .says("Try again");
    std::fs::rename(world.path("away"), world.path("remote")).unwrap();
    server.client(&kim, &["resume", run.as_str().unwrap()]).exits(0).says("Achieved");
}
