//! Runs the team's checks. Results are cached by tree, command and environment.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};

use anyhow::{Context, Result};
use remit_core::checks::{CommandResult, Installation, Tallies, TestState};
use remit_core::env::HostEnv;
use remit_core::journal::Record;
use remit_core::team::{Check, PathFilter, Rules, Team};
use remit_core::types::{Digest, Globs, ObjectId, Refusal, json, lock};
use remit_exec::checks::{CommandJob, Keep, Project, Runner, View, Written, check_agents};
use remit_store::blocking;
use remit_store::journal::Journal;
use remit_store::workspace::{Mode, Workspace};
use tokio::sync::OnceCell;

use super::locks::LockRuns;
use super::startup;

/// A tree with only the files that a role may read. A check of the role's work runs on this, so it can't reveal other
/// files.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Target {
    pub tree: ObjectId,
    pub view: View,
    /// The tree whose `[setup]` inputs make its environment. `None` means the base's.
    pub installed_from: Option<ObjectId>,
}

/// A check, and the tree to run it on.
#[derive(Clone, Copy)]
pub(super) struct CheckRun<'a> {
    pub name: &'a str,
    pub check: &'a Check,
    pub target: Target,
}

/// Tells apart the things that are cached for one check on one tree.
#[derive(Clone, Copy)]
pub(super) enum CacheEntry {
    FirstRun,
    SecondRun,
    Tallies,
    /// A run that shows how new tests fare without the rest of their change. It has less time than the others.
    WithoutFix,
}

impl CacheEntry {
    /// These are hashed into keys that journals store, so they must not change.
    fn key_part(self) -> &'static str {
        match self {
            Self::FirstRun => "first",
            Self::SecondRun => "second",
            Self::Tallies => "tallies",
            Self::WithoutFix => "without-fix",
        }
    }
}

/// The check results in a journal, which a resumed run reuses.
#[derive(Default)]
pub struct RecordedResults {
    results: HashMap<Digest, CommandResult>,
    pub(super) tallies: HashMap<Digest, Tallies>,
}

impl RecordedResults {
    /// Keeps the record if it is a check's result, and ignores any other.
    pub fn add(&mut self, record: Record) {
        match record {
            Record::Checked { key, result, .. } => {
                self.results.insert(key, *result);
            }
            Record::Repeated { key, tallies, .. } => {
                self.tallies.insert(key, tallies);
            }
            _ => {}
        }
    }
}

/// Runs a team's checks and commands in the sandbox, and caches the checks' results.
pub struct Checker {
    pub team: Arc<Team>,
    pub workspace: Arc<Workspace>,
    /// `None` for a team with no commands, which needs no sandbox.
    pub runner: Option<Runner>,
    /// The complete tree of the run's base.
    pub(super) whole_base: ObjectId,
    /// The base, with only the files that some writing role may read.
    pub base: Target,
    results: Mutex<HashMap<Digest, Arc<OnceCell<Arc<CommandResult>>>>>,
    pub(super) tallies: Mutex<HashMap<Digest, Arc<tokio::sync::Mutex<Tallies>>>>,
    /// The results that were journaled before the run was resumed.
    pub(super) restored: Mutex<RecordedResults>,
    /// The digest of the sandbox's environment when this process first used it.
    environment: OnceCell<Digest>,
    journal: OnceLock<Journal>,
    pub(super) env: HostEnv,
    pub(super) lock_runs: LockRuns,
}

/// Identifies a set of read permissions.
fn view_key<'a>(filters: impl IntoIterator<Item = &'a PathFilter>) -> Digest {
    // Journals store results under this, so a filter that no policy narrows must keep its form.
    let patterns = |readable: &'a PathFilter| {
        let paths = readable.allowed_patterns().into_iter().map(<[String]>::to_vec);
        (paths.reduce(|all, more| [all, vec!["&".to_owned()], more].concat()), readable.denied_patterns())
    };
    Digest::of(json::value(filters.into_iter().map(patterns).collect::<BTreeSet<_>>()).to_string())
}

fn writer_filters(team: &Team) -> Vec<&PathFilter> {
    team.writers().into_iter().map(|(_, role)| &role.grant.readable).collect()
}

/// Removes the files that no writing role may read, because code from those roles runs on the tree.
fn shared_tree(team: &Team, workspace: &Workspace, tree: ObjectId) -> Result<ObjectId> {
    let filters = writer_filters(team);
    if filters.is_empty() || filters.iter().any(|readable| readable.allows_all()) {
        return Ok(tree);
    }
    workspace.filter(tree, "any writer", |path| filters.iter().any(|readable| readable.allows(path)))
}

/// Reads a blob as text. One that is over the size limit counts as empty, but any other failure is an error.
pub(super) fn blob_text(workspace: &Workspace, object: ObjectId) -> Result<String> {
    match workspace.blob(object) {
        Ok(bytes) => Ok(String::from_utf8_lossy(&bytes).into_owned()),
        Err(error) if matches!(error.downcast_ref(), Some(Refusal::FileTooLargeToRead { .. })) => Ok(String::new()),
        Err(error) => Err(error),
    }
}

impl CheckRun<'_> {
    pub fn job(&self) -> CommandJob<'_> {
        let Target { tree, view, installed_from } = self.target;
        let check = self.check;
        CommandJob {
            tree,
            view,
            installed_from,
            line: &check.command,
            args: &[],
            cwd: check.cwd.as_deref(),
            report: check.report.as_deref(),
            timeout: check.timeout,
            role: None,
        }
    }

    /// The same check on the base.
    fn job_on_base(&self) -> CommandJob<'_> {
        CommandJob { tree: self.target.view.base, installed_from: None, ..self.job() }
    }
}

impl Checker {
    /// Makes a checker without a runner. The caller sets `runner` if the team has commands.
    pub fn new(team: Arc<Team>, workspace: Arc<Workspace>, base: ObjectId, env: HostEnv) -> Result<Self> {
        let whole_base = workspace.tree_of(base)?;
        let tree = shared_tree(&team, &workspace, whole_base)?;
        Ok(Self {
            base: Target {
                tree,
                view: View { base: tree, key: view_key(writer_filters(&team)) },
                installed_from: None,
            },
            runner: None,
            results: Mutex::default(),
            tallies: Mutex::default(),
            restored: Mutex::default(),
            environment: OnceCell::new(),
            journal: OnceLock::new(),
            lock_runs: LockRuns::default(),
            env,
            team,
            workspace,
            whole_base,
        })
    }

    pub fn runner(&self) -> Result<&Runner> {
        self.runner.as_ref().context("the team has no commands")
    }

    /// Fails unless each outside agent that a role holds can be started here. `root` is the user's checkout.
    pub fn check_agents(&self, root: &Path) -> Result<()> {
        self.runner.as_ref().map_or(Ok(()), |runner| blocking(|| check_agents(&self.team, &runner.sandbox, root)))
    }

    /// Records all later results in this journal.
    pub fn set_journal(&self, journal: &Journal) {
        self.journal.get_or_init(|| journal.clone());
    }

    /// Reuses the results from the journal of a resumed run.
    pub fn restore_results(&self, results: RecordedResults) {
        *lock(&self.restored) = results;
    }

    pub(super) fn record(&self, record: Record) {
        if let Some(journal) = self.journal.get() {
            journal.record(record);
        }
    }

    pub fn record_setup(&self, installation: Installation) {
        self.record(Record::Setup(installation));
    }

    fn record_outcome(&self, check_run: CheckRun, entry: CacheEntry, key: Digest, outcome: &CommandResult) {
        self.record(Record::Checked {
            name: check_run.name.to_owned(),
            key,
            tree: Some(check_run.target.tree),
            without_fix: matches!(entry, CacheEntry::WithoutFix),
            result: Box::new(outcome.clone()),
        });
    }

    /// The part of a tree that a role may read.
    pub fn seen_by(&self, tree: ObjectId, role: &str) -> Result<Target> {
        if remit_core::team::is_added_for_review(role) {
            return Ok(Target { tree: self.shared_part(tree)?, installed_from: None, ..self.base });
        }
        let spec = self.team.roles.get(role).with_context(|| format!("the team has no role `{role}`"))?;
        let readable = &spec.grant.readable;
        let view = View { base: self.workspace.seen_by(self.whole_base, role, readable)?, key: view_key([readable]) };
        Ok(Target { tree: self.workspace.seen_by(tree, role, readable)?, view, installed_from: None })
    }

    /// The part of a tree that some writing role may read. Environments are made from this part.
    pub fn shared_part(&self, tree: ObjectId) -> Result<ObjectId> {
        shared_tree(&self.team, &self.workspace, tree)
    }

    /// The run's head, as the checks see it before it is published.
    pub(super) fn head_target(&self, head: ObjectId) -> Result<Target> {
        let tree = self.workspace.tree_of(head)?;
        Ok(Target { tree: self.shared_part(tree)?, installed_from: self.environment_of_head(tree)?, ..self.base })
    }

    /// Answers a question about the base's files, such as how to install its dependencies.
    pub(super) fn inspect_project<T>(&self, inspect: impl FnOnce(&Project) -> T) -> Result<T> {
        // `Project::read` can't return an error, so the first one is kept here and returned afterwards.
        let read_error = RefCell::new(None);
        let read = |path: &str| {
            self.read_base_file(path).unwrap_or_else(|error| {
                read_error.borrow_mut().get_or_insert(error);
                String::new()
            })
        };
        let paths = self.workspace.files(self.base.tree)?.iter().map(|file| file.path.clone()).collect();
        let answer = inspect(&Project { env: &self.env, paths, read: Box::new(read) });
        read_error.into_inner().map_or(Ok(answer), Err)
    }

    /// Returns an empty string if the base has no file at this path.
    fn read_base_file(&self, path: &str) -> Result<String> {
        match self.workspace.entry(self.base.tree, path)? {
            Some(file) if !matches!(file.mode, Mode::Folder | Mode::Submodule) => {
                blob_text(&self.workspace, file.object)
            }
            _ => Ok(String::new()),
        }
    }

    /// The checks that a change to these paths must pass.
    pub(super) fn checks_for_paths(&self, paths: &[String]) -> Vec<&String> {
        let applies =
            |check: &Check| check.when.as_ref().is_none_or(|when| paths.iter().any(|path| when.matches(path)));
        self.team.checks.iter().filter(|(_, check)| applies(check)).map(|(name, _)| name).collect()
    }

    pub(super) fn check_run<'a>(&'a self, name: &'a str, target: Target) -> Result<CheckRun<'a>> {
        let check = self.team.checks.get(name).with_context(|| format!("the team has no check `{name}`"))?;
        Ok(CheckRun { name, check, target })
    }

    /// Makes the environment if this is its first use, and gives its digest.
    pub async fn environment(&self) -> Result<Digest> {
        let make = async {
            let environment = self.runner()?.environment(&|installation| self.record_setup(installation)).await?;
            anyhow::Ok(blocking(|| environment.digest()))
        };
        self.environment.get_or_try_init(|| make).await.copied()
    }

    /// Makes the environment for a tree's inputs, if this is its first use, so that what `[setup]` did is journaled.
    pub async fn make_environment(&self, installed_from: Option<ObjectId>) -> Result<()> {
        self.environment().await?;
        self.runner()?.make_environment(installed_from, &|installation| self.record_setup(installation)).await
    }

    /// The key under which an entry is cached and journaled.
    pub(super) async fn key(&self, check_run: CheckRun<'_>, entry: CacheEntry) -> Result<Digest> {
        let Check { command, cwd, report, .. } = check_run.check;
        let parts = (check_run.target.tree, command, cwd, report, self.environment().await?, entry.key_part());
        let inputs = check_run.target.installed_from.map(|tree| self.runner()?.inputs_of(tree)).transpose()?;
        Ok(Digest::of(json::value(parts).to_string() + &inputs.map(|inputs| inputs.to_string()).unwrap_or_default()))
    }

    /// Returns the result of the check's first run on its tree, and runs the check if there is none yet.
    pub(super) async fn run(&self, check_run: CheckRun<'_>) -> Result<Arc<CommandResult>> {
        Box::pin(self.run_cached(check_run, CacheEntry::FirstRun)).await
    }

    /// Like [`Self::run`], for a second full run to compare with the first.
    pub(super) async fn run_again(&self, check_run: CheckRun<'_>) -> Result<Arc<CommandResult>> {
        Box::pin(self.run_cached(check_run, CacheEntry::SecondRun)).await
    }

    pub(super) async fn run_cached(&self, check_run: CheckRun<'_>, entry: CacheEntry) -> Result<Arc<CommandResult>> {
        let key = self.key(check_run, entry).await?;
        let cell = lock(&self.results).entry(key).or_default().clone();
        cell.get_or_try_init(|| self.restore_or_run(check_run, entry, key)).await.cloned()
    }

    async fn restore_or_run(
        &self,
        check_run: CheckRun<'_>,
        entry: CacheEntry,
        key: Digest,
    ) -> Result<Arc<CommandResult>> {
        // A check that was killed, or a test that couldn't load, may be due to a problem with the machine that was
        // fixed before the run was resumed, so such a result isn't reused. The exception is a base that hangs, which
        // is too slow to wait for twice.
        let is_reusable = |outcome: &CommandResult| {
            (outcome.hung && check_run.target == self.base)
                || outcome.with_state(|state| state == TestState::Broken).next().is_none()
        };
        let recorded = lock(&self.restored).results.remove(&key);
        if let Some(outcome) = recorded.filter(is_reusable) {
            return Ok(Arc::new(outcome));
        }
        let mut outcome = self.run_uncached(check_run).await?;
        if self.team.rules == Rules::V1 {
            self.retry(check_run, &mut outcome).await?;
        }
        tracing::info!(
            check = check_run.name,
            tree = %check_run.target.tree,
            exit_code = outcome.exit_code,
            millis = outcome.millis,
            "ran a check"
        );
        self.record_outcome(check_run, entry, key, &outcome);
        Ok(Arc::new(outcome))
    }

    /// Replaces the cached result of the check's first run on this tree.
    pub(super) async fn replace_first_run(&self, check_run: CheckRun<'_>, outcome: CommandResult) -> Result<()> {
        let key = self.key(check_run, CacheEntry::FirstRun).await?;
        self.record_outcome(check_run, CacheEntry::FirstRun, key, &outcome);
        lock(&self.results).insert(key, Arc::new(OnceCell::from(Arc::new(outcome))));
        Ok(())
    }

    /// Runs the check, bypassing the cache. A check that can't run, or whose report can't be read, has neither passed
    /// nor failed, so that is an error.
    pub(super) async fn run_uncached(&self, check_run: CheckRun<'_>) -> Result<CommandResult> {
        self.make_environment(check_run.target.installed_from).await?;
        let mut outcome = self.runner()?.run(check_run.job()).await?;
        if let Some(problem) = outcome.unreadable.take() {
            if !self.change_ended_it_early(check_run, &outcome).await? {
                let context = format!("the check `{}` left no usable report", check_run.name);
                return Err(anyhow::Error::from(problem).context(context));
            }
            outcome.text.push_str(&format!("\n[remit could not read the results: {problem}]\n"));
        }
        self.ensure_base_can_start(check_run, &outcome).await?;
        Ok(outcome)
    }

    /// Whether the change is why the report is unusable: the check failed here, and on the base it still writes a
    /// usable report.
    async fn change_ended_it_early(&self, check_run: CheckRun<'_>, outcome: &CommandResult) -> Result<bool> {
        let Target { tree, view, .. } = check_run.target;
        if tree == view.base || outcome.exit_code == Some(0) {
            return Ok(false);
        }
        Ok(self.runner()?.run(check_run.job_on_base()).await?.unreadable.is_none())
    }

    /// Fails if the check couldn't start and can't start on the base either, which shows that the change is not the
    /// cause.
    async fn ensure_base_can_start(&self, check_run: CheckRun<'_>, outcome: &CommandResult) -> Result<()> {
        let Target { tree, view, .. } = check_run.target;
        if tree == view.base {
            return startup::ensure_started(self, check_run.check, outcome);
        }
        if startup::lacks_program_or_package(outcome) {
            let on_base = self.runner()?.run(check_run.job_on_base()).await?;
            startup::ensure_started(self, check_run.check, &on_base)?;
        }
        Ok(())
    }

    /// Reruns failed tests under version 1 of the rules, where a test that fails and then passes on the same tree
    /// counts as passed.
    async fn retry(&self, check_run: CheckRun<'_>, outcome: &mut CommandResult) -> Result<()> {
        for _ in 0..check_run.check.retries {
            let failed: Vec<_> = outcome.with_state(|state| state == TestState::Failed).cloned().collect();
            if failed.is_empty() || outcome.timed_out() {
                break;
            }
            let again = self.run_uncached(check_run).await?;
            for name in failed.into_iter().filter(|name| again.tests.get(name) == Some(&TestState::Passed)) {
                outcome.tests.insert(name.clone(), TestState::Passed);
                outcome.flaky.push(name);
            }
        }
        Ok(())
    }

    /// What to keep of a command's writes, if its `keeps` has these paths.
    pub fn keep(&self, paths: &Globs) -> Keep {
        Keep { paths: paths.clone(), ignore_rules: self.whole_base }
    }

    /// Runs a command for a role.
    ///
    /// If the command is the same as a check, it is not run on a base where that check is known to hang, and a failure
    /// to start is handled as it is for the check.
    pub async fn run_for_role(&self, job: CommandJob<'_>, keep: Option<Keep>) -> Result<(Arc<CommandResult>, Written)> {
        self.make_environment(job.installed_from).await?;
        let is_same =
            |check: &Check| job.args.is_empty() && check.command == job.line && check.cwd.as_deref() == job.cwd;
        let target = Target { tree: job.tree, view: job.view, installed_from: job.installed_from };
        let check_run = self.team.checks.iter().find(|(_, check)| is_same(check)).map(|(name, check)| CheckRun {
            name,
            check,
            target,
        });
        if let Some(check_run) = check_run.filter(|_| job.tree == self.base.tree) {
            let key = self.key(check_run, CacheEntry::FirstRun).await?;
            let cached = lock(&self.results).get(&key).and_then(|cell| cell.get().cloned());
            if let Some(hung) = cached.filter(|outcome| outcome.hung) {
                return Ok((hung, Written::default()));
            }
        }
        let (mut outcome, written) = self.runner()?.run_and_keep(job, keep).await?;
        if let Some(check_run) = check_run.filter(|_| startup::lacks_program_or_package(&outcome)) {
            self.ensure_base_can_start(check_run, &outcome).await?;
        }
        if let Some(problem) = outcome.unreadable.take() {
            outcome.text.push_str(&format!("\n[remit could not read the results: {problem}]\n"));
        }
        Ok((Arc::new(outcome), written))
    }
}
