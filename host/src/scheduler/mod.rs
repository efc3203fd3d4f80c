//! Starts agents, feeds events to the ledger, and carries out what it decides.

mod base;
mod begin;
mod cast;
mod drive;
mod keeper;
mod rejudge;
mod replay;

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use tokio::sync::mpsc;

pub use base::Step;
pub use begin::{Ticket, begin, try_checks};
pub use cast::{Cast, Component, try_component};
pub use drive::{Attendance, Stop};
pub use rejudge::{Rejudged, rejudge};
pub use replay::replay;

use crate::checks::{Runner, Store, Surroundings};
use crate::gate::{Acceptance, Gate};
use crate::journal::{Header, Home, Owner, RunDir};
use crate::ledger::{Event, Note};
use crate::sandbox::{Environment, Sandbox, Site};
use crate::services::Services;
use crate::team::Team;
use crate::tools::{Ask, Halt, Past, Shared};
use crate::types::{AgentId, Millis, ObjectId};
use crate::workspace::Workspace;
use keeper::Keeper;

/// A run that this process owns, ready to be driven.
pub struct Run {
    keeper: Keeper,
    shared: Arc<Shared>,
    asks: mpsc::UnboundedReceiver<Ask>,
    halts: mpsc::UnboundedReceiver<Halt>,
    cast: Arc<Cast>,
    /// The records of the agents that a stop cut short.
    pasts: HashMap<AgentId, Past>,
    /// Last, so that the run is held until all else has let go of it.
    owner: Owner,
}

impl Run {
    fn new(
        owner: Owner,
        keeper: Keeper,
        gate: Gate,
        services: Services,
        cast: Cast,
        pasts: HashMap<AgentId, Past>,
    ) -> Self {
        let (shared, asks, halts) = Shared::new(gate, services);
        Self { owner, keeper, shared, asks, halts, cast: Arc::new(cast), pasts }
    }

    /// Folds a run's journal into the state that it stopped in.
    pub async fn resume(home: &Home, owner: Owner, on_note: impl FnMut(Millis, Note)) -> Result<Self> {
        let restored = Keeper::restore(&owner, on_note)?;
        let (header, team) = (restored.header, restored.team);
        let cast = Cast::new(home, team.clone())?;
        for name in team.roles.keys() {
            cast.load_stored(name, restored.keeper.ledger.digest_of(name))?;
        }
        let services = Services::connect(&team, &header.root, |_| true).await?;
        let workspace = Arc::new(Workspace::open(&owner.dir.git()));
        let acceptance =
            acceptance(home, team, workspace, &header.root, header.charter.base, header.base_was_named).await?;
        acceptance.keep_in(&restored.keeper.journal);
        acceptance.recall(restored.checked);
        let gate = Gate { acceptance, header, journal: restored.keeper.journal.clone() };
        Ok(Self::new(owner, restored.keeper, gate, services, cast, restored.pasts))
    }

    pub fn dir(&self) -> &RunDir {
        &self.owner.dir
    }

    /// How many records there were before this process added any.
    pub fn resumed_after(&self) -> u64 {
        self.keeper.restored
    }

    pub fn header(&self) -> &Header {
        &self.shared.gate.header
    }
}

async fn acceptance(
    home: &Home,
    team: Arc<Team>,
    workspace: Arc<Workspace>,
    root: &std::path::Path,
    base: ObjectId,
    base_was_named: bool,
) -> Result<Acceptance> {
    let mut acceptance = Acceptance::new(team.clone(), workspace.clone(), base)?;
    if !team.spec.checks.is_empty() || !team.spec.commands.is_empty() {
        let store = Store { folder: home.folder(crate::journal::BUILDS)?, cap: team.limits.caches };
        let git = crate::workspace::Origin::repository(root).ok().and_then(|origin| origin.git_folder());
        let hidden = [Some(home.path.clone()), home.cache(), git].into_iter().flatten();
        let hidden = hidden.filter_map(|path| path.canonicalize().ok()).collect();
        let surroundings =
            Surroundings { root: root.to_owned(), hidden, store, base: acceptance.base.tree, base_was_named };
        acceptance.runner = Some(Runner::new(workspace, team, surroundings).await?);
    }
    Ok(acceptance)
}

/// The sandbox that this team would get, and the toolchains in it.
pub async fn try_sandbox(team: &Team, root: &std::path::Path) -> Result<(Sandbox, Environment)> {
    let sandbox =
        Sandbox::new(Site { spec: &team.spec.sandbox, limits: team.limits, root, hidden: Vec::new() }).await?;
    let tools = sandbox.environment(Vec::new(), &crate::checks::programs(team), None)?;
    Ok((sandbox, tools))
}

/// Gives a person's event to a run, live or stopped, and returns once the journal has it.
pub async fn tell(dir: &RunDir, event: Event) -> Result<()> {
    let posted = dir.post(&event)?;
    while posted.exists() {
        match dir.try_own()? {
            Some(owner) => {
                let mut keeper =
                    Keeper::restore(&owner, |_, _| {}).inspect_err(|_| drop(std::fs::remove_file(&posted)))?.keeper;
                keeper.take_posted(&owner).await?;
            }
            None => tokio::time::sleep(std::time::Duration::from_millis(25)).await,
        }
    }
    Ok(())
}
