//! A run's summary, as `remit run --json` prints it. Programs rely on these fields, so never remove or rename one.

use std::collections::BTreeMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::consent::Matter;
use crate::history::History;
use crate::journal::Header;
use crate::ledger::{CheckResult, Question, Status, Verification};
use crate::survey::Table;
use crate::types::{Millis, ObjectId, RunId, Usage, json};

#[derive(Debug, Serialize, JsonSchema)]
pub struct RunSummary {
    pub run: RunId,
    pub status: RunStatus,
    /// Why the run ended as it did, or why it is paused.
    pub reason: Option<String>,
    /// The branch that was published, if any.
    pub branch: Option<String>,
    commit: Option<ObjectId>,
    turned_green: Vec<String>,
    checks: Vec<CheckResult>,
    unopened: Option<Vec<String>>,
    assumptions: Vec<String>,
    /// Each matter that was allowed, and by whom.
    consents: Vec<ConsentSummary>,
    /// Why `branch` is not the one that `--branch` or `--from` would have used.
    new_branch_because: Option<String>,
    /// The fingerprint of the key that signed the branch.
    signed_by: Option<String>,
    output: Option<Arc<Value>>,
    /// For a survey that has ended, its table and the sources that were not read whole.
    #[serde(skip_serializing_if = "Option::is_none")]
    survey: Option<Table>,
    questions: Vec<Question>,
    usage: RunUsage,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(
    rename_all = "kebab-case",
    expecting = "a status is queued, running, waiting, achieved, already-done, failed, impossible, irrelevant, cancelled or refused"
)]
pub enum RunStatus {
    /// A server has it in its queue.
    Queued,
    /// A server is driving it.
    Running,
    /// It has not ended, and can be resumed.
    Waiting,
    /// A server couldn't start it.
    Refused,
    #[serde(untagged)]
    Ended(Status),
}

impl RunStatus {
    /// The status as it is spelled in the JSON.
    pub fn name(self) -> String {
        json::value(self).as_str().unwrap_or_default().to_owned()
    }

    /// Whether nothing more can happen in the run.
    pub fn is_final(self) -> bool {
        matches!(self, Self::Refused | Self::Ended(_))
    }

    /// Whether the run goes on without a person.
    pub fn is_active(self) -> bool {
        matches!(self, Self::Queued | Self::Running)
    }
}

#[derive(Debug, Serialize, JsonSchema)]
struct ConsentSummary {
    matter: Matter,
    by: String,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
struct RunUsage {
    #[serde(flatten)]
    total: UsageWithTotal,
    roles: BTreeMap<String, UsageWithTotal>,
    /// The time on the run's clock.
    wall_ms: Millis,
    /// The time of all attempts, added up.
    agent_ms: Millis,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
struct UsageWithTotal {
    #[serde(flatten)]
    usage: Usage,
    tokens: u64,
}

impl From<Usage> for UsageWithTotal {
    fn from(usage: Usage) -> Self {
        Self { usage, tokens: usage.tokens() }
    }
}

impl RunSummary {
    pub fn new(header: &Header, history: &History) -> Self {
        let outcome = history.outcome.as_ref();
        let published = outcome.and_then(|outcome| outcome.published.as_ref());
        let own_branch = published.filter(|_| header.reviewed.is_none());
        // Until a check has run, nothing is verified.
        let Verification { checks, unopened, assumptions, .. } = history.tested(header).unwrap_or_default();
        let roles = history.usage_by_role().into_iter().map(|(role, usage)| (role.to_owned(), usage.into())).collect();
        Self {
            run: header.info.run.clone(),
            status: outcome.map_or(RunStatus::Waiting, |outcome| RunStatus::Ended(outcome.status)),
            reason: outcome.filter(|outcome| !outcome.reason.is_empty()).map(|outcome| outcome.reason.to_string()),
            branch: own_branch.map(|published| published.branch.clone()),
            commit: own_branch.map(|published| published.commit),
            turned_green: published.map_or_else(Vec::new, |published| published.results.turned_green.clone()),
            consents: history.consents_used().into_iter().map(|(matter, by)| ConsentSummary { matter, by }).collect(),
            new_branch_because: published
                .and_then(|published| published.new_branch_because.as_ref())
                .map(ToString::to_string),
            signed_by: published.and_then(|published| published.signed_by.clone()),
            output: outcome.map(|outcome| outcome.output.clone()),
            survey: outcome.and_then(|outcome| Table::of(header, outcome)),
            questions: history.questions().cloned().collect(),
            usage: RunUsage {
                total: history.usage().into(),
                roles,
                wall_ms: history.now,
                agent_ms: history.agent_time(),
            },
            checks,
            unopened,
            assumptions,
        }
    }

    /// The summary of a run that has no journal.
    pub fn without_journal(run: RunId, status: RunStatus) -> Self {
        Self {
            run,
            status,
            reason: None,
            branch: None,
            commit: None,
            turned_green: Vec::new(),
            checks: Vec::new(),
            unopened: None,
            assumptions: Vec::new(),
            consents: Vec::new(),
            new_branch_because: None,
            signed_by: None,
            output: None,
            survey: None,
            questions: Vec::new(),
            usage: RunUsage::default(),
        }
    }

    pub fn to_json(&self) -> Value {
        json::value(self)
    }
}
