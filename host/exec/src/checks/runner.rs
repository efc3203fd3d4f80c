//! Runs the team's commands for one run. Each runs in the sandbox, on a copy.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use remit_core::checks::{CommandResult, EXIT, Limit, TestState, Tests};
use remit_core::env::HostEnv;
use remit_core::team::{DeploySpec, Team};
use remit_core::types::{Millis, ObjectId, Problem, lock, text};
use remit_store::blocking;
use remit_store::workspace::Workspace;
use tokio::sync::Semaphore;

use super::caches::{Builds, CacheStore};
use super::copy::Scrub;
use super::environments::Environments;
use super::hooks::{self, Rerun};
use super::opened::Watch;
use super::reports::{self, Artifacts, Results, files};
use super::work_dir::{History, WorkDir};
use super::written::{self, Keep, Written};
use super::{CommandJob, runners, shell};
use crate::sandbox::{Environment, Launch, ProcessResult, Sandbox, SandboxConfig, Variables};

/// How much of a command's output is kept. Longer output loses its middle.
const KEPT_BYTES: usize = 256 << 10;

/// The settings for a [`Runner`].
pub struct RunnerConfig {
    /// The user's checkout.
    pub root: PathBuf,
    /// The host's own folders, which commands must not read.
    pub hidden: Vec<PathBuf>,
    pub store: CacheStore,
    /// The base's tree, without what no writer may read.
    pub base: ObjectId,
    /// Whether the base is a commit that the user named, whose build later runs may trust.
    pub base_was_named: bool,
    /// Whether an earlier run has changed `[setup]`'s inputs, so that what the checkout has installed is out of date.
    pub base_has_unlanded_inputs: bool,
    pub env: HostEnv,
    /// How many commands may run at once. All runs of a host share these.
    pub slots: Arc<Semaphore>,
}

/// Runs the checks, commands and deploys of one run.
pub struct Runner {
    pub(super) workspace: Arc<Workspace>,
    pub(super) team: Arc<Team>,
    pub sandbox: Sandbox,
    pub(super) config: RunnerConfig,
    pub(super) environments: Environments,
    history: Arc<History>,
    /// The work directories that are not in use.
    idle: Mutex<Vec<WorkDir>>,
    /// Declared after `idle` so that it is dropped later: the work directories' slots are in its cache entry.
    builds: Arc<Builds>,
    latest_output: Mutex<String>,
}

/// The results of running some tests again.
pub struct Repeated {
    pub rounds: Vec<Tests>,
    /// Whether the other tests were left out. If not, there is one round.
    pub narrowed: bool,
}

/// A command that has ended, with the work directory that still holds its files.
struct FinishedCommand {
    work_dir: WorkDir,
    process: ProcessResult,
    unopened: Option<Vec<String>>,
}

/// A copy and its hooks, ready for a command to run on.
pub(super) struct ReadyCopy {
    pub work_dir: WorkDir,
    /// The command line that runs the job through its hooks.
    pub line: String,
    pub variables: Variables,
    /// The folder of objects that the copy's `.git` borrows.
    pub git_objects: PathBuf,
}

impl Runner {
    /// Chooses a sandbox and opens the build cache. The environment is made later, when it is first needed.
    pub async fn new(workspace: Arc<Workspace>, team: Arc<Team>, config: RunnerConfig) -> Result<Self> {
        let root = &config.root;
        let sandbox = Sandbox::new(SandboxConfig {
            spec: &team.spec.sandbox,
            limits: team.limits,
            root,
            env: &config.env,
            hidden: config.hidden.clone(),
        })
        .await?;
        Ok(Self {
            builds: Arc::new(blocking(|| {
                Builds::open(&config.store, root, config.env.temp_dir(), config.base_was_named)
            })?),
            history: Arc::default(),
            environments: Environments::default(),
            idle: Mutex::default(),
            latest_output: Mutex::default(),
            workspace,
            team,
            sandbox,
            config,
        })
    }

    /// The last line that any command has printed.
    pub fn latest_output(&self) -> String {
        lock(&self.latest_output).clone()
    }

    pub(super) fn record_output(&self, line: &str) {
        line.clone_into(&mut lock(&self.latest_output));
    }

    /// A process's exit and its output, without colour codes.
    pub(super) fn result_without_tests(process: &ProcessResult) -> CommandResult {
        let text = anstream::adapter::strip_str(&process.text).to_string();
        CommandResult {
            exit_code: process.exit_code,
            stopped: process.stopped,
            truncated: text.len() > KEPT_BYTES,
            text: text::head_and_tail(&text, KEPT_BYTES),
            ..CommandResult::default()
        }
    }

    /// Runs a command on a copy of its tree, and reads its test results.
    pub async fn run(&self, job: CommandJob<'_>) -> Result<CommandResult> {
        Ok(self.run_and_keep(job, None).await?.0)
    }

    /// Like [`Self::run`], and also returns what the command wrote. One that was killed may have written only half of
    /// a file, so nothing of it is kept.
    pub async fn run_and_keep(&self, job: CommandJob<'_>, keep: Option<Keep>) -> Result<(CommandResult, Written)> {
        let prepared = match self.environment_for(job.installed_from, &drop).await? {
            Ok(prepared) => prepared,
            Err(output) => return Ok((setup_failure(output), Written::default())),
        };
        let environment = &prepared.environment;
        let _slot = self.config.slots.acquire().await?;
        let started = Instant::now();
        let FinishedCommand { mut work_dir, process, unopened } =
            Box::pin(self.launch(job, environment, None, keep.is_some())).await?;
        let work = work_dir.folders().work();
        let reports = work.join(hooks::REPORTS);
        let silent_for = blocking(|| files::unchanged_for(&reports)).unwrap_or(process.silent_for);
        let mut outcome = CommandResult {
            // A command counts as hung if it timed out after being silent for at least a quarter of its time limit.
            hung: matches!(process.stopped, Some(Limit::Time(limit)) if silent_for * 4 >= Duration::from_millis(limit)),
            build_failed: process.exit_code != Some(0) && blocking(|| work.join(hooks::BUILD_FAILED).exists()),
            unopened,
            ..Self::result_without_tests(&process)
        };
        match blocking(|| self.read_results(&work_dir, job, &reports, &process)) {
            Ok(Results { tests, reported, unended }) => {
                outcome.tests = tests;
                outcome.reported = reported;
                outcome.still_running = unended;
            }
            Err(error) => {
                let problem = error.downcast::<Problem>()?;
                outcome.tests.insert(EXIT.into(), TestState::Broken);
                // A command that was killed may leave half a report, which is not worth reporting as a problem.
                outcome.unreadable = process.stopped.is_none().then_some(problem);
            }
        }
        let mut written = Written::default();
        if let Some(keep) = keep.filter(|_| process.stopped.is_none()) {
            written = self.collect_written(&mut work_dir, &keep, environment)?;
        }
        let is_base = job.tree == job.view.base && job.installed_from.is_none();
        if job.role.is_none() && is_base && process.stopped.is_none() {
            work_dir = tokio::task::spawn_blocking(move || work_dir.keep_build(job.view).map(|()| work_dir)).await??;
        }
        self.release(work_dir);
        Ok((CommandResult { millis: started.elapsed().as_millis() as Millis, ..outcome }, written))
    }

    /// Finds what the command that has just ended wrote to its copy.
    pub(super) fn collect_written(
        &self,
        work_dir: &mut WorkDir,
        keep: &Keep,
        environment: &Environment,
    ) -> Result<Written> {
        let overlay = self.sandbox.uses_overlays().then(|| self.sandbox.written_dir(work_dir.folders()));
        let collect = || {
            let built = work_dir.folders().work().join(hooks::BUILT).symlink_metadata().ok();
            written::collect(&self.workspace, &mut work_dir.copy, overlay.as_deref(), keep, &environment.carried, built)
        };
        blocking(collect).context("can't read what the command wrote")
    }

    /// Lets the next command use a work directory.
    pub(super) fn release(&self, work_dir: WorkDir) {
        lock(&self.idle).push(work_dir);
    }

    /// Runs `tests` up to `rounds` times, without the other tests if the runner allows. No round begins after `time`.
    pub async fn repeat(
        &self,
        job: CommandJob<'_>,
        tests: &BTreeSet<String>,
        rounds: u32,
        time: Duration,
    ) -> Result<Repeated> {
        let Ok(prepared) = self.environment_for(job.installed_from, &drop).await? else {
            return Ok(Repeated { rounds: vec![Tests::new()], narrowed: false });
        };
        let _slot = self.config.slots.acquire().await?;
        let job = CommandJob { timeout: job.timeout.saturating_add(time.as_millis() as Millis), ..job };
        let FinishedCommand { work_dir, process, .. } =
            Box::pin(self.launch(job, &prepared.environment, Some(Rerun { tests, rounds, time }), false)).await?;
        let repeated = blocking(|| self.read_rounds(&work_dir, job, rounds, &process));
        self.release(work_dir);
        Ok(repeated)
    }

    /// Reads the results of each round that a repeated command got to.
    fn read_rounds(&self, work_dir: &WorkDir, job: CommandJob, rounds: u32, process: &ProcessResult) -> Repeated {
        let work = work_dir.folders().work();
        let mut folders: Vec<_> =
            (0..rounds).map(|round| work.join(format!("round-{round}"))).take_while(|folder| folder.is_dir()).collect();
        if folders.is_empty() {
            folders.push(work.join(hooks::REPORTS));
        }
        let mut repeated = Repeated { rounds: Vec::new(), narrowed: files::was_narrowed(&folders[0]) };
        for (round, folder) in folders.iter().enumerate() {
            // The process's output belongs to the first round. Each later round has written its output to a file.
            let later = (round > 0).then(|| ProcessResult {
                exit_code: Some(0),
                text: files::output(folder),
                ..ProcessResult::default()
            });
            let results = self.read_results(work_dir, job, folder, later.as_ref().unwrap_or(process));
            // A round whose report can't be read counts as having no results.
            repeated.rounds.push(results.map(|results| results.tests).unwrap_or_default());
        }
        repeated
    }

    /// Makes a copy of the job's tree, and installs its hooks.
    pub(super) async fn prepare_copy(&self, plan: hooks::Plan<'_>) -> Result<ReadyCopy> {
        let CommandJob { tree, view, role, .. } = plan.job;
        let mut work_dir = blocking(|| self.work_dir_for(role))?;
        let role = role.map(str::to_owned);
        let how = if plan.keeps { Scrub::Fully } else { Scrub::Quickly };
        let scrub = (!self.sandbox.uses_overlays()).then_some(how);
        let history = self.history.clone();
        let untracked: Vec<_> = plan.environment.carried.iter().map(|carried| carried.path.clone()).collect();
        let (work_dir, git) = self
            .workspace
            .off_thread(move |workspace| {
                work_dir.prepare(workspace, tree, view, role, scrub)?;
                let git = work_dir.add_git(workspace, &history, view.base, &untracked)?;
                Ok((work_dir, git))
            })
            .await
            .context("can't make a copy to run the command on")?;

        let folders = work_dir.folders();
        let mut variables = self.sandbox.variables(plan.environment, folders)?;
        let inside = self.sandbox.paths_inside(folders);
        let line = blocking(|| hooks::install(&plan, git.has_index, &folders.work(), &inside, &mut variables))?;
        Ok(ReadyCopy { work_dir, line, variables, git_objects: git.objects })
    }

    /// Prepares a copy with its hooks, and runs the command on it.
    async fn launch(
        &self,
        job: CommandJob<'_>,
        environment: &Environment,
        rerun: Option<Rerun<'_>>,
        keeps: bool,
    ) -> Result<FinishedCommand> {
        let CommandJob { tree, view, .. } = job;
        let build = self.team.spec.setup.build.as_deref();
        let plan = hooks::Plan { job, environment, build, keeps, reads_tests: true, rerun };
        let ReadyCopy { work_dir, line, variables, git_objects } = self.prepare_copy(plan).await?;
        let folders = work_dir.folders();
        let watch = match job.role {
            None => blocking(|| anyhow::Ok(Watch::start(folders.copy, &self.workspace.deltas(view.base, tree)?)))?,
            Some(_) => None,
        };
        let launch = Launch {
            args: job.args,
            cwd: job.cwd,
            variables,
            extra_readable: Some(&git_objects),
            timeout: Duration::from_millis(job.timeout),
            on_output: &|line| self.record_output(line),
            ..self.sandbox.default_launch(&line, folders, environment)?
        };
        tracing::debug!(command = job.line, %tree, role = job.role, "running a command");
        let process = self.sandbox.run(launch).await?;
        tracing::debug!(command = job.line, exit_code = process.exit_code, stopped = ?process.stopped, "the command ended");
        Ok(FinishedCommand { process, unopened: watch.and_then(Watch::unopened), work_dir })
    }

    /// Takes the idle work directory that this role used last, or else the one with the lowest number, because its
    /// build cache is the warmest. If none is idle, it creates one.
    fn work_dir_for(&self, role: Option<&str>) -> Result<WorkDir> {
        let mut idle = lock(&self.idle);
        let best = (0..idle.len()).min_by_key(|index| (idle[*index].last_role() != role, idle[*index].number()));
        match best {
            Some(index) => Ok(idle.swap_remove(index)),
            None => WorkDir::new(self.builds.clone(), &self.workspace),
        }
    }

    /// Reads the test results from the command's output, the hooks' `reports` folder, and the files that it wrote.
    fn read_results(
        &self,
        work_dir: &WorkDir,
        job: CommandJob,
        reports: &Path,
        process: &ProcessResult,
    ) -> Result<Results> {
        let folders = work_dir.folders();
        let written = self.sandbox.written_dir(folders);
        let is_fresh = |path: &Path| work_dir.copy.is_fresh(&written, path);
        let project_runners: Vec<_> =
            runners::ALL.iter().filter(|runner| work_dir.copy.has_any(runner.project_files())).collect();
        let runner_reports = if project_runners.is_empty() {
            Vec::new()
        } else {
            let is_report = |path: &str| project_runners.iter().any(|runner| runner.is_report_file(path));
            files::find(&written, |path| is_report(path) && is_fresh(path.as_ref()))?
        };
        let check_reports = match job.report {
            Some(report) => files::check_reports(&written, job.cwd, report, is_fresh)?,
            None => Vec::new(),
        };
        let artifacts = Artifacts {
            output: &process.text,
            hook_reports: &files::hook_reports(reports)?,
            runner_reports: &runner_reports,
            check_reports: &check_reports,
            exit_code: process.exit_code,
            must_report: job.report.is_some() || shell::parse(job.line).iter().any(runners::is_runner),
        };
        // A test's name may include these paths, which differ from one copy to the next.
        let inside = self.sandbox.paths_inside(folders);
        let copy_prefix = format!("{}/", inside.copy.display());
        let work_path = inside.work.display().to_string();
        reports::read(artifacts, |name| name.replace(&copy_prefix, "").replace(&work_path, "~"))
    }

    /// Runs a deploy command on a fresh copy, outside the sandbox, without the variables in `withheld`.
    pub async fn deploy(&self, tree: ObjectId, spec: &DeploySpec, withheld: &[&str]) -> Result<CommandResult> {
        let scratch_dir = self.sandbox.scratch_dir()?;
        let mut copy = super::copy::Copy::new(scratch_dir.empty_subdir("tree")?, &self.workspace)?;
        let copy = self.workspace.off_thread(move |workspace| copy.update(workspace, tree).map(|()| copy)).await?;
        let (line, timeout) = spec.command.as_deref().zip(spec.timeout).context("the deploy has no command")?;
        let cwd = copy.path.join(spec.cwd.as_deref().unwrap_or_default());
        let process = self.sandbox.run_outside(line, &cwd, withheld, Duration::from_millis(timeout.0)).await?;
        Ok(Self::result_without_tests(&process))
    }
}

/// The result of a command that never ran, because `[setup]` failed on a change's inputs and printed `text`.
pub(super) fn setup_failure(text: String) -> CommandResult {
    CommandResult {
        exit_code: Some(1),
        text,
        tests: Tests::from([(EXIT.to_owned(), TestState::Broken)]),
        build_failed: true,
        setup_failed: true,
        ..CommandResult::default()
    }
}

/// The programs that the team's command lines name.
pub fn programs(team: &Team) -> Vec<String> {
    let spec = &team.spec;
    let lines = (spec.checks.values().map(|check| &check.command))
        .chain(spec.commands.values().map(|command| &command.command))
        .chain([&spec.setup.command, &spec.setup.build]);
    let commands = lines.flatten().flat_map(|line| shell::parse(line));
    commands.flat_map(|command| [command.words[0].clone(), command.invocation()[0].clone()]).collect()
}
