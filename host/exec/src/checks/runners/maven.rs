//! Maven, through the JUnit XML that Surefire and Failsafe write in each module.

use std::collections::BTreeSet;

use anyhow::Result;

use super::{Command, Hook, TestRunner, hook};
use crate::checks::reports::{Left, Report, junit};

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

    /// Whole classes, as a report may give a method by its display name.
    fn selector(&self, tests: &[&str]) -> Option<String> {
        let classes: BTreeSet<_> = tests.iter().filter_map(|name| Some(name.split_once("::")?.0)).collect();
        (!classes.is_empty()).then(|| Vec::from_iter(classes).join(","))
    }

    fn writes(&self, path: &str) -> bool {
        ["/surefire-reports/TEST-", "/failsafe-reports/TEST-"].iter().any(|part| path.contains(part))
            && path.ends_with(".xml")
    }

    fn project_files(&self) -> &'static [&'static str] {
        &["pom.xml"]
    }

    fn read(&self, left: &Left) -> Result<Vec<Report>> {
        let files = left.written.iter().filter(|file| self.writes(&file.name));
        let mut reports: Vec<_> = files.map(junit::parse_file).collect::<Result<_>>()?;
        // A class has a report only once it has ended.
        let last =
            left.output.lines().rfind(|line| line.starts_with("[INFO] Running ") || line.contains("Tests run: "));
        if let Some(class) = last.and_then(|line| line.strip_prefix("[INFO] Running ")) {
            reports.push(Report { loading: vec![class.to_owned()], ..Report::default() });
        }
        Ok(reports)
    }
}
