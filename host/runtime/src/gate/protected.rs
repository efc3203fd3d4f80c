//! Runs the checks again with the protected files as they were on the run's base, to catch a change that passes only
//! because tests were edited or added.

use anyhow::Result;
use remit_core::checks::{EXIT, TestState};
use remit_core::contract::{GateCheck, GateRefusal, RefusedTests};
use remit_core::ledger::{ApprovedChange, Landed};
use remit_core::types::{ObjectId, Reason};
use remit_store::workspace::{File, Mode};

use super::compare::Comparison;
use super::{CheckVerdict, Gate};

impl Gate {
    /// Returns the tree with its protected files restored to the base, or to the last of `accepted` that changed them.
    ///
    /// This restores every protected file, not only those in this change, as an earlier change may have weakened a test.
    fn with_old_tests(&self, tree: ObjectId, accepted: &[&Landed]) -> Result<ObjectId> {
        let workspace = self.workspace();
        let base = workspace.tree_of(self.header.info.base)?;
        let mut removed = Vec::new();
        let mut files = Vec::new();
        for delta in workspace.deltas(base, tree)?.iter() {
            let path = delta.name();
            if !self.checker.team.protect.matches(&path) {
                continue;
            }
            let source = match accepted.iter().rfind(|landed| landed.paths.contains(&path)) {
                Some(landed) => workspace.tree_of(landed.commit)?,
                None => base,
            };
            match workspace.entry(source, &path)? {
                Some(file) if file.mode != Mode::Folder => files.push(file),
                // A crate that declares a module doesn't compile without its file.
                None if path.ends_with(".rs") && format!("/{path}").contains("/src/") => {
                    files.push(File { path, object: workspace.store_blob(b"")?, mode: Mode::Plain });
                }
                _ => removed.push(path),
            }
        }
        workspace.edit(tree, &removed, &files)
    }

    /// Refuses a change if some tests pass only because the team edited or added protected files.
    pub(super) async fn check_protected_tests(
        &self,
        approval: &ApprovedChange,
        merged: ObjectId,
        verdicts: &[CheckVerdict],
    ) -> Result<Option<GateRefusal>> {
        // An edit that a person allowed counts as the original test from then on. The change must also pass the tests
        // that reproductions added, but in a separate run, because nobody has approved what else their files do.
        let landed = || approval.head_state.landed.iter();
        let allowed: Vec<_> = landed().filter(|landed| landed.consent.is_some()).collect();
        let reproduces = |landed: &Landed| landed.reproductions.values().any(|tests| !tests.is_empty());
        let with_reproductions: Vec<_> =
            landed().filter(|landed| landed.consent.is_some() || reproduces(landed)).collect();
        match self.check_with_old_tests(approval, merged, verdicts, &allowed).await? {
            None if with_reproductions.len() > allowed.len() => {
                self.check_with_old_tests(approval, merged, verdicts, &with_reproductions).await
            }
            found => Ok(found),
        }
    }

    async fn check_with_old_tests(
        &self,
        approval: &ApprovedChange,
        merged: ObjectId,
        verdicts: &[CheckVerdict],
        accepted: &[&Landed],
    ) -> Result<Option<GateRefusal>> {
        let restored = self.with_old_tests(merged, accepted)?;
        if restored == merged {
            return Ok(None);
        }
        let head = self.with_old_tests(self.workspace().tree_of(approval.head_state.head)?, accepted)?;
        let head = self.checker.seen_by(head, &approval.author)?;
        let restored = self.checker.seen_by(restored, &approval.author)?;
        for verdict in verdicts {
            let Comparison { before, after: with_old, .. } = self.compare(&verdict.name, head, restored).await?;
            let is_already_red = |test: &String| verdict.outcome.tests.get(test).is_some_and(|state| state.is_red());
            // A base with no tests is red for that reason alone.
            let had_tests = |test: &&String| *test != EXIT || !with_old.reported || with_old.tests.len() > 1;
            let newly_red =
                with_old.with_state(TestState::is_red).filter(|test| !is_already_red(test)).filter(had_tests);
            let lost = before
                .with_state(|state| state == TestState::Passed)
                .filter(|test| with_old.tests.get(*test).is_none_or(|state| *state == TestState::Skipped));
            let tests: Vec<_> = newly_red.chain(lost.filter(|test| !is_already_red(test))).cloned().collect();
            if !tests.is_empty() {
                let refusal = GateRefusal::new(GateCheck::Protected, Reason::OldTestsFail { tests: tests.clone() });
                return Ok(Some(super::with_output(refusal, &verdict.name, RefusedTests::Names(tests), &with_old)));
            }
        }
        Ok(None)
    }
}
