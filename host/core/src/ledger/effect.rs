//! What the ledger asks the scheduler to do.

use std::sync::Arc;

use super::{ApprovedChange, Assignment, Brief, HeadState, LedgerReply, Note};
use crate::types::{AgentId, Digest};

/// An action for the scheduler to carry out. If it has a result, that comes back as an [`Event`](super::Event).
#[derive(Clone, Debug)]
pub enum Effect {
    /// Ask a role for its bid.
    Invite { role: String, digest: Digest, brief: Box<Brief> },
    /// Start an agent.
    Start(Arc<Assignment>),
    /// Stop an agent, whatever it is doing. Its attempt is over.
    Stop(AgentId),
    /// Answer an agent's request.
    Reply(AgentId, LedgerReply),
    /// Have the gate check an approved change, and land it if it passes.
    Gate(ApprovedChange),
    /// Check an agent's claim that the goal was already met.
    Confirm(AgentId, HeadState),
    /// Run the checks on the head one last time, and publish it.
    Publish(HeadState),
    /// Record a fact for people to read.
    Note(Note),
}
