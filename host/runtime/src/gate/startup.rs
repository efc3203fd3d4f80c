//! Telling a check that can't run from one that is red.

use anyhow::Result;
use remit_core::checks::{CommandResult, EXIT};
use remit_core::team::{Check, SetupSpec};
use remit_core::types::{Problem, text};

use super::Checker;

#[derive(Debug, thiserror::Error)]
#[error("a program or a package is not installed where the sandbox can see it")]
pub struct Uninstalled;

/// Why a check never came to its tests. Runners say this only in words.
#[derive(Clone, Copy, PartialEq)]
enum Obstacle {
    Folder,
    Runner,
    Dependencies,
    Arguments,
    Build,
}

fn obstacle(outcome: &CommandResult) -> Option<Obstacle> {
    let said = |words: &[&str]| words.iter().any(|words| outcome.text.contains(words));
    let no_module = outcome.text.lines().any(|line| line.contains(": No module named ") && !line.contains("Error:"));
    Some(match outcome.exit_code? {
        _ if outcome.build_failed => Obstacle::Build,
        0 => return None,
        // A later step of the line lacks its program.
        127 if outcome.tests.contains_key(EXIT) => Obstacle::Runner,
        _ if outcome.reported => return None,
        126 if said(&["can't cd to"]) => Obstacle::Folder,
        126 => Obstacle::Runner,
        _ if no_module
            || said(&[
                "Missing script",
                "No rule to make target",
                "] Error 127",
                "no such command: ",
                "ENOTCACHED",
            ]) =>
        {
            Obstacle::Runner
        }
        _ if said(&[
            "--offline was specified",
            "offline mode",
            "GOPROXY=off",
            "failed to download",
            "Could not find gem",
            "GemNotFound",
        ]) =>
        {
            Obstacle::Dependencies
        }
        _ if said(&[
            "error: unrecognized arguments",
            "file or directory not found",
            "could not find `Cargo.toml`",
            "Could not find '",
            "Don't know how to build task",
        ]) =>
        {
            Obstacle::Arguments
        }
        _ => return None,
    })
}

/// Whether it lacks a program or a package, which may be the machine's fault and not the tree's.
pub fn lacks_something(outcome: &CommandResult) -> bool {
    match obstacle(outcome) {
        Some(Obstacle::Build) => outcome.exit_code == Some(127),
        found => matches!(found, Some(Obstacle::Runner | Obstacle::Dependencies)),
    }
}

/// For an outcome on the base.
pub fn check_it_started(checker: &Checker, check: &Check, outcome: &CommandResult) -> Result<()> {
    let Some(obstacle) = obstacle(outcome) else { return Ok(()) };
    let (fault, hint) = match obstacle {
        Obstacle::Folder => ("can't start in its folder", "mend its `cwd`, which is from the top of the repository"),
        Obstacle::Runner => (
            "can't start in the sandbox",
            "install the runner, or name its folder under `read` or `carry` in [sandbox]",
        ),
        Obstacle::Dependencies => (
            "needs dependencies that aren't on this machine, and has no network",
            "run it once yourself, so that they are fetched",
        ),
        Obstacle::Arguments => ("was refused by its runner", "mend the command; it runs at the top of the repository"),
        Obstacle::Build => (
            "never ran, as `build` under [setup] fails on the base",
            "mend `build`, or install what it needs; it has no network, and sees only what is committed or installed",
        ),
    };
    let proposal = match obstacle {
        Obstacle::Runner | Obstacle::Dependencies => checker.proposed_install(check)?,
        _ => None,
    };
    let proposal = proposal
        .map(|lines| format!(". Or have Remit install them: `remit init` writes this in remit.toml\n\n{lines}"));
    let refusal = refusal(check, fault, outcome, &format!("{hint}{}", proposal.unwrap_or_default()));
    Err(if lacks_something(outcome) { anyhow::Error::from(Uninstalled).context(refusal) } else { refusal.into() })
}

/// A base that gives nothing to judge a change by stops the run before it begins.
pub fn check_it_can_judge(check: &Check, outcome: &CommandResult, hang_is_excused: bool) -> Result<()> {
    let place = match outcome.unended.is_empty() {
        true => String::new(),
        false => format!(", in {}", text::list(&outcome.unended)),
    };
    let (fault, hint) = match outcome.stopped {
        Some(limit) if outcome.hung && hang_is_excused => (
            format!("hangs on the base{place}, which the ticket is not to mend: {limit}"),
            "leave that test out of the command, or name it with `--must-pass`",
        ),
        Some(_) if outcome.hung && outcome.reported => return Ok(()),
        Some(limit) => (
            format!("was stopped on the base{place}: {limit}"),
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
    Err(refusal(check, &fault, outcome, hint).into())
}

fn refusal(check: &Check, fault: &str, outcome: &CommandResult, hint: &str) -> Problem {
    let output = text::head_and_tail(outcome.text.trim(), 1500).replace('\n', "\n  ");
    let hint = text::odd_space_hint(&check.command).unwrap_or_else(|| hint.to_owned());
    Problem { message: format!("the check `{}` {fault}:\n  {output}", check.command), hint }
}

impl Checker {
    /// The `[setup]` that would install what this check needs, for a team that has none.
    pub fn proposed_install(&self, check: &Check) -> Result<Option<String>> {
        let (proposal, runner) = (self.project()?.setup(&check.command), self.runner()?);
        let would_help = |setup: &SetupSpec| runner.would_run(setup) && self.team.spec.setup.command.is_none();
        Ok(proposal.filter(would_help).map(|setup| setup.as_toml()))
    }

    /// The line that would build the project's native code or generated files, for a team that has none.
    pub fn proposed_build(&self) -> Result<Option<String>> {
        let build = self.project()?.build().filter(|_| self.team.spec.setup.build.is_none());
        Ok(build.map(|build| format!("build = {}", toml::Value::from(build))))
    }
}
