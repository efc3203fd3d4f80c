//! Reads Gradle's results from the JUnit XML that each test task writes.

use anyhow::Result;

use super::{Command, Hook, TestRunner, hook};
use crate::checks::reports::{Artifacts, Report, junit};

pub struct Gradle;

impl TestRunner for Gradle {
    fn name(&self) -> &'static str {
        "gradle"
    }

    fn is_started_by(&self, command: &Command) -> bool {
        ["gradle", "gradlew"].contains(&command.program()) && command.has("test") && !command.has("-x")
    }

    fn hooks(&self) -> &'static [Hook] {
        &[hook!("gradle.sh")]
    }

    fn wrapper(&self) -> Option<(&'static [&'static str], &'static str)> {
        Some((&["gradle", "gradlew"], "gradle.sh"))
    }

    fn is_report_file(&self, path: &str) -> bool {
        path.split_once("build/test-results/").is_some_and(|(_, rest)| rest.contains("TEST-") && rest.ends_with(".xml"))
    }

    fn project_files(&self) -> &'static [&'static str] {
        &["build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts", "gradlew"]
    }

    fn read(&self, artifacts: &Artifacts) -> Result<Vec<Report>> {
        artifacts.runner_reports.iter().filter(|file| self.is_report_file(&file.name)).map(junit::parse_file).collect()
    }
}
