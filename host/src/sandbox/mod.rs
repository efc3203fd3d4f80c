//! Native commands, confined. This is the only module that runs code from a repository.

mod bubblewrap;
mod carry;
mod confine;
mod process;
mod toolchains;
mod unconfined;
mod watch;
mod yard;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use tokio::process::Command;

pub use carry::{is_dependency_folder, remove_all};
pub use process::Ran;
pub use toolchains::which;
pub use yard::sweep;

use crate::team::{Limits, SandboxKind, SandboxSpec};
use crate::types::{Hint, problem};
use toolchains::Toolchains;
use yard::Yard;

/// Where a command's scratch folder appears when the sandbox can mount.
const MOUNTED_SCRATCH: &str = "/run/remit";

#[derive(Clone, Debug)]
enum Engine {
    Bubblewrap { program: PathBuf, overlays: bool },
    Landlock,
    None,
}

pub struct Sandbox {
    engine: Engine,
    toolchains: Toolchains,
    /// The user's checkout.
    root: PathBuf,
    /// Git-ignored folders and files of the checkout that commands need.
    carried: Vec<String>,
    /// Never readable, even below a folder that is.
    hidden: Vec<PathBuf>,
    limits: Limits,
    /// Holds every copy and cache, and goes when the sandbox does.
    yard: Yard,
}

/// What a sandbox is made for.
pub struct Site<'a> {
    pub spec: &'a SandboxSpec,
    pub limits: Limits,
    pub root: &'a Path,
    /// Dependency folders that were found, for a team that names none.
    pub found: Vec<String>,
    pub submodules: Vec<String>,
    pub hidden: Vec<PathBuf>,
    pub commands: Vec<&'a str>,
}

/// One command on one copy.
pub struct Launch<'a> {
    pub line: &'a str,
    /// Given to the command as further words, which no shell reads.
    pub args: &'a [String],
    pub copy: &'a Path,
    /// Empty, writable, and thrown away by the caller. It has `home`, `tmp` and `out` once the command runs.
    pub scratch: &'a Path,
    pub cache: Cache<'a>,
    pub cwd: Option<&'a str>,
    pub env: BTreeMap<String, String>,
    pub timeout: Duration,
}

/// Where compilers keep their work.
#[derive(Clone, Copy)]
pub enum Cache<'a> {
    Keep(&'a Path),
    /// Starts as this folder, which stays as it is.
    From(Option<&'a Path>),
}

impl Sandbox {
    /// Bubblewrap where a real launch works, else Landlock, else a refusal.
    pub async fn new(site: Site<'_>) -> Result<Self> {
        let yard =
            Yard::new().or_problem("can't make a temporary folder", "set TMPDIR to a folder that you may write")?;
        let mut carried = site.spec.carry.clone().unwrap_or(site.found);
        carried.extend(site.submodules);
        // A link could lead anywhere, and a repository can commit one.
        carried.retain(|folder| {
            site.root
                .join(folder)
                .canonicalize()
                .is_ok_and(|real| (real.is_dir() || real.is_file()) && real == site.root.join(folder))
        });
        let toolchains = Toolchains::find(site.spec, site.root, &carried, &site.commands, &yard.path)?;
        let hidden = [site.hidden, vec![site.root.to_owned(), yard.path.clone()]].concat();
        let mut sandbox = Self {
            engine: Engine::None,
            toolchains,
            root: site.root.to_owned(),
            carried,
            hidden,
            limits: site.limits,
            yard,
        };

        let wanted = |kind| site.spec.kind.map_or(kind != SandboxKind::None, |only| only == kind);
        let mut engines = Vec::new();
        if let Some(program) = toolchains::which("bwrap").filter(|_| wanted(SandboxKind::Bubblewrap)) {
            engines.extend([true, false].map(|overlays| Engine::Bubblewrap { program: program.clone(), overlays }));
        }
        engines.extend(wanted(SandboxKind::Landlock).then_some(Engine::Landlock));
        engines.extend(wanted(SandboxKind::None).then_some(Engine::None));
        let mut fault = anyhow::anyhow!("`bwrap` is not on PATH");
        for engine in engines {
            sandbox.engine = engine;
            match sandbox.probe().await {
                Ok(()) => return Ok(sandbox),
                Err(error) => fault = error,
            }
        }
        let hint = "install bubblewrap, or use Linux 6.2 or later; `kind = \"none\"` under [sandbox] runs commands with all your rights";
        Err(problem(format!("no sandbox works here: {fault:#}"), hint))
    }

    /// Runs a line in an empty folder.
    pub async fn try_line(&self, line: &str) -> Result<Ran> {
        let (copy, scratch) = (self.folder()?, self.folder()?);
        let (cache, env, timeout) = (Cache::From(None), BTreeMap::new(), Duration::from_secs(30));
        let ran =
            self.run(Launch { line, args: &[], copy: &copy, scratch: &scratch, cache, cwd: None, env, timeout }).await;
        [copy, scratch].iter().try_for_each(|folder| remove_all(folder))?;
        ran
    }

    async fn probe(&self) -> Result<()> {
        let ran = self.try_line(": > probe").await?;
        anyhow::ensure!(ran.exit_code == Some(0), "{}", ran.text.trim());
        Ok(())
    }

    pub fn kind(&self) -> SandboxKind {
        match self.engine {
            Engine::Bubblewrap { .. } => SandboxKind::Bubblewrap,
            Engine::Landlock => SandboxKind::Landlock,
            Engine::None => SandboxKind::None,
        }
    }

    pub fn carried(&self) -> &[String] {
        &self.carried
    }

    /// What this sandbox can't stop, for `audit`.
    pub fn gaps(&self) -> &'static [&'static str] {
        match self.engine {
            Engine::Bubblewrap { .. } => &["disk use has no cap"],
            Engine::Landlock => &[
                "disk use has no cap",
                "a command can see which files and processes exist outside its copy, and change the modes and times of your files",
                "a command can open no socket, so tests that listen on loopback fail",
            ],
            Engine::None => &["commands can do all that you can"],
        }
    }

    /// A new, empty folder that only the commands which are given it can see.
    pub fn folder(&self) -> Result<PathBuf> {
        Ok(tempfile::Builder::new().prefix("").tempdir_in(&self.yard.path)?.keep())
    }

    /// Whether a copy lies at the checkout's own path, under an overlay that takes all writes.
    /// If not, a command writes to the copy itself, which must be scrubbed before the next.
    pub fn mounts(&self) -> bool {
        matches!(self.engine, Engine::Bubblewrap { overlays: true, .. })
    }

    /// The scratch folder as the command sees it.
    pub fn inside(&self, scratch: &Path) -> PathBuf {
        if self.mounts() { MOUNTED_SCRATCH.into() } else { scratch.join("work") }
    }

    /// The folder that holds what a command wrote to its copy.
    pub fn written(&self, copy: &Path, scratch: &Path) -> PathBuf {
        if self.mounts() { scratch.join("upper0") } else { copy.to_owned() }
    }

    /// The folder in which a command's reports lie, as the host sees it.
    pub fn out(scratch: &Path) -> PathBuf {
        scratch.join("work/out")
    }

    pub async fn run(&self, launch: Launch<'_>) -> Result<Ran> {
        let (work, inside) = (launch.scratch.join("work"), self.inside(launch.scratch));
        ["home", "tmp", "out", "cache"].iter().try_for_each(|name| std::fs::create_dir_all(work.join(name)))?;
        let top = if self.mounts() { &self.root } else { launch.copy };
        let cache = match launch.cache {
            Cache::Keep(kept) if !self.mounts() => kept.to_owned(),
            Cache::From(Some(seed)) if !self.mounts() => carry::copy_folder(seed, &work.join("cache")).await?,
            _ => inside.join("cache"),
        };
        if !self.mounts() {
            self.carried.iter().try_for_each(|folder| carry::mirror(&self.root, folder, launch.copy))?;
        }
        let mut readable = self.toolchains.readable.clone();
        readable.extend(self.carried.iter().filter(|_| !self.mounts()).map(|folder| self.root.join(folder)));
        let writable = [launch.copy, &work, &cache];

        let mut env: BTreeMap<_, OsString> = self.toolchains.environment(top, &inside, &cache, !self.mounts());
        env.extend(launch.env.iter().map(|(name, value)| (name.clone(), value.into())));
        let mut command = match &self.engine {
            Engine::Bubblewrap { program, .. } => {
                self.bubblewrap(program, &launch, &readable, &writable, std::mem::take(&mut env))?
            }
            Engine::Landlock | Engine::None => Command::new("/bin/sh"),
        };
        let cwd = top.join(launch.cwd.unwrap_or_default());
        command.env_clear().envs(env).current_dir("/").args(process::shell_arguments(&cwd, launch.line, launch.args));
        let walls =
            matches!(self.engine, Engine::Landlock).then(|| confine::Walls::new(&readable, &writable, &self.hidden));
        confine::lead_session(&mut command, self.limits, walls.transpose()?);
        let mut ran = process::supervise(command, launch.timeout, self.limits).await?;
        ran.text = ran.text.replace(&format!("{}/", top.display()), "");
        Ok(ran)
    }
}
