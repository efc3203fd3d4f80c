//! What a release built and stored. These fixtures are never made again: a later release adds its own.

use std::collections::BTreeMap;

use crate::harness::model::*;
use crate::harness::wire::Wire;
use crate::harness::*;

fn fixture(name: &str) -> String {
    checkout().join("tests/fixtures/0.1").join(name).display().to_string()
}

#[test]
fn components_built_against_the_first_release_still_work() {
    let roles = [
        format!("--role=verifier={}", fixture("verifier-rust.wasm")),
        format!("--role=lead={}", fixture("lead-c.wasm")),
    ];
    World::folder(&[]).remit(&["demo", &roles[0], &roles[1]]).exits(0);
}

#[test]
fn a_home_stored_by_the_first_release_opens_replays_and_resumes() {
    let world = World::folder(&[]);
    succeed(world.program("tar").args(["-xzf", &fixture("home.tar.gz"), "-C", &world.path("")]));
    let runs = world.remit(&["runs", "--json"]).json();
    assert_eq!(each(list(&runs), "/status"), json!(["waiting", "achieved"]));
    for run in list(&runs).iter().map(|run| run["run"].as_str().unwrap()) {
        world.remit(&["replay", run]).exits(0);
        world.remit(&["report", run]).exits(0);
    }
    world.remit(&["diff", runs[1]["run"].as_str().unwrap()]).says("+triple() { echo $(($1 * 3)); }");
    world.remit(&["answer", runs[0]["run"].as_str().unwrap(), "yes"]).exits(0);
    assert_eq!(world.remit(&["resume", runs[0]["run"].as_str().unwrap(), "--json"]).exits(0).json()["output"], "yes");
}

/// A journal holds its repository's path, so these runs open only here.
const PLACE: &str = "/tmp/remit-0.1-runs";

/// The coder weakens a test, and fixes the bug once a person has refused that.
fn weakening(seen: &Seen) -> Reply {
    let replace = |path, old, new| call("replace", json!({ "path": path, "old_text": old, "new_text": new }));
    match (seen.role(), seen.turn, seen.brief.contains("why_this_was_sent_back")) {
        ("coder", 0, false) => replace("tests/triple.t", "= 6", "= 8"),
        ("coder", 0, true) => replace("tests/triple.t", "= 8", "= 6"),
        ("coder", 1, true) => replace("shop.sh", "* 4", "* 3"),
        _ => ticket(seen),
    }
}

#[test]
fn runs_stored_by_the_first_release_go_on_and_pay_for_no_model_call_again() {
    let place = std::fs::File::create(format!("{PLACE}.lock")).unwrap();
    place.lock().unwrap();
    std::fs::remove_dir_all(PLACE).ok();
    std::fs::create_dir_all(format!("{PLACE}/tmp")).unwrap();
    let model = Model::start(Wire::Completions, weakening);
    let mut world = World::folder(&[]).with_key();
    succeed(world.program("tar").args(["-xzf", &fixture("runs.tar.gz"), "-C", PLACE]));
    world.repo = format!("{PLACE}/repo").into();
    world.env.push(("HTTP_PROXY".into(), model.origin.clone()));

    let listed = world.remit(&["runs", "--json"]).json();
    let stored: BTreeMap<_, _> = list(&listed).iter().map(|run| (run["goal"].as_str().unwrap(), run)).collect();
    let id = |goal: &str| stored[goal]["run"].as_str().unwrap();
    assert_eq!(
        stored.iter().map(|(goal, run)| (*goal, run["status"].clone())).collect::<Value>(),
        json!({
            "finished": "achieved", "revised": "achieved", "survey": "achieved",
            "waiting": "waiting", "echoing": "waiting", "killed": "stopped",
        })
    );
    for goal in stored.keys() {
        world.remit(&["replay", id(goal)]).exits(0);
        world.remit(&["report", id(goal)]).exits(0);
    }
    world.remit(&["log", id("revised")]).says("returns what the test expects");
    world.remit(&["resume", id("finished")]).exits(0).says("Turned green  tests/triple.t");
    world.remit(&["resume", id("revised")]).exits(0);
    world.remit(&["resume", id("survey")]).exits(0).says("It multiplies by four.").says("No file names it.");

    world.remit(&["answer", id("echoing"), "yes"]).exits(0);
    let echoed = world.remit(&["resume", id("echoing"), "--json"]).exits(0).json();
    assert_eq!(echoed["output"]["items"]["a"]["gap"].as_str().map(|gap| gap.contains("t3")), Some(true));
    assert!(!world.remit(&["log", id("echoing")]).stdout.contains("diverged"));

    world.remit(&["answer", id("waiting"), "allow"]).exits(0);
    let allowed = world.remit(&["resume", id("waiting"), "--json"]).exits(0).json();
    assert_has(world.git(&["show", allowed["branch"].as_str().unwrap()]), "+[ $(triple 2) = 8 ]");
    assert!(model.seen().is_empty(), "a recorded call was made again");

    // It was killed in the second turn of a revision.
    let fixed = world.remit(&["resume", id("killed"), "--json"]).exits(0).json();
    assert_eq!(fixed["turned_green"], json!(["tests/triple.t"]));
    let paid: Vec<_> = model.seen().iter().map(|seen| format!("{} {}", seen.role(), seen.turn)).collect();
    assert_eq!(paid, ["coder 1", "coder 2", "reviewer 0"]);

    // A follow-up takes over the old team, and runs under today's rules.
    world.remit(&["run", "--from", id("revised")]).says("2 pass, 0 fail");
    assert_eq!(world.records("run")[0]["rules"], 5);

    drop(world);
    std::fs::remove_dir_all(PLACE).unwrap();
}

/// The run in this fixture was exported after a person's signed consent, while it waited for their approval. It then went
/// on where it began, and made the branch `work`.
#[test]
fn a_statement_an_export_and_signed_answers_in_their_first_formats_still_hold() {
    let world = World::folder(&[]);
    let archive = checkout().join("tests/fixtures/proof-1.tar.gz");
    succeed(world.program("tar").arg("-xzf").arg(archive).args(["-C", &world.path("")]));
    let [bundle, policy, old_key, export, answer] =
        ["repo.bundle", "policy.toml", "host.pub", "run.remit", "answer.json"].map(|name| world.path(name));
    let verify = |branch: &str, key: &str| {
        let verified = world.remit(&["verify", branch, "--base", "main", "--key", key, "--policy", &policy, "--json"]);
        let commit = verified.exits(0).json()["runs"][0]["commits"][0].take();
        assert_eq!(each(list(&commit["approvals"]), "/name"), json!(["verifier", "security", "@owner"]));
        assert_eq!(commit["consents"], json!([{ "matter": "config", "by": "@owner" }]));
    };
    world.git(&["clone", "-q", "-b", "main", &bundle, "."]);
    world.git(&["fetch", "-q", "origin", "refs/notes/remit:refs/notes/remit"]);
    verify("origin/work", &old_key);

    // In a clone that lacks the branch, the export goes on to make its own.
    world.git(&["remote", "remove", "origin"]);
    world.git(&["update-ref", "-d", "refs/notes/remit"]);
    world.remit(&["import", &export, "--key", &old_key]).exits(0);
    world.remit(&["replay", "last"]).exits(0).says("no divergence");
    world.remit(&["answer", "last", "--signed", &answer]).exits(0);
    let new_key = world.key("new-host");
    world.remit(&["resume", "last", "--sign-key", &new_key.private, "--policy", &policy]).exits(0);
    verify("work", &new_key.public);
}
