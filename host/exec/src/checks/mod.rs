//! Copy a tree, run a command on the copy, and read its test report.
//!
//! A result depends on a tree, a command line and the environment.

mod caches;
mod copy;
mod dependencies;
mod hooks;
mod install;
mod opened;
mod project;
mod reports;
mod runner;
mod runners;
pub mod shell;
mod work_dir;

pub use caches::CacheStore;
pub use install::Installation;
pub use project::Project;
use remit_core::types::{Digest, Millis, ObjectId, Problem};
pub use reports::{EXIT, TestState, Tests, UNFINISHED, is_script, numbered, unnumbered};
pub use runner::{Runner, RunnerConfig, programs};
pub use runners::is_runner;
use serde::{Deserialize, Serialize};

use crate::sandbox::Limit;

/// A command from the team file, on a tree.
#[derive(Clone, Copy)]
pub struct CommandJob<'a> {
    pub tree: ObjectId,
    pub view: View,
    pub line: &'a str,
    pub args: &'a [String],
    pub cwd: Option<&'a str>,
    pub report: Option<&'a str>,
    pub timeout: Millis,
    /// The role that asked for it, whose builds last from one command to its next. `None` is a check, which
    /// always starts from the base's.
    pub role: Option<&'a str>,
}

/// The run's base as someone may read it. Builds are shared only within one view.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct View {
    pub base: ObjectId,
    /// Of the patterns that say what may be read, so the same from one commit to the next.
    pub key: Digest,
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

    /// As `wit/schemas/tests.json` has it.
    pub fn summary(&self) -> serde_json::Value {
        let count = |wanted: TestState| self.with_state(|state| state == wanted).count();
        serde_json::json!({
            "reported": self.reported,
            "passed": count(TestState::Passed),
            "skipped": count(TestState::Skipped),
            "failed": self.with_state(|state| state == TestState::Failed).collect::<Vec<_>>(),
            "broken": self.with_state(|state| state == TestState::Broken).collect::<Vec<_>>(),
        })
    }
}
