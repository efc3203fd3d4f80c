//! Handles the calls that block an agent.
//!
//! A waiting agent gives up its slot. Otherwise, tasks that wait for their subtasks could take every slot, and the
//! subtasks would never start.

use std::collections::BTreeSet;

use super::budgets::TokenRequest;
use super::task::TaskState;
use super::{Effect, Ledger, LedgerReply, News};
use crate::types::{Millis, TaskId, Tool};

/// What a blocked agent is waiting for.
#[derive(Clone, Debug)]
pub enum Wait {
    /// A subtask's report, in `delegate.wait`. `until` is when the wait times out.
    Report { until: Option<Millis> },
    /// An envelope, in `mail.receive`. `until` is when the wait times out.
    Mail { until: Option<Millis> },
    /// Enough unreserved tokens and money for a model call.
    Tokens(TokenRequest),
    /// The gate's decision, or a ruling. Only [`Ledger::end_wait`] ends this wait.
    Host,
    /// The reply is ready, and the agent needs only a free slot.
    Answered(LedgerReply),
}

impl Ledger {
    pub(super) fn wait_for_report(&mut self, id: TaskId, timeout: Option<Millis>) -> Option<LedgerReply> {
        let until = timeout.map(|millis| self.now.saturating_add(millis));
        self.reply_or_wait(id, Wait::Report { until })
    }

    pub(super) fn wait_for_mail(&mut self, id: TaskId, timeout: Option<Millis>) -> Option<LedgerReply> {
        let until = timeout.map(|millis| self.now.saturating_add(millis));
        self.reply_or_wait(id, Wait::Mail { until })
    }

    /// Returns the reply if it is ready. If not, blocks the agent and returns `None`.
    pub(super) fn reply_or_wait(&mut self, id: TaskId, wait: Wait) -> Option<LedgerReply> {
        let reply = self.poll(id, &wait);
        if reply.is_none() {
            self.begin_wait(id, wait);
        }
        reply
    }

    /// Blocks a task's agent, and frees its slot.
    pub(super) fn begin_wait(&mut self, id: TaskId, wait: Wait) {
        if let Wait::Report { until: Some(at) } | Wait::Mail { until: Some(at) } = wait {
            self.timers.insert((at, id));
        }
        let Some(work) = self.task_mut(id).work_mut() else { return };
        work.wait = Some(wait);
        self.active.remove(&id);
        if let Some(deadlocked) = self.find_deadlock(id) {
            self.ask_about_deadlock(deadlocked);
        }
    }

    /// Sets the reply for a waiting agent. The agent gets it as soon as there is a free slot.
    pub(super) fn end_wait(&mut self, id: TaskId, reply: LedgerReply) {
        if let Some(work) = self.task_mut(id).work_mut()
            && work.wait.is_some()
        {
            work.wait = Some(Wait::Answered(reply));
            self.to_wake.insert(id);
        }
    }

    /// Replies to the agents whose waits are over, for as long as there are free slots.
    pub(super) fn wake_waiting_agents(&mut self) {
        while self.has_free_slot()
            && let Some(id) = self.to_wake.pop_first()
        {
            let task = self.task(id);
            let Some(agent) = task.agent() else { continue };
            let Some(wait) = task.current_wait().cloned() else { continue };
            let Some(reply) = self.poll(id, &wait) else { continue };
            if let Some(work) = self.task_mut(id).work_mut() {
                work.wait = None;
            }
            self.active.insert(id);
            self.withdraw_deadlock_dispute(id);
            self.effects.push(Effect::Reply(agent, reply));
        }
    }

    /// Returns the reply if the wait is over. This takes the report, the envelope or the tokens that it returns.
    fn poll(&mut self, id: TaskId, wait: &Wait) -> Option<LedgerReply> {
        let now = self.now;
        let has_timed_out = |until: &Option<Millis>| until.is_some_and(|at| at <= now);
        match wait {
            Wait::Report { until } => match self.take_news(id) {
                Some(news) => Some(Ok(news.into())),
                None if has_timed_out(until) => Some(Ok(News::Timeout.into())),
                None => None,
            },
            Wait::Mail { until } => {
                let envelope = self.take_mail(id);
                if envelope.is_some() || has_timed_out(until) { Some(Ok(envelope.into())) } else { None }
            }
            Wait::Tokens(request) => self.try_reserve(id, *request),
            Wait::Host => None,
            Wait::Answered(reply) => Some(reply.clone()),
        }
    }

    /// The answer to `delegate.wait`, or `None` if there is no news yet but a subtask may still bring some.
    fn take_news(&mut self, id: TaskId) -> Option<News> {
        if let Some(subtask) = self.task_mut(id).work_mut()?.unread_reports.pop_front() {
            return Some(News::Report(Box::new(self.report(subtask)?)));
        }
        if self.role_of(id).is_some_and(|role| role.grant.holds(Tool::Mail)) {
            let task = self.task_mut(id);
            let should_announce = std::mem::take(&mut task.should_announce_mail);
            if should_announce && !task.inbox.is_empty() {
                return Some(News::Mail);
            }
        }
        if self.awaited_children(id).next().is_none() {
            return Some(News::Idle);
        }
        None
    }

    /// The subtasks that can end without their creditor doing anything more.
    ///
    /// A blocked subtask doesn't count, because it may be waiting for the creditor to land a change. One that is
    /// blocked on an appeal does count, because a person will answer that.
    pub(super) fn awaited_children(&self, id: TaskId) -> impl Iterator<Item = TaskId> {
        let can_progress = |child: &TaskId| {
            let child = self.task(*child);
            !matches!(child.state, TaskState::Blocked) || child.terms.appeal.is_some()
        };
        self.task(id).open_children.iter().copied().filter(can_progress)
    }

    /// The tasks that the plan shows this one as waiting for.
    pub(super) fn blockers_of(&self, id: TaskId) -> Vec<TaskId> {
        let task = self.task(id);
        if matches!(task.state, TaskState::Blocked) {
            return task.terms.after.iter().map(|earlier| self.latest_revision(*earlier)).collect();
        }
        match task.current_wait() {
            Some(Wait::Report { .. } | Wait::Host) => task.open_children.iter().copied().collect(),
            Some(Wait::Mail { .. }) => {
                let distinct: BTreeSet<_> = self.mailboxes.awaited_responders(id).collect();
                distinct.into_iter().collect()
            }
            Some(Wait::Tokens(_) | Wait::Answered(_)) | None => Vec::new(),
        }
    }
}
