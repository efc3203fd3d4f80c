//! Opening tasks: `assign`, `split`, `revise`, and `cancel`.

use std::collections::BTreeSet;

use serde_json::Value;

use super::task::{Task, TaskState, Terms};
use super::{Inconsistent, Ledger, Note, Order, Status};
use crate::contract::OrderOptions;
use crate::types::{Globs, Reason, Refusal, TaskId, Tool, text};

const MAX_TEXT_BYTES: usize = 1 << 20;

impl Ledger {
    pub(super) fn begin(&mut self, order: Order) -> Result<(), Inconsistent> {
        if self.has_begun() {
            return Ok(());
        }
        if !self.team.jobs.contains_key(&order.job) {
            return Err(Inconsistent::NoJob(order.job));
        }
        let items =
            order.items.iter().map(|item| item.parse()).collect::<Result<_, _>>().map_err(Inconsistent::BadItem)?;
        let Order { job, goal, input, constraints, budget, .. } = order;
        self.open_task(None, Terms { job, goal, input, items, constraints, budget, ..Terms::default() }, None);
        Ok(())
    }

    pub(super) fn assign(&mut self, caller: TaskId, order: Order) -> Result<TaskId, Refusal> {
        self.check_room(caller, 1)?;
        let terms = self.terms(caller, order, &[])?;
        self.check_items(caller, &[&terms.items], false)?;
        Ok(self.open_task(Some(caller), terms, None))
    }

    pub(super) fn split(&mut self, caller: TaskId, orders: Vec<Order>) -> Result<Vec<TaskId>, Refusal> {
        self.check_room(caller, orders.len())?;
        let ids: Vec<_> = (0..orders.len()).map(|index| TaskId::at(self.tasks.len() + index)).collect();
        let mut all = Vec::new();
        for (index, order) in orders.into_iter().enumerate() {
            let numbered = |refusal: Refusal| Refusal::InSplit { number: index + 1, refusal: Box::new(refusal) };
            all.push(self.terms(caller, order, &ids[..index]).map_err(numbered)?);
        }
        self.check_items(caller, &all.iter().map(|terms| &terms.items).collect::<Vec<_>>(), true)?;
        self.check_writers_apart(&ids, &all)?;
        Ok(all.into_iter().map(|terms| self.open_task(Some(caller), terms, None)).collect())
    }

    pub(super) fn revise(&mut self, caller: TaskId, name: &str, note: String) -> Result<TaskId, Refusal> {
        let old = self.task(self.find_below(caller, name)?);
        let id = old.id;
        if old.creditor != Some(caller) {
            return Err(Refusal::NotOwnToRevise { task: id });
        }
        self.check_job(caller, &old.terms.job)?;
        self.check_room(caller, 1)?;
        if old.is_open() || self.landings.concerns(id) {
            return Err(Refusal::CannotRevise { task: id });
        }
        if let Some(newer) = old.revised_as {
            return Err(Refusal::AlreadyRevised { task: id, newer });
        }
        let mut terms =
            Terms { revises: Some((id, text::head_and_tail(&note, 20_000))), appeal: None, ..old.terms.clone() };
        for earlier in terms.after.iter_mut().chain(&mut terms.needs) {
            *earlier = self.latest(*earlier);
        }
        terms.subject.map_or(Ok(()), |subject| self.check_subject(subject, false))?;
        terms.items.retain(|item| self.coverage.is_free_or_from(item, caller, id));

        self.coverage.withdraw(id, &self.tasks[id.index()].terms.items, "it is being revised");
        let new = self.open_task(Some(caller), terms, None);
        self.task_mut(id).revised_as = Some(new);
        let dependants = std::mem::take(&mut self.task_mut(id).dependants);
        self.task_mut(new).dependants.extend(dependants);
        Ok(new)
    }

    pub(super) fn cancel(&mut self, caller: TaskId, name: &str, reason: &str) -> Result<(), Refusal> {
        let id = self.find_below(caller, name)?;
        if !self.task(id).is_open() {
            return Err(Refusal::AlreadyEnded { task: id });
        }
        // A creditor further down didn't ask for this, and must not be left waiting.
        let report = self.task(id).creditor != Some(caller);
        self.end(id, Status::Cancelled, Reason::Cancelled { by: caller, reason: reason.to_owned() }, report);
        Ok(())
    }

    /// The newest revision of a task.
    pub(super) fn latest(&self, id: TaskId) -> TaskId {
        std::iter::successors(Some(id), |id| self.task(*id).revised_as).last().unwrap_or(id)
    }

    pub(super) fn open_task(&mut self, creditor: Option<TaskId>, terms: Terms, dispute: Option<usize>) -> TaskId {
        let id = TaskId::at(self.tasks.len());
        let (job, goal, items) = (terms.job.clone(), text::clip(&terms.goal, 2000), terms.items.clone());
        self.note(Note::Opened { task: id, job, creditor, subject: terms.subject, goal, items });
        self.coverage.hand_down(id, &terms.items);
        for earlier in terms.after.iter().chain(&terms.needs) {
            self.task_mut(*earlier).dependants.push(id);
        }
        if let Some(subject) = terms.subject {
            self.task_mut(subject).reviewers.push(id);
        }
        if let Some(creditor) = creditor {
            self.task_mut(creditor).open_children.insert(id);
        }
        let task = Task { dispute, ..Task::new(id, creditor.map(|id| self.task(id)), terms) };
        self.tasks.push(task);
        self.open.insert(id);
        if self.task(id).terms.appeal.is_some() {
            self.appeal(id);
        }
        self.unblock(id);
        id
    }

    /// Queues a blocked task if nothing holds it back any more, and ends any whose ground has gone.
    pub(super) fn unblock(&mut self, id: TaskId) {
        let task = self.task(id);
        let earlier = |id: &TaskId| self.task(self.latest(*id));
        let unmet = task.terms.after.iter().chain(&task.terms.needs).map(earlier).find_map(|earlier| {
            let ending = earlier.ending().filter(|ending| !ending.status.is_success())?;
            let reason = text::clip(&ending.reason.to_string(), 500);
            Some(Reason::DependencyNotMet { task: earlier.id, status: ending.status, reason })
        });
        if let Some(reason) = unmet {
            return self.end(id, Status::Irrelevant, reason, true);
        }
        let settled =
            |task: &Task| !task.is_open() && (task.delivered_change().is_none() || self.landings.has_landed(task.id));
        if matches!(task.state, TaskState::Blocked)
            && task.terms.appeal.is_none()
            && task.terms.after.iter().map(earlier).all(settled)
        {
            self.queue.insert((std::cmp::Reverse(task.depth), id));
            self.task_mut(id).state = TaskState::Queued;
        }
    }

    fn check_room(&self, caller: TaskId, more: usize) -> Result<(), Refusal> {
        let limits = &self.team.limits;
        if self.task(caller).depth >= limits.depth {
            return Err(Refusal::TasksTooDeep { limit: limits.depth });
        }
        if self.tasks.len() + more > limits.tasks {
            return Err(Refusal::TooManyTasks { limit: limits.tasks });
        }
        Ok(())
    }

    fn check_job(&self, caller: TaskId, job: &str) -> Result<(), Refusal> {
        let allowed = |job: &str| self.holder(caller).is_some_and(|role| role.grant.delegate.allows(job));
        if allowed(job) && self.team.jobs.contains_key(job) {
            return Ok(());
        }
        let granted = text::strings(self.team.jobs.keys().filter(|job| allowed(job)));
        Err(Refusal::JobNotGranted { job: job.to_owned(), granted })
    }

    /// Checks an order. `siblings` are the ids that the orders before it in a split will get.
    fn terms(&self, caller: TaskId, order: Order, siblings: &[TaskId]) -> Result<Terms, Refusal> {
        self.check_job(caller, &order.job)?;
        let inherited = &self.task(caller).terms;
        let constraints: Vec<_> = inherited.constraints.iter().cloned().chain(order.constraints).collect();
        if order.goal.len() + constraints.iter().map(|text| text.len() + 1).sum::<usize>() > MAX_TEXT_BYTES {
            return Err(Refusal::GoalTooLarge);
        }
        self.team.jobs[&order.job].takes.check(&format!("the input to `{}`", order.job), &order.input)?;
        self.info.secret.open_all(&order.input)?;
        let options: OrderOptions = match order.options {
            Value::Null => OrderOptions::default(),
            options => serde_json::from_value(options)
                .map_err(|error| Refusal::BadOrderOptions { error: error.to_string() })?,
        };
        let mut scopes = inherited.scopes.clone();
        if !order.paths.is_empty() {
            scopes.push(Globs::allowing(&order.paths).map_err(|problem| Refusal::BadPattern { problem })?);
        }
        let earlier = |names: &[String]| {
            let one = |name: &String| match name.strip_prefix('#') {
                None => Ok(self.latest(self.find_below(caller, name)?)),
                Some(number) => number
                    .parse::<usize>()
                    .ok()
                    .and_then(|n| siblings.get(n.checked_sub(1)?).copied())
                    .ok_or_else(|| Refusal::NoSuchSibling { name: name.clone() }),
            };
            names.iter().map(one).collect::<Result<BTreeSet<_>, Refusal>>().map(Vec::from_iter)
        };
        let subject = order.subject.map(|name| self.find_below(caller, &name)).transpose()?;
        match subject {
            Some(subject) => self.check_subject(subject, options.appeal.is_some())?,
            None if options.appeal.is_some() => {
                return Err(Refusal::AppealWithoutSubject);
            }
            None => {}
        }
        Ok(Terms {
            items: order.items.iter().map(|item| item.parse()).collect::<Result<_, _>>()?,
            after: earlier(&order.after)?,
            needs: earlier(&options.needs)?,
            job: order.job,
            goal: order.goal,
            input: order.input,
            budget: order.budget,
            reproduction: options.reproduction,
            appeal: options.appeal,
            scopes,
            constraints,
            subject,
            ..Terms::default()
        })
    }

    /// Orders that write may share a path only if one comes after the other.
    fn check_writers_apart(&self, ids: &[TaskId], all: &[Terms]) -> Result<(), Refusal> {
        const MAX_PATTERNS: usize = 1000;
        let everything = ["**".to_owned()];
        let writes = |terms: &Terms| self.team.roles_for(&terms.job).any(|(_, role)| role.grant.holds(Tool::Write));
        let writers: Vec<_> = (0..all.len()).filter(|index| writes(&all[*index])).collect();
        let paths = |index: usize| all[index].scopes.last().map_or(&everything[..], Globs::patterns);
        if writers.iter().map(|index| paths(*index).len()).sum::<usize>() > MAX_PATTERNS {
            return Err(Refusal::TooManyWritePaths { limit: MAX_PATTERNS });
        }
        for &later in &writers {
            let mut before: BTreeSet<_> = all[later].after.iter().copied().collect();
            for index in (0..later).rev() {
                if before.contains(&ids[index]) {
                    before.extend(&all[index].after);
                }
            }
            for &earlier in writers.iter().filter(|&&earlier| earlier < later && !before.contains(&ids[earlier])) {
                let mut pairs =
                    paths(earlier).iter().flat_map(|one| paths(later).iter().map(move |other| (one, other)));
                if let Some((one, other)) = pairs.find(|(one, other)| Globs::may_overlap(one, other)) {
                    return Err(Refusal::OverlappingWriters {
                        earlier: earlier + 1,
                        later: later + 1,
                        patterns: [one.clone(), other.clone()],
                    });
                }
            }
        }
        Ok(())
    }
}
