//! What roles are told about checks and commands.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::consent::{Matter, RaisedMatter};

/// The test results in `command-output.tests`. A command with no report has a single test, called `(exit status)`.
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

/// One check's results on the run's base.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct BaseCheck {
    pub name: String,
    pub command: String,
    /// The tests that must pass by the end of the ticket.
    pub failing: Vec<String>,
    /// The tests that fail, and may go on failing.
    pub excused: Vec<String>,
    /// The tests that both pass and fail. They are also under `excused`, unless the ticket names them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub flaky: Option<Vec<String>>,
    /// The tests under `failing` that never finished.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hung: Option<Vec<String>>,
    /// How many more tests belong in each list that was cut at 1,000, by the list's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub left_out: Option<BTreeMap<String, usize>>,
    #[serde(flatten)]
    pub output: Option<CheckOutput>,
}

/// What a failing check printed. A role gets this only if it may read every file that the check could read.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct CheckOutput {
    pub output: String,
    /// Evidence that holds all of the output.
    pub uri: String,
}

/// One check on a change, compared with the same check before the change.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct CheckDetail {
    /// The ways in which the check has got worse. Any of these keeps the change from landing.
    pub faults: Vec<String>,
    /// The tests that failed before the change, and pass after it.
    pub turned_green: Vec<String>,
    /// The tests that the change adds.
    pub added: Vec<String>,
    /// The tests that are skipped or gone after the change. A renamed test is here, and under `added` too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub removed: Option<Vec<String>>,
    /// The tests that still fail. They must pass by the end of the ticket, unless a person allows otherwise.
    pub still_red: Vec<String>,
    /// Those of `still_red` that nobody can allow to stay red.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub must_turn_green: Option<Vec<String>>,
    /// The failing tests that the change adds to reproduce a bug.
    pub reproductions: Vec<String>,
    /// The tests that both pass and fail.
    pub flaky: Vec<String>,
    /// The tests that were listed as failing on the base, and have turned out to be flaky.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by_chance: Option<Vec<String>>,
    pub passed: usize,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failed: Option<usize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub skipped: Option<usize>,
    /// Whether the check reports each test. If it doesn't, only its exit status counts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by_test: Option<bool>,
    /// The same as `by_test`.
    pub reported: bool,
    /// How many more tests belong in each list that was cut at 1,000, by the list's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub left_out: Option<BTreeMap<String, usize>>,
}

impl CheckDetail {
    /// The most test names in any one of its lists.
    pub const MAX_TESTS: usize = 1000;
}

/// `check.detail` of `eval.run-checks`.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct VerifierCheckDetail {
    #[serde(flatten)]
    pub check: CheckDetail,
    /// The changed files that none of the checks opened. It is null if that can't be known.
    pub unopened: Option<Vec<String>>,
    /// What the change's author, and the host, assumed.
    pub assumptions: Vec<String>,
    /// How each test under `added` fares without the rest of the change.
    pub new_tests: Vec<NewTest>,
    /// What the change needs consent to before it can land. The host asks for that; a verifier need not.
    pub needs_consent: Vec<RaisedMatter>,
    /// The matters that a person has allowed beforehand, with `--allow`.
    pub allowed: Vec<Matter>,
}

/// A test that a change adds.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct NewTest {
    pub name: String,
    pub without_fix: WithoutFix,
}

/// A new test's result on the head with only the change's protected files.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum WithoutFix {
    /// It fails, so it tests something that the change does.
    Fails,
    /// It passes, so it would not notice if the rest of the change were undone.
    Passes,
    /// It doesn't build or load, as when it uses a name that the change adds.
    CannotRun,
    /// It didn't run, as when it is inside a source file.
    Unknown,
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
    #[serde(rename = "twin")]
    DuplicateAddition,
}
