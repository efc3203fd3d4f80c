//! Errors for people: a cause, and the next step.

use std::fmt::Display;

/// An error with a hint.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Problem {
    /// What went wrong.
    pub message: String,
    /// What the user can do about it.
    pub hint: String,
}

/// Makes an error from a message and a hint.
pub fn problem(message: impl Into<String>, hint: impl Into<String>) -> anyhow::Error {
    Problem { message: message.into(), hint: hint.into() }.into()
}

/// Adds a [`Problem`] to an error.
pub trait Hint<T> {
    /// Says what went wrong and what to do, keeping the error as the cause.
    fn or_problem(self, message: impl Display, hint: impl Display) -> anyhow::Result<T>;
}

impl<T, E: Into<anyhow::Error>> Hint<T> for Result<T, E> {
    fn or_problem(self, message: impl Display, hint: impl Display) -> anyhow::Result<T> {
        self.map_err(|error| error.into().context(Problem { message: message.to_string(), hint: hint.to_string() }))
    }
}

/// Marks an error as a problem with the machine, such as a full disk, and not with the ticket, the team or the change.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct HostFault(pub String);

/// Copies an error, with its causes and its hint, for when several callers must each get it.
pub fn copy_error(error: &anyhow::Error) -> anyhow::Error {
    let hint = error.downcast_ref::<Problem>().map(|problem| problem.hint.clone());
    let mut messages: Vec<_> = error.chain().map(ToString::to_string).collect();
    let outermost = messages.remove(0);
    // Rebuild the chain from the innermost cause outwards.
    let mut causes: Option<anyhow::Error> = None;
    for message in messages.into_iter().rev() {
        causes = Some(match causes {
            Some(inner) => inner.context(message),
            None => anyhow::Error::msg(message),
        });
    }
    match (causes, hint) {
        (Some(causes), Some(hint)) => causes.context(Problem { message: outermost, hint }),
        (Some(causes), None) => causes.context(outermost),
        (None, Some(hint)) => problem(outermost, hint),
        (None, None) => anyhow::Error::msg(outermost),
    }
}
