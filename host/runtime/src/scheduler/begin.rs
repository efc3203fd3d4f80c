//! Beginning a run, which then exists, and has its base still to check. Whatever is refused here leaves nothing behind.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use remit_core::journal::Header;
use remit_core::ledger::{Ledger, Order, RunInfo};
use remit_core::team::Team;
use remit_core::types::{Hint, RunSecret};
use remit_services::Services;
use remit_store::journal::{Home, Journal, RunLock};
use remit_store::workspace::{Authorship, Checkout, Start, Workspace};

use super::driver::LedgerDriver;
use super::{Component, ComponentSet, Run, Step, base};
use crate::gate::Baseline;

pub struct PreparedRun {
    pub team: Arc<Team>,
    pub team_name: String,
    pub components: BTreeMap<String, Component>,
    pub checkout: Checkout,
    pub start: Start,
    /// The first task.
    pub order: Order,
    pub must_pass: Vec<String>,
}

/// Removes a run that never began, also when its future is dropped.
struct RemoveOnDrop(Option<RunLock>);

impl Drop for RemoveOnDrop {
    fn drop(&mut self) {
        self.0.take().map(RunLock::remove);
    }
}

pub async fn begin(home: &Home, ticket: PreparedRun, tell: impl Fn(Step)) -> Result<Run> {
    let PreparedRun { team, team_name, components, checkout, start, order, must_pass } = ticket;
    if let Some(job) = team.jobs.get(&team.start) {
        job.takes.check("a run's input, `{}`,", &order.input).or_problem(
            format!("a run can't start with the job `{}`", team.start),
            "set `start` to a job that takes an empty object",
        )?;
    }
    let services = Services::connect(&team, &checkout.root, |_| true).await?;
    let component_set = ComponentSet::new(home, team.clone())?;
    for (role, component) in &components {
        component_set.load(role, component, || tell(Step::Compiling(component)))?;
        home.store_component(component.manifest.digest, &component.bytes)?;
    }
    let owner = home.new_run()?;
    let (dir, mut guard) = (owner.dir.clone(), RemoveOnDrop(Some(owner)));

    let (started, committer) = (jiff::Timestamp::now().as_millisecond(), checkout.committer());
    let by = Authorship { name: committer.0.clone(), email: committer.1.clone(), at: started };
    let (workspace, base) = Workspace::create(&dir.git(), &checkout, &start, &by)?;
    let base_was_named = start.commit == Some(base) && start.earlier.is_none();
    let checker = super::checker(home, team.clone(), Arc::new(workspace), &checkout.root, base, base_was_named).await?;

    let mut secret = [0; 32];
    getrandom::fill(&mut secret).map_err(|error| anyhow::anyhow!("the system gives no random numbers: {error}"))?;
    let secret = RunSecret::new(secret);
    let digests = components.iter().map(|(role, component)| (role.clone(), component.manifest.digest)).collect();
    let info = RunInfo {
        run: dir.id,
        goal: order.goal.clone(),
        base,
        inherited_from: start.inherited_from,
        secret,
        digests,
        checks: BTreeMap::new(),
    };
    let header = Header {
        rules: team.rules,
        started,
        info,
        order,
        team_name,
        team: team.complete.clone(),
        root: checkout.root,
        committer,
        must_pass,
        base_was_named,
    };
    let Some(owner) = guard.0.as_ref() else { anyhow::bail!("the run has gone") };
    let journal = Journal::create(owner, header.clone())?;
    checker.keep_in(&journal);
    journal.sync().await?;

    let Some(owner) = guard.0.take() else { anyhow::bail!("the run has gone") };
    let driver = LedgerDriver::new(Ledger::new(team, header.info.clone())?, journal.clone());
    Ok(Run::new(owner, driver, header, checker, services, component_set, Default::default()))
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
    checkout: &Checkout,
    start: &Start,
    tell: impl Fn(Step) + Sync,
) -> Result<Tried> {
    let (folder, (name, email)) = (tempfile::tempdir()?, checkout.committer());
    let (workspace, base) = Workspace::create(folder.path(), checkout, start, &Authorship { name, email, at: 0 })?;
    let checker = super::checker(home, team, Arc::new(workspace), &checkout.root, base, true).await?;
    let baselines = base::check(&checker, &[], &tell).await?;
    let carried =
        checker.runner()?.environment(drop).await?.carried.iter().filter(|carried| carried.root == checkout.root);
    Ok(Tried {
        carried: carried.map(|carried| carried.path.clone()).collect(),
        may_lack_dependencies: baselines.iter().any(Baseline::may_lack_dependencies),
    })
}
