//! Native commands, confined. This is the only module that runs code from a repository.

mod bubblewrap;
mod carry;
mod confine;
mod disk;
mod environment;
mod health;
mod listeners;
mod namespaces;
mod process;
mod scratch_dir;
mod seccomp;
mod toolchains;
mod unconfined;
mod watch;

use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
pub use carry::{Carried, remove_all};
pub use environment::{Environment, Variables};
pub use process::{ProcessResult, with_arguments};
use remit_core::env::HostEnv;
use remit_core::team::{Limits, SandboxKind, SandboxSpec};
use remit_core::types::problem;
use remit_store::blocking;
pub use scratch_dir::{ScratchDir, sweep};
use tokio::process::Command;
use tokio::sync::oneshot;
pub use toolchains::which;

/// Where a command's own folders appear when the sandbox can mount.
const MOUNTED_WORK: &str = "/run/remit";

#[derive(Clone, Debug)]
enum Engine {
    Bubblewrap { program: PathBuf, overlays: bool },
    Landlock { namespaces: bool },
    None,
}

pub struct Sandbox {
    engine: Engine,
    spec: SandboxSpec,
    /// The user's checkout.
    root: PathBuf,
    /// Never readable, even below a folder that is.
    hidden: Vec<PathBuf>,
    limits: Limits,
    pub env: HostEnv,
}

/// What a sandbox is made for.
pub struct SandboxConfig<'a> {
    pub spec: &'a SandboxSpec,
    pub limits: Limits,
    pub root: &'a Path,
    pub env: &'a HostEnv,
    /// The host's own folders.
    pub hidden: Vec<PathBuf>,
}

/// The folders that a command may write, as the host sees them.
#[derive(Clone, Copy)]
pub struct Folders<'a> {
    pub copy: &'a Path,
    /// Empty at first, and thrown away by the caller.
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

/// Those folders as the command sees them.
pub struct SandboxPaths {
    pub top: PathBuf,
    pub work: PathBuf,
    pub cache: PathBuf,
}

/// One command on one copy.
pub struct Launch<'a> {
    pub line: &'a str,
    /// Given to the command as further words, which no shell reads.
    pub args: &'a [String],
    pub cwd: Option<&'a str>,
    pub folders: Folders<'a>,
    pub environment: &'a Environment,
    /// The command's whole environment, which starts as [`Sandbox::variables`].
    pub variables: Variables,
    /// A folder of the host's that this command may read too.
    pub shown: Option<&'a Path>,
    /// Whether what it writes must reach the copy itself.
    pub keeps_writes: bool,
    /// Ports on the command's own loopback on which the host is to listen.
    pub listen: Option<Listen>,
    pub timeout: Duration,
    /// Gets the latest line of output.
    pub on_output: &'a (dyn Fn(&str) + Sync),
}

pub struct Listen {
    pub ports: Vec<u16>,
    pub listeners: oneshot::Sender<Vec<TcpListener>>,
}

impl Sandbox {
    /// Bubblewrap where a real launch works, else Landlock, else a refusal.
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
        let wanted = |kind| config.spec.kind.map_or(kind != SandboxKind::None, |only| only == kind);
        let mut engines = Vec::new();
        if let Some(program) = which(config.env, "bwrap").filter(|_| wanted(SandboxKind::Bubblewrap)) {
            engines.extend([true, false].map(|overlays| Engine::Bubblewrap { program: program.clone(), overlays }));
        }
        if wanted(SandboxKind::Landlock) {
            engines.extend([true, false].map(|namespaces| Engine::Landlock { namespaces }));
        }
        engines.extend(wanted(SandboxKind::None).then_some(Engine::None));
        let scratch_dir = sandbox.scratch_dir()?;
        let mut fault = "`bwrap` is not on PATH".to_owned();
        for engine in engines {
            sandbox.engine = engine;
            match sandbox.try_in(&scratch_dir, &environment, ": > probe").await {
                Ok(ran) if ran.exit_code == Some(0) => {
                    tracing::info!(engine = ?sandbox.engine, "chose a sandbox");
                    return Ok(sandbox);
                }
                Ok(ran) => fault = ran.text.trim().to_owned(),
                Err(error) => fault = format!("{error:#}"),
            }
            tracing::info!(engine = ?sandbox.engine, fault, "a sandbox does not work here");
        }
        let hint = "install bubblewrap, or use Linux 6.2 or later; `kind = \"none\"` under [sandbox] runs commands with all your rights";
        Err(problem(format!("no sandbox works here: {fault}"), hint))
    }

    pub fn scratch_dir(&self) -> Result<ScratchDir> {
        ScratchDir::new(&self.env.temp_dir())
    }

    /// Runs a line in an empty folder.
    pub async fn try_line(&self, environment: &Environment, line: &str) -> Result<ProcessResult> {
        self.try_in(&self.scratch_dir()?, environment, line).await
    }

    async fn try_in(&self, scratch_dir: &ScratchDir, environment: &Environment, line: &str) -> Result<ProcessResult> {
        let [copy, scratch, cache] =
            [scratch_dir.empty("tree")?, scratch_dir.empty("scratch")?, scratch_dir.empty("cache")?];
        let folders = Folders { copy: &copy, scratch: &scratch, cache: &cache };
        self.run(self.launch(line, folders, environment)).await
    }

    /// A short command, with nothing asked for.
    pub fn launch<'a>(&self, line: &'a str, folders: Folders<'a>, environment: &'a Environment) -> Launch<'a> {
        Launch {
            line,
            args: &[],
            cwd: None,
            folders,
            environment,
            variables: self.variables(environment, folders),
            shown: None,
            keeps_writes: false,
            listen: None,
            timeout: Duration::from_secs(30),
            on_output: &|_| {},
        }
    }

    pub fn kind(&self) -> SandboxKind {
        match self.engine {
            Engine::Bubblewrap { .. } => SandboxKind::Bubblewrap,
            Engine::Landlock { .. } => SandboxKind::Landlock,
            Engine::None => SandboxKind::None,
        }
    }

    /// What this sandbox can't stop or can't offer, for `audit`.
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

    /// Whether a copy lies at the checkout's own path, under an overlay that takes all writes.
    /// If not, a command writes to the copy itself, which must be scrubbed before the next.
    pub fn mounts(&self) -> bool {
        matches!(self.engine, Engine::Bubblewrap { overlays: true, .. })
    }

    pub fn inside(&self, folders: Folders) -> SandboxPaths {
        if self.mounts() {
            let work = PathBuf::from(MOUNTED_WORK);
            SandboxPaths { top: self.root.clone(), cache: work.join("cache"), work }
        } else {
            SandboxPaths { top: folders.copy.to_owned(), work: folders.work(), cache: folders.cache.to_owned() }
        }
    }

    /// The folder that holds what a command wrote to its copy.
    pub fn written(&self, folders: Folders) -> PathBuf {
        if self.mounts() { folders.scratch.join("upper0") } else { folders.copy.to_owned() }
    }

    pub async fn run(&self, mut launch: Launch<'_>) -> Result<ProcessResult> {
        let folders = launch.folders;
        let (command, attachment) = blocking(|| self.prepare(&mut launch))?;
        let mut written = vec![folders.scratch.to_owned(), folders.cache.to_owned()];
        written.extend((launch.keeps_writes || !self.mounts()).then(|| folders.copy.to_owned()));
        let caps = process::Caps { timeout: launch.timeout, limits: self.limits, written };
        let attach = async { if let Some(attachment) = attachment { attachment.attach().await } else { Ok(()) } };
        let (mut ran, ()) = tokio::try_join!(process::supervise(command, caps, launch.on_output), attach)?;
        blocking(|| health::check(&self.root, folders, &ran))?;
        ran.text = ran.text.replace(&format!("{}/", self.inside(folders).top.display()), "");
        Ok(ran)
    }

    /// Lays out the command's folders, and builds the command that enters the sandbox.
    fn prepare(&self, launch: &mut Launch<'_>) -> Result<(Command, Option<listeners::Attachment>)> {
        let Launch { folders, environment, .. } = *launch;
        let (work, top) = (folders.work(), self.inside(folders).top);
        for folder in ["work/home", "work/tmp", "work/cache", "tmp", "shm"] {
            std::fs::create_dir_all(folders.scratch.join(folder))?;
        }
        environment.toolchains.write_support_files(&work)?;
        let mut readable = environment.toolchains.readable.clone();
        readable.extend(launch.shown.map(Path::to_owned));
        if !self.mounts() {
            for carried in &environment.carried {
                carried.mirror(folders.copy)?;
                readable.push(carried.source());
            }
        }
        let hidden = self.hidden_below(&readable);
        let writable = [folders.copy, &work, folders.cache];

        let (mut policy, mut attachment) = (None, None);
        let mut command = match &self.engine {
            Engine::Bubblewrap { program, .. } => {
                let mut command = Command::new(program);
                attachment = launch.listen.take().map(|listen| listeners::hold(&mut command, listen)).transpose()?;
                self.bubblewrap(&mut command, launch, &readable, &writable, &hidden)?;
                command.env_clear();
                command
            }
            Engine::Landlock { .. } | Engine::None => {
                anyhow::ensure!(launch.listen.is_none(), "only bubblewrap can give a command a proxy");
                if let Engine::Landlock { namespaces } = self.engine {
                    let private = namespaces.then_some(folders.scratch);
                    policy = Some(confine::LandlockPolicy::new(&readable, &writable, &hidden, private)?);
                }
                let mut command = Command::new("/bin/sh");
                command.env_clear().envs(&launch.variables);
                command
            }
        };
        let cwd = top.join(launch.cwd.unwrap_or_default());
        command.current_dir("/").args(process::shell_arguments(&cwd, launch.line, launch.args));
        confine::lead_session(&mut command, self.limits, policy);
        Ok((command, attachment))
    }

    /// The hidden folders, with other commands' copies where those lie in a readable folder.
    fn hidden_below(&self, readable: &[PathBuf]) -> Vec<PathBuf> {
        let temporary = self.env.temp_dir();
        let copies = readable.iter().any(|folder| temporary.starts_with(folder)).then(|| scratch_dir::all(&temporary));
        self.hidden.iter().cloned().chain(copies.into_iter().flatten()).collect()
    }
}
