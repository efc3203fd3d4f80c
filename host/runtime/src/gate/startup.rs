//! Tells a check that can't run from one whose tests fail.

use anyhow::Result;
use remit_core::checks::{CommandResult, EXIT};
use remit_core::team::{Check, SetupSpec};
use remit_core::types::{Problem, text};

use super::Checker;

/// Marks the error of a check that lacks a program or a package, so that a caller can offer to install it.
#[derive(Debug, thiserror::Error)]
#[error("a program or a package is not installed where the sandbox can see it")]
pub struct Uninstalled;

/// Why a check never reached its tests.
#[derive(Clone, Copy, PartialEq)]
enum StartFailure {
    BadFolder,
    MissingRunner,
    MissingDependencies,
    BadArguments,
    BuildFailed,
}

// Test runners and package managers report these failures only as text, so their output is searched for it.
const MISSING_RUNNER_MESSAGES: &[&str] =
    &["Missing script", "No rule to make target", "] Error 127", "no such command: ", "ENOTCACHED"];
const MISSING_DEPENDENCY_MESSAGES: &[&str] = &[
    "--offline was specified",
    "offline mode",
    "GOPROXY=off",
    "failed to download",
    "Could not find gem",
    "GemNotFound",
];
const BAD_ARGUMENT_MESSAGES: &[&str] = &[
    "error: unrecognized arguments",
    "file or directory not found",
    "could not find `Cargo.toml`",
    "Could not find '",
    "Don't know how to build task",
];

fn start_failure(outcome: &CommandResult) -> Option<StartFailure> {
    let printed_any = |messages: &[&str]| messages.iter().any(|message| outcome.text.contains(message));
    let no_module = outcome.text.lines().any(|line| line.contains(": No module named ") && !line.contains("Error:"));
    Some(match outcome.exit_code? {
        _ if outcome.build_failed => StartFailure::BuildFailed,
        0 => return None,
        // A program wasn't found. This counts even if an earlier step of the command has reported tests.
        127 if outcome.tests.contains_key(EXIT) => StartFailure::MissingRunner,
        _ if outcome.reported => return None,
        126 if printed_any(&["can't cd to"]) => StartFailure::BadFolder,
        126 => StartFailure::MissingRunner,
        _ if no_module || printed_any(MISSING_RUNNER_MESSAGES) => StartFailure::MissingRunner,
        _ if printed_any(MISSING_DEPENDENCY_MESSAGES) => StartFailure::MissingDependencies,
        _ if printed_any(BAD_ARGUMENT_MESSAGES) => StartFailure::BadArguments,
        _ => return None,
    })
}

/// Whether the command lacked a program or a package, which may be a problem with the machine and not with the tree.
pub fn lacks_program_or_package(outcome: &CommandResult) -> bool {
    match start_failure(outcome) {
        Some(StartFailure::BuildFailed) => outcome.exit_code == Some(127),
        found => matches!(found, Some(StartFailure::MissingRunner | StartFailure::MissingDependencies)),
    }
}

/// Fails if the outcome, which must be from the base, shows that the check never reached its tests.
pub fn ensure_started(checker: &Checker, check: &Check, outcome: &CommandResult) -> Result<()> {
    let Some(failure) = start_failure(outcome) else { return Ok(()) };
    let (description, hint) = match failure {
        StartFailure::BadFolder => {
            ("can't start in its folder", "fix its `cwd`, which is relative to the top of the repository")
        }
        StartFailure::MissingRunner => (
            "can't start in the sandbox",
            "install the runner, or name its folder under `read` or `carry` in [sandbox]",
        ),
        StartFailure::MissingDependencies => (
            "needs dependencies that aren't on this machine, and has no network",
            "run it once yourself, so that they are fetched",
        ),
        StartFailure::BadArguments => {
            ("was refused by its runner", "fix the command; it runs at the top of the repository")
        }
        StartFailure::BuildFailed => (
            "never ran, as `build` under [setup] fails on the base",
            "fix `build`, or install what it needs; it has no network, and sees only what is committed or installed",
        ),
    };
    let proposal = match failure {
        StartFailure::MissingRunner | StartFailure::MissingDependencies => checker.proposed_install(check)?,
        _ => None,
    };
    let hint = match proposal {
        Some(lines) => format!("{hint}. Or have Remit install them: `remit init` writes this in remit.toml\n\n{lines}"),
        None => hint.to_owned(),
    };
    let problem = check_problem(check, description, outcome, &hint);
    Err(if lacks_program_or_package(outcome) {
        anyhow::Error::from(Uninstalled).context(problem)
    } else {
        problem.into()
    })
}

/// Fails if the check's outcome on the base gives nothing to compare a change with, so that the run doesn't begin.
pub fn ensure_usable_baseline(check: &Check, outcome: &CommandResult, hang_is_excused: bool) -> Result<()> {
    let location = if outcome.still_running.is_empty() {
        String::new()
    } else {
        format!(", in {}", text::list(&outcome.still_running))
    };
    let (description, hint) = match outcome.stopped {
        Some(limit) if outcome.hung && hang_is_excused => (
            format!("hangs on the base{location}, which the ticket is not meant to fix: {limit}"),
            "leave that test out of the command, or name it with `--must-pass`",
        ),
        Some(_) if outcome.hung && outcome.reported => return Ok(()),
        Some(limit) => (
            format!("was stopped on the base{location}: {limit}"),
            "raise that limit in remit.toml, or make the check need less",
        ),
        None if outcome.reported
            && outcome.tests.keys().all(|test| test == EXIT)
            && !outcome.text.to_lowercase().contains("error") =>
        {
            ("ran no tests".to_owned(), "check the command, and that the tests are committed")
        }
        None => return Ok(()),
    };
    Err(check_problem(check, &description, outcome, hint).into())
}

fn check_problem(check: &Check, description: &str, outcome: &CommandResult, hint: &str) -> Problem {
    let output = text::head_and_tail(outcome.text.trim(), 1500).replace('\n', "\n  ");
    let hint = text::odd_space_hint(&check.command).unwrap_or_else(|| hint.to_owned());
    Problem { message: format!("the check `{}` {description}:\n  {output}", check.command), hint }
}

impl Checker {
    /// The `[setup]` that would install what this check needs, for a team that has none.
    pub fn proposed_install(&self, check: &Check) -> Result<Option<String>> {
        let proposal = self.inspect_project(|project| project.setup(&check.command))?;
        let runner = self.runner()?;
        let would_help = |setup: &SetupSpec| runner.would_run(setup) && self.team.spec.setup.command.is_none();
        Ok(proposal.filter(would_help).map(|setup| setup.as_toml()))
    }

    /// The line that would build the project's native code or generated files, for a team that has none.
    pub fn proposed_build(&self) -> Result<Option<String>> {
        let build = self.inspect_project(|project| project.build())?.filter(|_| self.team.spec.setup.build.is_none());
        Ok(build.map(|build| format!("build = {}", toml::Value::from(build))))
    }
}
