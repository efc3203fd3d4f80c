//! A refusal in the form that a role receives and the journal stores: a code, a message and optional detail.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};

use super::Refusal;
use crate::ledger::Review;

/// `error-code` in the WIT. A role should branch on this, and never on the message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Code {
    Denied,
    NotFound,
    Invalid,
    Conflict,
    TooLarge,
    Exhausted,
    Unavailable,
}

/// A refusal with its wording fixed. A replayed role gets this from the journal, so it sees the same message even if a
/// later release has reworded it.
#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct ToolError {
    pub code: Code,
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<ErrorDetail>,
}

/// `error.detail`, which is null for most errors.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum ErrorDetail {
    /// The fields or files that are wrong.
    Paths { paths: Vec<String> },
    /// The rejection that still applies.
    Rejection(Box<Review>),
}

impl From<&Refusal> for ToolError {
    fn from(refusal: &Refusal) -> Self {
        Self { code: refusal.code(), message: refusal.to_string(), detail: refusal.detail() }
    }
}

impl From<Refusal> for ToolError {
    fn from(refusal: Refusal) -> Self {
        Self::from(&refusal)
    }
}

/// A refusal is stored as the [`ToolError`] that the role received.
impl Serialize for Refusal {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        ToolError::from(self).serialize(serializer)
    }
}

impl Refusal {
    pub fn code(&self) -> Code {
        use Refusal::*;
        match self {
            InSplit { refusal, .. } => refusal.code(),
            BadPath { .. }
            | UnknownEvidence { .. }
            | NotOwnTask { .. }
            | JobNotGranted { .. }
            | NotOwnToRevise { .. }
            | NoSubject
            | OwnWork { .. }
            | CannotReadChange { .. }
            | Rejected { .. }
            | NoRoute { .. }
            | NotOwnRequest { .. }
            | ReadNotGranted { .. }
            | WriteNotGranted { .. }
            | OutsidePolicy { .. }
            | OutsideTaskPaths { .. }
            | LinkToUnreadable { .. }
            | BadLink { .. }
            | EvidenceNotReadable { .. }
            | NameRefusedByGit { .. }
            | CommandNotGranted { .. }
            | ArgumentsNotAllowed { .. }
            | InputsNotAllowed { .. }
            | HistoryNotGranted { .. }
            | DeployNotGranted { .. }
            | NothingToDeploy
            | HeadNotGreen { .. }
            | NotAllowed { .. }
            | McpToolNotGranted { .. }
            | ToolNotImported { .. }
            | OriginNotGranted { .. }
            | PrivateAddress { .. } => Code::Denied,
            NoSuchTask { .. }
            | NoChangeToJudge
            | NoSuchDecision { .. }
            | NoSuchAddress { .. }
            | NoSuchTopic { .. }
            | NoSuchRequest { .. }
            | NoSuchFile { .. }
            | NoSuchCommit { .. }
            | OldTextInNoFile { .. }
            | OldTextNotFound => Code::NotFound,
            BadPattern { .. }
            | BadItemName { .. }
            | NotJson { .. }
            | WrongShape { .. }
            | BadOrderOptions { .. }
            | NoSuchSibling { .. }
            | ItemsNotCovered { .. }
            | NoItemsInOutput { .. }
            | TooManyFields { .. }
            | TooManyQuotes { .. }
            | BadField { .. }
            | FieldsWithoutSurvey
            | FieldsAreFixed { .. }
            | NotByFields { .. }
            | QuoteNotInSource { .. }
            | QuoteNeeded { .. }
            | QuoteWithoutEvidence { .. }
            | EmptyRejection
            | BadCommentText { .. }
            | NoLineToCommentOn { .. }
            | NoSuchStandardTool { .. }
            | AppealWithoutSubject
            | NotAFile { .. }
            | NoSuchLines { .. }
            | BadRegex { .. }
            | EmptyOldText
            | UnknownEncoding { .. }
            | McpArgumentsNotAnObject
            | BadUrl { .. }
            | BadChatTool { .. }
            | ModelDeclined { .. }
            | ModelRefused { .. } => Code::Invalid,
            AgentRouteNotAllowed { .. } | AgentContentNotAllowed { .. } => Code::Denied,
            OverlappingWriters { .. }
            | CannotRevise { .. }
            | AlreadyRevised { .. }
            | AlreadyEnded { .. }
            | ItemsNotDivided { .. }
            | NothingDelivered { .. }
            | SecondVerdict
            | ConversationEnded
            | CallNotAnswered
            | NoCallToAnswer
            | AlreadyLanded { .. }
            | AlreadyLanding { .. }
            | NothingToAppeal { .. }
            | MergeConflict { .. }
            | AmbiguousAddress { .. }
            | NotAFolder { .. }
            | FileExists { .. }
            | OldTextAmbiguous { .. } => Code::Conflict,
            JsonTooLarge { .. }
            | JsonTooDeep { .. }
            | TooDeepForSchema { .. }
            | GoalTooLarge
            | TooManyWritePaths { .. }
            | QuestionTooLarge
            | DiffTooLarge
            | NameTooLong { .. }
            | FileTooLargeToRead { .. }
            | FileTooLargeToWrite { .. }
            | RegexTooLong { .. }
            | TooMuchContext { .. }
            | ArgumentsTooLarge
            | McpArgumentsTooLarge { .. }
            | PageTooLarge
            | TooManyChatTools { .. }
            | BriefCutByServer { .. }
            | AgentRequestTooLarge { .. }
            | BriefTooLong => Code::TooLarge,
            TasksTooDeep { .. }
            | TooManyTasks { .. }
            | OutOfTokens { .. }
            | OutOfMoney { .. }
            | TooManyItems
            | TooManyComments { .. }
            | TooManyEnvelopes { .. }
            | TooManyRedirects { .. } => Code::Exhausted,
            NoTeamInRejudge
            | HistoryMissing
            | DeadlockBroken { .. }
            | NotRepeated { .. }
            | McpTimedOut
            | McpFailed { .. }
            | UnknownHost { .. }
            | FetchFailed { .. } => Code::Unavailable,
        }
    }

    fn detail(&self) -> Option<ErrorDetail> {
        match self {
            Self::InSplit { refusal, .. } => refusal.detail(),
            Self::WrongShape { errors, .. } => {
                Some(ErrorDetail::Paths { paths: errors.iter().map(|error| error.path.clone()).collect() })
            }
            Self::MergeConflict { paths } => Some(ErrorDetail::Paths { paths: paths.clone() }),
            Self::Rejected { review } => Some(ErrorDetail::Rejection(review.clone())),
            _ => None,
        }
    }
}
