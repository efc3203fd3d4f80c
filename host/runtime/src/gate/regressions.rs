//! Judges a change test by test: a test that passed must not fail, and new tests must pass.

use remit_core::checks::{CommandResult, EXIT, Regression, TestState};
use remit_core::contract::CheckDetail;
use remit_core::ledger::CheckResult;
use remit_core::team::Rules;
use remit_core::types::{ObjectId, text};

use super::compare::Comparison;
use super::test_lists::TestLists;

/// How one check's result after a change compares with its result before.
pub struct CheckVerdict {
    pub name: String,
    /// What the check ran on.
    pub tree: ObjectId,
    pub outcome: CommandResult,
    /// Each of these alone keeps the change from landing.
    pub regressions: Vec<Regression>,
    pub turned_green: Vec<String>,
    pub added: Vec<String>,
    /// These are skipped or gone. Whether that needs consent depends on a run with the tests as they were.
    pub removed: Vec<String>,
    /// Those of `removed` that are gone although the ticket must turn them green. Each must be shown to be renamed.
    pub removed_red: Vec<String>,
    /// These don't stop this change, but the ticket isn't done until they pass.
    pub still_red: Vec<String>,
    /// Those of `still_red` that nobody can allow to stay red.
    pub must_turn_green: Vec<String>,
    pub reproductions: Vec<String>,
    /// These failed to load before, so nobody can tell whether the change is why they are skipped.
    pub never_run: Vec<String>,
    /// These were taken to be steadily red, and have turned out to be flaky.
    pub by_chance: Vec<String>,
    pub assumptions: Vec<String>,
}

/// The tests whose results matter to the verdict, grouped by what happened to them.
#[derive(Default)]
struct TestChanges {
    broke: Vec<String>,
    skipped: Vec<String>,
    vanished: Vec<String>,
    new_red: Vec<String>,
    turned_green: Vec<String>,
    added: Vec<String>,
    still_red: Vec<String>,
    never_run: Vec<String>,
}

impl TestChanges {
    fn new(comparison: &Comparison, reproduction: bool) -> Self {
        let Comparison { before, after, excused, .. } = comparison;
        let mut changes = Self::default();
        for (test, old) in before.tests.iter().filter(|(test, _)| *test != EXIT) {
            let list = match (old, after.tests.get(test)) {
                (TestState::Passed, Some(TestState::Failed | TestState::Broken)) => &mut changes.broke,
                (TestState::Passed | TestState::Failed | TestState::Broken, Some(TestState::Skipped)) => {
                    &mut changes.skipped
                }
                (TestState::Passed | TestState::Failed, None) => &mut changes.vanished,
                _ => continue,
            };
            list.push(test.clone());
        }
        // If more tests load now, a test that seems new is taken to be an old one that couldn't load before.
        let more_tests_load = after.broken_count() < before.broken_count();
        for (test, state) in &after.tests {
            let list = match (before.tests.get(test), state) {
                (Some(old), TestState::Passed) if old.is_red() => &mut changes.turned_green,
                (None, TestState::Passed) if more_tests_load => &mut changes.turned_green,
                (None, TestState::Failed) if more_tests_load && !reproduction => &mut changes.still_red,
                (None, TestState::Skipped) if more_tests_load => &mut changes.never_run,
                (None, TestState::Passed) if test != EXIT => &mut changes.added,
                (None | Some(TestState::Skipped), TestState::Failed | TestState::Broken) => &mut changes.new_red,
                (Some(TestState::Passed), TestState::Broken) if test == EXIT => &mut changes.new_red,
                (Some(old), new) if old.is_red() && new.is_red() && !excused.contains(test) => &mut changes.still_red,
                _ => continue,
            };
            list.push(test.clone());
        }
        changes
    }
}

/// Returns the regression if the check as a whole was stopped, or failed without reporting its tests.
fn whole_check_failure(comparison: &Comparison, reproduction: bool) -> Option<Regression> {
    let Comparison { before, after, excused, .. } = comparison;
    if after.setup_failed {
        return Some(Regression::SetupFailed);
    }
    let may_fail = reproduction || excused.contains(EXIT);
    if let Some(limit) = after.stopped
        && (after.timed_out() || !may_fail)
    {
        return Some(Regression::Stopped { limit, running: after.still_running.clone() });
    }
    let failed_without_report = !after.reported && after.tests.get(EXIT) == Some(&TestState::Broken);
    if !failed_without_report || may_fail {
        return None;
    }
    Some(match after.exit_code {
        Some(0) => Regression::ExitedBeforeReporting,
        Some(_) if after.build_failed => Regression::BuildFailed,
        Some(code) if before.reported => Regression::ExitedBeforeTests(code),
        Some(code) => Regression::Exited(code),
        None => Regression::Killed,
    })
}

impl CheckVerdict {
    /// Judges a comparison. If the change is a `reproduction`, its new failing tests are expected.
    pub fn new(name: &str, tree: ObjectId, comparison: Comparison, reproduction: bool, rules: Rules) -> Self {
        let mut changes = TestChanges::new(&comparison, reproduction);
        let is_reproduction = |test: &mut String| reproduction && !comparison.after.flaky.contains(test);
        let reproductions = changes.new_red.extract_if(.., is_reproduction).collect();

        let mut regressions = Vec::new();
        if let Some(regression) = whole_check_failure(&comparison, reproduction) {
            regressions.push(regression);
            // That failure explains these, so they are not reported separately.
            changes.vanished.clear();
            changes.new_red.clear();
        } else if comparison.before.reported && !comparison.after.reported {
            regressions.push(Regression::NoReport);
        }
        let mut removed = Vec::new();
        let mut removed_red = Vec::new();
        if rules >= Rules::V3 && regressions.is_empty() {
            let must_turn_green = |test: &String| {
                comparison.before.tests.get(test).is_some_and(|state| state.is_red())
                    && !comparison.excused.contains(test)
            };
            removed.extend(changes.skipped.extract_if(.., |test| !must_turn_green(test)));
            removed_red.extend(changes.vanished.iter().filter(|test| must_turn_green(test)).cloned());
            removed.append(&mut changes.vanished);
        }
        let mut add = |regression: fn(Vec<String>) -> Regression, tests: Vec<String>| {
            if !tests.is_empty() {
                regressions.push(regression(tests));
            }
        };
        add(Regression::NoLongerPass, changes.broke);
        add(Regression::NowSkipped, changes.skipped);
        add(Regression::Vanished, changes.vanished);
        add(Regression::NewAndFailing, changes.new_red);
        Self {
            name: name.to_owned(),
            tree,
            outcome: comparison.after,
            regressions,
            turned_green: changes.turned_green,
            added: changes.added,
            removed,
            removed_red,
            must_turn_green: Vec::new(),
            still_red: changes.still_red,
            reproductions,
            never_run: changes.never_run,
            by_chance: comparison.by_chance,
            assumptions: comparison.assumptions,
        }
    }

    /// The verdict in the form that roles and the journal get.
    pub fn detail(&self) -> CheckDetail {
        let mut lists = TestLists::default();
        CheckDetail {
            faults: text::strings(&self.regressions),
            turned_green: lists.cut("turned_green", &self.turned_green),
            added: lists.cut("added", &self.added),
            removed: Some(lists.cut("removed", &self.removed)),
            still_red: lists.cut("still_red", &self.still_red),
            must_turn_green: Some(lists.cut("must_turn_green", &self.must_turn_green)),
            reproductions: lists.cut("reproductions", &self.reproductions),
            flaky: lists.cut("flaky", &self.outcome.flaky),
            by_chance: Some(lists.cut("by_chance", &self.by_chance)),
            passed: self.outcome.with_state(|state| state == TestState::Passed).count(),
            failed: Some(self.outcome.count(TestState::is_red)),
            skipped: Some(self.outcome.count(|state| state == TestState::Skipped)),
            by_test: Some(self.outcome.reported),
            reported: self.outcome.reported,
            left_out: lists.left_out(),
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
