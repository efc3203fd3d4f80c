//! What a release built and stored. These fixtures are never made again: a later release adds its own.

use std::collections::BTreeMap;

use crate::harness::model::*;
use crate::harness::served::Served;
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

/// A journal holds its repository's path, so a fixture's runs open only in the folder where they were made.
pub struct Place {
    path: &'static str,
    _lock: std::fs::File,
}

impl Place {
    /// Unpacks the archive there, and moves the world to it. Drop the world first, as that replays its runs.
    pub fn unpack(world: &mut World, archive: &str, path: &'static str) -> Self {
        let lock = std::fs::File::create(format!("{path}.lock")).unwrap();
        lock.lock().unwrap();
        std::fs::remove_dir_all(path).ok();
        std::fs::create_dir_all(format!("{path}/tmp")).unwrap();
        let archive = checkout().join("tests/fixtures").join(archive);
        succeed(world.program("tar").args(["--no-same-owner", "-C", path, "-xzf"]).arg(archive));
        world.repo = format!("{path}/repo").into();
        Self { path, _lock: lock }
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            std::fs::remove_dir_all(self.path).unwrap();
        }
    }
}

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
    let mut world = World::folder(&[]).with_key();
    let _place = Place::unpack(&mut world, &fixture("runs.tar.gz"), "/tmp/remit-0.1-runs");
    let model = Model::start(Wire::Completions, weakening);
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

/// Checks the tickets of a server's fixture, whose policy requires the approval of the person with the token: one is
/// finished, one waits for them, and one was queued when the server stopped.
pub fn finish_stored_tickets(world: &World, server: &Served) {
    let owner = server.person_with(std::fs::read_to_string(world.path("token")).unwrap().trim());
    let tickets = owner.runs();
    assert_eq!(each(&tickets, "/title"), json!(["queued", "waiting", "finished"]));
    for ticket in &tickets {
        let run = ticket["run"].as_str().unwrap();
        if ticket["title"] != "finished" {
            owner.wait(run, "waiting");
            owner.command(run, "answer", json!({ "question": "q1", "choice": "allow" })).has(204);
        }
        let branch = owner.wait(run, "achieved")["branch"].as_str().unwrap().to_owned();
        assert_has(world.git(&["show", &branch]), "@owner");
        assert_has(owner.get(&format!("/v1/runs/{run}/diff")).has(200).text, "shop.sh");
    }
}

/// Its journals are in format 2 under version 5 of the rules. It also has a record of trust, and the caches of `[setup]`, of
/// builds and of documents' text.
#[test]
fn a_servers_home_in_format_2_keeps_its_tickets_tokens_trust_and_survey() {
    let mut world = World::folder(&[]);
    let _place = Place::unpack(&mut world, "server-2.tar.gz", "/tmp/remit-server-2");
    let runs = world.remit(&["runs", "--json"]).json();
    let survey = list(&runs).last().unwrap()["run"].as_str().unwrap();
    let table = world.path("table.csv");
    world.remit(&["resume", survey, "--output", &table]).exits(0).says("password.pdf");
    assert_has(std::fs::read_to_string(table).unwrap(), "five years");
    world.remit(&["report", survey]).exits(0);

    let server = world.serve_with(&["--repo", "shop=.", "--policy", &world.path("policy.toml")]);
    finish_stored_tickets(&world, &server);
    drop(server);
    drop(world);
}
