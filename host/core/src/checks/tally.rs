//! Counts how often a test passes and fails on one tree, to tell a flaky test from a steady one.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::TestState;

/// How one test has fared on one tree.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Tally {
    pub passed: u32,
    pub failed: u32,
    pub absent: u32,
    /// It had fewer runs than it should, for lack of time.
    pub is_cut_short: bool,
    /// By itself it fares otherwise than among the other tests, so only whole runs count.
    pub needs_whole_runs: bool,
}

pub type Tallies = BTreeMap<String, Tally>;

impl Tally {
    pub fn runs(self) -> u32 {
        self.passed + self.failed
    }

    pub fn needs_whole_runs(self) -> bool {
        self.needs_whole_runs
    }

    /// From a test's first run, which is a whole one.
    pub fn first(state: Option<&TestState>) -> Self {
        let mut tally = Self::default();
        tally.add(state);
        tally
    }

    pub fn is_flaky(self) -> bool {
        self.passed > 0 && self.failed > 0
    }

    pub fn add(&mut self, state: Option<&TestState>) {
        match state {
            Some(TestState::Passed) => self.passed += 1,
            Some(TestState::Failed | TestState::Broken) => self.failed += 1,
            Some(TestState::Skipped) | None => self.absent += 1,
        }
    }

    /// Takes the rounds of one narrowed run. They share a copy, and a test may need the tests before it or trip
    /// over what it left, so they count only if they all agree with the whole run, or vary after the first.
    pub fn add_narrowed(&mut self, rounds: &[Option<&TestState>]) {
        let (mut all, mut later) = (*self, Self::default());
        rounds.iter().for_each(|state| all.add(*state));
        rounds.iter().skip(1).for_each(|state| later.add(*state));
        let is_clear = all.absent == self.absent && (!all.is_flaky() || later.is_flaky() || self.is_flaky());
        if is_clear { *self = all } else { self.needs_whole_runs = true }
    }

    /// Whether it passes so much less often than `before` that chance would explain it less than once in a
    /// thousand times, by Fisher's exact test.
    pub fn is_worse_than(self, before: Self) -> bool {
        let choose =
            |n: u32, k: u32| if k > n { 0.0 } else { (0..k).map(|at| f64::from(n - at) / f64::from(at + 1)).product() };
        let (passes, runs) = (self.passed + before.passed, self.runs() + before.runs());
        let ways: f64 =
            (0..=self.passed).map(|own| choose(self.runs(), own) * choose(before.runs(), passes - own)).sum();
        ways / choose(runs, passes) < 0.001
    }
}
