//! Judging test by test: what passed must pass, nothing may vanish, and what is added must pass.

use serde_json::{Value, json};

use super::compare::Compared;
use crate::checks::{EXIT, Outcome, State};
use crate::ledger::CheckResult;
use crate::types::{ObjectId, text};

/// One check on a changed tree, against the same check before the change.
pub struct Judged {
    pub name: String,
    /// What the check ran on.
    pub tree: ObjectId,
    pub outcome: Outcome,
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

impl Judged {
    pub fn new(name: &str, tree: ObjectId, compared: Compared, reproduction: bool) -> Self {
        let Compared { before, after, excused, by_chance, assumptions } = compared;
        let (mut broke, mut skipped, mut vanished) = (Vec::new(), Vec::new(), Vec::new());
        for (test, old) in before.tests.iter().filter(|(test, _)| *test != EXIT) {
            match (old, after.tests.get(test)) {
                (State::Passed, Some(State::Failed | State::Broken)) => broke.push(test),
                (State::Passed | State::Failed | State::Broken, Some(State::Skipped)) => skipped.push(test),
                (State::Passed | State::Failed, None) => vanished.push(test),
                _ => {}
            }
        }
        let was_broken = before.with_state(|state| state == State::Broken).count();
        let is_broken = after.with_state(|state| state == State::Broken).count();
        let (mut new_red, mut turned_green, mut added, mut still_red) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let mut never_run = Vec::new();
        for (test, state) in &after.tests {
            let list = match (before.tests.get(test), state) {
                (Some(old), State::Passed) if old.is_red() => &mut turned_green,
                // What failed to load has come to light; the change didn't add it.
                (None, State::Passed) if is_broken < was_broken => &mut turned_green,
                (None, State::Failed) if is_broken < was_broken && !reproduction => &mut still_red,
                (None, State::Skipped) if is_broken < was_broken => &mut never_run,
                (None, State::Passed) if test != EXIT => &mut added,
                (None | Some(State::Skipped), State::Failed | State::Broken) => &mut new_red,
                (Some(State::Passed), State::Broken) if test == EXIT => &mut new_red,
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
            && after.tests.get(EXIT) == Some(&State::Broken)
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
            "passed": self.outcome.with_state(|state| state == State::Passed).count(),
            "failed": self.outcome.count(State::is_red),
            "skipped": self.outcome.count(|state| state == State::Skipped),
            "by_test": self.outcome.reported,
            "reported": self.outcome.reported,
        })
    }
}

/// A check's counts, as the summary and `--json` give them.
pub fn result_of(name: &str, outcome: &Outcome) -> CheckResult {
    let red = outcome.with_state(State::is_red).count();
    CheckResult {
        name: name.to_owned(),
        by_test: outcome.reported,
        passed: outcome.count(|state| state == State::Passed),
        // A failure that no test explains counts as one.
        failed: outcome.count(State::is_red).max(red.min(1)),
        skipped: outcome.count(|state| state == State::Skipped),
        flaky: outcome.flaky.clone(),
    }
}
