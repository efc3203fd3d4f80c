//! How well a tree was tested. The journal stores these, so their JSON is part of its format.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::types::text;

const MAX_ASSUMPTIONS: usize = 100;
const MAX_ASSUMPTION_CHARACTERS: usize = 2000;

/// What the checks showed about a tree, and what they left untested.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Verification {
    pub checks: Vec<CheckResult>,
    /// The changed files that no check opened, or `None` if that can't be known.
    pub unopened: Option<Vec<String>>,
    /// Set if no check opened any of the changed source files, or if a missing build step may explain why some were
    /// not opened.
    pub untested: Option<Untested>,
    /// What the changes' authors, and the host, took for granted.
    pub assumptions: Vec<String>,
}

/// A summary of one check's result.
#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct CheckResult {
    pub name: String,
    /// Whether the check reports each test's result. If not, only its exit status counts.
    pub by_test: bool,
    pub passed: usize,
    pub failed: usize,
    pub skipped: usize,
    pub flaky: Vec<String>,
}

/// Changed source files that the checks can't have tested.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Untested {
    pub paths: Vec<String>,
    /// A suggested line for `[setup]` that is likely to build these files.
    pub build: Option<String>,
}

/// The assumptions that an author lists in its output, limited in number and in length.
pub fn assumptions_in(output: &Value) -> Vec<String> {
    let Some(listed) = output["assumptions"].as_array() else {
        return Vec::new();
    };
    let all: Vec<_> = listed.iter().filter_map(Value::as_str).collect();
    let mut shown: Vec<_> =
        all.iter().take(MAX_ASSUMPTIONS).map(|assumption| text::clip(assumption, MAX_ASSUMPTION_CHARACTERS)).collect();
    let left_out = all.len() - shown.len();
    if left_out > 0 {
        shown.push(format!("And {left_out} more, in its author's output."));
    }
    shown
}
