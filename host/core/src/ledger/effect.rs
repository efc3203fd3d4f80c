//! What the ledger asks the scheduler to do.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Approval, Assignment, Brief, Failure, HeadState, Note, Review};
use crate::types::{AgentId, Digest, Refusal, TaskId};

pub type Answer = Result<Value, Refusal>;

#[derive(Clone, Debug)]
pub enum Effect {
    /// Ask a role for its bid.
    Invite {
        role: String,
        digest: Digest,
        brief: Box<Brief>,
    },
    Start(Arc<Assignment>),
    /// The attempt is over, whatever its agent is doing.
    Stop(AgentId),
    Reply(AgentId, Answer),
    Gate(Approval),
    /// Check an agent's claim that the goal was already met.
    Confirm(AgentId, HeadState),
    /// Check the head a last time, and publish it.
    Close(HeadState),
    Note(Note),
}

/// The answer to `delegate.wait`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum News {
    Report(Box<Report>),
    Mail,
    Timeout,
    Idle,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    pub task: TaskId,
    pub outcome: Result<Value, Failure>,
    pub has_change: bool,
    pub review: Option<Review>,
    pub detail: Value,
}
