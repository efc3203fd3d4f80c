//! `remit diff`: prints a run's changes as a patch.

use anyhow::Result;
use remit_core::types::{TaskId, problem};
use remit_runtime::Host;
use remit_store::journal::{Reader, Select};
use remit_store::workspace::Workspace;

use super::{Exit, ui};
use remit_report::work;

#[derive(clap::Args)]
pub struct Args {
    /// The run's id, its last digits, or `last`
    run: String,
    /// Show only this task's draft
    #[arg(long, value_name = "ID")]
    task: Option<TaskId>,
}

pub fn run(host: &Host, args: &Args) -> Result<Exit> {
    let stored = host.storage().find_run(&args.run)?;
    let (header, history) = Reader::open(&stored)?.history(Select::Notes)?;
    let workspace = Workspace::open_run(&stored)?;
    let (before, after) = match args.task {
        Some(id) => {
            let draft = history.task(id).map(|task| work::draft_of(task, &workspace)).transpose()?.flatten();
            draft.ok_or_else(|| {
                problem(
                    format!("{id} has no draft"),
                    format!("`remit log {}` shows which tasks changed files", stored.id()),
                )
            })?
        }
        None => {
            let work = work::so_far(&header, &history, &workspace)?;
            for task in work.drafts {
                let state = if history.outcome.is_some() { "did not land" } else { "has not landed" };
                ui::note(format!("this includes the draft of {task}, which {state}"));
            }
            (work.before, work.after)
        }
    };
    if before == after {
        ui::say("The run has changed nothing.");
    }
    ui::bytes(&workspace.patch(before, after)?);
    Ok(Exit::Done)
}
