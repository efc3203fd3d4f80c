//! Beginning a run, which then exists, and has its base still to check. Whatever is refused here leaves nothing behind.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;

use super::keeper::Keeper;
use super::{Cast, Component, Run, Step, base};
use crate::gate::{Baseline, Gate};
use crate::journal::{Header, Home, Journal, Owner};
use crate::ledger::{Charter, Ledger, Order};
use crate::services::Services;
use crate::team::Team;
use crate::types::{Digest, Hint, Seal};
use crate::workspace::{Authorship, Origin, Start, Workspace};

pub struct Ticket {
    pub team: Arc<Team>,
    pub team_name: String,
    pub components: BTreeMap<String, Component>,
    pub origin: Origin,
    pub start: Start,
    /// The first task.
    pub order: Order,
    pub must_pass: Vec<String>,
}

/// Removes a run that never began, also when its future is dropped.
struct Unbegun(Option<Owner>);

impl Drop for Unbegun {
    fn drop(&mut self) {
        self.0.take().map(Owner::remove);
    }
}

pub async fn begin(home: &Home, ticket: Ticket, tell: impl Fn(Step)) -> Result<Run> {
    let Ticket { team, team_name, components, origin, start, order, must_pass } = ticket;
    if let Some(job) = team.jobs.get(&team.start) {
        job.takes.check("a run's input, `{}`,", &order.input).or_problem(
            format!("a run can't start with the job `{}`", team.start),
            "set `start` to a job that takes an empty object",
        )?;
    }
    let services = Services::connect(&team, &origin.root, |_| true).await?;
    let cast = Cast::new(home, team.clone())?;
    for (role, component) in &components {
        cast.load(role, component, || tell(Step::Compiling(component)))?;
        home.store_component(component.manifest.digest, &component.bytes)?;
    }
    let owner = home.new_run()?;
    let (dir, mut unbegun) = (owner.dir.clone(), Unbegun(Some(owner)));

    let (started, committer) = (jiff::Timestamp::now().as_millisecond(), origin.committer());
    let by = Authorship { name: committer.0.clone(), email: committer.1.clone(), at: started };
    let (workspace, base) = Workspace::create(&dir.git(), &origin, &start, &by)?;
    let base_was_named = start.commit == Some(base) && start.earlier.is_none();
    let acceptance =
        super::acceptance(home, team.clone(), Arc::new(workspace), &origin.root, base, base_was_named).await?;

    let mut secret = [0; 32];
    getrandom::fill(&mut secret).map_err(|error| anyhow::anyhow!("the system gives no random numbers: {error}"))?;
    let seal = Seal(Digest(secret));
    let digests = components.iter().map(|(role, component)| (role.clone(), component.manifest.digest)).collect();
    let charter = Charter {
        run: dir.id,
        goal: order.goal.clone(),
        base,
        inherited_from: start.inherited_from,
        seal,
        digests,
        checks: BTreeMap::new(),
    };
    let header = Header {
        rules: team.rules,
        started,
        charter,
        order,
        team_name,
        team: team.complete.clone(),
        root: origin.root,
        committer,
        must_pass,
        base_was_named,
    };
    let Some(owner) = unbegun.0.as_ref() else { anyhow::bail!("the run has gone") };
    let journal = Journal::create(owner, header.clone())?;
    acceptance.keep_in(&journal);
    journal.sync().await?;

    let Some(owner) = unbegun.0.take() else { anyhow::bail!("the run has gone") };
    let keeper = Keeper::new(Ledger::new(team, header.charter.clone()), journal.clone());
    Ok(Run::new(owner, keeper, Gate { acceptance, header, journal }, services, cast, Default::default()))
}

/// What trying the checks has shown.
pub struct Tried {
    /// What commands got from the checkout.
    pub carried: Vec<String>,
    pub may_lack_dependencies: bool,
}

/// Runs the checks as a run would at its start, and begins none.
pub async fn try_checks(
    home: &Home,
    team: Arc<Team>,
    origin: &Origin,
    start: &Start,
    tell: impl Fn(Step) + Sync,
) -> Result<Tried> {
    let (folder, (name, email)) = (tempfile::tempdir()?, origin.committer());
    let (workspace, base) = Workspace::create(folder.path(), origin, start, &Authorship { name, email, at: 0 })?;
    let acceptance = super::acceptance(home, team, Arc::new(workspace), &origin.root, base, true).await?;
    let baselines = base::check(&acceptance, &[], &tell).await?;
    let carried =
        acceptance.runner()?.environment(drop).await?.carried.iter().filter(|carried| carried.root == origin.root);
    Ok(Tried {
        carried: carried.map(|carried| carried.path.clone()).collect(),
        may_lack_dependencies: baselines.iter().any(Baseline::may_lack_dependencies),
    })
}
