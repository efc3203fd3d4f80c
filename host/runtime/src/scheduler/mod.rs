//! Starts agents, feeds events to the ledger, and carries out what it decides.

mod base;
mod begin;
mod component_set;
mod drive;
mod driver;
mod rejudge;
mod replay;

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
pub use base::Step;
pub use begin::{PreparedRun, begin, try_checks};
pub use component_set::{Component, ComponentSet, try_component};
pub use drive::{RunEnd, RunOptions};
use driver::LedgerDriver;
pub use rejudge::{Rejudged, rejudge};
use remit_core::journal::Header;
use remit_core::ledger::{Event, Note};
use remit_core::team::Team;
use remit_core::types::{AgentId, Millis, ObjectId};
use remit_exec::checks::{CacheStore, Runner, RunnerConfig};
use remit_exec::sandbox::{Environment, Sandbox, SandboxConfig};
use remit_services::Services;
use remit_store::journal::{Home, RunDir, RunLock};
use remit_store::workspace::Workspace;
pub use replay::replay;

use crate::gate::Checker;
use crate::tools::{RecordedWork, RunContext, RunSignals};

/// A run that this process owns, ready to be driven.
pub struct Run {
    driver: LedgerDriver,
    run: Arc<RunContext>,
    signals: RunSignals,
    component_set: Arc<ComponentSet>,
    /// The records of the agents that a stop cut short.
    recorded_work: HashMap<AgentId, RecordedWork>,
    /// Last, so that the run is held until all else has let go of it.
    owner: RunLock,
}

impl Run {
    fn new(
        owner: RunLock,
        driver: LedgerDriver,
        header: Header,
        checker: Checker,
        services: Services,
        component_set: ComponentSet,
        recorded_work: HashMap<AgentId, RecordedWork>,
    ) -> Self {
        let (run, signals) = RunContext::new(header, driver.journal.clone(), checker, services);
        Self { owner, driver, run, signals, component_set: Arc::new(component_set), recorded_work }
    }

    /// Folds a run's journal into the state that it stopped in.
    pub async fn resume(home: &Home, owner: RunLock, on_note: impl FnMut(Millis, Note)) -> Result<Self> {
        let restored = LedgerDriver::restore(&owner, on_note)?;
        let (header, team) = (restored.header, restored.team);
        let component_set = ComponentSet::new(home, team.clone())?;
        for (role, digest) in restored.driver.ledger.components() {
            component_set.load_stored(role, *digest)?;
        }
        let services = Services::connect(&team, &header.root, |_| true).await?;
        let workspace = Arc::new(Workspace::open(&owner.dir.git()));
        let checker = checker(home, team, workspace, &header.root, header.info.base, header.base_was_named).await?;
        checker.keep_in(&restored.driver.journal);
        checker.recall(restored.results);

        Ok(Self::new(owner, restored.driver, header, checker, services, component_set, restored.recorded_work))
    }

    pub fn dir(&self) -> &RunDir {
        &self.owner.dir
    }

    /// How many records there were before this process added any.
    pub fn resumed_after(&self) -> u64 {
        self.driver.restored
    }

    pub fn header(&self) -> &Header {
        &self.run.header
    }
}

async fn checker(
    home: &Home,
    team: Arc<Team>,
    workspace: Arc<Workspace>,
    root: &std::path::Path,
    base: ObjectId,
    base_was_named: bool,
) -> Result<Checker> {
    let mut checker = Checker::new(team.clone(), workspace.clone(), base)?;
    if !team.spec.checks.is_empty() || !team.spec.commands.is_empty() {
        let store = CacheStore { folder: home.folder(remit_store::journal::BUILDS)?, cap: team.limits.caches };
        let git = remit_store::workspace::Checkout::repository(root).ok().and_then(|checkout| checkout.git_folder());
        let hidden = [Some(home.path.clone()), home.cache(), git].into_iter().flatten();
        let hidden = hidden.filter_map(|path| path.canonicalize().ok()).collect();
        let config = RunnerConfig { root: root.to_owned(), hidden, store, base: checker.base.tree, base_was_named };
        checker.runner = Some(Runner::new(workspace, team, config).await?);
    }
    Ok(checker)
}

/// The sandbox that this team would get, and the toolchains in it.
pub async fn try_sandbox(team: &Team, root: &std::path::Path) -> Result<(Sandbox, Environment)> {
    let sandbox =
        Sandbox::new(SandboxConfig { spec: &team.spec.sandbox, limits: team.limits, root, hidden: Vec::new() }).await?;
    let tools = sandbox.environment(Vec::new(), &remit_exec::checks::programs(team), None)?;
    Ok((sandbox, tools))
}

/// Gives a person's event to a run, live or stopped, and returns once the journal has it.
pub async fn tell(dir: &RunDir, event: Event) -> Result<()> {
    let posted = dir.post(&event)?;
    while posted.exists() {
        match dir.try_own()? {
            Some(owner) => {
                let mut driver = LedgerDriver::restore(&owner, |_, _| {})
                    .inspect_err(|_| drop(std::fs::remove_file(&posted)))?
                    .driver;
                driver.take_posted(&owner).await?;
            }
            None => tokio::time::sleep(std::time::Duration::from_millis(25)).await,
        }
    }
    Ok(())
}
