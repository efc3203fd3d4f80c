//! Checks orders and opens their tasks. Handles `assign`, `split`, `revise` and `cancel`.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use serde_json::Value;

use super::coverage::Division;
use super::disputes::DisputeId;
use super::endings::Reporting;
use super::task::{Revises, Task, TaskState, Terms};
use super::{Inconsistent, Ledger, Note, Order, Status};
use crate::contract::OrderOptions;
use crate::survey::parse_fields;
use crate::team::Rules;
use crate::types::{Globs, Item, Reason, Refusal, TaskId, Tool, text};

/// The most that a task's goal and constraints may add up to.
const MAX_GOAL_BYTES: usize = 1 << 20;
/// The most that is kept of the note that comes with a revision.
const MAX_REVISION_NOTE_BYTES: usize = 20_000;
/// The most path patterns that the writing orders of one split may have. They are compared in pairs.
const MAX_WRITE_PATTERNS: usize = 1000;
/// How much of a goal is copied into [`Note::Opened`].
const GOAL_IN_NOTE_CHARACTERS: usize = 2000;
/// How much of the reason why a task failed is passed on to the tasks that depend on it.
const DEPENDENCY_REASON_CHARACTERS: usize = 500;

impl Ledger {
    /// Opens the run's first task. The host has checked its order already, so a bad one is not a role's mistake.
    pub(super) fn open_first_task(&mut self, order: Order) -> Result<(), Inconsistent> {
        if !self.team.jobs.contains_key(&order.job) {
            return Err(Inconsistent::NoJob(order.job));
        }
        let items = parse_items(&order.items).map_err(Inconsistent::BadItem)?;
        let Order { job, goal, input, constraints, budget, .. } = order;
        let budget = budget.within(self.team.run_budget);
        self.open_task(None, Terms { job, goal, input, items, constraints, budget, ..Terms::default() }, None);
        Ok(())
    }

    /// Opens one subtask.
    pub(super) fn assign(&mut self, caller: TaskId, order: Order) -> Result<TaskId, Refusal> {
        self.check_task_limits(caller, 1)?;
        let terms = self.check_order(caller, order, &[])?;
        self.check_ordered_items(caller, &terms.items, Division::Partial)?;
        self.fix_fields(std::slice::from_ref(&terms))?;
        Ok(self.open_task(Some(caller), terms, None))
    }

    /// Opens several subtasks that divide the caller's items among them. If any order is refused, none is opened.
    pub(super) fn split(&mut self, caller: TaskId, orders: Vec<Order>) -> Result<Vec<TaskId>, Refusal> {
        self.check_task_limits(caller, orders.len())?;
        // These are the ids that the tasks will get. An order may depend on one that comes before it.
        let ids: Vec<_> = (0..orders.len()).map(|index| TaskId::at(self.tasks.len() + index)).collect();
        let mut checked = Vec::new();
        for (index, order) in orders.into_iter().enumerate() {
            let terms = self
                .check_order(caller, order, &ids[..index])
                .map_err(|refusal| Refusal::InSplit { number: index + 1, refusal: Box::new(refusal) })?;
            checked.push(terms);
        }
        self.check_ordered_items(caller, checked.iter().flat_map(|terms| &terms.items), Division::Complete)?;
        self.check_writers_do_not_overlap(&ids, &checked)?;
        self.fix_fields(&checked)?;
        for terms in checked {
            self.open_task(Some(caller), terms, None);
        }
        Ok(ids)
    }

    /// Opens a task that redoes a finished subtask. The new task takes over the old one's items and dependants.
    pub(super) fn revise(&mut self, caller: TaskId, name: &str, note: &str) -> Result<TaskId, Refusal> {
        let old = self.find_descendant(caller, name)?;
        self.check_revisable(caller, old)?;

        let revises = Revises { task: old, note: text::head_and_tail(note, MAX_REVISION_NOTE_BYTES) };
        let mut terms = Terms { revises: Some(revises), appeal: None, ..self.task(old).terms.clone() };
        for dependency in terms.after.iter_mut().chain(&mut terms.needs) {
            *dependency = self.latest_revision(*dependency);
        }
        if let Some(subject) = terms.subject {
            self.check_reviewable(subject)?;
        }
        terms.items.retain(|item| self.coverage.can_reassign(item, caller, old));

        self.coverage.withdraw_results(old, &self.tasks[old.index()].terms.items, "it is being revised");
        let new = self.open_task(Some(caller), terms, None);
        self.task_mut(old).revised_as = Some(new);
        let dependants = std::mem::take(&mut self.task_mut(old).dependants);
        self.task_mut(new).dependants.extend(dependants);
        Ok(new)
    }

    fn check_revisable(&self, caller: TaskId, id: TaskId) -> Result<(), Refusal> {
        let task = self.task(id);
        if task.creditor != Some(caller) {
            return Err(Refusal::NotOwnToRevise { task: id });
        }
        self.check_job_granted(caller, &task.terms.job)?;
        self.check_task_limits(caller, 1)?;
        if task.is_open() || self.landings.is_landing_or_landed(id) {
            return Err(Refusal::CannotRevise { task: id });
        }
        if let Some(newer) = task.revised_as {
            return Err(Refusal::AlreadyRevised { task: id, newer });
        }
        Ok(())
    }

    /// Cancels an open task anywhere below the caller.
    pub(super) fn cancel(&mut self, caller: TaskId, name: &str, reason: &str) -> Result<(), Refusal> {
        let id = self.find_descendant(caller, name)?;
        if !self.task(id).is_open() {
            return Err(Refusal::AlreadyEnded { task: id });
        }
        // If the task's creditor is not the caller, it doesn't know about this, and must not be left waiting.
        let reporting = if self.task(id).creditor == Some(caller) { Reporting::Silent } else { Reporting::ToCreditor };
        self.end_task(id, Status::Cancelled, Reason::Cancelled { by: caller, reason: reason.to_owned() }, reporting);
        Ok(())
    }

    /// Adds a task whose terms have been checked. `dispute` is set if the task is to rule on one.
    pub(super) fn open_task(&mut self, creditor: Option<TaskId>, terms: Terms, dispute: Option<DisputeId>) -> TaskId {
        let id = TaskId::at(self.tasks.len());
        self.note(Note::Opened {
            task: id,
            job: terms.job.clone(),
            creditor,
            subject: terms.subject,
            revises: terms.revises.as_ref().map(|revises| revises.task).filter(|_| self.team.rules >= Rules::V3),
            goal: text::clip(&terms.goal, GOAL_IN_NOTE_CHARACTERS),
            items: terms.items.clone(),
        });
        self.coverage.assign(id, &terms.items);
        for &dependency in terms.after.iter().chain(&terms.needs) {
            self.task_mut(dependency).dependants.push(id);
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
        self.ask_about_appeal(id);
        self.check_dependencies(id);
        id
    }

    /// Ends a task as irrelevant if a task that it depends on has failed. Otherwise, queues it if it has become ready.
    pub(super) fn check_dependencies(&mut self, id: TaskId) {
        let task = self.task(id);
        if let Some(reason) = self.failed_dependency(task) {
            self.end_task(id, Status::Irrelevant, reason, Reporting::ToCreditor);
        } else if matches!(task.state, TaskState::Blocked) && self.is_ready(task) {
            self.bid_queue.insert((Reverse(task.depth), id));
            self.task_mut(id).state = TaskState::Queued;
        }
    }

    /// Describes the first of the task's dependencies that has ended without success.
    fn failed_dependency(&self, task: &Task) -> Option<Reason> {
        for &dependency in task.terms.after.iter().chain(&task.terms.needs) {
            let dependency = self.task(self.latest_revision(dependency));
            if let Some(ending) = dependency.ending()
                && !ending.status.is_success()
            {
                let reason = text::clip(&ending.reason.to_string(), DEPENDENCY_REASON_CHARACTERS);
                return Some(Reason::DependencyNotMet { task: dependency.id, status: ending.status, reason });
            }
        }
        None
    }

    /// Whether the task has no appeal pending, and each task that it comes after has ended and landed any change.
    fn is_ready(&self, task: &Task) -> bool {
        let is_done = |id: &TaskId| {
            let earlier = self.task(self.latest_revision(*id));
            !earlier.is_open() && (earlier.delivered_change().is_none() || self.landings.has_landed(earlier.id))
        };
        task.terms.appeal.is_none() && task.terms.after.iter().all(is_done)
    }

    /// Checks that the team's limits allow the caller to open `new_tasks` more subtasks.
    fn check_task_limits(&self, caller: TaskId, new_tasks: usize) -> Result<(), Refusal> {
        let limits = &self.team.limits;
        if self.task(caller).depth >= limits.depth {
            return Err(Refusal::TasksTooDeep { limit: limits.depth });
        }
        if self.tasks.len() + new_tasks > limits.tasks {
            return Err(Refusal::TooManyTasks { limit: limits.tasks });
        }
        Ok(())
    }

    /// Checks that the job exists, and that the caller's role may delegate it.
    fn check_job_granted(&self, caller: TaskId, job: &str) -> Result<(), Refusal> {
        let is_granted = |job: &str| self.role_of(caller).is_some_and(|role| role.grant.delegate.allows(job));
        if is_granted(job) && self.team.jobs.contains_key(job) {
            return Ok(());
        }
        let granted = text::strings(self.team.jobs.keys().filter(|job| is_granted(job)));
        Err(Refusal::JobNotGranted { job: job.to_owned(), granted })
    }

    /// Checks an order, and adds the constraints and path limits that it inherits from the caller.
    ///
    /// In a split, `siblings` are the ids that the orders before this one will get.
    fn check_order(&self, caller: TaskId, order: Order, siblings: &[TaskId]) -> Result<Terms, Refusal> {
        self.check_job_granted(caller, &order.job)?;
        let inherited = &self.task(caller).terms;

        let constraints: Vec<_> = inherited.constraints.iter().cloned().chain(order.constraints).collect();
        // Each constraint costs one more byte, so that there can't be any number of empty ones.
        let constraint_bytes: usize = constraints.iter().map(|constraint| constraint.len() + 1).sum();
        if order.goal.len() + constraint_bytes > MAX_GOAL_BYTES {
            return Err(Refusal::GoalTooLarge);
        }

        self.team.jobs[&order.job].takes.check(format_args!("the input to `{}`", order.job), &order.input)?;
        // This refuses any evidence link that the host did not sign.
        self.info.secret.verify_all(&order.input)?;
        let options = parse_options(order.options)?;

        let mut scopes = inherited.scopes.clone();
        if !order.paths.is_empty() {
            scopes.push(Globs::allowing(&order.paths).map_err(|problem| Refusal::BadPattern { problem })?);
        }

        let subject = order.subject.map(|name| self.find_descendant(caller, &name)).transpose()?;
        match (subject, &options.appeal) {
            (Some(subject), None) => self.check_reviewable(subject)?,
            (Some(subject), Some(_)) => self.check_appealable(subject)?,
            (None, Some(_)) => return Err(Refusal::AppealWithoutSubject),
            (None, None) => {}
        }

        Ok(Terms {
            items: parse_items(&order.items)?,
            after: self.find_dependencies(caller, &order.after, siblings)?,
            needs: self.find_dependencies(caller, &options.needs, siblings)?,
            fields: parse_fields(&options.fields)?,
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

    /// Finds the tasks that an order depends on, sorted and without repeats.
    ///
    /// A name is either a task's id, such as `t3`, or the number of an earlier order in the same split, such as `#1`.
    fn find_dependencies(&self, caller: TaskId, names: &[String], siblings: &[TaskId]) -> Result<Vec<TaskId>, Refusal> {
        let mut ids = BTreeSet::new();
        for name in names {
            let id = match name.strip_prefix('#') {
                Some(number) => {
                    sibling_numbered(siblings, number).ok_or_else(|| Refusal::NoSuchSibling { name: name.clone() })?
                }
                None => self.latest_revision(self.find_descendant(caller, name)?),
            };
            ids.insert(id);
        }
        Ok(ids.into_iter().collect())
    }

    /// Checks that no two orders of a split could change the same path, unless one comes after the other.
    fn check_writers_do_not_overlap(&self, ids: &[TaskId], orders: &[Terms]) -> Result<(), Refusal> {
        let all_paths = ["**".to_owned()];
        let patterns_of = |index: usize| orders[index].scopes.last().map_or(&all_paths[..], Globs::patterns);
        let can_write = |job: &str| self.team.roles_for(job).any(|(_, role)| role.grant.holds(Tool::Write));

        let writers: Vec<_> = (0..orders.len()).filter(|index| can_write(&orders[*index].job)).collect();
        let pattern_count: usize = writers.iter().map(|index| patterns_of(*index).len()).sum();
        if pattern_count > MAX_WRITE_PATTERNS {
            return Err(Refusal::TooManyWritePaths { limit: MAX_WRITE_PATTERNS });
        }
        for (position, &later) in writers.iter().enumerate() {
            let predecessors = predecessors_in_split(ids, orders, later);
            for &earlier in &writers[..position] {
                if !predecessors.contains(&ids[earlier])
                    && let Some(patterns) = find_overlap(patterns_of(earlier), patterns_of(later), self.team.rules)
                {
                    return Err(Refusal::OverlappingWriters { earlier: earlier + 1, later: later + 1, patterns });
                }
            }
        }
        Ok(())
    }
}

fn parse_items(names: &[String]) -> Result<Vec<Item>, Refusal> {
    names.iter().map(|name| name.parse()).collect()
}

fn parse_options(options: Value) -> Result<OrderOptions, Refusal> {
    if options.is_null() {
        return Ok(OrderOptions::default());
    }
    serde_json::from_value(options).map_err(|error| Refusal::BadOrderOptions { error: error.to_string() })
}

/// The sibling with this number, counting from 1.
fn sibling_numbered(siblings: &[TaskId], number: &str) -> Option<TaskId> {
    let number: usize = number.parse().ok()?;
    siblings.get(number.checked_sub(1)?).copied()
}

/// The tasks that the order at `index` comes after, directly or through other orders of the split.
fn predecessors_in_split(ids: &[TaskId], orders: &[Terms], index: usize) -> BTreeSet<TaskId> {
    let mut predecessors: BTreeSet<_> = orders[index].after.iter().copied().collect();
    // An order can only name earlier ones, so a single pass backwards finds them all.
    for earlier in (0..index).rev() {
        if predecessors.contains(&ids[earlier]) {
            predecessors.extend(&orders[earlier].after);
        }
    }
    predecessors
}

/// The first pair of patterns, one from each list, that could match the same path.
fn find_overlap(first: &[String], second: &[String], rules: Rules) -> Option<[String; 2]> {
    let may_overlap = if rules == Rules::V1 { Globs::may_overlap_in_v1 } else { Globs::may_overlap };
    for one in first {
        for other in second {
            if may_overlap(one, other) {
                return Some([one.clone(), other.clone()]);
            }
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_split_that_the_first_rules_took_is_still_taken_under_them() {
        let overlaps = |rules| find_overlap(&["src/[^/]*.py".into()], &["src/a.py".into()], rules).is_some();
        assert_eq!([Rules::V1, Rules::CURRENT].map(overlaps), [false, true]);
    }
}
