//! The context that the host adds to a brief.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{AuthorDetail, BaseCheck, CommandRun, GateRefusal};
use crate::ledger::{Question, Review};
use crate::types::{EvidenceLabel, Item, Reason, RunId, TaskId};

/// `brief.context`. A key that doesn't apply is left out.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct BriefContext {
    #[serde(flatten)]
    pub run: RunFacts,
    #[serde(flatten)]
    pub task: TaskFacts,
}

/// The part of the context that is the same in all of a role's briefs. The journal stores it only once.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct RunFacts {
    /// The user's goal, in the user's words.
    pub ticket: String,
    /// The checks on the base.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<BaseCheck>,
}

/// The part of the context that is particular to one brief.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct TaskFacts {
    /// The run's id.
    pub ticket_id: RunId,
    /// The name of the role that gets this brief.
    pub role: String,
    /// The names of the team's decisions.
    pub decisions: Vec<String>,
    /// Whether the task must add a failing test.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub reproduction: bool,
    /// The earlier attempts at this task.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attempts: Vec<EarlierAttempt>,
    /// The items that an earlier attempt's subtasks have already covered.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub done_items: Vec<Item>,
    /// The fields of the survey's table. Each finding's `key` must be one of them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<Item>,
    /// The tasks that this one comes after, with their outputs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<EarlierTask>,
    /// The question that this task must rule on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub question: Option<Box<Question>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<Box<Revision>>,
    /// The finished task that this one must review, or whose change `question` asks consent to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subject: Option<Box<SubjectFacts>>,
    /// Earlier rejections of the same paths.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rejections: Vec<Review>,
    /// For each of the team's decisions, the job that rules on it, or `human`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owners: Option<BTreeMap<String, String>>,
    /// The run's last 100 rulings, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rulings: Vec<EarlierRuling>,
    /// What a person has told the run with `remit tell`, oldest first. The host also tells the role's model.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub told: Vec<String>,
    /// The paths that an earlier run edited and didn't land. This task's draft starts with those edits.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inherited_draft: Option<Vec<String>>,
}

/// A question that was settled earlier in the run.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct EarlierRuling {
    pub decision: String,
    /// It is null if the role that asked may read files that this role may not.
    pub question: Option<String>,
    /// The role that ruled, or `human`.
    pub by: String,
    pub choice: Option<String>,
    pub reason: String,
    /// The rejection that the ruling lifted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lifted: Option<Review>,
}

/// An earlier attempt at the same task.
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
    /// The task that is being revised.
    pub of: TaskId,
    /// What the role that ordered the revision says about it.
    pub note: String,
    pub output: Value,
    /// Why that task failed, if it did.
    pub failure: Option<Reason>,
    /// A verifier's rejection of it, if there was one.
    pub rejection: Option<Review>,
    /// The gate's refusal of its change, if there was one.
    pub refusal: Option<GateRefusal<AuthorDetail>>,
}

/// The finished task that a review task must judge.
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
    /// Where each piece of evidence that it cites came from.
    pub evidence: Vec<EvidenceLabel>,
    /// The commands that the host saw it run on its final draft.
    pub ran: Vec<CommandRun>,
    /// The paths that its change touches, if it made one.
    pub paths: Option<Vec<String>>,
    /// Evidence that holds the diff of its change, if it made one.
    pub diff_uri: Option<String>,
}
