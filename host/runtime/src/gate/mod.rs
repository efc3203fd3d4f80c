//! Decides whether an approved change may land on the run's head (guarantee 4).

mod baseline;
mod checker;
mod compare;
mod files;
mod flaky;
mod identity;
mod judgement;
mod locks;
mod message;
mod new_tests;
mod paths;
mod proof;
mod protected;
mod publish;
mod redact;
mod regressions;
mod startup;
mod test_lists;
mod tested;
mod touch_points;
mod waivers;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
pub use baseline::Baseline;
pub use checker::{Checker, RecordedResults, Target};
use compare::{Comparison, Expectations};
pub use identity::TestNames;
use judgement::test_rows;
pub use judgement::{Candidate, Judgement};
pub use message::wrap as commit_paragraph;
pub use proof::Signing;
pub use publish::HeadObjection;
pub use redact::Redactor;
pub use regressions::{CheckVerdict, result_of};
use remit_core::checks::CommandResult;
use remit_core::consent::{Cause, Consent, ConsentOwner, ConsentRequest, Matter};
use remit_core::contract::{AuthorDetail, GateCheck, GateRefusal, RefusalDetail, RefusedTests};
use remit_core::journal::Header;
use remit_core::ledger::{ApprovedChange, GateResult, Landed, assumptions_in};
use remit_core::team::Rules;
use remit_core::types::{Reason, text};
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
        let mut landed = Landed {
            commit: head,
            author: approval.author.clone(),
            approvers: approval.approvals.iter().map(|review| review.role.clone()).collect(),
            participants: if self.checker.team.rules >= Rules::V4 { approval.participants() } else { Vec::new() },
            consent: approval.waived_by.clone(),
            consents: Vec::new(),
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

        let candidate = Candidate {
            author: approval.author.clone(),
            digest: change.digest,
            head_state: approval.head_state.clone(),
            merged: merged.tree,
            reproduction: approval.reproduction,
        };
        let files = self.review_files(&candidate)?;
        let may_install = files.request_for_inputs().without(&approval.head_state.consents).is_empty();
        let judgement = self.judge(&candidate, files, may_install).await?;
        if judgement.needs_install_first() {
            return Ok(raised(judgement.files.request_for_files(change.digest), &judgement));
        }
        if let Some(refused) =
            check_lock_files(&judgement).or_else(|| check_tests(&judgement.verdicts, approval.reproduction))
        {
            return Ok(GateResult::Refused(Box::new(refused)));
        }
        if self.checker.team.rules >= Rules::V3 {
            match self.check_consent(approval, &candidate, &judgement) {
                Ok(consents) => landed.set_consents(consents),
                Err(missing) => return Ok(raised(missing, &judgement)),
            }
        } else if approval.waived_by.is_none()
            && let Some(refused) = self.objections_to_waive(&candidate, &judgement).await?
        {
            return Ok(GateResult::NeedsWaiver(Box::new(refused)));
        }
        self.commit(approval, &candidate, judgement, landed).map(|landed| GateResult::Landed(Box::new(landed)))
    }

    /// Makes the commit of a change that may land, and completes its record.
    fn commit(
        &self,
        approval: &ApprovedChange,
        candidate: &Candidate,
        judgement: Judgement,
        mut landed: Landed,
    ) -> Result<Landed> {
        let Judgement { verdicts, paths, assumptions, .. } = judgement;
        landed.assumptions.extend(assumptions);
        let message = message::write(&self.header, approval, &verdicts, &landed);
        let assumptions = [approval.head_state.assumptions(), landed.assumptions.clone()].concat();
        let tested = self.tested(&verdicts, &self.changed_files(candidate.merged)?, assumptions)?;
        let authorship = Authorship::in_run(&self.header, approval.at);
        Ok(Landed {
            tested: Some(tested),
            commit: self.workspace().commit(candidate.merged, Some(approval.head_state.head), &message, &authorship)?,
            reproductions: verdicts.iter().map(|check| (check.name.clone(), check.reproductions.clone())).collect(),
            checks: Some(verdicts.iter().map(|check| (check.name.clone(), check.detail())).collect()),
            paths,
            ..landed
        })
    }

    /// Returns the consents that the change relies on, or else a request for those that it lacks.
    fn check_consent(
        &self,
        approval: &ApprovedChange,
        candidate: &Candidate,
        judgement: &Judgement,
    ) -> Result<Vec<Consent>, ConsentRequest> {
        let given = &approval.head_state.consents;
        let request = self.request_for(candidate, judgement);
        // Red tests hold back only the branch, as a later change may fix them. But if none is expected, and a person is
        // to be asked anyway, one question can settle both.
        let mut with_red = request.clone();
        if approval.is_whole_ticket && judgement.verdicts.iter().all(|check| check.must_turn_green.is_empty()) {
            let red =
                judgement.verdicts.iter().flat_map(|check| test_rows(Cause::StillRed, &check.name, &check.still_red));
            with_red.matters.extend(ConsentRequest::new(request.scope, red, &[]).matters);
        }
        let missing = request.without(given);
        if missing.is_empty() {
            return Ok(with_red.settled_by(given));
        }
        let goes_to_a_person = |matter: Matter| {
            self.checker.team.consent.get(&matter) == Some(&ConsentOwner::Human)
                && !self.header.info.allowed.contains(&matter)
        };
        Err(if missing.matters.iter().any(|raised| goes_to_a_person(raised.matter)) {
            with_red.without(given)
        } else {
            missing
        })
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

    async fn compare(&self, name: &str, before: Target, after: Target) -> Result<Comparison> {
        let expectations = Expectations {
            excused: &self.excused(name).await?,
            must_pass: &self.header.must_pass,
            has_same_tests: false,
        };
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

fn check_lock_files(judgement: &Judgement) -> Option<GateRefusal> {
    let paths = &judgement.files.stale_locks;
    let reason = Reason::StaleLock { paths: paths.clone() };
    (!paths.is_empty()).then(|| GateRefusal::new(GateCheck::LockFile, reason).with_paths(paths.clone()))
}

/// Asks for consent, and prepares the refusal that the change gets without it.
fn raised(request: ConsentRequest, judgement: &Judgement) -> GateResult {
    let subjects = |matters: &[Matter]| {
        let mut found: Vec<_> = request
            .concerns()
            .filter(|concern| matters.contains(&concern.cause.matter()))
            .map(|concern| concern.subject.clone())
            .collect();
        found.sort();
        found.dedup();
        found
    };
    let paths = subjects(&[Matter::Config, Matter::Dependencies]);
    let check = if paths.is_empty() { GateCheck::Protected } else { GateCheck::Frozen };
    let mut refusal = GateRefusal::new(check, Reason::NeedsConsent(request.matters.clone()));
    if let Some((name, result)) = &judgement.old_tests_run {
        refusal = with_output(refusal, name, RefusedTests::Names(subjects(&[Matter::Tests])), result);
    }
    refusal.detail.public.paths = Some(paths).filter(|paths| !paths.is_empty());
    GateResult::Raised { request, refusal: Box::new(refusal) }
}
