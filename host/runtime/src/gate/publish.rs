//! Ends a ticket: checks that the tests pass on the head, and publishes the branch.

use std::collections::BTreeMap;

use anyhow::Result;
use remit_core::checks::{EXIT, TestState};
use remit_core::ledger::{FinalResults, HeadState, Published};
use remit_core::types::{Hint, Reason, text};

use super::baseline::name_matches;
use super::{CheckVerdict, Gate};

impl Gate {
    /// Runs every check on the head. Returns the results, or the reason why the head doesn't meet the goal.
    pub async fn check_head(&self, head_state: &HeadState) -> Result<Result<FinalResults, Reason>> {
        let checker = &self.checker;
        if checker.team.spec.checks.is_empty() {
            return Ok(Err(Reason::NoChecks));
        }
        let head = checker.shared(head_state.head)?;
        let mut results = FinalResults::default();
        let mut unmet = Vec::from_iter(&self.header.must_pass);
        let mut verdicts = Vec::new();
        for name in checker.team.checks.keys() {
            let comparison = self.compare(name, checker.base, head).await?;
            let red: Vec<_> = comparison
                .after
                .with_state(TestState::is_red)
                .filter(|test| !comparison.excused.contains(*test))
                .collect();
            if !red.is_empty() {
                return Ok(Err(Reason::StillFailing { check: name.clone(), tests: text::strings(red) }));
            }
            results.flaky.extend(comparison.before.flaky.iter().chain(&comparison.after.flaky).cloned());
            let verdict = CheckVerdict::new(name, head.tree, comparison, false);
            if !verdict.regressions.is_empty() {
                return Ok(Err(Reason::WorseThanBase { check: name.clone(), regressions: verdict.regressions }));
            }
            let passing: Vec<_> = verdict.outcome.with_state(|state| state == TestState::Passed).collect();
            unmet.retain(|wanted| !passing.iter().any(|test| name_matches(wanted, test)));
            results.passing += passing.iter().filter(|test| **test != EXIT).count();
            let display_name = |test: &String| if test == EXIT { format!("the check `{name}`") } else { test.clone() };
            results.turned_green.extend(verdict.turned_green.iter().map(display_name));
            results.added.extend(verdict.added.iter().cloned());
            results.excused.extend(verdict.outcome.with_state(TestState::is_red).map(display_name));
            verdicts.push(verdict);
        }
        results.tested = Some(self.tested(&verdicts, &self.changed_files(head.tree)?, head_state.assumptions())?);
        let earlier = head_state.landed.iter().flat_map(|landed| &landed.checks).flat_map(BTreeMap::values);
        results.flaky.extend(earlier.flat_map(|check| check.flaky.clone()));
        results.flaky.sort();
        results.flaky.dedup();
        Ok(if unmet.is_empty() { Ok(results) } else { Err(Reason::MustPassFails { tests: text::strings(unmet) }) })
    }

    /// Publishes the head as a branch if it meets the goal.
    ///
    /// An error leaves the run open, so that `remit resume` can publish it once the cause is fixed.
    pub async fn publish(&self, head_state: &HeadState) -> Result<Result<Published, Reason>> {
        let results = match self.check_head(head_state).await? {
            Ok(results) => results,
            Err(reason) => return Ok(Err(reason)),
        };
        let run = &self.header.info.run;
        let workspace = self.workspace();
        if workspace.tree_of(head_state.head)? == workspace.tree_of(self.header.info.branch_point())? {
            return Ok(Err(Reason::ChangesCancelOut));
        }
        let anchor = self.journal.sync().await?;
        let root = self.header.root.clone();
        let branch = format!("remit/{}{}", slug(&self.header.info.goal), run.random_suffix());
        let run_trailer = format!("Remit-Run: {run}");
        let mut trailers = format!("Remit-Journal: {} {}", anchor.seq, anchor.hash);
        // If nothing has landed, the head is an earlier run's commit, which doesn't name this run yet.
        if head_state.landed.is_empty() {
            trailers = format!("{run_trailer}\n{trailers}");
        }
        let commit = workspace.with_trailer(head_state.head, &trailers)?;
        let published =
            workspace.off_thread(move |workspace| workspace.publish(&root, commit, &branch, &run_trailer)).await;
        let (branch, commit) = published.or_problem(
            "the work is done, but its branch can't be made",
            format!("fix the cause, then run `remit resume {run}`"),
        )?;
        Ok(Ok(Published { branch, commit, results }))
    }
}

/// The goal's first words, each followed by a dash.
fn slug(goal: &str) -> String {
    use unicode_normalization::UnicodeNormalization;
    let plain: String =
        goal.lines().next().unwrap_or_default().nfkd().filter(|c| c.is_ascii() && *c != '\'').take(200).collect();
    let mut slug = String::new();
    for word in plain.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()) {
        if slug.len() + word.len() > 40 {
            break;
        }
        slug += &format!("{}-", word.to_ascii_lowercase());
    }
    slug
}
