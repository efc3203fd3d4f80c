//! Which paths a change may touch: its task's, its author's, and none that is frozen.

use anyhow::Result;
use serde_json::json;

use super::Gate;
use crate::ledger::{Approval, Refused};
use crate::types::{ObjectId, text};

/// Python's standard library, and what pytest needs besides.
const RUNNER_MODULES: &str = include_str!("python-modules.txt");

impl Gate {
    /// Each write was checked too, but a revision can carry another role's draft.
    pub(super) fn outside_its_paths(&self, approval: &Approval) -> Option<Refused> {
        let grant = self.acceptance.team.roles.get(&approval.author).map(|role| &role.grant);
        let allowed = |path: &str| {
            grant.is_some_and(|grant| grant.write.covers(path) && grant.sight.covers(path))
                && approval.scopes.iter().all(|scope| scope.matches(path))
        };
        let outside: Vec<_> = approval.change.paths.iter().filter(|path| !allowed(path)).collect();
        let reason = format!("it changes {}, outside the paths of its task or its author", text::list(&outside));
        (!outside.is_empty()).then(|| Refused::new("paths", reason).with(json!({ "paths": outside })))
    }

    pub(super) fn frozen(&self, paths: &[String], head: ObjectId) -> Result<Option<Refused>> {
        let team = &self.acceptance.team;
        let scripts: Vec<_> = team
            .spec
            .checks
            .values()
            .flat_map(|check| scripts(check.command.as_deref().unwrap_or_default(), check.cwd.as_deref()))
            .collect();
        let mut frozen = Vec::new();
        for path in paths {
            let exists = |path: &str| self.workspace().entry(head, path).map(|found| found.is_some());
            let is_build_script =
                path.rsplit('/').next() == Some("build.rs") && exists(&path.replace("build.rs", "Cargo.toml"))?;
            // `python -m` finds a module at the top before the one that a runner means.
            let top = path
                .strip_suffix(".py")
                .or_else(|| path.strip_suffix(".so"))
                .map(|stem| stem.trim_end_matches("/__init__"));
            let shadows = top.is_some_and(|name| RUNNER_MODULES.split_whitespace().any(|module| module == name))
                && !exists(path)?;
            if team.freeze.matches(path)
                || is_build_script
                || shadows
                || (scripts.contains(path) && !team.protect.matches(path))
            {
                frozen.push(path);
            }
        }
        let reason = format!("it changes {}, which is frozen because it decides how tests run", text::list(&frozen));
        Ok((!frozen.is_empty()).then(|| Refused::new("frozen", reason).with(json!({ "paths": frozen }))))
    }
}

/// The files that a command line may run as its programs: `./check.sh`, or `run.py` in `python3 run.py`.
fn scripts(line: &str, cwd: Option<&str>) -> Vec<String> {
    const WRAPPERS: [&str; 10] = ["env", "exec", "nice", "poetry", "pipenv", "run", "time", "timeout", "uv", "."];
    const INTERPRETERS: [&str; 7] = ["sh", "bash", "dash", "python", "node", "ruby", "perl"];
    let (mut folder, mut scripts) = (cwd.map(|cwd| format!("{cwd}/")).unwrap_or_default(), Vec::new());
    for command in line.split(['&', ';', '|', '\n', '(', ')']) {
        let words = command.split_whitespace().map(|word| word.trim_matches(['"', '\'']));
        let mut words = words.skip_while(|word| {
            word.contains('=') || WRAPPERS.contains(word) || word.starts_with(|c: char| c.is_ascii_digit() || c == '-')
        });
        let Some(first) = words.next() else { continue };
        let program =
            first.rsplit('/').next().unwrap_or(first).trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        let mut operands =
            words.take_while(|word| !["-m", "-c", "--test"].contains(word)).filter(|word| !word.starts_with('-'));
        let named = if first == "cd" || INTERPRETERS.contains(&program) { operands.next() } else { Some(first) };
        let Some(path) = named.map(|word| format!("{folder}{}", word.trim_start_matches("./").trim_end_matches('/')))
        else {
            continue;
        };
        if first == "cd" { folder = path + "/" } else { scripts.push(path) }
    }
    scripts
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_checks_script_is_found_behind_a_wrapper_or_a_change_of_folder() {
        for line in [
            "cd pkg && ./check",
            "timeout 60 pkg/check",
            "A=1 uv run python3 -u pkg/check --all",
            "(cd ./pkg/; sh check)",
        ] {
            assert_eq!(super::scripts(line, None), ["pkg/check"], "{line}");
        }
        assert!(super::scripts("python3 -m doctest shop.py", None).is_empty());
    }
}
