//! Finds an outside agent's files on this machine, and refuses a team whose agents couldn't start.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use remit_core::env::HostEnv;
use remit_core::team::{AgentProgram, SandboxKind, Team};
use remit_core::types::{problem, text};

use super::presets;
use crate::checks::shell;
use crate::sandbox::{Environment, Sandbox, which};

/// A file that a command names is made readable only if it is a program, or a script with one of these endings. Any other
/// could be a key.
const SCRIPT_ENDINGS: [&str; 8] = ["sh", "bash", "py", "js", "mjs", "cjs", "ts", "rb"];
/// Words that start a command, and that the shell needs no program for.
const SHELL_WORDS: &str = ". : [ ! { ( alias break case cd command continue do done echo elif else esac eval exec exit export \
    fi for if printf read return set shift source test then trap true ulimit umask unset until wait while";

/// An agent's command, and the files outside the repository that it needs.
pub struct InstalledAgent {
    pub line: String,
    /// The path of a preset's program, quoted for a shell.
    preset_program: Option<String>,
    pub programs: Vec<PathBuf>,
    pub scripts: Vec<PathBuf>,
}

impl InstalledAgent {
    /// `name` is the agent's key in `[agents]`.
    pub fn find(env: &HostEnv, name: &str, program: &AgentProgram) -> Result<Self> {
        let preset = match program {
            AgentProgram::Preset(preset) => *preset,
            AgentProgram::Command(line) => return Ok(Self::of_command(env, line)),
        };
        let found = which(env, preset.name()).ok_or_else(|| {
            problem(
                format!("the agent `{name}` is not installed: there is no `{}` on PATH", preset.name()),
                format!("install it with `{}`", presets::install_command(preset)),
            )
        })?;
        // A script finds its packages from where it really is, but a version manager's shim goes by its own name.
        let real = found.canonicalize()?;
        let is_shim =
            found.parent().is_some_and(|folder| folder.ends_with("shims") || folder.join("volta-shim").exists());
        let path = if is_shim { &found } else { &real };
        let quoted = shlex::try_quote(path.to_str().context("the agent's path is not UTF-8")?)?;
        Ok(Self {
            line: format!("exec {quoted} {}", presets::arguments(preset)),
            preset_program: Some(quoted.into_owned()),
            programs: [found].into_iter().chain(search_program(env)).collect(),
            scripts: Vec::new(),
        })
    }

    fn of_command(env: &HostEnv, line: &str) -> Self {
        let mut agent = Self { line: line.to_owned(), preset_program: None, programs: Vec::new(), scripts: Vec::new() };
        for command in shell::parse(line) {
            let names = [&command.words[0], &command.invocation()[0]];
            agent.programs.extend(names.into_iter().filter_map(|name| find_program(env, name)));
            agent.scripts.extend(command.invocation().get(1).map(PathBuf::from).filter(|path| is_script(path)));
        }
        agent
    }
}

/// Ripgrep, which the presets search with. In the sandbox they can't download it.
pub fn search_program(env: &HostEnv) -> Option<PathBuf> {
    which(env, "rg")
}

/// A program that is named by its absolute path, or is on `PATH`.
fn find_program(env: &HostEnv, name: &str) -> Option<PathBuf> {
    if !name.contains('/') {
        return which(env, name);
    }
    let is_executable =
        Path::new(name).metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0);
    (name.starts_with('/') && is_executable).then(|| name.into())
}

fn is_script(path: &Path) -> bool {
    let has_ending =
        |real: &Path| real.extension().is_some_and(|ending| SCRIPT_ENDINGS.iter().any(|known| ending == *known));
    path.is_absolute() && path.canonicalize().is_ok_and(|real| real.is_file() && has_ending(&real))
}

/// Refuses a command whose first program is nowhere to be found. One in the repository's files may be named by its
/// relative path, and one among its dependencies by its name.
fn check_first_program(env: &HostEnv, root: &Path, name: &str, line: &str) -> Result<()> {
    let Some(command) = shell::parse(line).into_iter().next() else { return Ok(()) };
    let program = &command.words[0];
    let is_plain = program.chars().all(|character| character.is_alphanumeric() || "/._-+@ ".contains(character));
    let is_in_checkout = ["", "node_modules/.bin", ".venv/bin", "venv/bin"]
        .iter()
        .any(|folder| root.join(folder).join(program).is_file());
    let is_found = find_program(env, program).is_some()
        || (!program.starts_with('/') && !program.contains("..") && is_in_checkout);
    if is_found || !is_plain || SHELL_WORDS.split_whitespace().any(|word| word == program) {
        return Ok(());
    }
    Err(problem(
        format!("the agent `{name}` is not installed: there is no program `{}`", text::one_line(program, 200)),
        format!("install it or make it executable, or correct `command` under [agents.{name}]"),
    ))
}

fn check_agent(sandbox: &Sandbox, root: &Path, name: &str, program: &AgentProgram) -> Result<InstalledAgent> {
    if sandbox.kind() != SandboxKind::Bubblewrap {
        return Err(problem(
            format!("the agent `{name}` needs bubblewrap, and commands here run under {}", sandbox.kind()),
            "install bubblewrap, as with `apt install bubblewrap`; if it is there, docs/agents.md says what can block it",
        ));
    }
    if let AgentProgram::Command(line) = program {
        check_first_program(&sandbox.env, root, name, line)?;
    }
    InstalledAgent::find(&sandbox.env, name, program)
}

/// Fails, with the way to fix it, unless every agent that a role holds is installed and has bubblewrap to run in.
pub fn check_agents(team: &Team, sandbox: &Sandbox, root: &Path) -> Result<()> {
    let mut agents = team.roles.values().filter_map(|role| team.agent_of(&role.grant));
    agents.try_for_each(|(name, program)| check_agent(sandbox, root, name, program).map(drop))
}

/// Checks one agent, and has a preset's program print its help in the sandbox. Returns what was found, in a few words.
pub async fn try_agent(
    sandbox: &Sandbox,
    environment: &Environment,
    root: &Path,
    name: &str,
    program: &AgentProgram,
) -> Result<String> {
    let agent = check_agent(sandbox, root, name, program)?;
    let Some(quoted) = &agent.preset_program else { return Ok("is installed".into()) };
    let environment = environment.with_agent(&agent.programs, &agent.scripts);
    let result = sandbox.try_line(&environment, &format!("{quoted} --help")).await?;
    if result.exit_code != Some(0) {
        return Err(problem(
            format!(
                "the agent `{name}` doesn't start in the sandbox: {}",
                text::head_and_tail(result.text.trim(), 500)
            ),
            "name the folders that it needs under `read` in [sandbox]",
        ));
    }
    Ok(format!("is at {quoted}, and starts in the sandbox"))
}
