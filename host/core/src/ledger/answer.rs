//! What the ledger answers to a request. The journal stores each answer as the JSON of its content.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Budget, Envelope, Failure, HeadState, Inconsistent, Landing, Review, Ruling};
use crate::contract::{Plan, ReportDetail};
use crate::types::{Refusal, TaskId};

pub type LedgerReply = Result<Answer, Refusal>;

/// Declares [`Answer`], with conversions to and from the content of each case.
macro_rules! answers {
    ($($(#[$doc:meta])* $case:ident($content:ty),)*) => {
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
    Done(()),
    Remaining(Budget),
    Opened(TaskId),
    OpenedSeveral(Vec<TaskId>),
    News(News),
    Landing(Landing),
    /// The id of the envelope.
    Sent(String),
    /// `None` once the wait has timed out.
    Received(Option<Arc<Envelope>>),
    Plan(Plan),
    /// Whether the caller now holds the item.
    Claimed(bool),
    Ruling(Ruling),
    Head(HeadState),
    /// How many tokens were set aside.
    Reserved(u64),
}

/// The answer to `delegate.wait`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum News {
    Report(Box<Report>),
    Mail,
    Timeout,
    Idle,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    pub task: TaskId,
    pub outcome: Result<Value, Failure>,
    pub has_change: bool,
    pub review: Option<Review>,
    pub detail: ReportDetail,
}
