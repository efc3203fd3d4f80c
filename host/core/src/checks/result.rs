//! The result of one command on one tree.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::contract::TestSummary;
use crate::types::{Millis, Problem, text};

/// Stands in for the tests of a command that names none, or that failed with none of them failing.
pub const EXIT: &str = "(exit status)";
/// Stands in for the tests that a runner never came to.
pub const UNFINISHED: &str = "(unfinished report)";

pub type Tests = BTreeMap<String, TestState>;

/// In the order in which tests of one name are numbered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TestState {
    Passed,
    Failed,
    Skipped,
    /// Not a test but what kept some from running, such as a file that fails to load.
    Broken,
}

impl TestState {
    pub fn is_red(self) -> bool {
        matches!(self, Self::Failed | Self::Broken)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Limit {
    Time(Millis),
    Output(u64),
    Processes(usize),
    Memory(u64),
    Disk(u64),
}

impl std::fmt::Display for Limit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match *self {
            Self::Time(millis) => write!(f, "it ran longer than {} (its `timeout`)", text::duration(millis)),
            Self::Output(bytes) => write!(f, "it printed more than {} (`limits.command-output`)", text::size(bytes)),
            Self::Processes(count) => write!(f, "it had more than {count} processes (`limits.command-processes`)"),
            Self::Memory(bytes) => {
                write!(f, "it used more than {} of memory (`limits.command-memory`)", text::size(bytes))
            }
            Self::Disk(bytes) => write!(f, "it wrote more than {} (`limits.command-disk`)", text::size(bytes)),
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct CommandResult {
    pub exit_code: Option<i32>,
    /// The limit for which the host killed it.
    pub stopped: Option<Limit>,
    pub text: String,
    pub truncated: bool,
    pub tests: Tests,
    /// Whether the tests come from a report. If not, there is only [`EXIT`].
    pub reported: bool,
    /// Tests that both failed and passed on one tree.
    pub flaky: Vec<String>,
    /// Whether what is broken in it has had its further runs.
    pub is_retried: bool,
    /// The tests that were under way when it was killed.
    pub unended: Vec<String>,
    /// Whether it timed out after a long time in which no test began or ended, and was not merely slow.
    pub hung: bool,
    /// Whether `[setup]`'s `build` failed, so that the command never ran.
    pub build_failed: bool,
    /// The files that differ from the base, and that it never opened. `None` where that can't be known.
    pub unopened: Option<Vec<String>>,
    /// Why its report can't be used.
    #[serde(skip)]
    pub unreadable: Option<Problem>,
    /// With the time to make its copy, and to bring and keep its build cache.
    pub millis: Millis,
}

impl CommandResult {
    pub fn timed_out(&self) -> bool {
        matches!(self.stopped, Some(Limit::Time(_)))
    }

    pub fn with_state(&self, wanted: impl Fn(TestState) -> bool) -> impl Iterator<Item = &String> {
        self.tests.iter().filter(move |(_, state)| wanted(**state)).map(|(name, _)| name)
    }

    /// How many tests are in such a state, without the stand-ins for none.
    pub fn count(&self, wanted: impl Fn(TestState) -> bool) -> usize {
        self.with_state(wanted).filter(|name| *name != EXIT && *name != UNFINISHED).count()
    }

    /// How many things kept tests from running, such as files that fail to load.
    pub fn broken(&self) -> usize {
        self.with_state(|state| state == TestState::Broken).count()
    }

    pub fn summary(&self) -> TestSummary {
        let named = |wanted: TestState| self.with_state(move |state| state == wanted);
        TestSummary {
            reported: self.reported,
            passed: named(TestState::Passed).count(),
            skipped: named(TestState::Skipped).count(),
            failed: named(TestState::Failed).cloned().collect(),
            broken: named(TestState::Broken).cloned().collect(),
        }
    }
}
