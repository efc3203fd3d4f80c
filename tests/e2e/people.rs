//! `[people]`: answers, approvals and consents that a named person signs.

use remit_core::ledger::{Command, CommandRejected, Ruling};

use crate::harness::*;

fn with_people(team: Value, kim: &Key, lee: &Key) -> Value {
    team.with("people", json!({ "kim": kim.line, "lee": lee.line }))
}

fn message(world: &World) -> String {
    world.git(&["log", "-1", world.branches().last().unwrap()])
}

#[test]
fn only_the_person_who_is_named_can_approve_and_only_once_the_checks_pass() {
    let world = shop();
    let (kim, lee, stranger) = (world.key("kim"), world.key_of_kind("lee", "ecdsa"), world.key("stranger"));
    let team = |edit: Value| {
        with_people(shop_team(one_change(json!([edit]))), &kim, &lee)
            .with("require", json!([{ "approvals": ["human", "@lee"] }]))
    };
    world.run(&team(json!(["replace", "shop.sh", "* 2", "* 5"]))).exits(1);
    assert!(world.records("asked").is_empty());

    assert_eq!(world.run(&team(fix_shop())).exits(3).json()["questions"][0]["person"], "@lee");
    let answer = |choice, key: &Key| world.remit(&["answer", "last", choice, "--identity", &key.private]);
    world.remit(&["answer", "last"]).says("--identity YOUR_KEY allow");
    world.remit(&["answer", "last", "allow"]).exits(2).says("only `lee` may answer");
    answer("allow", &stranger).exits(2).says("belongs to none of the run's people");
    answer("allow", &kim).exits(2).says("is for @lee to answer");
    world.remit(&["answer", "last", "allow", "--identity", &lee.public]).exits(2).says("is not an OpenSSH private key");
    world.remit(&["resume", "last"]).exits(3);
    answer("refuse", &lee).exits(0);
    world.remit(&["resume", "last"]).exits(1);
    assert_has(world.refusals(), "`@lee` refused");

    world.run(&team(fix_shop())).exits(3);
    answer("allow", &lee).exits(0);
    world.remit(&["resume", "last"]).exits(0).says("@lee");
    assert_has(message(&world), "Remit-Approved-By: @lee");
}

#[test]
fn consent_names_who_gave_it_whether_beforehand_or_at_the_terminal() {
    let world = shop();
    let (kim, lee, stranger) = (world.key("kim"), world.key("lee"), world.key("stranger"));
    let plain = shop_team(one_change(json!([fix_shop(), ["write", "Makefile", "all:\n"]])));
    let team = with_people(plain.clone(), &kim, &lee);
    world.run_with(&team, &["--allow", "config"]).exits(2).says("add `--identity FILE`");
    world.run_with(&team, &["--allow", "config", "--identity", &stranger.private]).exits(2).says("belongs to none");
    world.run_with(&plain, &["--identity", &kim.private]).exits(2).says("no [people]");

    let allowed = world.run_with(&team, &["--allow", "config", "--identity", &kim.private, "--branch", "remit/a"]);
    assert_eq!(allowed.exits(0).json()["consents"], json!([{ "matter": "config", "by": "@kim" }]));
    assert_has(message(&world), "Remit-Allowed-By: @kim");

    let file = world.team_file(&team);
    let args = ["run", "x", "--team", &file, "--identity", &lee.private, "--branch", "remit/b"];
    world.at_a_terminal("Type allow or refuse", "allow", &args).exits(0);
    assert_has(message(&world), "Remit-Consent: config by @lee");
}

#[test]
fn a_signed_answer_holds_for_one_choice_in_one_run() {
    let world = shop();
    let (kim, lee) = (world.key("kim"), world.key("lee"));
    let team = with_people(shop_team(one_change(json!([fix_shop()]))), &kim, &lee)
        .with("require", json!([{ "approvals": ["human"] }]));
    let first = world.run(&team).exits(3).json()["run"].as_str().unwrap().to_owned();
    world.remit(&["answer", &first, "allow"]).exits(2).says("only `kim`, `lee` may answer");
    let file = world.path("answer.json");
    world.remit(&["answer", &first, "refuse", "--identity", &kim.private, "-o", &file]).exits(0);
    let signed = std::fs::read_to_string(&file).unwrap();
    let give = |run: &str, text: String| world.remit(&["answer", run, "--signed", &world.save("given.json", text)]);

    let second = world.run(&team).exits(3).json()["run"].as_str().unwrap().to_owned();
    give(&second, signed.clone()).exits(2).says("answers the run");
    give(&second, signed.replace(&first, &second)).exits(2).says("the signature is not one of this answer");
    give(&first, signed.replace("\"refuse\"", "\"allow\"")).exits(2).says("the signature is not one of this answer");
    give(&first, signed[..signed.len() / 2].to_owned()).exits(2).says("is not a signed answer");
    give(&first, format!("\u{feff}{}", signed.replace("\"human\"", "\"@lee\"").replace('\n', "\r\n"))).exits(0);
    world.remit(&["log", &first]).says("is ruled on by @kim");

    // A command that claims a name, and skips the command line, is no better.
    block_on(async {
        let run = remit::Host::new(world.variables()).unwrap().open(&second).await.unwrap();
        let ruling = Ruling { by: "@kim".into(), choice: Some("allow".into()), reason: String::new() };
        let error = run
            .send(Command::Answer { question: "q1".into(), ruling, signature: None, token_of: None })
            .await
            .unwrap_err();
        assert!(matches!(error.downcast_ref(), Some(CommandRejected::SignatureNeeded { .. })), "{error}");
        run.answer_as(&lee.private, "q1", "allow", "").await.unwrap();
    });
    world.remit(&["resume", &second]).exits(0);
    assert_has(message(&world), "Remit-Approved-By: @lee");
}

#[test]
fn the_people_of_a_team_and_its_policies_intersect() {
    let world = shop();
    let (kim, lee) = (world.key("kim"), world.key("lee"));
    let team = with_people(shop_team(json!([["escalate", "escalation", "Well?"]])), &kim, &lee);
    let policy =
        world.policy("org.toml", &format!("[people]\nkim = {:?}\nlee = {:?}", kim.line, world.key("other").line));
    world.run_with(&team, &["--policy", &policy]).exits(3);
    world.remit(&["answer", "last", "yes", "--identity", &lee.private]).exits(2).says("who are `kim`");
    world.remit(&["answer", "last", "yes", "--identity", &kim.private]).exits(0);

    let strangers = world.policy("strangers.toml", &format!("[people]\nsam = {:?}", world.key("sam").line));
    world.run_with(&team, &["--policy", &strangers]).exits(3).says("nobody can answer a question");
    world.remit(&["answer", "last", "yes", "--identity", &kim.private]).exits(2).says("make those tables agree");

    let needs_lee = team.with("require", json!([{ "approvals": ["@lee"] }]));
    world.run_with(&needs_lee, &["--policy", &policy]).exits(2).says("`@lee` must approve").says("org.toml:2");
    world.run(&with_people(shop_team(json!([])), &kim, &kim)).exits(2).says("has the same key as");
}
