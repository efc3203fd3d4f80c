//! What roles are told about the team and its tasks.

use std::collections::BTreeMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::ledger::Status;
use crate::types::{ObjectId, Reason, TaskId, Tool, Usage};

/// The result of `delegate.jobs`: a description of each job, by its name.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Jobs(pub BTreeMap<String, JobDescription>);

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct JobDescription {
    /// The JSON Schema of a task's input.
    pub takes: Arc<Value>,
    /// The JSON Schema of a task's output.
    pub returns: Arc<Value>,
    /// The tools that any of its roles holds.
    pub tools: Vec<Tool>,
}

/// `order.options`, which a role writes.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct OrderOptions {
    /// The tasks that this one builds on while they are still running. If one of them is not achieved, this one is
    /// stopped.
    pub needs: Vec<String>,
    /// Whether the task's change must add a failing test.
    pub reproduction: bool,
    /// Why a person should lift the rejection of this task's subject.
    pub appeal: Option<String>,
    /// The fields of a survey's table, which then hold for all of its workers. They can be fixed only by the first order
    /// that hands out items, and only if the user named none.
    pub fields: Vec<String>,
}

/// `report.detail`: more about how a task went.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ReportDetail {
    /// The role that had the task last.
    pub role: Option<String>,
    pub attempts: usize,
    /// Why each role that declined the task did so.
    pub declined: BTreeMap<String, Reason>,
    pub tokens: u64,
    /// The paths that its change touches, if it made one.
    pub paths: Option<Vec<String>>,
    /// Evidence that holds the diff of its change, if it made one.
    pub diff_uri: Option<String>,
}

/// The result of `board.plan`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Plan {
    pub tasks: Vec<PlanRow>,
    /// The ids of the questions that wait for a person.
    pub questions: Vec<String>,
}

/// One task in the plan.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct PlanRow {
    pub id: TaskId,
    pub job: String,
    pub goal: String,
    /// The task that ordered it.
    pub creditor: Option<TaskId>,
    /// The role that has it.
    pub holder: Option<String>,
    pub state: TaskPhase,
    /// The last progress that its agent reported.
    pub step: Option<String>,
    /// The tasks that it is waiting for.
    pub waits_on: Vec<TaskId>,
    pub after: Vec<TaskId>,
    pub needs: Vec<TaskId>,
    /// How many items it has.
    pub items: usize,
    /// Whether its change has landed.
    pub landed: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum TaskPhase {
    Blocked,
    Queued,
    Bidding,
    Working,
    Waiting,
    Confirming,
    #[serde(untagged)]
    Ended(Status),
}

/// The payload of an envelope from the host.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum HostNotice {
    /// On the topic `landed`: a change has landed on a file that this agent read.
    Landed { task: TaskId, commit: ObjectId, paths: Vec<String> },
    /// On the topic `ended`: a task that this one builds on was not achieved.
    Ended { task: TaskId, status: Status, reason: Reason },
    /// On the topic `told`: a person has given the run an instruction.
    Told { text: String },
    /// A request that will get no response.
    Unanswered { reason: Reason },
}

/// `reply.detail` of `model.chat.send`. The chat's `options` has no keys yet.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ReplyDetail {
    /// Why the reply ended, as the provider names it.
    pub stop: String,
    pub usage: Usage,
}
