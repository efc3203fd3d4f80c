//! Gets the results of Node's built-in runner from a reporter, or from its output if the wrapper was bypassed.

use std::path::Path;

use anyhow::Result;
use remit_core::checks::TestState;
use remit_core::types::text::clip;

use super::{Command, Hook, TestRunner, Variables, any_of, hook, prepend};
use crate::checks::reports::{Artifacts, Report, events, state_of_script_or_test};

pub struct Node;

impl TestRunner for Node {
    fn name(&self) -> &'static str {
        "node"
    }

    fn is_started_by(&self, command: &Command) -> bool {
        command.program() == "node" && command.has("--test")
    }

    fn hooks(&self) -> &'static [Hook] {
        &[hook!("node.sh"), hook!("node.cjs"), hook!("preload.cjs"), hook!("report.cjs"), hook!("arguments.cjs")]
    }

    fn wrapper(&self) -> Option<(&'static [&'static str], &'static str)> {
        Some((&["node"], "node.sh"))
    }

    fn prepare(&self, variables: &mut Variables, hooks: &Path, _: Option<&Path>) {
        prepend(variables, "NODE_OPTIONS", format!("--require \"{}/preload.cjs\"", hooks.display()), " ");
    }

    /// Selects each test by the last part of its name. Its parent fails or passes with it, and so is in `tests` too.
    fn selector(&self, tests: &[&str]) -> Option<String> {
        any_of(tests.iter().filter_map(|name| name.rsplit(" > ").next()))
    }

    fn read(&self, artifacts: &Artifacts) -> Result<Vec<Report>> {
        let from_hooks: Vec<_> = artifacts.reports("node", ".jsonl").map(events::parse).collect::<Result<_>>()?;
        Ok(if from_hooks.is_empty() { parse_output(artifacts.output).into_iter().collect() } else { from_hooks })
    }
}

/// Parses the output of the `spec` reporter, which is the default from Node 23.
fn parse_output(output: &str) -> Option<Report> {
    let (listed, _) = output.split_once("\nℹ tests ")?;
    let mut tests = Vec::new();
    // The indent and the name of each suite that is open, with the outermost first.
    let mut parents = Vec::<(usize, String)>::new();
    for raw_line in listed.lines() {
        let Some((mark @ ("▶" | "✔" | "✖" | "﹣" | "⚠"), rest)) = raw_line.trim_start().split_once(' ') else {
            continue;
        };
        let indent = raw_line.len() - raw_line.trim_start().len();
        parents.retain(|(parent_indent, _)| *parent_indent < indent);
        match rest.rsplit_once(" (").filter(|(_, time)| time.contains("ms)")) {
            None if parents.len() < 64 => parents.push((indent, clip(rest, 200))),
            None => {}
            Some((name, time)) => {
                let state =
                    if time.contains('#') { TestState::Skipped } else { state_of_script_or_test(name, mark != "✖") };
                let path: Vec<_> = parents.iter().map(|(_, name)| name.as_str()).chain([name]).collect();
                tests.push((path.join(" > "), state));
            }
        }
    }
    Some(tests.into_iter().collect())
}
