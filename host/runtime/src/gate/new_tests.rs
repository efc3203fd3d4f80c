//! Shows a verifier whether each new test fails without the fix that it comes with.

use anyhow::Result;
use remit_core::checks::{CommandResult, TestState};
use remit_core::contract::{CheckDetail, NewTest, WithoutFix};
use remit_core::team::Check;
use remit_core::types::Millis;
use remit_store::workspace::File;

use super::checker::{CacheEntry, CheckRun};
use super::{Candidate, CheckVerdict, Gate, Judgement};

/// Without its fix, a test may hang. So that run gets only this many times as long as the change's own, plus a margin.
const TIME_FACTOR: Millis = 4;
const TIME_MARGIN: Millis = 30_000;

impl Gate {
    /// Runs a check on the head with only the change's protected files, and says how each added test fares there.
    pub async fn new_tests(
        &self,
        candidate: &Candidate,
        judgement: &Judgement,
        verdict: &CheckVerdict,
    ) -> Result<Vec<NewTest>> {
        if verdict.added.is_empty() || !verdict.regressions.is_empty() {
            return Ok(Vec::new());
        }
        let sides = self.sides(candidate, judgement.files.inputs.is_some() && !judgement.awaits_install)?;
        let workspace = self.workspace();
        let mut removed = Vec::new();
        let mut files = Vec::new();
        for delta in workspace.deltas(sides.before, sides.after)? {
            match delta.new {
                _ if !self.checker.team.own_protect.matches(&delta.name()) => {}
                Some((object, mode)) => files.push(File { path: delta.name(), object, mode }),
                None => removed.push(delta.name()),
            }
        }
        let tests_alone = workspace.edit(sides.before, &removed, &files)?;
        let (head, target) = sides.targets(&self.checker, sides.before, tests_alone)?;
        let on_head = self.checker.run(self.checker.check_run(&verdict.name, head)?).await?;
        let check_run = self.checker.check_run(&verdict.name, target)?;
        let result = if tests_alone == sides.before {
            on_head.clone()
        } else if tests_alone == sides.after {
            self.checker.run(check_run).await?
        } else {
            let timeout = check_run.check.timeout.min(verdict.outcome.millis.saturating_mul(TIME_FACTOR) + TIME_MARGIN);
            let check = &Check { timeout, ..check_run.check.clone() };
            Box::pin(self.checker.run_cached(CheckRun { check, ..check_run }, CacheEntry::WithoutFix)).await?
        };
        let describe =
            |name: &String| NewTest { name: name.clone(), without_fix: without_fix(name, &result, &on_head) };
        Ok(verdict.added.iter().take(CheckDetail::MAX_TESTS).map(describe).collect())
    }
}

fn without_fix(test: &String, result: &CommandResult, on_head: &CommandResult) -> WithoutFix {
    match result.tests.get(test) {
        Some(TestState::Failed) => WithoutFix::Fails,
        Some(TestState::Passed) => WithoutFix::Passes,
        Some(TestState::Broken) => WithoutFix::CannotRun,
        None if result.stopped.is_none() && result.broken_count() > on_head.broken_count() => WithoutFix::CannotRun,
        Some(TestState::Skipped) | None => WithoutFix::Unknown,
    }
}
