//! Finds a run's work so far, for showing as a diff.

use anyhow::Result;
use remit_core::history::Task;
use remit_core::journal::Header;
use remit_core::types::{ObjectId, TaskId};
use remit_store::workspace::Workspace;

use super::History;

/// The two trees to compare.
pub struct WorkSoFar {
    pub before: ObjectId,
    pub after: ObjectId,
    /// The tasks whose drafts are included in `after` although they have not landed.
    pub drafts: Vec<TaskId>,
}

/// Everything that has landed. Unless the run succeeded, the drafts that are being written are included too, or else
/// those that did not land.
pub fn so_far(header: &Header, history: &History, workspace: &Workspace) -> Result<WorkSoFar> {
    let mut after = workspace.tree_of(history.head().unwrap_or(header.info.base))?;
    let mut unlanded: Vec<_> = history.tasks.iter().filter(|task| task.is_working() && task.edits.is_some()).collect();
    if unlanded.is_empty() && !history.outcome.as_ref().is_some_and(|outcome| outcome.status.is_success()) {
        unlanded = history.unlanded();
    }
    let mut drafts = Vec::new();
    for task in unlanded {
        if let Some((base, draft)) = draft_of(task, workspace)?.filter(|(base, draft)| base != draft) {
            after = workspace.merge_trees(base, draft, after)?.tree;
            drafts.push(task.id);
        }
    }
    Ok(WorkSoFar { before: workspace.tree_of(header.info.branch_point())?, after, drafts })
}

/// The trees before and after a task's edits so far.
pub fn draft_of(task: &Task, workspace: &Workspace) -> Result<Option<(ObjectId, ObjectId)>> {
    match (task.edits, &task.change) {
        (Some((head, tree)), _) => Ok(Some((workspace.tree_of(head)?, tree))),
        (None, Some(change)) => workspace.trees_before_and_after(change.commit).map(Some),
        (None, None) => Ok(None),
    }
}
