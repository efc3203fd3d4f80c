//! Copy a tree, run a command on the copy, and read its test report.
//!
//! A result depends only on a tree and a command line.

mod copy;
mod dependencies;
mod reports;
mod runners;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tokio::sync::Semaphore;

pub use reports::{EXIT, State, Tests};
pub use runners::{guess_command, pytest_runs};

use crate::sandbox::{Cache, Launch, Sandbox, Site, remove_all};
use crate::team::{DeploySpec, Team, Time};
use crate::types::{Millis, ObjectId, lock, text};
use crate::workspace::{Mode, Workspace};
use copy::Copy;

const DEFAULT_TIMEOUT: Millis = 600_000;
/// How much of a command's output is kept: its start and its end.
const KEPT_BYTES: usize = 256 << 10;

/// A command from the team file, on a tree.
pub struct Job<'a> {
    pub tree: ObjectId,
    pub line: &'a str,
    pub args: &'a [String],
    pub cwd: Option<&'a str>,
    pub report: Option<&'a str>,
    pub timeout: Millis,
    pub purpose: Purpose<'a>,
}

/// Decides which copies and caches a command may use, so that none reaches another's.
#[derive(Clone, Copy)]
pub enum Purpose<'a> {
    /// Acceptance on the user's own code. Its build cache seeds the others'.
    Base,
    Acceptance,
    Exec {
        role: &'a str,
    },
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Outcome {
    pub exit_code: Option<i32>,
    pub timed_out: bool,
    pub text: String,
    pub truncated: bool,
    pub tests: Tests,
    /// Whether the tests come from a report. If not, there is only [`EXIT`].
    pub reported: bool,
    /// Tests that failed, and then passed on the same tree.
    pub flaky: Vec<String>,
    pub millis: Millis,
}

pub fn timeout(given: Option<Time>) -> Millis {
    given.map_or(DEFAULT_TIMEOUT, |time| time.0)
}

pub struct Runner {
    workspace: Arc<Workspace>,
    pub sandbox: Sandbox,
    /// The copies that are not in use, by role; `None` is acceptance.
    idle: Mutex<HashMap<Option<String>, Vec<Copy>>>,
    seed: OnceLock<PathBuf>,
    places: Semaphore,
}

impl Runner {
    /// `hidden` are the host's own folders.
    pub async fn new(
        workspace: Arc<Workspace>,
        team: &Team,
        root: &Path,
        base: ObjectId,
        hidden: Vec<PathBuf>,
    ) -> Result<Self> {
        let files = workspace.files(workspace.tree_of(base)?)?;
        let found = dependencies::find(root, &files);
        let submodules =
            files.iter().filter(|file| file.mode == Mode::Submodule).map(|file| file.path.clone()).collect();
        let sandbox = Sandbox::new(Self::site(team, root, found, submodules, hidden)).await?;
        let places = Semaphore::new(std::thread::available_parallelism().map_or(1, usize::from));
        Ok(Self { workspace, sandbox, idle: Mutex::default(), seed: OnceLock::new(), places })
    }

    pub fn site<'a>(
        team: &'a Team,
        root: &'a Path,
        found: Vec<String>,
        submodules: Vec<String>,
        hidden: Vec<PathBuf>,
    ) -> Site<'a> {
        let lines = team
            .spec
            .checks
            .values()
            .map(|check| &check.command)
            .chain(team.spec.commands.values().map(|spec| &spec.command));
        Site {
            spec: &team.spec.sandbox,
            limits: team.limits,
            root,
            found,
            submodules,
            hidden,
            commands: lines.flatten().map(String::as_str).collect(),
        }
    }

    pub async fn run(&self, job: Job<'_>) -> Result<Outcome> {
        let _place = self.places.acquire().await?;
        let owner = if let Purpose::Exec { role } = job.purpose { Some(role.to_owned()) } else { None };
        let idle = lock(&self.idle).get_mut(&owner).and_then(Vec::pop);
        let mut copy = idle.map_or_else(|| Copy::new(&self.sandbox, &self.workspace), Ok)?;
        let (tree, scrub) = (job.tree, !self.sandbox.mounts());
        let copy =
            self.workspace.off_thread(move |workspace| copy.update(workspace, tree, scrub).map(|()| copy)).await?;

        let cache = match (job.purpose, self.seed.get()) {
            (Purpose::Exec { .. }, _) => Cache::Keep(&copy.cache),
            (Purpose::Base, _) => {
                let seed = self.seed.get().cloned().map_or_else(|| self.sandbox.folder(), Ok)?;
                Cache::Keep(self.seed.get_or_init(|| seed))
            }
            (Purpose::Acceptance, seed) => Cache::From(seed.map(PathBuf::as_path)),
        };
        let scratch = Scratch(self.sandbox.folder()?);
        let (line, env) = runners::prepare(job.line, &self.sandbox.inside(&scratch.0).join("out"));
        let timeout = Duration::from_millis(job.timeout);
        let launch = Launch {
            line: &line,
            args: job.args,
            copy: &copy.path,
            scratch: &scratch.0,
            cache,
            cwd: job.cwd,
            env,
            timeout,
        };
        let started = std::time::Instant::now();
        let ran = self.sandbox.run(launch).await?;

        let file = match job.report {
            Some(report) => copy.fresh_file(
                &self.sandbox.written(&copy.path, &scratch.0),
                &Path::new(job.cwd.unwrap_or_default()).join(report),
            ),
            None => copy::read_inside(&scratch.0, &Sandbox::out(Path::new("")).join(runners::REPORT)),
        };
        lock(&self.idle).entry(owner).or_default().push(copy);
        let expected = job.report.is_some() || runners::is_known(job.line);
        let (tests, reported) = reports::read(file.as_deref(), &ran.text, ran.exit_code, expected);
        Ok(Outcome {
            exit_code: ran.exit_code,
            timed_out: ran.timed_out,
            truncated: ran.text.len() > KEPT_BYTES,
            text: text::head_and_tail(&ran.text, KEPT_BYTES),
            tests,
            reported,
            flaky: Vec::new(),
            millis: started.elapsed().as_millis() as Millis,
        })
    }
}

impl Runner {
    /// Runs a deploy command on a fresh copy, outside the sandbox, without the variables in `withheld`.
    pub async fn deploy(&self, tree: ObjectId, spec: &DeploySpec, withheld: &[&str]) -> Result<Outcome> {
        let mut copy = Copy::new(&self.sandbox, &self.workspace)?;
        let copy =
            self.workspace.off_thread(move |workspace| copy.update(workspace, tree, false).map(|()| copy)).await?;
        let (line, cwd) =
            (spec.command.as_deref().unwrap_or_default(), copy.path.join(spec.cwd.as_deref().unwrap_or_default()));
        let ran = self.sandbox.run_outside(line, &cwd, withheld, Duration::from_millis(timeout(spec.timeout))).await?;
        Ok(Outcome {
            exit_code: ran.exit_code,
            timed_out: ran.timed_out,
            text: text::head_and_tail(&ran.text, KEPT_BYTES),
            ..Outcome::default()
        })
    }
}

struct Scratch(PathBuf);

impl Drop for Scratch {
    fn drop(&mut self) {
        // Whatever is left goes with the sandbox's own folder.
        remove_all(&self.0).ok();
    }
}

impl Outcome {
    pub fn with_state(&self, wanted: impl Fn(State) -> bool) -> impl Iterator<Item = &String> {
        self.tests.iter().filter(move |(_, state)| wanted(**state)).map(|(name, _)| name)
    }

    /// As `wit/schemas/tests.json` has it.
    pub fn summary(&self) -> serde_json::Value {
        let count = |wanted: State| self.with_state(|state| state == wanted).count();
        serde_json::json!({
            "reported": self.reported,
            "passed": count(State::Passed),
            "skipped": count(State::Skipped),
            "failed": self.with_state(|state| state == State::Failed).collect::<Vec<_>>(),
            "broken": self.with_state(|state| state == State::Broken).collect::<Vec<_>>(),
        })
    }
}
