//! What roles are told about checks and commands.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// `command-output.tests`. A command with no report has the one test `(exit status)`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct TestSummary {
    /// Whether the tests come from a report.
    pub reported: bool,
    pub passed: usize,
    pub skipped: usize,
    pub failed: Vec<String>,
    /// What kept tests from running, such as a file that fails to load.
    pub broken: Vec<String>,
}

/// A command that the host saw an agent run.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct CommandRun {
    pub command: String,
    pub args: Vec<String>,
    pub exit_code: Option<i32>,
}

/// One check on the run's base.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct BaseCheck {
    pub name: String,
    pub command: String,
    /// The tests that must pass by the end of the ticket.
    pub failing: Vec<String>,
    /// The tests that fail, and may go on failing.
    pub excused: Vec<String>,
    /// These are under `excused` too, unless the ticket names them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub flaky: Option<Vec<String>>,
    /// Those under `failing` that never ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hung: Option<Vec<String>>,
    #[serde(flatten)]
    pub output: Option<CheckOutput>,
}

/// What a failing check printed. It is only for a role that may read every file that the check could.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct CheckOutput {
    pub output: String,
    /// Evidence that holds all of the output.
    pub uri: String,
}

/// One check on a change, compared with the same check before the change.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct CheckDetail {
    /// Each of these keeps the change from landing.
    pub faults: Vec<String>,
    pub turned_green: Vec<String>,
    pub added: Vec<String>,
    /// These must pass by the end of the ticket.
    pub still_red: Vec<String>,
    pub reproductions: Vec<String>,
    pub flaky: Vec<String>,
    /// These were listed as failing on the base, and have turned out to be flaky.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by_chance: Option<Vec<String>>,
    pub passed: usize,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failed: Option<usize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub skipped: Option<usize>,
    /// If false, only the exit status counts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by_test: Option<bool>,
    /// The same as `by_test`.
    pub reported: bool,
}

/// `check.detail` of `eval.run-checks`.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct VerifierCheckDetail {
    #[serde(flatten)]
    pub check: CheckDetail,
    /// The change's files that none of the checks opened; null where that can't be known.
    pub unopened: Option<Vec<String>>,
    /// What the change's author, and the host, assumed.
    pub assumptions: Vec<String>,
}

/// One entry of `eval.touch-points`: a place where a change overlaps work that has landed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
pub struct TouchPoint {
    pub kind: TouchKind,
    /// The landed task that the change overlaps.
    pub task: String,
    pub name: Option<String>,
    pub paths: Vec<String>,
    pub note: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum TouchKind {
    /// The other task changed a file that this change's author had read.
    ChangedSinceRead,
    /// One change uses a name that the other removed.
    StaleName,
    /// Both changes add the same thing.
    Twin,
}
