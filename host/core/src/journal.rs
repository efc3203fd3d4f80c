//! The records of a journal. Their JSON is its format.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::checks::{CommandResult, Installation, Tallies};
use crate::ledger::{Change, Event, Note, Order, RecordedBrief, RunInfo};
use crate::team::{Rules, Team, TeamSpec};
use crate::types::{AgentId, Digest, Millis, TaskId, ToolError};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Record {
    Header(Box<Header>),
    /// What the ledger was told. A run's state is a fold over these.
    Event(Box<Event>),
    Call(Call),
    /// What the ledger made of it. Views read these, and so need no ledger.
    Note(Box<Note>),
    /// What a role was told when it was asked to bid.
    BidBrief {
        task: TaskId,
        role: String,
        told: Box<RecordedBrief>,
    },
    /// What an agent was told when it was started.
    Brief {
        agent: AgentId,
        told: Box<RecordedBrief>,
    },
    /// A check's result on a tree, which a resumed run takes back.
    Checked {
        name: String,
        key: Digest,
        result: Box<CommandResult>,
    },
    /// How often each test that was run again has passed and failed on a tree.
    Repeated {
        name: String,
        key: Digest,
        tallies: Tallies,
    },
    /// What `[setup]`'s command printed, and what it asked the proxy for.
    Setup(Installation),
    /// What an agent wrote to its standard output and error.
    Log {
        agent: AgentId,
        text: String,
    },
    /// What an agent had changed when it was stopped. It is for people to see: the ledger never hears of it.
    Draft {
        agent: AgentId,
        change: Change,
    },
}

/// The first record.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Header {
    #[serde(default = "Rules::first")]
    pub rules: Rules,
    /// Milliseconds since 1970.
    pub started: i64,
    #[serde(rename = "charter")]
    pub info: RunInfo,
    pub order: Order,
    pub team_name: String,
    /// With every default, or under the first rules as it was written.
    pub team: TeamSpec,
    /// The user's repository or folder.
    pub root: PathBuf,
    /// Whose name goes on commits, as a name and an address.
    pub committer: (String, String),
    pub must_pass: Vec<String>,
    /// Whether the base is a commit that the user named, with no edit of anyone's on top.
    #[serde(default)]
    pub base_was_named: bool,
}

impl Header {
    /// The team as it was when the run began.
    pub fn restore_team(&self) -> anyhow::Result<Team> {
        Team::restore(self.team.clone(), self.rules)
    }
}

/// One host call. An agent is restored by running it again against these.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Call {
    pub agent: AgentId,
    pub name: String,
    pub args: Digest,
    /// The path, command or address, for people.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub about: String,
    /// How long it took.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub millis: Millis,
    /// `{"Ok": …}` or `{"Err": refusal}`, as text, so that only those who need it parse it.
    pub result: String,
}

fn is_zero(millis: &Millis) -> bool {
    *millis == 0
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub seq: u64,
    pub at: Millis,
    pub record: Record,
}

/// A point in the chain: how many records there are, and the hash of them all.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Anchor {
    pub seq: u64,
    pub hash: Digest,
}

impl Anchor {
    /// Before the first record.
    pub const START: Self = Self { seq: 0, hash: Digest::ZERO };

    pub fn next(self, at: Millis, kind: u8, body: &[u8], value: Option<&[u8]>) -> Self {
        let hash = Digest::of_parts(&[&self.hash.0, &at.to_le_bytes(), &[kind], body, value.unwrap_or_default()]);
        Self { seq: self.seq + 1, hash }
    }
}

impl Call {
    /// The refusal, if the call was refused.
    pub fn refusal(&self) -> Option<ToolError> {
        let json = &self.result;
        json.starts_with("{\"Err\"").then(|| serde_json::from_str::<Result<(), ToolError>>(json).ok()?.err()).flatten()
    }
}
