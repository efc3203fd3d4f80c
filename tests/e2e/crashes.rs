//! Guarantee 8: real kills, full disks and damaged journals.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use rustix::process::Signal;

use crate::harness::model::*;
use crate::harness::wire::WIRES;
use crate::harness::*;

fn run_dir(world: &World) -> Option<PathBuf> {
    Some(std::fs::read_dir(world.path("home/runs")).ok()?.next()?.ok()?.path())
}

/// `REMIT_KILLS` says at how many points; `make test-kills` tries 200.
#[test]
fn a_killed_host_loses_and_repeats_nothing_that_the_journal_holds() {
    let kills: u64 = std::env::var("REMIT_KILLS").map_or(3, |count| count.parse().unwrap());
    let begin = |wire| {
        let (world, model) = (shop().with_key(), Model::start(wire, ticket));
        let host = model.start_run(&world, &[]);
        until("the run begins", || run_dir(&world).is_some_and(|dir| dir.join("anchor").exists()));
        (world, model, host, Instant::now())
    };
    let (unbroken, _, host, began) = begin(WIRES[0]);
    Out::from(host).exits(0);
    let (span, tree) =
        (began.elapsed(), |world: &World| world.git(&["rev-parse", &format!("{}^{{tree}}", world.branches()[0])]));

    let (mut landed_on, mut random) = (BTreeMap::<String, u64>::new(), fastrand::Rng::with_seed(8));
    while landed_on.values().sum::<u64>() < kills {
        let (world, model, host, _) = begin(WIRES[random.usize(..3)]);
        std::thread::sleep(span.mul_f64(random.f64()));
        signal(&host, Signal::KILL);
        if Out::from(host).code == 0 {
            continue;
        }
        let recorded = world.records("call").iter().filter(|call| call["name"] == "model.send").count();
        let ended = world.records("ended");
        let open = world
            .records("opened")
            .iter()
            .rfind(|task| ended.iter().all(|end| end["task"] != task["task"]))
            .map(|task| task["job"].to_string());
        *landed_on.entry(open.unwrap_or("no task".into())).or_default() += 1;
        let killed_at = Instant::now();

        world.remit(&["resume", "last"]).exits(0);
        let paid_since = model.log.lock().unwrap().iter().filter(|exchange| exchange.at > killed_at).count();
        assert_eq!((recorded + paid_since, world.records("landed").len(), world.failures().len()), (8, 1, 0));
        assert_eq!((tree(&world), world.git(&["rev-list", "--count", "--all"])), (tree(&unbroken), "2".into()));
        assert_eq!(std::fs::read_dir(world.path("tmp")).unwrap().count(), 0, "the killed host's copies are left");

        let state = || (world.remit(&["log", "last", "--json"]).stdout, world.git(&["for-each-ref"]));
        let before = state();
        world.remit(&["resume", "last"]).exits(0);
        assert_eq!(state(), before);
    }
    println!("{kills} kills, by the job under way: {landed_on:?}");
}

#[test]
fn a_resumed_agent_sees_the_same_clock_and_the_same_random_numbers() {
    let world = World::new(&[]);
    let script = json!([
        ["let", "time", ["clock"]],
        ["let", "dice", ["random"]],
        ["progress", ["$time", "$dice"]],
        ["receive", 1000],
        ["return", ["$time", "$dice"]]
    ]);
    let host = world.start_team(&talkers(script, &[]), &[]);
    until("it waits", || !world.records("progress").is_empty());
    signal(&host, Signal::INT);
    drop(Out::from(host));
    let output = world.remit(&["resume", "last", "--json"]).exits(0).json()["output"].to_string();
    assert_eq!(each(&world.records("progress"), "/note"), json!([output]));
}

#[test]
fn a_run_that_is_killed_before_its_first_anchor_can_be_killed_again() {
    let world = World::new(&[]);
    let kill = |host: std::process::Child| {
        signal(&host, Signal::KILL);
        drop(Out::from(host));
    };
    let host = world.start_team(&talkers(json!([["progress", "here"], ["sleep", 100_000]]), &[]), &[]);
    until("it waits", || !world.records("progress").is_empty());
    kill(host);
    // This is all that there is just after the header is written.
    let dir = run_dir(&world).unwrap();
    let journal = rusqlite::Connection::open(dir.join("journal.db")).unwrap();
    journal.execute_batch("DELETE FROM records WHERE seq > 1").unwrap();
    std::fs::remove_file(dir.join("anchor")).unwrap();

    let host = world.start(&["resume", "last"]);
    let has_progress = r#"SELECT 1 FROM records WHERE body LIKE '%"type":"progress"%'"#;
    until("it waits again", || journal.query_row(has_progress, [], |_| Ok(())).is_ok());
    kill(host);
    world.remit(&["log", "last"]).exits(0).says("here");
}

#[test]
fn a_full_disk_stops_the_run_with_its_cause_and_loses_nothing() {
    let world = World::new(&[]);
    let team = world
        .team_file(&talkers(json!([["each", 1500, [["broadcast", "note", "x".repeat(1000)]]], ["return", {}]]), &[]));
    world.remit(&["audit", "--team", &team]).exits(0);
    // A limit on the size of files fails a write as a full disk does.
    let cramped = format!("trap '' XFSZ; ulimit -f 2000; exec {REMIT} run x --team {team} 2>&1");
    let output = world.program("sh").args(["-c", &cramped]).output().unwrap();
    assert_has(String::from_utf8_lossy(&output.stdout), "the journal can't be written");
    assert_eq!(output.status.code(), Some(1));
    world.remit(&["resume", "last"]).exits(0);
    assert_eq!(world.records("sent").len(), 1500);
}

/// Runs `check` on the journal as `sql` leaves it, and then puts the run back.
fn tampered(world: &World, sql: &str, check: impl FnOnce(&PathBuf)) {
    let dir = run_dir(world).unwrap();
    let kept = ["journal.db", "anchor"].map(|name| (dir.join(name), std::fs::read(dir.join(name)).unwrap()));
    rusqlite::Connection::open(dir.join("journal.db")).unwrap().execute_batch(sql).unwrap();
    check(&dir);
    kept.iter().for_each(|(path, bytes)| std::fs::write(path, bytes).unwrap());
}

#[test]
fn changing_or_removing_any_record_is_detected() {
    let world = shop();
    world
        .run(&shop_team(one_change(json!([
            ["read", "shop.sh"],
            fix_shop(),
            ["write", "big", "x".repeat(2000)],
            ["read", "big"]
        ]))))
        .exits(0);
    let records = world.remit(&["replay", "last", "--json"]).exits(0).json()["records"].as_u64().unwrap();
    let edits = (1..=records).map(|seq| match seq % 3 {
        0 => format!("DELETE FROM records WHERE seq = {seq}"),
        1 => format!("UPDATE records SET body = body || ' ' WHERE seq = {seq}"),
        _ => format!("UPDATE records SET at = at + 1 WHERE seq = {seq}"),
    });
    for sql in edits.chain([
        format!("DELETE FROM records WHERE seq >= {records}"),
        "UPDATE large SET body = replace(body, 'x', 'y')".into(),
    ]) {
        tampered(&world, &sql, |_| drop(world.remit(&["replay", "last"]).exits(1).says("is damaged")));
    }
    tampered(&world, "", |dir| {
        std::fs::remove_file(dir.join("anchor")).unwrap();
        world.remit(&["log", "last"]).exits(2).says("its anchor is missing");
        std::fs::write(dir.join("journal.db"), "not a database, not at all").unwrap();
        world.remit(&["resume", "last"]).exits(2).says("is damaged").says("nothing was changed");
        world.remit(&["runs"]).exits(0).says("unreadable");
    });
}

/// Makes the chain and the anchor fit the records again, as a forger would.
fn forge_chain(dir: &std::path::Path) {
    use sha2::{Digest, Sha256};
    let database = rusqlite::Connection::open(dir.join("journal.db")).unwrap();
    let mut select = database.prepare("SELECT at, kind, body, value FROM records ORDER BY seq").unwrap();
    let rows: Vec<(i64, u8, String, Option<Vec<u8>>)> =
        select.query_map([], |row| row.try_into()).unwrap().map(Result::unwrap).collect();
    let mut hash = vec![0; 32];
    for (seq, (at, kind, body, value)) in (1..).zip(&rows) {
        let parts = [&hash[..], &at.to_le_bytes(), &[*kind], body.as_bytes(), value.as_deref().unwrap_or_default()];
        hash = parts
            .iter()
            .fold(Sha256::new(), |hasher, part| {
                hasher.chain_update((part.len() as u64).to_le_bytes()).chain_update(part)
            })
            .finalize()
            .to_vec();
        database.execute("UPDATE records SET hash = ? WHERE seq = ?", (&hash, seq)).unwrap();
    }
    std::fs::write(
        dir.join("anchor"),
        json!({ "seq": rows.len(), "hash": format!("sha256:{}", hex::encode(hash)) }).to_string(),
    )
    .unwrap();
}

#[test]
fn a_forged_chain_meets_the_anchor_in_the_branch_and_then_the_replay() {
    let world = shop();
    world
        .run(&shop_team(one_change(json!([
            ["let", "file", ["read", "tests/double.t"]],
            ["write", "copy", "$file.text"],
            fix_shop()
        ]))))
        .exits(0);
    world.remit(&["replay", "last"]).exits(0).says("in its branch");
    let forgery = "UPDATE records SET body = replace(body, 'double 2', 'double 3') WHERE kind = unicode('c')";
    tampered(&world, forgery, |dir| {
        forge_chain(dir);
        world.remit(&["replay", "last"]).exits(1).says("are not those that were anchored");
        world.git(&["branch", "-D", &world.branches()[0]]);
        world
            .remit(&["replay", "last"])
            .exits(1)
            .says("t2.1 (`coder`)")
            .says("diverged from its record: call 2 was `write.write-file`");
    });
    tampered(
        &world,
        "UPDATE records SET body = replace(body, '\"role\":\"verifier\"', '\"role\":\"coder\"') WHERE kind = unicode('n')",
        |dir| {
            forge_chain(dir);
            world.remit(&["replay", "last"]).exits(1).says("the ledger now gives");
        },
    );
}

#[test]
fn an_agent_that_diverges_on_resume_fails_that_attempt_alone() {
    let world = World::new(&[("a", "one")]);
    let script = json!([
        ["let", "file", ["read", "a"]],
        ["progress", "$file.text"],
        ["if", "$brief.context.attempts", [], [["escalate", "escalation", "Well?"]]]
    ]);
    world
        .run(
            &talkers(json!([["order", { "job": "work" }]]), &[("worker", puppet("reader", "work", script))])
                .with("jobs.work.attempts", 2),
        )
        .exits(3);
    let dir = run_dir(&world).unwrap();
    rusqlite::Connection::open(dir.join("journal.db"))
        .unwrap()
        .execute_batch("UPDATE records SET body = replace(body, 'one', 'two') WHERE body LIKE '%read-file%'")
        .unwrap();
    forge_chain(&dir);
    assert_eq!(world.answer("fine").seen()[0]["detail"]["attempts"], 2);
    assert_has(&world.failures()[0], "diverged from its record");
    world.remit(&["prune", "last"]).exits(0);
}

#[test]
fn a_home_is_private_shared_safely_and_refused_if_it_is_newer() {
    let world = shop();
    let hosts: Vec<_> = (0..4).map(|_| world.start(&["run", "triple()", "--check", "sh tests/run.sh"])).collect();
    hosts.into_iter().for_each(|host| drop(Out::from(host).exits(0)));
    assert_eq!(world.branches().len(), 4);
    assert_eq!(
        succeed(world.program("find").args([
            &world.path("home"),
            "-maxdepth",
            "3",
            "-perm",
            "/077",
            "!",
            "-name",
            "git"
        ])),
        ""
    );

    tampered(&world, "PRAGMA user_version = 3", |dir| {
        drop(world.remit(&["log", dir.file_name().unwrap().to_str().unwrap()]).exits(2).says("upgrade Remit"))
    });
    world.save("home/format", "2\n");
    world.remit(&["runs"]).exits(2).says("is in format 2").says("upgrade Remit");
    world.save("home/format", "1\n");
}

#[test]
fn prune_removes_old_ended_runs_and_what_only_they_used() {
    let world = shop();
    world.run(&shop_team(one_change(json!([fix_shop()])))).exits(0);
    world.run(&talkers(json!([["escalate", "escalation", "Well?"]]), &[])).exits(3);
    succeed(world.program("find").args([
        &world.path("home/components"),
        "-type",
        "f",
        "-exec",
        "touch",
        "-d",
        "2 days ago",
        "{}",
        "+",
    ]));
    world.remit(&["prune", "--older-than", "1d"]).exits(0).says("Removed 0 runs, 0 unused files");
    std::thread::sleep(Duration::from_millis(2));
    world.remit(&["prune", "--older-than", "1ms", "--dry-run"]).exits(0).says("Would remove");
    world.remit(&["prune", "--older-than", "1ms"]).exits(0).says("Removed 1 run, 3 unused files");
    world.answer("go on").exits(0);
    assert_has(world.landed("shop.sh"), "* 3");
}

#[test]
fn prune_keeps_every_component_and_says_so_while_a_run_is_unreadable() {
    let world = shop();
    let result = world.run(&shop_team(one_change(json!([fix_shop()])))).exits(0).json();
    world.save(&format!("home/runs/{}/journal.db", result["run"].as_str().unwrap()), "not a journal");
    world.remit(&["prune"]).exits(0).says("no stored component is removed").says("0 unused files");
    world.remit(&["prune", result["run"].as_str().unwrap()]).exits(0).says("Removed 1 run");
}

#[test]
fn no_key_in_a_roles_json_makes_the_journal_unreadable() {
    let (world, key) = (shop(), "$serde_json::private::RawValue");
    let odd = json!({ "script": { key: json!({ "a": 1, key: 5 }).to_string() } });
    let script = json!([["check-output", odd], ["escalate", "escalation", "Go on?", ["yes"]], ["return", odd]]);
    world.run(&talkers(script, &[])).exits(3);
    assert_eq!(world.answer("yes").exits(0).json()["output"], odd);
}

fn rewrite(world: &World, kind: char, old: &str, new: &str) {
    let dir = run_dir(world).unwrap();
    let sql = "UPDATE records SET body = replace(body, ?1, ?2) WHERE kind = unicode(?3) AND instr(body, ?1)";
    let database = rusqlite::Connection::open(dir.join("journal.db")).unwrap();
    assert_ne!(database.execute(sql, (old, new, kind.to_string())).unwrap(), 0, "no record has {old:?}");
    forge_chain(&dir);
}

#[test]
fn a_run_stored_with_other_wording_replays_and_resumes() {
    let world = World::new(&[]);
    let script = json!([
        ["progress", "$brief.context.attempts"],
        ["check-output", 1],
        ["if", "$brief.context.attempts", [["escalate", "escalation", "Go on?"], ["return", {}]], [["return", 1]]]
    ]);
    let job = json!({ "attempts": 2, "returns": { "type": "object" } });
    world.run(&talkers(script, &[]).with("jobs.lead", job)).exits(3);
    // As another release might have put it, in all but what the role itself said.
    let told = world.records("brief")[1]["context"]["attempts"][0]["failure"].clone();
    assert_has(&told, "has the wrong shape");
    assert_eq!(told, world.failures()[0]);
    rewrite(&world, 'c', "has the wrong shape", "is misshapen");
    rewrite(&world, 'n', "\"reason\":\"the output has the wrong shape", "\"reason\":\"the output is misshapen");
    world.remit(&["replay", "last"]).exits(0);
    world.answer("yes").exits(0);
    assert_eq!(world.failures().len(), 1);

    // The brief is the journal's, and is not made anew.
    rewrite(&world, 'b', "has the wrong shape", "is misshapen");
    world.remit(&["replay", "last"]).exits(1).says("call 1 was `task.progress`");
    world.remit(&["prune", "last"]).exits(0);
}

#[test]
fn a_role_cannot_opt_out_of_replay_by_quoting_the_host() {
    let world = World::new(&[]);
    world.run(&talkers(json!([["fail", "it was quiet for 1m, honestly"]]), &[])).exits(1);
    rewrite(&world, 'e', "honestly", "truly");
    world.remit(&["replay", "last"]).exits(1).says("honestly");
    world.remit(&["prune", "last"]).exits(0);
}

#[test]
fn a_header_holds_its_rules_and_every_default_and_newer_rules_are_refused() {
    let world = shop();
    world.run(&shop_team(json!([["escalate", "escalation", "Go on?"]]))).exits(3);
    let database = rusqlite::Connection::open(run_dir(&world).unwrap().join("journal.db")).unwrap();
    let first: String = database.query_row("SELECT body FROM records WHERE seq = 1", [], |row| row.get(0)).unwrap();
    let header = &serde_json::from_str::<Value>(&first).unwrap()["header"];
    let team = &header["team"];
    assert_eq!(
        json!([
            header["rules"],
            team["checks"]["tests"]["retries"],
            team["jobs"]["code"]["quiet"],
            team["limits"]["depth"]
        ]),
        json!([5, 15, "1m", 8])
    );
    assert!(list(&team["freeze"]).contains(&json!("pom.xml")) && list(&team["protect"]).contains(&json!("tests")));
    rewrite(&world, 'h', "\"rules\":5", "\"rules\":99");
    world.remit(&["resume", "last"]).exits(2).says("rules version 99").says("upgrade Remit");
    world.remit(&["prune", "last"]).exits(0);
}
