//! What happened in a run, built from the journal's records for use in reports.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use crate::checks::CommandResult;
use crate::consent::{Consent, ConsentScope, Matter};
use crate::contract::GateRefusal;
use crate::journal::{Call, Entry, Header, KeyFile, Record};
use crate::ledger::{
    Change, CheckResult, Envelope, Event, Finish, Landed, Note, Offer, Question, Review, Ruling, RunOutcome, Status,
    Verification,
};
use crate::types::{AgentId, Code, Digest, Item, Millis, ObjectId, Reason, TaskId, ToolError, Usage};

/// A result holds the name of every test, so a history doesn't keep them all.
const KEPT_CHECK_RUNS: usize = 50;

/// What happened to one task.
pub struct Task {
    pub id: TaskId,
    pub job: String,
    pub creditor: Option<TaskId>,
    /// The task that it revises.
    pub revises: Option<TaskId>,
    /// How many creditors are above it.
    pub depth: usize,
    pub goal: String,
    pub items: Vec<Item>,
    pub opened: Millis,
    /// Each role that was asked, with its offer or its reason for declining.
    pub bids: Vec<(String, Result<Offer, Reason>)>,
    pub attempts: Vec<Attempt>,
    /// The last progress that its agent reported.
    pub step: Option<String>,
    /// How many times its agents made each kind of call.
    pub calls: BTreeMap<String, usize>,
    /// What it used itself, not counting its subtasks.
    pub usage: Usage,
    /// How many of its calls to a model were charged.
    pub turns: usize,
    pub change: Option<Change>,
    /// The head that its agent began on and the tree that it has now, if it has made edits since `change`.
    pub edits: Option<(ObjectId, ObjectId)>,
    /// What its last attempt returned.
    pub output: serde_json::Value,
    /// Whether its last attempt ended with a failure that the role itself returned.
    pub gave_up: bool,
    pub ending: Option<Ending>,
}

pub struct Attempt {
    pub role: String,
    /// The digest of the component that made the attempt.
    pub digest: Digest,
    pub started: Millis,
    pub ended: Option<Millis>,
    pub failure: Option<Reason>,
}

/// How a task ended.
pub struct Ending {
    pub at: Millis,
    pub status: Status,
    pub reason: Reason,
    /// Whether it was achieved at its first attempt.
    pub clean: bool,
}

/// A question, and what became of it.
pub struct Dispute {
    pub question: Question,
    /// The task that was asked to rule. `None` means a person.
    pub ruling_task: Option<TaskId>,
    pub ruling: Option<Ruling>,
    pub withdrawn: bool,
}

/// A call that the host refused with the code `denied`.
pub struct Denial {
    pub agent: AgentId,
    pub call: String,
    pub refusal: ToolError,
}

/// One run of a check.
pub struct CheckRun {
    pub name: String,
    pub tree: Option<ObjectId>,
    /// Whether it shows how a change's tests fare without the rest of it.
    pub without_fix: bool,
    pub result: Box<CommandResult>,
}

#[derive(Default)]
pub struct History {
    /// The time of the latest note.
    pub now: Millis,
    pub tasks: Vec<Task>,
    /// Each piece of mail, with when it was sent and who received it.
    pub envelopes: Vec<(Millis, Arc<Envelope>, Vec<TaskId>)>,
    pub reviews: Vec<Review>,
    pub landed: Vec<Landed>,
    /// The changes that the gate refused.
    pub refused: Vec<(TaskId, GateRefusal)>,
    pub denials: Vec<Denial>,
    /// The latest runs of the checks, oldest first. Notes alone don't give these.
    pub check_runs: VecDeque<CheckRun>,
    /// How many came before those.
    pub earlier_check_runs: usize,
    pub disputes: Vec<Dispute>,
    pub consents: Vec<Consent>,
    /// What a person has told the run.
    pub told: Vec<String>,
    /// The current component of each role whose component has been swapped.
    pub swapped: BTreeMap<String, Digest>,
    /// Every component that was ever swapped in.
    pub swapped_in: Vec<Digest>,
    /// The keys that the run was resumed with, oldest first.
    later_keys: Vec<KeyFile>,
    pub outcome: Option<RunOutcome>,
    base_checks: Option<Vec<CheckResult>>,
}

impl Task {
    /// The role of its last attempt. It is empty if there has been none.
    pub fn role(&self) -> &str {
        self.attempts.last().map_or("", |attempt| &attempt.role)
    }

    pub fn is_working(&self) -> bool {
        self.ending.is_none() && self.attempts.last().is_some_and(|attempt| attempt.ended.is_none())
    }

    /// Its state, in a word or two for people.
    pub fn state(&self) -> String {
        match &self.ending {
            Some(ending) => ending.status.to_string(),
            None if self.is_working() => "working".into(),
            None => "queued".into(),
        }
    }

    /// The time from when it was opened until it ended, or until `now`.
    pub fn latency(&self, now: Millis) -> Millis {
        self.ending.as_ref().map_or(now, |ending| ending.at).saturating_sub(self.opened)
    }

    /// The time of all its attempts, added up.
    pub fn agent_time(&self, now: Millis) -> Millis {
        self.attempts.iter().map(|attempt| attempt.ended.unwrap_or(now).saturating_sub(attempt.started)).sum()
    }

    /// Records what its agent returned.
    fn record_finish(&mut self, finish: Finish) {
        match finish {
            Finish::Delivered { output, .. } => {
                self.output = output;
                self.gave_up = false;
            }
            Finish::GaveUp { stopped, .. } => self.gave_up = stopped.is_none(),
        }
    }

    /// Ends its last attempt, unless that has ended already.
    fn end_attempt(&mut self, at: Millis, failure: Option<Reason>) {
        if let Some(attempt) = self.attempts.last_mut()
            && attempt.ended.is_none()
        {
            attempt.ended = Some(at);
            attempt.failure = failure;
        }
    }
}

impl History {
    /// Updates the history with one record of the journal.
    pub fn add_entry(&mut self, Entry { at, record, .. }: Entry) {
        match record {
            Record::Note(note) => self.add_note(at, *note),
            Record::Draft { agent, change } => self.add_note(at, Note::Drafted { agent, change }),
            Record::Edited { agent, head, tree } => {
                self.update_task(agent.task, |task| task.edits = Some((head, tree)))
            }
            Record::Call(call) => self.add_call(&call),
            Record::Checked { name, tree, without_fix, result, .. } => {
                self.check_runs.push_back(CheckRun { name, tree, without_fix, result });
                if self.check_runs.len() > KEPT_CHECK_RUNS {
                    self.check_runs.pop_front();
                    self.earlier_check_runs += 1;
                }
            }
            Record::SignKey(key) => self.later_keys.push(key),
            Record::Event(event) => {
                if let Event::Finished { agent, finish } = *event {
                    self.update_task(agent.task, |task| task.record_finish(finish));
                }
            }
            _ => {}
        }
    }

    /// Every signing key that the run has had. The last is the one that it has now.
    pub fn sign_keys<'a>(&'a self, header: &'a Header) -> impl Iterator<Item = &'a KeyFile> {
        header.sign_key.iter().chain(&self.later_keys)
    }

    pub fn task(&self, id: TaskId) -> Option<&Task> {
        self.tasks.get(id.index())
    }

    /// The questions that wait for a person.
    pub fn questions(&self) -> impl Iterator<Item = &Question> {
        self.disputes
            .iter()
            .filter(|dispute| dispute.ruling_task.is_none() && dispute.ruling.is_none() && !dispute.withdrawn)
            .map(|dispute| &dispute.question)
    }

    /// The tasks whose changes have not landed, newest first. One is left out if a later change revises it or touches
    /// one of its files, because that was meant to take its place.
    pub fn unlanded(&self) -> Vec<&Task> {
        let mut unlanded = Vec::new();
        let mut replaced = BTreeSet::new();
        let mut later_paths = BTreeSet::new();
        for task in self.tasks.iter().rev() {
            if task.change.is_some() || replaced.contains(&task.id) {
                replaced.extend(task.revises);
            }
            let Some(change) = &task.change else { continue };
            let is_replaced = replaced.contains(&task.id) || change.paths.iter().any(|path| later_paths.contains(path));
            if !is_replaced && self.landed.iter().all(|landed| landed.task != Some(task.id)) {
                unlanded.push(task);
            }
            later_paths.extend(&change.paths);
        }
        unlanded
    }

    /// Each matter that the work on the head needed consent to, and who gave it.
    pub fn consents_used(&self) -> BTreeSet<(Matter, String)> {
        let on_landing = self.landed.iter().flat_map(|landed| &landed.consents);
        let head = self.head().map(ConsentScope::of_head).unwrap_or_default();
        let on_publishing =
            self.consents.iter().filter(|given| head.change.is_some() && given.scope.change == head.change);
        on_landing.chain(on_publishing).map(|given| (given.shown.matter, given.by.clone())).collect()
    }

    /// The people who approved a change that has landed.
    pub fn people_who_approved(&self) -> BTreeSet<&str> {
        let participants = self.landed.iter().flat_map(|landed| &landed.participants);
        participants.filter(|one| one.component.is_none()).map(|person| person.name.as_str()).collect()
    }

    /// Every component that the run began with, or was given by a swap.
    pub fn components(&self, header: &Header) -> BTreeSet<Digest> {
        header.info.digests.values().chain(&self.swapped_in).copied().collect()
    }

    /// The commit of the last change that landed, if any has.
    pub fn head(&self) -> Option<ObjectId> {
        self.landed.last().map(|landed| landed.commit)
    }

    /// The latest result of each check on the head. It is `None` if no check has run, or if the run was made by the
    /// first release. For a review that has not passed the gate it is `None` too, as the head is then only the base.
    pub fn tested(&self, header: &Header) -> Option<Verification> {
        if header.reviewed.is_some() && self.landed.is_empty() {
            return None;
        }
        if let Some(published) = self.outcome.as_ref().and_then(|outcome| outcome.published.as_ref()) {
            return published.results.tested.clone();
        }
        let checks = self.base_checks.clone()?;
        let mut tested = Verification { checks, unopened: Some(Vec::new()), ..Verification::default() };
        for later in self.landed.iter().filter_map(|landed| landed.tested.clone()) {
            // A check with `when` may have been skipped for this change, and then keeps its earlier result.
            let mut checks = tested.checks;
            checks.retain(|old| later.checks.iter().all(|new| new.name != old.name));
            checks.extend(later.checks.iter().cloned());
            tested = Verification { checks, ..later };
        }
        Some(tested)
    }

    pub fn usage_by_role(&self) -> BTreeMap<&str, Usage> {
        let mut by_role: BTreeMap<&str, Usage> = BTreeMap::new();
        match &self.outcome {
            Some(outcome) => by_role.extend(outcome.usage.iter().map(|(role, usage)| (role.as_str(), *usage))),
            None => {
                for task in self.tasks.iter().filter(|task| task.usage.tokens() > 0) {
                    *by_role.entry(task.role()).or_default() += task.usage;
                }
            }
        }
        by_role
    }

    pub fn usage(&self) -> Usage {
        let mut total = Usage::default();
        for task in &self.tasks {
            total += task.usage;
        }
        total
    }

    pub fn agent_time(&self) -> Millis {
        self.tasks.iter().map(|task| task.agent_time(self.now)).sum()
    }

    /// The tasks in depth-first order, so that each is followed by those that it ordered.
    pub fn in_tree_order(&self) -> Vec<&Task> {
        // Each list is reversed, so that the stack yields the earliest task first.
        let mut children: BTreeMap<Option<TaskId>, Vec<&Task>> = BTreeMap::new();
        for task in self.tasks.iter().rev() {
            children.entry(task.creditor).or_default().push(task);
        }
        let mut ordered = Vec::new();
        let mut stack = children.remove(&None).unwrap_or_default();
        while let Some(task) = stack.pop() {
            ordered.push(task);
            stack.extend(children.remove(&Some(task.id)).unwrap_or_default());
        }
        ordered
    }

    fn add_call(&mut self, call: &Call) {
        self.update_task(call.agent.task, |task| *task.calls.entry(call.name.clone()).or_default() += 1);
        if let Some(refusal) = call.refusal().filter(|refusal| refusal.code == Code::Denied) {
            self.denials.push(Denial { agent: call.agent, call: call.name.clone(), refusal });
        }
    }

    fn update_task(&mut self, id: TaskId, update: impl FnOnce(&mut Task)) {
        if let Some(task) = self.tasks.get_mut(id.index()) {
            update(task);
        }
    }

    fn dispute_mut(&mut self, id: &str) -> Option<&mut Dispute> {
        self.disputes.iter_mut().rfind(|dispute| dispute.question.id == id)
    }

    /// Updates the history with one note.
    pub fn add_note(&mut self, at: Millis, note: Note) {
        self.now = self.now.max(at);
        match note {
            Note::BaseChecked { checks } => self.base_checks = Some(checks),
            Note::Opened { task: id, job, creditor, revises, goal, items, .. } => {
                let depth = creditor.and_then(|id| self.task(id)).map_or(0, |creditor| creditor.depth + 1);
                self.tasks.push(Task {
                    id,
                    job,
                    creditor,
                    revises,
                    depth,
                    goal,
                    items,
                    opened: at,
                    // Most tasks have one of each, and an empty list would grow to hold four.
                    bids: Vec::with_capacity(1),
                    attempts: Vec::with_capacity(1),
                    step: None,
                    calls: BTreeMap::new(),
                    usage: Usage::default(),
                    turns: 0,
                    change: None,
                    edits: None,
                    output: serde_json::Value::Null,
                    gave_up: false,
                    ending: None,
                });
            }
            Note::Bid { task, role, offer } => self.update_task(task, |task| task.bids.push((role, Ok(offer)))),
            Note::Declined { task, role, reason } => self.update_task(task, |task| task.bids.push((role, Err(reason)))),
            Note::Awarded { agent, role, digest } => self.update_task(agent.task, |task| {
                task.attempts.push(Attempt { role, digest, started: at, ended: None, failure: None })
            }),
            Note::Progress { agent, note } => self.update_task(agent.task, |task| task.step = Some(note)),
            Note::Spent { agent, usage } => self.update_task(agent.task, |task| {
                task.usage += usage;
                task.turns += usize::from(usage.tokens() > 0);
            }),
            Note::Drafted { agent, change } => self.update_task(agent.task, |task| {
                task.change = Some(change);
                task.edits = None;
            }),
            Note::AttemptFailed { agent, reason } => {
                self.update_task(agent.task, |task| task.end_attempt(at, Some(reason)))
            }
            Note::Ended { task, status, reason, clean, .. } => self.update_task(task, |task| {
                task.end_attempt(at, None);
                task.ending = Some(Ending { at, status, reason, clean });
            }),
            Note::Sent { envelope, recipients } => self.envelopes.push((at, envelope, recipients)),
            Note::Reviewed { review } => self.reviews.push(review),
            Note::Landed { landed } => self.landed.push(landed),
            Note::Refused { task, refused } => self.refused.push((task, refused)),
            Note::Asked { question, judge } => match self.dispute_mut(&question.id) {
                Some(dispute) => {
                    dispute.ruling_task = judge;
                    dispute.question = question;
                }
                None => self.disputes.push(Dispute { question, ruling_task: judge, ruling: None, withdrawn: false }),
            },
            Note::Ruled { question, ruling } => {
                if let Some(dispute) = self.dispute_mut(&question) {
                    dispute.ruling = Some(ruling);
                }
            }
            Note::Withdrawn { question } => {
                if let Some(dispute) = self.dispute_mut(&question) {
                    dispute.withdrawn = true;
                }
            }
            Note::Consented { consent } => self.consents.push(consent),
            Note::Told { text } => self.told.push(text),
            Note::Over { outcome } => self.outcome = Some(*outcome),
            Note::Swapped { role, digest } => {
                self.swapped.insert(role, digest);
                self.swapped_in.push(digest);
            }
            Note::Dropped { .. } => {}
        }
    }
}
