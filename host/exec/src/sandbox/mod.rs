//! Runs native commands in a sandbox. A repository's checks, commands and setup all run through here.

mod bubblewrap;
mod carry;
mod confine;
mod disk;
mod environment;
mod health;
mod listeners;
mod namespaces;
mod process;
mod sandbox_pid;
mod scratch_dir;
mod seccomp;
mod spawner;
mod toolchains;
mod unconfined;
mod unmount;
mod watch;

use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
pub(crate) use carry::create_parent_dirs;
pub use carry::{Carried, remove_all};
pub use environment::{Environment, Variables};
pub use process::{ProcessResult, with_arguments};
use remit_core::env::HostEnv;
use remit_core::team::{Limits, SandboxKind, SandboxSpec};
use remit_core::types::problem;
use remit_store::blocking;
use sandbox_pid::SandboxPid;
pub use scratch_dir::{ScratchDir, sweep};
use tokio::process::Command;
use tokio::sync::{Notify, oneshot};
pub use toolchains::which;

/// Where a command's `work` folder appears when the sandbox uses overlays.
const MOUNTED_WORK: &str = "/run/remit";

/// How commands are confined, and which optional kernel features are used for it.
#[derive(Clone, Debug)]
enum Engine {
    Bubblewrap { program: PathBuf, overlays: bool },
    Landlock { namespaces: bool },
    None,
}

/// Runs commands with access only to their copy, their own folders and the toolchains.
pub struct Sandbox {
    engine: Engine,
    spec: SandboxSpec,
    /// The user's checkout.
    root: PathBuf,
    /// Folders that are never readable, even below a folder that is.
    hidden: Vec<PathBuf>,
    limits: Limits,
    pub env: HostEnv,
}

/// The settings for a [`Sandbox`].
pub struct SandboxConfig<'a> {
    pub spec: &'a SandboxSpec,
    pub limits: Limits,
    /// The user's checkout.
    pub root: &'a Path,
    pub env: &'a HostEnv,
    /// The host's own folders, which commands must not read.
    pub hidden: Vec<PathBuf>,
}

/// The folders that a command may write, as the host sees them.
#[derive(Clone, Copy)]
pub struct Folders<'a> {
    /// The copy of the repository's files.
    pub copy: &'a Path,
    /// It starts empty, and the caller discards it afterwards.
    pub scratch: &'a Path,
    /// Where compilers keep their work.
    pub cache: &'a Path,
}

impl Folders<'_> {
    /// The part of the scratch folder that the command sees, with its `home` and `tmp`.
    pub fn work(&self) -> PathBuf {
        self.scratch.join("work")
    }
}

/// A command's [`Folders`], at the paths where the command sees them.
pub struct SandboxPaths {
    pub copy: PathBuf,
    pub work: PathBuf,
    pub cache: PathBuf,
}

/// Everything needed to run one command on one copy.
pub struct Launch<'a> {
    pub line: &'a str,
    /// Extra arguments for the command. No shell interprets them.
    pub args: &'a [String],
    pub cwd: Option<&'a str>,
    pub folders: Folders<'a>,
    pub environment: &'a Environment,
    /// The command's whole environment, which starts as [`Sandbox::variables`].
    pub variables: Variables,
    /// One more folder of the host's that this command may read.
    pub extra_readable: Option<&'a Path>,
    /// Whether its writes must go to the copy itself, instead of an overlay.
    pub keeps_writes: bool,
    /// Ports on the command's own loopback on which the host is to listen.
    pub listen: Option<Listen>,
    pub timeout: Duration,
    /// Kills the command when it is notified.
    pub stop: Option<&'a Notify>,
    /// Called with the latest line of output.
    pub on_output: &'a (dyn Fn(&str) + Sync),
}

/// A request for the host to listen on a command's loopback.
pub struct Listen {
    pub ports: Vec<u16>,
    /// Receives one listener for each port.
    pub listeners: oneshot::Sender<Vec<TcpListener>>,
}

/// What the host does with a sandbox once bubblewrap has made it.
enum Pending {
    Listeners(listeners::PendingListeners),
    Mounts(SandboxPid),
}

impl Engine {
    /// The engines that the team file allows, in order of preference.
    fn candidates(spec: &SandboxSpec, env: &HostEnv) -> Vec<Self> {
        // Commands run without a sandbox only if the team file asks for that.
        let is_allowed = |kind| spec.kind.map_or(kind != SandboxKind::None, |only| only == kind);
        let mut engines = Vec::new();
        if let Some(program) = which(env, "bwrap")
            && is_allowed(SandboxKind::Bubblewrap)
        {
            engines.extend([true, false].map(|overlays| Self::Bubblewrap { program: program.clone(), overlays }));
        }
        if is_allowed(SandboxKind::Landlock) {
            engines.extend([true, false].map(|namespaces| Self::Landlock { namespaces }));
        }
        if is_allowed(SandboxKind::None) {
            engines.push(Self::None);
        }
        engines
    }
}

impl Sandbox {
    /// Chooses the first engine that can really run a command here: bubblewrap, and then Landlock. If the team file
    /// names a kind of sandbox, only that kind is tried. Fails if none works.
    pub async fn new(config: SandboxConfig<'_>) -> Result<Self> {
        let mut sandbox = Self {
            engine: Engine::None,
            spec: config.spec.clone(),
            root: config.root.to_owned(),
            hidden: [config.hidden, vec![config.root.to_owned()]].concat(),
            limits: config.limits,
            env: config.env.clone(),
        };
        let environment = sandbox.environment(Vec::new(), &[], None)?;
        let engines = Engine::candidates(config.spec, config.env);
        let scratch_dir = sandbox.scratch_dir()?;
        let mut last_error = "`bwrap` is not on PATH".to_owned();
        for engine in engines {
            sandbox.engine = engine;
            match sandbox.try_in(&scratch_dir, &environment, ": > probe").await {
                Ok(result) if result.exit_code == Some(0) => {
                    tracing::info!(engine = ?sandbox.engine, "chose a sandbox");
                    return Ok(sandbox);
                }
                Ok(result) => last_error = result.text.trim().to_owned(),
                Err(error) => last_error = format!("{error:#}"),
            }
            tracing::info!(engine = ?sandbox.engine, error = last_error, "a sandbox does not work here");
        }
        let hint = "install bubblewrap, or use Linux 6.2 or later; `kind = \"none\"` under [sandbox] runs commands with all your rights";
        Err(problem(format!("no sandbox works here: {last_error}"), hint))
    }

    /// Creates a temporary folder, which is removed when it is dropped.
    pub fn scratch_dir(&self) -> Result<ScratchDir> {
        ScratchDir::new(&self.env.temp_dir())
    }

    /// Runs a command line in an empty folder.
    pub async fn try_line(&self, environment: &Environment, line: &str) -> Result<ProcessResult> {
        self.try_in(&self.scratch_dir()?, environment, line).await
    }

    async fn try_in(&self, scratch_dir: &ScratchDir, environment: &Environment, line: &str) -> Result<ProcessResult> {
        let copy = scratch_dir.empty_subdir("tree")?;
        let scratch = scratch_dir.empty_subdir("scratch")?;
        let cache = scratch_dir.empty_subdir("cache")?;
        let folders = Folders { copy: &copy, scratch: &scratch, cache: &cache };
        self.run(self.default_launch(line, folders, environment)?).await
    }

    /// A [`Launch`] with the default settings, which suit a short command.
    pub fn default_launch<'a>(
        &self,
        line: &'a str,
        folders: Folders<'a>,
        environment: &'a Environment,
    ) -> Result<Launch<'a>> {
        Ok(Launch {
            line,
            args: &[],
            cwd: None,
            folders,
            environment,
            variables: self.variables(environment, folders)?,
            extra_readable: None,
            keeps_writes: false,
            listen: None,
            stop: None,
            timeout: Duration::from_secs(30),
            on_output: &|_| {},
        })
    }

    pub fn kind(&self) -> SandboxKind {
        match self.engine {
            Engine::Bubblewrap { .. } => SandboxKind::Bubblewrap,
            Engine::Landlock { .. } => SandboxKind::Landlock,
            Engine::None => SandboxKind::None,
        }
    }

    /// What this sandbox can't prevent or can't provide. `remit audit` and `remit doctor` print these.
    pub fn gaps(&self) -> &'static [&'static str] {
        match self.engine {
            Engine::Bubblewrap { .. } => {
                &["a Unix socket that appears in a readable folder while a command runs can be reached"]
            }
            Engine::Landlock { namespaces: true } => {
                &["a command can see which files and processes exist outside its copy"]
            }
            Engine::Landlock { namespaces: false } => &[
                "a command can see which files and processes exist outside its copy, and change the modes and times of your files",
                "a command shares /dev/shm with your other programs",
                "a command can open no socket and no terminal, so tests that need one fail",
            ],
            Engine::None => &["commands can do all that you can"],
        }
    }

    /// Whether the copy is mounted at the checkout's path, under an overlay that receives all writes.
    /// If not, a command writes to the copy itself, which must be scrubbed before the next command.
    pub fn uses_overlays(&self) -> bool {
        matches!(self.engine, Engine::Bubblewrap { overlays: true, .. })
    }

    /// The paths at which a command sees its folders.
    pub fn paths_inside(&self, folders: Folders) -> SandboxPaths {
        if self.uses_overlays() {
            let work = PathBuf::from(MOUNTED_WORK);
            SandboxPaths { copy: self.root.clone(), cache: work.join("cache"), work }
        } else {
            SandboxPaths { copy: folders.copy.to_owned(), work: folders.work(), cache: folders.cache.to_owned() }
        }
    }

    /// The folder that holds what a command wrote to its copy.
    pub fn written_dir(&self, folders: Folders) -> PathBuf {
        if self.uses_overlays() { folders.scratch.join("upper0") } else { folders.copy.to_owned() }
    }

    /// Runs a command in the sandbox until it ends or exceeds a limit.
    pub async fn run(&self, mut launch: Launch<'_>) -> Result<ProcessResult> {
        let folders = launch.folders;
        let (command, pending) = blocking(|| self.prepare(&mut launch))?;
        let mut metered_folders = vec![folders.scratch.to_owned(), folders.cache.to_owned()];
        if launch.keeps_writes || !self.uses_overlays() {
            metered_folders.push(folders.copy.to_owned());
        }
        let limits =
            process::ProcessLimits { timeout: launch.timeout, limits: self.limits, metered_folders, stop: launch.stop };
        let attach = async {
            match pending {
                Some(Pending::Listeners(listeners)) => listeners.open().await.map(|()| None),
                Some(Pending::Mounts(sandbox)) => Ok(unmount::hold(sandbox).await),
                None => Ok(None),
            }
        };
        let (mut result, _mounts) = tokio::try_join!(process::supervise(command, limits, launch.on_output), attach)?;
        blocking(|| health::check(&self.root, folders, &result))?;
        // Paths in the output are made relative to the copy, so that they don't depend on where it is.
        result.text = result.text.replace(&format!("{}/", self.paths_inside(folders).copy.display()), "");
        Ok(result)
    }

    /// Creates the command's folders, and builds the command that enters the sandbox.
    fn prepare(&self, launch: &mut Launch<'_>) -> Result<(Command, Option<Pending>)> {
        let Launch { folders, environment, .. } = *launch;
        let work = folders.work();
        for folder in ["work/home", "work/tmp", "work/cache", "tmp", "shm"] {
            std::fs::create_dir_all(folders.scratch.join(folder))?;
        }
        environment.toolchains.write_support_files(&work)?;
        let mut readable = environment.toolchains.readable.clone();
        if let Some(folder) = launch.extra_readable {
            readable.push(folder.to_owned());
        }
        if !self.uses_overlays() {
            for carried in &environment.carried {
                carried.link_into(folders.copy)?;
                readable.push(carried.source());
            }
        }
        let hidden = self.hidden_folders(&readable);
        let writable = [folders.copy, &work, folders.cache];

        let mut policy = None;
        let mut pending = None;
        let mut command = match &self.engine {
            Engine::Bubblewrap { program, .. } => {
                let mut command = Command::new(program);
                if let Some(listen) = launch.listen.take() {
                    pending = Some(Pending::Listeners(listeners::prepare(&mut command, listen)?));
                } else if self.uses_overlays() {
                    pending = Some(Pending::Mounts(SandboxPid::ask_for(&mut command)?));
                }
                self.add_bubblewrap_arguments(&mut command, launch, &readable, &writable, &hidden)?;
                command.env_clear();
                command
            }
            Engine::Landlock { .. } | Engine::None => {
                anyhow::ensure!(launch.listen.is_none(), "only bubblewrap can give a command a proxy");
                if let Engine::Landlock { namespaces } = self.engine {
                    let scratch = namespaces.then_some(folders.scratch);
                    policy = Some(confine::LandlockPolicy::new(&readable, &writable, &hidden, scratch)?);
                }
                let mut command = Command::new("/bin/sh");
                command.env_clear().envs(&launch.variables);
                command
            }
        };
        let cwd = self.paths_inside(folders).copy.join(launch.cwd.unwrap_or_default());
        command.current_dir("/").args(process::shell_arguments(&cwd, launch.line, launch.args));
        confine::start_in_new_session(&mut command, self.limits, policy);
        Ok((command, pending))
    }

    /// The folders to hide. If the temporary folder is readable, these include other commands' copies.
    fn hidden_folders(&self, readable: &[PathBuf]) -> Vec<PathBuf> {
        let temp = self.env.temp_dir();
        let mut hidden = self.hidden.clone();
        if readable.iter().any(|folder| temp.starts_with(folder)) {
            hidden.extend(scratch_dir::all(&temp));
        }
        hidden
    }
}
