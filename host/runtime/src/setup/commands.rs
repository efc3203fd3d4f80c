//! The commands that a team gets without naming them, and those that a team file could add.

use std::collections::BTreeMap;

use anyhow::Result;
use remit_core::env::HostEnv;
use remit_core::team::{CheckSpec, CommandSpec, TeamSpec};
use remit_exec::checks::Project;
use remit_store::workspace::{Checkout, Start};

use super::checks::project;

fn dev_command((name, check): (&String, &CheckSpec)) -> (String, CommandSpec) {
    let CheckSpec { command, report, cwd, timeout, .. } = check.clone();
    (format!("dev-{name}"), CommandSpec { command, report, cwd, timeout, args: Some(true), ..CommandSpec::default() })
}

/// Lets the roles that hold `exec` run the checks, as `dev-NAME`. By default, only a team with no other commands does.
pub(super) fn add_dev_commands(spec: &mut TeamSpec) {
    if spec.dev_commands.unwrap_or(spec.commands.is_empty()) {
        for (name, command) in spec.checks.iter().map(dev_command) {
            spec.commands.entry(name).or_insert(command);
        }
    }
}

/// Removes what [`add_dev_commands`] added to a recorded team, so that it can add those of other checks.
pub(super) fn forget_dev_commands(spec: &mut TeamSpec) {
    for (name, command) in spec.checks.iter().map(dev_command) {
        if spec.commands.get(&name) == Some(&command) {
            spec.commands.remove(&name);
            spec.dev_commands = Some(true);
        }
    }
}

/// A shell, and the project's formatter if it has one.
pub(super) fn coder_commands(project: Option<&Project>) -> BTreeMap<String, CommandSpec> {
    let shell = CommandSpec {
        command: Some(r#"if [ $# = 1 ]; then eval "$1"; else "$@"; fi"#.into()),
        about: Some(
            "Runs a shell command line, given as one argument, in a copy of your draft. It has no network, \
             and its git has no history and shows none of your earlier edits."
                .into(),
        ),
        args: Some(true),
        keeps: Some(vec!["**".into()]),
        ..CommandSpec::default()
    };
    let mut commands = BTreeMap::from([("shell".to_owned(), shell)]);
    commands.extend(project.and_then(Project::formatter).map(|formatter| ("format".to_owned(), formatter)));
    commands
}

/// The commands that would help this team's coder, and that it has nothing like.
pub fn propose_commands(
    env: &HostEnv,
    team: &TeamSpec,
    checkout: &Checkout,
    start: &Start,
) -> Result<BTreeMap<String, CommandSpec>> {
    let project = project(env, checkout, start)?;
    let mut commands = coder_commands(Some(&project));
    if team.commands.values().all(|command| command.online != Some(true)) {
        commands.extend(project.lock_command(&team.setup).map(|lock| ("lock".to_owned(), lock)));
    }
    commands
        .retain(|name, new| team.commands.iter().all(|(old_name, old)| old_name != name && old.command != new.command));
    Ok(commands)
}
