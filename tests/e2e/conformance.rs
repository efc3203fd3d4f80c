//! One set of cases for every language: `tests/roles/probe` for the SDK, and `tests/roles/job` for generated types.

use regex::Regex;

use crate::authoring::{LANGS, QUICK_LANGS, SLOW_LANGS, role, workshop};
use crate::harness::*;

/// Builds a language's probe, and returns the requests that its model got in each case.
fn probe_requests(lang: &str, extension: &str) -> String {
    let (world, probe) = (workshop(), checkout().join("tests/roles/probe"));
    role(&world, &["new", lang, "--lang", lang, "--like", "verifier"]).exits(0);
    let read = |name: &str| std::fs::read_to_string(probe.join(name)).unwrap();
    world.put(&format!("{lang}/role.toml"), read("role.toml").replace("rust", lang));
    world.put(&format!("{lang}/role.{extension}"), read(&format!("role.{extension}")));

    let cases = probe.join("cases").display().to_string();
    let results = role(&world, &["test", lang, "--cases", &cases, "--case", "probe/", "--json"]).exits(0).json();
    assert_eq!(list(&results).len(), 4);
    let requests = format!("{:#}", each(list(&results), "/requests"));
    // A run's id holds its time, and a commit's id depends on that.
    Regex::new(r"\d{8}-\d{6}-[0-9a-f]{8}|\b[0-9a-f]{40}\b").unwrap().replace_all(&requests, "_").into_owned()
}

#[test]
#[ignore = "installs toolchains"]
fn the_same_conversations_send_the_same_requests_from_every_language() {
    let [(first, expected), others @ ..] = LANGS.map(|(lang, extension)| (lang, probe_requests(lang, extension)));
    assert_has(&expected, "You are a probe.");
    for (lang, requests) in others {
        for (line, expected_line) in requests.lines().zip(expected.lines()) {
            assert_eq!(line, expected_line, "{lang} differs from {first}");
        }
        assert_eq!(requests.len(), expected.len(), "{lang} differs from {first}");
    }
}

#[test]
#[ignore = "installs toolchains"]
fn a_role_for_a_job_of_ones_own_works_as_generated_and_builds_to_the_same_digest() {
    role_for_a_job_of_ones_own_works(&QUICK_LANGS);
}

#[test]
#[ignore = "run by `make test-sdks`"]
fn on_request_a_role_for_a_job_of_ones_own_works_in_the_slow_languages() {
    role_for_a_job_of_ones_own_works(&SLOW_LANGS);
}

fn role_for_a_job_of_ones_own_works(langs: &[&str]) {
    let fixture = |name: &str| checkout().join("tests/roles/job").join(name).display().to_string();
    for &lang in langs {
        let world = workshop();
        role(&world, &["new", lang, "--lang", lang, "--job", "triage", "--team", &fixture("team.toml")]).exits(0);
        let case = std::fs::read(fixture("cases/reads-every-kind-of-field.toml")).unwrap();
        world.put(&format!("{lang}/cases/every-field.toml"), case);
        role(&world, &["test", lang]).exits(0).says("2 passed, 0 failed");

        role(&world, &["build", lang]).exits(0).says("--role 'triager=");
        let read = |name: &str| std::fs::read(world.repo.join(lang).join(name)).unwrap();
        assert!(read("role.wasm") == read(".remit/test.wasm"), "{lang} built another component from the same source");
    }
}
