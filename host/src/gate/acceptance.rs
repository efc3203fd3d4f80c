//! Running the team's checks. A result is remembered by tree and command, so no tree is tested twice.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

use anyhow::{Context, Result};
use tokio::sync::OnceCell;

use crate::checks::{self, Job, Outcome, Purpose, Runner, State};
use crate::journal::{Journal, Record};
use crate::team::{CheckSpec, Team};
use crate::types::{Digest, Globs, ObjectId, Tool, json, lock};
use crate::workspace::Workspace;

pub struct Acceptance {
    pub team: Arc<Team>,
    pub workspace: Arc<Workspace>,
    /// `None` for a team with no commands, which needs no sandbox.
    runner: Option<Runner>,
    /// The run's base, without what no writer may read.
    pub(super) base: ObjectId,
    known: Mutex<HashMap<Digest, Arc<OnceCell<Arc<Outcome>>>>>,
    journal: OnceLock<Journal>,
}

impl Acceptance {
    pub fn new(team: Arc<Team>, workspace: Arc<Workspace>, runner: Option<Runner>, base: ObjectId) -> Result<Self> {
        let mut acceptance = Self { team, workspace, runner, base, known: Mutex::default(), journal: OnceLock::new() };
        acceptance.base = acceptance.shared(base)?;
        Ok(acceptance)
    }

    pub fn runner(&self) -> Result<&Runner> {
        self.runner.as_ref().context("the team has no commands")
    }

    /// From now on results are journaled, starting with those of the base, which came before the journal.
    pub fn keep_in(&self, journal: &Journal) {
        for (name, check) in &self.team.spec.checks {
            let key = key(check, self.base);
            let known = lock(&self.known).get(&key).and_then(|cell| cell.get().cloned());
            known.into_iter().for_each(|outcome| {
                journal.record(Record::Checked { name: name.clone(), key, result: json::value(outcome) })
            });
        }
        self.journal.get_or_init(|| journal.clone());
    }

    /// Takes a result back from the journal.
    pub fn recall(&self, key: Digest, result: serde_json::Value) -> Result<()> {
        lock(&self.known).insert(key, Arc::new(OnceCell::from(Arc::new(serde_json::from_value::<Outcome>(result)?))));
        Ok(())
    }

    pub fn seen_by(&self, tree: ObjectId, role: &str) -> Result<ObjectId> {
        self.workspace.seen_by(tree, role, &self.team.roles.get(role).context("no such role")?.grant.sight)
    }

    /// A commit's tree without what no writer may read: code that they wrote runs on it.
    pub(super) fn shared(&self, commit: ObjectId) -> Result<ObjectId> {
        let tree = self.workspace.tree_of(commit)?;
        let sights: Vec<_> = self.team.holders(Tool::Write).map(|(_, role)| &role.grant.sight).collect();
        if sights.is_empty() || sights.iter().any(|sight| sight.is_total()) {
            return Ok(tree);
        }
        self.workspace.filter(tree, "any writer", |path| sights.iter().any(|sight| sight.covers(path)))
    }

    /// The checks that a change to these paths must pass.
    pub(super) fn concerning(&self, paths: &[String]) -> Vec<&String> {
        let concerned = |check: &CheckSpec| {
            let when = check.when.as_deref().and_then(|when| Globs::forbidding(when).ok());
            when.is_none_or(|when| paths.iter().any(|path| when.matches(path)))
        };
        self.team.spec.checks.iter().filter(|(_, check)| concerned(check)).map(|(name, _)| name).collect()
    }

    pub(super) async fn run(&self, name: &str, tree: ObjectId) -> Result<Arc<Outcome>> {
        let check = self.team.spec.checks.get(name).context("no such check")?;
        let key = key(check, tree);
        let cell = lock(&self.known).entry(key).or_default().clone();
        let outcome = cell.get_or_try_init(|| async {
            let outcome = self.run_with_retries(check, tree).await?;
            self.journal.get().into_iter().for_each(|journal| {
                journal.record(Record::Checked { name: name.to_owned(), key, result: json::value(&outcome) })
            });
            anyhow::Ok(Arc::new(outcome))
        });
        outcome.await.cloned()
    }

    /// A test that fails and then passes on the same tree counts as passed, and is named as flaky.
    async fn run_with_retries(&self, check: &CheckSpec, tree: ObjectId) -> Result<Outcome> {
        let job = || Job {
            tree,
            line: check.command.as_deref().unwrap_or_default(),
            args: &[],
            cwd: check.cwd.as_deref(),
            report: check.report.as_deref(),
            timeout: checks::timeout(check.timeout),
            purpose: if tree == self.base { Purpose::Base } else { Purpose::Acceptance },
        };
        let mut outcome = self.runner()?.run(job()).await?;
        for _ in 0..check.retries.unwrap_or(1) {
            let failed: Vec<_> = outcome.with_state(|state| state == State::Failed).cloned().collect();
            if failed.is_empty() || outcome.timed_out {
                break;
            }
            let again = self.runner()?.run(job()).await?;
            for name in failed.into_iter().filter(|name| again.tests.get(name) == Some(&State::Passed)) {
                outcome.tests.insert(name.clone(), State::Passed);
                outcome.flaky.push(name);
            }
        }
        Ok(outcome)
    }
}

fn key(check: &CheckSpec, tree: ObjectId) -> Digest {
    Digest::of(json::value((tree, &check.command, &check.cwd, &check.report)).to_string())
}
