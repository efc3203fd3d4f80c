//! The team's rules as a pure state machine: no I/O, no clock, no wasm.
//!
//! [`Ledger::apply`] takes an [`Event`] and returns [`Effect`]s. The same events at the same times
//! always give the same state, which is how a run is restored from its journal.

mod answer;
mod awards;
mod briefs;
mod budgets;
mod command;
mod coverage;
mod disputes;
mod effect;
mod endings;
mod event;
mod landings;
mod mail;
mod note;
mod orders;
mod task;
mod tested;
#[cfg(test)]
mod tests;
mod verdicts;
mod waits;
mod wording;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

pub use answer::{Answer, LedgerReply, News, Report};
pub use briefs::{Assignment, Brief, RecordedBrief, Subject};
pub use command::{Command, CommandRejected};
pub use disputes::{Question, REPEAT, Ruling};
pub use effect::Effect;
pub use event::{BaseChecks, Budget, Change, Event, Failure, Finish, Offer, Order, Request};
pub use landings::{Approval, FinalResults, GateResult, HeadState, Landed, Landing, Published};
pub use mail::{Envelope, MailKind};
pub use note::{Note, RunOutcome, Status};
use serde::{Deserialize, Serialize};
use task::{Task, TaskState};
pub use tested::{CheckResult, Untested, Verification, assumptions_in};
pub use verdicts::{Review, Verdict};
pub use wording::OldWording;

use crate::contract::BaseCheck;
use crate::team::{Job, Team};
use crate::types::{AgentId, Digest, Millis, ObjectId, Reason, Refusal, RunId, RunSecret, TaskId, Usage, text};

/// What is fixed before a run's first event.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunInfo {
    pub run: RunId,
    pub goal: String,
    pub base: ObjectId,
    /// Where the base holds work that an earlier run landed and never published: the commit before it.
    pub inherited_from: Option<ObjectId>,
    #[serde(rename = "seal")]
    pub secret: RunSecret,
    /// Each role's component.
    pub digests: BTreeMap<String, Digest>,
    /// For each role, what it may be told of the checks on the base. Only the first rules had it in the header;
    /// it now comes with [`Event::Begin`].
    pub checks: BTreeMap<String, Vec<BaseCheck>>,
}

impl RunInfo {
    /// The commit that the run's branch adds to.
    pub fn fork(&self) -> ObjectId {
        self.inherited_from.unwrap_or(self.base)
    }
}

/// A journal, or the host itself, has broken a rule that the ledger relies on. No role can cause this.
#[derive(Debug, thiserror::Error)]
pub enum Inconsistent {
    #[error("the run names no component for the role `{0}`")]
    NoComponent(String),
    #[error("the run's team has no role `{0}`")]
    NoRole(String),
    #[error("the run's team has no job `{0}`")]
    NoJob(String),
    #[error("the run has an item that is not valid")]
    BadItem(#[source] Refusal),
    #[error("the ledger's answer is not of the kind `{expected}`")]
    WrongAnswer { expected: &'static str },
}

#[derive(Clone, Debug)]
enum Phase {
    Running,
    Publishing,
    Over(Box<RunOutcome>),
}

pub struct Ledger {
    team: Arc<Team>,
    info: RunInfo,
    now: Millis,
    phase: Phase,
    head: ObjectId,
    tasks: Vec<Task>,
    open: BTreeSet<TaskId>,
    /// Deepest first, so that work under way finishes before more is begun.
    queue: BTreeSet<(Reverse<usize>, TaskId)>,
    /// Queued too, but with their bids already in.
    retries: BTreeSet<(Reverse<usize>, TaskId)>,
    /// The tasks that take up one of the `limits.agents` places.
    active: BTreeSet<TaskId>,
    /// Waiting tasks whose wait may be over.
    to_wake: BTreeSet<TaskId>,
    /// Tasks that wait for others' reservations to be freed.
    short_of_tokens: BTreeSet<TaskId>,
    /// Tasks that build on one which has ended or landed.
    recheck: VecDeque<TaskId>,
    /// When to look at a task again. An entry may have gone stale.
    timers: BTreeSet<(Millis, TaskId)>,
    mailboxes: mail::Mailboxes,
    coverage: coverage::Coverage,
    disputes: disputes::Disputes,
    landings: landings::Landings,
    /// Every reviewed task whose rejection stands.
    rejected: BTreeSet<TaskId>,
    usage: BTreeMap<String, Usage>,
    effects: Vec<Effect>,
}

impl Ledger {
    pub fn new(team: Arc<Team>, info: RunInfo) -> Result<Self, Inconsistent> {
        if let Some(role) = team.roles.keys().find(|role| !info.digests.contains_key(*role)) {
            return Err(Inconsistent::NoComponent(role.clone()));
        }
        Ok(Self {
            team,
            head: info.base,
            info,
            now: 0,
            phase: Phase::Running,
            tasks: Vec::new(),
            open: BTreeSet::new(),
            queue: BTreeSet::new(),
            retries: BTreeSet::new(),
            active: BTreeSet::new(),
            to_wake: BTreeSet::new(),
            short_of_tokens: BTreeSet::new(),
            recheck: VecDeque::new(),
            timers: BTreeSet::new(),
            mailboxes: mail::Mailboxes::default(),
            coverage: coverage::Coverage::default(),
            disputes: disputes::Disputes::default(),
            landings: landings::Landings::default(),
            rejected: BTreeSet::new(),
            usage: BTreeMap::new(),
            effects: Vec::new(),
        })
    }

    pub fn apply(&mut self, now: Millis, event: Event) -> Result<Vec<Effect>, Inconsistent> {
        if self.outcome().is_some() {
            return Ok(Vec::new());
        }
        self.now = self.now.max(now);
        self.expire();
        self.recheck_dependants();
        match event {
            Event::Begin { order, base } => {
                if let Some(BaseChecks { by_role, results }) = base.filter(|_| !self.has_begun()) {
                    self.info.checks = by_role;
                    self.note(Note::BaseChecked { checks: results });
                }
                self.begin(order)?;
            }
            Event::Bid { task, role, offer, .. } => self.bid(task, role, offer),
            Event::Request { agent, request } => self.request(agent, request),
            Event::Finished { agent, finish } => self.finished(agent, finish),
            Event::Confirmed { agent, fault } => self.confirmed(agent, fault),
            Event::Gated { task, gated, readers } => self.gated(task, gated, &readers),
            Event::Published { published } => self.published(published),
            Event::Ruled { question, ruling } => self.ruled(&question, ruling),
            Event::Cancel { reason } => self.stop_run(Status::Cancelled, Reason::Quoted(reason)),
            Event::Fail { reason } => self.stop_run(Status::Failed, Reason::Quoted(reason)),
            Event::Swap { role, digest } => {
                *self.info.digests.get_mut(&role).ok_or_else(|| Inconsistent::NoRole(role.clone()))? = digest;
                self.note(Note::Swapped { role, digest });
            }
            Event::Tick => {}
        }
        self.advance();
        Ok(std::mem::take(&mut self.effects))
    }

    /// The effects that were asked for and whose results never came: what a resumed run starts with.
    pub fn outstanding(&self) -> Vec<Effect> {
        let mut effects = Vec::new();
        for task in self.open.iter().map(|id| self.task(*id)) {
            match &task.state {
                TaskState::Bidding { awaited } => {
                    effects.extend(awaited.iter().map(|role| self.invitation(task.id, role)))
                }
                TaskState::Working(work) => effects.push(Effect::Start(work.assignment.clone())),
                TaskState::Confirming { agent, .. } => effects.push(Effect::Confirm(*agent, self.head_state())),
                TaskState::Blocked | TaskState::Queued | TaskState::Ended(_) => {}
            }
        }
        effects.extend(self.landings.at_gate().cloned().map(Effect::Gate));
        effects.extend(matches!(self.phase, Phase::Publishing).then(|| Effect::Publish(self.head_state())));
        effects
    }

    pub fn has_begun(&self) -> bool {
        !self.tasks.is_empty()
    }

    pub fn outcome(&self) -> Option<&RunOutcome> {
        if let Phase::Over(outcome) = &self.phase { Some(outcome) } else { None }
    }

    pub fn has_spent(&self) -> bool {
        self.usage.values().any(|usage| usage.tokens() > 0)
    }

    /// When a [`Event::Tick`] is next due.
    pub fn next_tick(&self) -> Option<Millis> {
        self.timers.first().map(|(at, _)| *at)
    }

    /// Whether nothing is being done but waiting.
    pub fn is_idle(&self) -> bool {
        self.active.is_empty() && self.landings.at_gate().is_none() && matches!(self.phase, Phase::Running)
    }

    fn request(&mut self, agent: AgentId, request: Request) {
        if !self.is_current(agent) {
            return self.note(Note::Dropped { agent, what: request.name().to_owned(), why: Reason::AgentReplaced });
        }
        let id = agent.task;
        /// A reply that needs no wait.
        fn now(result: Result<impl Into<Answer>, Refusal>) -> Option<LedgerReply> {
            Some(result.map(Into::into))
        }
        // `None` leaves the agent waiting.
        let answer = match request {
            Request::Progress { note } => {
                self.progress(agent, &note);
                now(Ok(()))
            }
            Request::Remaining => now(Ok(self.remaining(id))),
            Request::CheckOutput { output } => now(self.check_output(id, output).map(drop)),
            Request::Assign { order } => now(self.assign(id, order)),
            Request::Split { orders } => now(self.split(id, orders)),
            Request::Revise { task, note } => now(self.revise(id, &task, note)),
            Request::Cancel { task, reason } => now(self.cancel(id, &task, &reason)),
            Request::Wait { timeout } => self.wait_for_report(id, timeout),
            Request::Approve { reason } => now(self.approve(id, reason)),
            Request::Reject { decision, failing_check, what_would_settle_it } => {
                now(self.reject(id, decision, failing_check, what_would_settle_it))
            }
            Request::Land { task } => self.land(id, &task),
            Request::Send { to, topic, payload } => now(self.send_request(id, &to, topic, payload)),
            Request::Respond { reply_to, payload } => now(self.respond(agent, &reply_to, payload)),
            Request::Broadcast { topic, payload } => now(self.broadcast(id, topic, payload)),
            Request::Receive { timeout } => self.wait_for_mail(id, timeout),
            Request::Plan => now(Ok(self.plan())),
            Request::Claim { item } => now(self.claim(id, &item)),
            Request::Escalate { decision, question, choices, evidence } => {
                self.escalate(id, decision, question, choices, evidence).err().map(Err)
            }
            Request::Head => now(Ok(self.head_state())),
            Request::Doubt { what } => self.doubt(id, &what),
            Request::Reserve { least, most } => self.wait_for_tokens(id, least, most),
            Request::Spend { usage } => {
                self.spend(agent, usage);
                now(Ok(()))
            }
        };
        // A request can end its own agent, as a flood of mail does.
        if let Some(answer) = answer.filter(|_| self.is_current(agent)) {
            self.effects.push(Effect::Reply(agent, answer));
        }
    }

    fn progress(&mut self, agent: AgentId, note: &str) {
        let note = text::clip(note, 300);
        self.task_mut(agent.task).step = Some(note.clone());
        self.note(Note::Progress { agent, note });
    }

    /// Lets everything go on that now can.
    fn advance(&mut self) {
        loop {
            self.feed_gate();
            self.recheck_dependants();
            self.wake();
            self.retry();
            self.open_bidding();
            // An award that fails at once has news for its creditor.
            let more =
                !self.recheck.is_empty() || (self.has_room() && !(self.to_wake.is_empty() && self.retries.is_empty()));
            if !more && !self.report_idle_deadlock() {
                break;
            }
        }
        self.close();
    }

    fn note(&mut self, note: Note) {
        self.effects.push(Effect::Note(note));
    }

    // Only the ledger mints the ids that reach these two; ids from outside go through `find`.
    fn task(&self, id: TaskId) -> &Task {
        &self.tasks[id.index()]
    }

    fn task_mut(&mut self, id: TaskId) -> &mut Task {
        &mut self.tasks[id.index()]
    }

    /// A task is opened only for one of the team's jobs.
    fn job_of(&self, task: &Task) -> &Job {
        &self.team.jobs[&task.terms.job]
    }

    fn find(&self, name: &str) -> Result<TaskId, Refusal> {
        let id = name.parse::<TaskId>().ok().filter(|id| id.index() < self.tasks.len());
        id.ok_or_else(|| Refusal::NoSuchTask { name: name.to_owned() })
    }

    /// A task that `caller` ordered, directly or through others.
    fn find_below(&self, caller: TaskId, name: &str) -> Result<TaskId, Refusal> {
        let id = self.find(name)?;
        if self.task(id).dispute.is_none() && self.lineage(id).skip(1).any(|task| task.id == caller) {
            return Ok(id);
        }
        Err(Refusal::NotOwnTask { task: id, caller })
    }

    /// The task, its creditor, and so on up.
    fn lineage(&self, id: TaskId) -> impl Iterator<Item = &Task> {
        std::iter::successors(Some(self.task(id)), |task| task.creditor.map(|id| self.task(id)))
    }

    pub fn is_current(&self, agent: AgentId) -> bool {
        self.tasks.get(agent.task.index()).and_then(Task::agent) == Some(agent)
    }

    /// The role that holds a task, or held it last.
    fn holder(&self, id: TaskId) -> Option<&crate::team::Role> {
        self.task(id).role().and_then(|role| self.team.roles.get(role))
    }
}
