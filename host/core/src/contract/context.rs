//! What a brief says besides its order.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{AuthorDetail, BaseCheck, CommandRun, GateRefusal};
use crate::ledger::{Question, Review};
use crate::types::{EvidenceLabel, Item, Reason, RunId, TaskId};

/// `brief.context`. A key with nothing to say is absent.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct BriefContext {
    #[serde(flatten)]
    pub run: RunFacts,
    #[serde(flatten)]
    pub task: TaskFacts,
}

/// The part that is the same in all of a role's briefs, and that the journal holds only once.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct RunFacts {
    /// The user's goal, in the user's words.
    pub ticket: String,
    /// The checks on the base.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<BaseCheck>,
}

/// The part that the journal holds for each brief.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct TaskFacts {
    /// The run's id.
    pub ticket_id: RunId,
    pub role: String,
    pub decisions: Vec<String>,
    /// The task is to add a test that fails.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub reproduction: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attempts: Vec<EarlierAttempt>,
    /// Items that an earlier attempt's subtasks have covered.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub done_items: Vec<Item>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<EarlierTask>,
    /// The task is to rule on this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub question: Option<Question>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<Revision>,
    /// The delivery to judge.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subject: Option<SubjectFacts>,
    /// Earlier rejections of the same paths.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rejections: Vec<Review>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct EarlierAttempt {
    pub role: String,
    pub failure: Option<Reason>,
}

/// A task that this one comes after.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct EarlierTask {
    pub task: TaskId,
    pub goal: String,
    pub output: Value,
}

/// The task that this one revises, and why it was sent back.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Revision {
    pub of: TaskId,
    pub note: String,
    pub output: Value,
    pub failure: Option<Reason>,
    pub rejection: Option<Review>,
    pub refusal: Option<GateRefusal<AuthorDetail>>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct SubjectFacts {
    pub task: TaskId,
    pub job: String,
    pub role: Option<String>,
    pub goal: String,
    pub input: Value,
    pub constraints: Vec<String>,
    pub reproduction: bool,
    pub output: Value,
    pub evidence: Vec<EvidenceLabel>,
    /// What the host saw run on the last draft.
    pub ran: Vec<CommandRun>,
    pub paths: Option<Vec<String>>,
    pub diff_uri: Option<String>,
}
