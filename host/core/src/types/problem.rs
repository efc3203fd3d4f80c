//! Errors for people: a cause, and the next step.

use std::fmt::Display;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Problem {
    pub message: String,
    pub hint: String,
}

pub fn problem(message: impl Into<String>, hint: impl Into<String>) -> anyhow::Error {
    Problem { message: message.into(), hint: hint.into() }.into()
}

pub trait Hint<T> {
    /// Says what went wrong and what to do, keeping the error as the cause.
    fn or_problem(self, message: impl Display, hint: impl Display) -> anyhow::Result<T>;
}

impl<T, E: Into<anyhow::Error>> Hint<T> for Result<T, E> {
    fn or_problem(self, message: impl Display, hint: impl Display) -> anyhow::Result<T> {
        self.map_err(|error| error.into().context(Problem { message: message.to_string(), hint: hint.to_string() }))
    }
}
