//! [`Host`]: what all the runs of one process share, and the way to start one.

mod events;
mod feed;
mod handle;
mod own_task;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use anyhow::Result;
pub use events::{Events, OpenQuestion, RunEvent};
use feed::Feed;
pub use handle::{Outcome, RunHandle, Swapped};
use own_task::in_own_task;
use remit_core::env::HostEnv;
use remit_core::history::History;
use remit_core::journal::Header;
use remit_core::team::Team;
use remit_core::types::{RunId, lock};
use remit_services::{RateLimits, Services};
use remit_store::blocking;
use remit_store::home::Home;
use remit_store::journal::Reader;
use remit_store::storage::Storage;
use tokio::sync::Semaphore;
use tracing::Instrument;

use crate::scheduler::{Controls, PreparedRun, ResumeOptions, Run, RunEnd, RunOptions, StartupStep, explain_pause};
use crate::setup::{RunRequest, policies};
use crate::transfer;
use crate::wasm::WasmEngine;

/// Runs tickets. Make one, and keep it for as long as the program runs: its runs share compiled components, the
/// machine's cores and the pauses that model servers ask for. A clone is the same host.
///
/// It needs a multi-threaded Tokio runtime. A run goes on when its handles and the host are dropped.
#[derive(Clone)]
pub struct Host(Arc<Shared>);

struct Shared {
    env: HostEnv,
    /// For what belongs to this machine: trust, pulled components and caches.
    home: Home,
    storage: Arc<dyn Storage>,
    /// Made at its first use, which a command that only reads runs never comes to.
    wasm: OnceLock<WasmEngine>,
    command_slots: Arc<Semaphore>,
    rate_limits: RateLimits,
    live_runs: Mutex<BTreeMap<RunId, Arc<LiveRun>>>,
}

/// A run that this host is driving, or was.
struct LiveRun {
    header: Arc<Header>,
    resumed_after: u64,
    feed: Arc<Feed>,
    controls: Controls,
}

impl Host {
    /// A host with these environment variables, such as `std::env::vars_os()`. They say where the home is
    /// (`REMIT_HOME`), where toolchains are (`PATH`, `HOME`), and what the teams' keys are. This reads one small file of the home's.
    pub fn new(variables: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>) -> Result<Self> {
        let env = HostEnv::from_iter(variables);
        let home = Home::locate(&env)?;
        Ok(Self::with_storage(env, home.clone(), Arc::new(home)))
    }

    /// As [`Host::new`], with its home in this folder.
    pub fn with_home(
        folder: impl Into<PathBuf>,
        variables: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>,
    ) -> Result<Self> {
        let env = HostEnv::from_iter(variables);
        let home = Home::at(folder.into(), &env)?;
        Ok(Self::with_storage(env, home.clone(), Arc::new(home)))
    }

    /// Starts a run of a `Ticket`, and returns once it exists. An error means that nothing was started.
    pub async fn start(&self, ticket: impl Into<RunRequest>) -> Result<RunHandle> {
        let request = ticket.into();
        let options = request.options.clone();
        let host = self.clone();
        in_own_task(async move { host.start_prepared(request.prepare(&host).await?, options).await }).await
    }

    /// Goes on with a run that has stopped. For one that has ended, this is the same as [`Host::open`].
    ///
    /// `run` is a run's id, its last digits, or `last`.
    pub async fn resume(&self, run: &str) -> Result<RunHandle> {
        let host = self.clone();
        let run = run.to_owned();
        in_own_task(async move { host.resume_with(&run, ResumeOptions::default()).await }).await
    }

    /// A handle to any run in the home: live or not, and of this host or another. It starts nothing.
    pub async fn open(&self, run: &str) -> Result<RunHandle> {
        let host = self.clone();
        let run = run.to_owned();
        let stored = tokio::task::spawn_blocking(move || host.storage().find_run(&run)).await??;
        let live = self.live_run(stored.id());
        Ok(RunHandle { host: self.clone(), stored, live })
    }

    /// Drives a run in a task of its own.
    fn spawn(&self, run: Run, feed: Arc<Feed>, options: RunOptions) -> RunHandle {
        let stored = run.stored();
        let id = stored.id().clone();
        let live = Arc::new(LiveRun {
            header: run.header().clone(),
            resumed_after: run.resumed_after,
            feed,
            controls: Controls::default(),
        });
        lock(&self.0.live_runs).insert(id.clone(), live.clone());
        let handle = RunHandle { host: self.clone(), stored, live: Some(live.clone()) };

        options.observer.notify(StartupStep::Driving(&id));
        let host = self.clone();
        let span = tracing::info_span!("run", %id);
        let driven = live.clone();
        let driving = tokio::spawn(async move { run.drive(&options, &driven.controls).await }.instrument(span));
        // A second task, so that whoever waits for the run hears of it even if its own task panics.
        tokio::spawn(async move {
            let end = driving.await.unwrap_or_else(|panic| {
                let error = anyhow::Error::from(panic).context("Remit has a bug");
                RunEnd::Paused(Arc::new(explain_pause(error, &live.header)))
            });
            // The run is unlocked by now, so it may have been resumed already.
            lock(&host.0.live_runs).retain(|_, other| !Arc::ptr_eq(other, &live));
            live.feed.end(end);
        });
        handle
    }

    fn live_run(&self, id: &RunId) -> Option<Arc<LiveRun>> {
        lock(&self.0.live_runs).get(id).cloned()
    }

    pub(crate) fn wasm(&self) -> Result<&WasmEngine> {
        if let Some(wasm) = self.0.wasm.get() {
            return Ok(wasm);
        }
        let wasm = WasmEngine::new(self.home().cache())?;
        Ok(self.0.wasm.get_or_init(|| wasm))
    }

    pub(crate) fn command_slots(&self) -> Arc<Semaphore> {
        self.0.command_slots.clone()
    }
}

/// For Remit's own crates. These are no part of the library's API.
#[doc(hidden)]
impl Host {
    /// A host that keeps its runs in `storage`, and not in its home.
    pub fn with_storage(env: HostEnv, home: Home, storage: Arc<dyn Storage>) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self(Arc::new(Shared {
            env,
            home,
            storage,
            wasm: OnceLock::new(),
            command_slots: Arc::new(Semaphore::new(cores)),
            rate_limits: RateLimits::default(),
            live_runs: Mutex::default(),
        }))
    }

    /// A host with the same home and storage, that lacks some environment variables.
    pub fn without_variables(&self, is_left_out: impl Fn(&str) -> bool) -> Self {
        let env = self.env().all().filter(|(name, _)| !name.to_str().is_some_and(&is_left_out)).collect();
        Self::with_storage(env, self.home().clone(), self.0.storage.clone())
    }

    pub fn env(&self) -> &HostEnv {
        &self.0.env
    }

    pub fn home(&self) -> &Home {
        &self.0.home
    }

    pub fn storage(&self) -> &dyn Storage {
        &*self.0.storage
    }

    /// Finds the keys and starts the servers for the roles that `wanted` picks.
    pub async fn connect(&self, team: &Team, root: &Path, wanted: impl Fn(&str) -> bool) -> Result<Services> {
        Services::connect(team, root, self.env(), &self.0.rate_limits, wanted).await
    }

    pub async fn start_prepared(&self, prepared: PreparedRun, options: RunOptions) -> Result<RunHandle> {
        let feed = Arc::new(Feed::new());
        let run = Run::begin(self, prepared, &options.observer, feed.on_commit()).await?;
        tracing::info!(run = %run.header().info.run, "a run begins");
        Ok(self.spawn(run, feed, options))
    }

    pub async fn resume_with(&self, run: &str, options: ResumeOptions) -> Result<RunHandle> {
        let policies = blocking(|| policies::load_with(self.env(), &options.policies, &options.policy_texts))?;
        let stored = blocking(|| self.storage().find_run(run))?;
        let lock = blocking(|| stored.lock())?;
        if blocking(|| anyhow::Ok(Reader::open(&stored)?.outcome().is_some()))? {
            if options.run.sign_key.is_some() {
                options.run.observer.notify(StartupStep::Warning(&format!(
                    "the run has ended, so `--sign-key` changes nothing; to have its work signed by another key, use \
                     `remit run --from {} --base REF --sign-key FILE`",
                    stored.id()
                )));
            }
            // The last host may have been killed between the run's end and its own.
            blocking(|| remit_exec::sandbox::sweep(&self.env().temp_dir()));
            return Ok(RunHandle { host: self.clone(), stored, live: None });
        }
        let header = blocking(|| {
            transfer::check_trusted(&stored, &policies)?;
            transfer::attach_repository(&*lock, options.repo.as_deref())?;
            Reader::open(&stored)?.header()
        })?;
        let options = options.run;
        let feed = Arc::new(Feed::new());
        let mut history = History::default();
        let resumed =
            Run::resume(self, lock, &policies, &options, |at, note| history.add_note(at, note), feed.on_commit()).await;
        let run = resumed.map_err(|error| explain_pause(error, &header))?;
        feed.start_after(run.resumed_after, history);
        tracing::info!(run = %stored.id(), records = run.resumed_after, "a run is resumed");
        Ok(self.spawn(run, feed, options))
    }
}
