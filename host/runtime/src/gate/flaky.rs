//! Reruns tests on one tree, to tell those that are steadily red or green from those that are flaky.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use remit_core::checks::{CommandResult, EXIT, Tallies, Tally, TestState, Tests};
use remit_core::journal::Record;
use remit_core::team::{Check, Rules};
use remit_core::types::{Digest, lock};
use tokio::sync::OwnedMutexGuard;

use super::Checker;
use super::checker::{CacheEntry, CheckRun};
use super::identity::TestNames;

/// One series of reruns stops after this long, once its tests have had [`MIN_RUNS`] runs.
const RERUN_TIME_LIMIT: Duration = Duration::from_secs(120);
pub const MIN_RUNS: u32 = 3;
/// A test that is missing from this many full runs is not rerun again.
const MAX_ABSENCES: u32 = 2;

/// How many failures in a row make a test steadily red.
pub fn red_runs(check: &Check) -> u32 {
    1 + check.retries
}

/// How many passes in a row make a test steadily green. This can be lower than [`red_runs`], because a flaky test is
/// mistaken for a fix or a break only if it produces both streaks.
pub fn green_runs(check: &Check) -> u32 {
    1 + check.retries.div_ceil(3)
}

/// The tests that failed, and can be run again by name.
pub fn failures(outcome: &CommandResult) -> BTreeSet<String> {
    if outcome.stopped.is_some() || outcome.build_failed {
        return BTreeSet::new();
    }
    let is_failure = |(name, state): &(&String, &TestState)| {
        **state == TestState::Failed || (*name == EXIT && !outcome.reported && state.is_red())
    };
    outcome.tests.iter().filter(is_failure).map(|(name, _)| name.clone()).collect()
}

/// One side of a comparison.
#[derive(Clone, Copy)]
pub(super) struct Side<'a> {
    pub check_run: CheckRun<'a>,
    /// The result of the first run, with `names` applied to its tests.
    pub outcome: &'a CommandResult,
    pub names: &'a TestNames,
}

/// When to stop rerunning a test.
#[derive(Clone, Copy, PartialEq)]
pub enum Until {
    /// Stop early once it has both passed and failed.
    Flaky,
    /// Do all the runs, in order to measure its pass rate.
    AllRunsDone,
}

/// What kept tests from running, such as a class's set-up or a file that fails to load.
fn obstacles(outcome: &CommandResult) -> BTreeSet<String> {
    outcome.with_state(|state| state == TestState::Broken).filter(|name| *name != EXIT).cloned().collect()
}

fn is_complete(outcome: &CommandResult) -> bool {
    outcome.reported && outcome.stopped.is_none() && !outcome.build_failed
}

/// Returns `again` if it got past some of the obstacles of `best`, which it then lists as flaky. Otherwise returns `best`.
fn whichever_got_further(best: CommandResult, again: CommandResult) -> CommandResult {
    let old_obstacles = obstacles(&best);
    let new_obstacles = obstacles(&again);
    let got_further = new_obstacles.len() < old_obstacles.len() && new_obstacles.is_subset(&old_obstacles);
    if !is_complete(&again) || !got_further {
        return best;
    }
    let mut flaky = best.flaky;
    flaky.extend(&old_obstacles - &new_obstacles);
    CommandResult { flaky, ..again }
}

impl Checker {
    /// Returns the check's first run, or a rerun that got further.
    ///
    /// An obstacle can be flaky too, but it can't be rerun by name, so the whole check is rerun. A run with fewer
    /// obstacles replaces the first run, and lists the obstacles that it got past as flaky.
    pub(super) async fn run_past_flaky_obstacles(
        &self,
        check_run: CheckRun<'_>,
        excused: &BTreeSet<String>,
    ) -> Result<CommandResult> {
        let mut best = CommandResult::clone(&*self.run(check_run).await?);
        let is_blocked = |outcome: &CommandResult| !obstacles(outcome).is_subset(excused);
        if self.team.rules == Rules::V1 || best.is_retried || !is_complete(&best) || !is_blocked(&best) {
            return Ok(best);
        }
        let started = Instant::now();
        for runs in 1..red_runs(check_run.check) {
            if !is_blocked(&best) || (runs >= MIN_RUNS && started.elapsed() >= RERUN_TIME_LIMIT) {
                break;
            }
            best = whichever_got_further(best, self.run_uncached(check_run).await?);
        }
        best.is_retried = true;
        self.replace_first_run(check_run, best.clone()).await?;
        Ok(best)
    }

    /// Like [`Self::run_past_flaky_obstacles`], with at most one rerun. It leaves the first run as it is, so that a
    /// later call of that function still does all its reruns.
    pub(super) async fn run_past_flaky_obstacles_once(
        &self,
        check_run: CheckRun<'_>,
        excused: &BTreeSet<String>,
    ) -> Result<CommandResult> {
        let first = CommandResult::clone(&*self.run(check_run).await?);
        if first.is_retried || !is_complete(&first) || obstacles(&first).is_subset(excused) {
            return Ok(first);
        }
        Ok(whichever_got_further(first, CommandResult::clone(&*self.run_again(check_run).await?)))
    }

    /// Locks the tallies for a key. They start as the journal has them, or else empty.
    async fn lock_tallies(&self, key: Digest) -> OwnedMutexGuard<Tallies> {
        let initial = || Arc::new(lock(&self.restored).tallies.remove(&key).unwrap_or_default().into());
        let shared = lock(&self.tallies).entry(key).or_insert_with(initial).clone();
        shared.lock_owned().await
    }

    /// Makes only full runs count for these tests. Their narrowed runs are discarded, unless they showed the test to be
    /// flaky.
    pub(super) async fn count_only_whole_runs(&self, side: Side<'_>, tests: &BTreeSet<String>) -> Result<()> {
        let mut tallies = self.lock_tallies(self.key(side.check_run, CacheEntry::Tallies).await?).await;
        for test in tests {
            if tallies.get(test).is_none_or(|tally| !tally.needs_whole_runs && !tally.is_flaky()) {
                tallies.insert(
                    test.clone(),
                    Tally { needs_whole_runs: true, ..Tally::from_first_run(side.outcome.tests.get(test)) },
                );
            }
        }
        Ok(())
    }

    /// Discards the narrowed runs of these tests, and gives each as many full runs as a steady failure needs.
    pub(super) async fn resample_in_whole_runs(&self, side: Side<'_>, tests: &BTreeSet<String>) -> Result<Tallies> {
        let mut tallies = self.lock_tallies(self.key(side.check_run, CacheEntry::Tallies).await?).await;
        for (test, tally) in tallies.iter_mut().filter(|(test, tally)| tests.contains(*test) && !tally.needs_whole_runs)
        {
            let first_run = Tally::from_first_run(side.outcome.tests.get(test));
            *tally = Tally { needs_whole_runs: true, failed_alone: true, ..first_run };
        }
        drop(tallies);
        self.sample(side, tests, red_runs(side.check_run.check), Until::Flaky).await
    }

    /// Reruns these tests until each has had `runs` runs in total. Returns the tallies of all the side's tests.
    pub(super) async fn sample(
        &self,
        side: Side<'_>,
        tests: &BTreeSet<String>,
        runs: u32,
        until: Until,
    ) -> Result<Tallies> {
        let key = self.key(side.check_run, CacheEntry::Tallies).await?;
        let mut tallies = self.lock_tallies(key).await;
        for test in tests {
            tallies.entry(test.clone()).or_insert_with(|| Tally::from_first_run(side.outcome.tests.get(test)));
        }
        let needs_rerun = |tally: &Tally| {
            let is_decided = tally.is_flaky() && until == Until::Flaky;
            tally.runs() < runs && tally.absent < MAX_ABSENCES && !tally.is_cut_short && !is_decided
        };
        let started = Instant::now();
        let mut has_changed = false;
        // A check that was stopped at a limit is not rerun.
        while side.outcome.stopped.is_none() {
            let pending: Vec<_> =
                tallies.iter_mut().filter(|(test, tally)| tests.contains(*test) && needs_rerun(tally)).collect();
            let Some(fewest_runs) = pending.iter().map(|(_, tally)| tally.runs()).min() else { break };
            let time_left = RERUN_TIME_LIMIT.saturating_sub(started.elapsed());
            if time_left.is_zero() && fewest_runs >= MIN_RUNS {
                for (_, tally) in pending {
                    tally.is_cut_short = true;
                }
            } else {
                self.rerun(side, pending, runs - fewest_runs, time_left).await?;
            }
            has_changed = true;
        }
        if has_changed {
            self.record(Record::Repeated { name: side.check_run.name.to_owned(), key, tallies: tallies.clone() });
        }
        Ok(tallies.clone())
    }

    /// Reruns the pending tests and adds the results to their tallies. Where possible the run is narrowed to just those
    /// tests, and repeats them up to `rounds` times.
    async fn rerun(
        &self,
        side: Side<'_>,
        mut pending: Vec<(&String, &mut Tally)>,
        rounds: u32,
        time: Duration,
    ) -> Result<()> {
        let can_be_narrowed = |test: &str, tally: &Tally| !tally.needs_whole_runs && test != EXIT;
        let narrowed_tests: BTreeSet<_> = pending
            .iter()
            .filter(|(test, tally)| can_be_narrowed(test, tally))
            .map(|(test, _)| (*test).clone())
            .collect();
        let (rounds, is_narrowed): (Vec<Tests>, _) = if narrowed_tests.is_empty() {
            (vec![self.run_uncached(side.check_run).await?.tests], false)
        } else {
            let repeated = self.runner()?.repeat(side.check_run.job(), &narrowed_tests, rounds, time).await?;
            (repeated.rounds, repeated.narrowed)
        };
        let rounds: Vec<_> = rounds.iter().map(|tests| side.names.apply(tests)).collect();
        for (test, tally) in &mut pending {
            let states: Vec<_> = rounds.iter().map(|tests| tests.get(*test)).collect();
            if !is_narrowed {
                for state in states {
                    tally.add(state);
                }
            } else if narrowed_tests.contains(*test) {
                tally.add_narrowed(&states);
            }
        }
        Ok(())
    }

    /// Looks for a run in which flaky tests are not the only failures, and makes it the first run. Returns whether it
    /// found one.
    ///
    /// This is needed because a flaky failure ends a command such as `jest && eslint .` early, and hides the result of
    /// the later steps.
    pub(super) async fn rerun_past_flaky_failures(&self, side: Side<'_>, tallies: &Tallies) -> Result<bool> {
        let is_flaky = |test: &String| tallies.get(test).is_some_and(|tally| tally.is_flaky());
        let only_flaky_tests_fail = |tests: &Tests| {
            let mut red = tests.iter().filter(|(_, state)| state.is_red()).peekable();
            red.peek().is_some() && red.all(|(test, _)| is_flaky(test))
        };
        if is_one_runner(side.check_run.check) || !only_flaky_tests_fail(&side.outcome.tests) {
            return Ok(false);
        }
        let started = Instant::now();
        for _ in (0..2 * side.check_run.check.retries).take_while(|_| started.elapsed() < RERUN_TIME_LIMIT) {
            let again = self.run_uncached(side.check_run).await?;
            if !only_flaky_tests_fail(&side.names.apply(&again.tests)) {
                self.replace_first_run(side.check_run, again).await?;
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// Whether a check has one test runner, as its last step. If so, a failing test can't keep a later step from running.
pub fn is_one_runner(check: &Check) -> bool {
    let commands = remit_exec::checks::shell::parse(&check.command);
    commands.last().is_some_and(remit_exec::checks::is_runner)
        && commands.iter().filter(|command| remit_exec::checks::is_runner(command)).count() == 1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_steep_fall_in_the_rate_of_passes_is_worse() {
        let of_16 = |passed: u32| Tally { passed, failed: 16 - passed, ..Tally::default() };
        assert!(of_16(7).is_worse_than(of_16(16)) && of_16(0).is_worse_than(of_16(9)));
        assert!(![(8, 16), (0, 8), (4, 12), (16, 0)].iter().any(|(now, then)| of_16(*now).is_worse_than(of_16(*then))));
    }
}
