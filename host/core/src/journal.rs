//! The records of a journal. Their JSON is the journal's format, so it must stay readable by later releases.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::checks::{CommandResult, Installation, Tallies};
use crate::ledger::{Change, Event, Landed, Note, Order, RecordedBrief, RunInfo};
use crate::policy::{Policies, PolicyText};
use crate::survey::SurveyPlan;
use crate::team::{Rules, Team, TeamSpec};
use crate::types::{AgentId, Digest, Millis, ObjectId, TaskId, ToolError};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Record {
    Header(Box<Header>),
    /// An input to the ledger. Applying these in order rebuilds a run's state.
    Event(Box<Event>),
    Call(Call),
    /// What the ledger decided. Reports read these, so they don't need a ledger.
    Note(Box<Note>),
    /// The brief that a role got when it was asked to bid.
    BidBrief {
        task: TaskId,
        role: String,
        #[serde(rename = "told")]
        brief: Box<RecordedBrief>,
    },
    /// The brief that an agent got when it was started.
    Brief {
        agent: AgentId,
        #[serde(rename = "told")]
        brief: Box<RecordedBrief>,
    },
    /// A check's result on a tree. A resumed run reuses it.
    Checked {
        name: String,
        key: Digest,
        /// The tree, for reports. Runs of earlier releases don't have it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        tree: Option<ObjectId>,
        /// Whether the tree has a change's tests and not the rest of it, so that those tests are meant to fail.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        without_fix: bool,
        result: Box<CommandResult>,
    },
    /// How often each test that was run again passed and failed on a tree.
    Repeated {
        name: String,
        key: Digest,
        tallies: Tallies,
    },
    /// What `[setup]`'s command printed, and what it asked the proxy for.
    Setup(Installation),
    /// A key that was given when the run was resumed. It replaces the header's, and any earlier one of these.
    SignKey(KeyFile),
    /// What an agent wrote to its standard output and error.
    Log {
        agent: AgentId,
        text: String,
    },
    /// A working agent's view after an edit, and the head that it began on. It is only for `remit diff`.
    Edited {
        agent: AgentId,
        head: ObjectId,
        tree: ObjectId,
    },
    /// What an agent had changed when it was stopped. It is only for people to see, and never reaches the ledger.
    Draft {
        agent: AgentId,
        change: Change,
    },
}

/// The first record, which describes the run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Header {
    #[serde(default = "Rules::first")]
    pub rules: Rules,
    /// When the run began, in milliseconds since 1970.
    pub started: i64,
    #[serde(rename = "charter")]
    pub info: RunInfo,
    /// The order for the run's first task.
    pub order: Order,
    pub team_name: String,
    /// The team, with every default filled in. Runs under the first rules have it as it was written.
    pub team: TeamSpec,
    /// The user's repository or folder.
    pub root: PathBuf,
    /// The name and email address that go on the run's commits.
    pub committer: (String, String),
    /// The tests that were named with `--must-pass`.
    pub must_pass: Vec<String>,
    /// Whether the base is a commit that the user named, with no edits on top of it.
    #[serde(default)]
    pub base_was_named: bool,
    /// The branch to publish to. Without one, a new branch is named after the goal.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub branch: Option<BranchPlan>,
    /// For a follow-up, the commit that the first run of the series started from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_base: Option<ObjectId>,
    /// The landings of earlier runs that are in the base and were never published.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inherited_landings: Vec<Landed>,
    /// The policies that the run began under. They tighten `team`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub policies: Vec<PolicyText>,
    /// The key that is to sign the run's commits, unless a [`Record::SignKey`] replaces it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sign_key: Option<KeyFile>,
    /// Set if the run only judges a branch that was made elsewhere. It then publishes nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reviewed: Option<ReviewedBranch>,
    /// Set if the run's commits are meant for a forge. Their messages then mention nobody, and close nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub forge: Option<ForgePlan>,
    /// Set if the run has items, changes nothing, and is under version 5 of the rules or later.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub survey: Option<SurveyPlan>,
}

/// What ties a run to a forge.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ForgePlan {
    /// The address of the issue that the ticket came from.
    pub issue: Option<String>,
    /// The branch that its pull request is to be merged into, if it is to have one.
    pub pull_into: Option<String>,
}

/// The branch that `remit review` was given.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReviewedBranch {
    pub name: String,
    pub commit: ObjectId,
    pub base_name: String,
    /// The last commit that it shares with the base.
    pub fork: ObjectId,
    /// The messages of its own commits.
    pub account: String,
}

/// Where a private key is. The key itself is never recorded.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KeyFile {
    pub path: PathBuf,
    pub fingerprint: String,
}

/// Where a run is meant to publish its work.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum BranchPlan {
    /// Create the branch that `--branch` named.
    Create(String),
    /// Move the branch that an earlier run published as `commit`.
    MoveForward { name: String, commit: ObjectId },
    /// Leave an earlier run's branch, because `--base` has put the work on another commit.
    Leave(String),
}

impl BranchPlan {
    pub fn name(&self) -> &str {
        let (Self::Create(name) | Self::MoveForward { name, .. } | Self::Leave(name)) = self;
        name
    }
}

impl Header {
    /// The team as it was when the run began, under the policies that it began with.
    pub fn restore_team(&self) -> anyhow::Result<Team> {
        self.adapt(Policies::parse(self.policies.clone())?.tighten(Team::restore(self.team.clone(), self.rules)?)?)
    }

    /// The commit that this run started from or, for a follow-up, that the first run of the series did.
    pub fn start_of_series(&self) -> ObjectId {
        self.first_base.unwrap_or(self.info.branch_point())
    }

    /// Fits a team to this kind of run.
    pub fn adapt(&self, team: Team) -> anyhow::Result<Team> {
        match &self.reviewed {
            Some(branch) => team.for_review(&branch.account),
            None => Ok(team),
        }
    }
}

/// One call from an agent to the host. An agent is restored by running it again, and answering its calls from these.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Call {
    pub agent: AgentId,
    pub name: String,
    /// The digest of the arguments. A replayed call must have the same one.
    pub args: Digest,
    /// A few words for people, such as the path, command or address.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub about: String,
    /// How long it took.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub millis: Millis,
    /// `{"Ok": …}` or `{"Err": refusal}`. It is kept as text, so that it is parsed only when it is needed.
    pub result: String,
}

fn is_zero(millis: &Millis) -> bool {
    *millis == 0
}

/// A record, with its number and its time on the run's clock.
#[derive(Clone, Debug)]
pub struct Entry {
    pub seq: u64,
    pub at: Millis,
    pub record: Record,
}

/// A point in the chain: the number of records so far, and the hash of them all.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Anchor {
    pub seq: u64,
    pub hash: Digest,
}

impl Anchor {
    /// The point before the first record.
    pub const START: Self = Self { seq: 0, hash: Digest::ZERO };

    /// The anchor after one more record. `large_digest` is the digest of its result, if that is stored separately.
    pub fn next(self, at: Millis, kind: u8, body: &[u8], large_digest: Option<&[u8]>) -> Self {
        let hash =
            Digest::of_parts(&[&self.hash.0, &at.to_le_bytes(), &[kind], body, large_digest.unwrap_or_default()]);
        Self { seq: self.seq + 1, hash }
    }
}

impl Call {
    /// The refusal, if the call was refused.
    pub fn refusal(&self) -> Option<ToolError> {
        // A successful result can be large, so don't parse it.
        if !self.result.starts_with("{\"Err\"") {
            return None;
        }
        serde_json::from_str::<Result<(), ToolError>>(&self.result).ok()?.err()
    }
}
