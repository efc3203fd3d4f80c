//! The ledger's input. The journal stores these, so their JSON is part of its format.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{CheckResult, Comment, GateResult, Published, Ruling};
use crate::consent::ConsentRequest;
use crate::contract::{BaseCheck, CommandRun};
use crate::survey::SurveyFacts;
use crate::team::BudgetSpec;
use crate::types::{AgentId, Digest, GuestStop, Millis, Money, ObjectId, Reason, StopCause, TaskId, Usage};

/// Something that has happened in a run.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
pub enum Event {
    /// The run starts, with the order for its first task.
    Begin {
        order: Order,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        base: Option<BaseChecks>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        survey: Option<SurveyFacts>,
    },
    /// A role has replied to an invitation to bid.
    Bid {
        task: TaskId,
        role: String,
        /// The offer, or why the role declined.
        offer: Result<Offer, Reason>,
        /// Set if the host stopped the component before it could reply.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        stopped: Option<StopCause>,
    },
    /// An agent has made a call that the ledger must answer.
    Request { agent: AgentId, request: Request },
    /// An agent has returned, or has been stopped.
    Finished { agent: AgentId, finish: Finish },
    /// The host has checked an agent's claim that its goal was already met.
    Confirmed {
        agent: AgentId,
        /// Why the claim is false, or `None` if it is true.
        #[serde(rename = "fault")]
        objection: Option<Reason>,
    },
    /// The gate has decided on a task's change.
    Gated {
        task: TaskId,
        gated: GateResult,
        /// The running agents that had read a file which the landed change touches.
        readers: Vec<AgentId>,
    },
    /// The host has published the run's branch, or has found that it can't.
    #[serde(rename = "closed")]
    Published { published: Result<Published, Reason> },
    /// The head can't be published without consent.
    PublishingNeedsConsent { request: ConsentRequest },
    /// A person has given the team an instruction.
    Told { text: String },
    /// A person has answered a question.
    Ruled {
        question: String,
        ruling: Ruling,
        /// Their SSH signature, if the team has `[people]`.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        signature: Option<String>,
        /// Their name, if a server knew them by a token.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        token_of: Option<String>,
    },
    /// The run has been resumed, so each required review that gave no verdict is tried again.
    RetryReviews,
    /// Someone has cancelled the run.
    Cancel { reason: String },
    /// Something outside the team prevents it from working at all, so the run fails.
    Fail { reason: String },
    /// The role's future agents are to run this component.
    Swap { role: String, digest: Digest },
    /// Time has passed, and a deadline or a timeout may be due.
    Tick,
}

/// The results of the checks on the run's base.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BaseChecks {
    /// The part of the results that each role may be told.
    pub by_role: BTreeMap<String, Vec<BaseCheck>>,
    pub results: Vec<CheckResult>,
}

/// A tool call that concerns the team. [`Request::name`] gives the call for each variant.
///
/// Ids are plain strings, because they come from a role and have not been checked.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "ask", rename_all = "kebab-case")]
pub enum Request {
    Progress {
        note: String,
    },
    /// Asks what is left of the task's budget.
    Remaining,
    /// Asks whether an output would be accepted, without ending the task.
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
    /// Waits for a subtask to end.
    Wait {
        timeout: Option<Millis>,
    },
    Approve {
        reason: String,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        comments: Vec<Comment>,
    },
    Reject {
        decision: String,
        failing_check: String,
        what_would_settle_it: String,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        comments: Vec<Comment>,
    },
    Land {
        task: String,
    },
    Send {
        to: String,
        topic: String,
        payload: Arc<Value>,
    },
    Respond {
        reply_to: String,
        payload: Arc<Value>,
    },
    Broadcast {
        topic: String,
        payload: Arc<Value>,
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
    /// Asks for the run's head, and all that has landed.
    Head,
    /// Asks a person whether to repeat a call with an outside effect. The host stopped during the call, so it is not
    /// known whether the effect took place.
    #[serde(rename = "doubt")]
    AskWhetherToRepeat {
        what: String,
    },
    /// Reserves between `least` and `most` tokens before a model call. The answer is how many were reserved.
    Reserve {
        least: u64,
        most: u64,
        /// How many of the tokens are input. Output has another price.
        #[serde(default)]
        input: u64,
    },
    /// Frees the reservation and charges what was used.
    Spend {
        usage: Usage,
    },
    /// Asks whether `[setup]` or an online command may run on altered inputs. With `may_ask`, their owner is asked if need
    /// be. `diff` is evidence that shows the change.
    Consent {
        request: ConsentRequest,
        diff: Option<String>,
        may_ask: bool,
    },
    /// Reports that an online command has turned the inputs `from` into those of `to`.
    ExtendConsent {
        from: ObjectId,
        to: ConsentRequest,
    },
    /// Asks for what a person has told the run, apart from the first `known` instructions.
    Instructions {
        known: usize,
    },
}

impl Request {
    /// The name of the call in the journal and in messages.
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
            Self::AskWhetherToRepeat { .. } => "doubt",
            Self::Reserve { .. } => "budget.reserve",
            Self::Spend { .. } => "budget.spend",
            Self::Consent { .. } => "consent.ask",
            Self::ExtendConsent { .. } => "consent.extend",
            Self::Instructions { .. } => "task.instructions",
        }
    }
}

/// A request for a new task, before it has been checked.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Order {
    pub job: String,
    pub goal: String,
    pub input: Value,
    pub items: Vec<String>,
    /// Patterns for the paths that the task may change. If empty, it may change whatever its creditor may.
    pub paths: Vec<String>,
    pub constraints: Vec<String>,
    pub budget: Budget,
    /// The tasks that must succeed first. In a split, `#1` names the first order of the same split.
    pub after: Vec<String>,
    /// The task to review.
    pub subject: Option<String>,
    /// Null, or the JSON of an [`OrderOptions`](crate::contract::OrderOptions).
    pub options: Value,
}

/// Limits on time, tokens and money. `None` sets no limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Budget {
    pub millis: Option<Millis>,
    pub tokens: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub money: Option<Money>,
}

/// The lower of two limits, either of which may be absent.
pub fn least<T: Ord>(one: Option<T>, other: Option<T>) -> Option<T> {
    one.into_iter().chain(other).min()
}

impl Budget {
    /// The lower of each limit.
    pub fn within(self, other: Self) -> Self {
        Self {
            millis: least(self.millis, other.millis),
            tokens: least(self.tokens, other.tokens),
            money: least(self.money, other.money),
        }
    }
}

impl From<&BudgetSpec> for Budget {
    fn from(spec: &BudgetSpec) -> Self {
        Self { millis: spec.time.map(|time| time.0), tokens: spec.tokens, money: spec.money }
    }
}

/// The two numbers of a role's bid.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Offer {
    /// The tokens that the role expects to use.
    pub cost: f64,
    /// The chance that it succeeds: more than 0, and at most 1.
    pub confidence: f64,
}

impl Offer {
    /// Checks that both numbers are in range. Call this before recording an offer, because JSON can't hold NaN.
    pub fn validate(self) -> Result<Self, Reason> {
        let is_confidence_valid = self.confidence > 0.0 && self.confidence <= 1.0;
        if self.cost >= 0.0 && is_confidence_valid && self.expected_cost().is_finite() {
            return Ok(self);
        }
        Err(Reason::InvalidBid { cost: self.cost, confidence: self.confidence })
    }

    /// The cost for each success. The bid with the lowest wins.
    pub fn expected_cost(self) -> f64 {
        self.cost / self.confidence
    }
}

/// How an agent's `work` came to an end.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Finish {
    /// The agent returned an output, which the ledger has yet to check.
    Delivered {
        output: Value,
        change: Option<Change>,
        /// The commands that the host saw the agent run on its last draft.
        #[serde(rename = "ran")]
        commands_run: Vec<CommandRun>,
    },
    /// The agent returned a failure, trapped, or reached a limit. Its draft is kept for `revise` and `remit diff`.
    #[serde(rename = "gave")]
    GaveUp {
        failure: Failure,
        change: Option<Change>,
        /// Set if the host stopped the agent, in which case the host wrote the reason. A role can't set this.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        stopped: Option<StopCause>,
    },
}

impl Finish {
    /// The finish of an agent that trapped or reached a limit.
    pub fn stopped(stop: &GuestStop, change: Option<Change>) -> Self {
        Self::GaveUp { failure: Failure::Failed(stop.to_string()), change, stopped: Some(stop.cause()) }
    }
}

/// Why a task has no output. Only `Failed` leads to another attempt, unless `AlreadyDone` proves to be false.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", content = "reason", rename_all = "kebab-case")]
pub enum Failure {
    AlreadyDone(String),
    Impossible(String),
    Irrelevant(String),
    Failed(String),
}

/// The commit that the host made from a draft.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub commit: ObjectId,
    /// The commit on which the draft was made.
    pub base: ObjectId,
    pub paths: Vec<String>,
    /// A hash of each path's content before and after, so the same edit has the same digest on any base.
    pub digest: Digest,
    /// The files that its author read.
    pub read: Vec<String>,
}
