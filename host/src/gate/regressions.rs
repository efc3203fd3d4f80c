//! Judging test by test: what passed must pass, nothing may vanish, and what is added must pass.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::{Value, json};

use crate::checks::{EXIT, Outcome, State};
use crate::types::{ObjectId, text};

/// One check on a changed tree, against the same check before the change.
pub struct Judged {
    pub name: String,
    /// What the check ran on.
    pub tree: ObjectId,
    pub outcome: Arc<Outcome>,
    /// Each of these alone keeps the change from landing.
    pub faults: Vec<String>,
    pub turned_green: Vec<String>,
    pub added: Vec<String>,
    /// These don't stop this change, but the ticket isn't done until they pass.
    pub still_red: Vec<String>,
    pub reproductions: Vec<String>,
    /// These failed to load before, so nobody can tell whether the change is why they are skipped.
    pub never_run: Vec<String>,
}

impl Judged {
    pub fn new(
        name: &str,
        tree: ObjectId,
        before: &Outcome,
        after: Arc<Outcome>,
        reproduction: bool,
        excused: &BTreeSet<String>,
    ) -> Self {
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
        let reproductions = if reproduction { std::mem::take(&mut new_red) } else { Vec::new() };

        let mut faults = Vec::new();
        if after.timed_out {
            faults.push("it timed out".to_owned());
        } else if !after.reported
            && after.tests.get(EXIT) == Some(&State::Broken)
            && !reproduction
            && !excused.contains(EXIT)
        {
            faults.push(match after.exit_code {
                Some(0) => "it exited with 0 before it had reported on the tests".to_owned(),
                Some(code) => format!("it exited with {code} and reported no tests"),
                None => "it was killed".to_owned(),
            });
            new_red.clear();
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
            "passed": self.outcome.with_state(|state| state == State::Passed).count(),
            "reported": self.outcome.reported,
        })
    }
}
