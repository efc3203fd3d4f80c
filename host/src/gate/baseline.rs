//! The checks on the base, before a token is spent: whether they can run at all, and what must turn green.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::Result;
use serde_json::{Value, json};

use super::{Acceptance, Gate, OUTPUT_BYTES};
use crate::checks::{EXIT, Outcome, State, pytest_runs};
use crate::team::CheckSpec;
use crate::types::{Evidence, Seal, Source, problem, text};

pub struct Baseline {
    pub name: String,
    pub command: String,
    pub outcome: Arc<Outcome>,
    /// Red, and need not turn green.
    pub excused: BTreeSet<String>,
}

/// A test is named whole, by its last parts, or by its file or suite.
pub(super) fn names(wanted: &str, test: &str) -> bool {
    let wanted = wanted.trim();
    let starts = |at: usize| at == 0 || ["::", ".", " > ", "/"].iter().any(|joint| test[..at].ends_with(joint));
    let ends =
        |rest: &str| rest.is_empty() || ["::", ".", " > ", "/", "[", " (#"].iter().any(|joint| rest.starts_with(joint));
    !wanted.is_empty() && test.match_indices(wanted).any(|(at, _)| starts(at) && ends(&test[at + wanted.len()..]))
}

fn excused(check: &CheckSpec, base: &Outcome, must_pass: &[String]) -> BTreeSet<String> {
    let excuse = |test: &&String| {
        let known = check.known_failing.iter().flatten().any(|wanted| names(wanted, test));
        !must_pass.iter().any(|wanted| names(wanted, test)) && (known || !must_pass.is_empty())
    };
    base.with_state(State::is_red).filter(excuse).cloned().collect()
}

impl Gate {
    pub(super) async fn excused(&self, name: &str) -> Result<BTreeSet<String>> {
        let base = self.acceptance.run(name, self.acceptance.base).await?;
        Ok(self
            .acceptance
            .team
            .spec
            .checks
            .get(name)
            .map(|check| excused(check, &base, &self.header.must_pass))
            .unwrap_or_default())
    }
}

impl Acceptance {
    pub async fn baseline(&self, must_pass: &[String]) -> Result<Vec<Baseline>> {
        let mut all = Vec::new();
        for (name, check) in &self.team.spec.checks {
            let outcome = self.run(name, self.base).await?;
            let command = check.command.clone().unwrap_or_default();
            check_it_ran(&command, &outcome)?;
            all.push(Baseline { name: name.clone(), command, excused: excused(check, &outcome, must_pass), outcome });
        }
        let tests = || all.iter().flat_map(|base| base.outcome.tests.keys());
        // Tests that fail to load have no names yet.
        let all_named = all.iter().all(|base| base.outcome.with_state(|state| state == State::Broken).next().is_none());
        if let Some(unknown) = must_pass.iter().find(|wanted| all_named && !tests().any(|test| names(wanted, test))) {
            let red = text::list(all.iter().flat_map(|base| base.outcome.with_state(State::is_red)));
            let message =
                format!("`--must-pass` names `{}`, and the checks ran no such test", text::clip(unknown, 200));
            return Err(problem(message, format!("name a test as its runner does; those that fail are {red}")));
        }
        Ok(all)
    }

    /// By role, what its briefs say of the base. Output is for a role that may read all that the check could.
    pub fn briefing(&self, all: &[Baseline], seal: &Seal) -> Result<BTreeMap<String, Value>> {
        let mut by_role = BTreeMap::new();
        for (name, role) in &self.team.roles {
            let open = self.workspace.is_open_to(self.base, name, &role.grant.sight)?;
            let mut checks = Vec::new();
            for Baseline { name, command, outcome, excused } in all {
                let failing: Vec<_> =
                    outcome.with_state(State::is_red).filter(|test| !excused.contains(*test)).take(1000).collect();
                let mut told = json!({ "name": name, "command": command, "failing": failing, "excused": Vec::from_iter(excused.iter().take(1000)) });
                if open && !failing.is_empty() {
                    let source = Source::Output { command: name.clone(), tree: self.base };
                    told["uri"] = seal
                        .mint(&Evidence { source, object: self.workspace.store(outcome.text.as_bytes())?, lines: None })
                        .into();
                    told["output"] = text::head_and_tail(&outcome.text, OUTPUT_BYTES).into();
                }
                checks.push(told);
            }
            by_role.insert(name.clone(), Value::Array(checks));
        }
        Ok(by_role)
    }
}

/// Tells a check that can't run from one that is red.
fn check_it_ran(command: &str, outcome: &Outcome) -> Result<()> {
    let said = |words: &[&str]| words.iter().any(|words| outcome.text.contains(words));
    let no_runner = outcome.text.lines().any(|line| line.contains(": No module named ") && !line.contains("Error:"));
    let (fault, hint) = match outcome.exit_code {
        _ if outcome.reported
            && outcome.tests.keys().all(|test| test == EXIT)
            && !outcome.timed_out
            && !said(&["rror"]) =>
        {
            ("ran no tests", "check the command, and that the tests are committed")
        }
        _ if outcome.reported
            && (pytest_runs(command) > 1 || outcome.text.matches("generated xml file").count() > 1) =>
        {
            (
                "runs pytest twice, and one report would hide the other",
                "give each run a `--check`, or a [checks] table, of its own",
            )
        }
        _ if outcome.reported => return Ok(()),
        Some(126) if said(&["can't cd to"]) => {
            ("can't start in its folder", "mend its `cwd`, which is from the top of the repository")
        }
        Some(0) => return Ok(()),
        _ if matches!(outcome.exit_code, Some(126 | 127))
            || no_runner
            || said(&["Missing script", "No rule to make target"]) =>
        {
            (
                "can't start in the sandbox",
                "install the runner, or name its folder under `read` or `carry` in [sandbox]",
            )
        }
        _ if said(&["--offline was specified", "offline mode (", "GOPROXY=off", "failed to download"]) => (
            "needs dependencies that aren't on this machine, and has no network",
            "run it once yourself, so that they are fetched",
        ),
        _ if said(&[
            "error: unrecognized arguments",
            "file or directory not found",
            "could not find `Cargo.toml`",
            "Could not find '",
        ]) =>
        {
            ("was refused by its runner", "mend the command; it runs at the top of the repository")
        }
        _ => return Ok(()),
    };
    let output = text::head_and_tail(outcome.text.trim(), 1000);
    let hint = text::odd_space_hint(command).unwrap_or_else(|| hint.to_owned());
    Err(problem(format!("the check `{command}` {fault}:\n  {}", output.replace('\n', "\n  ")), hint))
}

#[cfg(test)]
mod tests {
    use super::names;

    #[test]
    fn a_test_is_named_by_whole_parts() {
        let test = "tests/test_cart.py::TestCart::test_total[2]";
        assert!(
            [test, "test_total", "TestCart::test_total", "tests/test_cart.py", " test_cart.py "]
                .iter()
                .all(|name| names(name, test))
        );
        assert!(!["test_tot", "total", "Cart", ""].iter().any(|name| names(name, test)));
    }
}
