//! Why a bid, an attempt, a task, a landing or a run turned out as it did. All of the wording is in this file.

use std::convert::Infallible;
use std::str::FromStr;

use super::text::{clip, duration, head_and_tail, list};
use super::{AgentId, Millis, Refusal, TaskId, serde_as_text};
use crate::checks::Regression;
use crate::consent::{self, RaisedMatter};
use crate::ledger::Status;
use crate::team::HUMAN;

/// The explanation of an outcome. The journal stores it as text, which is read back as [`Reason::Quoted`]. So code must
/// not branch on a reason that has been stored, and any of these can be reworded.
#[derive(Clone, Debug, Default, thiserror::Error)]
pub enum Reason {
    /// Nothing needs explaining, as when a task is achieved.
    #[default]
    #[error("")]
    None,
    /// Text from a role, a person or the journal.
    #[error("{0}")]
    Quoted(String),
    #[error("{0}")]
    Refused(Refusal),

    // Bids.
    #[error(
        "a cost of {cost} at a confidence of {confidence} is no bid: cost is 0 or more, and confidence is above 0 and at most 1"
    )]
    InvalidBid { cost: f64, confidence: f64 },
    #[error("`{role}` is a party to the dispute")]
    PartyToDispute { role: String },
    #[error("no role took it ({})", by_role(.declined))]
    NobodyBid { declined: Vec<(String, Reason)> },

    // Attempts.
    #[error("it ran out of time ({}, the `budget.time` of `{job}`)", duration(*.allowed))]
    OutOfTime { allowed: Millis, job: String },
    #[error("it ran out of time ({}, which was all that the run had left)", duration(*.had))]
    CreditorOutOfTime { had: Millis },
    #[error("it ended without a verdict")]
    NoVerdict,
    #[error("it said that it was done, but changed nothing")]
    NoChange,
    #[error("a verdict, a ruling or an item can't be already done")]
    CannotBeAlreadyDone,
    #[error("it says that the goal is already met, but {0}")]
    NotAlreadyDone(Box<Reason>),
    #[error("every attempt failed ({})", by_role(.failures))]
    EveryAttemptFailed { failures: Vec<(String, Reason)> },
    #[error("the agent has been replaced")]
    AgentReplaced,

    // Tasks that end because of another task, or because of a ruling.
    #[error("its creditor's attempt {agent} failed")]
    CreditorFailed { agent: AgentId },
    #[error("its creditor {creditor} ended {status}")]
    CreditorEnded { creditor: TaskId, status: Status },
    #[error("{creditor} found its goal already met")]
    CreditorAlreadyDone { creditor: TaskId },
    #[error("cancelled by {by}: {}", clip(.reason, 2000))]
    Cancelled { by: TaskId, reason: String },
    /// `reason` is text and not a nested [`Reason`], because a chain of tasks can be thousands long.
    #[error("it builds on {task}, which ended {status}: {reason}")]
    DependencyNotMet { task: TaskId, status: Status, reason: String },
    #[error("a person upheld the rejection. {reason}")]
    RejectionUpheld { reason: String },
    #[error("the question was withdrawn")]
    QuestionWithdrawn,

    // Requests that get no response.
    #[error("{task} has ended")]
    RecipientHasEnded { task: TaskId },
    #[error("{task} ended without answering")]
    TaskDidNotAnswer { task: TaskId },
    #[error("{task}'s agent ended without answering")]
    AgentDidNotAnswer { task: TaskId },
    #[error("{task} went to `{role}`, to which the sender has no route")]
    NoRouteToHolder { task: TaskId, role: String },
    #[error("`{by}` broke a deadlock")]
    DeadlockBroken { by: String },

    // Changes that don't land.
    #[error("{task} has delivered no change")]
    NoChangeDelivered { task: TaskId },
    #[error("{task} was revised as {newer}")]
    Revised { task: TaskId, newer: TaskId },
    #[error("{reviewer} is still reviewing {task}")]
    StillInReview { reviewer: TaskId, task: TaskId },
    #[error("no verifier has approved {task}")]
    NotApproved { task: TaskId },
    #[error("it needs the approval of `{role}`, which gave no verdict, and a person refused it.{}", their_reason(.answer))]
    RequiredReviewGivenUp { role: String, answer: String },
    #[error("it needs the approval of a role that can't give it: {0}")]
    RequiredRoleBarred(Refusal),
    #[error("it needs a person's approval, which {} refused.{}", who(.by), their_reason(.answer))]
    ApprovalNotGiven { by: String, answer: String },
    #[error("it changes {}, outside the paths of its task or its author", list(.paths))]
    OutsidePaths { paths: Vec<String> },
    #[error("it conflicts with what has landed, in {}", list(.paths))]
    Conflict { paths: Vec<String> },
    #[error("it still has conflict markers in {}", list(.paths))]
    ConflictMarkers { paths: Vec<String> },
    #[error("since its review it has come to touch the work of {}; have it reviewed again", list(.tasks))]
    OverlapsLaterWork { tasks: Vec<String> },
    #[error("a person has given an instruction since its review; have it reviewed again")]
    ToldSinceReview,
    #[error(
        "it changes dependencies and leaves {} out of date; update that with the team's lock command, or else by hand",
        list(.paths)
    )]
    StaleLock { paths: Vec<String> },
    #[error("the check `{check}` is red on the merged tree: {}", joined(.regressions, "; "))]
    CheckFails { check: String, regressions: Vec<Regression> },
    #[error("it was ordered as a reproduction, but adds no test that fails")]
    ReproducesNothing,

    // Changes that need consent. Any role may be shown these, so they name files and tests, and quote none.
    #[error("{}", consent::describe(.0, |concern| concern.subject.clone()))]
    NeedsConsent(Vec<RaisedMatter>),
    #[error("the team's [consent] never allows this: {}", Reason::NeedsConsent(.matters.clone()))]
    ConsentNever { matters: Vec<RaisedMatter> },
    #[error(
        "{} did not allow this: {}.{}",
        who(.by),
        Reason::NeedsConsent(.matters.clone()),
        their_reason(.answer)
    )]
    ConsentNotGiven { matters: Vec<RaisedMatter>, by: String, answer: String },

    // Changes that only a person can allow, before version 3 of the rules.
    #[error("it changes {}, which is frozen because it decides how tests run", list(.paths))]
    Frozen { paths: Vec<String> },
    #[error("with the tests as they were, these don't pass: {}", list(.tests))]
    OldTestsFail { tests: Vec<String> },
    #[error("these failed to load before, and are now skipped: {}", list(.tests))]
    TestsNeverRun { tests: Vec<String> },
    #[error("it turns no test green: these pass and fail by chance, with it and without it: {}", list(.tests))]
    OnlyFlakyTestsPass { tests: Vec<String> },
    #[error("{}", joined(.0, ", and "))]
    Several(Vec<Reason>),
    #[error("{}", format!("{asked}. A person was asked, and did not allow it. {}", clip(.answer, 2000)).trim())]
    ConsentRefused { asked: Box<Reason>, answer: String },

    // Runs that publish no branch.
    #[error("the team said that it was done, but no change landed")]
    NothingLanded,
    #[error("the changes that landed undo each other")]
    ChangesCancelOut,
    #[error("the team has no checks to show it")]
    NoChecks,
    #[error("the check `{check}` is still red: {}", list(.tests))]
    StillFailing { check: String, tests: Vec<String> },
    #[error("the check `{check}` is red against the base: {}", joined(.regressions, "; "))]
    WorseThanBase { check: String, regressions: Vec<Regression> },
    #[error("`--must-pass` names {}, and no such test passes", list(.tests))]
    MustPassFails { tests: Vec<String> },

    // Runs that publish to a new branch, and not to the one that they were meant to.
    #[error("`{branch}` is checked out")]
    BranchCheckedOut { branch: String },
    #[error("`{branch}` is no longer at Remit's commit")]
    BranchMoved { branch: String },
    #[error("`{branch}` has been deleted")]
    BranchDeleted { branch: String },
    #[error("`{branch}` was created by someone else during the run")]
    BranchTaken { branch: String },
    #[error("the work is on a new base, so `{branch}` can't move forward to it")]
    BranchOnOtherBase { branch: String },
}

impl Reason {
    /// Quotes outside text, keeping about `limit` bytes of its start and end.
    pub fn quote(text: &str, limit: usize) -> Self {
        Self::Quoted(head_and_tail(text, limit))
    }

    pub fn is_empty(&self) -> bool {
        matches!(self, Self::None) || matches!(self, Self::Quoted(text) if text.is_empty())
    }
}

fn who(by: &str) -> String {
    if by == HUMAN { "a person".to_owned() } else { format!("`{by}`") }
}

fn their_reason(answer: &str) -> String {
    if answer.is_empty() { String::new() } else { format!(" Their reason: {}", clip(answer, 2000)) }
}

fn joined(parts: &[impl ToString], separator: &str) -> String {
    parts.iter().map(ToString::to_string).collect::<Vec<_>>().join(separator)
}

fn by_role(reasons: &[(String, Reason)]) -> String {
    let each: Vec<_> = reasons.iter().map(|(role, reason)| format!("{role}: {reason}")).collect();
    head_and_tail(&each.join("; "), 16_000)
}

impl From<Refusal> for Reason {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl FromStr for Reason {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(Self::Quoted(text.to_owned()))
    }
}
serde_as_text!(Reason);
