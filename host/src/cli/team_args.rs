//! The flags that choose and adjust a team, for every command that loads one.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

use super::ui;
use crate::scheduler::Component;
use crate::team::{CheckSpec, CommandSpec, Team, TeamFile, builtin};
use crate::types::{Tool, problem, text};
use crate::workspace::Origin;

pub const FILE_NAME: &str = "remit.toml";

#[derive(clap::Args, Default)]
pub struct TeamArgs {
    /// The repository or, for a team that changes nothing, any folder
    #[arg(long, value_name = "DIR", default_value = ".")]
    pub repo: PathBuf,
    /// A team file or a built-in team [default: the repository's remit.toml, else `offline`, or `code` with --model]
    #[arg(long, value_name = "FILE-or-NAME")]
    pub team: Option<String>,
    /// Use another component for a role
    #[arg(long, value_name = "NAME=COMPONENT", value_parser = assignment)]
    pub role: Vec<(String, String)>,
    /// The command that decides whether the work is done [default: guessed from the repository]
    #[arg(long, value_name = "COMMAND")]
    pub check: Vec<String>,
}

pub fn assignment(given: &str) -> Result<(String, String), String> {
    let parts = given.split_once('=').map(|(name, component)| (name.trim().to_owned(), component.trim().to_owned()));
    parts
        .filter(|(name, component)| !name.is_empty() && !component.is_empty())
        .ok_or_else(|| "write it like verifier=./strict.wasm".to_owned())
}

pub struct Chosen {
    pub file: TeamFile,
    pub team: Arc<Team>,
    pub components: BTreeMap<String, Component>,
}

impl TeamArgs {
    /// The team file, with the flags laid over it.
    pub fn file(&self) -> Result<TeamFile> {
        let root = Origin::repository(&self.repo).or_else(|_| Origin::folder(&self.repo))?.root;
        let mut file = match self.team.as_deref() {
            Some(name) => named(name)?,
            None if root.join(FILE_NAME).exists() => TeamFile::read(&root.join(FILE_NAME))?,
            None => named("offline")?,
        };
        for (name, component) in &self.role {
            let known = text::list(file.spec.roles.keys());
            let role = file.spec.roles.get_mut(name).ok_or_else(|| {
                problem(format!("the team has no role `{name}`"), format!("`--role` takes one of {known}"))
            })?;
            role.component = Some(component.clone());
        }
        if !self.check.is_empty() {
            set_checks(&mut file, &self.check);
        }
        Ok(file)
    }
}

pub fn named(name: &str) -> Result<TeamFile> {
    match TeamFile::builtin(name) {
        Some(file) => file,
        None if Path::new(name).exists() || name.contains(['/', '.']) => TeamFile::read(Path::new(name)),
        None => Err(problem(
            format!("no team is called `{name}`"),
            format!("name a team file, or one of {}", builtin::names(builtin::TEAMS)),
        )),
    }
}

/// These commands take the place of the file's checks.
pub fn set_checks(file: &mut TeamFile, commands: &[String]) {
    let name = |index: usize| if index == 0 { "tests".to_owned() } else { format!("tests-{}", index + 1) };
    let check = |(index, command): (usize, &String)| {
        (name(index), CheckSpec { command: Some(command.clone()), ..CheckSpec::default() })
    };
    file.spec.checks = commands.iter().enumerate().map(check).collect();
}

impl Chosen {
    pub fn new(mut file: TeamFile) -> Result<Self> {
        lend_checks(&mut file);
        let team = Arc::new(file.build()?);
        Ok(Self { components: Component::of_team(&file, &team)?, team, file })
    }

    pub fn warn(&self) {
        self.team.warnings().iter().for_each(ui::warn);
    }
}

/// A team that names no commands lets the roles that hold `exec` run its checks, as `dev-NAME`.
pub fn lend_checks(file: &mut TeamFile) {
    let spec = &mut file.spec;
    if spec.commands.is_empty()
        && spec.roles.values().any(|role| role.tools.as_ref().is_some_and(|tools| tools.names(Tool::Exec)))
    {
        let lend = |(name, check): (&String, &CheckSpec)| {
            let CheckSpec { command, report, cwd, timeout, .. } = check.clone();
            (format!("dev-{name}"), CommandSpec { command, report, cwd, timeout, args: Some(true), about: None })
        };
        spec.commands = spec.checks.iter().map(lend).collect();
    }
}
