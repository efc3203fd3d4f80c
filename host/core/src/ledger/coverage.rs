//! Tracks a run's items. Each has one holder at a time, and at most one accepted result (guarantee 7).

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value, json};

use super::Ledger;
use crate::survey::Sources;
use crate::types::{BadItems, Item, ItemProblem, Refusal, TaskId};

/// How many of the caller's available items its new orders must take.
#[derive(Clone, Copy, PartialEq)]
pub enum Division {
    /// Any number, as with `assign`.
    Partial,
    /// All of them, as with `split`.
    Complete,
}

#[derive(Default)]
struct ItemState {
    /// The deepest open task that is responsible for the item. When that task ends, the item returns to its creditor.
    holder: Option<TaskId>,
    /// The task that was given the item last. Only it can produce a result. The tasks above it can only pass that on.
    worker: Option<TaskId>,
    /// The accepted result.
    result: Option<Value>,
    /// Why there is no result. It is ignored once there is one.
    gap: Option<String>,
    /// Whether `gap` is a worker's own report, and not the host's account of why there is none.
    is_gap_reported: bool,
}

impl ItemState {
    /// Whether `task` may give the item to a subtask.
    fn is_available_to(&self, task: TaskId) -> bool {
        self.holder == Some(task) && self.result.is_none()
    }

    /// Whether `task` is the one that has to produce the item's result.
    fn awaits_result_from(&self, task: TaskId) -> bool {
        self.worker == Some(task) && self.result.is_none()
    }

    /// Whether a task that delegated the item reports it truthfully: as null, or as the result or gap that it has.
    fn is_passed_on_by(&self, reported: &Value) -> bool {
        if reported.is_null() {
            return true;
        }
        match &self.result {
            Some(accepted) => accepted == reported,
            None => reported.get("gap").is_some(),
        }
    }

    fn leave_uncovered(&mut self, why: String) {
        self.gap = Some(why);
        self.is_gap_reported = false;
    }

    /// The item as it appears in an output.
    fn result_or_gap(&self) -> Value {
        match &self.result {
            Some(result) => result.clone(),
            None => json!({ "gap": self.gap.as_deref().unwrap_or("no task covered it") }),
        }
    }
}

/// The state of every item that has been ordered or claimed.
#[derive(Default)]
pub struct Coverage {
    items: BTreeMap<Item, ItemState>,
}

impl Coverage {
    /// An item's accepted result. The simulation reads this at every step, where the whole output would be slow.
    #[cfg(test)]
    pub fn result(&self, name: &str) -> Option<&Value> {
        self.items.iter().find(|(item, _)| item.name() == name)?.1.result.as_ref()
    }

    /// Makes a task the holder and the worker of these items.
    pub fn assign(&mut self, to: TaskId, items: &[Item]) {
        for item in items {
            let state = self.items.entry(item.clone()).or_default();
            state.holder = Some(to);
            state.worker = Some(to);
        }
    }

    /// Whether `creditor` may give the item to a revision of `revised`. It may not if another task has the item or has
    /// produced its result.
    pub fn can_reassign(&self, item: &Item, creditor: TaskId, revised: TaskId) -> bool {
        self.items.get(item).is_some_and(|state| {
            state.holder == Some(creditor) && (state.result.is_none() || state.worker == Some(revised))
        })
    }

    /// Turns the results that `worker` produced for these items into gaps.
    pub fn withdraw_results<'a>(&mut self, worker: TaskId, items: impl IntoIterator<Item = &'a Item>, why: &str) {
        for item in items {
            if let Some(state) = self.items.get_mut(item)
                && state.worker == Some(worker)
                && state.result.is_some()
            {
                state.result = None;
                state.leave_uncovered(format!("{worker}'s result was withdrawn: {why}"));
            }
        }
    }

    /// Frees the items that a failed attempt had claimed, so that any task can claim them.
    pub fn release_claims(&mut self, claimant: TaskId, claims: &BTreeSet<Item>) {
        for item in claims {
            if let Some(state) = self.items.get_mut(item) {
                state.holder = None;
                state.leave_uncovered(format!("{claimant} claimed it and failed"));
            }
        }
    }

    /// The items that have neither a result nor a worker's word that there is none.
    pub fn uncovered(&self) -> Vec<Item> {
        let uncovered = self.items.iter().filter(|(_, state)| state.result.is_none() && !state.is_gap_reported);
        uncovered.map(|(item, _)| item.clone()).collect()
    }

    pub fn has_result(&self, item: &Item) -> bool {
        self.items.get(item).is_some_and(|state| state.result.is_some())
    }
}

impl Ledger {
    /// Checks that the caller may give these items to new subtasks, and that it gives none of them twice.
    pub(super) fn check_ordered_items<'a>(
        &'a self,
        caller: TaskId,
        items: impl IntoIterator<Item = &'a Item>,
        division: Division,
    ) -> Result<(), Refusal> {
        let is_available =
            |item: &Item| self.coverage.items.get(item).is_some_and(|state| state.is_available_to(caller));
        let mut ordered = BTreeSet::new();
        let mut repeated = BTreeSet::new();
        let mut unavailable = BTreeSet::new();
        for item in items {
            if !ordered.insert(item) {
                repeated.insert(item);
            } else if !is_available(item) {
                unavailable.insert(item);
            }
        }
        let mut unassigned = BTreeSet::new();
        if division == Division::Complete {
            unassigned.extend(self.items_of(caller).filter(|item| is_available(item) && !ordered.contains(item)));
        }
        let problems = list_problems([
            (ItemProblem::Repeated, repeated),
            (ItemProblem::Unassigned, unassigned),
            (ItemProblem::Unavailable, unavailable),
        ]);
        if problems.is_empty() { Ok(()) } else { Err(Refusal::ItemsNotDivided { problems }) }
    }

    /// Handles `board.claim`. Returns whether the task holds the item.
    pub(super) fn claim(&mut self, id: TaskId, name: &str) -> Result<bool, Refusal> {
        let item: Item = name.parse()?;
        if self.task(id).claims.contains(&item) {
            return Ok(true);
        }
        match self.coverage.items.get(&item) {
            Some(state) if state.holder.is_some() || state.result.is_some() => return Ok(false),
            None if self.coverage.items.len() >= Item::MAX_IN_A_RUN => return Err(Refusal::TooManyItems),
            _ => {}
        }
        self.coverage.assign(id, std::slice::from_ref(&item));
        self.task_mut(id).claims.insert(item);
        Ok(true)
    }

    /// The items that a task must account for: those in its order, and those that it has claimed.
    pub(super) fn items_of(&self, id: TaskId) -> impl Iterator<Item = &Item> {
        let task = self.task(id);
        task.terms.items.iter().chain(&task.claims)
    }

    /// Checks that `output.items` has exactly the task's items, and fills in those that other tasks covered.
    pub(super) fn check_output_items(&self, id: TaskId, mut output: Value) -> Result<Value, Refusal> {
        let owed: BTreeSet<_> = self.items_of(id).collect();
        if owed.is_empty() {
            return Ok(output);
        }
        let Some(output_items) = output.get_mut("items").and_then(Value::as_object_mut) else {
            return Err(Refusal::NoItemsInOutput { items: owed.into_iter().cloned().collect() });
        };

        // The entries are taken out here, and put back below under the names that the task was given.
        let mut reported = BTreeMap::new();
        let mut repeated = BTreeSet::new();
        for (name, mut result) in std::mem::take(output_items) {
            remove_blank_gap(&mut result);
            let item: Item = name.parse()?;
            if reported.insert(item.clone(), result).is_some() {
                repeated.insert(item);
            }
        }

        let extra: BTreeSet<_> = reported.keys().filter(|item| !owed.contains(item)).collect();
        let mut missing = BTreeSet::new();
        let mut invented = BTreeSet::new();
        for item in owed {
            let (Some(result), Some(state)) = (reported.get(item), self.coverage.items.get(item)) else {
                missing.insert(item);
                continue;
            };
            if state.awaits_result_from(id) {
                if result.is_null() {
                    missing.insert(item);
                } else {
                    self.check_fields(item, result)?;
                }
                output_items.insert(item.name().to_owned(), result.clone());
            } else {
                if !state.is_passed_on_by(result) {
                    invented.insert(item);
                }
                output_items.insert(item.name().to_owned(), state.result_or_gap());
            }
        }
        let problems = list_problems([
            (ItemProblem::Missing, missing),
            (ItemProblem::Extra, extra),
            (ItemProblem::Repeated, repeated.iter().collect()),
            (ItemProblem::Delegated, invented),
        ]);
        if problems.is_empty() { Ok(output) } else { Err(Refusal::ItemsNotCovered { problems }) }
    }

    /// Records the results and gaps that an achieved task produced itself.
    pub(super) fn accept_items(&mut self, id: TaskId, output: &Value) {
        let items: Vec<_> = self.items_of(id).cloned().collect();
        for item in items {
            let Some(state) = self.coverage.items.get_mut(&item) else { continue };
            let Some(result) = output["items"].get(item.name()) else { continue };
            if !state.awaits_result_from(id) {
                continue;
            }
            state.is_gap_reported = result.get("gap").is_some();
            match result.get("gap") {
                Some(Value::String(gap)) => state.gap = Some(gap.clone()),
                Some(gap) => state.gap = Some(gap.to_string()),
                None => {
                    state.result = Some(result.clone());
                    self.dispute_conflicting_findings(id, &item, result);
                }
            }
        }
    }

    /// Returns an ended task's ordered items to its creditor, and frees its claims.
    ///
    /// If the task was not achieved, the items that it was working on get `gap` as the reason why they have no result.
    pub(super) fn return_items(&mut self, id: TaskId, gap: &str) {
        let task = &self.tasks[id.index()];
        let ordered = task.terms.items.iter().map(|item| (item, task.creditor));
        let claimed = task.claims.iter().map(|item| (item, None));
        for (item, next_holder) in ordered.chain(claimed) {
            let Some(state) = self.coverage.items.get_mut(item) else { continue };
            state.holder = next_holder;
            if state.worker == Some(id) && !task.is_achieved() {
                state.leave_uncovered(gap.to_owned());
            }
        }
    }

    /// Sets `items` in the run's output from the ledger's own records, whatever the first task reported.
    pub(super) fn with_all_items(&self, output: Value) -> Value {
        if self.coverage.items.is_empty() {
            return output;
        }
        let mut conflicts = self.disputes.finding_conflicts();
        let warning = self.sources().and_then(Sources::warning);
        let mut items = Map::new();
        for (item, state) in &self.coverage.items {
            let mut shown = state.result_or_gap();
            if let Some(fields) = shown.as_object_mut() {
                // Only the host may write `disputes`, so that a role can't make up a ruling.
                fields.remove("disputes");
                if let (Some(Value::String(gap)), Some(warning)) = (fields.get_mut("gap"), &warning) {
                    *gap = format!("{} ({warning})", gap.trim_end()).trim_start().to_owned();
                }
                if state.result.is_some()
                    && let Some(worker) = state.worker
                    && let Some(disputes) = conflicts.remove(&(item.clone(), worker))
                {
                    fields.insert("disputes".to_owned(), Value::Array(disputes));
                }
            }
            items.insert(item.name().to_owned(), shown);
        }
        let mut fields = if let Value::Object(fields) = output { fields } else { Map::new() };
        fields.insert("items".into(), Value::Object(items));
        Value::Object(fields)
    }
}

/// Removes a blank `gap` from a result that has an answer. Some models fill in every field of a schema, and such a
/// result must not be taken for a gap.
fn remove_blank_gap(result: &mut Value) {
    let Some(fields) = result.as_object_mut() else { return };
    let is_answer = |(key, value): (&String, &Value)| key != "gap" && !is_blank(value) && *value != json!([]);
    if fields.get("gap").is_some_and(is_blank) && fields.iter().any(is_answer) {
        fields.remove("gap");
    }
}

fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => true,
        Value::String(text) => text.trim().is_empty(),
        _ => false,
    }
}

/// Lists each problem with the items that have it, leaving out the problems that no item has.
fn list_problems<'a>(problems: impl IntoIterator<Item = (ItemProblem, BTreeSet<&'a Item>)>) -> Vec<BadItems> {
    let found = problems.into_iter().filter(|(_, items)| !items.is_empty());
    found.map(|(problem, items)| BadItems { problem, items: items.into_iter().cloned().collect() }).collect()
}
