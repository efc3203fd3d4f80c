//! The end of a ticket: every test passes on the head, and the branch is published.

use std::collections::BTreeMap;

use anyhow::Result;
use remit_core::checks::{EXIT, TestState};
use remit_core::ledger::{FinalResults, HeadState, Published};
use remit_core::types::{Hint, Reason, text};

use super::baseline::names;
use super::{CheckVerdict, Gate};

impl Gate {
    /// What the checks say of the head, or why it doesn't meet the goal.
    pub async fn examine(&self, head_state: &HeadState) -> Result<Result<FinalResults, Reason>> {
        let checker = &self.checker;
        if checker.team.spec.checks.is_empty() {
            return Ok(Err(Reason::NoChecks));
        }
        let head = checker.shared(head_state.head)?;
        let (mut found, mut unmet) = (FinalResults::default(), Vec::from_iter(&self.header.must_pass));
        let mut all = Vec::new();
        for name in checker.team.checks.keys() {
            let compared = self.compare(name, checker.base, head).await?;
            let red: Vec<_> =
                compared.after.with_state(TestState::is_red).filter(|test| !compared.excused.contains(*test)).collect();
            if !red.is_empty() {
                return Ok(Err(Reason::StillFailing { check: name.clone(), tests: text::strings(red) }));
            }
            found.flaky.extend(compared.before.flaky.iter().chain(&compared.after.flaky).cloned());
            let judged = CheckVerdict::new(name, head.tree, compared, false);
            if !judged.regressions.is_empty() {
                return Ok(Err(Reason::WorseThanBase { check: name.clone(), regressions: judged.regressions }));
            }
            let passing: Vec<_> = judged.outcome.with_state(|state| state == TestState::Passed).collect();
            unmet.retain(|wanted| !passing.iter().any(|test| names(wanted, test)));
            found.passing += passing.iter().filter(|test| **test != EXIT).count();
            let named = |test: &String| if test == EXIT { format!("the check `{name}`") } else { test.clone() };
            found.turned_green.extend(judged.turned_green.iter().map(named));
            found.added.extend(judged.added.iter().cloned());
            found.excused.extend(judged.outcome.with_state(TestState::is_red).map(named));
            all.push(judged);
        }
        found.tested = Some(self.tested(&all, &self.changed_files(head.tree)?, head_state.assumptions())?);
        let earlier = head_state.landed.iter().flat_map(|landed| &landed.checks).flat_map(BTreeMap::values);
        found.flaky.extend(earlier.flat_map(|check| check.flaky.clone()));
        found.flaky.sort();
        found.flaky.dedup();
        Ok(if unmet.is_empty() { Ok(found) } else { Err(Reason::MustPassFails { tests: text::strings(unmet) }) })
    }

    /// An error leaves the run open, so that `resume` can publish it once the cause is mended.
    pub async fn publish(&self, head_state: &HeadState) -> Result<Result<Published, Reason>> {
        let found = match self.examine(head_state).await? {
            Ok(found) => found,
            Err(reason) => return Ok(Err(reason)),
        };
        let (run, workspace) = (&self.header.info.run, self.workspace());
        if workspace.tree_of(head_state.head)? == workspace.tree_of(self.header.info.fork())? {
            return Ok(Err(Reason::ChangesCancelOut));
        }
        let anchor = self.journal.sync().await?;
        let (root, branch, mark) = (
            self.header.root.clone(),
            format!("remit/{}{}", slug(&self.header.info.goal), run.salt()),
            format!("Remit-Run: {run}"),
        );
        // With nothing landed, the head is an earlier run's commit.
        let own = if head_state.landed.is_empty() { format!("{mark}\n") } else { String::new() };
        let commit =
            workspace.with_trailer(head_state.head, &format!("{own}Remit-Journal: {} {}", anchor.seq, anchor.hash))?;
        let published = workspace.off_thread(move |workspace| workspace.publish(&root, commit, &branch, &mark)).await;
        let (branch, commit) = published.or_problem(
            "the work is done, but its branch can't be made",
            format!("mend that, then `remit resume {run}`"),
        )?;
        Ok(Ok(Published { branch, commit, results: found }))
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
