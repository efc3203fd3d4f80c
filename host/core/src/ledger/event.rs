//! What the ledger is told. The journal stores these, so their JSON is part of its format.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{CheckResult, GateResult, Published, Ruling};
use crate::contract::{BaseCheck, CommandRun};
use crate::types::{AgentId, Digest, GuestStop, Millis, ObjectId, Reason, StopCause, TaskId, Usage};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
pub enum Event {
    Begin {
        order: Order,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        base: Option<BaseChecks>,
    },
    Bid {
        task: TaskId,
        role: String,
        offer: Result<Offer, Reason>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        stopped: Option<StopCause>,
    },
    Request {
        agent: AgentId,
        request: Request,
    },
    Finished {
        agent: AgentId,
        finish: Finish,
    },
    /// The checks have spoken on a claim of "already done".
    Confirmed {
        agent: AgentId,
        fault: Option<Reason>,
    },
    /// `readers` are the agents at work that had read a path which the landing changed.
    Gated {
        task: TaskId,
        gated: GateResult,
        readers: Vec<AgentId>,
    },
    #[serde(rename = "closed")]
    Published {
        published: Result<Published, Reason>,
    },
    /// A person has answered.
    Ruled {
        question: String,
        ruling: Ruling,
    },
    Cancel {
        reason: String,
    },
    /// Something outside the team keeps it from working at all.
    Fail {
        reason: String,
    },
    /// From now on, the role's new agents run this component.
    Swap {
        role: String,
        digest: Digest,
    },
    Tick,
}

/// What the checks said of the base.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BaseChecks {
    /// What each role may be told.
    pub by_role: BTreeMap<String, Vec<BaseCheck>>,
    pub results: Vec<CheckResult>,
}

/// A tool call that concerns the team. Ids are still the text that the role gave.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "ask", rename_all = "kebab-case")]
pub enum Request {
    Progress {
        note: String,
    },
    Remaining,
    CheckOutput {
        output: Value,
    },
    Assign {
        order: Order,
    },
    Split {
        orders: Vec<Order>,
    },
    Revise {
        task: String,
        note: String,
    },
    Cancel {
        task: String,
        reason: String,
    },
    Wait {
        timeout: Option<Millis>,
    },
    Approve {
        reason: String,
    },
    Reject {
        decision: String,
        failing_check: String,
        what_would_settle_it: String,
    },
    Land {
        task: String,
    },
    Send {
        to: String,
        topic: String,
        payload: Value,
    },
    Respond {
        reply_to: String,
        payload: Value,
    },
    Broadcast {
        topic: String,
        payload: Value,
    },
    Receive {
        timeout: Option<Millis>,
    },
    Plan,
    Claim {
        item: String,
    },
    Escalate {
        decision: String,
        question: String,
        choices: Vec<String>,
        evidence: Vec<String>,
    },
    /// The run's head, and what has landed.
    Head,
    /// Asks a person whether to repeat a call that a stop cut short.
    Doubt {
        what: String,
    },
    /// Sets tokens aside before a model call; the answer is how many.
    Reserve {
        least: u64,
        most: u64,
    },
    /// Frees the reservation and charges what was used.
    Spend {
        usage: Usage,
    },
}

impl Request {
    /// The call that a role made, as the contract names it.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Progress { .. } => "task.progress",
            Self::Remaining => "task.remaining",
            Self::CheckOutput { .. } => "task.check-output",
            Self::Assign { .. } => "delegate.assign",
            Self::Split { .. } => "delegate.split",
            Self::Revise { .. } => "delegate.revise",
            Self::Cancel { .. } => "delegate.cancel",
            Self::Wait { .. } => "delegate.wait",
            Self::Approve { .. } => "verdict.approve",
            Self::Reject { .. } => "verdict.reject",
            Self::Land { .. } => "merge.land",
            Self::Send { .. } => "mail.request",
            Self::Respond { .. } => "mail.respond",
            Self::Broadcast { .. } => "mail.broadcast",
            Self::Receive { .. } => "mail.receive",
            Self::Plan => "board.plan",
            Self::Claim { .. } => "board.claim",
            Self::Escalate { .. } => "escalate.escalate",
            Self::Head => "deploy.head",
            Self::Doubt { .. } => "doubt",
            Self::Reserve { .. } => "budget.reserve",
            Self::Spend { .. } => "budget.spend",
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Order {
    pub job: String,
    pub goal: String,
    pub input: Value,
    pub items: Vec<String>,
    pub paths: Vec<String>,
    pub constraints: Vec<String>,
    pub budget: Budget,
    pub after: Vec<String>,
    pub subject: Option<String>,
    pub options: Value,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Budget {
    pub millis: Option<Millis>,
    pub tokens: Option<u64>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Offer {
    pub cost: f64,
    pub confidence: f64,
}

impl Offer {
    /// Made before the offer is recorded, as JSON has no NaN.
    pub fn checked(self) -> Result<Self, Reason> {
        if self.cost >= 0.0 && self.confidence > 0.0 && self.confidence <= 1.0 && self.expected_cost().is_finite() {
            return Ok(self);
        }
        Err(Reason::InvalidBid { cost: self.cost, confidence: self.confidence })
    }

    pub fn expected_cost(self) -> f64 {
        self.cost / self.confidence
    }
}

/// How an agent's `work` came to an end.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Finish {
    Delivered {
        output: Value,
        change: Option<Change>,
        /// The commands that the host saw the agent run on its last draft.
        ran: Vec<CommandRun>,
    },
    /// A trap or a limit is `Failure::Failed` too. The draft is kept for `revise` and `remit diff`.
    #[serde(rename = "gave")]
    GaveUp {
        failure: Failure,
        change: Option<Change>,
        /// Set where the host ended it, and wrote the reason. No role can set this.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        stopped: Option<StopCause>,
    },
}

impl Finish {
    pub fn stopped(stop: &GuestStop, change: Option<Change>) -> Self {
        Self::GaveUp { failure: Failure::Failed(stop.to_string()), change, stopped: Some(stop.cause()) }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", content = "reason", rename_all = "kebab-case")]
pub enum Failure {
    AlreadyDone(String),
    Impossible(String),
    Irrelevant(String),
    Failed(String),
}

/// The commit that the host made of a draft.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub commit: ObjectId,
    pub base: ObjectId,
    pub paths: Vec<String>,
    /// Of each path's content before and after, so that the same edit has the same digest on any base.
    pub digest: Digest,
    /// The files that its author read.
    pub read: Vec<String>,
}
