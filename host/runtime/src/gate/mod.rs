//! Decides whether an approved change may land on the run's head (guarantee 4).

mod baseline;
mod checker;
mod compare;
mod flaky;
mod identity;
mod message;
mod paths;
mod protected;
mod publish;
mod regressions;
mod startup;
mod tested;
mod touch_points;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
pub use baseline::Baseline;
pub use checker::{Checker, RecordedResults, Target};
use compare::{Comparison, Expectations};
pub use regressions::{CheckVerdict, result_of};
use remit_core::checks::CommandResult;
use remit_core::contract::{AuthorDetail, GateCheck, GateRefusal, RefusalDetail, RefusedTests};
use remit_core::journal::Header;
use remit_core::ledger::{ApprovedChange, GateResult, Landed, assumptions_in};
use remit_core::types::{ObjectId, Reason, text};
use remit_store::journal::Journal;
use remit_store::workspace::{Authorship, Merged, Workspace};
pub use startup::Uninstalled;
pub use touch_points::touch_points;

/// How much of a check's output goes back to a change's author.
const OUTPUT_BYTES: usize = 12_000;

/// Checks each change before it lands, and the head before it is published.
pub struct Gate {
    checker: Arc<Checker>,
    header: Arc<Header>,
    /// A published commit names the journal's anchor.
    journal: Journal,
}

impl Gate {
    pub fn new(checker: Arc<Checker>, header: Arc<Header>, journal: Journal) -> Self {
        Self { checker, header, journal }
    }

    fn workspace(&self) -> &Arc<Workspace> {
        &self.checker.workspace
    }

    /// Lands the change if it meets all of the gate's rules.
    ///
    /// An error means that the host or the machine failed. It says nothing about the change.
    pub async fn land(&self, approval: &ApprovedChange) -> Result<GateResult> {
        let change = &approval.change;
        let head = approval.head_state.head;
        if let Some(refused) = self.check_paths(approval) {
            return Ok(GateResult::Refused(Box::new(refused)));
        }
        let (base, commit) = (change.base, change.commit);
        let merged = self.workspace().off_thread(move |workspace| workspace.merge(base, commit, head)).await?;
        if let Some(refused) = self.check_conflicts(approval, &merged)? {
            return Ok(GateResult::Refused(Box::new(refused)));
        }
        let landed = Landed {
            commit: head,
            author: approval.author.clone(),
            approvers: approval.approvals.iter().map(|review| review.role.clone()).collect(),
            consent: approval.consent.clone(),
            assumptions: assumptions_in(&approval.output),
            task: None,
            paths: Vec::new(),
            reproductions: BTreeMap::new(),
            checks: None,
            tested: None,
        };
        let before = self.workspace().tree_of(head)?;
        if merged.tree == before {
            // The same edit has landed already.
            return Ok(GateResult::Landed(landed.into()));
        }
        if let Some(refused) = self.check_touch_points(approval).await? {
            return Ok(GateResult::Refused(Box::new(refused)));
        }

        let paths: Vec<_> = self.workspace().deltas(before, merged.tree)?.iter().map(|delta| delta.name()).collect();
        let verdicts = self.judge(&approval.author, before, merged.tree, &paths, approval.reproduction).await?;
        if let Some(refused) = check_tests(&verdicts, approval.reproduction) {
            return Ok(GateResult::Refused(Box::new(refused)));
        }
        if approval.consent.is_none()
            && let Some(refused) = self.check_consent_rules(approval, before, merged.tree, &paths, &verdicts).await?
        {
            return Ok(GateResult::NeedsConsent(Box::new(refused)));
        }

        let message = message::write(&self.header, approval, &verdicts);
        let assumptions = [approval.head_state.assumptions(), landed.assumptions.clone()].concat();
        let tested = self.tested(&verdicts, &self.changed_files(merged.tree)?, assumptions)?;
        let authorship = Authorship::in_run(&self.header, approval.at);
        let commit = self.workspace().commit(merged.tree, Some(head), &message, &authorship)?;
        Ok(GateResult::Landed(Box::new(Landed {
            tested: Some(tested),
            commit,
            reproductions: verdicts.iter().map(|check| (check.name.clone(), check.reproductions.clone())).collect(),
            checks: Some(verdicts.iter().map(|check| (check.name.clone(), check.detail())).collect()),
            paths,
            ..landed
        })))
    }

    /// Applies the rules that a person may waive. One refusal gives the reasons of all the rules that are broken.
    async fn check_consent_rules(
        &self,
        approval: &ApprovedChange,
        before: ObjectId,
        after: ObjectId,
        paths: &[String],
        verdicts: &[CheckVerdict],
    ) -> Result<Option<GateRefusal>> {
        let results = [
            self.check_frozen(paths, before)?,
            check_never_run(verdicts),
            check_only_flaky_passes(verdicts),
            self.check_protected_tests(approval, after, verdicts).await?,
        ];
        let refusals: Vec<_> = results.into_iter().flatten().collect();
        let Some(first) = refusals.first() else { return Ok(None) };
        let reason = Reason::Several(refusals.iter().map(|refusal| refusal.reason.clone()).collect());
        Ok(Some(GateRefusal { reason, ..first.clone() }))
    }

    /// Refuses a change that conflicts with the head, or that still has the markers of an earlier conflict.
    fn check_conflicts(&self, approval: &ApprovedChange, merged: &Merged) -> Result<Option<GateRefusal>> {
        let refuse = |reason, paths| Some(GateRefusal::new(GateCheck::Conflict, reason).with_paths(paths));
        if !merged.conflicts.is_empty() {
            return Ok(refuse(Reason::Conflict { paths: merged.conflicts.clone() }, merged.conflicts.clone()));
        }
        let (before, after) = self.workspace().trees_before_and_after(approval.change.commit)?;
        let mut files = self.workspace().changed_lines(before, after)?;
        files.retain(|file| file.added.iter().any(|line| line == "<<<<<<< head"));
        let paths: Vec<_> = files.into_iter().map(|file| file.path).collect();
        Ok(if paths.is_empty() { None } else { refuse(Reason::ConflictMarkers { paths: paths.clone() }, paths) })
    }

    /// Runs the checks that apply to `paths` on both trees, and compares the results. The checks get only the files
    /// that the author may read.
    pub async fn judge(
        &self,
        author: &str,
        before: ObjectId,
        after: ObjectId,
        paths: &[String],
        reproduction: bool,
    ) -> Result<Vec<CheckVerdict>> {
        let before = self.checker.seen_by(before, author)?;
        let after = self.checker.seen_by(after, author)?;
        let mut verdicts = Vec::new();
        for name in self.checker.checks_for_paths(paths) {
            let comparison = self.compare(name, before, after).await?;
            verdicts.push(CheckVerdict::new(name, after.tree, comparison, reproduction));
        }
        Ok(verdicts)
    }

    async fn compare(&self, name: &str, before: Target, after: Target) -> Result<Comparison> {
        let expectations = Expectations { excused: &self.excused(name).await?, must_pass: &self.header.must_pass };
        Box::pin(self.checker.compare(name, before, after, &expectations)).await
    }
}

/// Refuses a change that causes a regression, and a reproduction that adds no failing test.
fn check_tests(verdicts: &[CheckVerdict], reproduction: bool) -> Option<GateRefusal> {
    if let Some(check) = verdicts.iter().find(|check| !check.regressions.is_empty()) {
        let reason = Reason::CheckFails { check: check.name.clone(), regressions: check.regressions.clone() };
        let tests = RefusedTests::Check(Box::new(check.detail()));
        return Some(with_output(GateRefusal::new(GateCheck::Tests, reason), &check.name, tests, &check.outcome));
    }
    let reproduces_nothing = reproduction && verdicts.iter().all(|check| check.reproductions.is_empty());
    reproduces_nothing.then(|| GateRefusal::new(GateCheck::Reproduction, Reason::ReproducesNothing))
}

/// Adds which check failed and, for the change's author, what it printed.
fn with_output(refusal: GateRefusal, check: &str, tests: RefusedTests, result: &CommandResult) -> GateRefusal {
    let public = RefusalDetail { name: Some(check.to_owned()), tests: Some(tests), ..RefusalDetail::default() };
    GateRefusal {
        detail: AuthorDetail { public, output: Some(text::head_and_tail(&result.text, OUTPUT_BYTES)) },
        ..refusal
    }
}

fn refusal_with_tests(check: GateCheck, reason: Reason, tests: Vec<String>) -> GateRefusal {
    GateRefusal::new(check, reason)
        .with(RefusalDetail { tests: Some(RefusedTests::Names(tests)), ..RefusalDetail::default() })
}

/// Refuses a change if tests that failed to load before it are skipped after it, as they have never run.
fn check_never_run(verdicts: &[CheckVerdict]) -> Option<GateRefusal> {
    let tests: Vec<_> = verdicts.iter().flat_map(|check| check.never_run.clone()).collect();
    (!tests.is_empty())
        .then(|| refusal_with_tests(GateCheck::Protected, Reason::TestsNeverRun { tests: tests.clone() }, tests))
}

/// Refuses a change whose only effect on the tests is that flaky ones passed. The team was told that those tests fail,
/// and may believe that it fixed them.
fn check_only_flaky_passes(verdicts: &[CheckVerdict]) -> Option<GateRefusal> {
    let tests: Vec<_> = verdicts.iter().flat_map(|check| check.by_chance.clone()).collect();
    let has_no_other_effect = verdicts.iter().all(|check| check.turned_green.is_empty() && check.added.is_empty());
    (has_no_other_effect && !tests.is_empty())
        .then(|| refusal_with_tests(GateCheck::Tests, Reason::OnlyFlakyTestsPass { tests: tests.clone() }, tests))
}
