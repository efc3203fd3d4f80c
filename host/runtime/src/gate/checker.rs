//! Running the team's checks. A result is remembered by its tree, its command and the environment.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, OnceLock};

use anyhow::{Context, Result};
use remit_core::checks::{CommandResult, Installation, Tallies, TestState};
use remit_core::env::HostEnv;
use remit_core::journal::Record;
use remit_core::team::{Check, PathFilter, Rules, Team};
use remit_core::types::{Digest, ObjectId, Tool, json, lock};
use remit_exec::checks::{CommandJob, Project, Runner, View};
use remit_store::blocking;
use remit_store::journal::Journal;
use remit_store::workspace::Workspace;
use tokio::sync::OnceCell;

use super::startup;

/// A tree as someone may read it, which is all that a check of their work gets.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Target {
    pub tree: ObjectId,
    pub view: View,
}

/// A check, on a tree.
#[derive(Clone, Copy)]
pub(super) struct CheckRun<'a> {
    pub name: &'a str,
    pub check: &'a Check,
    pub target: Target,
}

/// The results that a journal holds, which a resumed run need not get again.
#[derive(Default)]
pub struct RecordedResults {
    results: HashMap<Digest, CommandResult>,
    pub(super) tallies: HashMap<Digest, Tallies>,
}

impl RecordedResults {
    /// Keeps the record if it is a result.
    pub fn take(&mut self, record: Record) {
        match record {
            Record::Checked { key, result, .. } => _ = self.results.insert(key, *result),
            Record::Repeated { key, tallies, .. } => _ = self.tallies.insert(key, tallies),
            _ => {}
        }
    }
}

pub struct Checker {
    pub team: Arc<Team>,
    pub workspace: Arc<Workspace>,
    /// `None` for a team with no commands, which needs no sandbox.
    pub runner: Option<Runner>,
    /// All of the tree of the run's base.
    whole_base: ObjectId,
    /// The same, without what no writer may read.
    pub base: Target,
    known: Mutex<HashMap<Digest, Arc<OnceCell<Arc<CommandResult>>>>>,
    pub(super) tallies: Mutex<HashMap<Digest, Arc<tokio::sync::Mutex<Tallies>>>>,
    /// What the journal holds from before a stop.
    pub(super) recalled: Mutex<RecordedResults>,
    /// As it was when this process first used it.
    environment: OnceCell<Digest>,
    journal: OnceLock<Journal>,
    env: HostEnv,
}

fn view_key<'a>(filters: impl IntoIterator<Item = &'a PathFilter>) -> Digest {
    let patterns =
        |readable: &'a PathFilter| (readable.paths.as_ref().map(|paths| paths.patterns()), readable.deny.patterns());
    Digest::of(json::value(filters.into_iter().map(patterns).collect::<BTreeSet<_>>()).to_string())
}

fn writers(team: &Team) -> Vec<&PathFilter> {
    team.holders(Tool::Write).map(|(_, role)| &role.grant.readable).collect()
}

/// A tree without what no writer may read: code that they wrote runs on it.
fn shared_tree(team: &Team, workspace: &Workspace, tree: ObjectId) -> Result<ObjectId> {
    let filters = writers(team);
    if filters.is_empty() || filters.iter().any(|readable| readable.allows_all()) {
        return Ok(tree);
    }
    workspace.filter(tree, "any writer", |path| filters.iter().any(|readable| readable.allows(path)))
}

impl CheckRun<'_> {
    pub fn job(&self) -> CommandJob<'_> {
        let (Target { tree, view }, check) = (self.target, self.check);
        let (cwd, report) = (check.cwd.as_deref(), check.report.as_deref());
        CommandJob { tree, view, line: &check.command, args: &[], cwd, report, timeout: check.timeout, role: None }
    }
}

impl Checker {
    /// With no runner yet.
    pub fn new(team: Arc<Team>, workspace: Arc<Workspace>, base: ObjectId, env: HostEnv) -> Result<Self> {
        let whole_base = workspace.tree_of(base)?;
        let tree = shared_tree(&team, &workspace, whole_base)?;
        Ok(Self {
            base: Target { tree, view: View { base: tree, key: view_key(writers(&team)) } },
            runner: None,
            known: Mutex::default(),
            tallies: Mutex::default(),
            recalled: Mutex::default(),
            environment: OnceCell::new(),
            journal: OnceLock::new(),
            env,
            team,
            workspace,
            whole_base,
        })
    }

    pub fn runner(&self) -> Result<&Runner> {
        self.runner.as_ref().context("the team has no commands")
    }

    /// From now on results are journaled.
    pub fn keep_in(&self, journal: &Journal) {
        self.journal.get_or_init(|| journal.clone());
    }

    /// Takes results back from the journal.
    pub fn recall(&self, results: RecordedResults) {
        *lock(&self.recalled) = results;
    }

    pub(super) fn record(&self, record: Record) {
        if let Some(journal) = self.journal.get() {
            journal.record(record);
        }
    }

    fn record_outcome(&self, check_run: CheckRun, key: Digest, outcome: &CommandResult) {
        self.record(Record::Checked { name: check_run.name.to_owned(), key, result: Box::new(outcome.clone()) });
    }

    pub fn seen_by(&self, tree: ObjectId, role: &str) -> Result<Target> {
        let readable = &self.team.roles.get(role).context("no such role")?.grant.readable;
        let view = View { base: self.workspace.seen_by(self.whole_base, role, readable)?, key: view_key([readable]) };
        Ok(Target { tree: self.workspace.seen_by(tree, role, readable)?, view })
    }

    pub(super) fn shared(&self, commit: ObjectId) -> Result<Target> {
        Ok(Target { tree: shared_tree(&self.team, &self.workspace, self.workspace.tree_of(commit)?)?, ..self.base })
    }

    /// The base's files, for telling what it needs.
    pub fn project(&self) -> Result<Project<'_>> {
        let read = |path: &str| {
            let file = self.workspace.entry(self.base.tree, path).ok().flatten();
            String::from_utf8_lossy(&file.and_then(|file| self.workspace.blob(file.object).ok()).unwrap_or_default())
                .into_owned()
        };
        let paths = self.workspace.files(self.base.tree)?.iter().map(|file| file.path.clone()).collect();
        Ok(Project { env: &self.env, paths, read: Box::new(read) })
    }

    /// The checks that a change to these paths must pass.
    pub(super) fn concerning(&self, paths: &[String]) -> Vec<&String> {
        let concerned =
            |check: &Check| check.when.as_ref().is_none_or(|when| paths.iter().any(|path| when.matches(path)));
        self.team.checks.iter().filter(|(_, check)| concerned(check)).map(|(name, _)| name).collect()
    }

    pub(super) fn check_run<'a>(&'a self, name: &'a str, target: Target) -> Result<CheckRun<'a>> {
        Ok(CheckRun { name, check: self.team.checks.get(name).context("no such check")?, target })
    }

    /// Makes the environment if this is its first use, and gives its digest.
    pub async fn environment(&self) -> Result<Digest> {
        let record = |installation: Installation| self.record(Record::Setup(installation));
        let make = async {
            let environment = self.runner()?.environment(record).await?;
            anyhow::Ok(blocking(|| environment.digest()))
        };
        self.environment.get_or_try_init(|| make).await.copied()
    }

    /// `what` tells apart the things that are remembered of one trial.
    pub(super) async fn key(&self, check_run: CheckRun<'_>, what: &str) -> Result<Digest> {
        let Check { command, cwd, report, .. } = check_run.check;
        let parts = (check_run.target.tree, command, cwd, report, self.environment().await?, what);
        Ok(Digest::of(json::value(parts).to_string()))
    }

    pub(super) async fn run(&self, check_run: CheckRun<'_>) -> Result<Arc<CommandResult>> {
        Box::pin(self.remembered(check_run, "first")).await
    }

    /// Another whole run, to set beside the first.
    pub(super) async fn run_again(&self, check_run: CheckRun<'_>) -> Result<Arc<CommandResult>> {
        Box::pin(self.remembered(check_run, "second")).await
    }

    async fn remembered(&self, check_run: CheckRun<'_>, which: &str) -> Result<Arc<CommandResult>> {
        let key = self.key(check_run, which).await?;
        let cell = lock(&self.known).entry(key).or_default().clone();
        let outcome = cell.get_or_try_init(|| async {
            // A kill, or a test that can't load, may have been the machine's doing, which a stop gives the time to
            // put right. A base that hangs is waited for only once.
            let stands = |outcome: &CommandResult| {
                (outcome.hung && check_run.target == self.base)
                    || outcome.with_state(|state| state == TestState::Broken).next().is_none()
            };
            let recorded = lock(&self.recalled).results.remove(&key);
            if let Some(outcome) = recorded.filter(stands) {
                return Ok(Arc::new(outcome));
            }
            let mut outcome = self.run_now(check_run).await?;
            if self.team.rules == Rules::V1 {
                self.retry(check_run, &mut outcome).await?;
            }
            tracing::info!(check = check_run.name, tree = %check_run.target.tree, exit_code = outcome.exit_code, millis = outcome.millis, "ran a check");
self.record_outcome(check_run, key, &outcome); anyhow::Ok(Arc::new(outcome))
        });
        outcome.await.cloned()
    }

    /// From now on this stands as the trial's first run.
    pub(super) async fn replace(&self, check_run: CheckRun<'_>, outcome: CommandResult) -> Result<()> {
        let key = self.key(check_run, "first").await?;
        self.record_outcome(check_run, key, &outcome);
        lock(&self.known).insert(key, Arc::new(OnceCell::from(Arc::new(outcome))));
        Ok(())
    }

    /// A check that can't run, or whose report can't be read, has neither passed nor failed: that is an error.
    pub(super) async fn run_now(&self, check_run: CheckRun<'_>) -> Result<CommandResult> {
        let mut outcome = self.runner()?.run(check_run.job()).await?;
        if let Some(problem) = outcome.unreadable.take() {
            if !self.change_ended_it_early(check_run, &outcome).await? {
                let context = format!("the check `{}` left no usable report", check_run.name);
                return Err(anyhow::Error::from(problem).context(context));
            }
            outcome.text.push_str(&format!("\n[remit could not read the results: {problem}]\n"));
        }
        self.blame_the_machine(check_run, &outcome).await?;
        Ok(outcome)
    }

    /// Whether a check failed before its report was whole, while on the base it still leaves one.
    async fn change_ended_it_early(&self, check_run: CheckRun<'_>, outcome: &CommandResult) -> Result<bool> {
        let Target { tree, view } = check_run.target;
        if tree == view.base || outcome.exit_code == Some(0) {
            return Ok(false);
        }
        Ok(self.runner()?.run(CommandJob { tree: view.base, ..check_run.job() }).await?.unreadable.is_none())
    }

    /// Fails if a check that could not start can't start on the base either, so that no change is the cause.
    async fn blame_the_machine(&self, check_run: CheckRun<'_>, outcome: &CommandResult) -> Result<()> {
        let Target { tree, view } = check_run.target;
        if tree == view.base {
            return startup::check_it_started(self, check_run.check, outcome);
        }
        if startup::lacks_something(outcome) {
            let on_base = self.runner()?.run(CommandJob { tree: view.base, ..check_run.job() }).await?;
            startup::check_it_started(self, check_run.check, &on_base)?;
        }
        Ok(())
    }

    /// Under the first rules, a test that fails and then passes on the same tree has passed.
    async fn retry(&self, check_run: CheckRun<'_>, outcome: &mut CommandResult) -> Result<()> {
        for _ in 0..check_run.check.retries {
            let failed: Vec<_> = outcome.with_state(|state| state == TestState::Failed).cloned().collect();
            if failed.is_empty() || outcome.timed_out() {
                break;
            }
            let again = self.run_now(check_run).await?;
            for name in failed.into_iter().filter(|name| again.tests.get(name) == Some(&TestState::Passed)) {
                outcome.tests.insert(name.clone(), TestState::Passed);
                outcome.flaky.push(name);
            }
        }
        Ok(())
    }

    /// Runs a role's command. One that is the same as a check knows what the check knows.
    pub async fn run_for_role(&self, job: CommandJob<'_>) -> Result<Arc<CommandResult>> {
        self.environment().await?;
        let is_same =
            |check: &Check| job.args.is_empty() && check.command == job.line && check.cwd.as_deref() == job.cwd;
        let target = Target { tree: job.tree, view: job.view };
        let check_run = self.team.checks.iter().find(|(_, check)| is_same(check)).map(|(name, check)| CheckRun {
            name,
            check,
            target,
        });
        if let Some(check_run) = check_run.filter(|_| job.tree == self.base.tree) {
            let key = self.key(check_run, "first").await?;
            let known = lock(&self.known).get(&key).and_then(|cell| cell.get().cloned());
            if let Some(hung) = known.filter(|outcome| outcome.hung) {
                return Ok(hung);
            }
        }
        let mut outcome = self.runner()?.run(job).await?;
        if let Some(check_run) = check_run.filter(|_| startup::lacks_something(&outcome)) {
            self.blame_the_machine(check_run, &outcome).await?;
        }
        outcome.text.extend(
            outcome.unreadable.take().map(|problem| format!("\n[remit could not read the results: {problem}]\n")),
        );
        Ok(Arc::new(outcome))
    }
}
