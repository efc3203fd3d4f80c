//! The second run, with the tests as they were at the run's base: edits undone, additions removed.

use anyhow::Result;
use remit_core::checks::{EXIT, TestState};
use remit_core::contract::{GateCheck, GateRefusal, RefusedTests};
use remit_core::ledger::{Approval, Landed};
use remit_core::types::{ObjectId, Reason};
use remit_store::workspace::File;

use super::compare::Comparison;
use super::{CheckVerdict, Gate};

impl Gate {
    /// Every protected path is put back, not only this change's: an earlier one may have laid the ground.
    fn with_old_tests(&self, tree: ObjectId, standing: &[&Landed]) -> Result<ObjectId> {
        let workspace = self.workspace();
        let base = workspace.tree_of(self.header.info.base)?;
        let (mut gone, mut files) = (Vec::new(), Vec::<File>::new());
        for path in workspace
            .deltas(base, tree)?
            .iter()
            .map(|delta| delta.name())
            .filter(|path| self.checker.team.protect.matches(path))
        {
            let allowed = standing.iter().rfind(|landed| landed.paths.contains(&path));
            match workspace.entry(allowed.map_or(Ok(base), |landed| workspace.tree_of(landed.commit))?, &path)? {
                Some(file) if file.mode != remit_store::workspace::Mode::Folder => files.push(file),
                // A crate that declares a module doesn't compile without its file.
                None if path.ends_with(".rs") && format!("/{path}").contains("/src/") => {
                    files.push(File { path, object: workspace.store(b"")?, mode: remit_store::workspace::Mode::Plain });
                }
                _ => gone.push(path),
            }
        }
        workspace.edit(tree, &gone, &files)
    }

    /// Finds the tests that pass only as the team rewrote them, or only beside the files that it added.
    pub(super) async fn only_its_own_tests_pass(
        &self,
        approval: &Approval,
        merged: ObjectId,
        judged: &[CheckVerdict],
    ) -> Result<Option<GateRefusal>> {
        // What a person allowed is the test from then on. A reproduction is held to as well, but in a run of
        // its own, as nobody has vouched for what else its files do.
        let landed = || approval.head_state.landed.iter();
        let allowed: Vec<_> = landed().filter(|landed| landed.consent.is_some()).collect();
        let reproduces = |landed: &Landed| landed.reproductions.values().any(|tests| !tests.is_empty());
        let ordered: Vec<_> = landed().filter(|landed| landed.consent.is_some() || reproduces(landed)).collect();
        match self.against_old_tests(approval, merged, judged, &allowed).await? {
            None if ordered.len() > allowed.len() => self.against_old_tests(approval, merged, judged, &ordered).await,
            found => Ok(found),
        }
    }

    async fn against_old_tests(
        &self,
        approval: &Approval,
        merged: ObjectId,
        judged: &[CheckVerdict],
        standing: &[&Landed],
    ) -> Result<Option<GateRefusal>> {
        let restored = self.with_old_tests(merged, standing)?;
        if restored == merged {
            return Ok(None);
        }
        let head = self.with_old_tests(self.workspace().tree_of(approval.head_state.head)?, standing)?;
        let (head, restored) =
            (self.checker.seen_by(head, &approval.author)?, self.checker.seen_by(restored, &approval.author)?);
        for own in judged {
            let Comparison { before, after: old, .. } = self.compare(&own.name, head, restored).await?;
            let red_here = |test: &String| own.outcome.tests.get(test).is_some_and(|state| state.is_red());
            // A base with no tests is red for that reason alone.
            let had_tests = |test: &&String| *test != EXIT || !old.reported || old.tests.len() > 1;
            let only_red_there = old.with_state(TestState::is_red).filter(|test| !red_here(test)).filter(had_tests);
            let lost = before
                .with_state(|state| state == TestState::Passed)
                .filter(|test| old.tests.get(*test).is_none_or(|state| *state == TestState::Skipped));
            let tests: Vec<_> = only_red_there.chain(lost.filter(|test| !red_here(test))).cloned().collect();
            if !tests.is_empty() {
                let refusal = GateRefusal::new(GateCheck::Protected, Reason::OldTestsFail { tests: tests.clone() });
                return Ok(Some(super::with_output(refusal, &own.name, RefusedTests::Names(tests), &old)));
            }
        }
        Ok(None)
    }
}
