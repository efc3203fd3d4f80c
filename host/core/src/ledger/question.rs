//! Questions and their rulings. The journal stores these, so their JSON is part of its format.

use serde::{Deserialize, Serialize};

use super::CommandRejected;
use crate::team::HUMAN;
use crate::types::text;

/// The most choices that a question can offer.
pub(super) const MAX_CHOICES: usize = 20;
/// The most that is kept of a person's answer.
const MAX_ANSWER_CHARACTERS: usize = 20_000;

/// The choice that lets a change land although it breaks a rule of the gate.
pub(super) const ALLOW: &str = "allow";
/// The choice that repeats an interrupted call.
pub const REPEAT: &str = "repeat";
/// The choice that lifts a rejection on appeal.
pub(super) const LIFT: &str = "lift";

/// A question for the owner of a decision.
#[derive(Clone, Debug, Default, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Question {
    pub id: String,
    pub decision: String,
    /// The role that wrote `text`. It is null if the host did.
    pub asked_by: Option<String>,
    pub text: String,
    /// Empty for a question that is answered in words.
    pub choices: Vec<String>,
    pub evidence: Vec<String>,
}

impl Question {
    /// Whether a ruling may make this choice. It must pick one of the question's choices if there are any.
    pub fn accepts(&self, choice: Option<&str>) -> bool {
        match choice {
            Some(choice) => self.choices.iter().any(|offered| offered == choice),
            None => self.choices.is_empty(),
        }
    }

    /// Makes a ruling from what a person typed.
    ///
    /// If the question has no choices, `choice` is taken as the start of an answer in words.
    pub fn human_ruling(&self, choice: &str, reason: &str) -> Result<Ruling, CommandRejected> {
        let by = HUMAN.to_owned();
        let choice = choice.trim();
        if self.choices.is_empty() {
            let answer = text::clip(format!("{choice} {reason}").trim(), MAX_ANSWER_CHARACTERS);
            if answer.is_empty() {
                return Err(CommandRejected::EmptyAnswer);
            }
            return Ok(Ruling { by, choice: None, reason: answer });
        }
        let Some(choice) = self.find_choice(choice) else {
            return Err(CommandRejected::NoSuchChoice { question: self.id.clone(), choices: self.choices.clone() });
        };
        Ok(Ruling { by, choice: Some(choice.clone()), reason: text::clip(reason.trim(), MAX_ANSWER_CHARACTERS) })
    }

    /// Finds the choice that matches exactly, or else one that differs only in case or in the spaces around it.
    fn find_choice(&self, typed: &str) -> Option<&String> {
        let exact = self.choices.iter().find(|offered| *offered == typed);
        exact.or_else(|| self.choices.iter().find(|offered| offered.trim().eq_ignore_ascii_case(typed)))
    }
}

/// The answer to a [`Question`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ruling {
    /// The role that gave it, or `human`.
    pub by: String,
    /// `None` if the question has no choices.
    pub choice: Option<String>,
    pub reason: String,
}
