//! Describes how well a tree was verified: which checks ran, which files no check opened, and what is only assumed.

use anyhow::Result;
use remit_core::ledger::{Untested, Verification};
use remit_core::types::ObjectId;

use super::flaky::is_one_runner;
use super::regressions::result_of;
use super::{CheckVerdict, Gate};

/// The extensions of files that no test is expected to open.
const DOCUMENT_EXTENSIONS: [&str; 14] =
    ["md", "mdx", "rst", "txt", "adoc", "rdoc", "pdf", "png", "jpg", "jpeg", "gif", "svg", "gitignore", "editorconfig"];
/// The name prefixes of such files that have no extension.
const DOCUMENT_PREFIXES: [&str; 7] = ["README", "LICENSE", "COPYING", "CHANGELOG", "CHANGES", "AUTHORS", "NOTICE"];

fn is_document(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    match name.rsplit_once('.') {
        Some((_, extension)) => DOCUMENT_EXTENSIONS.contains(&extension.to_lowercase().as_str()),
        None => DOCUMENT_PREFIXES.iter().any(|notice| name.to_uppercase().starts_with(notice)),
    }
}

/// The changed files that no check opened, or `None` if that is unknown for any of the checks.
fn unopened_by_all(verdicts: &[CheckVerdict], changed: &[String]) -> Option<Vec<String>> {
    let by_check: Vec<_> = verdicts.iter().map(|check| check.outcome.unopened.as_ref()).collect::<Option<_>>()?;
    let is_unopened = |path: &&String| by_check.iter().all(|unopened| unopened.binary_search(path).is_ok());
    Some(changed.iter().filter(is_unopened).cloned().collect())
}

impl Gate {
    /// Summarizes the checks in `verdicts`, which all ran on one tree. `changed` lists the files in which that tree
    /// differs from the run's base.
    pub fn tested(
        &self,
        verdicts: &[CheckVerdict],
        changed: &[String],
        mut assumptions: Vec<String>,
    ) -> Result<Verification> {
        let team = &self.checker.team;
        let unopened = unopened_by_all(verdicts, changed);

        let is_source = |path: &&String| !team.is_test_file(path) && !is_document(path);
        let paths: Vec<_> = unopened.iter().flatten().filter(is_source).cloned().collect();
        let mut untested = None;
        if !paths.is_empty() {
            // If the project needs a build step that the team lacks, the files that need it are untested even if other
            // changed files were opened.
            let build = self.checker.proposed_build()?;
            let none_was_opened = paths.len() == changed.iter().filter(is_source).count();
            untested = (none_was_opened || build.is_some()).then_some(Untested { paths, build });
        }

        for check in verdicts {
            assumptions.extend(check.assumptions.iter().cloned());
            let may_have_ended_early = team.checks.get(&check.name).is_some_and(|spec| !is_one_runner(spec))
                && check.outcome.exit_code != Some(0);
            if may_have_ended_early
                && check.still_red.is_empty()
                && check.regressions.is_empty()
                && check.reproductions.is_empty()
            {
                let name = &check.name;
                assumptions.push(format!("The check `{name}` fails for tests that are flaky or may stay red, and has no later step that this keeps from running."));
            }
        }
        let checks = verdicts.iter().map(|check| result_of(&check.name, &check.outcome)).collect();
        Ok(Verification { checks, unopened, untested, assumptions })
    }

    /// The files of a tree that are new or changed since the run's base.
    pub fn changed_files(&self, tree: ObjectId) -> Result<Vec<String>> {
        let deltas = self.workspace().deltas(self.workspace().tree_of(self.header.info.base)?, tree)?;
        Ok(deltas
            .iter()
            .filter(|delta| delta.new.is_some_and(|(_, mode)| mode.is_file()))
            .map(|delta| delta.name())
            .collect())
    }
}
