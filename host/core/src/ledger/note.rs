//! The facts that the ledger records for people. The log, the summary and the report are all made from these.
//!
//! The journal stores them, so their JSON is part of its format.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Change, CheckResult, Envelope, Landed, Offer, Published, Question, Review, Ruling, Usage};
use crate::consent::Consent;
use crate::contract::GateRefusal;
use crate::survey::SurveyFacts;
use crate::types::{AgentId, Digest, Item, Millis, ObjectId, Reason, TaskId};

/// One thing that happened in a run.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "kebab-case")]
pub enum Note {
    /// The checks have run on the base.
    BaseChecked {
        checks: Vec<CheckResult>,
    },
    /// A task was created.
    Opened {
        task: TaskId,
        job: String,
        creditor: Option<TaskId>,
        subject: Option<TaskId>,
        /// The task that this one revises. It is recorded from version 3 of the rules.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        revises: Option<TaskId>,
        goal: String,
        items: Vec<Item>,
    },
    Bid {
        task: TaskId,
        role: String,
        offer: Offer,
    },
    /// A role declined a task, or was not allowed to bid for it.
    Declined {
        task: TaskId,
        role: String,
        reason: Reason,
    },
    /// A role won a task, and an attempt began.
    Awarded {
        agent: AgentId,
        role: String,
        digest: Digest,
    },
    Progress {
        agent: AgentId,
        note: String,
    },
    /// An agent used tokens on a model call.
    Spent {
        agent: AgentId,
        usage: Usage,
    },
    /// An agent finished, and its draft was made into a change.
    Drafted {
        agent: AgentId,
        change: Change,
    },
    AttemptFailed {
        agent: AgentId,
        reason: Reason,
    },
    /// A task ended.
    Ended {
        task: TaskId,
        status: Status,
        reason: Reason,
        /// Whether the task was achieved at its first attempt.
        clean: bool,
        /// The tokens that the task and its subtasks used.
        tokens: u64,
    },
    Sent {
        envelope: Arc<Envelope>,
        recipients: Vec<TaskId>,
    },
    /// The ledger ignored a call, a result or a response from an agent.
    Dropped {
        agent: AgentId,
        what: String,
        why: Reason,
    },
    /// A verdict took effect.
    Reviewed {
        review: Review,
    },
    Landed {
        landed: Landed,
    },
    /// A task's change was not allowed to land.
    Refused {
        task: TaskId,
        refused: GateRefusal,
    },
    /// A question was put to its owner.
    Asked {
        question: Question,
        /// The task that will rule on it, or `None` if a person will.
        #[serde(rename = "of")]
        judge: Option<TaskId>,
    },
    /// The question with this id was answered.
    Ruled {
        question: String,
        ruling: Ruling,
    },
    /// A matter was allowed, in answer to a question or by `--allow`.
    Consented {
        consent: Consent,
    },
    /// A person gave the team an instruction.
    Told {
        text: String,
    },
    /// The question with this id no longer needs an answer.
    Withdrawn {
        question: String,
    },
    /// A role's component was replaced.
    Swapped {
        role: String,
        digest: Digest,
    },
    /// The run ended.
    Over {
        outcome: Box<RunOutcome>,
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
    /// The branch, if the run made one.
    pub published: Option<Published>,
    /// The first task's output, with the result or gap of each of the run's items. A survey's can take tens of
    /// megabytes, so the ledger, the journal and the history share it.
    pub output: Arc<Value>,
    /// The tokens that each role used.
    pub usage: BTreeMap<String, Usage>,
    /// How long the run took.
    pub millis: Millis,
    /// The time of all attempts, added up.
    pub agent_millis: Millis,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub survey: Option<Arc<SurveyFacts>>,
}
