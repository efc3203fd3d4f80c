//! `remit cancel`: ends a run permanently.

use anyhow::Result;
use remit_core::ledger::CommandRejected;
use remit_runtime::Host;
use remit_store::journal::Reader;

use super::flags::ServerArgs;
use super::{Exit, remote, ui};

#[derive(clap::Args)]
pub struct Args {
    /// The run's id, its last digits, or `last`
    run: String,
    /// The reason, which is recorded in the journal [default: "a person cancelled the run"]
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    #[command(flatten)]
    server: ServerArgs,
}

pub async fn run(host: &Host, args: Args) -> Result<Exit> {
    if let Some(url) = &args.server.url {
        let (client, run) = remote::open(host, url, &args.run).await?;
        client.cancel(&run, &args.reason.unwrap_or_default()).await?;
        ui::out(format!("{run} has ended {}.", client.wait_until_stopped(&run).await?.name()));
        return Ok(Exit::Done);
    }
    let run = host.open(&args.run).await?;
    // A run that rejects the command has ended or is about to. The message below says which.
    if let Err(error) = run.cancel(args.reason.as_deref().unwrap_or("a person cancelled the run")).await
        && !error.is::<CommandRejected>()
    {
        return Err(error);
    }
    let stored = run.stored();
    match Reader::open(stored)?.outcome() {
        Some(outcome) => ui::out(format!("{} has ended {}.", stored.id(), outcome.status)),
        None => ui::out(format!(
            "{0} had done its work and begun to publish its branch, which is too late to cancel.\nIf it has stopped, `remit resume {0}` finishes it and `remit prune {0}` removes it.",
            stored.id()
        )),
    }
    Ok(Exit::Done)
}
