//! Running the team's commands for one run: each on a copy, in the sandbox, in one environment.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use remit_core::checks::{CommandResult, EXIT, Installation, Limit, TestState, Tests};
use remit_core::env::HostEnv;
use remit_core::team::{DeploySpec, SetupSpec, Team};
use remit_core::types::{Millis, ObjectId, Problem, lock, text};
use remit_store::blocking;
use remit_store::workspace::Workspace;
use tokio::sync::{OnceCell, Semaphore};

use super::caches::{Builds, CacheStore};
use super::hooks::{self, Rerun};
use super::install::Installed;
use super::opened::Watch;
use super::reports::{self, Left, Results, files};
use super::work_dir::{History, WorkDir};
use super::{CommandJob, dependencies, runners, shell};
use crate::sandbox::{Environment, Launch, ProcessResult, Sandbox, SandboxConfig};

/// How much of a command's output is kept: its start and its end.
const KEPT_BYTES: usize = 256 << 10;

/// Where a run's commands take place.
pub struct RunnerConfig {
    /// The user's checkout.
    pub root: PathBuf,
    /// The host's own folders.
    pub hidden: Vec<PathBuf>,
    pub store: CacheStore,
    /// The base's tree, without what no writer may read.
    pub base: ObjectId,
    /// Whether the base is a commit that the user named, whose build later runs may trust.
    pub base_was_named: bool,
    pub env: HostEnv,
    /// How many commands may run at once. All runs of a host share these.
    pub slots: Arc<Semaphore>,
}

pub struct Runner {
    workspace: Arc<Workspace>,
    team: Arc<Team>,
    pub sandbox: Sandbox,
    config: RunnerConfig,
    ready: OnceCell<(Environment, Option<Installed>)>,
    history: Arc<History>,
    /// Those that are not in use.
    idle: Mutex<Vec<WorkDir>>,
    /// After the workplaces, which lie in it.
    builds: Arc<Builds>,

    latest_output: Mutex<String>,
}

/// The results of running some tests again.
pub struct Repeated {
    pub rounds: Vec<Tests>,
    /// Whether the other tests were left out. If not, there is one round.
    pub narrowed: bool,
}

/// A command that has ended, with the workplace in which its files still lie.
struct Ended {
    work_dir: WorkDir,
    ran: ProcessResult,
    unopened: Option<Vec<String>>,
}

impl Runner {
    pub async fn new(workspace: Arc<Workspace>, team: Arc<Team>, config: RunnerConfig) -> Result<Self> {
        let (root, hidden) = (&config.root, config.hidden.clone());
        let sandbox = Sandbox::new(SandboxConfig {
            spec: &team.spec.sandbox,
            limits: team.limits,
            root,
            env: &config.env,
            hidden,
        })
        .await?;
        Ok(Self {
            builds: Arc::new(blocking(|| {
                Builds::open(&config.store, root, config.env.temp_dir(), config.base_was_named)
            })?),
            history: Arc::default(),

            ready: OnceCell::new(),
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

    fn hear(&self, line: &str) {
        line.clone_into(&mut lock(&self.latest_output));
    }

    /// Whether this setup's command would make the environment, as the checkout has none.
    pub fn would_run(&self, setup: &SetupSpec) -> bool {
        let outputs = setup.outputs.as_deref().unwrap_or_default();
        let is_installed = |output: &String| dependencies::carried(&self.config.root, output).is_real();
        setup.command.is_some() && (outputs.is_empty() || !outputs.iter().all(is_installed))
    }

    /// Makes the environment if this is its first use. `on_setup` hears what `[setup]`'s command did, if it ran.
    pub async fn environment(&self, on_setup: impl Fn(Installation) + Sync) -> Result<&Environment> {
        let RunnerConfig { root, base, store, .. } = &self.config;
        let make = async {
            let programs = programs(&self.team);
            let mut installed = None;
            if self.would_run(&self.team.spec.setup) {
                let tools = self.sandbox.environment(Vec::new(), &programs, None)?;
                let installer = super::install::Installer {
                    spec: &self.team.complete.setup,
                    sandbox: &self.sandbox,
                    tools: &tools,
                    workspace: &self.workspace,
                    on_output: &|line| self.hear(line),
                };
                installed = Some(installer.install(*base, store, &on_setup).await?);
            }
            let carried =
                blocking(|| dependencies::find(&self.team, root, &self.workspace.files(*base)?, installed.as_ref()))?;
            let downloads = installed.as_ref().map(Installed::downloads);
            anyhow::Ok((self.sandbox.environment(carried, &programs, downloads.as_deref())?, installed))
        };
        Ok(&self.ready.get_or_try_init(|| Box::pin(make)).await?.0)
    }

    pub async fn run(&self, job: CommandJob<'_>) -> Result<CommandResult> {
        let _slot = self.config.slots.acquire().await?;
        let started = Instant::now();
        let Ended { mut work_dir, ran, unopened } = Box::pin(self.launch(job, None)).await?;
        let work = work_dir.folders().work();
        let reports = work.join(hooks::REPORTS);
        let silent_for = blocking(|| files::unchanged_for(&reports)).unwrap_or(ran.silent_for);
        let mut outcome = CommandResult {
            exit_code: ran.exit_code,
            stopped: ran.stopped,
            truncated: ran.text.len() > KEPT_BYTES,
            text: text::head_and_tail(&ran.text, KEPT_BYTES),
            hung: matches!(ran.stopped, Some(Limit::Time(limit)) if silent_for * 4 >= Duration::from_millis(limit)),
            build_failed: ran.exit_code != Some(0) && work.join(hooks::BUILD_FAILED).exists(),
            unopened,
            ..CommandResult::default()
        };
        match blocking(|| self.read(&work_dir, job, &reports, &ran)) {
            Ok(Results { tests, reported, unended }) => {
                (outcome.tests, outcome.reported, outcome.unended) = (tests, reported, unended)
            }
            Err(error) => {
                let problem = error.downcast::<Problem>()?;
                outcome.tests.insert(EXIT.into(), TestState::Broken);
                // A kill can leave half a report.
                outcome.unreadable = ran.stopped.is_none().then_some(problem);
            }
        }
        if job.role.is_none() && job.tree == job.view.base && ran.stopped.is_none() {
            work_dir = tokio::task::spawn_blocking(move || work_dir.keep_build(job.view).map(|()| work_dir)).await??;
        }
        lock(&self.idle).push(work_dir);
        Ok(CommandResult { millis: started.elapsed().as_millis() as Millis, ..outcome })
    }

    /// Runs only these tests, where the runner can: up to `rounds` times, and no round begins after `time`.
    pub async fn repeat(
        &self,
        job: CommandJob<'_>,
        tests: &BTreeSet<String>,
        rounds: u32,
        time: Duration,
    ) -> Result<Repeated> {
        let _slot = self.config.slots.acquire().await?;
        let job = CommandJob { timeout: job.timeout.saturating_add(time.as_millis() as Millis), ..job };
        let Ended { work_dir, ran, .. } = Box::pin(self.launch(job, Some(Rerun { tests, rounds, time }))).await?;
        let work = work_dir.folders().work();
        let mut folders: Vec<_> =
            (0..rounds).map(|round| work.join(format!("round-{round}"))).take_while(|folder| folder.is_dir()).collect();
        if folders.is_empty() {
            folders.push(work.join(hooks::REPORTS));
        }
        let mut repeated = Repeated { rounds: Vec::new(), narrowed: files::was_narrowed(&folders[0]) };
        for (round, folder) in folders.iter().enumerate() {
            let later = (round > 0).then(|| ProcessResult {
                exit_code: Some(0),
                text: files::output(folder),
                ..ProcessResult::default()
            });
            let results = blocking(|| self.read(&work_dir, job, folder, later.as_ref().unwrap_or(&ran)));
            repeated.rounds.push(results.map(|results| results.tests).unwrap_or_default());
        }
        lock(&self.idle).push(work_dir);
        Ok(repeated)
    }

    async fn launch(&self, job: CommandJob<'_>, rerun: Option<Rerun<'_>>) -> Result<Ended> {
        let environment = self.environment(drop).await?;
        let mut work_dir = blocking(|| self.work_dir_for(job.role))?;
        let (tree, view, role) = (job.tree, job.view, job.role.map(str::to_owned));
        let (scrub, history) = (!self.sandbox.mounts(), self.history.clone());
        let untracked: Vec<_> = environment.carried.iter().map(|carried| carried.path.clone()).collect();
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
        let mut variables = self.sandbox.variables(environment, folders);
        let plan = hooks::Plan {
            job,
            environment,
            build: self.team.spec.setup.build.as_deref(),
            rerun,
            has_index: git.has_index,
        };
        let line = blocking(|| hooks::install(&plan, &folders.work(), &self.sandbox.inside(folders), &mut variables))?;
        let watch = match job.role {
            None => Watch::start(folders.copy, &self.workspace.deltas(view.base, tree)?),
            Some(_) => None,
        };
        let launch = Launch {
            args: job.args,
            cwd: job.cwd,
            variables,
            shown: Some(&git.objects),
            timeout: Duration::from_millis(job.timeout),
            on_output: &|line| self.hear(line),
            ..self.sandbox.launch(&line, folders, environment)
        };
        tracing::debug!(command = job.line, %tree, role = job.role, "running a command");
        let ran = self.sandbox.run(launch).await?;
        tracing::debug!(command = job.line, exit_code = ran.exit_code, stopped = ?ran.stopped, "the command ended");
        Ok(Ended { ran, unopened: watch.and_then(Watch::unopened), work_dir })
    }

    /// The one that this role used last, or else the one with the lowest number: builds are warmest there.
    fn work_dir_for(&self, role: Option<&str>) -> Result<WorkDir> {
        let mut idle = lock(&self.idle);
        let best = (0..idle.len()).min_by_key(|at| (idle[*at].last_role() != role, idle[*at].number()));
        match best {
            Some(at) => Ok(idle.swap_remove(at)),
            None => WorkDir::new(self.builds.clone(), &self.workspace),
        }
    }

    fn read(&self, work_dir: &WorkDir, job: CommandJob, reports: &Path, ran: &ProcessResult) -> Result<Results> {
        let folders = work_dir.folders();
        let (written, inside) = (self.sandbox.written(folders), self.sandbox.inside(folders));
        let is_fresh = |path: &Path| work_dir.copy.is_fresh(&written, path);
        let users: Vec<_> =
            runners::ALL.iter().filter(|runner| work_dir.copy.has_any(runner.project_files())).collect();
        let by_runners = match users.is_empty() {
            true => Vec::new(),
            false => {
                files::find(&written, |path| users.iter().any(|runner| runner.writes(path)) && is_fresh(path.as_ref()))?
            }
        };
        let named = job.report.map(|report| files::named(&written, job.cwd, report, is_fresh)).transpose()?;
        let left = Left {
            output: &ran.text,
            hooked: &files::hooked(reports)?,
            written: &by_runners,
            named: &named.unwrap_or_default(),
            exit_code: ran.exit_code,
            must_report: job.report.is_some() || shell::parse(job.line).iter().any(runners::is_runner),
        };
        let places = [(format!("{}/", inside.top.display()), ""), (inside.work.display().to_string(), "~")];
        reports::read(left, |name| places.iter().fold(name.to_owned(), |name, (path, short)| name.replace(path, short)))
    }

    /// Runs a deploy command on a fresh copy, outside the sandbox, without the variables in `withheld`.
    pub async fn deploy(&self, tree: ObjectId, spec: &DeploySpec, withheld: &[&str]) -> Result<CommandResult> {
        let scratch_dir = self.sandbox.scratch_dir()?;
        let mut copy = super::copy::Copy::new(scratch_dir.empty("tree")?, &self.workspace)?;
        let copy =
            self.workspace.off_thread(move |workspace| copy.update(workspace, tree, false).map(|()| copy)).await?;
        let (line, timeout) = spec.command.as_deref().zip(spec.timeout).context("the deploy has no command")?;
        let cwd = copy.path.join(spec.cwd.as_deref().unwrap_or_default());
        let ran = self.sandbox.run_outside(line, &cwd, withheld, Duration::from_millis(timeout.0)).await?;
        let text = text::head_and_tail(&ran.text, KEPT_BYTES);
        Ok(CommandResult { exit_code: ran.exit_code, stopped: ran.stopped, text, ..CommandResult::default() })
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
