//! Passes on what a person tells a run while it is under way.
//!
//! An instruction is in every later brief. An agent that is already working hears of it in its model's next turn or,
//! if its role has no model, by mail.

use super::{CommandRejected, Ledger, Note, Review};
use crate::contract::HostNotice;
use crate::team::Rules;
use crate::types::{TaskId, Tool};

const MAX_INSTRUCTIONS: usize = 100;
const MAX_INSTRUCTION_BYTES: usize = 64 << 10;

impl Ledger {
    /// Checks that some task can still act on an instruction.
    pub(super) fn check_instruction(&self, text: &str) -> Result<(), CommandRejected> {
        if text.trim().is_empty() {
            Err(CommandRejected::EmptyInstruction)
        } else if text.len() > MAX_INSTRUCTION_BYTES || self.instructions.len() >= MAX_INSTRUCTIONS {
            Err(CommandRejected::TooMuchTold { count: MAX_INSTRUCTIONS, bytes: MAX_INSTRUCTION_BYTES })
        } else if self.team.rules < Rules::V3 {
            Err(CommandRejected::TooOldToTell)
        } else if self.has_begun() && !self.task(TaskId::FIRST).is_open() {
            Err(CommandRejected::TeamHasFinished)
        } else {
            Ok(())
        }
    }

    pub(super) fn add_instruction(&mut self, text: String) {
        self.instructions.push(text.clone());
        self.note(Note::Told { text: text.clone() });
        for id in self.open.clone() {
            let holds = |tool| self.role_of(id).is_some_and(|role| role.grant.holds(tool));
            if self.task(id).work().is_some() && holds(Tool::Mail) && !holds(Tool::Model) {
                self.send_notice(id, "told", &HostNotice::Told { text: text.clone() });
            }
        }
    }

    /// Handles [`Request::Instructions`](super::Request::Instructions).
    pub(super) fn instructions_after(&mut self, id: TaskId, known: usize) -> Vec<String> {
        // What a verifier hears after its verdict had no part in it.
        if self.task(id).work().is_some_and(|work| work.review.is_none()) {
            self.task_mut(id).instructions_seen = self.instructions.len();
        }
        self.instructions.iter().skip(known).cloned().collect()
    }

    /// Whether a verifier had been shown every instruction when it gave its verdict.
    pub(super) fn knew_all_instructions(&self, review: &Review) -> bool {
        self.task(review.task).instructions_seen == self.instructions.len()
    }
}
