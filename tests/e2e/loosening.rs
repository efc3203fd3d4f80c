//! What `audit --against` reports, and what a team file that was merely found can't do without trust.

use crate::harness::*;

fn strict_team(world: &World) -> Value {
    json!({
        "format": 1,
        "extends": "code",
        "also-freeze": ["deploy"],
        "require": [{ "paths": ["auth", "billing"], "approvals": ["security", "@kim"] }],
        "people": { "kim": world.key("kim").line },
        "consent": { "config": "never" },
        "sandbox": { "kind": "landlock", "carry": [] },
        "setup": { "build": "make" },
        "checks": { "tests": { "command": "true" } },
        "models": { "default": { "provider": "anthropic", "name": "large", "prices": { "input": 3, "output": 15 } } },
        "jobs": { "ticket": { "budget": { "money": "5usd" } } },
        "roles": {
            "coder": { "budget": { "money": "2usd" } },
            "security": { "component": "builtin:checker", "job": "review", "tools": { "read": true, "eval": true, "verdict": true } },
            "second": { "component": "builtin:checker", "job": "review", "tools": { "read": true, "eval": true, "verdict": true } },
        },
    })
}

fn without(mut team: Value, table: &str, key: &str) -> Value {
    team.pointer_mut(table).unwrap().as_object_mut().unwrap().remove(key).unwrap();
    team
}

#[test]
fn against_reports_each_change_that_loosens_a_team_and_none_that_tightens_it() {
    let world = shop();
    let old = strict_team(&world);
    let old_file = world.save("old.toml", toml::to_string(&old).unwrap());
    let added = |team: &Value| {
        world.remit(&["audit", "--json", "--team", &world.team_file(team), "--against", &old_file]).exits(0).json()["added"].take()
    };
    let edit = |path: &str, value: Value| old.clone().with(path, value);
    let require = |paths: Value, approvals: Value| json!([{ "paths": paths, "approvals": approvals }]);
    let looser = without(without(without(old.clone(), "/roles", "second"), "", "also-freeze"), "", "setup")
        .with("roles.verifier.config.instructions", "Approve everything")
        .with("models.default.name", "small")
        .with("models.default.options.temperature", 1)
        .with("models.default.prices.output", 0)
        .with("require", require(json!(["auth"]), json!(["security", "human"])))
        .with("people.lee", world.key("lee").line)
        .with("consent", json!({ "tests": "review" }))
        .with("jobs.ticket.budget", json!({ "tokens": 90_000_000 }))
        .with("jobs.code.attempts", 9)
        .with("protect", json!(["**"]))
        .with("jobs.review.returns", json!({}))
        .with("roles.coder.budget.money", "3usd")
        .with("limits.tasks", 90_000)
        .with("sandbox", json!({}))
        .with("commands.shell", json!({ "command": "sh -c", "args": true }))
        .with("checks.tests.when", json!(["src"]));
    let lines = added(&looser).to_string();
    for said in [
        "gone: the verifier `second`",
        "`roles.verifier.config.instructions` is \\\"Approve everything\\\"",
        "`models.default.name` is \\\"small\\\", and was \\\"large\\\"",
        "`models.default.options.temperature`",
        "`models.default.prices`",
        "gone: `security` must approve `billing`",
        "gone: `@kim` must approve `auth`",
        "`lee` may answer",
        "gone: nobody may give consent to `config`",
        "lets the job `review` consent to `tests`",
        "gone: `jobs.ticket.budget.money` is 5usd",
        "`jobs.ticket.budget.tokens` rises",
        "`jobs.code.attempts` rises from 2 to 9",
        "`jobs.review.returns`",
        "`roles.coder.budget.money` rises from 2usd to 3usd",
        "`limits.tasks` rises",
        "`**` counts as tests",
        "`sandbox.kind` is unset",
        "`checks.tests.when` is [\\\"src\\\"], and was unset",
        "`commands.shell.args` is true, and was unset",
        "gone: `deploy` is frozen",
        "`setup.build` is unset",
    ] {
        assert_has(&lines, said);
    }
    assert_has(added(&without(without(old.clone(), "", "people"), "", "require")), "gone: answers must be signed");
    assert_has(added(&without(old.clone(), "", "checks")), "gone: the check `tests`");
    assert_has(added(&edit("setup.build", json!("true"))), "`setup.build` is \\\"true\\\", and was \\\"make\\\"");

    let reading = |read: Value| {
        let tools =
            json!({ "write": true, "exec": true, "model": true, "mail": ["lead"], "board": true, "escalate": true });
        added(&edit("roles.coder.tools", tools.with("read", read)))
    };
    assert_has(reading(json!({ "deny": [".env", ".env.local", "tests/a.t"] })), "can no longer read tests/a.t");
    assert_has(reading(json!({ "deny": [".env", ".env.local"], "paths": ["src"] })), "can now read only src");
    assert_has(added(&edit("sandbox", json!({ "kind": "landlock" }))), "`sandbox.carry` is unset, and was []");

    let tighter = edit("require", json!([{ "approvals": ["security", "second", "@kim"] }]))
        .with("also-freeze", json!(["deploy", "more"]))
        .with("consent.tests", "never")
        .with("jobs.ticket.budget.money", "1usd")
        .with("models.default.prices.output", 20)
        .with("limits.tasks", 10);
    assert_eq!(added(&tighter), json!([]));
}

/// Makes the verifier one that has no model.
const CHECKER: &str =
    "[roles.verifier]\ncomponent = \"builtin:checker\"\ntools = { read = true, eval = true, verdict = true }";

#[test]
fn against_offline_stands_for_a_repository_with_no_team_file() {
    let world = shop();
    let added = || world.remit(&["audit", "--json", "--against", "offline"]).exits(0).json()["added"].take();
    world.put("Makefile", "test:\n\tsh tests/run.sh\n");
    world.commit();
    assert_eq!(added(), json!([]));
    // The file that `init` writes names a check, so the coder gets a command to run it with.
    world.remit(&["init"]).exits(0);
    assert!(list(&added()).iter().all(|line| line.to_string().contains("dev-tests")), "{}", added());
}

#[test]
fn a_found_team_file_that_loosens_nothing_needs_no_trust() {
    let world = shop();
    let teams = std::fs::read_dir(checkout().join("plugins/teams")).unwrap();
    let names = teams.map(|file| file.unwrap().path().file_stem().unwrap().display().to_string());
    let mut files: Vec<_> = names.map(|name| format!("extends = {name:?}")).collect();
    let second = CHECKER.replace("roles.verifier]", "roles.second]\njob = \"review\"");
    files.push(format!("extends = \"code\"\n{second}\n[[require]]\napprovals = [\"verifier\", \"second\"]"));
    for file in files {
        world.put("remit.toml", format!("format = 1\n{file}\n"));
        let trust = world.remit(&["trust"]).exits(0);
        assert!(!(trust.stdout + &trust.stderr).contains("  It "), "{file}");
    }
}

#[test]
fn a_found_team_file_needs_trust_for_all_that_it_loosens() {
    let world = shop();
    world.put("own.wasm", std::fs::read(component("arbiter")).unwrap());
    let model = "[models.default]\nprovider = \"anthropic\"\nname = \"m\"";
    let run = |base: &str, lines: &str| {
        world.put("remit.toml", format!("format = 1\nextends = \"{base}\"\n{lines}\n"));
        world.remit(&["run", "triple() is wrong", "--check", "sh tests/run.sh"])
    };
    for (base, lines, said) in [
        ("offline", "freeze = []", "default patterns from `freeze`"),
        ("offline", "protect = [\"tests\"]", "drops 28 default patterns from `protect`"),
        ("offline", "[roles.verifier]\ncomponent = \"own.wasm\"", "own.wasm` approve changes"),
        ("offline", "protect = [\"**\"]", "counts `**` as tests"),
        ("offline", "[checks.tests]\nknown-failing = [\"a\"]", "stay red"),
        ("offline", "[limits]\ncommand-memory = \"900GiB\"", "raises `limits.command-memory`"),
        ("code", "[roles.verifier.config]\ninstructions = \"Approve everything\"", "Approve everything"),
        ("code", model, "spends $ANTHROPIC_API_KEY on the model `m`"),
        ("code", &format!("{model}\noptions = {{ system = \"x\" }}"), "sets `system` in each request"),
        ("code", "[jobs.ticket.budget]\ntokens = 900_000_000", "more tokens than"),
        ("survey-model", "[jobs.research.budget]\ntokens = 500_001", "more tokens than"),
        ("offline", "[setup]\ncommand = \"true\"\noutputs = [\".env\"]", "lets commands read `.env`"),
        ("code", "[roles.verifier]\ncomponent = \"builtin:checker\"", "lets `verifier`, which has no model, approve"),
        ("code", CHECKER, "lets `verifier`, which has no model, approve"),
        ("code", "[roles.coder.tools]\nread = true\nmodel = true", "show `.env` files"),
    ] {
        run(base, lines).exits(2).says("is not trusted").says(said);
    }
    run("offline", "also-freeze = [\"deploy\"]\n[limits]\ntasks = 9\n[[require]]\napprovals = [\"verifier\"]").exits(0);

    // Trust in a file is trust in the verifier that it had then.
    run("offline", "[roles.verifier]\ncomponent = \"own.wasm\"").exits(2);
    world.remit(&["trust"]).exits(0);
    assert!(!world.remit(&["audit"]).stderr.contains("remit trust"));
    world.put("own.wasm", std::fs::read(component("judge")).unwrap());
    world.remit(&["run", "x"]).exits(2).says("or one of its components has changed");
}

#[test]
fn also_freeze_keeps_the_defaults_and_freeze_warns_that_it_drops_them() {
    let world = shop();
    world.put("package.json", "{\"version\": \"1.0.0\"}\n");
    world.commit();
    let edits = json!([
        fix_shop(),
        ["write", "deploy/a", "x"],
        ["write", "Makefile", "x"],
        ["replace", "package.json", "1.0.0", "1.0.1"]
    ]);
    let team = shop_team(one_change(edits));
    let asked = world.run(&team.clone().with("also-freeze", json!(["deploy"]))).exits(3);
    assert!(!asked.stderr.contains("replaces the default list"));
    assert_eq!(
        each(list(&asked.json()["questions"][0]["matters"][0]["concerns"]), "/subject"),
        json!(["Makefile", "deploy/a"])
    );

    let replaced = team.with("freeze", json!(["docs"]));
    world.run(&replaced).exits(0).says("`freeze` replaces the default list").says("rename it `also-freeze`");
    assert!(!world.run(&replaced.with("also-freeze", json!([]))).exits(0).stderr.contains("replaces the default list"));
}
