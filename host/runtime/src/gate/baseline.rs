//! The checks on the base, before a token is spent: whether they can run at all, and what must turn green.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use remit_core::checks::{CommandResult, TestState};
use remit_core::contract::{BaseCheck, CheckOutput};
use remit_core::team::Check;
use remit_core::types::{Evidence, EvidenceSource, RunSecret, problem, text};

use super::flaky::{Side, Until, failures, red_runs};
use super::identity::Names;
use super::{Checker, Gate, OUTPUT_BYTES, startup};

pub struct Baseline {
    pub name: String,
    pub command: String,
    /// Without its flaky tests, which it names.
    pub outcome: CommandResult,
    /// Red, and need not turn green.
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

/// A test is named whole, by its last parts, or by its file or suite.
pub(super) fn names(wanted: &str, test: &str) -> bool {
    let wanted = wanted.trim();
    let starts = |at: usize| at == 0 || ["::", ".", " > ", "/", "#"].iter().any(|joint| test[..at].ends_with(joint));
    let ends = |rest: &str| {
        rest.is_empty() || ["::", ".", " > ", "/", "[", " (#", "#"].iter().any(|joint| rest.starts_with(joint))
    };
    // A Python file that fails to load also goes by its module's name.
    let is_module = test.strip_suffix(".py").is_some_and(|stem| stem.replace('/', ".") == wanted);
    is_module
        || !wanted.is_empty()
            && test.match_indices(wanted).any(|(at, _)| starts(at) && ends(&test[at + wanted.len()..]))
}

pub(super) fn is_named(wanted: &[String], test: &str) -> bool {
    wanted.iter().any(|wanted| names(wanted, test))
}

fn excused(check: &Check, base: &CommandResult, must_pass: &[String]) -> BTreeSet<String> {
    let excuse = |test: &&String| {
        let known = is_named(&check.known_failing, test);
        !is_named(must_pass, test) && (known || !must_pass.is_empty())
    };
    base.with_state(TestState::is_red).filter(excuse).cloned().collect()
}

impl Gate {
    pub(super) async fn excused(&self, name: &str) -> Result<BTreeSet<String>> {
        let check_run = self.checker.check_run(name, self.checker.base)?;
        Ok(excused(check_run.check, &*self.checker.run(check_run).await?, &self.header.must_pass))
    }
}

impl Checker {
    /// `on_rerun` hears of the tests that fail, before they are run again.
    async fn check_base(
        &self,
        name: &str,
        must_pass: &[String],
        on_rerun: &(impl Fn(usize) + Sync),
    ) -> Result<Baseline> {
        let (check_run, unchanged) = (self.check_run(name, self.base)?, Names::default());
        let first = self.run(check_run).await?;
        let not_for_this_ticket = excused(check_run.check, &first, must_pass);
        let hang_is_excused = first.unended.iter().any(|test| not_for_this_ticket.contains(test));
        startup::check_it_can_judge(check_run.check, &first, hang_is_excused)?;

        let mut outcome = self.run_past_flaky_obstacles(check_run, &not_for_this_ticket).await?;
        let mut in_question = &failures(&outcome) - &excused(check_run.check, &outcome, must_pass);
        if !in_question.is_empty() && check_run.check.retries > 0 {
            on_rerun(in_question.len());
        }
        // A test that the ticket names may have passed by chance.
        let passing = outcome.with_state(|state| state == TestState::Passed);
        in_question.extend(passing.filter(|test| is_named(must_pass, test)).cloned());
        let side = Side { check_run, outcome: &outcome, names: &unchanged };
        let tallies = self.sample(side, &in_question, red_runs(check_run.check), Until::Flaky).await?;
        if self.pass_flaky_failures(side, &tallies).await? {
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
        let (command, excused) = (check_run.check.command.clone(), excused(check_run.check, &outcome, must_pass));
        Ok(Baseline { name: name.to_owned(), command, outcome, excused })
    }

    pub async fn baseline(&self, must_pass: &[String], on_rerun: impl Fn(usize) + Sync) -> Result<Vec<Baseline>> {
        let mut all = Vec::new();
        for name in self.team.checks.keys() {
            all.push(self.check_base(name, must_pass, &on_rerun).await?);
        }
        let tests = || all.iter().flat_map(|base| base.outcome.tests.keys());
        // Tests that fail to load have no names yet.
        let all_named =
            all.iter().all(|base| base.outcome.with_state(|state| state == TestState::Broken).next().is_none());
        if let Some(unknown) = must_pass.iter().find(|wanted| all_named && !tests().any(|test| names(wanted, test))) {
            let red = text::list(all.iter().flat_map(|base| base.outcome.with_state(TestState::is_red)));
            let message =
                format!("`--must-pass` names `{}`, and the checks ran no such test", text::clip(unknown, 200));
            return Err(problem(message, format!("name a test as its runner does; those that fail are {red}")));
        }
        Ok(all)
    }

    /// By role, what its briefs say of the base. Output is for a role that may read all that the check could.
    pub fn briefing(&self, all: &[Baseline], secret: &RunSecret) -> Result<BTreeMap<String, Vec<BaseCheck>>> {
        let mut by_role = BTreeMap::new();
        for (name, role) in &self.team.roles {
            let open = self.workspace.is_open_to(self.base.tree, name, &role.grant.readable)?;
            let mut checks = Vec::new();
            for Baseline { name, command, outcome, excused } in all {
                let failing: Vec<_> =
                    outcome.with_state(TestState::is_red).filter(|test| !excused.contains(*test)).take(1000).collect();
                let flaky = outcome.flaky.iter().filter(|test| !failing.contains(test));
                let mut output = None;
                if open && !failing.is_empty() {
                    let source = EvidenceSource::Output { command: name.clone(), tree: self.base.tree };
                    let uri = secret.sign(&Evidence {
                        source,
                        object: self.workspace.store(outcome.text.as_bytes())?,
                        lines: None,
                    });
                    output = Some(CheckOutput { output: text::head_and_tail(&outcome.text, OUTPUT_BYTES), uri });
                }
                checks.push(BaseCheck {
                    name: name.clone(),
                    command: command.clone(),
                    failing: text::strings(&failing),
                    excused: text::strings(excused.iter().chain(flaky).take(1000)),
                    flaky: Some(text::strings(outcome.flaky.iter().take(1000))),
                    hung: Some(text::strings(outcome.unended.iter().filter(|_| outcome.hung))),
                    output,
                });
            }
            by_role.insert(name.clone(), checks);
        }
        Ok(by_role)
    }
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
