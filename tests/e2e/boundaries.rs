//! Guarantees 1, 2, 3 and 5: what a role can't do, however hard it tries.

use crate::harness::*;

#[test]
fn a_role_that_imports_more_than_its_grant_is_refused_before_any_code_runs() {
    let world = shop();
    for (role, puppet, tool, line) in
        [("researcher", "writer", "write", "write = {"), ("coder", "judge", "verdict", "verdict = true")]
    {
        let swap = format!("{role}={}", component(puppet));
        let refused = world.remit(&["run", "x", "--check", "touch ran", "--role", &swap]).exits(2);
        refused
            .says(&format!("the role `{role}` is not granted"))
            .says(&format!("`{tool}`"))
            .says(line)
            .says(&format!("[roles.{role}.tools]"));
    }
    assert_eq!(world.remit(&["runs", "--json"]).json(), json!([]));
}

#[test]
fn a_writer_can_hold_no_tool_that_judges() {
    let world = shop();
    for tool in ["eval", "verdict", "deploy"] {
        let team = shop_team(json!([])).with(&format!("roles.coder.tools.{tool}"), true);
        world.run(&team).exits(2).says(&format!("holds both `write` and `{tool}`")).says("team.toml:");
    }
}

#[test]
fn an_empty_tool_table_is_no_tools_and_a_misspelt_key_is_an_error() {
    let world = shop();
    world
        .run(&shop_team(json!([])).with("roles.coder.tools", json!({})))
        .exits(2)
        .says("is not granted `read`, `write`");
    world
        .run(&shop_team(json!([])).with("roles.coder.tools.wirte", true))
        .exits(2)
        .says("did you mean `write`?")
        .says("wirte = true");
    world
        .run(&shop_team(json!([])).with("roles.coder.tools.read", json!({ "denny": [".env"] })))
        .exits(2)
        .says("did you mean `deny`?");
    let built_in = |key: &str, value: Value| {
        json!({ "format": 1, "extends": "offline" }).with(&format!("roles.coder.config.{key}"), value)
    };
    world.run(&built_in("max_edits", json!(9))).exits(2).says("did you mean `max-edits`?").says("max_edits = 9");
    world.run(&built_in("max-edits", json!("9"))).exits(2).says("give a whole number");
}

#[test]
fn a_grant_is_the_same_after_a_retry_a_reassignment_and_a_resume() {
    let world = World::new(&[(".env", "KEY=1")]);
    let prying = json!([
        ["read", ".env"],
        [
            "if",
            "$brief.context.attempts.1",
            [["escalate", "escalation", "Go on?", ["yes"]], ["read", ".env"]],
            [["panic", "again"]]
        ]
    ]);
    let role = |cost: f64| {
        puppet("reader", "pry", prying.clone())
            .with("tools.read", json!({ "deny": [".env"] }))
            .with("config.cost", cost)
    };
    let team = talkers(json!([["order", { "job": "pry" }]]), &[("first", role(1.0)), ("second", role(2.0))])
        .with("jobs.pry.attempts", 2);
    world.run(&team).exits(3);
    world.answer("yes").exits(0);
    assert_eq!(each(&world.records("awarded"), "/role"), json!(["lead", "first", "first", "second"]));
    assert_eq!(each(&world.calls("t2", "read.read-file"), "/code"), json!(["denied", "denied", "denied", "denied"]));
}

#[test]
fn wasi_opens_nothing() {
    let mut world = World::new(&[("a.txt", "text")]);
    world.env.push(("CANARY".into(), "1".into()));
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let (inside, made) = (world.repo.join("a.txt"), world.path("made"));
    let script = json!([
        ["open", "a.txt"],
        ["open", inside],
        ["create", made],
        ["list-dir", "/"],
        ["list-dir", "."],
        ["connect", listener.local_addr().unwrap()],
        ["environment"]
    ]);
    assert_eq!(
        world.run(&team(&[("nosy", puppet("bare", "pry", script))])).seen(),
        json!([null, null, null, null, null, null, []])
    );
    assert!(listener.accept().is_err() && !std::path::Path::new(&made).exists());
}

#[test]
fn delegating_gives_no_tool_that_the_grant_withholds() {
    let world = shop();
    let researcher = puppet("talker", "research", json!([["assign", { "job": "code", "script": [fix_shop()] }]]))
        .with("tools.delegate", json!(["research"]));
    let team = shop_team(json!([["order", { "job": "research" }]]))
        .with("roles.researcher", researcher)
        .with("jobs.research", json!({}));
    world.run(&team).exits(1);
    assert_has(&world.calls("t2", "delegate.assign")[0], "may not order the job `code`");
    assert!(world.records("drafted").is_empty());
}

#[test]
fn a_verifier_cannot_approve_a_change_that_it_ordered() {
    let world = shop();
    let script = json!([["order", { "job": "code", "script": [fix_shop()] }], ["approve"], ["order", { "job": "review", "subject": "t2", "script": [["approve"]] }], ["land", "t2"]]);
    let team = shop_team(json!([])).with("start", "review").with("roles.verifier", puppet("meddler", "review", script));
    world.run(&team).exits(1);
    assert_has(&world.calls("t1", "verdict.approve")[0], "no subject");
    assert_has(&world.records("declined")[0], "nobody approves work that they did or ordered");
    assert_eq!(world.records("refused")[0]["refused"]["check"], "approval");
    assert!(world.branches().is_empty());
}

#[test]
fn a_verifier_must_be_able_to_read_all_that_it_approves() {
    let world = shop();
    world
        .run(
            &shop_team(one_change(json!([fix_shop()])))
                .with("roles.verifier.tools.read", json!({ "deny": ["shop.sh"] })),
        )
        .exits(1);
    assert_has(&world.records("declined")[0], "may not read `shop.sh`");
}

#[test]
fn a_lead_that_cannot_write_can_hire_a_coder() {
    let world = shop();
    world.run(&shop_team(one_change(json!([fix_shop()])))).exits(0);
    assert_has(world.landed("shop.sh"), "* 3");
}

#[test]
fn no_path_leads_out_of_a_grant() {
    let world = World::folder(&[(".env", "CANARY"), ("src/a", "a"), ("src-old/x", "CANARY"), ("src/keys/k", "CANARY")]);
    world.link("src/out", "../../outside");
    world.link("src/absolute", "/etc/hostname");
    world.link("src/env", "../.env");
    world.link("src/folder", "keys");
    world.link("src/loop", "loop");
    world.link("src/fine", "a");
    world.git(&["init", "-q"]);
    world.commit();
    let paths = [
        "src/../.env",
        "/etc/hostname",
        ".git/config",
        ".GIT/config",
        "src-old/x",
        "src/out",
        "src/absolute",
        "src/env",
        "src/folder/k",
        "src/KEYS/k",
        "src/loop",
        "src\\a",
        "src/a/",
    ];
    let script = json!([
        [
            "each",
            paths,
            [["read", "$it"], ["write", "$it", "x"], ["replace", "$it", "CANARY", "x"], ["rename", "src/a", "${it}/b"]]
        ],
        ["read", "src/fine"],
        ["list", ""],
        ["search", "CANARY"],
        ["fail", "done"]
    ]);
    let sight = json!({ "paths": ["src/**"], "deny": ["keys"] });
    let role =
        puppet("writer", "code", script).with("tools.read", sight).with("tools.write", json!({ "paths": ["src/**"] }));
    world.run(&team(&[("coder", role)]).with("checks.tests.command", "true")).exits(1);
    let reads = world.calls("t1", "read.read-file");
    for name in ["read.read-file", "write.write-file", "write.replace", "write.rename"] {
        assert_eq!(
            each(&world.calls("t1", name)[..paths.len()], "/code"),
            json!(vec!["denied"; paths.len()]),
            "{name}"
        );
    }
    assert_eq!(reads[paths.len()]["bytes"]["text"], "a");
    let log = world.remit(&["log", "last", "--json"]).stdout;
    assert!(
        !world.calls("t1", "read.list-files")[0].to_string().contains("keys") && !log.contains("\"text\":\"CANARY")
    );
    assert_eq!(world.calls("t1", "read.search")[0]["hits"], json!([]));
}

#[test]
fn a_denied_file_is_absent_from_evidence_the_sandbox_and_acceptance() {
    let world = shop();
    world.put(".env", "CANARY-VALUE\n");
    world.commit();
    let coder = json!([
        ["open-evidence", "$brief.context.after.0.output.seen.0.uri"],
        fix_shop(),
        ["write", "tests/spy.t", "cat .env; ls -a; git cat-file --batch --batch-all-objects | grep -a CANAR.; true"],
        ["exec", "dev-tests"]
    ]);
    let script = json!([
        ["assign", { "job": "research" }], ["order", { "job": "code", "after": ["t2"], "script": [["open-evidence", "$brief.input.none"], ["fail", "x"]] }],
        ["order", { "job": "code", "after": ["t2"], "script": coder }], ["order", { "job": "review", "subject": "t4", "script": [["run-checks"], ["approve"]] }], ["land", "t4"]
    ]);
    let researcher = puppet(
        "reader",
        "research",
        json!([["let", "env", ["read", ".env"]], ["return", { "seen": [{ "uri": "$env.uri" }] }]]),
    );
    let team = shop_team(script)
        .with("roles.researcher", researcher)
        .with("jobs.research", json!({}))
        .with("roles.coder.tools.read", json!({ "deny": [".env"] }));
    world.run(&team).exits(0);
    assert_has(&world.calls("t4", "read.open")[0], "may not read the source of `.env:1`");
    for printed in
        [&world.calls("t4", "exec.exec")[0]["text"], &world.calls("t5", "eval.run-checks")[0][0]["output"]["text"]]
    {
        assert_has(printed, "shop.sh");
        assert!(!printed.to_string().contains("CANARY"), "{printed}");
    }
    assert_eq!(world.landed(".env"), "CANARY-VALUE");
}

#[test]
fn an_edit_changes_only_what_it_names() {
    use std::os::unix::fs::PermissionsExt;
    let world = shop();
    let files: [(&str, &[u8], &[u8]); 4] = [
        ("mixed", b"a\r\nb\nc", b"a\r\nb\nd"),
        ("latin 1.txt", b"caf\xe9\tc", b"caf\xe9\td"),
        ("bom/\u{e9}.txt", b"\xef\xbb\xbfc\r\n", b"\xef\xbb\xbfd\r\n"),
        ("tool", b"#!/bin/sh\nc", b"#!/bin/sh\nd"),
    ];
    files.iter().for_each(|(path, before, _)| world.put(path, before));
    world.put("dos", "one\r\ntwo\r\n");
    std::fs::set_permissions(world.repo.join("tool"), PermissionsExt::from_mode(0o755)).unwrap();
    world.link("shortcut", "mixed");
    world.commit();
    world.git(&["update-index", "--add", "--cacheinfo", &format!("160000,{},vendored", "1".repeat(40))]);
    world.git(&["commit", "-qm", "Add a submodule"]);
    let edits = json!([
        fix_shop(),
        ["replace", "shortcut", "c", "d"],
        ["replace", "latin 1.txt", "\tc", "\td"],
        ["replace", "bom/é.txt", "c", "d"],
        ["replace", "tool", "c", "d"],
        ["replace", "dos", "one\ntwo", "1\n2"]
    ]);
    world.run(&shop_team(one_change(edits))).exits(0);
    let branch = &world.branches()[0];
    for (path, _, after) in files.into_iter().chain([("dos", &b""[..], &b"1\r\n2\r\n"[..])]) {
        assert_eq!(
            world.program("git").args(["show", &format!("{branch}:{path}")]).output().unwrap().stdout,
            after,
            "{path}"
        );
    }
    let modes = |name: &str| world.git(&["ls-tree", "-r", "--format=%(objectmode) %(path)", name]);
    assert_eq!(modes(branch), modes("main"));
    assert_has(modes(branch), "160000 vendored");
}

#[test]
fn a_replacement_that_matches_twice_or_never_says_where() {
    let world = shop();
    world
        .run(&shop_team(one_change(json!([
            ["replace", "shop.sh", "echo", "x"],
            ["replace", "shop.sh", "absent", "x"]
        ]))))
        .exits(1);
    let refusals = world.calls("t2", "write.replace");
    assert_has(&refusals[0], "at lines 1, 6");
    assert_eq!(refusals[1]["code"], "not-found");
}

#[test]
fn a_task_writes_only_inside_its_own_paths_and_its_creditors() {
    let world = shop();
    let script = json!([["order", { "job": "code", "paths": ["docs/**"], "script": [fix_shop(), ["write", "docs/a.md", "a"]] }]]);
    world.run(&shop_team(script)).exits(1);
    assert_has(&world.calls("t2", "write.replace")[0], "outside this task's paths");
    assert_eq!(world.records("drafted")[0]["change"]["paths"], json!(["docs/a.md"]));
}

#[test]
fn reading_everything_is_no_leave_to_write_it_and_no_grant_opens_gits_folder() {
    let world = shop();
    world.link("docs/shop", "../shop.sh");
    world.commit();
    let script = json!([
        [
            "each",
            ["shop.sh", "docs/shop", "docs/.git/config", "docs/.GIT/config", "docs/git~1/config"],
            [["write", "$it", "x"]]
        ],
        ["remove", "shop.sh"],
        ["rename", "shop.sh", "docs/a"],
        ["fail", "done"]
    ]);
    let coder = puppet("writer", "code", script).with("tools.write", json!({ "paths": ["docs/**"] }));
    world.run(&team(&[("coder", coder)]).with("checks.tests.command", "true")).exits(1);
    let calls = ["write.write-file", "write.remove", "write.rename"].map(|name| world.calls("t1", name)).concat();
    assert_eq!(each(&calls, "/code"), json!(vec!["denied"; 7]));
}

#[test]
fn a_revision_cannot_land_what_its_new_author_may_not_write() {
    let world = shop();
    let edits = json!([["if", "$brief.context.revision", [["write", "docs/a.md", "a"]], [fix_shop()]]]);
    let script = json!([["order", { "job": "code", "script": edits }], ["revise", "t2"], ["order", { "job": "review", "subject": "t3" }], ["land", "t3"]]);
    let scribe =
        puppet("writer", "code", json!([])).with("tools.write", json!({ "paths": ["docs/**"] })).with("config.cost", 9);
    let only_once = json!([["if", "$brief.context.revision", [["fail", "no revisions"]]]]).to_string();
    world.run(&shop_team(script).with("roles.scribe", scribe).with("roles.coder.config.bid", only_once)).exits(1);
    assert_has(&world.records("refused")[0], "it changes `shop.sh`, outside the paths of its task or its author");
}

#[test]
fn a_role_runs_only_the_commands_in_its_grant() {
    let world = shop();
    let coder = puppet("writer", "code", json!([["exec", "mine"], ["exec", "theirs"], ["fail", "done"]]))
        .with("tools.exec", json!(["mine"]));
    let commands = json!({ "mine": { "command": "true" }, "theirs": { "command": "true" } });
    world.run(&team(&[("coder", coder)]).with("checks.tests.command", "true").with("commands", commands)).exits(1);
    let calls = world.calls("t1", "exec.exec");
    assert_eq!(calls[0]["exit_code"], 0);
    assert_has(&calls[1], "`theirs` is not in the `exec` grant under [roles.coder.tools], which has `mine`");
}

#[test]
fn the_work_tree_the_index_and_other_branches_stay_as_they_are() {
    let world = shop();
    world.git(&["branch", "other"]);
    world.put("staged", "1");
    world.git(&["add", "staged"]);
    world.put("tests/double.t", "edited, and not committed");
    for hook in ["reference-transaction", "post-commit", "pre-commit", "post-checkout"] {
        world.put(&format!(".git/hooks/{hook}"), format!("#!/bin/sh\ntouch {}\n", world.path("hooked")));
        succeed(world.program("chmod").args(["+x", &format!(".git/hooks/{hook}")]));
    }
    let state = || {
        succeed(
            world
                .program("sh")
                .args(["-c", "find . -type f ! -path './.git/objects/*' ! -path '*/remit/*' | sort | xargs sha256sum"]),
        )
    };
    let before = state();
    world.run(&shop_team(one_change(json!([fix_shop()])))).exits(0).says("without your uncommitted edits");
    assert_eq!(state(), before);
    assert!(!std::path::Path::new(&world.path("hooked")).exists());
    world.git(&["fsck", "--strict"]);
}

#[test]
fn no_filter_or_merge_driver_of_the_repositorys_runs() {
    let world = shop();
    world.put(".gitattributes", "*.sh filter=own merge=own diff=own\n");
    world.commit();
    let marker = world.path("ran");
    for key in ["filter.own.clean", "filter.own.smudge", "merge.own.driver", "diff.own.textconv", "core.fsmonitor"] {
        world.git(&["config", key, &format!("touch {marker}; cat")]);
    }
    world.put("tests/run.sh", format!("# This edit is not committed.\n{RUNNER}"));
    // Both coders start from the base, so their edits to one file have to be merged.
    let coder = |edit: Value| json!({ "job": "code", "script": [edit] });
    let lead = json!([["shepherd", [coder(fix_shop()), coder(json!(["replace", "shop.sh", "* 2", "+ $1"]))]]]);
    world.run_with(&shop_team(lead), &["--dirty"]).exits(0);
    world.remit(&["diff", "last"]).exits(0).says("+ $1").says("* 3");
    assert!(!std::path::Path::new(&marker).exists());
    world.git(&["hash-object", "shop.sh"]);
    assert!(std::path::Path::new(&marker).exists(), "git itself doesn't run the filter either");
}

#[test]
fn no_memory_passes_from_a_bid_to_the_work_or_from_one_task_to_the_next() {
    let bid = json!([["let", "found", ["mark-memory"]], ["if", "$found", [["fail", "a mark was there"]], []]]);
    let worker = puppet("bare", "work", json!([["mark-memory"], ["mark-memory"]])).with("config.bid", bid.to_string());
    let script = json!([["each", 20, [["order", { "job": "work" }]]]]);
    let seen = World::new(&[]).run(&talkers(script, &[("worker", worker)])).seen();
    // The second step shows that a mark would be found.
    assert_eq!(each(list(&seen[0]), "/output/seen"), json!(vec![[false, true]; 20]));
}
