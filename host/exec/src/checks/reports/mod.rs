//! From what a command left behind to the state of each test.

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

/// Node and Vitest name a file that fails to load as if it were a test.
pub fn state_of_script_or_test(name: &str, passed: bool) -> TestState {
    match (passed, is_script(name)) {
        (true, _) => TestState::Passed,
        (false, true) => TestState::Broken,
        (false, false) => TestState::Failed,
    }
}

/// Whether a name is that of a JavaScript file, and not of a test that ends with one.
pub fn is_script(name: &str) -> bool {
    let has_ending =
        [".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx"].iter().any(|end| name.ends_with(end));
    has_ending && (!name.contains(' ') || name.starts_with('/'))
}

/// What one run of a runner said.
#[derive(Debug, Default)]
pub struct Report {
    pub tests: Vec<(String, TestState)>,
    /// The tests, and the files of tests, that had begun and not ended.
    pub running: Vec<String>,
    pub loading: Vec<String>,
}

impl FromIterator<(String, TestState)> for Report {
    fn from_iter<I: IntoIterator<Item = (String, TestState)>>(tests: I) -> Self {
        Self { tests: tests.into_iter().collect(), ..Self::default() }
    }
}

pub struct File {
    pub name: String,
    pub text: String,
}

impl File {
    pub fn unreadable(&self, cause: impl std::fmt::Display) -> anyhow::Error {
        let hint = "have the command write JUnit XML or TAP there, or take `report` out of its check";
        problem(format!("the report `{}` can't be read: {cause}", text::line(&self.name, 300)), hint)
    }
}

/// All that a command left behind.
#[derive(Clone, Copy, Default)]
pub struct Left<'a> {
    pub output: &'a str,
    /// What the hooks wrote.
    pub hooked: &'a [File],
    /// What runners wrote into the copy.
    pub written: &'a [File],
    /// What the check's `report` names.
    pub named: &'a [File],
    pub exit_code: Option<i32>,
    /// Whether it was sure to report, so that no report is a failure.
    pub must_report: bool,
}

impl Left<'_> {
    pub fn reports(&self, runner: &str, ending: &str) -> impl Iterator<Item = &File> {
        let is_its = move |name: &str| name.strip_prefix(runner).is_some_and(|rest| rest.starts_with('-'));
        self.hooked.iter().filter(move |file| is_its(&file.name) && file.name.ends_with(ending))
    }
}

#[derive(Debug)]
pub struct Results {
    pub tests: Tests,
    /// Whether the tests come from a report. If not, there is only [`EXIT`].
    pub reported: bool,
    /// What was under way when the command ended. These are red among `tests`.
    pub unended: Vec<String>,
}

/// `plain` takes out of a name what differs from copy to copy.
pub fn read(left: Left, plain: impl Fn(&str) -> String) -> Result<Results> {
    let reports = if left.named.is_empty() {
        from_runners(left)?
    } else {
        left.named.iter().map(from_file).collect::<Result<_>>()?
    };
    if reports.iter().map(|report| report.tests.len()).sum::<usize>() > MAX_TESTS {
        let hint = "divide the tests among several checks";
        return Err(problem("the command reported more tests than the limit of 500,000", hint));
    }
    let (reported, mut all, mut unended) = (!reports.is_empty(), Vec::new(), Vec::new());
    let name = |given: &str| text::clip(plain(given).trim(), 500);
    for Report { tests, running, loading } in reports {
        let (open, state) =
            if running.is_empty() { (loading, TestState::Broken) } else { (running, TestState::Failed) };
        unended.extend(open.iter().map(|test| name(test)));
        all.extend(open.iter().map(|test| (name(test), state)));
        all.extend(tests.iter().map(|(test, state)| (name(test), *state)));
    }
    let mut tests = numbered(all);
    let unexplained = left.exit_code != Some(0) && !tests.values().any(|state| state.is_red());
    if unexplained || left.exit_code.is_none() || (left.must_report && !reported) {
        tests.insert(EXIT.into(), TestState::Broken);
    } else if !reported {
        tests.insert(EXIT.into(), TestState::Passed);
    }
    Ok(Results { tests, reported, unended })
}

fn from_file(file: &File) -> Result<Report> {
    match file.text.trim_start().starts_with('<') {
        true => junit::parse_file(file),
        false => tap::parse(&file.text).ok_or_else(|| file.unreadable("it is neither JUnit XML nor TAP")),
    }
}

fn from_runners(left: Left) -> Result<Vec<Report>> {
    let output =
        runners::ALL.iter().fold(left.output.to_owned(), |output, runner| runner.without_echoes(&output).into_owned());
    let mut reports = Vec::new();
    for runner in runners::ALL {
        reports.extend(runner.read(&Left { output: &output, ..left })?);
    }
    // A runner that has reported may print TAP or XML as well, with the same tests under other names.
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

/// Tests that share a name are numbered by their state, and not by their order, which can change.
pub fn numbered(mut all: Vec<(String, TestState)>) -> Tests {
    all.sort();
    let (mut tests, mut count) = (Tests::new(), 0);
    for (index, (name, state)) in all.iter().enumerate() {
        count = if index > 0 && all[index - 1].0 == *name { count + 1 } else { 1 };
        tests.insert(if count == 1 { name.clone() } else { format!("{name} (#{count})") }, *state);
    }
    tests
}

/// A name without the number that [`numbered`] gave it.
pub fn unnumbered(name: &str) -> &str {
    let parts = name.strip_suffix(')').and_then(|rest| rest.rsplit_once(" (#"));
    parts.filter(|(_, count)| count.parse::<usize>().is_ok()).map_or(name, |(name, _)| name)
}
