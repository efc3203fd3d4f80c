//! Running tests again on one tree, to tell those that are steadily red or green from those that are flaky.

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
use super::checker::CheckRun;
use super::identity::Names;

/// After this long, and the fewest runs, tests are not run again for one question.
const PATIENCE: Duration = Duration::from_secs(120);
const FEWEST_RUNS: u32 = 3;
/// A test that is missing from this many whole runs is not looked for again.
const MOST_ABSENCES: u32 = 2;

/// How many runs in all make a test steadily red.
pub fn red_runs(check: &Check) -> u32 {
    1 + check.retries
}

/// How many make it steadily green. It takes both to mistake a flaky test for a fix or a break.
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
    /// Its first run, under `names`.
    pub outcome: &'a CommandResult,
    pub names: &'a Names,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Until {
    /// It has both passed and failed.
    Flaky,
    /// It has had all its runs, as its rate is wanted.
    Counted,
}

/// What kept tests from running, such as a class's set-up or a file that fails to load.
fn obstacles(outcome: &CommandResult) -> BTreeSet<String> {
    outcome.with_state(|state| state == TestState::Broken).filter(|name| *name != EXIT).cloned().collect()
}

fn is_complete(outcome: &CommandResult) -> bool {
    outcome.reported && outcome.stopped.is_none() && !outcome.build_failed
}

impl Checker {
    /// A trial's first run. What kept tests from running can be flaky too, and has no name to be run by. So a
    /// whole run that gets further takes the first one's place, and names what it got past.
    pub(super) async fn run_past_flaky_obstacles(
        &self,
        check_run: CheckRun<'_>,
        excused: &BTreeSet<String>,
    ) -> Result<CommandResult> {
        let mut best = CommandResult::clone(&*self.run(check_run).await?);
        let is_held_up = |outcome: &CommandResult| !obstacles(outcome).is_subset(excused);
        if self.team.rules == Rules::V1 || best.is_retried || !is_complete(&best) || !is_held_up(&best) {
            return Ok(best);
        }
        let started = Instant::now();
        for runs in 1..red_runs(check_run.check) {
            if !is_held_up(&best) || (runs >= FEWEST_RUNS && started.elapsed() >= PATIENCE) {
                break;
            }
            let again = self.run_now(check_run).await?;
            let (then, now) = (obstacles(&best), obstacles(&again));
            if is_complete(&again) && now.len() < then.len() && now.is_subset(&then) {
                best = CommandResult { flaky: best.flaky.into_iter().chain(&then - &now).collect(), ..again };
            }
        }
        best.is_retried = true;
        self.replace(check_run, best.clone()).await?;
        Ok(best)
    }

    async fn tallies_at(&self, key: Digest) -> OwnedMutexGuard<Tallies> {
        let recalled = || Arc::new(lock(&self.recalled).tallies.remove(&key).unwrap_or_default().into());
        let shared = lock(&self.tallies).entry(key).or_insert_with(recalled).clone();
        shared.lock_owned().await
    }

    /// Forgets the narrowed runs of these tests, unless they showed them to be flaky.
    pub(super) async fn count_only_whole_runs(&self, side: Side<'_>, tests: &BTreeSet<String>) -> Result<()> {
        let mut tallies = self.tallies_at(self.key(side.check_run, "tallies").await?).await;
        for test in tests {
            if tallies.get(test).is_none_or(|tally| !tally.needs_whole_runs && !tally.is_flaky()) {
                tallies.insert(
                    test.clone(),
                    Tally { needs_whole_runs: true, ..Tally::first(side.outcome.tests.get(test)) },
                );
            }
        }
        Ok(())
    }

    /// Has these tests run `runs` times in all, and returns all that is known of the side's tests.
    pub(super) async fn sample(
        &self,
        side: Side<'_>,
        tests: &BTreeSet<String>,
        runs: u32,
        until: Until,
    ) -> Result<Tallies> {
        let key = self.key(side.check_run, "tallies").await?;
        let mut tallies = self.tallies_at(key).await;
        for test in tests {
            tallies.entry(test.clone()).or_insert_with(|| Tally::first(side.outcome.tests.get(test)));
        }
        let (started, mut has_run) = (Instant::now(), false);
        loop {
            let is_open = |tally: &Tally| {
                let is_settled = tally.is_flaky() && until == Until::Flaky;
                tally.runs() < runs && tally.absent < MOST_ABSENCES && !tally.is_cut_short && !is_settled
            };
            let mut open: Vec<_> =
                tallies.iter_mut().filter(|(test, tally)| tests.contains(*test) && is_open(tally)).collect();
            let Some(fewest) =
                open.iter().map(|(_, tally)| tally.runs()).min().filter(|_| side.outcome.stopped.is_none())
            else {
                if has_run {
                    self.record(Record::Repeated {
                        name: side.check_run.name.to_owned(),
                        key,
                        tallies: tallies.clone(),
                    });
                }
                return Ok(tallies.clone());
            };
            let time_left = PATIENCE.saturating_sub(started.elapsed());
            if time_left.is_zero() && fewest >= FEWEST_RUNS {
                open.iter_mut().for_each(|(_, tally)| tally.is_cut_short = true);
            } else {
                self.run_once_more(side, open, runs - fewest, time_left).await?;
            }
            has_run = true;
        }
    }

    async fn run_once_more(
        &self,
        side: Side<'_>,
        mut open: Vec<(&String, &mut Tally)>,
        rounds: u32,
        time: Duration,
    ) -> Result<()> {
        let can_be_narrowed = |test: &str, tally: &Tally| !tally.needs_whole_runs && test != EXIT;
        let chosen: BTreeSet<_> =
            open.iter().filter(|(test, tally)| can_be_narrowed(test, tally)).map(|(test, _)| (*test).clone()).collect();
        let (rounds, is_narrowed): (Vec<Tests>, _) = if chosen.is_empty() {
            (vec![self.run_now(side.check_run).await?.tests], false)
        } else {
            let repeated = self.runner()?.repeat(side.check_run.job(), &chosen, rounds, time).await?;
            (repeated.rounds, repeated.narrowed)
        };
        let rounds: Vec<_> = rounds.iter().map(|tests| side.names.apply(tests)).collect();
        for (test, tally) in &mut open {
            let states: Vec<_> = rounds.iter().map(|tests| tests.get(*test)).collect();
            if !is_narrowed {
                states.into_iter().for_each(|state| tally.add(state));
            } else if chosen.contains(*test) {
                tally.add_narrowed(&states);
            }
        }
        Ok(())
    }

    /// A flaky failure ends a line such as `jest && eslint .` early, and hides what comes after it. If only flaky
    /// tests failed, this looks for a run in which none does, and says whether that now stands as the first.
    pub(super) async fn pass_flaky_failures(&self, side: Side<'_>, tallies: &Tallies) -> Result<bool> {
        let is_flaky = |test: &String| tallies.get(test).is_some_and(|tally| tally.is_flaky());
        let is_held_up = |tests: &Tests| {
            let mut red = tests.iter().filter(|(_, state)| state.is_red()).peekable();
            red.peek().is_some() && red.all(|(test, _)| is_flaky(test))
        };
        if is_one_runner(side.check_run.check) || !is_held_up(&side.outcome.tests) {
            return Ok(false);
        }
        let started = Instant::now();
        for _ in (0..2 * side.check_run.check.retries).take_while(|_| started.elapsed() < PATIENCE) {
            let again = self.run_now(side.check_run).await?;
            if !is_held_up(&side.names.apply(&again.tests)) {
                return self.replace(side.check_run, again).await.map(|()| true);
            }
        }
        Ok(false)
    }
}

/// Whether a check is a runner and nothing else, so that a failing test can keep no later step from running.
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
