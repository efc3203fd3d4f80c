//! Reads CTest's results from its JUnit XML, or from its output if it wrote none.

use std::path::Path;

use anyhow::Result;
use remit_core::checks::TestState;

use super::{Command, Hook, TestRunner, Variables, any_of, hook};
use crate::checks::reports::{Artifacts, Report, junit};

pub struct Ctest;

impl TestRunner for Ctest {
    fn name(&self) -> &'static str {
        "ctest"
    }

    fn is_started_by(&self, command: &Command) -> bool {
        command.program() == "ctest"
            && !["-N", "-S", "--build-and-test", "--version"].iter().any(|flag| command.has(flag))
    }

    fn hooks(&self) -> &'static [Hook] {
        &[hook!("ctest.sh")]
    }

    fn wrapper(&self) -> Option<(&'static [&'static str], &'static str)> {
        Some((&["ctest"], "ctest.sh"))
    }

    fn prepare(&self, variables: &mut Variables, _: &Path, _: Option<&Path>) {
        variables.entry("CTEST_OUTPUT_ON_FAILURE".into()).or_insert("1".into());
    }

    fn selector(&self, tests: &[&str]) -> Option<String> {
        any_of(tests.iter().copied())
    }

    fn read(&self, artifacts: &Artifacts) -> Result<Vec<Report>> {
        let written: Vec<_> = artifacts.reports("ctest", ".xml").map(junit::parse_file).collect::<Result<_>>()?;
        Ok(if written.is_empty() { parse_output(artifacts.output).into_iter().collect() } else { written })
    }
}

/// Parses lines such as `    Start 1: adds` and `1/2 Test #1: adds ....   Passed    0.01 sec`.
fn parse_output(output: &str) -> Option<Report> {
    let mut report = Report::default();
    for line in output[output.find("Test project ")?..].lines() {
        let Some((head, rest)) = line.split_once(": ") else { continue };
        match head.split_whitespace().collect::<Vec<_>>()[..] {
            ["Start", number] if number.parse::<u32>().is_ok() => report.running.push(rest.to_owned()),
            [_, "Test", number] | [_, _, "Test", number] if number.starts_with('#') => {
                let Some((name, result)) = rest.split_once(" ...") else { continue };
                let state = match result.trim_start_matches(['.', ' ', '*']) {
                    result if result.starts_with("Passed") => TestState::Passed,
                    result if result.starts_with("Skipped") || result.contains("(Disabled)") => TestState::Skipped,
                    _ => TestState::Failed,
                };
                report.running.retain(|running| running != name);
                report.tests.push((name.to_owned(), state));
            }
            _ => {}
        }
    }
    Some(report)
}
