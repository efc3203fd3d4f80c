//! Why the host stopped an instance of a role. Code branches on the [`StopCause`], and the messages are for people.

use serde::{Deserialize, Serialize};

use super::text::{duration, size};
use super::{Millis, Reason};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum StopCause {
    /// It trapped, exceeded a limit, or broke a rule of the contract.
    #[serde(rename = "fault")]
    Misbehaved,
    /// It took too long by the host's clock.
    Slow,
    /// When it was run again, it did something other than what the journal recorded.
    Diverged,
    /// When it was run again, it reached the end of its recorded calls, which had been cut short.
    EndOfRecord,
    /// The host itself failed. Only older journals have this. An error in the host pauses the run instead.
    Host,
}

/// The error with which the host traps a guest.
#[derive(Clone, Debug, thiserror::Error)]
pub enum GuestStop {
    #[error("it needed more than {} of memory (`limits.memory`)", size(*.limit))]
    OutOfMemory { limit: u64 },
    #[error("it wanted a table of more than {limit} elements")]
    TableTooLarge { limit: usize },
    #[error("it printed more than {}", size(*.limit as u64))]
    PrintedTooMuch { limit: usize },
    #[error("it made more than {limit} host calls (`limits.calls`)")]
    TooManyCalls { limit: usize },
    #[error("its calls came to more than {} (`limits.journal`)", size(*.limit))]
    CallsTooLarge { limit: u64 },
    #[error("it passed the host more than 32 MiB in one call")]
    OneCallTooLarge,
    #[error("it called a tool while it was bidding")]
    CalledWhileBidding,
    /// What it returned breaks the contract.
    #[error("{0}")]
    BadResult(Box<Reason>),
    /// The description has the last thing that it printed, and where it trapped.
    #[error("{description}")]
    Trapped { description: String },

    #[error("it made no bid within {}", duration(*.limit))]
    SlowBid { limit: Millis },
    #[error("it was quiet for {} (the `quiet` of `{job}`)", duration(*.limit))]
    Quiet { limit: Millis, job: String },

    #[error("it diverged from its record: {0}")]
    Diverged(Divergence),
    #[error("its record ends here")]
    EndOfRecord,
}

/// How an agent that is run again differs from its recorded calls.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Divergence {
    #[error("call {number} was `{recorded}`, and now it calls `{made}`")]
    OtherCall { number: usize, recorded: String, made: String },
    #[error("call {number} was `{name}`, and now it calls it with other arguments")]
    OtherArguments { number: usize, name: String },
    #[error("it calls `{name}` after its last call")]
    ExtraCall { name: String },
    #[error("it ended before the call `{name}`")]
    MissingCall { name: String },
    #[error("`{name}` is now refused")]
    NowRefused { name: String },
    #[error("the result of `{name}` can't be read")]
    UnreadableResult { name: String },
    #[error("it does not repeat the call that it waited in")]
    OtherPendingCall,
}

impl GuestStop {
    pub fn cause(&self) -> StopCause {
        match self {
            Self::OutOfMemory { .. }
            | Self::TableTooLarge { .. }
            | Self::PrintedTooMuch { .. }
            | Self::TooManyCalls { .. }
            | Self::CallsTooLarge { .. }
            | Self::OneCallTooLarge
            | Self::CalledWhileBidding
            | Self::BadResult(_)
            | Self::Trapped { .. } => StopCause::Misbehaved,
            Self::SlowBid { .. } | Self::Quiet { .. } => StopCause::Slow,
            Self::Diverged(_) => StopCause::Diverged,
            Self::EndOfRecord => StopCause::EndOfRecord,
        }
    }
}
