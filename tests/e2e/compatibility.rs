//! What a release built and stored. These fixtures are never made again: a later release adds its own.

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
