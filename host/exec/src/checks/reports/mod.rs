//! Works out the state of each test from a command's output and reports.

pub mod events;
pub mod files;
pub mod junit;
mod tap;
#[cfg(test)]
mod tests;

use std::collections::HashSet;

use anyhow::Result;
use remit_core::checks::{EXIT, TestState, Tests};
use remit_core::types::{problem, text};

use super::runners;

const MAX_TESTS: usize = 500_000;

/// The state for a result that may be a test's or a file's. Node and Vitest report a file that fails to load as if it
/// were a test.
pub fn state_of_script_or_test(name: &str, passed: bool) -> TestState {
    match (passed, is_script(name)) {
        (true, _) => TestState::Passed,
        (false, true) => TestState::Broken,
        (false, false) => TestState::Failed,
    }
}

/// Whether a name is a JavaScript or TypeScript file's, as opposed to a test's that happens to end with a file name.
pub fn is_script(name: &str) -> bool {
    let has_ending =
        [".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx"].iter().any(|end| name.ends_with(end));
    has_ending && (!name.contains(' ') || name.starts_with('/'))
}

/// The results of one run of a test runner.
#[derive(Debug, Default)]
pub struct Report {
    pub tests: Vec<(String, TestState)>,
    /// The tests that had begun but not ended.
    pub running: Vec<String>,
    /// The files of tests that had begun but not ended.
    pub loading: Vec<String>,
}

impl FromIterator<(String, TestState)> for Report {
    fn from_iter<I: IntoIterator<Item = (String, TestState)>>(tests: I) -> Self {
        Self { tests: tests.into_iter().collect(), ..Self::default() }
    }
}

/// A report file's name and text.
pub struct File {
    pub name: String,
    pub text: String,
}

impl File {
    /// The error to return when this file can't be read or parsed.
    pub fn unreadable(&self, cause: impl std::fmt::Display) -> anyhow::Error {
        let hint = "have the command write JUnit XML or TAP there, or remove `report` from its check";
        problem(format!("the report `{}` can't be read: {cause}", text::one_line(&self.name, 300)), hint)
    }
}

/// Everything that a command left behind from which test results can be read.
#[derive(Clone, Copy, Default)]
pub struct Artifacts<'a> {
    pub output: &'a str,
    /// The reports that the hooks wrote.
    pub hook_reports: &'a [File],
    /// The reports that runners wrote into the copy.
    pub runner_reports: &'a [File],
    /// The files that the check's `report` names.
    pub check_reports: &'a [File],
    pub exit_code: Option<i32>,
    /// Whether the command should certainly have produced a report, so that a missing report is a failure.
    pub must_report: bool,
}

impl Artifacts<'_> {
    /// The hook reports of one runner whose names have this ending.
    pub fn reports(&self, runner: &str, ending: &str) -> impl Iterator<Item = &File> {
        let is_from_runner = move |name: &str| name.strip_prefix(runner).is_some_and(|rest| rest.starts_with('-'));
        self.hook_reports.iter().filter(move |file| is_from_runner(&file.name) && file.name.ends_with(ending))
    }
}

/// The test results of one command.
#[derive(Debug)]
pub struct Results {
    pub tests: Tests,
    /// Whether the tests come from a report. If not, there is only [`EXIT`].
    pub reported: bool,
    /// What was still running when the command ended. These are red in `tests`.
    pub unended: Vec<String>,
}

/// Reads a command's test results. `normalize` removes from a test's name whatever differs from copy to copy.
pub fn read(artifacts: Artifacts, normalize: impl Fn(&str) -> String) -> Result<Results> {
    let reports = if artifacts.check_reports.is_empty() {
        from_runners(artifacts)?
    } else {
        artifacts.check_reports.iter().map(from_file).collect::<Result<_>>()?
    };
    if reports.iter().map(|report| report.tests.len()).sum::<usize>() > MAX_TESTS {
        let hint = "divide the tests among several checks";
        return Err(problem("the command reported more tests than the limit of 500,000", hint));
    }
    let reported = !reports.is_empty();
    let mut all = Vec::new();
    let mut unended = Vec::new();
    let name = |given: &str| text::clip(normalize(given).trim(), 500);
    for Report { tests, running, loading } in reports {
        let (unfinished, state) =
            if running.is_empty() { (loading, TestState::Broken) } else { (running, TestState::Failed) };
        unended.extend(unfinished.iter().map(|test| name(test)));
        all.extend(unfinished.iter().map(|test| (name(test), state)));
        all.extend(tests.iter().map(|(test, state)| (name(test), *state)));
    }
    let mut tests = numbered(all);
    let failed_without_red_test = artifacts.exit_code != Some(0) && !tests.values().any(|state| state.is_red());
    if failed_without_red_test || artifacts.exit_code.is_none() || (artifacts.must_report && !reported) {
        tests.insert(EXIT.into(), TestState::Broken);
    } else if !reported {
        tests.insert(EXIT.into(), TestState::Passed);
    }
    Ok(Results { tests, reported, unended })
}

fn from_file(file: &File) -> Result<Report> {
    if file.text.trim_start().starts_with('<') {
        junit::parse_file(file)
    } else {
        tap::parse(&file.text).ok_or_else(|| file.unreadable("it is neither JUnit XML nor TAP"))
    }
}

fn from_runners(artifacts: Artifacts) -> Result<Vec<Report>> {
    let mut output = artifacts.output.to_owned();
    for runner in runners::ALL {
        output = runner.without_echoes(&output).into_owned();
    }
    let mut reports = Vec::new();
    for runner in runners::ALL {
        reports.extend(runner.read(&Artifacts { output: &output, ..artifacts })?);
    }
    // A runner that has reported may print TAP or XML as well, with the same tests under other names. So a printed
    // report counts only if more than half of its tests end in a word that no reported test ends in.
    let titles = |report: &Report| -> Vec<String> {
        report.tests.iter().filter_map(|(name, _)| name.rsplit([' ', ':']).next()).map(str::to_owned).collect()
    };
    let known: HashSet<_> = reports.iter().flat_map(titles).collect();
    let is_new = |report: &Report| {
        known.is_empty()
            || titles(report).iter().filter(|title| !known.contains(*title)).count() * 2 > report.tests.len()
    };
    let printed: Vec<_> =
        [tap::parse(&output), junit::parse_printed(&output)].into_iter().flatten().filter(is_new).collect();
    Ok(reports.into_iter().chain(printed).collect())
}

/// Makes names unique by numbering the tests that share one. They are numbered by state, because their order can
/// change.
pub fn numbered(mut all: Vec<(String, TestState)>) -> Tests {
    all.sort();
    let is_taken = |name: &String| all.binary_search_by_key(&name, |(own, _)| own).is_ok();
    let mut tests = Tests::new();
    let mut count = 0;
    for (index, (name, state)) in all.iter().enumerate() {
        count = if index > 0 && all[index - 1].0 == *name { count + 1 } else { 1 };
        // A test's own name may end in such a number, and it must not replace another test's result.
        while count > 1 && is_taken(&format!("{name} (#{count})")) {
            count += 1;
        }
        tests.insert(if count == 1 { name.clone() } else { format!("{name} (#{count})") }, *state);
    }
    tests
}

/// A name without the number that [`numbered`] gave it.
pub fn unnumbered(name: &str) -> &str {
    let parts = name.strip_suffix(')').and_then(|rest| rest.rsplit_once(" (#"));
    parts.filter(|(_, count)| count.parse::<usize>().is_ok()).map_or(name, |(name, _)| name)
}
