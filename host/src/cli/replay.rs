//! `remit replay`: verifies a run's journal, and runs its components against it again.

use anyhow::Result;
use remit_core::types::{json, text};
use remit_runtime::{Host, scheduler};

use super::{Exit, ui};
use crate::report::grouped;

#[derive(clap::Args)]
pub struct Args {
    /// The run's id, its last digits, or `last`
    run: String,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub async fn run(host: &Host, args: Args) -> Result<Exit> {
    let stored = host.storage().find_run(&args.run)?;
    let replayed = match scheduler::replay(host, &stored).await {
        Ok(replayed) => replayed,
        Err(error) => {
            ui::error(&error);
            return Ok(Exit::NotDone);
        }
    };
    match &replayed.divergence {
        _ if args.json => ui::json(&json::value(&replayed)),
        Some(divergence) => {
            ui::out(format!("{} diverges at record {}: {}", stored.id(), divergence.record, divergence.how))
        }
        None => ui::out(format!(
            "{} replays with no divergence.\n  Its {} records are unaltered, by the hash that is kept {}.\n  {} and {} were run again, through {}.",
            stored.id(),
            grouped(replayed.records),
            if replayed.anchored_in_branch { "beside the journal and in its branch" } else { "beside the journal" },
            text::count(replayed.bids, "bid"),
            text::count(replayed.agents, "agent"),
            text::count(replayed.calls, "call"),
        )),
    }
    Ok(if replayed.divergence.is_some() { Exit::NotDone } else { Exit::Done })
}
