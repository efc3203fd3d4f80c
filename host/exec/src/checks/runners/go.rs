//! `go test`, through its JSON events. Where the wrapper was passed by, through what `-v` prints.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use remit_core::checks::TestState;
use remit_core::types::text::clip;
use serde::Deserialize;

use super::{Command, Hook, TestRunner, any_of, hook};
use crate::checks::reports::{Left, Report};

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

    fn read(&self, left: &Left) -> Result<Vec<Report>> {
        let hooked: Vec<_> = left.reports("go", ".jsonl").map(|file| events(&file.text)).collect();
        Ok(if hooked.is_empty() {
            printed(left.output).into_iter().collect()
        } else {
            hooked.into_iter().flatten().collect()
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

/// Go numbers subtests that share a name by their order.
fn test_name(package: &str, test: &str) -> String {
    let plain = |part: &'_ str| {
        part.rsplit_once('#')
            .filter(|(_, count)| count.len() > 1 && count.bytes().all(|b| b.is_ascii_digit()))
            .map_or(part, |(name, _)| name)
            .to_owned()
    };
    format!("{package}.{}", test.split('/').map(plain).collect::<Vec<_>>().join("/"))
}

/// `None` if it never came to any package.
fn events(text: &str) -> Option<Report> {
    let (mut report, mut has_begun) = (Report::default(), false);
    let (mut running, mut failed) = (BTreeMap::<String, BTreeSet<String>>::new(), BTreeSet::new());
    for line in text.lines() {
        let Ok(Event { action, package, test }) = serde_json::from_str(line) else {
            // Before Go 1.24, a package that doesn't build gets no event.
            let unbuilt = line.strip_prefix("FAIL\t").and_then(|rest| rest.split_once(" ["));
            report.tests.extend(unbuilt.map(|(package, _)| (package.to_owned(), TestState::Broken)));
            continue;
        };
        has_begun = true;
        let open = running.entry(package.clone()).or_default();
        let state = [("pass", TestState::Passed), ("skip", TestState::Skipped), ("fail", TestState::Failed)];
        let state = state.into_iter().find_map(|(word, state)| (word == action).then_some(state));
        match (test, state) {
            (Some(test), _) if test.starts_with("Benchmark") => {}
            (Some(test), Some(state)) => {
                open.remove(&test);
                failed.extend((state == TestState::Failed).then(|| package.clone()));
                report.tests.push((test_name(&package, &test), state));
            }
            (Some(test), None) if action == "pause" => drop(open.remove(&test)),
            (Some(test), None) if action == "run" || action == "cont" => drop(open.insert(test)),
            // A panic or Go's own timeout ends the whole package.
            (None, Some(TestState::Failed)) if !failed.contains(&package) || !open.is_empty() => {
                report
                    .tests
                    .extend(std::mem::take(open).iter().map(|test| (test_name(&package, test), TestState::Failed)));
                report.tests.push((package, TestState::Broken));
            }
            _ => {}
        }
    }
    report.running =
        running.iter().flat_map(|(package, tests)| tests.iter().map(|test| test_name(package, test))).collect();
    (has_begun || !report.tests.is_empty()).then_some(report)
}

/// Without `-v` it names only its failures, which is no report.
fn printed(output: &str) -> Option<Report> {
    let (mut tests, mut package) = (Vec::new(), Vec::new());
    for line in output.lines() {
        let result = line.trim_start().strip_prefix("--- ").and_then(|rest| rest.split_once(": "));
        if let Some((result, name)) = result.and_then(|(result, rest)| Some((result, rest.rsplit_once(" (")?.0))) {
            let states = [("PASS", TestState::Passed), ("SKIP", TestState::Skipped), ("FAIL", TestState::Failed)];
            package.extend(states.into_iter().find(|(word, _)| *word == result).map(|(_, state)| (name, state)));
        } else if let Some((result @ ("ok  " | "FAIL"), rest)) = line.split_once('\t') {
            let name = clip(rest.split_whitespace().next().unwrap_or_default(), 200);
            let unexplained = result == "FAIL" && package.iter().all(|(_, state)| *state != TestState::Failed);
            tests.extend(package.drain(..).map(|(test, state)| (test_name(&name, test), state)));
            tests.extend(unexplained.then_some((name, TestState::Broken)));
        }
    }
    (output.contains("=== RUN ") && !tests.is_empty()).then(|| tests.into_iter().collect())
}
