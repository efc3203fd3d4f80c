//! Facts for people. Every view of a run is drawn from these, so their JSON is part of the journal's format.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Change, CheckResult, Envelope, Landed, Offer, Published, Question, Review, Ruling, Usage};
use crate::contract::GateRefusal;
use crate::types::{AgentId, Digest, Item, Millis, ObjectId, Reason, TaskId};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "kebab-case")]
pub enum Note {
    BaseChecked {
        checks: Vec<CheckResult>,
    },
    Opened {
        task: TaskId,
        job: String,
        creditor: Option<TaskId>,
        subject: Option<TaskId>,
        goal: String,
        items: Vec<Item>,
    },
    Bid {
        task: TaskId,
        role: String,
        offer: Offer,
    },
    Declined {
        task: TaskId,
        role: String,
        reason: Reason,
    },
    Awarded {
        agent: AgentId,
        role: String,
        digest: Digest,
    },
    Progress {
        agent: AgentId,
        note: String,
    },
    Spent {
        agent: AgentId,
        usage: Usage,
    },
    Drafted {
        agent: AgentId,
        change: Change,
    },
    AttemptFailed {
        agent: AgentId,
        reason: Reason,
    },
    Ended {
        task: TaskId,
        status: Status,
        reason: Reason,
        /// Achieved at the first attempt, with the right shape and exactly its items.
        clean: bool,
        /// Its own and its subtasks'.
        tokens: u64,
    },
    Sent {
        envelope: Envelope,
        recipients: Vec<TaskId>,
    },
    Dropped {
        agent: AgentId,
        what: String,
        why: Reason,
    },
    Reviewed {
        review: Review,
    },
    Landed {
        landed: Landed,
    },
    Refused {
        task: TaskId,
        refused: GateRefusal,
    },
    /// `of` is the task that will rule, or `None` for a person.
    Asked {
        question: Question,
        of: Option<TaskId>,
    },
    Ruled {
        question: String,
        ruling: Ruling,
    },
    Withdrawn {
        question: String,
    },
    Swapped {
        role: String,
        digest: Digest,
    },
    Over {
        outcome: RunOutcome,
    },
}

/// The ways in which a task ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Achieved,
    AlreadyDone,
    Impossible,
    Irrelevant,
    Failed,
    Cancelled,
}

impl Status {
    pub fn is_success(self) -> bool {
        matches!(self, Self::Achieved | Self::AlreadyDone)
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Achieved => "achieved",
            Self::AlreadyDone => "already done",
            Self::Impossible => "impossible",
            Self::Irrelevant => "irrelevant",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
        })
    }
}

/// How a run ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunOutcome {
    pub status: Status,
    pub reason: Reason,
    pub head: ObjectId,
    pub published: Option<Published>,
    pub output: Value,
    /// By role.
    pub usage: BTreeMap<String, Usage>,
    pub millis: Millis,
    /// The time of all attempts, added up.
    pub agent_millis: Millis,
}
