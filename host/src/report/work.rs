//! Finds a run's work so far, for showing as a diff.

use anyhow::Result;
use remit_core::journal::Header;
use remit_core::types::{ObjectId, TaskId};
use remit_store::workspace::Workspace;

use super::History;

/// The two trees to compare.
pub struct WorkSoFar {
    pub before: ObjectId,
    pub after: ObjectId,
    /// The task whose draft is included in `after` although it did not land.
    pub draft: Option<TaskId>,
}

/// Everything that has landed. Unless the run succeeded, the last draft is included too, if that did not land.
pub fn so_far(header: &Header, history: &History, workspace: &Workspace) -> Result<WorkSoFar> {
    let head = history.head().unwrap_or(header.info.base);
    let mut work = WorkSoFar {
        before: workspace.tree_of(header.info.branch_point())?,
        after: workspace.tree_of(head)?,
        draft: None,
    };
    let succeeded = history.outcome.as_ref().is_some_and(|outcome| outcome.status.is_success());
    let last_draft = history.tasks.iter().rev().find_map(|task| Some((task.id, task.change.as_ref()?)));
    if !succeeded
        && let Some((task, change)) = last_draft
        && history.landed.iter().all(|landed| landed.task != Some(task))
    {
        work.after = workspace.merge(change.base, change.commit, head)?.tree;
        work.draft = Some(task);
    }
    Ok(work)
}
