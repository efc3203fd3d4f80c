//! The test runners that the host knows, one file each.
//!
//! The host hooks into a runner through variables, and through wrappers that come first on PATH. So the runner reports
//! in the same way when `npm test`, `make` or `rake` starts it. The scripts that do this are in `../hooks`.

mod cargo;
mod ctest;
mod go;
mod gradle;
mod jest;
mod maven;
mod minitest;
mod mocha;
mod node;
mod pytest;
mod unittest;
mod vitest;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::Path;

use anyhow::Result;

use super::reports::{Artifacts, Report, events};
use super::shell::Command;

/// A file to write into the hooks folder: its path there, and its text.
pub type Hook = (&'static str, &'static str);
pub type Variables = BTreeMap<String, OsString>;

macro_rules! hook {
    ($path:literal) => {
        ($path, include_str!(concat!("../hooks/", $path)))
    };
}
use hook;

/// How the host hooks into one test runner, and reads its results.
pub trait TestRunner: Sync {
    /// The runner's name. The names of its report files start with this.
    fn name(&self) -> &'static str;

    /// Whether this command certainly starts the runner, so that a missing report means that the tests didn't finish.
    fn is_started_by(&self, command: &Command) -> bool {
        command.program() == self.name() && !["--version", "--help"].iter().any(|flag| command.has(flag))
    }

    /// The files that it needs in the hooks folder.
    fn hooks(&self) -> &'static [Hook];

    /// The programs to start through a wrapper, and the name of that wrapper in the hooks folder.
    fn wrapper(&self) -> Option<(&'static [&'static str], &'static str)> {
        None
    }

    /// Sets the variables that load its hooks. `hooks` and `reports` are paths as the command sees them. `reports` is
    /// `None` for a check that writes its own report.
    fn prepare(&self, _variables: &mut Variables, _hooks: &Path, _reports: Option<&Path>) {}

    /// The filter that its wrapper needs in order to run only these tests. A runner without one may read the plain list
    /// of tests from its hook.
    fn selector(&self, _tests: &[&str]) -> Option<String> {
        None
    }

    /// Whether a file that a command wrote into its copy is one of its reports.
    fn is_report_file(&self, _path: &str) -> bool {
        false
    }

    /// The names of files which show that a project may use this runner. The copy is searched for the runner's reports
    /// only if it has one of them.
    fn project_files(&self) -> &'static [&'static str] {
        &[]
    }

    /// Returns one report for each time that the runner ran.
    fn read(&self, artifacts: &Artifacts) -> Result<Vec<Report>> {
        artifacts.reports(self.name(), ".jsonl").map(events::parse).collect()
    }

    /// Removes the parts of the output that repeat what tests printed, which could be mistaken for a report.
    fn without_echoes<'a>(&self, output: &'a str) -> Cow<'a, str> {
        output.into()
    }
}

pub const ALL: [&dyn TestRunner; 12] = [
    &pytest::Pytest,
    &unittest::Unittest,
    &cargo::Cargo,
    &go::Go,
    &node::Node,
    &jest::Jest,
    &vitest::Vitest,
    &mocha::Mocha,
    &ctest::Ctest,
    &minitest::Minitest,
    &maven::Maven,
    &gradle::Gradle,
];

/// Whether a command certainly starts a test runner that the host knows.
pub fn is_runner(command: &Command) -> bool {
    ALL.iter().any(|runner| runner.is_started_by(command))
}

/// Puts a value in front of a variable's current value.
pub fn prepend(variables: &mut Variables, name: &str, value: impl AsRef<OsStr>, separator: &str) {
    let mut joined = value.as_ref().to_owned();
    if let Some(old) = variables.get(name).filter(|old| !old.is_empty()) {
        joined.push(separator);
        joined.push(old);
    }
    variables.insert(name.to_owned(), joined);
}

/// A regular expression for exactly these names, or `None` if there are none. A name that was shortened stands for any
/// that starts with it.
fn any_of<'a>(names: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let pattern = |name: &str| match name.strip_suffix('…') {
        Some(start) => format!("{}.*", regex::escape(start)),
        None => regex::escape(name),
    };
    let names: std::collections::BTreeSet<_> = names.into_iter().map(pattern).collect();
    (!names.is_empty()).then(|| format!("^({})$", Vec::from_iter(names).join("|")))
}
