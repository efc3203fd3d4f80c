//! Items: each has one holder at a time and at most one accepted result (guarantee 7).

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value, json};

use super::Ledger;
use crate::types::{BadItems, Item, ItemProblem, Refusal, TaskId};

#[derive(Default)]
struct Entry {
    /// The lowest open task that owns it.
    holder: Option<TaskId>,
    /// The task that it was last handed to. Those above may pass its result on, but not make one.
    worker: Option<TaskId>,
    result: Option<Value>,
    gap: Option<String>,
}

#[derive(Default)]
pub struct Coverage {
    items: BTreeMap<Item, Entry>,
}

impl Coverage {
    pub fn hand_down(&mut self, to: TaskId, items: &[Item]) {
        for item in items {
            let entry = self.items.entry(item.clone()).or_default();
            (entry.holder, entry.worker) = (Some(to), Some(to));
        }
    }

    /// Whether `holder` may hand the item out again in place of `former`.
    pub fn is_free_or_from(&self, item: &Item, holder: TaskId, former: TaskId) -> bool {
        self.items.get(item).is_some_and(|entry| {
            entry.holder == Some(holder) && (entry.result.is_none() || entry.worker == Some(former))
        })
    }

    /// Takes back the results that a task made.
    pub fn withdraw<'a>(&mut self, from: TaskId, items: impl IntoIterator<Item = &'a Item>, why: &str) {
        for item in items {
            if let Some(entry) =
                self.items.get_mut(item).filter(|entry| entry.worker == Some(from) && entry.result.is_some())
            {
                (entry.result, entry.gap) = (None, Some(format!("{from}'s result was withdrawn: {why}")));
            }
        }
    }

    /// Frees the claims of an agent that failed.
    pub fn release_claims(&mut self, from: TaskId, claims: &BTreeSet<Item>) {
        for item in claims {
            if let Some(entry) = self.items.get_mut(item) {
                (entry.holder, entry.gap) = (None, Some(format!("{from} claimed it and failed")));
            }
        }
    }

    pub fn has_result(&self, item: &Item) -> bool {
        self.items.get(item).is_some_and(|entry| entry.result.is_some())
    }

    fn shown(entry: &Entry) -> Value {
        entry.result.clone().unwrap_or_else(|| json!({ "gap": entry.gap.as_deref().unwrap_or("no task covered it") }))
    }
}

impl Ledger {
    /// Checks the items of new orders. With `whole`, they must be all that the caller still has to cover.
    pub(super) fn check_items(&self, caller: TaskId, orders: &[&Vec<Item>], whole: bool) -> Result<(), Refusal> {
        let free = |item: &Item| {
            self.coverage.items.get(item).is_some_and(|entry| entry.holder == Some(caller) && entry.result.is_none())
        };
        let (mut given, mut twice, mut taken) = (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
        for item in orders.iter().copied().flatten() {
            if !given.insert(item) {
                twice.insert(item);
            } else if !free(item) {
                taken.insert(item);
            }
        }
        let missing: BTreeSet<_> = self
            .items_of(caller)
            .take(if whole { usize::MAX } else { 0 })
            .filter(|item| free(item) && !given.contains(item))
            .collect();
        let problems = bad_items([
            (ItemProblem::Repeated, twice),
            (ItemProblem::Unassigned, missing),
            (ItemProblem::Unavailable, taken),
        ]);
        if problems.is_empty() { Ok(()) } else { Err(Refusal::ItemsNotDivided { problems }) }
    }

    pub(super) fn claim(&mut self, id: TaskId, name: &str) -> Result<bool, Refusal> {
        let item: Item = name.parse()?;
        if self.task(id).claims.contains(&item) {
            return Ok(true);
        }
        match self.coverage.items.get(&item) {
            Some(entry) if entry.holder.is_some() || entry.result.is_some() => return Ok(false),
            None if self.coverage.items.len() >= Item::MAX_IN_A_RUN => {
                return Err(Refusal::TooManyItems);
            }
            _ => {}
        }
        self.coverage.hand_down(id, std::slice::from_ref(&item));
        self.task_mut(id).claims.insert(item);
        Ok(true)
    }

    pub(super) fn items_of(&self, id: TaskId) -> impl Iterator<Item = &Item> {
        self.task(id).terms.items.iter().chain(&self.task(id).claims)
    }

    /// Holds `output.items` to exactly the task's items, and fills in those that others covered.
    pub(super) fn check_coverage(&self, id: TaskId, mut output: Value) -> Result<Value, Refusal> {
        let owed: BTreeSet<_> = self.items_of(id).collect();
        if owed.is_empty() {
            return Ok(output);
        }
        let given = output
            .get_mut("items")
            .and_then(Value::as_object_mut)
            .ok_or_else(|| Refusal::NoItemsInOutput { items: owed.iter().copied().cloned().collect() })?;
        let mut results = BTreeMap::new();
        let mut twice = BTreeSet::new();
        for (name, mut result) in std::mem::take(given) {
            drop_empty_gap(&mut result);
            let item: Item = name.parse()?;
            twice.extend(results.insert(item.clone(), result).map(|_| item));
        }
        let extra: BTreeSet<_> = results.keys().filter(|item| !owed.contains(item)).collect();
        let (mut missing, mut invented) = (BTreeSet::new(), BTreeSet::new());
        for item in owed {
            let Some((result, entry)) = results.get(item).zip(self.coverage.items.get(item)) else {
                missing.insert(item);
                continue;
            };
            let own = entry.worker == Some(id) && entry.result.is_none();
            let passed_on = result.is_null()
                || entry.result.as_ref().map_or(result.get("gap").is_some(), |accepted| accepted == result);
            if own && result.is_null() {
                missing.insert(item);
            } else if !own && !passed_on {
                invented.insert(item);
            }
            given.insert(item.name().to_owned(), if own { result.clone() } else { Coverage::shown(entry) });
        }
        let problems = bad_items([
            (ItemProblem::Missing, missing),
            (ItemProblem::Extra, extra),
            (ItemProblem::Repeated, twice.iter().collect()),
            (ItemProblem::Delegated, invented),
        ]);
        if problems.is_empty() { Ok(output) } else { Err(Refusal::ItemsNotCovered { problems }) }
    }

    /// Records the results that a task made itself.
    pub(super) fn accept_items(&mut self, id: TaskId, output: &Value) {
        for item in self.items_of(id).cloned().collect::<Vec<_>>() {
            let entry =
                self.coverage.items.get_mut(&item).filter(|entry| entry.worker == Some(id) && entry.result.is_none());
            let Some((entry, result)) = entry.zip(output["items"].get(item.name())) else { continue };
            match result.get("gap") {
                Some(gap) => entry.gap = Some(gap.as_str().map_or_else(|| gap.to_string(), str::to_owned)),
                None => {
                    entry.result = Some(result.clone());
                    self.compare_findings(id, &item, result);
                }
            }
        }
    }

    /// Returns an ended task's items to its creditor, and its claims to all.
    pub(super) fn hand_back_items(&mut self, id: TaskId, why: &str) {
        let task = &self.tasks[id.index()];
        let ordered = task.terms.items.iter().map(|item| (item, task.creditor));
        for (item, holder) in ordered.chain(task.claims.iter().map(|item| (item, None))) {
            if let Some(entry) = self.coverage.items.get_mut(item) {
                entry.holder = holder;
                if entry.worker == Some(id) && !task.is_achieved() {
                    entry.gap = Some(why.to_owned());
                }
            }
        }
    }

    /// The run's output, with every item as the host has it and not as the first task retold it.
    pub(super) fn with_all_items(&self, output: Value) -> Value {
        if self.coverage.items.is_empty() {
            return output;
        }
        let mut disputes = self.disputes.over_figures();
        let show = |(item, entry): (&Item, &Entry)| {
            let mut shown = Coverage::shown(entry);
            if let Some(fields) = shown.as_object_mut() {
                fields.remove("disputes");
                let rulings = entry
                    .worker
                    .filter(|_| entry.result.is_some())
                    .and_then(|task| disputes.remove(&(item.clone(), task)));
                fields.extend(rulings.map(|rulings| ("disputes".to_owned(), Value::Array(rulings))));
            }
            (item.name().to_owned(), shown)
        };
        let mut fields = if let Value::Object(fields) = output { fields } else { Map::new() };
        fields.insert("items".into(), Value::Object(self.coverage.items.iter().map(show).collect()));
        Value::Object(fields)
    }
}

/// A model that fills in every field puts an empty `gap` beside its answer, which is no gap.
fn drop_empty_gap(result: &mut Value) {
    let is_empty = |gap: &Value| gap.is_null() || gap == false || gap.as_str().is_some_and(|gap| gap.trim().is_empty());
    let is_answer = |(key, value): (&String, &Value)| key != "gap" && !is_empty(value) && *value != json!([]);
    if let Some(fields) = result.as_object_mut().filter(|fields| fields.get("gap").is_some_and(is_empty))
        && fields.iter().any(is_answer)
    {
        fields.remove("gap");
    }
}

/// Those of the problems that some item has.
fn bad_items<'a>(problems: impl IntoIterator<Item = (ItemProblem, BTreeSet<&'a Item>)>) -> Vec<BadItems> {
    let found = problems.into_iter().filter(|(_, items)| !items.is_empty());
    found.map(|(problem, items)| BadItems { problem, items: items.into_iter().cloned().collect() }).collect()
}
