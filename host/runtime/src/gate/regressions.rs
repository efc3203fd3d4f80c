//! Judging test by test: what passed must pass, nothing may vanish, and what is added must pass.

use remit_core::ledger::CheckResult;
use remit_core::types::{ObjectId, text};
use remit_exec::checks::{CommandResult, EXIT, TestState};
use serde_json::{Value, json};

use super::compare::Comparison;

/// One check on a changed tree, against the same check before the change.
pub struct CheckVerdict {
    pub name: String,
    /// What the check ran on.
    pub tree: ObjectId,
    pub outcome: CommandResult,
    /// Each of these alone keeps the change from landing.
    pub faults: Vec<String>,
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
                (TestState::Passed, Some(TestState::Failed | TestState::Broken)) => broke.push(test),
                (TestState::Passed | TestState::Failed | TestState::Broken, Some(TestState::Skipped)) => {
                    skipped.push(test)
                }
                (TestState::Passed | TestState::Failed, None) => vanished.push(test),
                _ => {}
            }
        }
        let was_broken = before.with_state(|state| state == TestState::Broken).count();
        let is_broken = after.with_state(|state| state == TestState::Broken).count();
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

        let mut faults = Vec::new();
        if let Some(limit) = after.stopped.filter(|_| after.timed_out() || !(reproduction || excused.contains(EXIT))) {
            let how = if after.timed_out() { "timed out" } else { "was stopped" };
            let place =
                if after.unended.is_empty() { String::new() } else { format!(" in {}", text::list(&after.unended)) };
            faults.push(format!("it {how}{place}: {limit}"));
            (vanished, new_red) = (Vec::new(), Vec::new());
        } else if !after.reported
            && after.tests.get(EXIT) == Some(&TestState::Broken)
            && !reproduction
            && !excused.contains(EXIT)
        {
            faults.push(match after.exit_code {
                Some(0) => "it exited with 0 before it had reported on the tests".to_owned(),
                Some(_) if after.build_failed => "the build failed".to_owned(),
                Some(code) if before.reported => format!("it exited with {code} before any test had run"),
                Some(code) => format!("it exited with {code}"),
                None => "it was killed".to_owned(),
            });
            (vanished, new_red) = (Vec::new(), Vec::new());
        } else if before.reported && !after.reported {
            faults.push("it no longer reports on its tests".to_owned());
        }
        let kinds = [
            ("no longer pass", broke),
            ("are now skipped", skipped),
            ("have vanished", vanished),
            ("are new and fail", new_red.iter().collect()),
        ];
        faults.extend(
            kinds
                .iter()
                .filter(|(_, tests)| !tests.is_empty())
                .map(|(fault, tests)| format!("these {fault}: {}", text::list(tests))),
        );
        Self {
            name: name.to_owned(),
            tree,
            outcome: after,
            faults,
            turned_green,
            added,
            still_red,
            reproductions,
            never_run,
            by_chance,
            assumptions,
        }
    }

    /// As `wit/schemas/check.json` has it.
    pub fn detail(&self) -> Value {
        let first = |tests: &[String]| json!(tests[..tests.len().min(1000)]);
        json!({
            "faults": self.faults,
            "turned_green": first(&self.turned_green),
            "added": first(&self.added),
            "still_red": first(&self.still_red),
            "reproductions": first(&self.reproductions),
            "flaky": first(&self.outcome.flaky),
            "by_chance": first(&self.by_chance),
            "passed": self.outcome.with_state(|state| state == TestState::Passed).count(),
            "failed": self.outcome.count(TestState::is_red),
            "skipped": self.outcome.count(|state| state == TestState::Skipped),
            "by_test": self.outcome.reported,
            "reported": self.outcome.reported,
        })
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
