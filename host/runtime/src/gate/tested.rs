//! Saying what "verified" means of a tree: what ran, what no check opened, and what is only assumed.

use anyhow::Result;
use remit_core::ledger::{Untested, Verification};

use super::flaky::is_one_runner;
use super::regressions::result_of;
use super::{CheckVerdict, Gate};

/// The endings, and the starts of names, of files that no test is expected to open.
const DOCUMENTS: [&str; 14] =
    ["md", "mdx", "rst", "txt", "adoc", "rdoc", "pdf", "png", "jpg", "jpeg", "gif", "svg", "gitignore", "editorconfig"];
const NOTICES: [&str; 7] = ["README", "LICENSE", "COPYING", "CHANGELOG", "CHANGES", "AUTHORS", "NOTICE"];

fn is_document(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    match name.rsplit_once('.') {
        Some((_, ending)) => DOCUMENTS.contains(&ending.to_lowercase().as_str()),
        None => NOTICES.iter().any(|notice| name.to_uppercase().starts_with(notice)),
    }
}

impl Gate {
    /// `judged` are checks of one tree, which differs from the run's base in `changed`.
    pub fn tested(
        &self,
        judged: &[CheckVerdict],
        changed: &[String],
        mut assumptions: Vec<String>,
    ) -> Result<Verification> {
        let team = &self.checker.team;
        let each: Option<Vec<_>> = judged.iter().map(|check| check.outcome.unopened.as_ref()).collect();
        let by_none = |each: Vec<&Vec<String>>| -> Vec<_> {
            changed
                .iter()
                .filter(|path| each.iter().all(|unopened| unopened.binary_search(path).is_ok()))
                .cloned()
                .collect()
        };
        let unopened = each.map(by_none);

        let is_source = |path: &&String| !team.protect.matches(path) && !is_document(path);
        let paths: Vec<_> = unopened.iter().flatten().filter(is_source).cloned().collect();
        let mut untested = None;
        if !paths.is_empty() {
            // Where a build is missing, one file that was opened says nothing of those that need it.
            let build = self.checker.proposed_build()?;
            let none_was_opened = paths.len() == changed.iter().filter(is_source).count();
            untested = (none_was_opened || build.is_some()).then_some(Untested { paths, build });
        }

        for check in judged {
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
        let checks = judged.iter().map(|check| result_of(&check.name, &check.outcome)).collect();
        Ok(Verification { checks, unopened, untested, assumptions })
    }

    /// The files of a tree that are new or changed since the run's base.
    pub fn changed_files(&self, tree: remit_core::types::ObjectId) -> Result<Vec<String>> {
        let deltas = self.workspace().deltas(self.workspace().tree_of(self.header.info.base)?, tree)?;
        Ok(deltas
            .iter()
            .filter(|delta| delta.new.is_some_and(|(_, mode)| mode.is_file()))
            .map(|delta| delta.name())
            .collect())
    }
}
