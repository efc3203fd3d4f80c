//! `remit swap`

use std::sync::Arc;

use anyhow::Result;
use remit_core::ledger::Event;
use remit_core::types::{problem, text};
use remit_runtime::scheduler::{self, Component, ComponentSet, Step};
use remit_runtime::setup;
use remit_store::journal::{Home, Reader, Select};

use super::{Exit, run, ui};

#[derive(clap::Args)]
pub struct Args {
    run: String,
    /// The role, and the component that its next agents are to run
    #[arg(value_name = "NAME=COMPONENT", value_parser = setup::assignment)]
    role: (String, String),
}

pub async fn run(home: &Home, Args { run, role: (role, name) }: Args) -> Result<Exit> {
    let dir = home.find(&run)?;
    let (header, history) = Reader::open(&dir)?.history(Select::Notes)?;
    let ended = || {
        problem(
            format!("{} has ended", dir.id),
            format!("try the component on its changes with `remit rejudge {} --role {role}={name}`", dir.id),
        )
    };
    let known = &header.info.digests;
    let old = history.swapped.get(&role).or(known.get(&role)).ok_or_else(|| {
        problem(format!("the team has no role `{role}`"), format!("it has {}", text::list(known.keys())))
    })?;
    if history.outcome.is_some() {
        return Err(ended());
    }
    let team = Arc::new(header.restore_team()?);
    let new = setup::find_component(home, &name, None).await?;
    let digest = new.manifest.digest;
    if let Some(pin) = team.spec.roles.get(&role).and_then(|spec| spec.digest).filter(|pin| *pin != digest) {
        return Err(problem(format!("this run's team pins `{role}` to {pin}"), "start a new run with another pin"));
    }
    if let Some((message, _)) = new.beyond(&team, &role) {
        return Err(problem(
            message,
            "a run's grants never change, so the old component stays; use one that needs no more",
        ));
    }
    setup::check_signer(&team, &new)?;
    let loaded = ComponentSet::new(home, team.clone())?.load(&role, &new, || run::tell(Step::Compiling(&new)))?;
    if let Some(stop) = loaded.try_out(team.limits.memory).await? {
        return Err(problem(format!("`{name}` can't start: {stop}"), "the old component stays; mend this one"));
    }
    home.store_component(digest, &new.bytes)?;
    scheduler::tell(&dir, Event::Swap { role: role.clone(), digest }).await?;
    if Reader::open(&dir)?.outcome().is_some()
        && Reader::open(&dir)?.history(Select::Notes)?.1.swapped.get(&role) != Some(&digest)
    {
        return Err(ended());
    }

    let (before, after) = (Component::new("", home.component(*old)?.into())?.manifest.tools, new.manifest.tools);
    let tools = if before == after {
        "the same".to_owned()
    } else {
        format!("gains {}; drops {}", text::list(&after - &before), text::list(&before - &after))
    };
    ui::out(format!(
        "`{role}` was {} and is now {}. Attempts under way keep the old one.\nTools: {tools}",
        old.short(),
        digest.short()
    ));
    Ok(Exit::Done)
}
