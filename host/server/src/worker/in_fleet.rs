//! `remit worker`: takes the turns that a fleet's dispatcher hands it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use remit_core::env::HostEnv;
use remit_core::summary::RunStatus;
use remit_core::types::{Hint, RunId, lock, problem};
use remit_report::startup::Message;
use remit_runtime::Host;
use remit_runtime::setup::{keys, policies};
use remit_store::blocking;
use remit_store::storage::StorageFault;
use tokio::sync::RwLock;

use super::Turn;
use super::record::Stop;
use crate::backend::{Backend, Phase};
use crate::clones::Clones;
use crate::fleet::Fleet;
use crate::limits::{FIRST_TAKEOVER_ALONE, TAKEOVERS, TAKEOVERS_FROM_THE_LOST};
use crate::origin::without_forge_secrets;
use crate::repo::Repo;
use crate::shared_repo::SharedRepo;
use crate::ticket::Ticket;

/// How often a turn looks whether this process's earlier turn at the same run has ended.
const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// How long a turn waits for the database, or behind one that must run alone, before it is left to another worker.
const PATIENCE: Duration = Duration::from_secs(10);
const DATABASE_RETRY_DELAY: Duration = Duration::from_millis(500);
/// How often, and how far apart, a worker tries to say that it has outlived a turn.
const REPORT_ATTEMPTS: usize = 1800;
const REPORT_INTERVAL: Duration = Duration::from_secs(2);

pub struct Worker {
    backend: Arc<Backend>,
    fleet: Arc<dyn Fleet>,
    /// Unlike the host's, it has the forges' tokens.
    env: HostEnv,
    policies: Vec<PathBuf>,
    sign_key: Option<PathBuf>,
    clones: Clones,
    /// Says which worker it is, to whoever looks into a ticket.
    name: String,
    /// Each repository that has been opened, with the settings that it was opened by.
    repos: tokio::sync::Mutex<BTreeMap<String, (String, Arc<Repo>)>>,
    /// The runs at which this process has a turn.
    busy: Mutex<BTreeSet<RunId>>,
    /// Each turn shares this, but for one that must run alone.
    machine: RwLock<()>,
}

/// Ends this process's hold on a run when it is dropped.
struct Busy<'a>(&'a Worker, &'a RunId);

impl Drop for Busy<'_> {
    fn drop(&mut self) {
        self.0.fleet.release(self.1);
        lock(&self.0.busy).remove(self.1);
    }
}

impl Worker {
    /// The host's storage must be the fleet's. `policies` apply besides the server's.
    pub fn new(host: &Host, fleet: Arc<dyn Fleet>, policies: Vec<PathBuf>, sign_key: Option<PathBuf>) -> Result<Self> {
        sign_key.as_deref().map(|path| keys::read_private(path, None)).transpose()?;
        policies::load(host.env(), &policies)?;
        let machine =
            std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_else(|_| "a nameless machine".into());
        Ok(Self {
            backend: Backend::new(without_forge_secrets(host), Some(fleet.clone()))?,
            fleet,
            env: host.env().clone(),
            policies,
            sign_key,
            clones: Clones::in_fleet(host.home())?,
            name: format!("the worker {} on {}", std::process::id(), machine.trim()),
            repos: Default::default(),
            busy: Mutex::default(),
            machine: RwLock::default(),
        })
    }

    /// Begins no more turns.
    pub fn drain(&self) {
        self.backend.phase.send_replace(Phase::Draining);
    }

    /// Has the turns under way put their tickets back in the queue.
    pub fn stop(&self) {
        self.backend.phase.send_replace(Phase::Stopping);
    }

    /// Drives a ticket's run until it stops, and returns whether the ticket has ended. One that is not due is left alone.
    ///
    /// `number` must be higher than that of every turn that was handed out before it. After an error, the ticket must be
    /// handed out again. A turn goes on until a later one claims its run, even if its dispatcher has given up on it.
    pub async fn take_turn(&self, run: &RunId, number: i64) -> Result<bool> {
        while !lock(&self.busy).insert(run.clone()) {
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        let _busy = Busy(self, run);
        self.wait_for_database().await?;
        let ticket = self.ticket(run)?;
        if !ticket.status.is_active() {
            return Ok(ticket.status.is_final());
        }
        let must_run_alone = (FIRST_TAKEOVER_ALONE..=TAKEOVERS_FROM_THE_LOST).contains(&ticket.silent_turns.len());
        if must_run_alone {
            tracing::info!(%run, "a ticket waits to have this worker to itself");
        }
        let (_alone, _shared) = tokio::select! {
            biased;
            () = self.backend.reach(Phase::Draining) => bail!("this worker is stopping"),
            alone = self.machine.write(), if must_run_alone => (Some(alone), None),
            shared = tokio::time::timeout(PATIENCE, self.machine.read()), if !must_run_alone => {
                (None, Some(shared.context("another ticket needs this worker to itself")?))
            }
        };
        let worked = async {
            match self.claim(run, number)? {
                Some((ticket, is_takeover)) => self.work_on(ticket, is_takeover).await,
                None => Ok(()),
            }
        };
        if let Err(error) = worked.await {
            tokio::spawn(report_survival(self.backend.clone(), run.clone(), number));
            return Err(error);
        }
        Ok(self.ticket(run)?.status.is_final())
    }

    /// A worker that gave up at once would be handed the whole queue in moments, and delay every ticket in it.
    async fn wait_for_database(&self) -> Result<()> {
        let deadline = Instant::now() + PATIENCE;
        loop {
            match blocking(|| self.fleet.check_format()) {
                Err(_) if Instant::now() < deadline && self.backend.phase() == Phase::Serving => {
                    tokio::time::sleep(DATABASE_RETRY_DELAY).await;
                }
                checked => return checked,
            }
        }
    }

    fn ticket(&self, run: &RunId) -> Result<Ticket> {
        self.backend.database.ticket(run)?.ok_or_else(|| {
            let hint = "give the workers the servers' `--database`, and each fleet a Temporal namespace of its own";
            problem(format!("the database has no ticket {run}"), hint)
        })
    }

    /// Marks the ticket as this turn's, and says whether it was another's. It is `None` if the ticket is no longer due.
    fn claim(&self, run: &RunId, number: i64) -> Result<Option<(Ticket, bool)>> {
        let claimed = self.backend.update(run, |ticket| {
            if !ticket.status.is_active() {
                return Ok(None);
            }
            if ticket.turn >= number {
                return Err(StorageFault::LockLost);
            }
            let is_takeover = ticket.status == RunStatus::Running;
            ticket.takeovers += u32::from(is_takeover);
            ticket.silent_turns.push(number);
            ticket.begin_turn(number);
            Ok(Some((ticket.clone(), is_takeover)))
        })??;
        if let Some((_, is_takeover)) = &claimed {
            blocking(|| self.fleet.claim(run, number, *is_takeover))?;
        }
        Ok(claimed)
    }

    async fn work_on(&self, ticket: Ticket, is_takeover: bool) -> Result<()> {
        let repo = self.repo(&ticket.repo).await;
        let turn = Turn {
            backend: self.backend.clone(),
            run: ticket.run.clone(),
            number: ticket.turn,
            repo: repo.as_ref().ok().cloned(),
            sign_key: self.sign_key.clone(),
        };
        tracing::info!(run = %turn.run, takeovers = ticket.takeovers, "a worker takes a ticket");
        let driven = match (reason_to_set_aside(&ticket), repo) {
            (Some(reason), _) => Err(reason),
            (None, repo) => {
                let why = if is_takeover { ", as its last one was cut off or lost" } else { "" };
                turn.say(&[Message::Note(format!("{} takes the ticket{why}", self.name))]);
                match repo {
                    Ok(_) => turn.drive_in_own_task(ticket).await,
                    Err(error) => Err(error),
                }
            }
        };
        let stop = match driven {
            Err(error) if error.is::<StorageFault>() => return Err(error),
            Err(error) => Stop::paused_by(&error),
            Ok(stop) => stop,
        };
        if let Some(fault) = &stop.fault {
            tracing::warn!(run = %turn.run, status = stop.status.name(), "a ticket stops: {}", fault.sentence());
        }
        turn.record(&stop).await?;
        turn.wake_if_answered().await;
        Ok(())
    }

    /// The repository as a server last shared it.
    async fn repo(&self, name: &str) -> Result<Arc<Repo>> {
        let stored = blocking(|| self.fleet.repo(name))?.with_context(|| format!("no server has served `{name}`"))?;
        let mut repos = self.repos.lock().await;
        if let Some((_, repo)) = repos.get(name).filter(|(opened_by, _)| *opened_by == stored) {
            return Ok(repo.clone());
        }
        let shared: SharedRepo = serde_json::from_str(&stored).or_problem(
            format!("this worker can't read the settings of `{name}`"),
            "upgrade it to the server's release",
        )?;
        let (uses_forge, server_url) = (shared.uses_forge, shared.server_url.clone());
        let settings = shared.into_settings(name, self.policies.clone());
        let open = async {
            let mut repo = Repo::open(&self.clones, &self.backend.host, &self.env, settings, &server_url).await?;
            if let Some(origin) = repo.origin.as_ref().filter(|_| uses_forge) {
                origin.require_forge(repo.settings.forge)?;
            }
            if let Some((_, earlier)) = repos.get(name) {
                repo.take_turns_with(earlier);
            }
            anyhow::Ok(Arc::new(repo))
        };
        let repo = open.await.with_context(|| format!("the worker that took this ticket can't use `{name}`"))?;
        self.fleet.use_clone(name, &repo.root);
        repos.insert(name.to_owned(), (stored, repo.clone()));
        Ok(repo)
    }
}

/// Says, once the database can be reached, that a turn which failed didn't kill its worker.
async fn report_survival(backend: Arc<Backend>, run: RunId, number: i64) {
    for _ in 0..REPORT_ATTEMPTS {
        if backend.update(&run, |ticket| ticket.silent_turns.retain(|turn| *turn != number)).is_ok() {
            return;
        }
        tokio::time::sleep(REPORT_INTERVAL).await;
    }
}

/// The ticket must have been claimed, so that its last silent turn is this one.
fn reason_to_set_aside(ticket: &Ticket) -> Option<anyhow::Error> {
    let (count, cause, suspect) = if ticket.silent_turns.len() - 1 > TAKEOVERS_FROM_THE_LOST {
        (
            TAKEOVERS_FROM_THE_LOST as u32,
            "each worker that took it was lost",
            "whether it takes all their memory or disk",
        )
    } else if ticket.takeovers > TAKEOVERS {
        (TAKEOVERS, "no worker could finish it", "why they gave it up")
    } else {
        return None;
    };
    Some(problem(
        format!("the ticket is set aside after {count} takeovers, as {cause}"),
        format!("its work is kept; see in the workers' logs {suspect}, then resume or cancel {}", ticket.run),
    ))
}
