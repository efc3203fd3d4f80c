//! The objections that a person may waive, all at once, in a run that began before version 3 of the rules.

use anyhow::Result;
use remit_core::contract::{GateCheck, GateRefusal, RefusalDetail, RefusedTests};
use remit_core::types::Reason;

use super::judgement::{Sides, only_flaky_passes};
use super::paths::FrozenPaths;
use super::protected::Standard;
use super::{Candidate, Gate, Judgement, with_output};

impl Gate {
    /// One refusal that gives the reasons of all the objections, or `None` if there are none.
    pub(super) async fn objections_to_waive(
        &self,
        candidate: &Candidate,
        judgement: &Judgement,
    ) -> Result<Option<GateRefusal>> {
        let sides = self.sides(candidate, false)?;
        let never_run = judgement.verdicts.iter().flat_map(|check| check.never_run.clone()).collect();
        let objections = [
            self.frozen_objection(&sides, &judgement.paths)?,
            objection(GateCheck::Protected, |tests| Reason::TestsNeverRun { tests }, never_run),
            objection(
                GateCheck::Tests,
                |tests| Reason::OnlyFlakyTestsPass { tests },
                only_flaky_passes(&judgement.verdicts),
            ),
            self.old_tests_objection(&sides, judgement).await?,
        ];
        let refusals: Vec<_> = objections.into_iter().flatten().collect();
        let Some(first) = refusals.first() else { return Ok(None) };
        let reason = Reason::Several(refusals.iter().map(|refusal| refusal.reason.clone()).collect());
        Ok(Some(GateRefusal { reason, ..first.clone() }))
    }

    fn frozen_objection(&self, sides: &Sides, paths: &[String]) -> Result<Option<GateRefusal>> {
        let frozen_paths = FrozenPaths::new(&self.checker, sides.before);
        let mut frozen = Vec::new();
        for path in paths {
            if frozen_paths.cause(path)?.is_some() || self.checker.team.setup_inputs.matches(path) {
                frozen.push(path.clone());
            }
        }
        let reason = Reason::Frozen { paths: frozen.clone() };
        Ok((!frozen.is_empty()).then(|| GateRefusal::new(GateCheck::Frozen, reason).with_paths(frozen)))
    }

    async fn old_tests_objection(&self, sides: &Sides<'_>, judgement: &Judgement) -> Result<Option<GateRefusal>> {
        for standard in Standard::all_for(&sides.landed, false) {
            for verdict in &judgement.verdicts {
                let Some(old) = self.run_old_tests(sides, verdict, standard, &self.checker.team.protect).await? else {
                    continue;
                };
                let tests = [old.failing, old.gone].concat();
                if !tests.is_empty() {
                    let refusal = GateRefusal::new(GateCheck::Protected, Reason::OldTestsFail { tests: tests.clone() });
                    return Ok(Some(with_output(refusal, &verdict.name, RefusedTests::Names(tests), &old.result)));
                }
            }
        }
        Ok(None)
    }
}

/// An objection to some tests, or `None` if there are no such tests.
fn objection(check: GateCheck, reason: fn(Vec<String>) -> Reason, tests: Vec<String>) -> Option<GateRefusal> {
    let detail = RefusalDetail { tests: Some(RefusedTests::Names(tests.clone())), ..RefusalDetail::default() };
    (!tests.is_empty()).then(|| GateRefusal::new(check, reason(tests)).with(detail))
}
