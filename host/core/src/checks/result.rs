//! The result of one command on one tree.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::contract::TestSummary;
use crate::types::{Millis, Problem, text};

/// The name of a placeholder test. It represents a command that reports no tests, or that failed although none of its
/// tests did.
pub const EXIT: &str = "(exit status)";
/// The name of a placeholder test. It represents the tests that a runner never reached.
pub const UNFINISHED: &str = "(unfinished report)";

/// Each test's result, by the test's name.
pub type Tests = BTreeMap<String, TestState>;

/// A test's result. The order of the variants matters: tests that share a name are numbered in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TestState {
    Passed,
    Failed,
    Skipped,
    /// Something that kept tests from running, such as a file that fails to load.
    Broken,
}

impl TestState {
    pub fn is_red(self) -> bool {
        matches!(self, Self::Failed | Self::Broken)
    }
}

/// A limit that a command can exceed, with its value. Sizes are in bytes.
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

/// What happened when a command or a check ran.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct CommandResult {
    pub exit_code: Option<i32>,
    /// The limit that it exceeded, if the host killed it.
    pub stopped: Option<Limit>,
    /// What it printed.
    pub text: String,
    /// Whether part of `text` was left out.
    pub truncated: bool,
    pub tests: Tests,
    /// Whether the tests come from a report. If not, there is only [`EXIT`].
    pub reported: bool,
    /// Tests that both failed and passed on one tree.
    pub flaky: Vec<String>,
    /// Whether the check has already been run again to see if its broken tests are flaky.
    pub is_retried: bool,
    /// The tests that were still running when it was killed.
    #[serde(rename = "unended")]
    pub still_running: Vec<String>,
    /// Whether it timed out after a long time in which no test began or ended, as opposed to being slow.
    pub hung: bool,
    /// Whether `[setup]`'s `build` failed, so that the command never ran.
    pub build_failed: bool,
    /// Whether `[setup]`'s `command` failed on a change's inputs. `build_failed` is then set too.
    pub setup_failed: bool,
    /// The changed files that it never opened. It is `None` if that can't be known.
    pub unopened: Option<Vec<String>>,
    /// Why its report can't be used.
    #[serde(skip)]
    pub unreadable: Option<Problem>,
    /// How long it took, including making its copy, and restoring and saving its build cache.
    pub millis: Millis,
}

impl CommandResult {
    pub fn timed_out(&self) -> bool {
        matches!(self.stopped, Some(Limit::Time(_)))
    }

    /// The names of the tests whose state is `wanted`.
    pub fn with_state(&self, wanted: impl Fn(TestState) -> bool) -> impl Iterator<Item = &String> {
        self.tests.iter().filter(move |(_, state)| wanted(**state)).map(|(name, _)| name)
    }

    /// Counts the tests whose state is `wanted`, leaving out the placeholders [`EXIT`] and [`UNFINISHED`].
    pub fn count(&self, wanted: impl Fn(TestState) -> bool) -> usize {
        self.with_state(wanted).filter(|name| *name != EXIT && *name != UNFINISHED).count()
    }

    /// How many things kept tests from running, such as files that fail to load.
    pub fn broken_count(&self) -> usize {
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
