//! Gives a team its checks: from `--check`, or guessed from the files in the repository.

use anyhow::Result;
use remit_core::env::HostEnv;
use remit_core::team::{CheckSpec, SetupSpec, TeamFile, TeamSpec};
use remit_core::types::problem;
use remit_exec::checks::Project;
use remit_store::files;
use remit_store::workspace::{Checkout, Start};

/// Replaces the file's checks with these commands.
pub fn set_checks(file: &mut TeamFile, commands: &[String]) {
    let name = |index: usize| if index == 0 { "tests".to_owned() } else { format!("tests-{}", index + 1) };
    let check = |(index, command): (usize, &String)| {
        (name(index), CheckSpec { command: Some(command.clone()), ..CheckSpec::default() })
    };
    file.spec.checks = commands.iter().enumerate().map(check).collect();
}

/// The files that a run would start from, for guessing how the project is built and tested.
pub fn project<'a>(env: &'a HostEnv, checkout: &'a Checkout, start: &'a Start) -> Result<Project<'a>> {
    let mut paths = checkout.tracked(start.commit)?;
    paths.extend(if start.dirty { checkout.uncommitted()? } else { Vec::new() });
    let read = |path: &str| {
        let committed = start.commit.and_then(|commit| checkout.file_at(commit, path.as_ref()));
        let bytes = committed.or_else(|| files::read_bytes(&checkout.root.join(path), "file", 1 << 20).ok());
        // This only feeds a guess, so a file that can't be read counts as empty.
        String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned()
    };
    Ok(Project { env, paths, read: Box::new(read) })
}

/// Sets the team's checks to the test commands that the project seems to use.
pub fn guess_check(env: &HostEnv, file: &mut TeamFile, checkout: &Checkout, start: &Start) -> Result<()> {
    let commands = project(env, checkout, start)?.test_commands();
    if commands.is_empty() {
        return Err(problem(
            "no tests were found, so nothing could show that the work is done",
            "name the command that tests this repository with `--check COMMAND`",
        ));
    }
    set_checks(file, &commands);
    Ok(())
}

/// The `[setup]` that this team's checks are likely to need.
pub fn propose_setup(env: &HostEnv, team: &TeamSpec, checkout: &Checkout, start: &Start) -> Result<Option<SetupSpec>> {
    let check = team.checks.values().find_map(|check| check.command.as_deref());
    Ok(project(env, checkout, start)?.setup(check.unwrap_or_default()))
}
