//! The test runners that the host knows, one file each.
//!
//! A runner is reached through variables and through wrappers that stand first on PATH, so it reports the same
//! when `npm test`, `make` or `rake` starts it. The scripts that do this are in `../hooks`.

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

use super::reports::{Left, Report, events};
use super::shell::Command;

/// A file of the hooks folder, by its path there.
pub type Hook = (&'static str, &'static str);
pub type Variables = BTreeMap<String, OsString>;

macro_rules! hook {
    ($path:literal) => {
        ($path, include_str!(concat!("../hooks/", $path)))
    };
}
use hook;

pub trait TestRunner: Sync {
    /// The start of the names of its files among a command's reports.
    fn name(&self) -> &'static str;

    /// Whether this command is sure to start it, so that no report means that the tests didn't finish.
    fn is_started_by(&self, command: &Command) -> bool {
        command.program() == self.name() && !["--version", "--help"].iter().any(|flag| command.has(flag))
    }

    fn hooks(&self) -> &'static [Hook];

    /// The programs that start through a wrapper, and that wrapper among its hooks.
    fn wrapper(&self) -> Option<(&'static [&'static str], &'static str)> {
        None
    }

    /// `hooks` and `reports` are as the command sees them. `reports` is `None` for a check that writes its own.
    fn prepare(&self, _variables: &mut Variables, _hooks: &Path, _reports: Option<&Path>) {}

    /// What its wrapper needs in order to run only these tests. Other hooks read the list itself.
    fn selector(&self, _tests: &[&str]) -> Option<String> {
        None
    }

    /// Whether a file that a command wrote into its copy is one of its reports.
    fn writes(&self, _path: &str) -> bool {
        false
    }

    /// The names of the files which show that a project may use it, where its reports must be looked for.
    fn project_files(&self) -> &'static [&'static str] {
        &[]
    }

    /// A report for each time that it ran.
    fn read(&self, left: &Left) -> Result<Vec<Report>> {
        left.reports(self.name(), ".jsonl").map(events::parse).collect()
    }

    /// The output without the parts in which it repeats what tests printed, which could pass for a report.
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

pub fn is_runner(command: &Command) -> bool {
    ALL.iter().any(|runner| runner.is_started_by(command))
}

/// Puts a value before what a variable holds already.
pub fn prepend(variables: &mut Variables, name: &str, value: impl AsRef<OsStr>, separator: &str) {
    let mut joined = value.as_ref().to_owned();
    if let Some(old) = variables.get(name).filter(|old| !old.is_empty()) {
        joined.push(separator);
        joined.push(old);
    }
    variables.insert(name.to_owned(), joined);
}

/// A regular expression for exactly these names, or `None` if there are none.
fn any_of<'a>(names: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let names: std::collections::BTreeSet<_> = names.into_iter().map(regex::escape).collect();
    (!names.is_empty()).then(|| format!("^({})$", Vec::from_iter(names).join("|")))
}
