//! A policy's checks and protected files: no team, flag or change can set them aside, and right work still lands.

use crate::harness::*;
use crate::policies::{assert_no_run, fixing};

#[test]
fn a_policys_checks_run_whatever_the_team_and_its_flags_say() {
    let world = shop();
    let policy = world.policy("org.toml", "[checks.tests]\ncommand = \"sh tests/run.sh\"");
    let flags = ["--check", "true", "--policy", &policy];
    let breaking = shop_team(one_change(json!([fix_shop(), ["replace", "shop.sh", "* 2", "* 5"]])));
    world.run_with(&breaking, &flags).exits(1);
    assert_has(world.refusals(), "the check `policy-tests` is red");

    let gutting = shop_team(one_change(json!([["write", "tests/triple.t", "true\n"]]))).with("protect", json!([]));
    assert_eq!(world.run_with(&gutting, &flags).exits(3).json()["questions"][0]["matters"][0]["matter"], "tests");
}

#[test]
fn a_team_cannot_give_a_policys_check_more_time_than_the_policy_sets() {
    let world = shop();
    let key = world.key("host");
    let policy =
        |timeout: &str| world.policy("org.toml", &format!("[checks.tests]\ncommand = 'sh tests/run.sh'\n{timeout}"));
    let team = fixing().with("checks.tests.timeout", "2h");
    let run = |branch, policy: &str| {
        world.run_with(&team, &["--policy", policy, "--sign-key", &key.private, "--branch", branch]).exits(0)
    };
    let verify = |branch, policy: &str| {
        world.remit(&["verify", branch, "--base", "main", "--key", &key.public, "--policy", policy])
    };
    run("slow", &policy(""));
    verify("slow", &policy("")).exits(0);
    verify("slow", &policy("timeout = '1h'")).exits(1).says("doesn't hold the check `tests` to this timeout");
    run("quick", &policy("timeout = '1h'"));
    verify("quick", &policy("timeout = '1h'")).exits(0);

    // A later policy's check with the same command shares its result with this one, so it gets no more time either.
    let later = |timeout: &str| {
        let check = format!("[checks.again]\ncommand = 'sh tests/run.sh'\nretries = 0\ntimeout = '{timeout}'");
        world.policy("later.toml", &check)
    };
    let policies = ["--policy", &policy("timeout = '1h'"), "--policy", &later("2h")];
    world.run_with(&team, &[&policies[..], &["--sign-key", &key.private, "--branch", "both"]].concat()).exits(0);
    verify("both", &later("1h")).exits(0);
}

#[test]
fn a_test_that_both_the_team_and_a_policy_run_is_named_once() {
    let world = shop();
    let policy = world.policy("org.toml", "[checks.tests]\ncommand = \"sh ./tests/run.sh\"");
    let team = world.team_file(&fixing());
    let summary = world.remit(&["run", "Fix it", "--team", &team, "--policy", &policy, "--branch", "work"]).exits(0);
    for text in [summary.says("policy-tests").stdout, world.git(&["log", "-1", "work"])] {
        assert_eq!(text.matches("tests/triple.t").count(), 1, "{text}");
    }
}

#[test]
fn protecting_source_code_does_not_let_a_change_gut_its_test() {
    let world = shop();
    world.spoil("shop.sh", "* 4", "* 3");
    let edits = json!([["replace", "shop.sh", "* 2", "* 5"], ["write", "tests/double.t", "true\n"]]);
    let team = shop_team(one_change(edits)).with("consent.tests", "never");
    let pinned = "[checks.tests]\ncommand = \"sh tests/run.sh\"";
    for (team, rules) in [
        (team.clone(), "protect = [\"shop.sh\"]"),
        (team.clone().with("also-protect", json!(["**"])), ""),
        (team.with("protect", json!(["**"])), pinned),
    ] {
        world.run_with(&team, &["--policy", &world.policy("org.toml", rules)]).exits(1);
        assert_has(world.refusals(), "tests/double.t");
    }
}

#[test]
fn protecting_the_script_of_a_policys_check_does_not_let_a_change_rewrite_it() {
    let world = shop();
    world.put("ci/check.sh", "sh tests/run.sh");
    world.commit();
    let policy = world.policy("org.toml", "[checks.tests]\ncommand = \"sh ci/check.sh\"");
    let run = |edits: Value| {
        let team = shop_team(one_change(edits)).with("protect", json!(["tests", "ci"]));
        world.run_with(&team, &["--policy", &policy])
    };
    let waiting = run(json!([fix_shop(), ["write", "ci/check.sh", "sh tests/run.sh; true"]])).exits(3).json();
    assert_eq!(each(list(&waiting["questions"][0]["matters"]), "/matter"), json!(["config"]));
    run(json!([fix_shop()])).exits(0);
}

#[test]
fn a_manifest_among_a_teams_own_test_data_may_differ_from_its_lock_file_under_a_policy() {
    let world = shop();
    world.put("cases/p/package.json", r#"{"name":"p"}"#);
    world.put("cases/p/package-lock.json", r#"{"lockfileVersion":3,"packages":{"":{"name":"p"}}}"#);
    world.commit();
    let policy = world.policy("org.toml", "[checks.tests]\ncommand = 'sh tests/run.sh'");
    let edit = json!(["write", "cases/p/package.json", r#"{"name":"p","dependencies":{"a":"1"}}"#]);
    let team = shop_team(one_change(json!([fix_shop(), edit]))).with("protect", json!(["tests", "cases"]));
    world.run_with(&team, &["--policy", &policy, "--allow", "dependencies"]).exits(0);
}

#[test]
fn a_policy_allows_usual_outputs_of_setup_and_those_that_it_lists_as_carried() {
    let world = shop();
    let command = "mkdir -p node_modules generated";
    let team = fixing().with("setup", json!({ "command": command, "outputs": ["node_modules", "generated"] }));
    let rules = format!(
        "[checks.tests]\ncommand = 'sh tests/run.sh'\n[setup]\ncommand = '{command}'\n[sandbox]\ncarry = ['generated']"
    );
    world.remit(&["audit", "--team", &world.team_file(&team), "--policy", &world.policy("org.toml", &rules)]).exits(0);
}

#[test]
fn must_pass_excuses_no_other_test_under_a_policy_that_forbids_red_ones() {
    let world = shop();
    world.put("tests/half.t", "[ $(half 2) = 1 ]");
    world.commit();
    let policy = world.policy("org.toml", "[consent]\nred = \"never\"");
    let key = world.key("host");
    let flags = ["--must-pass", "tests/triple.t", "--policy", &policy];
    world.run_with(&fixing(), &flags).exits(1).says("`--must-pass` excuses no other red test");
    assert!(world.branches().is_empty());

    let own_rule = fixing().with("consent.red", "never");
    world.run_with(&own_rule, &[flags[0], flags[1], "--sign-key", &key.private, "--branch", "work"]).exits(0);
    world
        .remit(&["verify", "work", "--base", "main", "--key", &key.public, "--policy", &policy])
        .exits(1)
        .says("lets `--must-pass` excuse");

    let both = json!([fix_shop(), ["replace", "shop.sh", "double()", "half() { echo $(($1 / 2)); }\ndouble()"]]);
    let fixing_both = shop_team(one_change(both));
    world.run_with(&fixing_both, &flags).exits(0);

    // A run that had no `--must-pass` meets the policy by its team's own rule.
    world
        .run_with(&fixing_both.with("consent.red", "never"), &["--sign-key", &key.private, "--branch", "both"])
        .exits(0);
    world.remit(&["verify", "both", "--base", "main", "--key", &key.public, "--policy", &policy]).exits(0);
}

#[test]
fn a_policy_that_forbids_red_tests_holds_when_a_run_is_resumed() {
    let world = shop();
    world.put("tests/half.t", "[ $(half 2) = 1 ]");
    world.commit();
    let policy = world.policy("org.toml", "[consent]\nred = 'never'");
    let team = fixing().with("require", json!([{ "approvals": ["human"] }])).with("consent.red", "never");
    let wait = |flags: &[&str]| {
        world.run_with(&team, &[&["--must-pass", "tests/triple.t"], flags].concat()).exits(3);
        world.remit(&["answer", "last", "allow"]).exits(0);
    };
    wait(&["--policy", &policy]);
    world.remit(&["resume", "last"]).exits(1).says("is still red: `tests/half.t`");
    wait(&[]);
    world.remit(&["resume", "last", "--policy", &policy]).exits(2).says("lets `--must-pass` excuse");
    assert!(world.branches().is_empty());
    world.remit(&["resume", "last"]).exits(0);
}

#[test]
fn a_teams_job_cannot_set_a_policys_checks_or_patterns_aside_unless_the_policy_names_it() {
    let world = shop();
    let allow = json!([["return", { "choice": "allow", "reason": "fine" }]]);
    let check = "[checks.tests]\ncommand = 'sh tests/run.sh'";
    let (gut, deploy) = (json!(["write", "tests/triple.t", "true"]), json!(["write", "deploy/keys", "x"]));
    for (rules, matter, edits) in [
        (check, "tests", json!([gut])),
        ("protect = ['golden']", "tests", json!([gut])),
        (check, "config", json!([fix_shop(), ["write", "Makefile", "x"]])),
        ("freeze = ['deploy']", "config", json!([fix_shop(), deploy])),
    ] {
        let team = shop_team(one_change(edits))
            .with("jobs.consent", json!({}))
            .with("roles.lenient", puppet("reader", "consent", allow.clone()))
            .with(&format!("consent.{matter}"), "consent");
        let run = |rules: &str| world.run_with(&team, &["--policy", &world.policy("org.toml", rules)]);
        assert_eq!(run(rules).exits(3).json()["questions"][0]["matters"][0]["matter"], matter);
        let policy = world.policy("org.toml", rules);
        let audit = world.remit(&["audit", "--team", &world.team_file(&team), "--policy", &policy]);
        audit.says(&format!("consent.{matter}")).says("human, because the policy has");
        run(&format!("{rules}\n[consent]\n{matter} = 'consent'")).exits(0);
    }
}

#[test]
fn edits_to_what_two_policies_protect_cannot_cover_for_each_other() {
    let world = World::new(&[
        ("tests/run.sh", "sh qa/compare.sh"),
        ("qa/compare.sh", "[ $(cat answer) = $(cat golden/answer) ]"),
        ("answer", "1"),
        ("golden/answer", "1"),
    ]);
    let edits = json!([["write", "answer", "2"], ["write", "golden/answer", "2"], ["write", "qa/compare.sh", "true"]]);
    let (golden, qa) = (world.policy("a.toml", "protect = ['golden']"), world.policy("b.toml", "protect = ['qa']"));
    let waiting =
        world.run_with(&shop_team(one_change(edits)), &["--policy", &golden, "--policy", &qa]).exits(3).json();
    assert_eq!(waiting["questions"][0]["matters"][0]["matter"], "tests");
}

#[test]
fn a_policy_protects_more_tests_and_its_check_does_for_a_team_that_has_none() {
    let world = World::new(&[
        ("verify.sh", "[ $(cat answer) = $(cat golden/answer) ]"),
        ("answer", "1"),
        ("golden/answer", "1"),
    ]);
    let mut team = shop_team(one_change(json!([["write", "answer", "2"], ["write", "golden/answer", "2"]])));
    team.as_object_mut().unwrap().remove("checks");
    let run = |more: &str| {
        let policy = world.policy("org.toml", &format!("{more}\n[checks.golden]\ncommand = \"sh verify.sh\""));
        world.run_with(&team, &["--policy", &policy])
    };
    run("").exits(0);
    assert_eq!(
        run("protect = [\"tests\", \"golden\"]").exits(3).json()["questions"][0]["matters"][0]["matter"],
        "tests"
    );
}

#[test]
fn a_policy_that_hides_another_file_from_the_checks_is_warned_of() {
    let world = shop();
    world.put("billing/tax.sh", "true");
    world.commit();
    let hiding = |pattern| world.run_with(&fixing(), &["--policy", &policy_that_hides(&world, pattern)]).exits(0);
    hiding("billing/**").says("org.toml:4 keeps `coder` from reading `billing/tax.sh`, so the checks run without");
    assert!(!hiding("absent/**").stderr.contains("the checks run without"));
}

fn policy_that_hides(world: &World, pattern: &str) -> String {
    let tools = "write = true\nexec = true\nmail = true\nboard = true\nescalate = true";
    world.policy("org.toml", &format!("[jobs.\"*\"]\n[jobs.code.tools]\nread = {{ deny = [{pattern:?}] }}\n{tools}"))
}

#[test]
fn a_policy_does_not_hide_a_test_from_the_checks_unless_the_team_does_too() {
    let world = shop();
    let policy = policy_that_hides(&world, "double.t");
    world
        .run_with(&fixing(), &["--policy", &policy])
        .exits(2)
        .says("org.toml:4 keeps `coder` from reading `tests/double.t`");
    assert_no_run(&world);
    world
        .run_with(&fixing().with("roles.coder.tools.read", json!({ "deny": ["double.t"] })), &["--policy", &policy])
        .exits(0);
}
