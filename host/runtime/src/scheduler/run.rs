//! A run whose lock this host holds, and how to resume one from its journal.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use remit_core::journal::{Header, Record};
use remit_core::keys::SigningKey;
use remit_core::ledger::Note;
use remit_core::policy::Policies;
use remit_core::team::{Rules, Team};
use remit_core::types::{AgentId, Hint, Millis, ObjectId, Tool, problem};
use remit_exec::checks::{CacheStore, Runner, RunnerConfig, input_files};
use remit_services::Services;
use remit_store::blocking;
use remit_store::home::BUILDS;
use remit_store::journal::OnCommit;
use remit_store::storage::{RunLock, RunRef};
use remit_store::workspace::{Checkout, Workspace};

use super::driver::Restored;
use super::{ComponentSet, LedgerDriver, RunOptions, SharedDriver};
use crate::Host;
use crate::gate::Checker;
use crate::setup::policies::safeguards_of_run;
use crate::setup::{keys, review};
use crate::tools::{RecordedWork, RunContext, RunSignals};
use crate::transfer::check_base_is_whole;

/// A run that is ready to be driven.
pub struct Run {
    pub(super) driver: Arc<SharedDriver>,
    /// How many records the journal had when the run was resumed. It is 0 for a new run.
    pub resumed_after: u64,
    pub(super) context: Arc<RunContext>,
    pub(super) signals: RunSignals,
    pub(super) components: Arc<ComponentSet>,
    /// What the journal holds about the agents that were working when the run last stopped.
    pub(super) recorded_work: HashMap<AgentId, RecordedWork>,
    pub(super) host: Host,
    /// The key that signs the commits when they are published.
    pub(super) sign_key: Option<SigningKey>,
    /// This must be the last field, so that the run stays locked until the others have been dropped.
    pub(super) lock: Box<dyn RunLock>,
}

impl Run {
    /// Rebuilds the state in which a run stopped. `on_note` gets each earlier note, and `on_commit` gets new records.
    pub async fn resume(
        host: &Host,
        lock: Box<dyn RunLock>,
        policies: &Policies,
        options: &RunOptions,
        on_note: impl FnMut(Millis, Note),
        on_commit: OnCommit,
    ) -> Result<Self> {
        let Restored { driver, header, team, recorded_work, results, sign_key: recorded_key } =
            blocking(|| LedgerDriver::restore(&*lock, on_note, on_commit))?;
        if team.makes_changes() {
            blocking(|| check_base_is_whole(&lock.run(), header.info.base))?;
        }
        if !policies.is_empty() {
            let safeguards = blocking(|| safeguards_of_run(host, &header, &team, &driver.ledger.all_components()))?;
            let run = &header.info.run;
            policies.check(&safeguards).or_problem(
                format!("{run} is not resumed, because today's policy forbids it"),
                format!("end it with `remit cancel {run}`, and carry its work on under this policy with `remit run --from {run}`"),
            )?;
        }
        let sign_key = blocking(|| options.read_sign_key(recorded_key.as_ref()))?;
        if sign_key.is_some() {
            check_can_be_signed(&header, &team)?;
        }
        let components = ComponentSet::new(host, team.clone());
        for (role, digest) in driver.ledger.components() {
            blocking(|| components.load_stored(role, *digest))?;
        }
        let services = connect_again(host, &team, &header, |_| true).await?;
        let workspace = Arc::new(blocking(|| Workspace::open_run(&lock.run()))?);
        if let Some(key) = &sign_key {
            keys::check_out_of_reach(host, &key.file, &team, (&header.root, &workspace, header.info.base)).await?;
            // The same key from a pipe says nothing about where to find it next time.
            let is_recorded = recorded_key.is_some_and(|old| {
                old.fingerprint == key.file.fingerprint && (old.path == key.file.path || !key.file.path.is_file())
            });
            if !is_recorded {
                driver.journal.record(Record::SignKey(key.file.clone()));
            }
        }
        let checker = new_checker(host, team, workspace, &header.root, BaseCommit::of(&header)).await?;
        checker.check_agents(&header.root)?;
        checker.set_journal(&driver.journal);
        checker.restore_results(results);
        let (context, signals) = RunContext::new(host, header, driver.journal.clone(), checker, services);
        if let Some(sources) = driver.ledger.sources() {
            context.documents.keep_to(sources);
        }
        Ok(Self {
            resumed_after: driver.restored_records,
            driver: SharedDriver::new(driver),
            context,
            signals,
            components: Arc::new(components),
            recorded_work,
            host: host.clone(),
            sign_key: sign_key.map(|loaded| loaded.key),
            lock,
        })
    }

    /// Returns the run's place in storage.
    pub fn stored(&self) -> RunRef {
        self.lock.run()
    }

    pub fn header(&self) -> &Arc<Header> {
        &self.context.header
    }
}

/// Finds the keys and starts the servers of a stored run, for the roles that `wanted` picks.
pub(super) async fn connect_again(
    host: &Host,
    team: &Team,
    header: &Header,
    wanted: impl Fn(&str) -> bool,
) -> Result<Services> {
    let reviewed_base = header.reviewed.as_ref().map(|_| header.info.base);
    review::connect(host, team, &header.root, reviewed_base, wanted).await
}

/// Refuses a key for a run that began without one, if its journal lacks what a statement needs.
fn check_can_be_signed(header: &Header, team: &Team) -> Result<()> {
    let run = &header.info.run;
    let why_not = if !team.makes_changes() {
        return Err(keys::nothing_to_sign());
    } else if header.reviewed.is_some() {
        return Err(problem(format!("{run} is a review, which makes nothing to sign"), "leave out `--sign-key`"));
    } else if header.rules < Rules::V4 {
        "an earlier release began it"
    } else if header.info.inherited_from.is_some() {
        "it builds on what an earlier run landed"
    } else {
        return Ok(());
    };
    Err(problem(
        format!("{run} can't be signed, because {why_not}"),
        format!("leave out `--sign-key`; or cancel it, and run `remit run --from {run} --sign-key FILE`"),
    ))
}

/// The commit that a run starts from.
pub(super) struct BaseCommit {
    pub commit: ObjectId,
    /// See [`Header::base_was_named`].
    pub was_named: bool,
    /// See [`Header::first_base`].
    pub first: Option<ObjectId>,
}

impl BaseCommit {
    pub fn of(header: &Header) -> Self {
        Self { commit: header.info.base, was_named: header.base_was_named, first: header.first_base }
    }
}

/// Makes a run's checker. It gets a sandbox only if the team has checks, commands or an agent to run in one.
pub(super) async fn new_checker(
    host: &Host,
    team: Arc<Team>,
    workspace: Arc<Workspace>,
    root: &Path,
    base: BaseCommit,
) -> Result<Checker> {
    let mut checker = Checker::new(team.clone(), workspace.clone(), base.commit, host.env().clone())?;
    if team.checks.is_empty() && team.commands.is_empty() && team.holders(Tool::Agent).next().is_none() {
        return Ok(checker);
    }
    let inputs_in = |commit| input_files(&workspace, &team.setup_inputs, workspace.tree_of(commit)?);
    let base_has_unlanded_inputs = match base.first {
        Some(first) => inputs_in(first)? != inputs_in(base.commit)?,
        None => false,
    };
    let config = blocking(|| {
        let home = host.home();
        let git = Checkout::repository(root).ok().and_then(|checkout| checkout.git_folder());
        // Commands must not see Remit's own files, or the repository's history.
        let hidden = [Some(home.path.clone()), home.cache(), git].into_iter().flatten();
        anyhow::Ok(RunnerConfig {
            root: root.to_owned(),
            store: CacheStore { folder: home.create_folder(BUILDS)?, cap: team.limits.caches },
            hidden: hidden.filter_map(|path| path.canonicalize().ok()).collect(),
            base: checker.base.tree,
            base_was_named: base.was_named,
            base_has_unlanded_inputs,
            env: host.env().clone(),
            slots: host.command_slots(),
        })
    })?;
    checker.runner = Some(Runner::new(workspace, team, config).await?);
    Ok(checker)
}
