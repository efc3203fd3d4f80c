//! `cargo test`, through what it prints: stable Rust has no report for programs.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use remit_core::checks::TestState;
use remit_core::types::text::clip;

use super::{Command, Hook, TestRunner, hook};
use crate::checks::reports::{Left, Report};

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
        Some(tests.iter().map(filter).collect())
    }

    fn read(&self, left: &Left) -> Result<Vec<Report>> {
        let mut listed = BTreeMap::<String, Vec<String>>::new();
        for list in left.reports("cargo", ".list") {
            for (target, lines) in by_target(&list.text) {
                listed
                    .entry(target)
                    .or_default()
                    .extend(lines.iter().filter_map(|line| line.strip_suffix(": test")).map(plain_name));
            }
        }
        let mut reports = Vec::new();
        for (target, lines) in by_target(left.output) {
            let mut lines = lines.into_iter();
            while let Some(count) = lines.find_map(announced) {
                reports.extend(read_run(&target, count, &mut lines, listed.get(&target).map_or(&[], Vec::as_slice)));
            }
        }
        Ok(reports)
    }
}

/// The lines that each test program printed, under the name of its target. Doctests have none.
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

/// From `running 3 tests`.
fn announced(line: &str) -> Option<usize> {
    line.strip_prefix("running ")?.trim_end_matches('s').strip_suffix(" test")?.parse().ok()
}

/// An edit above a doctest moves its line.
fn plain_name(name: &str) -> String {
    name.split_once("(line ").map_or(name.trim_end_matches(" - should panic"), |(item, _)| item.trim_end()).to_owned()
}

/// Reads up to the line with the totals. `None` for a quiet run, which names no test.
fn read_run<'a>(
    target: &str,
    count: usize,
    lines: &mut impl Iterator<Item = &'a str>,
    listed: &[String],
) -> Option<Report> {
    // Each test as it was printed, with what came after its dots. A program that a test starts prints in between.
    let (mut seen, mut slow) = (Vec::<(&str, &str)>::new(), Vec::new());
    let (mut failures, mut is_listening, mut totals) = (BTreeSet::new(), true, None);
    let mut has_failed = false;
    for line in lines {
        has_failed |= line == "failures:";
        // A failed test may itself have printed such a line.
        if let Some(result) =
            line.strip_prefix("test result: ").filter(|result| !(has_failed && result.starts_with("ok")))
        {
            totals = Some(result);
            break;
        } else if line == "failures:" || line == "successes:" {
            // What failed tests printed comes under the first of these, and their names under the last.
            (failures, is_listening) = (BTreeSet::new(), false);
        } else if !is_listening {
            failures.extend(line.strip_prefix("    "));
        } else if let Some((before, result)) = line.split_once(" ... ") {
            let name = before.strip_prefix("test ").or_else(|| Some(before.rsplit_once("test ")?.1));
            seen.extend(name.map(|name| (name, result)));
        } else if let Some((name, _)) =
            line.strip_prefix("test ").and_then(|rest| rest.split_once(" has been running for over "))
        {
            slow.push(plain_name(name));
        } else if let Some((_, result)) = seen.last_mut().filter(|_| ["ok", "FAILED", "ignored"].contains(&line)) {
            *result = line;
        }
    }
    if seen.is_empty() && count > 0 && totals.is_some() {
        return None;
    }
    let whole =
        |name: &str| if target.is_empty() { plain_name(name) } else { format!("{target}::{}", plain_name(name)) };
    let mut report = Report::default();
    for (name, result) in &seen {
        let unadorned =
            ["- should panic", "- compile fail", "- compile"].iter().find_map(|mark| name.strip_suffix(mark));
        let state = match totals {
            _ if result.ends_with("ignored") || result.starts_with("ignored, ") => TestState::Skipped,
            Some(totals) if totals.starts_with("ok") => TestState::Passed,
            Some(_) if *result == "FAILED" => TestState::Failed,
            Some(_) if failures.contains(unadorned.unwrap_or(name).trim_end()) || failures.contains(name) => {
                TestState::Failed
            }
            Some(_) => TestState::Passed,
            None if result.ends_with("ok") => TestState::Passed,
            None if result.ends_with("FAILED") => TestState::Failed,
            None => {
                report.running.push(whole(name));
                continue;
            }
        };
        report.tests.push((whole(name), state));
    }
    if totals.is_none() {
        let ended: BTreeSet<_> = seen.iter().map(|(name, _)| plain_name(name)).collect();
        let unended = if slow.is_empty() { listed } else { &slow }.iter().filter(|name| !ended.contains(*name));
        if report.running.is_empty() {
            report.running.extend(unended.map(|name| whole(name)));
        }
        report.tests.push((format!("{target} (unfinished)"), TestState::Broken));
    }
    Some(report)
}
