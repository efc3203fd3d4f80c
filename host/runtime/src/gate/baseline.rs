//! Runs the checks on the base before any tokens are spent, to learn whether they can run and which tests must turn
//! green.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use remit_core::checks::{CommandResult, TestState};
use remit_core::contract::{BaseCheck, CheckOutput};
use remit_core::team::{Check, Team};
use remit_core::types::{Evidence, EvidenceSource, RunSecret, problem, text};

use super::flaky::{Side, Until, failures, red_runs};
use super::identity::TestNames;
use super::test_lists::TestLists;
use super::{Checker, Gate, OUTPUT_BYTES, startup};

/// One check's result on the run's base.
pub struct Baseline {
    pub name: String,
    pub command: String,
    /// Flaky tests are listed in `flaky` and removed from `tests`, except that a must-pass test counts as failed.
    pub outcome: CommandResult,
    /// The tests that are red and need not turn green.
    pub excused: BTreeSet<String>,
}

impl Baseline {
    /// Whether it failed with no test passing, or with some that can't load.
    pub fn may_lack_dependencies(&self) -> bool {
        let outcome = &self.outcome;
        let none_passed = outcome.count(|state| state == TestState::Passed) == 0 && outcome.flaky.is_empty();
        outcome.stopped.is_none()
            && outcome.exit_code != Some(0)
            && (none_passed || outcome.count(|state| state == TestState::Broken) > 0)
    }

    pub fn has_skipped_tests(&self) -> bool {
        self.outcome.count(|state| state == TestState::Skipped) > 0
    }
}

/// Whether `wanted` refers to `test`: by its full name, by the last parts of its name, or by its file or suite.
pub(super) fn name_matches(wanted: &str, test: &str) -> bool {
    let wanted = wanted.trim();
    let starts_a_part =
        |at: usize| at == 0 || ["::", ".", " > ", "/", "#"].iter().any(|separator| test[..at].ends_with(separator));
    let ends_a_part = |rest: &str| {
        rest.is_empty() || ["::", ".", " > ", "/", "[", " (#", "#"].iter().any(|separator| rest.starts_with(separator))
    };
    // A Python file that fails to load also goes by its module's name.
    let is_module = test.strip_suffix(".py").is_some_and(|stem| stem.replace('/', ".") == wanted);
    is_module
        || !wanted.is_empty()
            && test.match_indices(wanted).any(|(at, _)| starts_a_part(at) && ends_a_part(&test[at + wanted.len()..]))
}

pub(super) fn is_named(wanted: &[String], test: &str) -> bool {
    wanted.iter().any(|wanted| name_matches(wanted, test))
}

/// The red tests that may stay red: the known-failing ones or, if the ticket has must-pass tests and no policy forbids
/// it, all the others. A must-pass test is never excused.
fn excused(team: &Team, check: &Check, base: &CommandResult, must_pass: &[String]) -> BTreeSet<String> {
    let excuses_others = !must_pass.is_empty() && team.must_pass_excuses_others;
    let is_excused = |test: &&String| {
        let known = is_named(&check.known_failing, test);
        !is_named(must_pass, test) && (known || excuses_others)
    };
    base.with_state(TestState::is_red).filter(is_excused).cloned().collect()
}

impl Gate {
    pub(super) async fn excused(&self, name: &str) -> Result<BTreeSet<String>> {
        let check_run = self.checker.check_run(name, self.checker.base)?;
        Ok(excused(&self.checker.team, check_run.check, &*self.checker.run(check_run).await?, &self.header.must_pass))
    }
}

impl Checker {
    /// Runs one check on the base. `on_rerun` is given the number of failing tests before they are rerun.
    async fn check_base(
        &self,
        name: &str,
        must_pass: &[String],
        on_rerun: &(impl Fn(usize) + Sync),
    ) -> Result<Baseline> {
        let check_run = self.check_run(name, self.base)?;
        let first = self.run(check_run).await?;
        let excused_at_first = excused(&self.team, check_run.check, &first, must_pass);
        let hang_is_excused = first.still_running.iter().any(|test| excused_at_first.contains(test));
        startup::ensure_usable_baseline(check_run.check, &first, hang_is_excused)?;

        let mut outcome = self.run_past_flaky_obstacles(check_run, &excused_at_first).await?;
        let mut to_rerun = &failures(&outcome) - &excused(&self.team, check_run.check, &outcome, must_pass);
        if !to_rerun.is_empty() && check_run.check.retries > 0 {
            on_rerun(to_rerun.len());
        }
        // A test that the ticket names may have passed by chance.
        let passing = outcome.with_state(|state| state == TestState::Passed);
        to_rerun.extend(passing.filter(|test| is_named(must_pass, test)).cloned());
        let no_renames = TestNames::default();
        let side = Side { check_run, outcome: &outcome, names: &no_renames };
        let tallies = self.sample(side, &to_rerun, red_runs(check_run.check), Until::Flaky).await?;
        if self.rerun_past_flaky_failures(side, &tallies).await? {
            outcome = CommandResult::clone(&*self.run(check_run).await?);
        }
        for (test, _) in tallies.into_iter().filter(|(_, tally)| tally.is_flaky()) {
            if is_named(must_pass, &test) {
                outcome.tests.insert(test.clone(), TestState::Failed);
            } else {
                outcome.tests.remove(&test);
            }
            outcome.flaky.push(test);
        }
        let excused = excused(&self.team, check_run.check, &outcome, must_pass);
        Ok(Baseline { name: name.to_owned(), command: check_run.check.command.clone(), outcome, excused })
    }

    /// Runs every check on the base. Fails if one can't run, or if `must_pass` names a test that doesn't exist.
    pub async fn baseline(&self, must_pass: &[String], on_rerun: impl Fn(usize) + Sync) -> Result<Vec<Baseline>> {
        let mut all = Vec::new();
        for name in self.team.checks.keys() {
            all.push(self.check_base(name, must_pass, &on_rerun).await?);
        }
        let tests = || all.iter().flat_map(|base| base.outcome.tests.keys());
        // Tests that fail to load have no names yet.
        let all_named =
            all.iter().all(|base| base.outcome.with_state(|state| state == TestState::Broken).next().is_none());
        if let Some(unknown) =
            must_pass.iter().find(|wanted| all_named && !tests().any(|test| name_matches(wanted, test)))
        {
            let red = text::list(all.iter().flat_map(|base| base.outcome.with_state(TestState::is_red)));
            let message =
                format!("`--must-pass` names `{}`, and the checks ran no such test", text::clip(unknown, 200));
            return Err(problem(message, format!("name a test as its runner does; those that fail are {red}")));
        }
        Ok(all)
    }

    /// Returns what each role's briefs say about the checks on the base.
    pub fn briefing(&self, all: &[Baseline], secret: &RunSecret) -> Result<BTreeMap<String, Vec<BaseCheck>>> {
        let mut by_role = BTreeMap::new();
        for (name, role) in &self.team.roles {
            // Output can quote any file, so a role gets it only if it may read all that the check could.
            let may_see_output = self.workspace.is_fully_readable_by(self.base.tree, name, &role.grant.readable)?;
            let checks = all.iter().map(|baseline| self.describe_baseline(baseline, may_see_output, secret));
            by_role.insert(name.clone(), checks.collect::<Result<_>>()?);
        }
        Ok(by_role)
    }

    fn describe_baseline(&self, baseline: &Baseline, may_see_output: bool, secret: &RunSecret) -> Result<BaseCheck> {
        let Baseline { name, command, outcome, excused } = baseline;
        let red = outcome.with_state(TestState::is_red);
        let failing: BTreeSet<_> = red.filter(|test| !excused.contains(*test)).collect();
        let flaky = outcome.flaky.iter().filter(|test| !failing.contains(test));
        let mut output = None;
        if may_see_output && !failing.is_empty() {
            let source = EvidenceSource::Output { command: name.clone(), tree: self.base.tree };
            let object = self.workspace.store_blob(outcome.text.as_bytes())?;
            let uri = secret.sign(&Evidence { source, object, lines: None });
            output = Some(CheckOutput { output: text::head_and_tail(&outcome.text, OUTPUT_BYTES), uri });
        }
        let mut lists = TestLists::default();
        Ok(BaseCheck {
            name: name.clone(),
            command: command.clone(),
            failing: lists.cut("failing", failing.iter().copied()),
            excused: lists.cut("excused", excused.iter().chain(flaky)),
            flaky: Some(lists.cut("flaky", &outcome.flaky)),
            hung: Some(text::strings(outcome.still_running.iter().filter(|_| outcome.hung))),
            left_out: lists.left_out(),
            output,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::name_matches;

    #[test]
    fn a_test_is_named_by_whole_parts() {
        let test = "tests/test_cart.py::TestCart::test_total[2]";
        assert!(
            [test, "test_total", "TestCart::test_total", "tests/test_cart.py", " test_cart.py "]
                .iter()
                .all(|name| name_matches(name, test))
        );
        assert!(!["test_tot", "total", "Cart", ""].iter().any(|name| name_matches(name, test)));
    }
}
