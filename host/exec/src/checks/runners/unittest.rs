//! Gets the results of Python's unittest from a hook on its runner, or from its output if Python loads no hooks.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use remit_core::checks::TestState;

use super::{Command, Hook, TestRunner, Variables, hook, prepend};
use crate::checks::reports::{Artifacts, Report, events};

pub struct Unittest;

impl TestRunner for Unittest {
    fn name(&self) -> &'static str {
        "unittest"
    }

    fn is_started_by(&self, command: &Command) -> bool {
        let loads_hooks = !["-I", "-E", "-S"].iter().any(|flag| command.has(flag));
        command.program() == "python"
            && command.value_of("-m") == Some("unittest")
            && (loads_hooks || command.has("-v"))
    }

    fn hooks(&self) -> &'static [Hook] {
        &[
            hook!("python.sh"),
            hook!("python/sitecustomize.py"),
            hook!("python/_remit_report.py"),
            hook!("python/_remit_unittest.py"),
        ]
    }

    fn wrapper(&self) -> Option<(&'static [&'static str], &'static str)> {
        Some((&["python", "python3"], "python.sh"))
    }

    fn prepare(&self, variables: &mut Variables, hooks: &Path, _: Option<&Path>) {
        prepend(variables, "PYTHONPATH", hooks.join("python"), ":");
    }

    fn read(&self, artifacts: &Artifacts) -> Result<Vec<Report>> {
        let from_hooks: Vec<_> = artifacts.reports("unittest", ".jsonl").map(events::parse).collect::<Result<_>>()?;
        Ok(if from_hooks.is_empty() { parse_output(artifacts.output).into_iter().collect() } else { from_hooks })
    }
}

/// Parses the output of `unittest -v`. Without `-v`, it names only the failures, which doesn't count as a report.
fn parse_output(output: &str) -> Option<Report> {
    let is_totals = |line: &str| line.starts_with("Ran ") && line.contains(" in ") && line.ends_with('s');
    let lines: Vec<_> = output.lines().collect();
    // What tests print is buffered, so most of it comes after the totals, where it is ignored.
    let end = lines.iter().rposition(|line| is_totals(line))?;
    let mut tests = BTreeMap::new();
    let mut current_test = None;
    // A run lists its tests as they go, and then prints a summary of the failures.
    let mut is_in_summary = false;
    let mut is_verbose = false;
    for (index, line) in lines[..end].iter().enumerate() {
        // The summary overrides the list, because a test can print anything in the middle of the list.
        let failure = ["FAIL: ", "ERROR: ", "UNEXPECTED SUCCESS: "].iter().find_map(|start| line.strip_prefix(start));
        if is_in_summary && let Some((name, state)) = failure.and_then(parse_test_name) {
            tests.insert(name, state);
        }
        if line.starts_with("======") || is_totals(line) {
            is_in_summary = !is_totals(line);
            current_test = None;
        }
        // If a test has a docstring, the dots are on the next line.
        let next = lines[index + 1];
        let has_dots = line.contains(") ... ")
            || (line.ends_with(')') && next.contains(" ... ") && parse_test_name(next).is_none());
        if !is_in_summary
            && has_dots
            && let Some((name, state)) = parse_test_name(line)
        {
            tests.insert(name.clone(), state);
            current_test = Some(name);
            is_verbose = true;
        }
        let result = line.rsplit(" ... ").next().unwrap_or(line);
        let is_skipped =
            result.starts_with("skipped '") || result.starts_with("skipped \"") || result == "expected failure";
        let state = if is_skipped {
            TestState::Skipped
        } else if result.ends_with("ok") {
            TestState::Passed
        } else {
            continue;
        };
        if let Some(name) = &current_test {
            tests.insert(name.clone(), state);
        }
    }
    is_verbose.then(|| tests.into_iter().collect())
}

/// Parses `test_a (shop.Cart.test_a)` into the test's name, and the state that it has unless it is seen to pass.
fn parse_test_name(line: &str) -> Option<(String, TestState)> {
    let (method, rest) = line.split_once(" (")?;
    let (qualifier, _) = rest.split_once(')')?;
    let is_dotted_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_.".contains(c));
    if !is_dotted_name(method) || !is_dotted_name(qualifier) {
        return None;
    }
    if qualifier.starts_with("unittest.loader._FailedTest") {
        return Some((method.to_owned(), TestState::Broken));
    }
    let state = if method.starts_with("setUp") || method.starts_with("tearDown") {
        TestState::Broken
    } else {
        TestState::Failed
    };
    Some((
        if qualifier.ends_with(&format!(".{method}")) { qualifier.to_owned() } else { format!("{qualifier}.{method}") },
        state,
    ))
}
