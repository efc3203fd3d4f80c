//! `remit swap`: replaces a role's component in a run that has not ended.

use anyhow::Result;
use remit_core::ledger::CommandRejected;
use remit_core::types::{problem, text};
use remit_runtime::{Host, Swapped};

use super::flags::parse_role_override;
use super::{Exit, startup, ui};

#[derive(clap::Args)]
pub struct Args {
    /// The run's id, its last digits, or `last`
    run: String,
    /// The role, and the component to use for its future attempts
    #[arg(value_name = "NAME=COMPONENT", value_parser = parse_role_override)]
    role: (String, String),
}

pub async fn run(host: &Host, Args { run, role: (role, component) }: Args) -> Result<Exit> {
    let run = host.open(&run).await?;
    let swapped = run.swap_with(&role, &component, &startup::observer()).await;
    let Swapped { old, new, old_tools, new_tools } = swapped.map_err(|error| match error.downcast_ref() {
        Some(CommandRejected::RunHasEnded) => problem(
            format!("{} has ended", run.id()),
            format!("try the component on its changes with `remit rejudge {} --role {role}={component}`", run.id()),
        ),
        _ => error,
    })?;
    let tools = if old_tools == new_tools {
        "the same".to_owned()
    } else {
        format!("gains {}; drops {}", text::list(&new_tools - &old_tools), text::list(&old_tools - &new_tools))
    };
    ui::out(format!(
        "`{role}` was {} and is now {}. Attempts under way keep the old one, but no change lands on its approval.\nTools: {tools}",
        old.short(),
        new.short()
    ));
    Ok(Exit::Done)
}
