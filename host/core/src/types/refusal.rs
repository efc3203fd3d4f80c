//! The one way in which the host says no to a role.

use serde::{Deserialize, Serialize};
use serde_json::Value;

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

/// A value that the role receives and the journal keeps; never a trap.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    pub code: Code,
    pub message: String,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub detail: Value,
}

macro_rules! constructors {
    ($($name:ident => $code:ident),*) => {$(
        pub fn $name(message: impl Into<String>) -> Self {
            Self { code: Code::$code, message: message.into(), detail: Value::Null }
        }
    )*};
}

impl Refusal {
    constructors!(
        denied => Denied, not_found => NotFound, invalid => Invalid, conflict => Conflict,
        too_large => TooLarge, exhausted => Exhausted, unavailable => Unavailable
    );

    pub fn with(self, detail: Value) -> Self {
        Self { detail, ..self }
    }
}

/// A fault of the host's own reaches a role as `unavailable`.
impl From<anyhow::Error> for Refusal {
    fn from(error: anyhow::Error) -> Self {
        error.downcast().unwrap_or_else(|error| Self::unavailable(format!("{error:#}")))
    }
}
