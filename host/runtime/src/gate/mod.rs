//! The checks between a change and the run's head (guarantee 4). Takes an approval, returns a result.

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
use compare::{Comparison, Wanted};
pub use regressions::{CheckVerdict, result_of};
use remit_core::checks::CommandResult;
use remit_core::contract::{AuthorDetail, GateCheck, GateRefusal, RefusalDetail, RefusedTests};
use remit_core::journal::Header;
use remit_core::ledger::{Approval, GateResult, Landed, assumptions_in};
use remit_core::types::{ObjectId, Reason, text};
use remit_store::journal::Journal;
use remit_store::workspace::{Authorship, Workspace};
pub use startup::Uninstalled;
pub use touch_points::touch_points;

/// How much of a check's output goes back to a change's author.
const OUTPUT_BYTES: usize = 12_000;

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

    /// An error is a fault of the host's or of the machine's, and no judgement of the change.
    pub async fn land(&self, approval: &Approval) -> Result<GateResult> {
        let (change, head) = (&approval.change, approval.head_state.head);
        if let Some(refused) = self.outside_its_paths(approval) {
            return Ok(GateResult::Refused(Box::new(refused)));
        }
        let (base, commit) = (change.base, change.commit);
        let merged = self.workspace().off_thread(move |workspace| workspace.merge(base, commit, head)).await?;
        if let Some(refused) = self.in_conflict(approval, &merged)? {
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
        if let Some(refused) = self.unreviewed_touch_points(approval).await? {
            return Ok(GateResult::Refused(Box::new(refused)));
        }

        let paths: Vec<_> = self.workspace().deltas(before, merged.tree)?.iter().map(|delta| delta.name()).collect();
        let judged = self.judge(&approval.author, before, merged.tree, &paths, approval.reproduction).await?;
        if let Some(refused) = failing_check(&judged, approval.reproduction) {
            return Ok(GateResult::Refused(Box::new(refused)));
        }
        if approval.consent.is_none() {
            let matters = [
                self.frozen(&paths, before)?,
                never_run(&judged),
                only_by_chance(&judged),
                self.only_its_own_tests_pass(approval, merged.tree, &judged).await?,
            ];
            let matters: Vec<_> = matters.into_iter().flatten().collect();
            if let Some(first) = matters.first() {
                let reason = Reason::Several(matters.iter().map(|matter| matter.reason.clone()).collect());
                return Ok(GateResult::NeedsConsent(Box::new(GateRefusal { reason, ..first.clone() })));
            }
        }
        let message = message::write(&self.header, approval, &judged);
        let assumptions = [approval.head_state.assumptions(), landed.assumptions.clone()].concat();
        Ok(GateResult::Landed(Box::new(Landed {
            tested: Some(self.tested(&judged, &self.changed_files(merged.tree)?, assumptions)?),
            commit: self.workspace().commit(
                merged.tree,
                Some(head),
                &message,
                &Authorship::in_run(&self.header, approval.at),
            )?,
            reproductions: judged.iter().map(|check| (check.name.clone(), check.reproductions.clone())).collect(),
            checks: Some(judged.iter().map(|check| (check.name.clone(), check.detail())).collect()),
            paths,
            ..landed
        })))
    }

    fn in_conflict(&self, approval: &Approval, merged: &remit_store::workspace::Merged) -> Result<Option<GateRefusal>> {
        let refuse = |reason, paths| Some(GateRefusal::new(GateCheck::Conflict, reason).with_paths(paths));
        if !merged.conflicts.is_empty() {
            return Ok(refuse(Reason::Conflict { paths: merged.conflicts.clone() }, merged.conflicts.clone()));
        }
        let (before, after) = self.workspace().sides(approval.change.commit)?;
        let mut files = self.workspace().lines(before, after)?;
        files.retain(|file| file.added.iter().any(|line| line == "<<<<<<< head"));
        let paths: Vec<_> = files.into_iter().map(|file| file.path).collect();
        Ok(if paths.is_empty() { None } else { refuse(Reason::ConflictMarkers { paths: paths.clone() }, paths) })
    }

    /// Runs the checks that concern `paths` on both trees, as the author may see them, and compares.
    pub async fn judge(
        &self,
        author: &str,
        before: ObjectId,
        after: ObjectId,
        paths: &[String],
        reproduction: bool,
    ) -> Result<Vec<CheckVerdict>> {
        let (before, after) = (self.checker.seen_by(before, author)?, self.checker.seen_by(after, author)?);
        let mut judged = Vec::new();
        for name in self.checker.concerning(paths) {
            judged.push(CheckVerdict::new(name, after.tree, self.compare(name, before, after).await?, reproduction));
        }
        Ok(judged)
    }

    async fn compare(&self, name: &str, before: Target, after: Target) -> Result<Comparison> {
        let wanted = Wanted { excused: &self.excused(name).await?, must_pass: &self.header.must_pass };
        Box::pin(self.checker.compare(name, before, after, &wanted)).await
    }
}

fn failing_check(judged: &[CheckVerdict], reproduction: bool) -> Option<GateRefusal> {
    if let Some(check) = judged.iter().find(|check| !check.regressions.is_empty()) {
        let reason = Reason::CheckFails { check: check.name.clone(), regressions: check.regressions.clone() };
        let tests = RefusedTests::Check(Box::new(check.detail()));
        return Some(with_output(GateRefusal::new(GateCheck::Tests, reason), &check.name, tests, &check.outcome));
    }
    let shows_nothing = reproduction && judged.iter().all(|check| check.reproductions.is_empty());
    shows_nothing.then(|| GateRefusal::new(GateCheck::Reproduction, Reason::ReproducesNothing))
}

/// Adds which check failed and, for the change's author, what it printed.
fn with_output(refusal: GateRefusal, check: &str, tests: RefusedTests, result: &CommandResult) -> GateRefusal {
    let public = RefusalDetail { name: Some(check.to_owned()), tests: Some(tests), ..RefusalDetail::default() };
    GateRefusal {
        detail: AuthorDetail { public, output: Some(text::head_and_tail(&result.text, OUTPUT_BYTES)) },
        ..refusal
    }
}

fn naming_tests(check: GateCheck, reason: Reason, tests: Vec<String>) -> GateRefusal {
    GateRefusal::new(check, reason)
        .with(RefusalDetail { tests: Some(RefusedTests::Names(tests)), ..RefusalDetail::default() })
}

fn never_run(judged: &[CheckVerdict]) -> Option<GateRefusal> {
    let tests: Vec<_> = judged.iter().flat_map(|check| check.never_run.clone()).collect();
    (!tests.is_empty())
        .then(|| naming_tests(GateCheck::Protected, Reason::TestsNeverRun { tests: tests.clone() }, tests))
}

/// The team was told that these tests fail, and may take their passing for its own doing.
fn only_by_chance(judged: &[CheckVerdict]) -> Option<GateRefusal> {
    let tests: Vec<_> = judged.iter().flat_map(|check| check.by_chance.clone()).collect();
    let shows_nothing = judged.iter().all(|check| check.turned_green.is_empty() && check.added.is_empty());
    (shows_nothing && !tests.is_empty())
        .then(|| naming_tests(GateCheck::Tests, Reason::OnlyFlakyTestsPass { tests: tests.clone() }, tests))
}
