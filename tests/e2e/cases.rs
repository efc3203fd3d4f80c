//! `remit role test` and its cases, with components that need no toolchain.

use crate::harness::*;

fn test(world: &World, args: &[&str]) -> Out {
    world.remit(&[&["role", "test"], args].concat())
}

/// Runs one case, which is named `own.toml`, on a component.
fn test_case(world: &World, component: &str, case: impl AsRef<[u8]>) -> Out {
    world.put("cases/own.toml", case);
    test(world, &[component, "--cases", "cases", "--case", "own.toml"])
}

#[test]
fn the_built_in_roles_conform_and_a_role_that_does_not_is_told_why() {
    let world = shop();
    for name in ["lead", "scout", "mutator", "checker", "researcher", "coder", "reviewer"] {
        test(&world, &[&format!("builtin:{name}")]).exits(0);
    }
    test(&world, &[&component("judge")]).exits(1).says("it ended without a verdict");
    std::fs::create_dir(world.path("cases")).unwrap();
    world.save("cases/a.toml", "format = 1\ngoal = 'x'\nchange.a = 'b'\nexpect.verdict = 'rejected'\n");
    test(&world, &["builtin:checker", "--cases", &world.path("cases")])
        .exits(1)
        .says("the change was not rejected")
        .says("2 passed, 1 failed");
}

#[test]
fn a_case_runs_alone_with_its_commands_and_mail_and_shows_what_the_role_printed() {
    let world = shop();
    let script = json!([
        ["print", "one\ntwo"],
        ["let", "mail", ["receive", 0]],
        ["respond", "$mail.id", { "text": "at noon" }],
        ["let", "ran", ["exec", "greet"]],
        ["print", "$ran.text"],
        ["impossible", "enough"],
    ]);
    let case = json!({
        "format": 1,
        "goal": "Say hello",
        "files": { "a.txt": "a" },
        "config": { "script": script.to_string() },
        "commands": { "greet": { "command": "echo hello" } },
        "mail": [{ "topic": "note", "payload": { "text": "When?" } }],
        "expect": { "status": "impossible", "mail": "at noon", "printed": "hello" },
    });
    let run = |case: &Value| test_case(&world, &component("writer"), toml::to_string(case).unwrap());
    run(&case).exits(0).says("| one\n      | two\n      | hello").says("1 passed, 0 failed");
    run(&case.clone().with("expect.mail", "never"))
        .exits(1)
        .says("cases/own.toml:")
        .says("it sent no mail with \"never\"");
    run(&case.with("expect.printed", "goodbye")).exits(1).says("it did not print \"goodbye\"");
}

#[test]
fn a_case_is_held_to_its_teams_schemas_and_grants() {
    let world = shop();
    let script = json!([["let", "secret", ["read", ".env"]], ["return", { "count": "$brief.input.count", "error": "$secret.error" }]]);
    let counter = puppet("reader", "count", script).with("tools.read", json!({ "deny": [".env"] }));
    let schema =
        |kind: &str| json!({ "type": "object", "properties": { "count": { "type": kind } }, "required": ["count"] });
    let save_team = |returns: &str| {
        let team = talkers(json!([]), &[("counter", counter.clone())])
            .with("roles.lead.component", "./not-built-yet.wasm")
            .with("jobs.count", json!({ "takes": schema("integer"), "returns": schema(returns) }));
        world.put("team.toml", toml::to_string(&team).unwrap());
    };
    let case = "format = 1\ngoal = 'Count'\nteam = '../team.toml'\nrole = 'counter'\nfiles.'.env' = 'x'\ninput.count = 3\n\
                expect.output = { count = 3, error = 'ErrorCode::Denied' }\n";
    save_team("integer");
    test_case(&world, &component("reader"), case).exits(0).says("1 passed, 0 failed");
    test_case(&world, &component("reader"), case.replace("input.count = 3", "input.count = 'x'"))
        .exits(1)
        .says("own.toml:6");
    test_case(&world, &component("writer"), case).exits(1).says("is not granted `write`");
    save_team("string");
    test_case(&world, &component("reader"), case).exits(1).says("is not of type");
}

#[test]
fn a_case_runs_no_deploy_of_its_team() {
    let world = shop();
    let change = json!(["shepherd", [{ "job": "code", "script": [["write", "new", "x"]] }]]);
    let script = json!([change, ["let", "done", ["deploy", "site"]], ["return", "$done"]]);
    let lead = puppet("deployer", "lead", script);
    let team = shop_team(json!([]))
        .with("roles.lead", lead.with("tools.deploy", json!(["site"])))
        .with("deploys.site.command", format!("touch {}", world.path("deployed")));
    world.put("team.toml", toml::to_string(&team).unwrap());
    let case =
        "format = 1\ngoal = 'Ship'\nteam = '../team.toml'\nrole = 'lead'\nfiles.a = 'x'\nexpect.output.exit_code = 0\n";
    test_case(&world, &component("deployer"), case).exits(0);
    assert!(!std::path::Path::new(&world.path("deployed")).exists());
}

#[test]
fn a_bad_case_names_its_file_and_line_and_the_next_step() {
    let world = shop();
    for (third_line, cause) in [
        ("gaol = 'x'", "gaol"),
        ("expect.verdict = 'maybe'", "approved"),
        ("change = { 'a.py' = { old = 'x', new = 'y' } }", "the repository has no `a.py`"),
        ("change.a.py = 'x'", "a path with a dot needs quotes"),
        ("files = { '../out' = 'x' }", "../out"),
        ("extends = 'own.toml'", "form a circle"),
        ("extends = 'nothing.toml'", "there is no file"),
        ("role = 'nobody'", "has no such role"),
        ("tools.wrote = true", "wrote"),
        ("check = ", "own.toml"),
    ] {
        let out = test_case(&world, "builtin:checker", format!("format = 1\ngoal = 'x'\n{third_line}\n"));
        assert_ne!(out.code, 0, "{third_line}");
        out.says("own.toml:3").says(cause).says("Hint: ");
    }
    test_case(&world, "builtin:checker", "format = 2\nnew = 1\n").exits(2).says("upgrade Remit");
}

#[test]
fn a_case_saved_on_windows_works_like_a_clean_one() {
    let case = "format = 1\ngoal = 'x'\nfiles.a = '''\none\ntwo\n'''\n\
                change.a = { old = \"one\\ntwo\", new = 'PYTEST_CURRENT_TEST' }\nexpect.comments = ['a:1']\n";
    for saved in [case.to_owned(), format!("\u{feff}{}", case.replace('\n', "\r\n"))] {
        test_case(&shop(), "builtin:checker", saved).exits(0);
    }
}

#[test]
fn a_case_adds_to_the_change_of_the_file_that_it_extends() {
    let world = shop();
    let shared =
        "format = 1\ngoal = 'x'\nfiles.a = 'one two'\nchange.a = { old = 'one', new = 'PYTEST_CURRENT_TEST' }\n";
    world.put("cases/shared/probe.toml", shared);
    let case = "format = 1\nextends = 'shared/probe.toml'\nfiles.a = { old = 'two', new = 'two three' }\n\
                change.a = { old = 'two', new = '2' }\nexpect.says = 'PYTEST_CURRENT_TEST 2 three'\n";
    test_case(&world, "builtin:checker", case).exits(0);
    test_case(&world, "builtin:checker", "format = 1\ngoal = 'x'\nfiles.a = 'a'\nchange.a = true\n")
        .exits(2)
        .says("own.toml:4")
        .says("`false` to remove it");
}

#[test]
fn a_verifier_is_tested_alone_in_a_team_that_requires_another() {
    let world = shop();
    let tools = json!({ "read": true, "eval": true, "verdict": true });
    let team = world.team_file(&json!({
        "format": 1,
        "extends": "offline",
        "jobs": { "audit": {} },
        "roles": { "security": { "component": "not-built.wasm", "job": "audit", "tools": tools } },
        "require": [{ "approvals": ["security"] }],
        "consent": { "tests": "audit" },
    }));
    let case = format!("format = 1\ngoal = 'x'\nteam = '{team}'\nchange.a = 'b'\nexpect.verdict = 'approved'\n");
    test_case(&world, "builtin:checker", case).exits(0);
}

#[test]
fn the_usual_mistakes_in_a_case_are_named_with_their_lines() {
    let world = shop();
    world.put("cases/other.toml", "this is not selected");
    let start = "format = 1\ngoal = 'x'\nexpect.verdict = 'rejected'\n";
    let reply = "change.a = 'b'\n[[replies]]\ncalls = [{ name = 'reject', arguments = {} }]";
    for (component, rest, code, message) in [
        ("checker", "change.a = 'b'", 1, "own.toml:3: the change was not rejected; it approved: the checks pass"),
        ("checker", "", 1, "the case has no change to judge"),
        ("checker", "change.a = 'b'\ncheck = 'pytset'", 1, "own.toml:5"),
        ("checker", "check = \"open", 2, "close the quote"),
        ("reviewer", reply, 1, "`decision` is missing"),
    ] {
        test_case(&world, &format!("builtin:{component}"), format!("{start}{rest}\n")).exits(code).says(message);
    }
}

#[test]
fn a_role_that_is_not_built_or_lists_an_unknown_tool_is_told_the_next_step() {
    let world = shop();
    world.remit(&["role", "new", "strict", "--lang", "c", "--like", "verifier"]).exits(0);
    for seat in ["verifier=strict", "verifier=strict/role.wasm"] {
        world.remit(&["audit", "--role", seat]).exits(2).says("run `remit role build ./strict`");
    }
    world.put("strict/role.toml", "format = 1\nlang = 'c'\nlike = 'verifier'\ntools = ['evaluate']\n");
    test(&world, &["strict"]).exits(2).says("role.toml:4").says("the tools are read, ");
}

#[test]
fn the_summary_of_a_team_that_makes_no_branch_shows_its_output() {
    let world = shop();
    let team =
        world.team_file(&team(&[("lead", puppet("bare", "ticket", json!([["return", { "summary": "3 files" }]])))]));
    world.remit(&["run", "How big?", "--team", &team]).exits(0).says("Output        summary: 3 files");
}
