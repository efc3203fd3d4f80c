//! Installs the test runners' hooks for one command. The scripts themselves are in `hooks/`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};

use super::runners::{self, Hook, prepend};
use super::{CommandJob, shell, unnumbered};
use crate::sandbox::{Environment, SandboxPaths, Variables, create_parent_dirs, with_arguments};

/// The folder that hooks write their reports to, in a command's `work` folder.
pub const REPORTS: &str = "reports";
/// The file that `run.sh` creates in the `work` folder if the build fails.
pub const BUILD_FAILED: &str = "build-failed";
/// The file that `run.sh` creates in the `work` folder between the build and a command that keeps what it writes.
pub const BUILT: &str = "built";

/// The hooks that belong to no particular runner.
const COMMON_HOOKS: [Hook; 3] = [
    ("run.sh", include_str!("hooks/run.sh")),
    ("wrapper.sh", include_str!("hooks/wrapper.sh")),
    ("git.sh", include_str!("hooks/git.sh")),
];
const SHIM: &str = include_str!("hooks/shim.sh");
/// Tests may make commits, which need an identity. They must not see the user's.
const GIT_CONFIG: &str = "[user]\nname = Remit\nemail = remit@localhost\n";
/// A selector is passed as one argument, which Linux limits to 128 KiB. If one is longer than this, all the tests run.
const MAX_SELECTOR_BYTES: usize = 30_000;

/// A request to run some tests again, for up to `rounds` rounds within `time`.
#[derive(Clone, Copy)]
pub struct Rerun<'a> {
    pub tests: &'a BTreeSet<String>,
    pub rounds: u32,
    pub time: Duration,
}

/// What the hooks need to know about one command.
pub struct Plan<'a> {
    pub job: CommandJob<'a>,
    pub environment: &'a Environment,
    pub build: Option<&'a str>,
    /// Whether what the command writes is kept.
    pub keeps: bool,
    /// Whether test runners are to report to the host. An outside agent's are left as they are.
    pub reads_tests: bool,
    pub rerun: Option<Rerun<'a>>,
}

fn quoted(path: &Path) -> Result<String> {
    Ok(shlex::try_quote(path.to_str().context("TMPDIR is not UTF-8")?)?.into_owned())
}

/// Writes a file below `folder`, creating its parents.
fn write_hook(folder: &Path, name: &str, text: &str) -> std::io::Result<()> {
    let path = folder.join(name);
    create_parent_dirs(&path)?;
    fs::write(path, text)
}

/// Writes the hooks into `work`, adds their variables to `variables`, and returns the command line that runs the job.
/// `has_index` says whether the copy's `.git` has its index yet.
pub fn install(
    plan: &Plan,
    has_index: bool,
    work: &Path,
    inside: &SandboxPaths,
    variables: &mut Variables,
) -> Result<String> {
    // The host writes the hooks to `folder`, and the command sees that folder as `hooks`.
    let folder = work.join("hooks");
    let hooks = inside.work.join("hooks");
    let reports = inside.work.join(REPORTS);
    fs::create_dir_all(work.join(REPORTS))?;
    for (name, text) in COMMON_HOOKS.iter().chain(runners::ALL.iter().flat_map(|runner| runner.hooks())) {
        write_hook(&folder, name, text)?;
    }

    // The wrapper script for each program, by the program's name.
    let mut wrappers = BTreeMap::new();
    if !has_index {
        wrappers.insert("git", "git.sh");
    }
    for runner in runners::ALL.iter().filter(|_| plan.reads_tests) {
        runner.prepare(variables, &hooks, plan.job.report.is_none().then_some(&reports));
        if let Some((programs, wrapper)) = runner.wrapper() {
            wrappers.extend(programs.iter().map(|name| (*name, wrapper)));
        }
    }

    // Only an installed program gets a shim, so that a script which looks for a missing program doesn't find one.
    let path = variables.get("PATH").cloned().unwrap_or_default();
    let is_installed = |name: &str| {
        std::env::split_paths(&path).any(|folder| plan.environment.has_program(&inside.copy, &folder, name))
    };
    for (name, wrapper) in wrappers.iter().filter(|(name, _)| is_installed(name)) {
        write_shim(&folder, &hooks, name, wrapper)?;
    }
    prepend(variables, "PATH", hooks.join("bin"), ":");

    // A check's own report may name tests differently from their runner, so such a check always runs all of them.
    let rerun = plan.rerun.filter(|_| plan.job.report.is_none());
    if let Some(rerun) = rerun {
        write_selectors(&folder, rerun.tests)?;
    }
    write_hook(&folder, "gitconfig", GIT_CONFIG)?;
    variables.entry("GIT_CONFIG_SYSTEM".into()).or_insert(hooks.join("gitconfig").into());

    let line = with_arguments(&through_wrappers(plan.job.line, &wrappers, &hooks)?, plan.job.args);
    let mut hook_variables = vec![
        ("REMIT_LINE", line.into()),
        ("REMIT_BUILD", plan.build.unwrap_or_default().into()),
        ("REMIT_KEEPS", if plan.keeps { "1" } else { "" }.into()),
        ("REMIT_ROUNDS", rerun.map_or(1, |rerun| rerun.rounds).to_string().into()),
        ("REMIT_SECONDS", rerun.map_or(0, |rerun| rerun.time.as_secs()).to_string().into()),
        ("REMIT_TOP", inside.copy.clone().into()),
        ("REMIT_REPORTS", reports.into()),
    ];
    if plan.job.report.is_some() {
        hook_variables.push(("REMIT_OWN_REPORT", "1".into()));
    }
    if !has_index {
        hook_variables.push(("REMIT_GIT_DIR", inside.copy.join(".git").into()));
    }
    variables.extend(hook_variables.into_iter().map(|(name, value)| (name.to_owned(), value)));
    Ok(format!("exec /bin/sh {} \"$@\"", quoted(&hooks.join("run.sh"))?))
}

/// Writes the script that takes the place of the program `name` on PATH, and starts it through `wrapper`.
fn write_shim(folder: &Path, hooks: &Path, name: &str, wrapper: &str) -> Result<()> {
    let wrapper = quoted(&hooks.join(wrapper))?;
    let shim_folder = quoted(&hooks.join("bin"))?;
    let script = format!("#!/bin/sh\nname={name} wrapper={wrapper} own={shim_folder}\n{SHIM}");
    write_hook(folder, &format!("bin/{name}"), &script)?;
    Ok(fs::set_permissions(folder.join("bin").join(name), fs::Permissions::from_mode(0o755))?)
}

/// Writes the files that tell the runners to run only these tests: `only` lists them, and `only-NAME` holds the
/// selector for the runner `NAME`.
fn write_selectors(folder: &Path, tests: &BTreeSet<String>) -> Result<()> {
    // The hooks read a name from each line, so one with a line break is shortened, and matched by its start.
    let first_line =
        |name: &str| name.split_once('\n').map_or_else(|| name.to_owned(), |(start, _)| format!("{start}…"));
    let names: Vec<_> = tests.iter().map(|name| first_line(unnumbered(name))).collect();
    let tests: Vec<_> = names.iter().map(String::as_str).collect();
    let selectors =
        runners::ALL.iter().filter_map(|runner| Some((format!("only-{}", runner.name()), runner.selector(&tests)?)));
    for (name, selector) in selectors.chain([("only".to_owned(), tests.join("\n"))]) {
        if selector.len() <= MAX_SELECTOR_BYTES {
            write_hook(folder, &name, &selector)?;
        }
    }
    Ok(())
}

/// Inserts a wrapper before each program that is named by its path or with its version, because the shims on PATH
/// would not catch it. Nothing else in the line changes.
fn through_wrappers(line: &str, wrappers: &BTreeMap<&str, &str>, hooks: &Path) -> Result<String> {
    let mut edited = line.to_owned();
    for command in shell::parse(line).iter().rev() {
        let is_on_path = wrappers.contains_key(command.invocation()[0].as_str());
        // `uv run` and the like choose the program themselves.
        let is_launched = command.program_index() > 0;
        if let Some(wrapper) = wrappers.get(command.program())
            && !is_on_path
            && !is_launched
        {
            edited.insert_str(command.starts[0], &format!("/bin/sh {} ", quoted(&hooks.join(wrapper))?));
        }
    }
    Ok(edited)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_program_that_path_would_not_find_gets_its_wrapper_in_the_line() {
        let wrappers = BTreeMap::from([("python", "python.sh"), ("python3", "python.sh"), ("go", "go.sh")]);
        let edited = |line| through_wrappers(line, &wrappers, Path::new("/h")).unwrap();
        for line in ["go test -C dir $(go list ./... | grep -v x)", "python3 -m unittest -q", "echo './go test'"] {
            assert_eq!(edited(line), line);
        }
        assert_eq!(
            edited("cd é && A=1 .venv/bin/python -m unittest"),
            "cd é && A=1 /bin/sh /h/python.sh .venv/bin/python -m unittest"
        );
    }
}
