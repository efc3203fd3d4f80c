//! Node's own runner, through a reporter. Where the wrapper was passed by, through what it prints.

use std::path::Path;

use anyhow::Result;
use remit_core::checks::TestState;
use remit_core::types::text::clip;

use super::{Command, Hook, TestRunner, Variables, any_of, hook, prepend};
use crate::checks::reports::{Left, Report, events};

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

    /// A test that holds one of these has failed or passed with it, and so is among them too.
    fn selector(&self, tests: &[&str]) -> Option<String> {
        any_of(tests.iter().filter_map(|name| name.rsplit(" > ").next()))
    }

    fn read(&self, left: &Left) -> Result<Vec<Report>> {
        let hooked: Vec<_> = left.reports("node", ".jsonl").map(events::parse).collect::<Result<_>>()?;
        Ok(if hooked.is_empty() { printed(left.output).into_iter().collect() } else { hooked })
    }
}

/// The `spec` reporter, which is the default from Node 23.
fn printed(output: &str) -> Option<Report> {
    let (listed, _) = output.split_once("\nℹ tests ")?;
    let (mut tests, mut above) = (Vec::new(), Vec::<(usize, String)>::new());
    for whole in listed.lines() {
        let Some((mark @ ("▶" | "✔" | "✖" | "﹣" | "⚠"), rest)) = whole.trim_start().split_once(' ') else {
            continue;
        };
        let indent = whole.len() - whole.trim_start().len();
        above.retain(|(at, _)| *at < indent);
        match rest.rsplit_once(" (").filter(|(_, time)| time.contains("ms)")) {
            None => above.extend((above.len() < 64).then(|| (indent, clip(rest, 200)))),
            Some((name, time)) => {
                let state = if time.contains('#') {
                    TestState::Skipped
                } else {
                    crate::checks::reports::state_of_script_or_test(name, mark != "✖")
                };
                let path: Vec<_> = above.iter().map(|(_, name)| name.as_str()).chain([name]).collect();
                tests.push((path.join(" > "), state));
            }
        }
    }
    Some(tests.into_iter().collect())
}
