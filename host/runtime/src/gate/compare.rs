//! Compares one check on two trees, ignoring what differs by chance: names that vary, and flaky tests.

use std::collections::BTreeSet;

use anyhow::Result;
use remit_core::checks::{CommandResult, EXIT, Tallies, Tally, TestState};
use remit_core::team::Rules;
use remit_core::types::{Millis, text};
use remit_exec::checks::{is_script, unnumbered};

use super::Checker;
use super::baseline::is_named;
use super::checker::{CheckRun, Target};
use super::flaky::{MIN_RUNS, Side, Until, failures, green_runs, red_runs};
use super::identity::{TestNames, vanished};

/// A test that always fails on one tree and is flaky on the other gets this many times the usual number of runs.
const EXTRA_RUNS_FACTOR: u32 = 3;
/// A check that takes longer than this is spared the reruns that only excuse a failure.
const SLOW_CHECK: Millis = 10_000;

/// Which of the base's red tests the ticket is about.
pub struct Expectations<'a> {
    /// Red on the base, and may stay so.
    pub excused: &'a BTreeSet<String>,
    pub must_pass: &'a [String],
    /// Whether both sides have the tests as they were. One that seems new has then only changed its name with the code.
    pub has_same_tests: bool,
}

impl Expectations<'_> {
    /// Whether a few runs are enough to believe a failure after the change. An old test that fails only raises the
    /// matter `tests`, and isn't worth minutes of a slow check.
    fn few_reruns_suffice(&self, after: &CommandResult) -> bool {
        self.has_same_tests && after.millis > SLOW_CHECK
    }
}

/// One check's results before and after a change.
pub struct Comparison {
    /// A flaky test that doesn't count against the change is removed from `tests` on both sides. Flaky tests are listed
    /// in `after.flaky`.
    pub before: CommandResult,
    pub after: CommandResult,
    pub excused: BTreeSet<String>,
    /// These were taken to be steadily red, and have turned out to be flaky.
    pub by_chance: Vec<String>,
    /// What the comparison assumes but could not verify.
    pub assumptions: Vec<String>,
}

/// What the reruns of a test have shown.
#[derive(Clone, Copy, PartialEq)]
enum RerunResult {
    /// The results of the first runs hold.
    Steady,
    /// It is flaky, and counts neither for nor against the change.
    Flaky,
    /// It seemed steadily red before, and is flaky.
    ByChance,
    /// It doesn't pass steadily, and that counts against the change.
    Unreliable,
    /// It is a must-pass test that was flaky, and now passes steadily.
    NoLongerFlaky,
}

impl Checker {
    pub(super) async fn compare(
        &self,
        name: &str,
        before: Target,
        after: Target,
        expectations: &Expectations<'_>,
    ) -> Result<Comparison> {
        let old = self.check_run(name, before)?;
        let new = self.check_run(name, after)?;
        let mut has_restarted = false;
        loop {
            let mut before = self.run_past_flaky_obstacles(old, expectations.excused).await?;
            let mut after = if expectations.few_reruns_suffice(&*self.run(new).await?) {
                self.run_past_flaky_obstacles_once(new, expectations.excused).await?
            } else {
                self.run_past_flaky_obstacles(new, expectations.excused).await?
            };
            let mut excused = expectations.excused.clone();
            if self.team.rules == Rules::V1 {
                return Ok(Comparison { before, after, excused, by_chance: Vec::new(), assumptions: Vec::new() });
            }
            let names = self.learn_names(old, new, &before, &after).await?;
            before.tests = names.apply(&before.tests);
            after.tests = names.apply(&after.tests);
            let renamed: BTreeSet<_> = excused.iter().filter_map(|test| names.stable_name(test)).collect();
            excused.extend(
                before.with_state(TestState::is_red).filter(|test| renamed.contains(unnumbered(test))).cloned(),
            );
            let assumptions = Vec::from_iter(fill_in_missing_results(&mut before, &after));

            let old_side = Side { check_run: old, outcome: &before, names: &names };
            let new_side = Side { check_run: new, outcome: &after, names: &names };
            let (old_tallies, mut new_tallies) = self
                .sample_consistently(old_side, new_side, &Expectations { excused: &excused, ..*expectations })
                .await?;
            if self.team.rules >= Rules::V3 && after.millis <= SLOW_CHECK {
                // A new test that fails only when it runs alone never fails the project's own check.
                let failed_alone = new_tallies.iter().filter(|(_, tally)| tally.failed_alone).map(|(test, _)| test);
                let tests = failed_alone.filter(|test| !before.tests.contains_key(*test)).cloned().collect();
                new_tallies = self.resample_in_whole_runs(new_side, &tests).await?;
            }
            // A test that is flaky on either tree may have ended the command early. If a rerun gets past it, the
            // comparison starts over, but only once.
            let flaky_tallies: Tallies = old_tallies
                .iter()
                .chain(&new_tallies)
                .filter(|(_, tally)| tally.is_flaky())
                .map(|(test, tally)| (test.clone(), *tally))
                .collect();
            if !has_restarted && self.rerun_past_flaky_failures(new_side, &flaky_tallies).await? {
                has_restarted = true;
                continue;
            }
            let only_before: Vec<_> = before.flaky.iter().filter(|name| !after.flaky.contains(name)).cloned().collect();
            after.flaky.extend(only_before);
            let comparison = Comparison { before, after, excused, by_chance: Vec::new(), assumptions };
            return Ok(comparison.apply_reruns(
                &old_tallies,
                &new_tallies,
                red_runs(new.check),
                expectations.must_pass,
            ));
        }
    }

    /// Learns how to match the two sides' test names. If tests seem to have vanished, a second run on each tree shows
    /// whether their names vary from run to run.
    async fn learn_names(
        &self,
        old: CheckRun<'_>,
        new: CheckRun<'_>,
        before: &CommandResult,
        after: &CommandResult,
    ) -> Result<TestNames> {
        let mut names = TestNames::default();
        let has_new_names =
            after.tests.iter().any(|(test, state)| *state != TestState::Broken && !before.tests.contains_key(test));
        if !has_new_names || after.stopped.is_some() {
            return Ok(names);
        }
        names.learn_positions(&before.tests, &after.tests);
        for (check_run, first) in [(old, before), (new, after)].into_iter().filter(|(_, first)| first.stopped.is_none())
        {
            if vanished(&names.apply(&before.tests), &names.apply(&after.tests)).any(|test| test != EXIT) {
                names.learn_values(&first.tests, &self.run_again(check_run).await?.tests);
            }
        }
        Ok(names)
    }

    /// Reruns tests on both sides in the same way. A test that needs full runs on one side gets them on the other too,
    /// so that its pass rates can be compared.
    async fn sample_consistently(
        &self,
        old: Side<'_>,
        new: Side<'_>,
        expectations: &Expectations<'_>,
    ) -> Result<(Tallies, Tallies)> {
        let (old_tallies, new_tallies) = self.sample_both(old, new, expectations).await?;
        let whole = old_tallies.iter().chain(&new_tallies).filter(|(_, tally)| tally.needs_whole_runs());
        let whole: BTreeSet<_> = whole.map(|(test, _)| test.clone()).collect();
        if whole.is_empty() {
            return Ok((old_tallies, new_tallies));
        }
        self.count_only_whole_runs(old, &whole).await?;
        self.count_only_whole_runs(new, &whole).await?;
        self.sample_both(old, new, expectations).await
    }

    /// Reruns each test whose result would count for or against the change. Returns the tallies before and after it.
    async fn sample_both(
        &self,
        old: Side<'_>,
        new: Side<'_>,
        expectations: &Expectations<'_>,
    ) -> Result<(Tallies, Tallies)> {
        let red = red_runs(new.check_run.check);
        let green = green_runs(new.check_run.check);
        let passes = |side: Side, test: &String| side.outcome.tests.get(test) == Some(&TestState::Passed);

        // On the old tree, a test that seems fixed must fail steadily, and one that seems broken must pass steadily.
        let failing = subset(&failures(new.outcome), |test| !expectations.excused.contains(test));
        let mut seem_fixed = subset(&failures(old.outcome), |test| passes(new, test));
        let seem_broken = subset(&failing, |test| passes(old, test));
        self.sample(old, &seem_fixed, red, Until::Flaky).await?;
        let old_tallies = self.sample(old, &seem_broken, green, Until::Flaky).await?;

        // On the new tree it is the other way around. A test that is new, or that hung or couldn't load before, has
        // passed only once, so it must also be shown to pass steadily.
        let more_tests_load = new.outcome.broken_count() < old.outcome.broken_count();
        let is_untried = |test: &&String| match old.outcome.tests.get(*test) {
            Some(state) => more_tests_load && state.is_red(),
            None => *test != EXIT && !expectations.has_same_tests,
        };
        seem_fixed.extend(new.outcome.with_state(|state| state == TestState::Passed).filter(is_untried).cloned());
        seem_fixed.retain(|test| !tally_of(&old_tallies, test).is_flaky());
        self.sample(new, &seem_fixed, green, Until::Flaky).await?;
        let runs_to_confirm = if expectations.few_reruns_suffice(new.outcome) { red.min(MIN_RUNS) } else { red };
        let new_tallies = self.sample(new, &failing, runs_to_confirm, Until::Flaky).await?;

        // If a test passed at least sometimes and now mostly fails, both pass rates are needed to judge it.
        let may_be_worse = subset(&failing, |test| {
            let old_tally = tally_of(&old_tallies, test);
            let new_tally = tally_of(&new_tallies, test);
            let is_flaky_on_one_side = old_tally.is_flaky() != new_tally.is_flaky();
            old_tally.passed > 0 && is_flaky_on_one_side && new_tally.passed <= new_tally.failed
        });
        let old_tallies = self.sample(old, &may_be_worse, red, Until::AllRunsDone).await?;
        self.sample(new, &may_be_worse, red, Until::AllRunsDone).await?;

        // A test that is flaky on one tree and has only failed on the other gets extra runs there.
        let extra_runs = red * EXTRA_RUNS_FACTOR;
        let may_be_broken = subset(&failing, |test| {
            tally_of(&old_tallies, test).is_flaky() && tally_of(&new_tallies, test).passed == 0
        });
        let new_tallies = self.sample(new, &may_be_broken, extra_runs, Until::Flaky).await?;
        let may_have_been_flaky = subset(&failures(old.outcome), |test| tally_of(&new_tallies, test).is_flaky());
        let old_tallies = self.sample(old, &may_have_been_flaky, extra_runs, Until::Flaky).await?;

        // So does a must-pass test that was flaky, to show that it no longer is.
        let must_be_steady: BTreeSet<_> = old_tallies
            .iter()
            .filter(|(test, tally)| tally.is_flaky() && is_named(expectations.must_pass, test))
            .map(|(test, _)| test.clone())
            .collect();
        let new_tallies = self.sample(new, &must_be_steady, extra_runs, Until::Flaky).await?;
        Ok((old_tallies, new_tallies))
    }
}

fn subset(tests: &BTreeSet<String>, keep: impl Fn(&String) -> bool) -> BTreeSet<String> {
    tests.iter().filter(|test| keep(test)).cloned().collect()
}

/// A test that was never chosen for reruns has an empty tally.
fn tally_of(tallies: &Tallies, test: &str) -> Tally {
    tallies.get(test).copied().unwrap_or_default()
}

/// Fills in the results that the run before the change could not show, so that the change gets neither credit nor blame
/// for them. Returns the assumption that this makes, if any.
fn fill_in_missing_results(before: &mut CommandResult, after: &CommandResult) -> Option<String> {
    let is_new = |test: &String| !before.tests.contains_key(test);
    let new: Vec<_> = after.tests.iter().filter(|(test, state)| is_new(test) && !state.is_red()).collect();
    // Node reports a file that has no tests as one passing test, which disappears when tests are added to the file.
    if !new.is_empty() {
        before
            .tests
            .retain(|test, state| !(is_script(test) && *state == TestState::Passed) || after.tests.contains_key(test));
    }

    if !before.hung {
        return None;
    }
    // The tests that seem new were queued behind one that hung. If only the file that hung is known, any test that now
    // passes may be the one that hung, so it keeps the credit for passing.
    let hung_test_is_known = before.still_running.iter().any(|test| before.tests.get(test) == Some(&TestState::Failed));
    let waited = new.iter().filter(|(_, state)| hung_test_is_known || **state == TestState::Skipped);
    before.tests.extend(waited.map(|(test, state)| ((*test).clone(), **state)));
    let skipped: Vec<_> = new.iter().filter(|(_, state)| **state == TestState::Skipped).map(|(test, _)| test).collect();
    (!skipped.is_empty()).then(|| {
        format!(
            "These waited behind a test that hung, and the change is not why they are skipped: {}.",
            text::list(skipped)
        )
    })
}

impl Comparison {
    /// Updates the first runs' results with what the reruns have shown.
    fn apply_reruns(
        mut self,
        old_tallies: &Tallies,
        new_tallies: &Tallies,
        red_runs: u32,
        must_pass: &[String],
    ) -> Self {
        let mut cut_short = Vec::new();
        let mut never_passed = Vec::new();
        let mut failed_alone = Vec::new();
        let more_tests_load = self.after.broken_count() < self.before.broken_count();
        for test in old_tallies.keys().chain(new_tallies.keys()).collect::<BTreeSet<_>>() {
            let old_tally = tally_of(old_tallies, test);
            let new_tally = tally_of(new_tallies, test);
            let is_added = !self.before.tests.contains_key(test) && !more_tests_load;
            let result = self.classify(test, old_tally, new_tally, red_runs, is_named(must_pass, test), is_added);
            match result {
                RerunResult::Steady => {}
                RerunResult::Flaky | RerunResult::ByChance => {
                    self.before.tests.remove(test);
                    self.after.tests.remove(test);
                }
                RerunResult::Unreliable => {
                    let red = if test == EXIT { TestState::Broken } else { TestState::Failed };
                    self.after.tests.insert(test.clone(), red);
                    // If it sometimes passed before, the change made it worse. A must-pass test is instead still red.
                    if old_tally.passed > 0 {
                        let state_before = if is_named(must_pass, test) { red } else { TestState::Passed };
                        self.before.tests.insert(test.clone(), state_before);
                    }
                }
                RerunResult::NoLongerFlaky => {
                    self.before.tests.insert(test.clone(), TestState::Failed);
                }
            }
            if matches!(result, RerunResult::Flaky | RerunResult::ByChance | RerunResult::Unreliable) {
                self.after.flaky.push(test.clone());
            }
            match result {
                RerunResult::ByChance => self.by_chance.push(test.clone()),
                RerunResult::Steady if new_tally.failed_alone && new_tally.failed == 0 => failed_alone.push(test),
                RerunResult::Steady if old_tally.is_cut_short || new_tally.is_cut_short => cut_short.push(test),
                RerunResult::Flaky if new_tally.failed > 0 && new_tally.passed == 0 => never_passed.push(test),
                _ => {}
            }
        }
        if !never_passed.is_empty() {
            let tests = text::list(never_passed);
            self.assumptions.push(format!(
                "These flaky tests are not broken, though they passed in none of the runs that there was time for: {tests}."
            ));
        }
        if !failed_alone.is_empty() {
            let tests = text::list(failed_alone);
            self.assumptions.push(format!(
                "These new tests are steady in the whole check, though they sometimes fail when run alone: {tests}."
            ));
        }
        if !cut_short.is_empty() {
            let tests = text::list(cut_short);
            self.assumptions.push(format!(
                "These are not flaky, though the check is too slow to run them as often as `retries` asks: {tests}."
            ));
        }
        self
    }

    fn classify(
        &self,
        test: &String,
        old_tally: Tally,
        new_tally: Tally,
        red_runs: u32,
        must_pass: bool,
        is_added: bool,
    ) -> RerunResult {
        let has_result = matches!(self.after.tests.get(test), Some(TestState::Passed | TestState::Failed))
            || (test == EXIT && !self.after.reported);
        let was_red = self.before.tests.get(test).is_some_and(|state| state.is_red());
        match (old_tally.is_flaky(), new_tally.is_flaky()) {
            (false, false) => RerunResult::Steady,
            _ if !has_result || self.after.stopped.is_some() || self.after.build_failed => RerunResult::Steady,
            (true, false) if must_pass && new_tally.failed == 0 => RerunResult::NoLongerFlaky,
            _ if must_pass || is_added || new_tally.is_worse_than(old_tally) => RerunResult::Unreliable,
            // It sometimes passed before, and now never does. For a whole check, one failure with no pass is enough.
            (true, false)
                if new_tally.passed == 0 && (new_tally.failed > red_runs || (test == EXIT && new_tally.failed > 0)) =>
            {
                RerunResult::Unreliable
            }
            (false, true) if was_red => RerunResult::Unreliable,
            (true, _) if was_red && old_tally.runs() > red_runs => RerunResult::ByChance,
            _ => RerunResult::Flaky,
        }
    }
}
