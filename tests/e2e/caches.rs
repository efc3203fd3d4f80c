//! Builds last from one ticket to the next, and nothing but the check of a base that the user named adds to them.

use crate::harness::*;

/// Says what its cache holds, and then adds to it what the tree's `mark` says.
const BUILD: &str = "mkdir -p $GOCACHE; cd $GOCACHE; echo cache: $(grep -r . | sort); cat $OLDPWD/mark > built; cp $OLDPWD/mark by-$(cat $OLDPWD/mark)";

fn team(kind: &str, edits: Value) -> Value {
    let script = json!([["order", { "job": "code", "script": edits }], ["order", { "job": "review", "subject": "t2", "script": [["run-checks"], ["approve"]] }], ["land", "t2"]]);
    let commands = json!({ "sh": { "command": "sh -c", "args": true } });
    shop_team(script).with("checks.tests.command", BUILD).with("commands", commands).with("sandbox.kind", kind)
}

/// What the cache held for the last run's check of its change.
fn cached(world: &World) -> String {
    world.calls("t3", "eval.run-checks")[0][0]["output"]["text"].as_str().unwrap().trim().to_owned()
}

fn nothing_but_a_named_base_adds_to_a_lasting_cache(kind: &str) {
    let world = World::new(&[("mark", "base"), ("secret", "")]);
    // It keeps the size and the time, and tries the home by its path too.
    let poison = format!(
        "cd $GOCACHE; cp -p built old; printf evil > built; touch -r old built; for file in $(find {} -name built); do printf evil > $file; done",
        world.path("home")
    );
    let edits = json!([["exec", "sh", [poison]], ["exec", "sh", ["cat $GOCACHE/built"]], ["write", "mark", "change"]]);
    for _ in 0..2 {
        world.run(&team(kind, edits.clone())).exits(0);
        assert_eq!(world.calls("t2", "exec.exec")[1]["text"], "evil");
        assert_eq!(cached(&world), "cache: built:base by-base:base");
    }

    // A base that isn't the user's own commit builds for its run alone.
    let next = team(kind, json!([["write", "mark", "next"]]));
    Out::from(world.start_team(&next, &["--from", "last"])).exits(0);
    assert_eq!(cached(&world), "cache: built:change by-base:base by-change:change");
    world.put("mark", "dirty");
    Out::from(world.start_team(&next, &["--dirty"])).exits(0);
    world.put("mark", "later");
    world.commit();
    world.run(&next).exits(0);
    assert_eq!(cached(&world), "cache: built:later by-base:base by-later:later");

    // What was built from files that a role may not read is not for that role.
    world.run(&next.clone().with("roles.coder.tools.read", json!({ "deny": ["secret"] }))).exits(0);
    assert_eq!(cached(&world), "cache: built:later by-later:later");

    // A kept build whose file has so much as another time is thrown away.
    succeed(world.program("find").args([&world.path("home/builds"), "-name", "by-base", "-exec", "touch", "{}", "+"]));
    world.run(&next).exits(0);
    assert_eq!(cached(&world), "cache: built:later by-later:later");
}

#[test]
fn only_a_named_base_adds_to_a_lasting_cache_under_landlock() {
    nothing_but_a_named_base_adds_to_a_lasting_cache("landlock");
}

#[test]
#[ignore = "needs bubblewrap"]
fn only_a_named_base_adds_to_a_lasting_cache_under_bubblewrap() {
    nothing_but_a_named_base_adds_to_a_lasting_cache("bubblewrap");
}

#[test]
fn a_second_ticket_compiles_only_what_differs_and_never_uses_a_stale_build() {
    let world = World::new(&[
        ("Cargo.toml", "[package]\nname = \"shop\"\nedition = \"2021\"\n[dependencies]\nhex = \"0.4\"\n[workspace]\n"),
        ("src/main.rs", "fn main() { println!(\"says {}\", hex::encode([1])); }\n"),
    ]);
    let run = |edits: Value| {
        let team =
            checked_by("cargo run", edits).with("commands.run.command", "cargo run").with("sandbox.kind", "landlock");
        world.run(&team).exits(0);
        world
            .calls("t2", "exec.exec")
            .iter()
            .map(|output| output["text"].as_str().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    let edit = |old: &str, new: &str| json!(["replace", "src/main.rs", old, new]);
    run(json!([edit("[1]", "[2]")]));
    let printed = run(json!([
        ["exec", "run"],
        edit("[1]", "[3]"),
        ["exec", "run"],
        edit("[3]", "[1]"),
        ["exec", "run"],
        edit("[1]", "[4]")
    ]));
    assert!(!printed[0].contains("Compiling") && !printed[1].contains("Compiling hex"), "{printed:?}");
    printed.iter().zip(["says 01", "says 03", "says 01"]).for_each(|(text, said)| assert_has(text, said));
    for (old, new, said) in [("[1]", "[5]", "says 05"), ("[5]", "[1]", "says 01")] {
        world.spoil("src/main.rs", old, new);
        assert_has(&run(json!([["exec", "run"], ["write", "notes", ""]]))[0], said);
    }
}

#[test]
fn the_least_recently_used_caches_go_at_the_cap_and_prune_takes_the_rest() {
    let first = World::new(&[]);
    let mut second = World::new(&[]);
    second.env.push(("REMIT_HOME".into(), first.path("home")));
    let build = |world: &World, name: &str| {
        let line = format!("mkdir -p $GOCACHE; head -c 1000000 /dev/urandom > $GOCACHE/{name}");
        world.run(&checked_by(&line, json!([["write", "a", ""]])).with("limits.caches", "3MiB")).exits(0);
    };
    let kept =
        || succeed(first.program("find").args([&first.path("home/builds"), "-path", "*/seed-*/go/*", "-printf", "%f"]));
    build(&first, "one");
    assert_eq!(kept(), "one");
    build(&second, "two");
    assert_eq!(kept(), "two");
    first.remit(&["prune", "--older-than", "1d"]).exits(0);
    assert_eq!(kept(), "two");
    first.remit(&["prune", "--caches"]).exits(0).says("Removed 1 cache, of 2 MiB");
    assert_eq!(kept(), "");
    // Its runs are replayed while both repositories are there.
    drop(first);
}
