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

use std::sync::Arc;

use anyhow::Result;
pub use baseline::Baseline;
pub use checker::{Checker, Target};
use compare::{Comparison, Wanted};
pub use regressions::{CheckVerdict, result_of};
use remit_core::journal::Header;
use remit_core::ledger::{Approval, GateRefusal, GateResult, Landed, assumptions_in};
use remit_core::types::{Millis, ObjectId, text};
use remit_store::journal::Journal;
use remit_store::workspace::{Authorship, Workspace};
use serde_json::{Value, json};
pub use startup::Uninstalled;
pub use touch_points::touch_points;

/// How much of a check's output goes back to a change's author.
const OUTPUT_BYTES: usize = 12_000;

pub struct Gate {
    pub checker: Checker,
    pub header: Header,
    pub journal: Journal,
}

impl Gate {
    fn workspace(&self) -> &Arc<Workspace> {
        &self.checker.workspace
    }

    pub fn authorship(&self, at: Millis) -> Authorship {
        let (name, email) = self.header.committer.clone();
        Authorship { name, email, at: self.header.started.saturating_add_unsigned(at) }
    }

    /// An error is a fault of the host's or of the machine's, and no judgement of the change.
    pub async fn land(&self, approval: &Approval) -> Result<GateResult> {
        let (change, head) = (&approval.change, approval.head_state.head);
        if let Some(refused) = self.outside_its_paths(approval) {
            return Ok(GateResult::Refused(refused));
        }
        let (base, commit) = (change.base, change.commit);
        let merged = self.workspace().off_thread(move |workspace| workspace.merge(base, commit, head)).await?;
        if let Some(refused) = self.in_conflict(approval, &merged)? {
            return Ok(GateResult::Refused(refused));
        }
        let landed = Landed {
            commit: head,
            author: approval.author.clone(),
            approvers: approval.approvals.iter().map(|review| review.role.clone()).collect(),
            consent: approval.consent.clone(),
            assumptions: assumptions_in(&approval.output),
            ..Landed::default()
        };
        let before = self.workspace().tree_of(head)?;
        if merged.tree == before {
            // The same edit has landed already.
            return Ok(GateResult::Landed(landed.into()));
        }
        if let Some(refused) = self.unreviewed_touch_points(approval).await? {
            return Ok(GateResult::Refused(refused));
        }

        let paths: Vec<_> = self.workspace().deltas(before, merged.tree)?.iter().map(|delta| delta.name()).collect();
        let judged = self.judge(&approval.author, before, merged.tree, &paths, approval.reproduction).await?;
        if let Some(refused) = red(&judged, approval.reproduction) {
            return Ok(GateResult::Refused(refused));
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
                let reasons: Vec<_> = matters.iter().map(|matter| matter.reason.as_str()).collect();
                return Ok(GateResult::NeedsConsent(GateRefusal { reason: reasons.join(", and "), ..first.clone() }));
            }
        }
        let message = message::write(&self.header, approval, &judged);
        let assumptions = [approval.head_state.assumptions(), landed.assumptions.clone()].concat();
        Ok(GateResult::Landed(Box::new(Landed {
            tested: Some(self.tested(&judged, &self.changed_files(merged.tree)?, assumptions)?),
            commit: self.workspace().commit(merged.tree, Some(head), &message, &self.authorship(approval.at))?,
            reproductions: judged.iter().map(|check| (check.name.clone(), check.reproductions.clone())).collect(),
            checks: judged.iter().map(|check| (check.name.clone(), check.detail())).collect::<Value>(),
            paths,
            ..landed
        })))
    }

    fn in_conflict(&self, approval: &Approval, merged: &remit_store::workspace::Merged) -> Result<Option<GateRefusal>> {
        let (reason, paths) = if merged.conflicts.is_empty() {
            let (before, after) = self.workspace().sides(approval.change.commit)?;
            let marked = self
                .workspace()
                .lines(before, after)?
                .into_iter()
                .filter(|file| file.added.iter().any(|line| line == "<<<<<<< head"));
            ("it still has conflict markers in", marked.map(|file| file.path).collect())
        } else {
            ("it conflicts with what has landed, in", merged.conflicts.clone())
        };
        let refused = GateRefusal::new("conflict", format!("{reason} {}", text::list(&paths)));
        Ok((!paths.is_empty()).then(|| refused.with(json!({ "paths": paths }))))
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

fn red(judged: &[CheckVerdict], reproduction: bool) -> Option<GateRefusal> {
    if let Some(check) = judged.iter().find(|check| !check.faults.is_empty()) {
        let reason = format!("the check `{}` is red on the merged tree: {}", check.name, check.faults.join("; "));
        let output = text::head_and_tail(&check.outcome.text, OUTPUT_BYTES);
        return Some(
            GateRefusal::new("tests", reason)
                .with(json!({ "name": check.name, "tests": check.detail(), "output": output })),
        );
    }
    let shows_nothing = reproduction && judged.iter().all(|check| check.reproductions.is_empty());
    shows_nothing
        .then(|| GateRefusal::new("reproduction", "it was ordered as a reproduction, but adds no test that fails"))
}

fn never_run(judged: &[CheckVerdict]) -> Option<GateRefusal> {
    let tests: Vec<_> = judged.iter().flat_map(|check| &check.never_run).collect();
    let reason = format!("these failed to load before, and are now skipped: {}", text::list(&tests));
    (!tests.is_empty()).then(|| GateRefusal::new("protected", reason).with(json!({ "tests": tests })))
}

/// The team was told that these tests fail, and may take their passing for its own doing.
fn only_by_chance(judged: &[CheckVerdict]) -> Option<GateRefusal> {
    let tests: Vec<_> = judged.iter().flat_map(|check| &check.by_chance).collect();
    let shows_nothing = judged.iter().all(|check| check.turned_green.is_empty() && check.added.is_empty());
    let reason = format!(
        "it turns no test green: these pass and fail by chance, with it and without it: {}",
        text::list(&tests)
    );
    (shows_nothing && !tests.is_empty()).then(|| GateRefusal::new("tests", reason).with(json!({ "tests": tests })))
}
