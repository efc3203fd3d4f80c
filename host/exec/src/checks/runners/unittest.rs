//! Python's unittest, through a hook on its runner. Where Python is told to load none, through what it prints.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use remit_core::checks::TestState;

use super::{Command, Hook, TestRunner, Variables, hook, prepend};
use crate::checks::reports::{Left, Report, events};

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

    fn read(&self, left: &Left) -> Result<Vec<Report>> {
        let hooked: Vec<_> = left.reports("unittest", ".jsonl").map(events::parse).collect::<Result<_>>()?;
        Ok(if hooked.is_empty() { printed(left.output).into_iter().collect() } else { hooked })
    }
}

/// What it prints with `-v`. Without that it names only its failures, which is no report.
fn printed(output: &str) -> Option<Report> {
    let allows_all = |line: &str| line.starts_with("Ran ") && line.contains(" in ") && line.ends_with('s');
    let lines: Vec<_> = output.lines().collect();
    // What tests print is buffered, and mostly comes after this.
    let end = lines.iter().rposition(|line| allows_all(line))?;
    let (mut tests, mut current, mut listing, mut is_verbose) = (BTreeMap::new(), None, true, false);
    for (index, line) in lines[..end].iter().enumerate() {
        // The list at the end decides, as a test can print anything in between.
        let failure = ["FAIL: ", "ERROR: ", "UNEXPECTED SUCCESS: "].iter().find_map(|start| line.strip_prefix(start));
        tests.extend(failure.filter(|_| !listing).and_then(unittest_name));
        if line.starts_with("======") || allows_all(line) {
            (listing, current) = (allows_all(line), None);
        }
        // A docstring puts the dots on a line of its own.
        let has_dots = line.contains(") ... ")
            || (line.ends_with(')') && lines[index + 1].contains(" ... ") && unittest_name(lines[index + 1]).is_none());
        if let Some((name, state)) = unittest_name(line).filter(|_| listing && has_dots) {
            tests.insert(name.clone(), state);
            (current, is_verbose) = (Some(name), true);
        }
        let result = line.rsplit(" ... ").next().unwrap_or(line);
        let state = match result {
            _ if result.starts_with("skipped '")
                || result.starts_with("skipped \"")
                || result == "expected failure" =>
            {
                TestState::Skipped
            }
            _ if result.ends_with("ok") => TestState::Passed,
            _ => continue,
        };
        tests.extend(current.clone().map(|name| (name, state)));
    }
    is_verbose.then(|| tests.into_iter().collect())
}

/// From `test_a (shop.Cart.test_a)`, the test's name and what it is unless it passes.
fn unittest_name(line: &str) -> Option<(String, TestState)> {
    let (method, rest) = line.split_once(" (")?;
    let (place, _) = rest.split_once(')')?;
    if ![method, place]
        .iter()
        .all(|name| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_.".contains(c)))
    {
        return None;
    }
    if place.starts_with("unittest.loader._FailedTest") {
        return Some((method.to_owned(), TestState::Broken));
    }
    let state = if method.starts_with("setUp") || method.starts_with("tearDown") {
        TestState::Broken
    } else {
        TestState::Failed
    };
    Some((if place.ends_with(&format!(".{method}")) { place.to_owned() } else { format!("{place}.{method}") }, state))
}
