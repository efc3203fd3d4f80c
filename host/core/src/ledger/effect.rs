//! What the ledger asks the scheduler to do.

use std::sync::Arc;

use super::{Approval, Assignment, Brief, HeadState, LedgerReply, Note};
use crate::types::{AgentId, Digest};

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
    Reply(AgentId, LedgerReply),
    Gate(Approval),
    /// Check an agent's claim that the goal was already met.
    Confirm(AgentId, HeadState),
    /// Check the head a last time, and publish it.
    Publish(HeadState),
    Note(Note),
}
