//! The files that a person gives to a command: teams, policies, schemas, keys and goals.

use super::*;

const TEAM: &str = "format = 1\nextends = 'survey'\n";

fn padded(text: &str, bytes: usize) -> String {
    format!("{text}{}", "\n".repeat(bytes - text.len()))
}

fn audit(world: &World, more: &str) -> Out {
    world.remit(&["audit", "--team", &world.save("team.toml", format!("{TEAM}{more}\n"))])
}

fn audit_under(world: &World, rules: &str) -> Out {
    world.remit(&["audit", "--check", "true", "--policy", &world.policy("policy.toml", rules)])
}

fn audit_schema(world: &World, schema: &str) -> Out {
    audit(world, &format!("jobs.survey.takes = '{}'", world.save("schema.json", schema)))
}

#[test]
fn a_team_file_a_policy_and_a_schema_may_be_1_mib() {
    let world = World::new(&[]);
    let outcomes = |bytes| {
        [
            world.remit(&["audit", "--team", &world.save("team.toml", padded(TEAM, bytes))]),
            world.remit(&[
                "audit",
                "--check",
                "true",
                "--policy",
                &world.save("policy.toml", padded("format = 1", bytes)),
            ]),
            audit_schema(&world, &padded("{}", bytes)),
        ]
    };
    for (at_the_limit, above) in outcomes(MIB).into_iter().zip(outcomes(MIB + 1)) {
        at_the_limit.exits(0);
        above.exits(2).says("is over the limit of 1 MiB");
    }
}

#[test]
fn a_file_of_keys_and_a_signed_answer_may_be_1_mib() {
    let world = shop();
    let key = world.key("kim");
    let team = team_that_asks().with("checks.tests.retries", 0).with("people.kim", key.line.as_str());
    world.run(&team).exits(3);
    world.remit(&["answer", "last", "allow", "--identity", &key.private, "-o", &world.path("answer")]).exits(0);
    let grown = |path: &str, bytes| world.save("grown", padded(&std::fs::read_to_string(path).unwrap(), bytes));
    let outcomes = |bytes| {
        [
            world.remit(&[
                "answer",
                "last",
                "allow",
                "--identity",
                &grown(&key.private, bytes),
                "-o",
                &world.path("again"),
            ]),
            world.remit(&["answer", "last", "--signed", &grown(&world.path("answer"), bytes)]),
            world.remit(&["verify", "main", "--base", "main", "--key", &grown(&key.public, bytes)]),
        ]
    };
    for above in outcomes(MIB + 1) {
        above.exits(2).says("is over the limit of 1 MiB");
    }
    // The branch has no commits to verify.
    assert_eq!(outcomes(MIB).map(|out| out.code), [0, 0, 1]);
}

#[test]
fn a_table_may_have_256_entries_with_names_of_64_characters() {
    let world = World::new(&[]);
    let checks = |count| lines(count, |number| format!("checks.c{number}.command = 'true'"));
    let required = |count| lines(count, |_| "[[require]]\napprovals = ['human']".into());
    let named = |length| format!("checks.{}.command = 'true'", "n".repeat(length));
    audit(&world, &checks(256)).exits(0);
    audit(&world, &checks(257)).exits(2).says("[checks] has more than 256 entries");
    audit_under(&world, &checks(257)).exits(2).says("[checks] has more than 256 entries");
    audit_under(&world, &required(256)).exits(0);
    audit_under(&world, &required(257)).exits(2).says("[[require]] has more than 256 entries");
    audit(&world, &named(64)).exits(0);
    audit(&world, &named(65)).exits(2).says("use 1 to 64 letters");
}

#[test]
fn a_team_may_have_5000_people() {
    let world = World::new(&[]);
    let table = |count| toml::to_string(&json!({ "people": people(count) })).unwrap();
    audit(&world, &table(5000)).exits(0);
    audit(&world, &table(5001)).exits(2).says("[people] has more than 5000 entries");
}

#[test]
fn a_list_may_have_1000_patterns_of_1024_bytes_and_16_groups() {
    let world = World::new(&[]);
    let protecting = |patterns: Vec<String>| audit(&world, &format!("protect = {patterns:?}"));
    protecting(names("p", 1000)).exits(0);
    protecting(names("p", 1001)).exits(2).says("1001 patterns are more than the limit of 1000");
    protecting(vec!["p".repeat(1024), "{a,b}".repeat(16)]).exits(0);
    for pattern in ["p".repeat(1025), "{a,b}".repeat(17)] {
        protecting(vec![pattern]).exits(2).says("is over 1024 bytes or 16 groups");
    }
}

#[test]
#[ignore = "compiles a megabyte of patterns"]
fn on_request_1000_ordinary_wildcards_work_and_a_list_at_all_of_its_limits_at_once_is_refused() {
    let denying = |pattern: fn(usize) -> String| {
        let read = json!({ "deny": (0..1000).map(pattern).collect::<Value>() });
        shop().run(&team_that_fixes().with("roles.coder.tools.read", read))
    };
    denying(|number| format!("services/area{number}/**/secrets/*.{{pem,key}}")).exits(0);
    denying(|number| format!("{number:04}/**/{}{}*", "{a,b}".repeat(16), "p".repeat(935)))
        .exits(2)
        .says("too many and too long to match together");
}

#[test]
fn a_goal_may_be_256_kib() {
    let world = World::new(&[]);
    let team = world.team_file(&talkers(json!([]), &[]));
    let run = |goal: String| world.remit(&["run", "--team", &team, "--goal-file", &world.save("goal", goal)]);
    run("x".repeat(256 * KIB)).exits(0);
    run("x".repeat(256 * KIB + 1)).exits(2).says("is over the limit of 256 KiB");
    // This letter is two once it is normalised.
    run("x".repeat(256 * KIB - 3) + "\u{958}").exits(2).says("the goal is over 256 KiB").says("Hint: shorten it");
}

#[test]
#[ignore = "reads cases of 8 MiB"]
fn on_request_a_case_may_be_8_mib_and_extend_8_files() {
    let world = World::new(&[]);
    let test = |case: String| {
        world.put("cases/own.toml", case);
        world.remit(&["role", "test", "builtin:checker", "--cases", "cases", "--case", "own.toml"])
    };
    let extending = |number: usize| format!("format = 1\nextends = '../bases/{number}.toml'\n");
    world.put("bases/1.toml", "format = 1\ngoal = 'x'\nchange.a = 'b'\nexpect.verdict = 'approved'\n");
    (1..9).for_each(|number| world.put(&format!("bases/{}.toml", number + 1), extending(number)));
    test(padded(&extending(8), 8 * MIB)).exits(0);
    test(extending(9)).exits(2).says("more than 8 files extend each other");
    test(padded(&extending(1), 8 * MIB + 1)).exits(2).says("is over the limit of 8 MiB");
    put_sparse(&world, "cases/large", 8 * MIB + 1);
    test(extending(1) + "files.large.from = 'large'").exits(2).says("is over the limit of 8 MiB");
}

#[test]
fn a_schema_may_apply_10000_parts_to_one_value_and_have_100000_in_all() {
    let world = World::new(&[]);
    let all_of = |parts: usize| json!({ "allOf": vec![true; parts - 1] });
    audit_schema(&world, &all_of(10_000).to_string()).exits(0);
    audit_schema(&world, &all_of(10_001).to_string()).exits(2).says("too many parts for one value; the limit is 10000");

    // Besides the references, the root, its two tables and the definition count.
    let repeated = |more: usize| {
        let properties: Value = names("p", 98).into_iter().map(|name| (name, json!({ "$ref": "#/$defs/a" }))).collect();
        all_of(900 + more).with("properties", properties).with("$defs.a", all_of(1000)).to_string()
    };
    audit_schema(&world, &repeated(0)).exits(0);
    audit_schema(&world, &repeated(1)).exits(2).says("spelled out; the limit is 100000");
}

#[test]
fn a_schema_may_have_a_chain_of_100_references() {
    let world = World::new(&[]);
    let chain = |links: usize| {
        let link = |number: usize| json!({ "$ref": format!("#/$defs/d{}", number + 1) });
        let definitions: Value = (1..links).map(|number| (format!("d{number}"), link(number))).collect();
        link(0).with("$defs", definitions.with(&format!("d{links}"), json!({}))).to_string()
    };
    audit_schema(&world, &chain(100)).exits(0);
    audit_schema(&world, &chain(101)).exits(2).says("a chain of more than 100");
}

#[test]
fn a_value_may_be_reached_through_a_chain_of_1000_parts() {
    // Each level of the value takes 50 parts: 49 references, and `items`.
    let link = |number: usize| json!({ "$ref": format!("#/$defs/d{}", number + 1) });
    let definitions: Value = (1..49).map(|number| (format!("d{number}"), link(number))).collect();
    let last = json!({ "type": "array", "items": { "$ref": "#/$defs/d1" } });
    let schema = json!({ "items": link(0), "$defs": definitions.with("d49", last) });
    let nested = |depth, innermost| (0..depth).fold(innermost, |inner, _| json!([inner]));
    let values = [nested(20, json!([])), nested(20, json!(1)), nested(21, json!([])), nested(60, json!(1))];
    let script: Vec<_> = values.iter().map(|value| json!(["check-output", value])).collect();
    let world = World::new(&[]);
    world.run(&talkers(json!([["if", true, script], ["return", []]]), &[]).with("jobs.lead.returns", schema)).exits(0);
    let answers = world.calls("t1", "task.check-output");
    assert_taken(&answers[0]);
    assert_has(&answers[1], "has the wrong shape");
    assert_has(&answers[2], "nests too deep for its schema");
    assert_has(&answers[3], "nests too deep for its schema");
}

#[test]
fn a_value_may_take_100000_steps_and_two_for_each_byte() {
    // Each number takes 110 steps. It counts as 5 bytes, so it earns 10.
    let schema = json!({ "$ref": "#/$defs/list", "$defs": { "list": { "items": { "allOf": vec![true; 109] } } } });
    let script = json!([["check-output", vec![0; 1000]], ["check-output", vec![0; 1001]], ["return", []]]);
    let world = World::new(&[]);
    world.run(&talkers(script, &[]).with("jobs.lead.returns", schema)).exits(0);
    let answers = world.calls("t1", "task.check-output");
    assert_taken(&answers[0]);
    assert_has(&answers[1], "too many steps");
}
