//! `remit diff`

use anyhow::Result;
use remit_core::types::{TaskId, problem};
use remit_runtime::Host;
use remit_store::journal::{Reader, Select};
use remit_store::workspace::Workspace;

use super::{Exit, ui};
use crate::report::work;

#[derive(clap::Args)]
pub struct Args {
    run: String,
    /// Show one task's draft
    #[arg(long, value_name = "ID")]
    task: Option<TaskId>,
}

pub fn run(host: &Host, args: &Args) -> Result<Exit> {
    let stored = host.storage().find_run(&args.run)?;
    let ((header, history), workspace) = (Reader::open(&stored)?.history(Select::Notes)?, Workspace::of(&stored)?);
    let (before, after) = match args.task {
        Some(id) => {
            let change = history.task(id).and_then(|task| task.change.as_ref());
            workspace.sides(
                change
                    .ok_or_else(|| {
                        problem(
                            format!("{id} has no draft"),
                            format!("`remit log {}` shows which tasks changed files", stored.id()),
                        )
                    })?
                    .commit,
            )?
        }
        None => {
            let so_far = work::so_far(&header, &history, &workspace)?;
            so_far.draft.inspect(|task| ui::note(format!("this includes the draft of {task}, which did not land")));
            (so_far.before, so_far.after)
        }
    };
    if before == after {
        ui::say("The run has changed nothing.");
    }
    ui::bytes(&workspace.patch(before, after)?);
    Ok(Exit::Done)
}
