//! Saying what ran, and what did not.

use remit_core::ledger::{CheckResult, Untested};
use remit_core::types::text;

pub fn counts(check: &CheckResult) -> String {
    let CheckResult { name, by_test, passed, failed, skipped, flaky } = check;
    let mut told = match (by_test, failed) {
        (true, _) => format!("{name}: {passed} passed, {failed} failed, {skipped} skipped"),
        (false, 0) => format!("{name}: passed, by its exit status alone"),
        (false, _) => format!("{name}: failed, by its exit status alone"),
    };
    told.extend((!flaky.is_empty()).then(|| format!(", {} flaky", flaky.len())));
    told
}

/// That no check opened the changed source, and what to do about it.
pub fn warning(untested: &Untested) -> String {
    let remedy = match &untested.build {
        Some(line) => {
            format!("To build it before the tests, put `{line}` under [setup] in remit.toml, as `remit init` does.")
        }
        None => "Add a test that runs it, a `--check` that does, or a `build` under [setup] in remit.toml.".to_owned(),
    };
    format!("no check opened {}, so that source is untested. {remedy}", text::list(&untested.paths))
}
