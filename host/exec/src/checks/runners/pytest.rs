//! Gets pytest's results from a plugin, or from its JUnit XML if plugins are turned off.

use std::borrow::Cow;
use std::path::Path;

use anyhow::Result;

use super::{Command, Hook, TestRunner, Variables, hook, prepend};
use crate::checks::reports::{Artifacts, Report, events, junit};

pub struct Pytest;

impl TestRunner for Pytest {
    fn name(&self) -> &'static str {
        "pytest"
    }

    fn is_started_by(&self, command: &Command) -> bool {
        let is_pytest = command.program() == "pytest"
            || (command.program() == "python" && command.value_of("-m") == Some("pytest"));
        is_pytest && !["--version", "--help", "--collect-only", "--co"].iter().any(|flag| command.has(flag))
    }

    fn hooks(&self) -> &'static [Hook] {
        // The plugin is loaded by an entry point, which is skipped if it can't be found, as happens under tox. With
        // `-p`, that would be an error.
        &[
            hook!("python/_remit_pytest.py"),
            ("python/remit_hooks-0.dist-info/METADATA", "Metadata-Version: 2.1\nName: remit-hooks\nVersion: 0\n"),
            ("python/remit_hooks-0.dist-info/entry_points.txt", "[pytest11]\nremit = _remit_pytest\n"),
        ]
    }

    fn wrapper(&self) -> Option<(&'static [&'static str], &'static str)> {
        Some((&["pytest"], "python.sh"))
    }

    fn prepare(&self, variables: &mut Variables, _: &Path, reports: Option<&Path>) {
        prepend(variables, "PYTEST_ADDOPTS", "-o junit_family=xunit1 --continue-on-collection-errors --maxfail=0", " ");
        if let Some(reports) = reports {
            let flag = format!("--junitxml={}/pytest-unhooked.xml", reports.display());
            prepend(variables, "PYTEST_ADDOPTS", &*shlex::try_quote(&flag).unwrap_or_default(), " ");
        }
    }

    fn read(&self, artifacts: &Artifacts) -> Result<Vec<Report>> {
        artifacts
            .reports("pytest", ".jsonl")
            .map(events::parse)
            .chain(artifacts.reports("pytest", ".xml").map(junit::parse_file))
            .collect()
    }

    fn without_echoes<'a>(&self, output: &'a str) -> Cow<'a, str> {
        let mut is_echo = false;
        let keep = |line: &&str| {
            if line.starts_with("===") && line.trim_end().ends_with("===") && line.contains(' ') {
                is_echo = [" FAILURES ", " ERRORS ", " PASSES "].iter().any(|title| line.contains(title));
            }
            !is_echo
        };
        output.split_inclusive('\n').filter(keep).collect::<String>().into()
    }
}
