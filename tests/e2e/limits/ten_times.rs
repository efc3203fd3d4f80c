//! Ordinary input at ten times its usual size, which must simply work.

use super::*;
use crate::harness::model::{Model, ticket};
use crate::harness::wire::Wire;

/// Reports, exports and imports the last run. Returns its diff, if it has one.
fn look_at(world: &World) -> Out {
    assert_has(report(world), "</html>");
    world.remit(&["log", "last"]).exits(0);
    world.remit(&["export", "last", "-o", &world.path("export")]).exits(0);
    World::folder(&[]).remit(&["import", &world.path("export")]).exits(0);
    world.remit(&["diff", "last"])
}

#[track_caller]
fn assert_fixed(world: &World) {
    assert_has(world.landed("shop.sh"), "* 3");
    look_at(world).exits(0).says("+triple() { echo $(($1 * 3)); }");
}

#[test]
#[ignore = "is ten times the usual size"]
fn on_request_a_repository_of_20000_files() {
    let world = shop().with_key();
    for number in 0..20_000 {
        let text = lines(20, |line| format!("def part_{number}_{line}(n):\n    return n + {line}"));
        world.put(&format!("src/{}/{}/part_{number}.py", number % 20, number % 500), text);
    }
    world.commit();
    Model::start(Wire::Messages, ticket).run(&world, &[]).exits(0);
    assert_fixed(&world);
    world.remit(&["run", "triple() in shop.sh is wrong", "--check", "sh tests/run.sh"]).exits(0);
}

#[test]
#[ignore = "is ten times the usual size"]
fn on_request_a_suite_of_20000_tests() {
    let test = "import unittest\nfrom shop import *\n\nclass Shop(unittest.TestCase):\n    def test_triple(self): assert triple(2) == 6\n";
    let more = lines(19_999, |number| {
        format!("    def test_double_{number}(self): assert double({number}) == {}", 2 * number)
    });
    let code = "def double(n):\n    return n + n\n\n\ndef triple(n):\n    return n * 4\n";
    let world = World::new(&[("shop.py", code), ("test_shop.py", &(test.to_owned() + &more))]);
    let result = world.remit(&["run", "triple() is wrong", "--check", "python3 -m unittest", "--json"]).exits(0).json();
    assert_eq!(result["checks"][0]["passed"], 20_000);
    look_at(&world).exits(0).says("+    return n * 3");
}

#[test]
#[ignore = "is ten times the usual size"]
fn on_request_a_fix_that_turns_5000_of_20000_tests_green() {
    let runner = r#". ./shop.sh; echo 1..20000; seq -f 'ok - double %g' 15000
        [ $(triple 2) = 6 ] || { seq -f 'not ok - triple %g' 5000; exit 1; }; seq -f 'ok - triple %g' 5000"#;
    let world = shop();
    world.put("tests/run.sh", runner);
    world.commit();
    assert_eq!(world.run(&team_that_fixes()).exits(0).json()["checks"][0]["passed"], 20_000);
    assert_fixed(&world);
}

#[test]
#[ignore = "is ten times the usual size"]
fn on_request_a_goal_of_50_kb() {
    let log = lines(1000, |number| format!("  File \"lib/part_{number}.py\", line {number}, in Order.total"));
    let goal = format!("triple() is wrong\n\n{log}\nThat is the whole log.");
    assert!(goal.len() > 50_000);
    let (world, model) = (shop().with_key(), Model::start(Wire::Messages, ticket));
    let run = ["run", &goal, "--check", "sh tests/run.sh"];
    world.remit(&[&run[..], &["--model", "anthropic:scripted", "--base-url", &model.origin]].concat()).exits(0);
    assert!(model.seen().iter().all(|seen| seen.brief.contains("That is the whole log.")));
    assert_fixed(&world);
    world.remit(&run).exits(0);
}

#[test]
#[ignore = "is ten times the usual size"]
fn on_request_a_change_of_20000_lines_in_300_files() {
    let world = shop();
    for number in 0..300 {
        world.put(
            &format!("src/part_{number}.py"),
            lines(70, |line| format!("value_{number}_{line} = old_name({line})")),
        );
    }
    world.commit();
    let edits = json!([fix_shop(), ["replace-all", "src/**", "old_name", "new_name"]]);
    world.run(&shop_team(one_change(edits)).with("roles.verifier", checker())).exits(0);
    assert_has(
        world.git(&["diff", "--shortstat", "main", &world.branches()[0]]),
        "301 files changed, 21001 insertions",
    );
    assert_eq!(look_at(&world).exits(0).stdout.matches("new_name").count(), 21_000);
}

#[test]
#[ignore = "is ten times the usual size"]
fn on_request_a_team_of_50_roles() {
    let verifiers = names("verifier", 47);
    let add = |team: Value, name: &String| {
        team.with(&format!("roles.{name}"), puppet("judge", "review", json!([["approve"]])))
    };
    let team = verifiers.iter().fold(team_that_fixes(), add).with("require", json!([{ "approvals": verifiers }]));
    let world = shop();
    assert_eq!(
        world.remit(&["audit", "--json", "--team", &world.team_file(&team)]).exits(0).json()["roles"]
            .as_object()
            .unwrap()
            .len(),
        50
    );
    world.run(&team).exits(0);
    let message = world.git(&["log", "-1", &world.branches()[0]]);
    verifiers.iter().for_each(|name| assert_has(&message, name));
    assert_fixed(&world);
}

#[test]
#[ignore = "is ten times the usual size"]
fn on_request_a_policy_of_100_requirements_and_500_people() {
    let world = shop();
    let (kim, host) = (world.key("kim"), world.key("host"));
    (0..99).for_each(|number| world.put(&format!("area{number}/notes"), ""));
    world.commit();
    let area = |number| json!({ "paths": [format!("area{number}/**")], "approvals": [format!("@person{number}")] });
    let require: Value = (0..99).map(area).chain([json!({ "paths": ["shop.sh"], "approvals": ["@kim"] })]).collect();
    let rules = json!({ "require": require, "people": people(499).with("kim", kim.line) });
    let policy = world.policy("policy.toml", &toml::to_string(&rules).unwrap());
    world.remit(&["audit", "--check", "true", "--policy", &policy]).exits(0);
    world.run_with(&team_that_fixes(), &["--policy", &policy, "--sign-key", &host.private]).exits(3);
    world.remit(&["answer", "last", "allow", "--identity", &kim.private]).exits(0);
    world.remit(&["resume", "last"]).exits(0);
    world
        .remit(&["verify", &world.branches()[0], "--base", "main", "--key", &host.public, "--policy", &policy])
        .exits(0)
        .says("@kim");
    assert_fixed(&world);
}

#[test]
#[ignore = "is ten times the usual size"]
fn on_request_a_review_of_200_commits_with_100_comments() {
    let world = shop();
    world.spoil("shop.sh", "* 4", "* 3");
    add_commits(&world, "topic", 200, |number| {
        let text = lines(30, |line| format!("part_{number}_{line}() {{ echo {line}; }}"));
        (format!("Add part {number}\n\nThe shop needs it."), vec![(format!("lib/{number}.sh"), text)])
    });
    let script = json!([["each", 100, [["comment", "lib/${it}.sh", 7, "Remark ${it}."]]], ["approve"]]);
    let team = json!({ "format": 1, "extends": "offline" })
        .with("checks.tests.command", "sh tests/run.sh")
        .with("roles.verifier", puppet("judge", "review", script));
    let sarif = world.path("review.sarif");
    let out = world.remit(&["review", "topic", "--team", &world.team_file(&team), "--sarif", &sarif]).exits(0);
    assert_eq!(out.stdout.matches("Remark ").count(), 100);
    assert_eq!(std::fs::read_to_string(sarif).unwrap().matches("Remark ").count(), 100);
    assert_has(report(&world), "Remark 99.");
    assert_eq!(look_at(&world).exits(0).stdout.matches("\n+part_").count(), 6000);
}

#[test]
#[ignore = "is ten times the usual size"]
fn on_request_a_survey_of_5000_rows() {
    let world = World::folder(&[]);
    for number in 0..5000 {
        world.put(
            &format!("filings/firm{number}.md"),
            format!("# Firm{number}\n\nRetention: {number} days\n\nStaff: 12\n"),
        );
    }
    let items =
        world.save("items.csv", format!("Id,Supplier\n{}", lines(5000, |number| format!("{number},Firm{number}"))));
    let table = world.path("table.csv");
    let flags = ["--items", &items, "--items-column", "Supplier", "--fields", "retention,staff", "--output", &table];
    world.remit(&[&["run", "How long, and how many?", "--team", "survey", "--strict"], &flags[..]].concat()).exits(0);
    let table = std::fs::read_to_string(table).unwrap();
    assert_eq!(table.lines().count(), 5001);
    for (number, row) in table.lines().skip(1).enumerate() {
        assert_has(row, &format!("\"Firm{number}\",\"{number} days\",12,\"found\""));
    }
    world.remit(&["resume", "last", "--output", &world.path("table.xlsx")]).exits(0);
    look_at(&world).says("has changed nothing");
}
