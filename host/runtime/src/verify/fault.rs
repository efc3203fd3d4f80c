//! Why a commit is not verified. All of the wording is in this file.

use remit_core::proof::{EnvelopeError, NOTES_REF};
use remit_core::types::{ObjectId, RunId};

/// What is wrong with a commit. Each message follows the words "the commit".
#[derive(Clone, Debug, thiserror::Error)]
pub enum Fault {
    #[error("is already in the base, so there is nothing to verify")]
    NoCommits,
    #[error("has no parent, so the branch is on another base that shares no history with this one")]
    Unrelated,
    #[error("is the oldest that this shallow clone has")]
    Shallow,
    #[error("is a merge, which no run makes")]
    Merge,
    #[error("holds the uncommitted edits that `--dirty` took along, which no verifier saw")]
    Dirty,
    #[error("was added: no signed run made it")]
    Added,
    #[error("was amended: the run {run} made {original} in its place")]
    Amended { run: RunId, original: ObjectId },
    #[error("is next to a gap: the commit {dropped} of the run {run} was dropped")]
    Dropped { run: RunId, dropped: ObjectId },
    #[error("was reordered: the run {run} has {expected} in its place")]
    Reordered { run: RunId, expected: ObjectId },
    #[error(
        "is on another base: the run {run} began at {signed}, and it now follows {found}. It was rebased, or the commits before it were dropped or reordered"
    )]
    OtherBase { run: RunId, signed: ObjectId, found: ObjectId },
    #[error("is in the middle of the run {run}, which began at another base, {signed}")]
    PartOfRun { run: RunId, signed: ObjectId },
    #[error("names a run in its trailers, and {NOTES_REF} has no statement for it")]
    NoNote,
    #[error("has a note that was copied from another commit or repository: its statement is about {subject}")]
    CopiedNote { subject: ObjectId },
    #[error("has a note that {0}")]
    BadNote(EnvelopeError),
    #[error("is not signed")]
    Unsigned,
    #[error("is signed by another key ({fingerprint})")]
    OtherKey { fingerprint: String },
    #[error("is of the run {run}, which was under a weaker policy than {place}: {how}")]
    WeakerPolicy { run: RunId, place: String, how: String },
    #[error("lacks the approval of `{approver}`, which {place} requires")]
    NotApproved { approver: String, place: String },
}

impl Fault {
    /// Its name in `remit verify --json`.
    pub fn code(&self) -> &'static str {
        match self {
            Self::NoCommits => "no-commits",
            Self::Unrelated | Self::OtherBase { .. } | Self::PartOfRun { .. } => "other-base",
            Self::Shallow => "shallow",
            Self::Merge => "merge",
            Self::Dirty => "dirty",
            Self::Added => "added",
            Self::Amended { .. } => "amended",
            Self::Dropped { .. } => "dropped",
            Self::Reordered { .. } => "reordered",
            Self::NoNote => "no-note",
            Self::CopiedNote { .. } => "copied-note",
            Self::BadNote(EnvelopeError::OtherKey(_)) | Self::OtherKey { .. } => "other-key",
            Self::BadNote(_) => "bad-envelope",
            Self::Unsigned => "unsigned",
            Self::WeakerPolicy { .. } => "weaker-policy",
            Self::NotApproved { .. } => "not-approved",
        }
    }

    /// What to do next.
    pub fn hint(&self) -> String {
        match self {
            Self::NoCommits => {
                "verify a branch before it is merged, and give the branch that it is to join as `--base`".into()
            }
            Self::Shallow => "run `git fetch --unshallow`".into(),
            Self::Unrelated | Self::PartOfRun { .. } => "give the branch that the run started from as `--base`".into(),
            Self::NoNote => format!(
                "run `git fetch origin {NOTES_REF}:{NOTES_REF}`. The run needs `--sign-key`, and its host must push that ref too"
            ),
            Self::BadNote(EnvelopeError::OtherKey(_)) | Self::OtherKey { .. } => {
                "give the signing host's public key as `--key`, and check any dates or namespaces on its line".into()
            }
            Self::BadNote(EnvelopeError::OtherType(_)) => "upgrade Remit".into(),
            Self::WeakerPolicy { run, .. } => redo_under_policy(run.as_str()),
            Self::NotApproved { .. } => redo_under_policy("RUN"),
            Self::Amended { run, .. }
            | Self::Dropped { run, .. }
            | Self::Reordered { run, .. }
            | Self::OtherBase { run, .. } => use_as_published(run.as_str()),
            _ => use_as_published("RUN"),
        }
    }
}

fn redo_under_policy(run: &str) -> String {
    format!("where the run is kept or imported, redo its work with `remit run --from {run} --base BASE --policy FILE`")
}

fn use_as_published(run: &str) -> String {
    format!(
        "use the branch and the notes as Remit published them. To move the work, go to where the run is kept or \
         imported, and run `remit run --from {run} --base BASE`"
    )
}
