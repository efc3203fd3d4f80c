//! Reads the results of `go test` from its JSON events, or from its `-v` output if the wrapper was bypassed.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use remit_core::checks::TestState;
use remit_core::types::text::clip;
use serde::Deserialize;

use super::{Command, Hook, TestRunner, any_of, hook};
use crate::checks::reports::{Artifacts, Report};

pub struct Go;

impl TestRunner for Go {
    fn name(&self) -> &'static str {
        "go"
    }

    fn is_started_by(&self, command: &Command) -> bool {
        command.program() == "go" && command.has("test") && !command.has("-c") && !command.has("-list")
    }

    fn hooks(&self) -> &'static [Hook] {
        &[hook!("go.sh")]
    }

    fn wrapper(&self) -> Option<(&'static [&'static str], &'static str)> {
        Some((&["go"], "go.sh"))
    }

    fn selector(&self, tests: &[&str]) -> Option<String> {
        let functions = tests.iter().flat_map(|name| name.split(['.', '/']));
        any_of(functions.filter(|part| ["Test", "Example", "Fuzz"].iter().any(|start| part.starts_with(start))))
    }

    fn read(&self, artifacts: &Artifacts) -> Result<Vec<Report>> {
        let from_hooks: Vec<_> = artifacts.reports("go", ".jsonl").map(|file| parse_events(&file.text)).collect();
        Ok(if from_hooks.is_empty() {
            parse_output(artifacts.output).into_iter().collect()
        } else {
            from_hooks.into_iter().flatten().collect()
        })
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Event {
    action: String,
    package: String,
    test: Option<String>,
}

/// A test's full name, without the `#01` that Go adds to subtests that share a name, because it depends on their order.
fn test_name(package: &str, test: &str) -> String {
    let without_number = |part: &'_ str| {
        part.rsplit_once('#')
            .filter(|(_, count)| count.len() > 1 && count.bytes().all(|b| b.is_ascii_digit()))
            .map_or(part, |(name, _)| name)
            .to_owned()
    };
    format!("{package}.{}", test.split('/').map(without_number).collect::<Vec<_>>().join("/"))
}

/// Returns `None` if Go never reached any package.
fn parse_events(text: &str) -> Option<Report> {
    let mut report = Report::default();
    let mut has_begun = false;
    // The tests that are running in each package.
    let mut running = BTreeMap::<String, BTreeSet<String>>::new();
    let mut packages_with_failures = BTreeSet::new();
    for line in text.lines() {
        let Ok(Event { action, package, test }) = serde_json::from_str(line) else {
            // Before Go 1.24, a package that doesn't build gets no event.
            if let Some((package, _)) = line.strip_prefix("FAIL\t").and_then(|rest| rest.split_once(" [")) {
                report.tests.push((package.to_owned(), TestState::Broken));
            }
            continue;
        };
        has_begun = true;
        let running_here = running.entry(package.clone()).or_default();
        let state = match action.as_str() {
            "pass" => Some(TestState::Passed),
            "skip" => Some(TestState::Skipped),
            "fail" => Some(TestState::Failed),
            _ => None,
        };
        match (test, state) {
            (Some(test), _) if test.starts_with("Benchmark") => {}
            (Some(test), Some(state)) => {
                running_here.remove(&test);
                if state == TestState::Failed {
                    packages_with_failures.insert(package.clone());
                }
                report.tests.push((test_name(&package, &test), state));
            }
            (Some(test), None) if action == "pause" => {
                running_here.remove(&test);
            }
            (Some(test), None) if action == "run" || action == "cont" => {
                running_here.insert(test);
            }
            // A panic or Go's own timeout ends the whole package.
            (None, Some(TestState::Failed))
                if !packages_with_failures.contains(&package) || !running_here.is_empty() =>
            {
                for test in std::mem::take(running_here) {
                    report.tests.push((test_name(&package, &test), TestState::Failed));
                }
                report.tests.push((package, TestState::Broken));
            }
            _ => {}
        }
    }
    report.running =
        running.iter().flat_map(|(package, tests)| tests.iter().map(|test| test_name(package, test))).collect();
    (has_begun || !report.tests.is_empty()).then_some(report)
}

/// Parses the output of `go test -v`. Without `-v`, Go names only the failures, which doesn't count as a report.
fn parse_output(output: &str) -> Option<Report> {
    let mut tests = Vec::new();
    // Go prints a package's name after its tests, so they wait here until then.
    let mut pending = Vec::new();
    for line in output.lines() {
        let result = line.trim_start().strip_prefix("--- ").and_then(|rest| rest.split_once(": "));
        if let Some((result, name)) = result.and_then(|(result, rest)| Some((result, rest.rsplit_once(" (")?.0))) {
            match result {
                "PASS" => pending.push((name, TestState::Passed)),
                "SKIP" => pending.push((name, TestState::Skipped)),
                "FAIL" => pending.push((name, TestState::Failed)),
                _ => {}
            }
        } else if let Some((result @ ("ok  " | "FAIL"), rest)) = line.split_once('\t') {
            let package = clip(rest.split_whitespace().next().unwrap_or_default(), 200);
            let is_broken = result == "FAIL" && pending.iter().all(|(_, state)| *state != TestState::Failed);
            tests.extend(pending.drain(..).map(|(test, state)| (test_name(&package, test), state)));
            if is_broken {
                tests.push((package, TestState::Broken));
            }
        }
    }
    (output.contains("=== RUN ") && !tests.is_empty()).then(|| tests.into_iter().collect())
}
