//! Finds what has become of the branch that a run published.

use anyhow::Result;
use remit_core::journal::{Anchor, BranchPlan, Header};
use remit_core::ledger::RunOutcome;
use remit_core::types::ObjectId;
use remit_store::workspace::{Checkout, CommitInfo, Workspace};
use serde::Serialize;

/// How a branch that names a run compares with what that run published.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(tag = "state", rename_all = "kebab-case")]
pub enum BranchState {
    /// It has the run's commit, and `later` more after that.
    AsPublished { commit: ObjectId, later: usize },
    /// The commit that names the run has the same parent as the run's, and other code.
    Amended { commit: ObjectId },
    /// It has been rebased or reworded, or a commit before it has been changed.
    Rewritten { commit: ObjectId },
}

/// A commit in the user's repository whose trailers say that it is a run's last.
pub(super) struct ClaimedCommit {
    commit: CommitInfo,
    later: usize,
    pub anchor: Anchor,
}

impl ClaimedCommit {
    /// This searches the repository's branches, because an altered journal could name the wrong commit.
    pub fn find(header: &Header) -> Option<Self> {
        let run = &header.info.run;
        let checkout = Checkout::repository(&header.root).ok()?;
        let own = format!("remit*{}", run.random_suffix());
        let planned = header.branch.as_ref().map(BranchPlan::name);
        let marker = format!("\nRemit-Run: {run}\n");
        let (commit, later) =
            [own.as_str()].into_iter().chain(planned).find_map(|glob| checkout.find_on_branch(glob, &marker))?;
        let (seq, hash) = commit.trailer("Remit-Journal")?.split_once(' ')?;
        Some(Self { anchor: Anchor { seq: seq.parse().ok()?, hash: hash.parse().ok()? }, commit, later })
    }

    /// Returns `None` for a run that stopped before it could record its branch.
    pub fn compare(&self, outcome: Option<&RunOutcome>, workspace: &Workspace) -> Result<Option<BranchState>> {
        let Some((outcome, published)) = outcome.and_then(|outcome| Some((outcome, outcome.published.as_ref()?)))
        else {
            return Ok(None);
        };
        let commit = self.commit.id;
        // The anchor covers the record of the head, and not the later one of what was published.
        let has_same_code = self.commit.tree == workspace.tree_of(outcome.head)?;
        Ok(Some(if has_same_code && commit == published.commit {
            BranchState::AsPublished { commit, later: self.later }
        } else if !has_same_code && self.commit.parents == workspace.commit_info(published.commit)?.parents {
            BranchState::Amended { commit }
        } else {
            BranchState::Rewritten { commit }
        }))
    }
}
