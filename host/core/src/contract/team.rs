//! What roles are told about the team and its tasks.

use std::collections::BTreeMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::ledger::Status;
use crate::types::{ObjectId, Reason, TaskId, Tool, Usage};

/// `delegate.jobs`, by job.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Jobs(pub BTreeMap<String, JobDescription>);

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct JobDescription {
    pub takes: Arc<Value>,
    pub returns: Arc<Value>,
    /// The tools that any of its roles holds.
    pub tools: Vec<Tool>,
}

/// `order.options`, which a role writes.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct OrderOptions {
    /// Tasks that this one builds on while they run. If one isn't met, this one is stopped.
    pub needs: Vec<String>,
    /// Its change must add a test that fails.
    pub reproduction: bool,
    /// With a rejected subject: why a person should lift the rejection.
    pub appeal: Option<String>,
}

/// `report.detail`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ReportDetail {
    pub role: Option<String>,
    pub attempts: usize,
    /// Why each role that declined the task did so.
    pub declined: BTreeMap<String, Reason>,
    pub tokens: u64,
    pub paths: Option<Vec<String>>,
    pub diff_uri: Option<String>,
}

/// `board.plan`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Plan {
    pub tasks: Vec<PlanRow>,
    /// The ids of the questions that wait for a person.
    pub questions: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct PlanRow {
    pub id: TaskId,
    pub job: String,
    pub goal: String,
    pub creditor: Option<TaskId>,
    pub holder: Option<String>,
    pub state: TaskPhase,
    pub step: Option<String>,
    pub waits_on: Vec<TaskId>,
    pub after: Vec<TaskId>,
    pub needs: Vec<TaskId>,
    pub items: usize,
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
    /// A request that will get no response.
    Unanswered { reason: Reason },
}

/// `reply.detail` of `model.chat.send`. The chat's `options` has no keys yet.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ReplyDetail {
    /// Why the reply ended, in the provider's word.
    pub stop: String,
    pub usage: Usage,
}
