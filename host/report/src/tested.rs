//! Describes what the checks tested, and what they missed.

use remit_core::ledger::{CheckResult, Untested};
use remit_core::types::text;

/// Stands in for the list of unopened files where Remit can't watch which files a check opens.
pub const UNOPENED_UNKNOWN: &str = "can't be known on this machine";

/// A check's result in one line, such as `tests: 4 passed, 1 failed, 0 skipped`.
pub fn counts(check: &CheckResult) -> String {
    let CheckResult { name, by_test, passed, failed, skipped, flaky } = check;
    let mut counts = match (by_test, failed) {
        (true, _) => format!("{name}: {passed} passed, {failed} failed, {skipped} skipped"),
        (false, 0) => format!("{name}: passed, by its exit status alone"),
        (false, _) => format!("{name}: failed, by its exit status alone"),
    };
    if !flaky.is_empty() {
        counts += &format!(", {} flaky", flaky.len());
    }
    counts
}

/// Warns that no check opened the changed source, and says what to do about it.
pub fn warning(untested: &Untested) -> String {
    let advice = match &untested.build {
        Some(line) => {
            format!("To build it before the tests, put `{line}` under [setup] in remit.toml, as `remit init` does.")
        }
        None => "Add a test that runs it, a `--check` that does, or a `build` under [setup] in remit.toml.".to_owned(),
    };
    format!("no check opened {}, so that source is untested. {advice}", text::list(&untested.paths))
}
