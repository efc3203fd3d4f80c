//! `remit cancel`

use anyhow::Result;
use remit_core::ledger::Event;
use remit_core::types::text;
use remit_runtime::scheduler;
use remit_store::journal::{Home, Reader};

use super::{Exit, ui};

#[derive(clap::Args)]
pub struct Args {
    run: String,
    /// Why; the journal keeps it
    #[arg(long, value_name = "TEXT", default_value = "a person cancelled the run")]
    reason: String,
}

pub async fn run(home: &Home, args: Args) -> Result<Exit> {
    let dir = home.find(&args.run)?;
    if Reader::open(&dir)?.outcome().is_none() {
        scheduler::tell(&dir, Event::Cancel { reason: text::clip(&args.reason, 2000) }).await?;
    }
    match Reader::open(&dir)?.outcome() {
        Some(outcome) => ui::out(format!("{} has ended {}.", dir.id, outcome.status)),
        None => ui::out(format!(
            "{0} had done its work and begun to publish its branch, which is too late to cancel.\nIf it has stopped, `remit resume {0}` finishes it and `remit prune {0}` removes it.",
            dir.id
        )),
    }
    Ok(Exit::Done)
}
