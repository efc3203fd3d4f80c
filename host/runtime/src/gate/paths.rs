//! Checks the paths that a change touches: its task and its author's grant must allow them, and some of them are
//! frozen.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use remit_core::consent::Cause;
use remit_core::contract::{GateCheck, GateRefusal};
use remit_core::ledger::ApprovedChange;
use remit_core::team::Rules;
use remit_core::types::{ObjectId, Reason};
use remit_exec::checks::shell;

use super::{Checker, Gate};
use crate::setup::FILE_NAME;

/// Python's standard library, and what pytest needs besides.
const RUNNER_MODULES: &str = include_str!("python-modules.txt");
const RUNNERS: [&str; 4] = ["pytest", "_pytest", "pluggy", "unittest"];
/// The files and folders that configure a CI service.
const CI_NAMES: [&str; 9] = [
    ".github",
    ".gitlab-ci.yml",
    ".circleci",
    ".buildkite",
    ".gitea",
    ".forgejo",
    ".travis.yml",
    "azure-pipelines.yml",
    "Jenkinsfile",
];
/// Each `cd` in a line doubles the folders that it may be in.
const MAX_FOLDERS: usize = 1024;

impl Gate {
    /// Refuses a change to paths that its task or its author may not write. Each write was already checked, but a
    /// revision can start from another role's draft.
    pub(super) fn check_paths(&self, approval: &ApprovedChange) -> Option<GateRefusal> {
        let grant = self.checker.team.roles.get(&approval.author).map(|role| &role.grant);
        let allowed = |path: &str| {
            grant.is_some_and(|grant| grant.may_write(path)) && approval.scopes.iter().all(|scope| scope.matches(path))
        };
        let outside: Vec<_> = approval.change.paths.iter().filter(|path| !allowed(path)).cloned().collect();
        let reason = Reason::OutsidePaths { paths: outside.clone() };
        (!outside.is_empty()).then(|| GateRefusal::new(GateCheck::Paths, reason).with_paths(outside))
    }
}

/// Tells which files can decide how the checks run.
pub(super) struct FrozenPaths<'a> {
    checker: &'a Checker,
    /// The tree before the change.
    before: ObjectId,
    command_paths: CommandPaths,
}

impl<'a> FrozenPaths<'a> {
    pub fn new(checker: &'a Checker, before: ObjectId) -> Self {
        let mut command_paths = CommandPaths::default();
        for check in checker.team.checks.values() {
            command_paths.add(&check.command, check.cwd.as_deref());
        }
        if let Some(build) = &checker.team.spec.setup.build {
            command_paths.add(build, None);
        }
        Self { checker, before, command_paths }
    }

    /// Why a file is frozen, or `None` if it is not. `[setup]`'s inputs are left to the caller.
    pub fn cause(&self, path: &str) -> Result<Option<Cause>> {
        let team = &self.checker.team;
        let exists = |path: &str| self.checker.workspace.entry(self.before, path).map(|found| found.is_some());
        let is_build_script =
            path.rsplit('/').next() == Some("build.rs") && exists(&path.replace("build.rs", "Cargo.toml"))?;
        let has_part =
            |names: &[&str]| path.split('/').any(|part| names.iter().any(|name| name.eq_ignore_ascii_case(part)));
        let is_frozen = team.freeze.matches(path);
        Ok(if is_frozen && has_part(&[FILE_NAME]) {
            Some(Cause::TeamFile)
        } else if is_frozen && has_part(&CI_NAMES) {
            Some(Cause::Ci)
        } else if team.rules >= Rules::V4 && self.is_in_carried_folder(path)? {
            // This comes before `Frozen`, which leaves some edits to a manifest free.
            Some(Cause::InCarriedFolder)
        } else if is_frozen {
            Some(Cause::Frozen)
        } else if is_build_script
            || (self.command_paths.scripts.iter().any(|script| script == path) && !team.is_test_file(path))
        {
            Some(Cause::CheckScript)
        } else if !exists(path)? && self.command_paths.would_shadow_module(path, team.rules, exists)? {
            Some(Cause::ShadowsRunner)
        } else {
            None
        })
    }

    /// A carried folder replaces the copy's, so the checks don't see what a change puts there.
    fn is_in_carried_folder(&self, path: &str) -> Result<bool> {
        let Some(runner) = &self.checker.runner else { return Ok(false) };
        let mut parents = Path::new(path).ancestors().skip(1);
        let carried = runner.carried_paths()?;
        Ok(parents.any(|parent| carried.contains(parent)))
    }
}

/// What the checks' command lines run, and where.
#[derive(Default)]
struct CommandPaths {
    /// The files that they may run as programs: `./check.sh`, or `run.py` in `python3 run.py`.
    scripts: Vec<String>,
    /// The folders from which Python would import before it looks at its own modules.
    folders: BTreeSet<String>,
}

/// Turns a path that is relative to `folder` into one that is relative to the top of the repository.
fn join_path(folder: &str, path: &str) -> String {
    let mut parts: Vec<_> = folder.split('/').filter(|part| !part.is_empty()).collect();
    for part in path.split('/').filter(|part| !["", ".", "$PWD", "$(pwd)"].contains(part)) {
        if part == ".." { parts.truncate(parts.len().saturating_sub(1)) } else { parts.push(part) }
    }
    parts.join("/")
}

impl CommandPaths {
    /// Adds the scripts and folders of one command line, which starts in `cwd`.
    fn add(&mut self, line: &str, cwd: Option<&str>) {
        const INTERPRETERS: [&str; 8] = ["sh", "bash", "dash", "python", "node", "ruby", "perl", "source"];
        // A `cd` in a subshell doesn't last, so a later command may be in any folder so far.
        let mut folders = vec![cwd.unwrap_or_default().to_owned()];
        for command in shell::parse(line) {
            let [first, arguments @ ..] = command.invocation() else { continue };
            let operands = arguments.iter().take_while(|word| !["-m", "-c", "--test"].contains(&word.as_str()));
            let operand = operands.map(String::as_str).find(|word| !word.starts_with('-'));
            let in_each_folder = |path: &str| folders.iter().map(|folder| join_path(folder, path)).collect::<Vec<_>>();

            let settings = command.assignments.iter().chain(&command.words);
            let imports = settings.filter_map(|word| word.strip_prefix("PYTHONPATH=")).flat_map(|list| list.split(':'));
            let directories = ["-C", "--directory", "--prefix"].iter().filter_map(|flag| command.value_of(flag));
            self.folders.extend(imports.chain(directories).flat_map(in_each_folder));
            if first == "cd" {
                if let Some(target) = operand {
                    let targets = in_each_folder(target);
                    let room = MAX_FOLDERS.saturating_sub(folders.len());
                    folders.extend(targets.into_iter().take(room));
                }
            } else if first == "." || INTERPRETERS.contains(&command.program()) {
                self.scripts.extend(operand.into_iter().flat_map(in_each_folder));
            } else {
                self.scripts.extend(in_each_folder(first));
            }
        }
        self.folders.extend(folders.iter().flat_map(|folder| [folder.clone(), join_path(folder, "src")]));
    }

    /// Whether a new file would be imported in the place of a runner, or of a module that a runner needs.
    fn would_shadow_module(&self, path: &str, rules: Rules, exists: impl Fn(&str) -> Result<bool>) -> Result<bool> {
        let Some(module) = path.strip_suffix(".py").or_else(|| path.strip_suffix(".so")) else { return Ok(false) };
        let module = module.trim_end_matches("/__init__");
        let (folder, name) = module.rsplit_once('/').unwrap_or(("", module));
        // A compiled module's file name also has its platform, as in `name.cpython-312-x86_64-linux-gnu.so`.
        let name = if rules == Rules::V1 { name } else { name.split('.').next().unwrap_or(name) };
        let is_runner = RUNNERS.contains(&name) || name.starts_with("_remit_");
        let is_needed = RUNNER_MODULES.split_whitespace().any(|known| known == name);
        Ok(match rules {
            Rules::V1 => folder.is_empty() && is_needed,
            _ if folder.is_empty() || self.folders.contains(folder) => is_runner || is_needed,
            // A script or a Makefile can start a runner in any folder that isn't a package.
            _ => is_runner && !exists(&format!("{folder}/__init__.py"))?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::CommandPaths;

    fn scripts(line: &str) -> Vec<String> {
        let mut command_paths = CommandPaths::default();
        command_paths.add(line, None);
        command_paths.scripts
    }

    #[test]
    fn a_checks_script_is_found_behind_a_wrapper_or_a_change_of_folder() {
        for line in [
            "cd pkg && ./check",
            "timeout 60 pkg/check",
            "A=1 uv run python3 -u pkg/check --all",
            "(cd ./pkg/; sh check)",
            "(cd docs && true); cd 'pkg' && . ../pkg/check",
        ] {
            assert!(scripts(line).contains(&"pkg/check".to_owned()), "{line}");
        }
        assert!(scripts("python3 -m doctest shop.py").is_empty());
    }
}
