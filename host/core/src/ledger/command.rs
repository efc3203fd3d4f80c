//! The commands that a person or a program can send to a run. They are the only outside input that the ledger takes.

use serde::{Deserialize, Serialize};

use super::{Event, Ledger, Ruling};
use crate::people::Credential;
use crate::types::Digest;
use crate::types::text::{clip, list, size};

/// The longest reason for cancelling a run that is recorded.
const MAX_REASON_CHARACTERS: usize = 2000;

/// An instruction to a run.
///
/// Commands for a stopped run are stored in its inbox, so their JSON is part of the home's format.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
pub enum Command {
    /// Answers the question that has this id.
    #[serde(rename = "ruled")]
    Answer {
        question: String,
        ruling: Ruling,
        /// The SSH signature of one of `[people]`. It decides whose the answer is, whatever `ruling` says.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        signature: Option<String>,
        /// The person whose token a server has checked.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        token_of: Option<String>,
    },
    /// Gives the team an instruction.
    Tell { text: String },
    /// Ends the run without publishing anything.
    Cancel { reason: String },
    /// Makes the role's future agents run another component, which must already be stored.
    Swap { role: String, digest: Digest },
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
    #[error("there is nothing to tell, as the text is empty")]
    EmptyInstruction,
    #[error("a run takes {count} instructions, of up to {} each", size(*.bytes as u64))]
    TooMuchTold { count: usize, bytes: usize },
    #[error("the run was begun by a release that takes no instructions")]
    TooOldToTell,
    #[error("the team has finished its work, so nobody is left to act on an instruction")]
    TeamHasFinished,
    #[error("the team has no role `{}`", clip(.role, 80))]
    NoSuchRole { role: String },
    #[error("only {} may answer this question, by signing with their key", list(.people))]
    SignatureNeeded { people: Vec<String> },
    #[error("the key {fingerprint} belongs to none of the run's people, who are {}", list(.people))]
    UnknownKey { fingerprint: String, people: Vec<String> },
    #[error("the signature is not one of this answer to this question")]
    BadSignature,
    #[error("{question} is for {person} to answer")]
    ForAnotherPerson { question: String, person: String },
    #[error("the run has no [people], so a key names nobody")]
    NoPeople,
    #[error("nobody can answer a question, because no person has the same name and key in every [people] table")]
    NobodyMayAnswer,
    #[error("`{name}` is none of the run's people, who are {}", list(.people))]
    UnknownPerson { name: String, people: Vec<String> },
}

impl Ledger {
    /// Checks that the run can accept a command, and returns the event that carries it out.
    pub fn admit_command(&self, command: Command) -> Result<Event, CommandRejected> {
        if self.outcome().is_some() {
            return Err(CommandRejected::RunHasEnded);
        }
        match command {
            Command::Answer { question, ruling, signature, token_of } => {
                let Some(open) = self.questions().find(|open| open.id == question) else {
                    return Err(CommandRejected::NoSuchQuestion { question });
                };
                if !open.accepts(ruling.choice.as_deref()) {
                    return Err(CommandRejected::NoSuchChoice { question, choices: open.choices.clone() });
                }
                let by = self.identify(open, &ruling, Credential::of(&signature, &token_of))?;
                Ok(Event::Ruled { question, ruling: Ruling { by, ..ruling }, signature, token_of })
            }
            Command::Tell { text } => self.check_instruction(&text).map(|()| Event::Told { text }),
            Command::Cancel { .. } if self.is_publishing() => Err(CommandRejected::AlreadyPublishing),
            Command::Cancel { reason } => Ok(Event::Cancel { reason: clip(&reason, MAX_REASON_CHARACTERS) }),
            Command::Swap { role, .. } if !self.team.roles.contains_key(&role) => {
                Err(CommandRejected::NoSuchRole { role })
            }
            Command::Swap { role, digest } => Ok(Event::Swap { role, digest }),
        }
    }
}
