//! What happened in a run, folded from its notes and calls.

use std::collections::BTreeMap;

use crate::contract::GateRefusal;
use crate::journal::{Call, Entry, Record};
use crate::ledger::{
    Change, CheckResult, Envelope, Event, Finish, Landed, Note, Offer, Question, Review, Ruling, RunOutcome, Status,
    Verification,
};
use crate::types::{AgentId, Digest, Item, Millis, ObjectId, Reason, TaskId, ToolError, Usage};

pub struct Task {
    pub id: TaskId,
    pub job: String,
    pub creditor: Option<TaskId>,
    pub depth: usize,
    pub goal: String,
    pub items: Vec<Item>,
    pub opened: Millis,
    pub bids: Vec<(String, Result<Offer, Reason>)>,
    pub attempts: Vec<Attempt>,
    pub step: Option<String>,
    pub calls: BTreeMap<String, usize>,
    /// Its own, without its subtasks'.
    pub usage: Usage,
    pub change: Option<Change>,
    /// What its last attempt returned.
    pub output: serde_json::Value,
    /// Whether its last attempt ended with a failure that the role itself returned.
    pub gave_up: bool,
    pub ending: Option<Ending>,
}

pub struct Attempt {
    pub role: String,
    pub digest: Digest,
    pub started: Millis,
    pub ended: Option<Millis>,
    pub failure: Option<Reason>,
}

pub struct Ending {
    pub at: Millis,
    pub status: Status,
    pub reason: Reason,
    pub clean: bool,
}

pub struct Dispute {
    pub question: Question,
    /// The task that rules; `None` is a person.
    pub of: Option<TaskId>,
    pub ruling: Option<Ruling>,
    pub withdrawn: bool,
}

pub struct Denial {
    pub agent: AgentId,
    pub call: String,
    pub refusal: ToolError,
}

#[derive(Default)]
pub struct History {
    pub now: Millis,
    pub tasks: Vec<Task>,
    pub envelopes: Vec<(Millis, Envelope, Vec<TaskId>)>,
    pub reviews: Vec<Review>,
    pub landed: Vec<Landed>,
    pub refused: Vec<(TaskId, GateRefusal)>,
    pub denials: Vec<Denial>,
    pub disputes: Vec<Dispute>,
    /// The component that each swapped role has now, and all that were ever swapped in.
    pub swapped: BTreeMap<String, Digest>,
    pub swapped_in: Vec<Digest>,
    pub outcome: Option<RunOutcome>,
    base_checks: Option<Vec<CheckResult>>,
}

impl Task {
    pub fn role(&self) -> &str {
        self.attempts.last().map_or("", |attempt| &attempt.role)
    }

    pub fn is_working(&self) -> bool {
        self.ending.is_none() && self.attempts.last().is_some_and(|attempt| attempt.ended.is_none())
    }

    /// A word for people.
    pub fn state(&self) -> String {
        match &self.ending {
            Some(ending) => ending.status.to_string(),
            None if self.is_working() => "working".into(),
            None => "queued".into(),
        }
    }

    pub fn latency(&self, now: Millis) -> Millis {
        self.ending.as_ref().map_or(now, |ending| ending.at).saturating_sub(self.opened)
    }

    pub fn agent_time(&self, now: Millis) -> Millis {
        self.attempts.iter().map(|attempt| attempt.ended.unwrap_or(now).saturating_sub(attempt.started)).sum()
    }
}

impl History {
    /// Adds what a journal record says.
    pub fn take_entry(&mut self, Entry { at, record, .. }: Entry) {
        match record {
            Record::Note(note) => self.take(at, *note),
            Record::Draft { agent, change } => self.take(at, Note::Drafted { agent, change }),
            Record::Call(call) => self.take_call(&call),
            Record::Event(event) => {
                if let Event::Finished { agent, finish } = *event {
                    self.with(agent.task, |task| match finish {
                        Finish::Delivered { output, .. } => (task.output, task.gave_up) = (output, false),
                        Finish::GaveUp { stopped, .. } => task.gave_up = stopped.is_none(),
                    })
                }
            }
            _ => {}
        }
    }

    pub fn task(&self, id: TaskId) -> Option<&Task> {
        self.tasks.get(id.index())
    }

    /// The questions that wait for a person.
    pub fn questions(&self) -> impl Iterator<Item = &Question> {
        self.disputes
            .iter()
            .filter(|dispute| dispute.of.is_none() && dispute.ruling.is_none() && !dispute.withdrawn)
            .map(|dispute| &dispute.question)
    }

    pub fn head(&self) -> Option<ObjectId> {
        self.landed.last().map(|landed| landed.commit)
    }

    /// What the checks last showed of the head. `None` if none has run, or the run is of the first release.
    pub fn tested(&self) -> Option<Verification> {
        if let Some(published) = self.outcome.as_ref().and_then(|outcome| outcome.published.as_ref()) {
            return published.results.tested.clone();
        }
        let checks = self.base_checks.clone()?;
        let mut tested = Verification { checks, unopened: Some(Vec::new()), ..Verification::default() };
        for later in self.landed.iter().filter_map(|landed| landed.tested.clone()) {
            // A check with `when` may not have run since.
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
            None => self
                .tasks
                .iter()
                .filter(|task| task.usage.tokens() > 0)
                .for_each(|task| *by_role.entry(task.role()).or_default() += task.usage),
        }
        by_role
    }

    pub fn usage(&self) -> Usage {
        let mut total = Usage::default();
        self.tasks.iter().for_each(|task| total += task.usage);
        total
    }

    pub fn agent_time(&self) -> Millis {
        self.tasks.iter().map(|task| task.agent_time(self.now)).sum()
    }

    /// Each task before those that it ordered.
    pub fn in_tree_order(&self) -> Vec<&Task> {
        let mut children: BTreeMap<Option<TaskId>, Vec<&Task>> = BTreeMap::new();
        self.tasks.iter().rev().for_each(|task| children.entry(task.creditor).or_default().push(task));
        let (mut ordered, mut next) = (Vec::new(), children.remove(&None).unwrap_or_default());
        while let Some(task) = next.pop() {
            ordered.push(task);
            next.extend(children.remove(&Some(task.id)).unwrap_or_default());
        }
        ordered
    }

    fn take_call(&mut self, call: &Call) {
        self.with(call.agent.task, |task| *task.calls.entry(call.name.clone()).or_default() += 1);
        if let Some(refusal) = call.refusal().filter(|refusal| refusal.code == crate::types::Code::Denied) {
            self.denials.push(Denial { agent: call.agent, call: call.name.clone(), refusal });
        }
    }

    fn with(&mut self, id: TaskId, change: impl FnOnce(&mut Task)) {
        self.tasks.get_mut(id.index()).map(change);
    }

    fn dispute(&mut self, id: &str) -> Option<&mut Dispute> {
        self.disputes.iter_mut().rfind(|dispute| dispute.question.id == id)
    }

    pub fn take(&mut self, at: Millis, note: Note) {
        self.now = self.now.max(at);
        let end_attempt = |task: &mut Task, failure: Option<Reason>| {
            if let Some(attempt) = task.attempts.last_mut().filter(|attempt| attempt.ended.is_none()) {
                (attempt.ended, attempt.failure) = (Some(at), failure);
            }
        };
        match note {
            Note::BaseChecked { checks } => self.base_checks = Some(checks),
            Note::Opened { task: id, job, creditor, goal, items, .. } => {
                let depth = creditor.and_then(|id| self.task(id)).map_or(0, |creditor| creditor.depth + 1);
                let (bids, attempts, calls, usage) = Default::default();
                self.tasks.push(Task {
                    id,
                    job,
                    creditor,
                    depth,
                    goal,
                    items,
                    opened: at,
                    bids,
                    attempts,
                    step: None,
                    calls,
                    usage,
                    change: None,
                    output: Default::default(),
                    gave_up: false,
                    ending: None,
                });
            }
            Note::Bid { task, role, offer } => self.with(task, |task| task.bids.push((role, Ok(offer)))),
            Note::Declined { task, role, reason } => self.with(task, |task| task.bids.push((role, Err(reason)))),
            Note::Awarded { agent, role, digest } => self.with(agent.task, |task| {
                task.attempts.push(Attempt { role, digest, started: at, ended: None, failure: None })
            }),
            Note::Progress { agent, note } => self.with(agent.task, |task| task.step = Some(note)),
            Note::Spent { agent, usage } => self.with(agent.task, |task| task.usage += usage),
            Note::Drafted { agent, change } => self.with(agent.task, |task| task.change = Some(change)),
            Note::AttemptFailed { agent, reason } => self.with(agent.task, |task| end_attempt(task, Some(reason))),
            Note::Ended { task, status, reason, clean, .. } => self.with(task, |task| {
                end_attempt(task, None);
                task.ending = Some(Ending { at, status, reason, clean });
            }),
            Note::Sent { envelope, recipients } => self.envelopes.push((at, envelope, recipients)),
            Note::Reviewed { review } => self.reviews.push(review),
            Note::Landed { landed } => self.landed.push(landed),
            Note::Refused { task, refused } => self.refused.push((task, refused)),
            Note::Asked { question, of } => match self.dispute(&question.id) {
                Some(dispute) => dispute.of = of,
                None => self.disputes.push(Dispute { question, of, ruling: None, withdrawn: false }),
            },
            Note::Ruled { question, ruling } => {
                self.dispute(&question).into_iter().for_each(|dispute| dispute.ruling = Some(ruling.clone()))
            }
            Note::Withdrawn { question } => {
                self.dispute(&question).into_iter().for_each(|dispute| dispute.withdrawn = true)
            }
            Note::Over { outcome } => self.outcome = Some(outcome),
            Note::Swapped { role, digest } => {
                self.swapped.insert(role, digest);
                self.swapped_in.push(digest);
            }
            Note::Dropped { .. } => {}
        }
    }
}
