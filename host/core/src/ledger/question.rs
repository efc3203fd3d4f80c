//! Questions and their rulings. The journal stores these, so their JSON is part of its format.

use serde::{Deserialize, Serialize};

use super::CommandRejected;
use crate::consent::RaisedMatter;
use crate::team::{ESCALATION, HUMAN};
use crate::types::{TaskId, text};

/// The most choices that a question can offer.
pub(super) const MAX_CHOICES: usize = 20;
/// The most that is kept of a person's answer.
const MAX_ANSWER_CHARACTERS: usize = 20_000;

/// The choice that lets a change land although it breaks a rule of the gate.
pub(super) const ALLOW: &str = "allow";
/// The choice that sends such a change back.
pub(super) const REFUSE: &str = "refuse";
/// The choice that has a required role review a change again.
pub(super) const RETRY: &str = "retry";
/// The choice that repeats an interrupted call.
pub const REPEAT: &str = "repeat";
/// The choice that lifts a rejection.
pub const LIFT: &str = "lift";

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
    /// For a question about consent, what changed and why that needs it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub matters: Vec<RaisedMatter>,
    /// The task whose rejection a person can lift, with the answer `lift`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lifts: Option<TaskId>,
    /// The one person who may answer it, such as `@kim`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub person: Option<String>,
}

impl Question {
    /// Whether a ruling may make this choice. It must pick one of the question's choices if there are any.
    pub fn accepts(&self, choice: Option<&str>) -> bool {
        match choice {
            Some(choice) => self.choices.iter().any(|offered| offered == choice),
            None => self.choices.is_empty(),
        }
    }

    /// The goal of the task that rules on it. Every role can see that in the plan, so for consent it is only the first
    /// line, which quotes no file.
    pub(super) fn goal_for_judge(&self) -> &str {
        if self.matters.is_empty() { &self.text } else { self.headline() }
    }

    /// Whether it is about a required review that resuming the run tries again, so that it needs no answer.
    pub fn is_settled_by_resuming(&self) -> bool {
        self.asked_by.is_none() && self.decision == ESCALATION && self.choices == [RETRY, REFUSE]
    }

    /// The first line of its text.
    pub fn headline(&self) -> &str {
        self.text.lines().next().unwrap_or_default()
    }

    /// Makes the answer `lift` lift the rejection of `task`.
    pub(super) fn offer_to_lift(&mut self, task: TaskId) {
        self.lifts = Some(task);
        if !self.choices.is_empty() && !self.choices.iter().any(|choice| choice == LIFT) {
            self.choices.push(LIFT.to_owned());
        }
    }

    /// The task whose rejection a person's ruling lifts, if it does that.
    pub fn lifted_by(&self, ruling: &Ruling) -> Option<TaskId> {
        self.lifts.filter(|_| asks_to_lift(ruling.choice.as_deref().unwrap_or(&ruling.reason)))
    }

    /// Makes a ruling from what a person typed.
    ///
    /// If the question has no choices, `choice` is taken as the start of an answer in words.
    pub fn human_ruling(&self, choice: &str, reason: &str) -> Result<Ruling, CommandRejected> {
        let by = HUMAN.to_owned();
        let choice = choice.trim();
        if self.choices.is_empty() {
            let separator = if self.lifts.is_some() && asks_to_lift(choice) && !reason.is_empty() { "." } else { "" };
            let answer = text::clip(format!("{choice}{separator} {reason}").trim(), MAX_ANSWER_CHARACTERS);
            if answer.is_empty() {
                return Err(CommandRejected::EmptyAnswer);
            }
            return Ok(Ruling { by, choice: None, reason: answer });
        }
        if self.find_choice(choice).is_none() && self.lifts.is_some() && asks_to_lift(choice) {
            let reason = text::clip(format!("{choice} {reason}").trim(), MAX_ANSWER_CHARACTERS);
            return Ok(Ruling { by, choice: Some(LIFT.to_owned()), reason });
        }
        let Some(choice) = self.find_choice(choice) else {
            return Err(CommandRejected::NoSuchChoice { question: self.id.clone(), choices: self.choices.clone() });
        };
        Ok(Ruling { by, choice: Some(choice.clone()), reason: text::clip(reason.trim(), MAX_ANSWER_CHARACTERS) })
    }

    /// Finds the choice that matches exactly, or else one that differs only in case or in the spaces around it.
    fn find_choice(&self, typed: &str) -> Option<&String> {
        let exact = self.choices.iter().find(|offered| *offered == typed);
        let is_alike = |offered: &&String| offered.trim().eq_ignore_ascii_case(typed);
        exact.or_else(|| self.choices.iter().find(is_alike))
    }
}

/// Whether an answer begins with `lift` alone, or with words such as `lift the rejection`. `Lift the limit` is about
/// something else.
fn asks_to_lift(answer: &str) -> bool {
    let clause = answer.split(['.', ',', ':', ';', '!', '\n']).next().unwrap_or_default().to_lowercase();
    match clause.split_whitespace().collect::<Vec<_>>()[..] {
        [LIFT] => true,
        [LIFT, ref rest @ ..] => rest.iter().take(3).any(|word| *word == "rejection"),
        _ => false,
    }
}

/// The answer to a [`Question`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ruling {
    /// The role that gave it, one of `[people]` as `@NAME`, or `human`.
    pub by: String,
    /// `None` if the question has no choices.
    pub choice: Option<String>,
    pub reason: String,
}
