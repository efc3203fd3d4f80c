//! A check's command line, and what each test runner prints and writes.

use std::sync::LazyLock;

use remit_core::checks::{EXIT, TestState, Tests};
use remit_core::env::HostEnv;
use remit_core::team::TeamSpec;
use remit_exec::checks::reports::{self, Artifacts, File};
use remit_exec::checks::{is_runner, shell};
use remit_runtime::gate::{Redactor, TestNames};

use crate::{Target, lossy, parts};

pub const TARGET: Target = Target {
    name: "reports",
    parsers: &[
        ("command", command),
        ("output", output),
        ("hook", hook_report),
        ("runner", runner_report),
        ("check", check_report),
        ("names", names),
    ],
};

fn command(bytes: &[u8]) -> Option<()> {
    static REDACTOR: LazyLock<Redactor> =
        LazyLock::new(|| Redactor::new(&TeamSpec::default(), &HostEnv::from_iter([("API_KEY", "swordfish")])).unwrap());
    let line = lossy(bytes);
    assert!(!REDACTOR.redact(&format!("{line}swordfish{line}")).contains("swordfish"));
    let commands = shell::parse(&line);
    let starts: Vec<_> = commands.iter().flat_map(|command| &command.starts).collect();
    assert!(starts.is_sorted_by(|one, next| one < next) && starts.iter().all(|start| line.is_char_boundary(**start)));
    (commands.iter().filter(|command| is_runner(command)).count() > 0).then_some(())
}

/// Reads what a command that failed has left. Returns `None` unless it names a test.
fn read(artifacts: Artifacts) -> Option<()> {
    let results = reports::read(Artifacts { exit_code: Some(1), ..artifacts }, str::to_owned).ok()?;
    assert!(results.tests.values().any(|state| state.is_red()), "a command that failed is green");
    results.tests.keys().any(|name| name != EXIT).then_some(())
}

fn output(bytes: &[u8]) -> Option<()> {
    read(Artifacts { output: &lossy(bytes), ..Artifacts::default() })
}

/// The parts are the file's name, which decides its runner, then its text, and the command's output.
fn hook_report(bytes: &[u8]) -> Option<()> {
    let [name, text, output] = parts(bytes).map(lossy);
    let files = [File { name: name.into(), text: text.into() }];
    read(Artifacts { hook_reports: &files, output: &output, ..Artifacts::default() })
}

/// The parts are the path of a file that a runner wrote into the copy, and its text.
fn runner_report(bytes: &[u8]) -> Option<()> {
    let [name, text] = parts(bytes).map(lossy);
    read(Artifacts { runner_reports: &[File { name: name.into(), text: text.into() }], ..Artifacts::default() })
}

fn check_report(bytes: &[u8]) -> Option<()> {
    let files = [File { name: "report".into(), text: lossy(bytes).into() }];
    read(Artifacts { check_reports: &files, ..Artifacts::default() })
}

/// The parts are the tests of two runs, one on each line. However they are renamed, none may be lost.
fn names(bytes: &[u8]) -> Option<()> {
    let [before, after] = parts(bytes).map(|run| {
        let names: Vec<_> = lossy(run).lines().map(|name| (name.to_owned(), TestState::Passed)).collect();
        let count = names.len();
        let tests: Tests = reports::numbered(names);
        assert_eq!(tests.len(), count, "{tests:?}");
        tests
    });
    let mut names = TestNames::default();
    names.learn_positions(&before, &after);
    names.learn_values(&before, &after);
    let renamed = names.apply(&before);
    assert_eq!(renamed.len(), before.len(), "{before:?} became {renamed:?}");
    (renamed != before).then_some(())
}
