//! Why the host ended an instance of a role. Code goes by the cause; the words are for people.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum StopCause {
    /// It trapped, passed a limit, or broke a rule of the contract.
    Fault,
    /// It took too long by the host's clock.
    Slow,
    /// It did something other than its record says.
    Diverged,
    /// It has made all the calls of a record that was cut short.
    EndOfRecord,
    /// The host itself failed.
    Host,
}

/// The error with which the host traps a guest.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{reason}")]
pub struct GuestStop {
    pub cause: StopCause,
    pub reason: String,
}

impl StopCause {
    pub fn because(self, reason: impl Into<String>) -> GuestStop {
        GuestStop { cause: self, reason: reason.into() }
    }
}
