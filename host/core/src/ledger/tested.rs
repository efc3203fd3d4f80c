//! What the checks showed of a tree. The journal stores these, so their JSON is part of its format.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::types::text;

const MAX_ASSUMPTIONS: usize = 100;
const MAX_ASSUMPTION_CHARACTERS: usize = 2000;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Verification {
    pub checks: Vec<CheckResult>,
    /// The changed files that no check opened; `None` where that can't be known.
    pub unopened: Option<Vec<String>>,
    /// Set where those are all of the changed source files, or some that a missing build may be why.
    pub untested: Option<Untested>,
    /// What the changes' authors, and the host, took for granted.
    pub assumptions: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CheckResult {
    pub name: String,
    /// If not, only its exit status counts.
    pub by_test: bool,
    pub passed: usize,
    pub failed: usize,
    pub skipped: usize,
    pub flaky: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Untested {
    pub paths: Vec<String>,
    /// The line of `[setup]` that is likely to build them.
    pub build: Option<String>,
}

/// Those that an author's output lists.
pub fn assumptions_in(output: &Value) -> Vec<String> {
    let all: Vec<_> = output["assumptions"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
    let more = all.len().checked_sub(MAX_ASSUMPTIONS).filter(|more| *more > 0);
    let shown = all.iter().take(MAX_ASSUMPTIONS).map(|assumption| text::clip(assumption, MAX_ASSUMPTION_CHARACTERS));
    shown.chain(more.map(|more| format!("And {more} more, in its author's output."))).collect()
}
