//! `remit replay`: verifies a run's journal, and runs its components against it again.

use anyhow::Result;
use remit_core::types::{json, problem, text};
use remit_runtime::Host;
use remit_runtime::scheduler::{self, BranchState};
use remit_store::journal::Reader;

use super::{Exit, ui};
use remit_report::grouped;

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
    let mut is_amended = false;
    match replayed.branch {
        Some(BranchState::Amended { commit }) => {
            let message =
                format!("the branch was amended: {} names this run, and has other code than it made", commit.short());
            ui::error(&problem(
                message,
                format!("review that commit as anyone's; `remit diff {}` shows the run's work", stored.id()),
            ));
            is_amended = true;
        }
        Some(BranchState::Rewritten { commit }) => ui::warn(format!(
            "the branch was rebased or rewritten, so this says nothing about its commit {}",
            commit.short()
        )),
        Some(BranchState::AsPublished { commit, later }) if later > 0 => ui::note(format!(
            "this says nothing about the {} on the branch after {}",
            text::count(later, "commit"),
            commit.short()
        )),
        Some(BranchState::AsPublished { .. }) | None => {}
    }
    let import = stored.import_record()?;
    if import.is_some() && Reader::open(&stored)?.outcome().is_none() {
        ui::note("this copy is from before the run ended, so it says nothing about any branch");
    }
    if import.is_some_and(|record| !record.is_trusted) {
        ui::note("the run came from an export whose signer is not trusted, so its journal is only that file's word");
    }
    Ok(if replayed.divergence.is_some() || is_amended { Exit::NotDone } else { Exit::Done })
}
