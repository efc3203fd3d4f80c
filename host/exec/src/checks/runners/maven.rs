//! Reads Maven's results from the JUnit XML that Surefire and Failsafe write in each module.

use std::collections::BTreeSet;

use anyhow::Result;

use super::{Command, Hook, TestRunner, hook};
use crate::checks::reports::{Artifacts, Report, junit};

pub struct Maven;

impl TestRunner for Maven {
    fn name(&self) -> &'static str {
        "maven"
    }

    fn is_started_by(&self, command: &Command) -> bool {
        let skips =
            command.invocation().iter().any(|word| word.starts_with("-D") && word.to_lowercase().contains("skip"));
        ["mvn", "mvnw"].contains(&command.program()) && command.has("test") && !skips
    }

    fn hooks(&self) -> &'static [Hook] {
        &[hook!("maven.sh")]
    }

    fn wrapper(&self) -> Option<(&'static [&'static str], &'static str)> {
        Some((&["mvn", "mvnw"], "maven.sh"))
    }

    /// Selects whole classes, because a report may name a method by its display name.
    fn selector(&self, tests: &[&str]) -> Option<String> {
        let classes: BTreeSet<_> = tests.iter().filter_map(|name| Some(name.split_once("::")?.0)).collect();
        (!classes.is_empty()).then(|| Vec::from_iter(classes).join(","))
    }

    fn is_report_file(&self, path: &str) -> bool {
        ["/surefire-reports/TEST-", "/failsafe-reports/TEST-"].iter().any(|part| path.contains(part))
            && path.ends_with(".xml")
    }

    fn project_files(&self) -> &'static [&'static str] {
        &["pom.xml"]
    }

    fn read(&self, artifacts: &Artifacts) -> Result<Vec<Report>> {
        let files = artifacts.runner_reports.iter().filter(|file| self.is_report_file(&file.name));
        let mut reports: Vec<_> = files.map(junit::parse_file).collect::<Result<_>>()?;
        // A class gets its report only when it ends, so one that was still running has to be found in the output.
        let last =
            artifacts.output.lines().rfind(|line| line.starts_with("[INFO] Running ") || line.contains("Tests run: "));
        if let Some(class) = last.and_then(|line| line.strip_prefix("[INFO] Running ")) {
            reports.push(Report { loading: vec![class.to_owned()], ..Report::default() });
        }
        Ok(reports)
    }
}
