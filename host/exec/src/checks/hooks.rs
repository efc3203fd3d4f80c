//! Putting the runners' hooks in place for one command. The scripts themselves are in `hooks/`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};

use super::runners::{self, Hook, prepend};
use super::{CommandJob, shell, unnumbered};
use crate::sandbox::{Environment, SandboxPaths, Variables, with_arguments};

/// In a command's `work` folder.
pub const REPORTS: &str = "reports";
pub const BUILD_FAILED: &str = "build-failed";

const OWN: [Hook; 3] = [
    ("run.sh", include_str!("hooks/run.sh")),
    ("wrapper.sh", include_str!("hooks/wrapper.sh")),
    ("git.sh", include_str!("hooks/git.sh")),
];
const SHIM: &str = include_str!("hooks/shim.sh");
/// Tests commit, and the user's own identity is none of their business.
const GIT_CONFIG: &str = "[user]\nname = Remit\nemail = remit@localhost\n";
/// A selector is one argument, and Linux allows 128 KiB. With a longer one, all the tests run.
const MAX_SELECTOR_BYTES: usize = 30_000;

/// Running some tests again.
#[derive(Clone, Copy)]
pub struct Rerun<'a> {
    pub tests: &'a BTreeSet<String>,
    pub rounds: u32,
    pub time: Duration,
}

pub struct Plan<'a> {
    pub job: CommandJob<'a>,
    pub environment: &'a Environment,
    pub build: Option<&'a str>,
    pub rerun: Option<Rerun<'a>>,
    /// Whether the copy's `.git` has its index yet.
    pub has_index: bool,
}

fn quoted(path: &Path) -> Result<String> {
    Ok(shlex::try_quote(path.to_str().context("TMPDIR is not UTF-8")?)?.into_owned())
}

/// Fills `work` and `variables`, and returns the line that runs the job.
pub fn install(plan: &Plan, work: &Path, inside: &SandboxPaths, variables: &mut Variables) -> Result<String> {
    let (folder, hooks, reports) = (work.join("hooks"), inside.work.join("hooks"), inside.work.join(REPORTS));
    let write = |name: &str, text: &str| {
        let path = folder.join(name);
        path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(path, text))
    };
    fs::create_dir_all(work.join(REPORTS))?;
    let mut wrappers = BTreeMap::from_iter((!plan.has_index).then_some(("git", "git.sh")));
    OWN.iter()
        .chain(runners::ALL.iter().flat_map(|runner| runner.hooks()))
        .try_for_each(|(name, text)| write(name, text))?;
    for runner in runners::ALL {
        runner.prepare(variables, &hooks, plan.job.report.is_none().then_some(&reports));
        wrappers.extend(
            runner
                .wrapper()
                .into_iter()
                .flat_map(|(programs, wrapper)| programs.iter().map(move |name| (*name, wrapper))),
        );
    }

    // Only for what is installed, so that a script which looks for a program learns the truth.
    let path = variables.get("PATH").cloned().unwrap_or_default();
    let is_installed = |name: &str| {
        std::env::split_paths(&path).any(|folder| plan.environment.has_program(&inside.top, &folder, name))
    };
    for (name, wrapper) in wrappers.iter().filter(|(name, _)| is_installed(name)) {
        let (wrapper, own) = (quoted(&hooks.join(wrapper))?, quoted(&hooks.join("bin"))?);
        write(&format!("bin/{name}"), &format!("#!/bin/sh\nname={name} wrapper={wrapper} own={own}\n{SHIM}"))?;
        fs::set_permissions(folder.join("bin").join(name), fs::Permissions::from_mode(0o755))?;
    }
    prepend(variables, "PATH", hooks.join("bin"), ":");

    // A check's own report may name tests otherwise than their runner does.
    let rerun = plan.rerun.filter(|_| plan.job.report.is_none());
    if let Some(rerun) = rerun {
        let tests: Vec<_> = rerun.tests.iter().map(|name| unnumbered(name)).collect();
        let selectors = runners::ALL
            .iter()
            .filter_map(|runner| Some((format!("only-{}", runner.name()), runner.selector(&tests)?)));
        for (name, selector) in selectors.chain([("only".to_owned(), tests.join("\n"))]) {
            if selector.len() <= MAX_SELECTOR_BYTES {
                write(&name, &selector)?;
            }
        }
    }
    write("gitconfig", GIT_CONFIG)?;
    variables.entry("GIT_CONFIG_SYSTEM".into()).or_insert(hooks.join("gitconfig").into());

    let line = with_arguments(&through_wrappers(plan.job.line, &wrappers, &hooks)?, plan.job.args);
    let mut own = vec![
        ("REMIT_LINE", line.into()),
        ("REMIT_BUILD", plan.build.unwrap_or_default().into()),
        ("REMIT_ROUNDS", rerun.map_or(1, |rerun| rerun.rounds).to_string().into()),
        ("REMIT_SECONDS", rerun.map_or(0, |rerun| rerun.time.as_secs()).to_string().into()),
        ("REMIT_TOP", inside.top.clone().into()),
        ("REMIT_REPORTS", reports.into()),
    ];
    own.extend(plan.job.report.map(|_| ("REMIT_OWN_REPORT", "1".into())));
    own.extend((!plan.has_index).then(|| ("REMIT_GIT_DIR", inside.top.join(".git").into())));
    variables.extend(own.into_iter().map(|(name, value)| (name.to_owned(), value)));
    Ok(format!("exec /bin/sh {} \"$@\"", quoted(&hooks.join("run.sh"))?))
}

/// A program that is named by its path or its version isn't looked for where the wrappers are, so its wrapper is
/// put before it. Nothing else of a line is changed.
fn through_wrappers(line: &str, wrappers: &BTreeMap<&str, &str>, hooks: &Path) -> Result<String> {
    let mut edited = line.to_owned();
    for command in shell::parse(line).iter().rev() {
        let is_on_path = wrappers.contains_key(command.invocation()[0].as_str());
        // `uv run` and the like choose the program themselves.
        let is_launched = command.program_at() > 0;
        if let Some(wrapper) = wrappers.get(command.program()).filter(|_| !is_on_path && !is_launched) {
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
