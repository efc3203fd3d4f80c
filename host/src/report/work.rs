//! A run's work so far: what has landed and, unless it ended well, the last draft that didn't.

use anyhow::Result;
use remit_core::journal::Header;
use remit_core::types::{ObjectId, TaskId};
use remit_store::workspace::Workspace;

use super::History;

pub struct SoFar {
    pub before: ObjectId,
    pub after: ObjectId,
    pub draft: Option<TaskId>,
}

pub fn so_far(header: &Header, history: &History, workspace: &Workspace) -> Result<SoFar> {
    let (base, head) = (header.info.fork(), history.head().unwrap_or(header.info.base));
    let mut so_far = SoFar { before: workspace.tree_of(base)?, after: workspace.tree_of(head)?, draft: None };
    let ended_well = history.outcome.as_ref().is_some_and(|outcome| outcome.status.is_success());
    let last = history.tasks.iter().rev().find_map(|task| Some((task.id, task.change.as_ref()?)));
    if let Some((task, change)) =
        last.filter(|(task, _)| !ended_well && history.landed.iter().all(|landed| landed.task != Some(*task)))
    {
        (so_far.after, so_far.draft) = (workspace.merge(change.base, change.commit, head)?.tree, Some(task));
    }
    Ok(so_far)
}
