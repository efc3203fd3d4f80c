//! Counts how often a test passes and fails on one tree, to tell a flaky test from a steady one.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::TestState;

/// A drop in a test's pass rate counts only if it is less likely than this to be chance.
const SIGNIFICANCE: f64 = 0.001;

/// The results of all the runs of one test on one tree.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Tally {
    pub passed: u32,
    pub failed: u32,
    /// The runs in which it was skipped or not reported.
    pub absent: u32,
    /// It got fewer runs than it should have, for lack of time.
    pub is_cut_short: bool,
    /// It behaves differently alone than among the other tests, so only runs of the whole check count.
    pub needs_whole_runs: bool,
    /// Its first failure came in a narrowed run.
    #[serde(default)]
    pub failed_alone: bool,
}

/// Each test's tally, by the test's name.
pub type Tallies = BTreeMap<String, Tally>;

impl Tally {
    /// The number of runs in which it passed or failed.
    pub fn runs(self) -> u32 {
        self.passed + self.failed
    }

    pub fn needs_whole_runs(self) -> bool {
        self.needs_whole_runs
    }

    /// Starts a tally from the test's result in the first run of the whole check.
    pub fn from_first_run(state: Option<&TestState>) -> Self {
        let mut tally = Self::default();
        tally.add(state);
        tally
    }

    pub fn is_flaky(self) -> bool {
        self.passed > 0 && self.failed > 0
    }

    /// Counts one run. `state` is `None` if the run didn't report the test.
    pub fn add(&mut self, state: Option<&TestState>) {
        match state {
            Some(TestState::Passed) => self.passed += 1,
            Some(TestState::Failed | TestState::Broken) => self.failed += 1,
            Some(TestState::Skipped) | None => self.absent += 1,
        }
    }

    /// Counts the rounds of a narrowed run, which repeats only some of the tests in one copy of the code.
    ///
    /// Such rounds can mislead: a test may depend on the tests before it, or trip over files that it left in an earlier
    /// round. So a disagreement with the whole run counts only if the results also vary after the first round, or the
    /// test is already known to be flaky. Otherwise the rounds are discarded, and the test needs whole runs.
    pub fn add_narrowed(&mut self, rounds: &[Option<&TestState>]) {
        let mut combined = *self;
        for state in rounds {
            combined.add(*state);
        }
        let mut after_first_round = Self::default();
        for state in rounds.iter().skip(1) {
            after_first_round.add(*state);
        }
        let ran_in_every_round = combined.absent == self.absent;
        let is_consistent = !combined.is_flaky() || after_first_round.is_flaky() || self.is_flaky();
        if ran_in_every_round && is_consistent {
            *self = Self { failed_alone: self.failed_alone || (self.failed == 0 && combined.failed > 0), ..combined };
        } else {
            self.needs_whole_runs = true;
        }
    }

    /// Whether it passes significantly less often than `before`, by a one-sided Fisher's exact test.
    pub fn is_worse_than(self, before: Self) -> bool {
        let total_passes = self.passed + before.passed;
        let total_runs = self.runs() + before.runs();
        // Of all the ways to spread the passes over the runs, these give this side as few passes as it had, or fewer.
        let as_bad_or_worse: f64 = (0..=self.passed)
            .map(|passes| binomial(self.runs(), passes) * binomial(before.runs(), total_passes - passes))
            .sum();
        as_bad_or_worse / binomial(total_runs, total_passes) < SIGNIFICANCE
    }
}

/// The number of ways to choose `k` things from `n`.
fn binomial(n: u32, k: u32) -> f64 {
    if k > n {
        return 0.0;
    }
    (0..k).map(|i| f64::from(n - i) / f64::from(i + 1)).product()
}
