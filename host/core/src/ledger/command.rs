//! What someone outside the team can tell a run. Nothing else from outside reaches the ledger.

use serde::{Deserialize, Serialize};

use super::{Event, Ledger, Phase, Ruling};
use crate::types::Digest;
use crate::types::text::{clip, list};

/// A stopped run's inbox may hold these, so their JSON is part of the home's format.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
pub enum Command {
    #[serde(rename = "ruled")]
    Answer {
        question: String,
        ruling: Ruling,
    },
    Cancel {
        reason: String,
    },
    /// The role's later agents are to run this component, which must be stored already.
    Swap {
        role: String,
        digest: Digest,
    },
}

/// Why a command changed nothing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum CommandRejected {
    #[error("the run has ended")]
    RunHasEnded,
    #[error("the run has begun to publish its branch, so it is too late to cancel it")]
    AlreadyPublishing,
    #[error("no question `{}` waits for a person", clip(.question, 40))]
    NoSuchQuestion { question: String },
    #[error("that is not one of the choices of {question}, which are {}", list(.choices))]
    NoSuchChoice { question: String, choices: Vec<String> },
    #[error("the answer is empty")]
    EmptyAnswer,
    #[error("the team has no role `{}`", clip(.role, 80))]
    NoSuchRole { role: String },
}

impl Ledger {
    /// The event that carries out a command, if the run can take it now.
    pub fn admit(&self, command: Command) -> Result<Event, CommandRejected> {
        if self.outcome().is_some() {
            return Err(CommandRejected::RunHasEnded);
        }
        match command {
            Command::Answer { question, ruling } => {
                let Some(open) = self.questions().find(|open| open.id == question) else {
                    return Err(CommandRejected::NoSuchQuestion { question });
                };
                if !open.accepts(ruling.choice.as_deref()) {
                    return Err(CommandRejected::NoSuchChoice { question, choices: open.choices.clone() });
                }
                Ok(Event::Ruled { question, ruling })
            }
            Command::Cancel { .. } if matches!(self.phase, Phase::Publishing) => {
                Err(CommandRejected::AlreadyPublishing)
            }
            Command::Cancel { reason } => Ok(Event::Cancel { reason: clip(&reason, 2000) }),
            Command::Swap { role, .. } if !self.team.roles.contains_key(&role) => {
                Err(CommandRejected::NoSuchRole { role })
            }
            Command::Swap { role, digest } => Ok(Event::Swap { role, digest }),
        }
    }
}
