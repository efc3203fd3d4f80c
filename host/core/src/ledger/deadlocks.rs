//! Finds tasks that would wait for each other forever, and asks which of them should stop waiting.

use std::collections::BTreeSet;

use super::disputes::DisputeKind;
use super::question::MAX_CHOICES;
use super::waits::Wait;
use super::{Ledger, Question};
use crate::team::ESCALATION;
use crate::types::{Reason, Refusal, TaskId, text};

impl Ledger {
    /// The tasks that this one is waiting for with no timeout. Returns `None` if it is not in such a wait, or if it is
    /// about to be woken.
    fn untimed_wait_targets(&self, id: TaskId) -> Option<Box<dyn Iterator<Item = TaskId> + '_>> {
        let wait = self.task(id).current_wait()?;
        if self.to_wake.contains(&id) {
            return None;
        }
        match wait {
            Wait::Report { until: None } => Some(Box::new(self.awaited_children(id))),
            Wait::Mail { until: None } => Some(Box::new(self.mailboxes.awaited_responders(id))),
            _ => None,
        }
    }

    fn is_in_untimed_wait(&self, id: TaskId) -> bool {
        self.untimed_wait_targets(id).is_some()
    }

    /// Follows the waits that lead from `start`. If none of the tasks on the way can go on, returns all of them.
    pub(super) fn find_deadlock(&self, start: TaskId) -> Option<BTreeSet<TaskId>> {
        let mut reached = BTreeSet::from([start]);
        let mut to_visit = vec![start];
        while let Some(id) = to_visit.pop() {
            let mut has_target = false;
            for target in self.untimed_wait_targets(id)? {
                has_target = true;
                if !self.is_in_untimed_wait(target) {
                    return None;
                }
                if reached.insert(target) {
                    to_visit.push(target);
                }
            }
            // A task that waits for mail from nobody in particular may still get some from any other task.
            if !has_target {
                return None;
            }
        }
        Some(reached)
    }

    /// Catches the deadlock that has no cycle: every agent is waiting, so the mail that some expect will never come.
    ///
    /// Returns whether it asked a question.
    pub(super) fn ask_about_idle_deadlock(&mut self) -> bool {
        if !self.is_idle() || self.disputes.has_open() {
            return false;
        }
        let with_agents = || self.open.iter().copied().filter(|id| self.task(*id).work().is_some());
        if with_agents().next().is_none() || !with_agents().all(|id| self.is_in_untimed_wait(id)) {
            return false;
        }
        self.ask_about_deadlock(with_agents().collect())
    }

    /// Asks which of the deadlocked tasks is to go on without the mail that it is waiting for.
    ///
    /// Returns whether it asked. It doesn't if none is waiting for mail, or if one is already party to a dispute.
    pub(super) fn ask_about_deadlock(&mut self, deadlocked: BTreeSet<TaskId>) -> bool {
        let waits_for_mail = |id: &&TaskId| matches!(self.task(**id).current_wait(), Some(Wait::Mail { .. }));
        let choices: Vec<_> =
            deadlocked.iter().filter(waits_for_mail).take(MAX_CHOICES).map(TaskId::to_string).collect();
        if choices.is_empty() || deadlocked.iter().any(|id| self.disputes.is_party(*id)) {
            return false;
        }
        let describe = |id: &TaskId| format!("{id} ({})", self.task(*id).role().map_or("", String::as_str));
        let tasks = text::list(deadlocked.iter().map(describe));
        let question = Question {
            decision: ESCALATION.into(),
            text: format!(
                "Deadlock: {tasks} wait on each other. Which is to go on without the mail that it waits for?"
            ),
            choices,
            ..Question::default()
        };
        let owner = self.team.decides[ESCALATION].clone();
        self.open_dispute(question, DisputeKind::Deadlock, deadlocked.into_iter().collect(), owner);
        true
    }

    /// Ends the wait of the task that a ruling chose.
    ///
    /// Its open requests come back as unanswered, which wakes it. If it has none, its wait ends with a refusal.
    pub(super) fn break_deadlock(&mut self, id: TaskId, ruled_by: &str) {
        if self.mailboxes.awaited_responders(id).next().is_some() {
            self.return_sent_requests(id, &Reason::DeadlockBroken { by: ruled_by.to_owned() });
        } else {
            self.end_wait(id, Err(Refusal::DeadlockBroken { by: ruled_by.to_owned() }));
        }
    }
}
