//! Bad input is refused before a run starts: exit 2, the cause, and the next step.

use crate::harness::*;

#[track_caller]
fn refused(world: &World, args: &[&str], cause: &str) {
    world.remit(args).exits(2).says(cause).says("Hint: ");
    assert_eq!(world.remit(&["runs", "--json"]).json(), json!([]));
}

#[test]
fn a_repository_must_exist_and_have_a_commit() {
    let world = World::folder(&[("a", "a")]);
    refused(&world, &["run", "x", "--repo", "missing"], "can't open the folder `missing`");
    refused(&world, &["run", "x"], "is not in a git repository");
    world.git(&["init", "-q"]);
    refused(&world, &["run", "x"], "has no commits");
    world.commit();
    refused(&world, &["run", "x", "--base", "nowhere"], "no commit `nowhere`");
    refused(&world, &["run", "x"], "no tests were found");
    refused(&world, &["run", " ", "--check", "true"], "the goal is empty");
    refused(&world, &["run", "x", "--team", "ofline"], "no team is called `ofline`");
    refused(&world, &["run", "x", "--role", "verifeir=a.wasm"], "no role `verifeir`");
    refused(&world, &["log", "last"], "there are no runs");
}

#[test]
fn a_role_must_be_a_component_of_this_contract() {
    let world = shop();
    let role = |import: &str, export: &str| {
        wat::parse_str(format!("(component {import} (instance $role) (export \"{export}\" (instance $role)))")).unwrap()
    };
    let own = "remit:role/role@0.1.0";
    let judge = std::fs::read(component("judge")).unwrap();
    let cases = [
        (b"#!/bin/sh\n".to_vec(), "is not a WebAssembly component"),
        (wat::parse_str("(module)").unwrap(), "is a core wasm module"),
        (role("", "acme:plugin/run@1.0.0"), "built for another contract"),
        (role("", "remit:role/role@0.2.0"), "built for another contract"),
        (role("", own), "built for another contract"),
        (role("(import \"wasi:http/types@0.2.0\" (instance))", own), "--disable http"),
        (
            role("(import \"acme:shell/run@1.0.0\" (instance))", own),
            "imports `acme:shell/run@1.0.0`, which no role may",
        ),
        (role("(import \"remit:role/write@0.1.7\" (instance))", own), "is not granted `write`"),
        (judge[..judge.len() / 2].to_vec(), "is damaged"),
    ];
    for (bytes, cause) in cases {
        refused(
            &world,
            &["run", "x", "--check", "true", "--role", &format!("verifier={}", world.save("role.wasm", bytes))],
            cause,
        );
    }
    refused(&world, &["inspect", "missing.wasm"], "can't read the component");
}

#[test]
fn a_check_must_be_able_to_run() {
    let world = shop();
    refused(&world, &["run", "x", "--check", "no-such-runner -v"], "can't start in the sandbox");
    refused(&world, &["run", "x", "--check", "python3 -m no_such_runner"], "can't start in the sandbox");
    refused(&world, &["run", "x", "--check", "python3 -m pytest"], "ran no tests");
    refused(
        &world,
        &["run", "x", "--check", "sh tests/run.sh", "--must-pass", "tripel"],
        "those that fail are `tests/triple.t`",
    );
}

#[test]
fn a_pasted_space_that_is_not_one_is_named() {
    let world = shop();
    refused(&world, &["run", "x", "--check", "sh\u{a0}tests/run.sh"], "character 3 of the line is U+00A0");
    for (line, cause) in [
        ("extends =\u{a0}'offline'", "character 10 of the line is U+00A0"),
        ("extends = 'offline\u{200b}'", "character 19 of the line is U+200B"),
    ] {
        refused(&world, &["audit", "--team", &world.save("team.toml", format!("format = 1\n{line}\n"))], cause);
    }
}

#[test]
fn a_pinned_component_must_match_its_pin() {
    let world = shop();
    let digest = world.remit(&["inspect", &component("judge"), "--json"]).json()["digest"].clone();
    let team = shop_team(one_change(json!([fix_shop()]))).with("roles.verifier.digest", digest);
    Out::from(world.start_team(&team, &["--role", "verifier=builtin:checker"])).exits(2).says("is pinned to");
    world.run(&team).exits(0);
}

#[test]
fn inspect_names_a_components_tools() {
    let found = World::folder(&[]).remit(&["inspect", "builtin:mutator", "--json"]).exits(0).json();
    assert_eq!(found["tools"], json!(["read", "write", "exec"]));
    assert_has(&found["digest"], "sha256:");
    assert_has(&found["wasi"], "wasi:cli/stderr");
}

#[test]
fn a_value_of_the_wrong_type_is_explained_without_rusts_names() {
    let world = shop();
    for (line, expected) in [
        ("checks.command = 'x'", "expected a table"),
        ("checks.tests.retries = 256", "expected a whole number from 0 to 255"),
        ("limits.agents = 0", "expected a whole number, 1 or more"),
        ("jobs.code.budget.tokens = '400k'", "expected a whole number, 0 or more"),
        ("protect = 'tests'", "expected a list"),
        ("[checks.tests]\nprotect = []", "a key belongs to the nearest [table] above it"),
    ] {
        let file = world.save("team.toml", format!("format = 1\n{line}\n"));
        world.remit(&["audit", "--team", &file]).exits(2).says(expected);
    }
}
