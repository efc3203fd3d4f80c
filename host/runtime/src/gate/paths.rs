//! Checks the paths that a change touches: its task and its author's grant must allow them, and they must not be
//! frozen.

use std::collections::BTreeSet;

use anyhow::Result;
use remit_core::contract::{GateCheck, GateRefusal};
use remit_core::ledger::ApprovedChange;
use remit_core::team::Rules;
use remit_core::types::{Globs, ObjectId, Reason};
use remit_exec::checks::shell;

use super::Gate;

/// Python's standard library, and what pytest needs besides.
const RUNNER_MODULES: &str = include_str!("python-modules.txt");
const RUNNERS: [&str; 4] = ["pytest", "_pytest", "pluggy", "unittest"];
/// Each `cd` in a line doubles the folders that it may be in.
const MAX_FOLDERS: usize = 1024;

impl Gate {
    /// Refuses a change to paths that its task or its author may not write. Each write was already checked, but a
    /// revision can start from another role's draft.
    pub(super) fn check_paths(&self, approval: &ApprovedChange) -> Option<GateRefusal> {
        let grant = self.checker.team.roles.get(&approval.author).map(|role| &role.grant);
        let allowed = |path: &str| {
            grant.is_some_and(|grant| grant.write.allows(path) && grant.readable.allows(path))
                && approval.scopes.iter().all(|scope| scope.matches(path))
        };
        let outside: Vec<_> = approval.change.paths.iter().filter(|path| !allowed(path)).cloned().collect();
        let reason = Reason::OutsidePaths { paths: outside.clone() };
        (!outside.is_empty()).then(|| GateRefusal::new(GateCheck::Paths, reason).with_paths(outside))
    }

    /// Refuses a change to files that decide how the checks run.
    pub(super) fn check_frozen(&self, paths: &[String], head: ObjectId) -> Result<Option<GateRefusal>> {
        let team = &self.checker.team;
        let mut command_paths = CommandPaths::default();
        for check in team.checks.values() {
            command_paths.add(&check.command, check.cwd.as_deref());
        }
        if let Some(build) = &team.spec.setup.build {
            command_paths.add(build, None);
        }
        let inputs =
            Globs::allowing(team.spec.setup.inputs.as_deref().unwrap_or_default()).map_err(anyhow::Error::msg)?;
        let exists = |path: &str| self.workspace().entry(head, path).map(|found| found.is_some());
        let mut frozen = Vec::new();
        for path in paths {
            let is_build_script =
                path.rsplit('/').next() == Some("build.rs") && exists(&path.replace("build.rs", "Cargo.toml"))?;
            if team.freeze.matches(path)
                || inputs.matches(path)
                || is_build_script
                || (!exists(path)? && command_paths.would_shadow_module(path, team.rules, exists)?)
                || (command_paths.scripts.contains(path) && !team.protect.matches(path))
            {
                frozen.push(path.clone());
            }
        }
        let reason = Reason::Frozen { paths: frozen.clone() };
        Ok((!frozen.is_empty()).then(|| GateRefusal::new(GateCheck::Frozen, reason).with_paths(frozen)))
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
