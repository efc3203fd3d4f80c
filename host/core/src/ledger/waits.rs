//! Blocking calls. A waiting agent gives up its place, so parents that wait can't starve their children.

use std::collections::BTreeSet;

use super::task::TaskState;
use super::{Effect, Ledger, LedgerReply, News, Phase};
use crate::types::{Millis, Reason, Refusal, TaskId, Tool};

#[derive(Clone, Debug)]
pub enum Wait {
    Report {
        until: Option<Millis>,
    },
    Mail {
        until: Option<Millis>,
    },
    Tokens {
        least: u64,
        most: u64,
    },
    /// For the gate or for a ruling.
    Host,
    /// Over, and waiting only for a place.
    Answered(LedgerReply),
}

impl Ledger {
    pub(super) fn wait_for_report(&mut self, id: TaskId, timeout: Option<Millis>) -> Option<LedgerReply> {
        self.wait(id, Wait::Report { until: timeout.map(|millis| self.now.saturating_add(millis)) })
    }

    pub(super) fn wait_for_mail(&mut self, id: TaskId, timeout: Option<Millis>) -> Option<LedgerReply> {
        self.wait(id, Wait::Mail { until: timeout.map(|millis| self.now.saturating_add(millis)) })
    }

    /// Answers at once, or leaves the agent waiting.
    pub(super) fn wait(&mut self, id: TaskId, wait: Wait) -> Option<LedgerReply> {
        if let Some(answer) = self.poll(id, &wait) {
            return Some(answer);
        }
        if let Wait::Report { until: Some(at) } | Wait::Mail { until: Some(at) } = wait {
            self.timers.insert((at, id));
        }
        self.task_mut(id).work_mut()?.wait = Some(wait);
        self.active.remove(&id);
        if let Some(deadlocked) = self.deadlocked(id) {
            self.deadlock(deadlocked);
        }
        None
    }

    /// Ends a wait with an answer from elsewhere.
    pub(super) fn answer(&mut self, id: TaskId, answer: LedgerReply) {
        if let Some(wait) = self.task_mut(id).work_mut().and_then(|work| work.wait.as_mut()) {
            *wait = Wait::Answered(answer);
            self.to_wake.insert(id);
        }
    }

    pub(super) fn wake(&mut self) {
        while self.has_room()
            && let Some(id) = self.to_wake.pop_first()
        {
            let Some((agent, wait)) =
                self.task(id).work().and_then(|work| Some((work.assignment.agent, work.wait.clone()?)))
            else {
                continue;
            };
            let Some(answer) = self.poll(id, &wait) else { continue };
            if let Some(work) = self.task_mut(id).work_mut() {
                work.wait = None;
            }
            self.active.insert(id);
            self.dissolve_deadlock(id);
            self.effects.push(Effect::Reply(agent, answer));
        }
    }

    fn poll(&mut self, id: TaskId, wait: &Wait) -> Option<LedgerReply> {
        let now = self.now;
        let over = |until: &Option<Millis>| until.is_some_and(|at| at <= now);
        match wait {
            Wait::Report { until } => {
                self.news(id).or(over(until).then_some(News::Timeout)).map(|news| Ok(news.into()))
            }
            Wait::Mail { until } => {
                let mail = self.take_mail(id);
                (mail.is_some() || over(until)).then(|| Ok(mail.into()))
            }
            Wait::Tokens { least, most } => self.reserve(id, *least, *most),
            Wait::Host => None,
            Wait::Answered(answer) => Some(answer.clone()),
        }
    }

    fn news(&mut self, id: TaskId) -> Option<News> {
        if let Some(ended) = self.task_mut(id).work_mut()?.reports.pop_front() {
            return Some(News::Report(Box::new(self.report(ended)?)));
        }
        let hears = self.holder(id).is_some_and(|role| role.grant.holds(Tool::Mail));
        let task = self.task_mut(id);
        if hears && std::mem::take(&mut task.mail_is_news) && !task.inbox.is_empty() {
            return Some(News::Mail);
        }
        self.awaited_children(id).next().is_none().then_some(News::Idle)
    }

    /// The subtasks that can end without the creditor doing anything more.
    fn awaited_children(&self, id: TaskId) -> impl Iterator<Item = TaskId> {
        let moving = |child: &TaskId| {
            let child = self.task(*child);
            !matches!(child.state, TaskState::Blocked) || child.terms.appeal.is_some()
        };
        self.task(id).open_children.iter().copied().filter(moving)
    }

    /// The tasks that this one waits on with no timeout, or `None` if it isn't in such a wait.
    fn waits_on(&self, id: TaskId) -> Option<Box<dyn Iterator<Item = TaskId> + '_>> {
        match self.task(id).work()?.wait.as_ref().filter(|_| !self.to_wake.contains(&id))? {
            Wait::Report { until: None } => Some(Box::new(self.awaited_children(id))),
            Wait::Mail { until: None } => Some(Box::new(self.mailboxes.asked_by(id))),
            _ => None,
        }
    }

    /// The tasks reachable from `start`, if each of them waits only on others among them.
    fn deadlocked(&self, start: TaskId) -> Option<BTreeSet<TaskId>> {
        let (mut deadlocked, mut next) = (BTreeSet::from([start]), vec![start]);
        while let Some(id) = next.pop() {
            let mut others = self.waits_on(id)?.peekable();
            others.peek()?;
            for other in others {
                self.waits_on(other).map(drop)?;
                if deadlocked.insert(other) {
                    next.push(other);
                }
            }
        }
        Some(deadlocked)
    }

    /// Catches the deadlock that has no cycle: every agent waits for mail that nobody will send.
    pub(super) fn report_idle_deadlock(&mut self) -> bool {
        if !self.is_idle() || !matches!(self.phase, Phase::Running) || self.disputes.any_open() {
            return false;
        }
        let working = || self.open.iter().copied().filter(|id| self.task(*id).work().is_some());
        if working().next().is_none() || working().any(|id| self.waits_on(id).is_none()) {
            return false;
        }
        self.deadlock(working().collect())
    }

    /// Those of `tasks` that wait for mail: one of them must go on without it.
    pub(super) fn waiting_for_mail(&self, tasks: &BTreeSet<TaskId>) -> Vec<TaskId> {
        let waits =
            |id: &TaskId| matches!(self.task(*id).work().and_then(|work| work.wait.as_ref()), Some(Wait::Mail { .. }));
        tasks.iter().copied().filter(waits).collect()
    }

    pub(super) fn stop_waiting(&mut self, id: TaskId, by: &str) {
        if !self.give_up_requests(id, &Reason::DeadlockBroken { by: by.to_owned() }) {
            self.answer(id, Err(Refusal::DeadlockBroken { by: by.to_owned() }));
        }
    }

    /// What a task is held up by, for the plan.
    pub(super) fn held_up_by(&self, id: TaskId) -> Vec<TaskId> {
        let task = self.task(id);
        match (&task.state, task.work().and_then(|work| work.wait.as_ref())) {
            (TaskState::Blocked, _) => task.terms.after.iter().map(|earlier| self.latest(*earlier)).collect(),
            (_, Some(Wait::Report { .. } | Wait::Host)) => task.open_children.iter().copied().collect(),
            (_, Some(Wait::Mail { .. })) => self.mailboxes.asked_by(id).collect::<BTreeSet<_>>().into_iter().collect(),
            _ => Vec::new(),
        }
    }
}
