//! Reads the results of `cargo test` from what it prints, because stable Rust has no machine-readable test report.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use remit_core::checks::TestState;
use remit_core::types::text::clip;

use super::{Command, Hook, TestRunner, hook};
use crate::checks::reports::{Artifacts, Report};

pub struct Cargo;

impl TestRunner for Cargo {
    fn name(&self) -> &'static str {
        "cargo"
    }

    fn is_started_by(&self, command: &Command) -> bool {
        let subcommand = command.invocation().iter().skip(1).find(|word| !word.starts_with(['+', '-']));
        let prints_names =
            !command.is_redirected && !["--no-run", "--list", "--format"].iter().any(|flag| command.has(flag));
        command.program() == "cargo" && subcommand.is_some_and(|word| word == "test") && prints_names
    }

    fn hooks(&self) -> &'static [Hook] {
        &[hook!("cargo.sh")]
    }

    fn wrapper(&self) -> Option<(&'static [&'static str], &'static str)> {
        Some((&["cargo"], "cargo.sh"))
    }

    fn selector(&self, tests: &[&str]) -> Option<String> {
        // Rustdoc splits a filter at its spaces.
        let filter = |name: &&str| match name.trim_end_matches(" -").rsplit_once(' ') {
            Some((_, item)) => format!("{item}\n"),
            None => format!("{}\n", name.split_once("::").map_or(name.trim_end_matches(" -"), |(_, test)| test)),
        };
        // A filter matches part of a name, so the start of a shortened one is enough.
        Some(tests.iter().map(|name| filter(&name.trim_end_matches('…'))).collect())
    }

    fn read(&self, artifacts: &Artifacts) -> Result<Vec<Report>> {
        // The tests of each target, from the `--list` that the wrapper runs.
        let mut listed = BTreeMap::<String, Vec<String>>::new();
        for list in artifacts.reports("cargo", ".list") {
            for (target, lines) in by_target(&list.text) {
                let tests = lines.iter().filter_map(|line| line.strip_suffix(": test")).map(stable_name);
                listed.entry(target).or_default().extend(tests);
            }
        }
        let mut reports = Vec::new();
        for (target, lines) in by_target(artifacts.output) {
            let mut lines = lines.into_iter();
            while let Some(count) = lines.find_map(announced_count) {
                reports.extend(read_run(&target, count, &mut lines, listed.get(&target).map_or(&[], Vec::as_slice)));
            }
        }
        Ok(reports)
    }
}

/// The lines that each test program printed, with the name of its target. For doctests, that name is empty.
fn by_target(output: &str) -> Vec<(String, Vec<&str>)> {
    let mut targets = vec![(String::new(), Vec::new())];
    for line in output.lines() {
        let program = line.trim_start().strip_prefix("Running ").and_then(|rest| rest.strip_suffix([')', '`']));
        let name = program.and_then(|rest| rest.rsplit_once("/deps/")?.1.split(' ').next()?.rsplit_once('-'));
        if name.is_some() || line.starts_with("   Doc-tests ") {
            targets.push((name.map(|(name, _)| clip(name, 200)).unwrap_or_default(), Vec::new()));
        } else if let Some((_, lines)) = targets.last_mut() {
            lines.push(line);
        }
    }
    targets
}

/// Reads the number from a line such as `running 3 tests`.
fn announced_count(line: &str) -> Option<usize> {
    line.strip_prefix("running ")?.trim_end_matches('s').strip_suffix(" test")?.parse().ok()
}

/// A test's name without its `should panic` suffix, or a doctest's line number, which any edit above it would change.
fn stable_name(name: &str) -> String {
    name.split_once("(line ").map_or(name.trim_end_matches(" - should panic"), |(item, _)| item.trim_end()).to_owned()
}

/// What one test program printed, up to its line of totals.
#[derive(Default)]
struct PrintedRun<'a> {
    /// Each test's name as it was printed, and the text after its dots.
    results: Vec<(&'a str, &'a str)>,
    /// The tests that were said to be running for a long time.
    slow: Vec<String>,
    /// The names in the final list of failures.
    failures: BTreeSet<&'a str>,
    /// The text after `test result: `, or `None` if the program didn't finish.
    totals: Option<&'a str>,
}

impl<'a> PrintedRun<'a> {
    fn scan(lines: &mut impl Iterator<Item = &'a str>) -> Self {
        let mut run = Self::default();
        let mut has_failed = false;
        let mut is_in_summary = false;
        for line in lines {
            has_failed |= line == "failures:";
            // Totals that say "ok" after a failure were printed by the failed test itself.
            if let Some(totals) = line.strip_prefix("test result: ")
                && !(has_failed && totals.starts_with("ok"))
            {
                run.totals = Some(totals);
                break;
            } else if line == "failures:" || line == "successes:" {
                // The failed tests' output comes under the first such heading, and their names under the last.
                run.failures.clear();
                is_in_summary = true;
            } else if is_in_summary {
                if let Some(name) = line.strip_prefix("    ") {
                    run.failures.insert(name);
                }
            } else if let Some((before, result)) = line.split_once(" ... ") {
                // A program that a test starts can print before the name, or between the dots and the result.
                if let Some(name) = before.strip_prefix("test ").or_else(|| Some(before.rsplit_once("test ")?.1)) {
                    run.results.push((name, result));
                }
            } else if let Some((name, _)) =
                line.strip_prefix("test ").and_then(|rest| rest.split_once(" has been running for over "))
            {
                run.slow.push(stable_name(name));
            } else if ["ok", "FAILED", "ignored"].contains(&line)
                && let Some((_, result)) = run.results.last_mut()
            {
                *result = line;
            }
        }
        run
    }
}

/// Reads one test program's results, up to its line of totals. Returns `None` for a quiet run, which names no tests.
fn read_run<'a>(
    target: &str,
    count: usize,
    lines: &mut impl Iterator<Item = &'a str>,
    listed: &[String],
) -> Option<Report> {
    let PrintedRun { results, slow, failures, totals } = PrintedRun::scan(lines);
    if results.is_empty() && count > 0 && totals.is_some() {
        return None;
    }
    let full_name =
        |name: &str| if target.is_empty() { stable_name(name) } else { format!("{target}::{}", stable_name(name)) };
    let mut report = Report::default();
    for (name, result) in &results {
        let bare_name =
            ["- should panic", "- compile fail", "- compile"].iter().find_map(|suffix| name.strip_suffix(suffix));
        let state = match totals {
            _ if result.ends_with("ignored") || result.starts_with("ignored, ") => TestState::Skipped,
            Some(totals) if totals.starts_with("ok") => TestState::Passed,
            Some(_) if *result == "FAILED" => TestState::Failed,
            Some(_) if failures.contains(bare_name.unwrap_or(name).trim_end()) || failures.contains(name) => {
                TestState::Failed
            }
            Some(_) => TestState::Passed,
            None if result.ends_with("ok") => TestState::Passed,
            None if result.ends_with("FAILED") => TestState::Failed,
            None => {
                report.running.push(full_name(name));
                continue;
            }
        };
        report.tests.push((full_name(name), state));
    }
    if totals.is_none() {
        let ended: BTreeSet<_> = results.iter().map(|(name, _)| stable_name(name)).collect();
        let candidates = if slow.is_empty() { listed } else { &slow };
        let unended = candidates.iter().filter(|name| !ended.contains(*name));
        if report.running.is_empty() {
            report.running.extend(unended.map(|name| full_name(name)));
        }
        report.tests.push((format!("{target} (unfinished)"), TestState::Broken));
    }
    Some(report)
}
