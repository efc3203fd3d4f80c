//! `remit diff`

use anyhow::Result;
use remit_core::types::{TaskId, problem};
use remit_store::journal::{Home, Reader, Select};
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

pub fn run(home: &Home, args: &Args) -> Result<Exit> {
    let dir = home.find(&args.run)?;
    let ((header, history), workspace) = (Reader::open(&dir)?.history(Select::Notes)?, Workspace::open(&dir.git()));
    let (before, after) = match args.task {
        Some(id) => {
            let change = history.task(id).and_then(|task| task.change.as_ref());
            workspace.sides(
                change
                    .ok_or_else(|| {
                        problem(
                            format!("{id} has no draft"),
                            format!("`remit log {}` shows which tasks changed files", dir.id),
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
