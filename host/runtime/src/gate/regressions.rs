//! Judging test by test: what passed must pass, nothing may vanish, and what is added must pass.

use remit_core::checks::{CommandResult, EXIT, Regression, TestState};
use remit_core::contract::CheckDetail;
use remit_core::ledger::CheckResult;
use remit_core::types::{ObjectId, text};

use super::compare::Comparison;

/// One check on a changed tree, against the same check before the change.
pub struct CheckVerdict {
    pub name: String,
    /// What the check ran on.
    pub tree: ObjectId,
    pub outcome: CommandResult,
    /// Each of these alone keeps the change from landing.
    pub regressions: Vec<Regression>,
    pub turned_green: Vec<String>,
    pub added: Vec<String>,
    /// These don't stop this change, but the ticket isn't done until they pass.
    pub still_red: Vec<String>,
    pub reproductions: Vec<String>,
    /// These failed to load before, so nobody can tell whether the change is why they are skipped.
    pub never_run: Vec<String>,
    /// These were taken to be steadily red, and have turned out to be flaky.
    pub by_chance: Vec<String>,
    pub assumptions: Vec<String>,
}

impl CheckVerdict {
    pub fn new(name: &str, tree: ObjectId, compared: Comparison, reproduction: bool) -> Self {
        let Comparison { before, after, excused, by_chance, assumptions } = compared;
        let (mut broke, mut skipped, mut vanished) = (Vec::new(), Vec::new(), Vec::new());
        for (test, old) in before.tests.iter().filter(|(test, _)| *test != EXIT) {
            match (old, after.tests.get(test)) {
                (TestState::Passed, Some(TestState::Failed | TestState::Broken)) => broke.push(test.clone()),
                (TestState::Passed | TestState::Failed | TestState::Broken, Some(TestState::Skipped)) => {
                    skipped.push(test.clone())
                }
                (TestState::Passed | TestState::Failed, None) => vanished.push(test.clone()),
                _ => {}
            }
        }
        let was_broken = before.broken();
        let is_broken = after.broken();
        let (mut new_red, mut turned_green, mut added, mut still_red) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let mut never_run = Vec::new();
        for (test, state) in &after.tests {
            let list = match (before.tests.get(test), state) {
                (Some(old), TestState::Passed) if old.is_red() => &mut turned_green,
                // What failed to load has come to light; the change didn't add it.
                (None, TestState::Passed) if is_broken < was_broken => &mut turned_green,
                (None, TestState::Failed) if is_broken < was_broken && !reproduction => &mut still_red,
                (None, TestState::Skipped) if is_broken < was_broken => &mut never_run,
                (None, TestState::Passed) if test != EXIT => &mut added,
                (None | Some(TestState::Skipped), TestState::Failed | TestState::Broken) => &mut new_red,
                (Some(TestState::Passed), TestState::Broken) if test == EXIT => &mut new_red,
                (Some(old), new) if old.is_red() && new.is_red() && !excused.contains(test) => &mut still_red,
                _ => continue,
            };
            list.push(test.clone());
        }
        let reproductions = new_red.extract_if(.., |test| reproduction && !after.flaky.contains(test)).collect();

        let mut regressions = Vec::new();
        if let Some(limit) = after.stopped.filter(|_| after.timed_out() || !(reproduction || excused.contains(EXIT))) {
            regressions.push(Regression::Stopped { limit, running: after.unended.clone() });
            (vanished, new_red) = (Vec::new(), Vec::new());
        } else if !after.reported
            && after.tests.get(EXIT) == Some(&TestState::Broken)
            && !reproduction
            && !excused.contains(EXIT)
        {
            regressions.push(match after.exit_code {
                Some(0) => Regression::ExitedBeforeReporting,
                Some(_) if after.build_failed => Regression::BuildFailed,
                Some(code) if before.reported => Regression::ExitedBeforeTests(code),
                Some(code) => Regression::Exited(code),
                None => Regression::Killed,
            });
            (vanished, new_red) = (Vec::new(), Vec::new());
        } else if before.reported && !after.reported {
            regressions.push(Regression::NoReport);
        }
        let mut add = |regression: fn(Vec<String>) -> Regression, tests: Vec<String>| {
            if !tests.is_empty() {
                regressions.push(regression(tests));
            }
        };
        add(Regression::NoLongerPass, broke);
        add(Regression::NowSkipped, skipped);
        add(Regression::Vanished, vanished);
        add(Regression::NewAndFailing, new_red);
        Self {
            name: name.to_owned(),
            tree,
            outcome: after,
            regressions,
            turned_green,
            added,
            still_red,
            reproductions,
            never_run,
            by_chance,
            assumptions,
        }
    }

    pub fn detail(&self) -> CheckDetail {
        let first = |tests: &[String]| tests[..tests.len().min(1000)].to_vec();
        CheckDetail {
            faults: text::strings(&self.regressions),
            turned_green: first(&self.turned_green),
            added: first(&self.added),
            still_red: first(&self.still_red),
            reproductions: first(&self.reproductions),
            flaky: first(&self.outcome.flaky),
            by_chance: Some(first(&self.by_chance)),
            passed: self.outcome.with_state(|state| state == TestState::Passed).count(),
            failed: Some(self.outcome.count(TestState::is_red)),
            skipped: Some(self.outcome.count(|state| state == TestState::Skipped)),
            by_test: Some(self.outcome.reported),
            reported: self.outcome.reported,
        }
    }
}

/// A check's counts, as the summary and `--json` give them.
pub fn result_of(name: &str, outcome: &CommandResult) -> CheckResult {
    let red = outcome.with_state(TestState::is_red).count();
    CheckResult {
        name: name.to_owned(),
        by_test: outcome.reported,
        passed: outcome.count(|state| state == TestState::Passed),
        // A failure that no test explains counts as one.
        failed: outcome.count(TestState::is_red).max(red.min(1)),
        skipped: outcome.count(|state| state == TestState::Skipped),
        flaky: outcome.flaky.clone(),
    }
}
