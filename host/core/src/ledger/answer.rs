//! The ledger's answers to requests. The journal stores each answer as the JSON of its content.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Budget, ConsentAnswer, Envelope, Failure, HeadState, Inconsistent, Landing, Review, Ruling};
use crate::contract::{Plan, ReportDetail};
use crate::types::{Refusal, TaskId};

/// What an agent gets back for a request.
pub type LedgerReply = Result<Answer, Refusal>;

/// Declares [`Answer`], with conversions to and from the content of each case.
macro_rules! answers {
    ($($(#[$doc:meta])* $case:ident($content:ty),)*) => {
        /// The result of a [`Request`](super::Request) that succeeded.
        #[derive(Clone, Debug, Serialize)]
        #[serde(untagged)]
        pub enum Answer {
            $($(#[$doc])* $case($content),)*
        }

        $(
            impl From<$content> for Answer {
                fn from(content: $content) -> Self {
                    Self::$case(content)
                }
            }

            impl TryFrom<Answer> for $content {
                type Error = Inconsistent;

                fn try_from(answer: Answer) -> Result<Self, Inconsistent> {
                    match answer {
                        Answer::$case(content) => Ok(content),
                        _ => Err(Inconsistent::WrongAnswer { expected: stringify!($case) }),
                    }
                }
            }
        )*
    };
}

answers! {
    /// The request has no result.
    Done(()),
    /// What is left of the task's budget.
    Remaining(Budget),
    /// The task that `assign` or `revise` opened.
    Opened(TaskId),
    /// The tasks that `split` opened.
    OpenedSeveral(Vec<TaskId>),
    News(News),
    Landing(Landing),
    /// The id of the envelope that was sent.
    Sent(String),
    /// The next envelope, or `None` if the wait timed out.
    Received(Option<Arc<Envelope>>),
    Plan(Plan),
    /// Whether the caller holds the item.
    Claimed(bool),
    Ruling(Ruling),
    Head(HeadState),
    /// How many tokens were reserved.
    Reserved(u64),
    Consent(ConsentAnswer),
    /// What a person has told the run.
    Instructions(Vec<String>),
}

/// The answer to `delegate.wait`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum News {
    /// A subtask has ended.
    Report(Box<Report>),
    /// There is mail in the caller's inbox.
    Mail,
    Timeout,
    /// There is nothing to wait for: no subtask can end unless the caller acts first.
    Idle,
}

/// Tells a creditor how one of its subtasks ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    pub task: TaskId,
    /// The task's output, or why it has none.
    pub outcome: Result<Value, Failure>,
    /// Whether the task delivered a change.
    pub has_change: bool,
    /// The verdict that the task gave on its subject.
    pub review: Option<Review>,
    pub detail: ReportDetail,
}
