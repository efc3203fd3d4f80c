//! What a host says about a run that it has signed. The JSON is the statement's format.

use serde::{Deserialize, Serialize};

use crate::consent::Matter;
use crate::journal::Anchor;
use crate::ledger::Participant;
use crate::policy::Safeguards;
use crate::team::SandboxKind;
use crate::types::{Digest, ObjectId, RunId};

const STATEMENT_TYPE: &str = "https://in-toto.io/Statement/v1";
/// The version of [`RunRecord`]. Fields may be added to a version, and never changed or removed.
pub const PREDICATE_TYPE: &str = "urn:remit:run:v1";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Statement {
    #[serde(rename = "_type")]
    kind: String,
    /// The run's last commit.
    pub subject: [Subject; 1],
    #[serde(rename = "predicateType")]
    predicate_type: String,
    pub predicate: RunRecord,
}

impl Statement {
    pub fn new(subject: Subject, predicate: RunRecord) -> Self {
        Self { kind: STATEMENT_TYPE.into(), subject: [subject], predicate_type: PREDICATE_TYPE.into(), predicate }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Subject {
    name: String,
    pub digest: SubjectDigests,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SubjectDigests {
    pub git_commit: ObjectId,
    git_tree: ObjectId,
    /// Of what `git cat-file commit` prints. Cosign matches a subject only by this.
    sha256: String,
}

impl Subject {
    pub fn new(commit: ObjectId, tree: ObjectId, content: &[u8]) -> Self {
        let digest = SubjectDigests { git_commit: commit, git_tree: tree, sha256: Digest::of(content).hex() };
        Self { name: commit.to_string(), digest }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunRecord {
    pub run: RunId,
    /// The version of Remit that signed it.
    pub remit: String,
    pub rules: u32,
    /// The parent of the first commit.
    pub base: ObjectId,
    /// One for each change that landed, oldest first.
    pub commits: Vec<CommitRecord>,
    /// The consents that were given to publish the last commit, and not to one change.
    pub consents: Vec<ConsentRecord>,
    /// The checks' results on the last commit.
    pub checks: Vec<CheckRecord>,
    /// The changed files that no check opened, or `None` if that can't be known.
    pub unopened: Option<Vec<String>>,
    pub team: Digest,
    pub policies: Vec<PolicyRecord>,
    pub safeguards: Safeguards,
    pub sandbox: SandboxKind,
    /// The digest of the toolchains and dependencies that the checks had.
    pub environment: Digest,
    pub journal: Anchor,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CommitRecord {
    pub commit: ObjectId,
    pub tree: ObjectId,
    /// A digest of what it changes, which is the same on any base.
    pub edit: Digest,
    /// The digest of its message. With `edit`, this tells what became of a commit that was rewritten.
    pub message: Digest,
    pub author: Participant,
    pub approvals: Vec<Participant>,
    pub consents: Vec<ConsentRecord>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ConsentRecord {
    pub matter: Matter,
    pub by: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CheckRecord {
    pub name: String,
    /// The command, without any secret or path of the host.
    pub command: String,
    /// Whether it reports each test. If not, only its exit status counts.
    pub by_test: bool,
    pub passed: usize,
    pub failed: usize,
    pub skipped: usize,
    pub flaky: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PolicyRecord {
    /// The name of its file, without the folder.
    pub name: String,
    pub digest: Digest,
}
