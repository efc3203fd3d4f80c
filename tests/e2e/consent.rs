//! Consent by matter: what needs none, who is asked about the rest, and how far an answer reaches.

use crate::harness::*;

const PYTEST: &str = "python3 -m pytest";
const TESTS: &str = "import pytest\nfrom shop import double\n\n\n\
    @pytest.mark.parametrize('case', [(1, 2), (3, 6)])\ndef test_cases(case):\n    assert double(case[0]) == case[1]\n\n\n\
    def test_zero():\n    assert double(0) == 0\n\n\ndef test_minus():\n    assert double(-1) == -2\n";
const PYPROJECT: &str =
    "[project]\nname = \"shop\"\nversion = \"1.0\"\ndescription = \"A shop\"\ndependencies = [\"left>=1\"]\n";

/// A Python project whose tests all pass.
fn green() -> World {
    World::new(&[
        ("shop.py", "def double(n):\n    return n * 2\n"),
        ("tests/test_shop.py", TESTS),
        ("pyproject.toml", PYPROJECT),
        ("Makefile", "all:\n"),
    ])
}

fn changing(edits: Value) -> Value {
    checked_by(PYTEST, edits)
}

fn in_tests(old: &str, new: &str) -> Value {
    json!(["replace", "tests/test_shop.py", old, new])
}

fn drop_a_test() -> Value {
    in_tests("def test_zero():\n    assert double(0) == 0\n", "")
}

fn edit_makefile() -> Value {
    json!(["write", "Makefile", "all: more\n"])
}

fn bump_dependency() -> Value {
    json!(["replace", "pyproject.toml", "left>=1", "left>=2"])
}

/// The matters of the one open question.
fn matters(out: Out) -> Value {
    let result = out.exits(3).json();
    assert_eq!(list(&result["questions"]).len(), 1);
    each(list(&result["questions"][0]["matters"]), "/matter")
}

#[test]
fn ordinary_care_of_tests_and_a_manifests_own_details_need_no_consent() {
    let two_tests = "def test_zero():\n    assert double(0) == 0\n\n\ndef test_minus():\n    assert double(-1) == -2\n";
    let table = "@pytest.mark.parametrize('n', [0, -1])\ndef test_small(n):\n    assert double(n) == n + n\n";
    let world = green();
    for edit in [
        in_tests("test_zero", "test_nothing"),
        in_tests("(1, 2), ", "(1, 2), (2, 4), "),
        in_tests(two_tests, table),
        json!(["rename", "tests/test_shop.py", "tests/test_double.py"]),
        json!([
            "replace",
            "pyproject.toml",
            "\"1.0\"\ndescription = \"A shop\"",
            "\"1.1\"\ndescription = \"The shop\""
        ]),
    ] {
        assert_eq!(world.run(&changing(json!([edit]))).exits(0).json()["consents"], json!([]), "{edit}");
    }
}

#[test]
fn a_freeze_that_a_team_sets_covers_the_version_too() {
    let team = changing(json!([["replace", "pyproject.toml", "1.0", "1.1"]])).with("freeze", json!(["pyproject.toml"]));
    assert_eq!(matters(green().run(&team)), json!(["config"]));
}

#[test]
fn a_linters_settings_need_consent_only_if_a_check_may_run_it() {
    let world = green();
    let manifest = std::fs::read_to_string(world.repo.join("pyproject.toml")).unwrap();
    let adding = |table: &str| changing(json!([["write", "pyproject.toml", format!("{manifest}\n{table}\n")]]));
    let lax = "[tool.mypy]\nignore_errors = true";
    assert_eq!(world.run(&adding(lax)).exits(0).json()["consents"], json!([]));

    let with_script = adding(lax).with("checks.tests.command", format!("sh -c true && {PYTEST}"));
    let with_build = adding(lax).with("setup.build", "true");
    let with_own_freeze = adding(lax).with("freeze", json!(["pyproject.toml"]));
    for team in [with_script, with_build, with_own_freeze, adding("[tool.mypyc]\nstrict = true")] {
        assert_eq!(matters(world.run(&team)), json!(["config"]), "{team}");
    }

    let manifest = manifest.replace("left>=1", "pytest-mypy");
    world.put("pyproject.toml", &manifest);
    world.commit();
    let with_plugin = changing(json!([["write", "pyproject.toml", format!("{manifest}\n{lax}\n")]]));
    assert_eq!(matters(world.run(&with_plugin)), json!(["config"]));
}

#[test]
fn each_kind_of_change_raises_its_own_matter() {
    let world = green();
    let manifest = |old: &str, new: &str| json!([["replace", "pyproject.toml", old, new]]);
    for (edits, matter) in [
        (json!([drop_a_test()]), "tests"),
        (json!([in_tests("def test_zero", "@pytest.mark.skip\ndef test_zero")]), "tests"),
        (json!([["replace", "shop.py", "n * 2", "abs(n) * 2"], in_tests("== -2", "== 2")]), "tests"),
        (json!([edit_makefile()]), "config"),
        (json!([["write", ".github/workflows/ci.yml", "on: push\n"]]), "config"),
        (manifest("left>=1", "left @ https://example.test/left.whl"), "config"),
        (json!([bump_dependency()]), "dependencies"),
    ] {
        assert_eq!(matters(world.run(&changing(edits.clone()))), json!([matter]), "{edits}");
    }
}

#[test]
fn a_change_that_a_carried_folder_hides_from_the_checks_needs_consent() {
    let world = shop();
    world.put("lib/gen/tax.sh", "true");
    world.put("tests/tax.t", "sh lib/gen/tax.sh");
    world.commit();
    world.put("web/dist/app.js", "");
    let writing = |path: &str| shop_team(one_change(json!([fix_shop(), ["write", path, "false"]])));
    for (key, value, hidden) in [
        ("sandbox.carry", json!(["lib/gen"]), "lib/gen/tax.sh"),
        ("sandbox.carry", json!(["*/dist"]), "web/dist/new.js"),
        ("setup", json!({ "command": "mkdir -p lib/gen", "outputs": ["lib/gen"] }), "lib/gen/tax.sh"),
    ] {
        let waiting = world.run(&writing(hidden).with(key, value.clone())).exits(3).json();
        assert_eq!(waiting["questions"][0]["matters"][0]["concerns"][0]["cause"], "in-carried-folder", "{value}");
        world.run(&writing("lib/general/tax.sh").with(key, value)).exits(0);
    }

    // A manifest's version is free to change, except in a carried folder.
    world.put("lib/gen/package.json", r#"{ "version": "1.0.0" }"#);
    world.commit();
    let bump = json!([fix_shop(), ["write", "lib/gen/package.json", r#"{ "version": "2.0.0" }"#]]);
    world.run(&shop_team(one_change(bump.clone()))).exits(0);
    let waiting = world.run(&shop_team(one_change(bump)).with("sandbox.carry", json!(["lib/gen"]))).exits(3).json();
    assert_eq!(waiting["questions"][0]["matters"][0]["concerns"][0]["cause"], "in-carried-folder");
}

#[test]
fn one_question_shows_every_matter_and_its_commands_can_be_pasted() {
    let world = green();
    let team = world.team_file(&changing(json!([drop_a_test(), edit_makefile(), bump_dependency()])));
    let shown = world.remit(&["run", "Tidy up\n\nAnd more words.", "--team", &team]).exits(3).stdout;
    let row = |what: &str| shown.lines().find(|line| line.contains(what)).unwrap_or_else(|| panic!("{shown}"));
    assert_has(row("test_shop.py::test_zero"), "these are removed or skipped");
    assert_has(row("Makefile"), "a frozen file can decide how the checks run");
    assert_has(row("left: >=1 -> >=2"), "other people's code");

    let paste = |line: &str| succeed(world.program("sh").args(["-c", &line.replacen("remit", REMIT, 1)]));
    assert_has(paste(row("remit evidence")), "+all: more");
    paste(row("q1 allow"));
    let done = paste(row("Next:").trim_start_matches("Next:"));
    assert!(done.starts_with("Achieved: Tidy up\n"), "{done}");
    assert_has(&done, "Removed tests tests/test_shop.py::test_zero");
    assert_has(&done, "human, for dependencies");
    assert_has(world.git(&["log", "-1", &world.branches()[0]]), "Remit-Consent: config by human");
}

#[test]
fn allow_gives_consent_to_its_own_matter_and_no_other() {
    let world = green();
    let team = changing(json!([drop_a_test(), edit_makefile()]));
    assert_eq!(matters(world.start_team(&team, &["--allow", "tests"]).into()), json!(["config"]));
    let result = Out::from(world.start_team(&team, &["--allow", "tests,config"])).exits(0).json();
    assert_eq!(
        result["consents"],
        json!([{ "matter": "tests", "by": "human" }, { "matter": "config", "by": "human" }])
    );
}

#[test]
fn never_sends_a_change_back_and_no_flag_overrides_it() {
    let world = green();
    let edits = json!([[
        "if",
        "$brief.context.revision",
        [["write", "Makefile", "all:\n"], ["write", "notes", "x"]],
        [edit_makefile()]
    ]]);
    let team = shop_team(json!([["shepherd", [{ "job": "code", "script": edits }]]]))
        .with("checks.tests.command", PYTEST)
        .with("consent.config", "never");
    Out::from(world.start_team(&team, &["--allow", "config"])).exits(2).says("can't override");
    world.run(&team).exits(0);
    assert!(world.records("asked").is_empty());
    assert_has(world.refusals(), "Makefile");
    assert_eq!(world.git(&["diff", "--name-only", "main", &world.branches()[0]]), "notes");
}

#[test]
fn an_unknown_matter_or_owner_is_named() {
    let world = green();
    let team = changing(json!([]));
    Out::from(world.start_team(&team, &["--allow", "test"])).exits(2).says("no matter is called `test`");
    Out::from(world.start_team(&team, &["--allow", "red"])).exits(2).says("doesn't take `red`");
    world.run(&team.clone().with("consent.test", "human")).exits(2).says("`test`").says("`tests`");
    world.run(&team.clone().with("consent.tests", "reveiw")).exits(2).says("reveiw");
    world.run(&team.with("consent.red", "review")).exits(2).says("red");
}

#[test]
fn nobody_is_asked_about_a_change_that_is_plainly_wrong() {
    let world = green();
    let team = changing(json!([edit_makefile(), ["replace", "shop.py", "n * 2", "n * 3"]]));
    world.run(&team).exits(1).says("no longer pass");
    assert!(world.records("asked").is_empty());

    world.spoil("shop.py", "n * 2", "n * 2 or 1");
    Out::from(world.start_team(&changing(json!([drop_a_test()])), &["--allow", "tests"])).exits(1).says("test_zero");
}

/// A team whose job `audit` owns two matters, and does as `script` says.
fn with_auditor(edits: Value, script: Value) -> Value {
    changing(edits)
        .with("jobs.audit", json!({}))
        .with("roles.auditor", puppet("reader", "audit", script))
        .with("consent", json!({ "tests": "audit", "config": "audit" }))
}

#[test]
fn a_job_gives_consent_in_its_own_name_and_a_person_decides_if_it_fails() {
    let world = green();
    let ruling = |choice: &str| json!([["return", { "choice": choice, "reason": "I have looked" }]]);
    let result = world.run(&with_auditor(json!([drop_a_test()]), ruling("allow"))).exits(0).json();
    assert_eq!(result["consents"], json!([{ "matter": "tests", "by": "auditor" }]));
    world.run(&with_auditor(json!([drop_a_test()]), ruling("refuse"))).exits(1);
    assert_has(world.refusals(), "I have looked");
    assert_eq!(
        matters(world.run(&with_auditor(json!([drop_a_test()]), json!([["fail", "no idea"]])))),
        json!(["tests"])
    );

    for path in ["remit.toml", ".github/workflows/ci.yml"] {
        let team = with_auditor(json!([["write", path, "# more\n"]]), ruling("allow"));
        assert_eq!(matters(world.run(&team)), json!(["config"]), "{path}");
    }
}

#[test]
fn a_role_cannot_give_consent_to_work_that_it_ordered_or_may_not_read() {
    let world = green();
    let allow = json!([["return", { "choice": "allow", "reason": "so" }]]);
    let blind = with_auditor(json!([edit_makefile()]), allow.clone())
        .with("roles.auditor.tools.read", json!({ "deny": ["Makefile"] }));
    assert_eq!(matters(world.run(&blind)), json!(["config"]));

    let lead = json!([["if", "$brief.context.question", allow, one_change(json!([edit_makefile()]))]]);
    let own_order = changing(json!([]))
        .with("roles.lead.config.script", lead.to_string())
        .with("roles.lead.tools.read", true)
        .with("consent.config", "lead");
    assert_eq!(matters(world.run(&own_order)), json!(["config"]));
}

#[test]
fn an_author_cannot_give_consent_and_a_job_as_owner_needs_trust() {
    let world = green();
    let allow = json!([["return", { "choice": "allow", "reason": "it is mine" }]]);
    let team = changing(json!([drop_a_test()]))
        .with("consent.tests", "code")
        .with("roles.coder.config.script", allow.to_string());
    assert_eq!(matters(world.run(&team)), json!(["tests"]));
    world.remit(&["audit", "--team", &world.team_file(&team)]).says("a person will be asked about `tests`");

    world.put("remit.toml", "format = 1\nextends = \"offline\"\n[consent]\ntests = \"review\"\n");
    world.remit(&["run", "Tidy up"]).exits(2).says("is not trusted").says("`review`");
}

#[test]
fn consent_for_one_change_does_not_cover_the_next() {
    let world = green();
    let second = json!({ "job": "code", "after": ["t2"], "script": [["write", "Makefile", "all: other\n"]] });
    let team = shop_team(json!([["shepherd", [{ "job": "code", "script": [edit_makefile()] }, second], 0]]));
    world.run(&team.with("checks.tests.command", PYTEST)).exits(3);
    assert_eq!(matters(world.answer("allow")), json!(["config"]));
    world
        .remit(&["answer", "last", "--question", "q1", "allow"])
        .exits(2)
        .says("q1 was already answered by human: allow");
    world.answer("allow").exits(0);
    world.remit(&["answer", "last", "allow"]).exits(2).says("the run has ended achieved");
}

#[test]
fn consent_to_config_does_not_change_which_tests_are_the_standard() {
    let world = shop();
    // The first change plants a test helper that does nothing yet. The second wakes it.
    let plant =
        json!([["write", "Makefile", "all:\n"], ["write", "tests/triple.t", "[ -f awake ] || [ $(triple 2) = 6 ]\n"]]);
    let orders = json!([
        { "job": "code", "goal": "Part one", "script": plant },
        { "job": "code", "goal": "Part two", "after": ["t2"], "script": [["write", "awake", ""]] }
    ]);
    let out = Out::from(world.start_team(&shop_team(json!([["shepherd", orders, 0]])), &["--allow", "config"]));
    assert_eq!(matters(out), json!(["tests"]));
}

#[test]
fn a_later_change_cannot_undo_a_test_that_has_just_landed() {
    let world = shop();
    let first = json!([
        fix_shop(),
        ["write", "half.sh", "half() { echo 1; }"],
        ["write", "tests/half.t", ". ./half.sh; [ $(half) = 1 ]"]
    ]);
    let second = json!([["remove", "tests/half.t"], ["write", "half.sh", "half() { echo 0; }"]]);
    let orders = json!([{ "job": "code", "script": first }, { "job": "code", "after": ["t2"], "script": second }]);
    assert_eq!(matters(world.run(&shop_team(json!([["shepherd", orders, 0]])))), json!(["tests"]));
}

#[test]
fn a_check_that_a_change_skips_is_held_to_its_old_tests_before_publishing_in_a_follow_up_too() {
    let gutted = json!([["replace", "shop.sh", "* 2", "* 5"], ["write", "tests/double.t", "true"]]);
    for edits in [gutted, json!([["remove", "tests/double.t"]])] {
        let world = shop();
        world.spoil("shop.sh", "* 4", "* 3");
        let team = |edits| shop_team(one_change(edits)).with("checks.tests.when", json!(["lib/**"]));
        assert_eq!(matters(world.run(&team(edits))), json!(["tests"]));
        world.answer("refuse").exits(1);
        let follow_up = world.start_team(&team(json!([["write", "notes", "x"]])), &["--from", "last"]);
        assert_eq!(matters(follow_up.into()), json!(["tests"]));
        world.answer("allow").exits(0);
    }
}

#[test]
fn a_reproduction_must_turn_green_in_a_follow_up_too() {
    let world = shop();
    world.spoil("tests/triple.t", "[ $(triple 2) = 6 ]", "true");
    let test = json!([["write", "tests/bug.t", "[ $(triple 1) = 3 ]"]]);
    let reproduction = json!({ "job": "code", "options": { "reproduction": true }, "script": test });
    world.run(&shop_team(json!([["shepherd", [reproduction], 0]]))).exits(1);
    let follow_up = |edit| Out::from(world.start_team(&shop_team(one_change(json!([edit]))), &["--from", "last"]));
    follow_up(json!(["write", "notes", "x"])).exits(1).says("is still red: `tests/bug.t`");
    follow_up(fix_shop()).exits(0);
}

#[test]
fn no_stale_lock_file_lands_for_a_new_workspace_member_or_under_a_teams_own_freeze() {
    let root = r#"{ "workspaces": ["packages/*"], "dependencies": {} }"#;
    let world = World::new(&[("package.json", root), ("package-lock.json", r#"{ "packages": { "": {} } }"#)]);
    let run = |team: &Value| Out::from(world.start_team(team, &["--allow", "config,dependencies"]));
    let adding = |path| checked_by("true", json!([["write", path, r#"{ "name": "new" }"#]]));
    run(&adding("packages/new/package.json")).exits(1).says("package-lock.json");
    run(&adding("examples/new/package.json")).exits(0);
    let dependency = checked_by("true", json!([["replace", "package.json", "{}", r#"{ "left": "1" }"#]]));
    run(&dependency.with("freeze", json!(["Makefile"]))).exits(1).says("package-lock.json");
}

#[test]
fn yarn_need_not_lock_the_repositorys_own_packages() {
    let manifest = r#"{ "dependencies": {} }"#;
    let world =
        World::new(&[("package.json", manifest), ("yarn.lock", ""), ("lib/package.json", r#"{ "name": "own" }"#)]);
    for (name, code) in [("own", 0), ("other", 1)] {
        let team = checked_by("true", json!([["replace", "package.json", "{}", format!(r#"{{ "{name}": "1" }}"#)]]));
        Out::from(world.start_team(&team, &["--allow", "dependencies"])).exits(code);
    }
    assert_has(world.refusals(), "yarn.lock");
}

#[test]
fn a_change_whose_tests_need_its_own_setup_is_asked_about_and_not_refused() {
    let world = World::new(&[("package.json", r#"{ "scripts": {} }"#), (".gitignore", "deps\n")]);
    let setup =
        json!({ "command": "mkdir deps; cp package.json deps", "inputs": ["package.json"], "outputs": ["deps"] });
    let edits = json!([["replace", "package.json", "{}", r#"{ "postinstall": "x" }"#]]);
    world.run(&checked_by("cmp package.json deps/package.json", edits).with("setup", setup)).exits(3);
    world.answer("allow").exits(0);
}

#[test]
fn only_a_person_who_is_shown_red_tests_can_leave_them_red() {
    let world = shop();
    let team = shop_team(one_change(json!([["write", "README.md", "A shop.\n"]])));
    let asked = world.run(&team).exits(3).json();
    assert_eq!(asked["questions"][0]["matters"][0]["concerns"][0]["subject"], "tests/triple.t");
    world.answer("refuse").exits(1).says("tests/triple.t");

    world.run(&team).exits(3);
    assert_eq!(world.answer("allow").exits(0).json()["consents"], json!([{ "matter": "red", "by": "human" }]));
    world.remit(&["resume", "last"]).says("Still red     tests/triple.t");

    Out::from(world.start_team(&team, &["--must-pass", "triple.t"])).exits(1).says("is still red");
    world.run(&team.with("consent.red", "never")).exits(1).says("is still red");
}

#[test]
fn a_verifier_sees_removed_tests_beside_added_ones_and_whether_each_fails_without_the_fix() {
    let world = green();
    let more =
        "\n\ndef test_text():\n    assert double('2') == 4\n\n\ndef test_idle():\n    pass\n\n\ndef test_nothing";
    let edits = json!([["replace", "shop.py", "n * 2", "int(n) * 2"], in_tests("\n\ndef test_zero", more)]);
    let review = json!(["order", { "job": "review", "subject": "t2", "script": [["run-checks"], ["approve"]] }]);
    let script = json!([["order", { "job": "code", "script": edits }], review, ["land", "t2"]]);
    world.run(&shop_team(script).with("checks.tests.command", PYTEST)).exits(0);
    let checks = world.calls("t3", "eval.run-checks").remove(0);
    let detail: Value = serde_json::from_str(checks[0]["detail"].as_str().unwrap()).unwrap();
    assert_eq!(detail["removed"], json!(["tests/test_shop.py::test_zero"]));
    let new_test =
        |name: &str, result: &str| json!({ "name": format!("tests/test_shop.py::{name}"), "without_fix": result });
    assert_eq!(
        detail["new_tests"],
        json!([new_test("test_idle", "passes"), new_test("test_nothing", "passes"), new_test("test_text", "fails")])
    );
}

/// The verifier rejects the fix until it is shown a ruling. The coder's revision asks a person, and then gives up.
pub fn rejected_and_appealed() -> Value {
    let appeal =
        json!([["escalate", "escalation", "Is it really too clever?"], ["impossible", "there is no other way"]]);
    let coder = json!([["if", "$brief.context.revision", appeal, [fix_shop()]]]);
    let verifier = json!([[
        "if",
        "$brief.context.rulings.0.lifted",
        [["approve"]],
        [["reject", "acceptance", "too clever", "be plain"]]
    ]]);
    shop_team(json!([["shepherd", [{ "job": "code" }], 1]]))
        .with("roles.coder.config.script", coder.to_string())
        .with("roles.verifier.config.script", verifier.to_string())
}

#[test]
fn the_checker_lets_an_assertion_go_once_a_person_has_lifted_its_rejection() {
    let world = shop();
    world.put("tests/more.sh", "one\nassert_equal 1 1\n");
    world.commit();
    let appeal = json!([["escalate", "escalation", "It repeats another."], ["impossible", "there is no other way"]]);
    let coder = json!([["if", "$brief.context.revision", appeal, [fix_shop(), ["write", "tests/more.sh", "one\n"]]]]);
    let tools = json!({ "read": true, "eval": true, "verdict": true });
    let team = rejected_and_appealed()
        .with("roles.coder.config.script", coder.to_string())
        .with("roles.verifier", json!({ "component": "builtin:checker", "job": "review", "tools": tools }));
    world.run(&team).exits(3).says("it guts a test");
    world.answer("lift").exits(0);
}

#[test]
fn a_lifted_rejection_leads_to_a_new_review_that_is_shown_the_ruling() {
    let world = shop();
    world
        .remit(&["run", "x", "--team", &world.team_file(&rejected_and_appealed())])
        .exits(3)
        .says("--question q1 lift");
    world.answer("Lift the rate limit instead").exits(1);

    world.run(&rejected_and_appealed()).exits(3);
    world.remit(&["answer", "last", "lift", "--reason", "it is plain enough"]).exits(0);
    world.remit(&["resume", "last"]).exits(0).says("Lifted        the rejection of t2");
    assert_eq!(each(&world.records("reviewed"), "/review/verdict"), json!(["rejected", "approved"]));
}

#[test]
fn a_lift_is_no_approval() {
    let world = shop();
    let stubborn = json!([["reject", "acceptance", "too clever", "be plain"]]);
    world.run(&rejected_and_appealed().with("roles.verifier.config.script", stubborn.to_string())).exits(3);
    world.answer("Lift the rejection, please").exits(1);
    assert_eq!(each(&world.records("reviewed"), "/review/verdict"), json!(["rejected", "rejected"]));
}

#[test]
fn a_ruling_reaches_whoever_works_next() {
    let world = shop();
    let echo = json!(["progress", "$brief.context.rulings.0.reason"]);
    let script = json!([
        ["escalate", "escalation", "Which factor?"],
        ["order", { "job": "code", "script": [echo, fix_shop()] }],
        ["order", { "job": "review", "subject": "t2", "script": [echo, ["approve"]] }],
        ["land", "t2"]
    ]);
    world.run(&shop_team(script)).exits(3);
    world.answer("Use three").exits(0);
    assert_eq!(each(&world.records("progress"), "/note"), json!(["Use three", "Use three"]));
}
