//! Tracks a run's tasks, mail, items and questions, and applies the team's rules to them.
//!
//! The ledger is a pure state machine, with no I/O, clock or WebAssembly. [`Ledger::apply`] takes an [`Event`] and
//! returns [`Effect`]s. The same events at the same times always give the same state and the same effects in the same
//! order. That is how a run is restored from its journal.
//!
//! A task passes through these modules in turn:
//!
//! 1. `orders` checks an order and opens the task.
//! 2. `awards` collects bids and starts an attempt.
//! 3. `requests` handles the agent's calls, and `waits` those that block.
//! 4. `endings` checks the result, ends the task and tells its creditor.
//! 5. `verdicts` records the reviews of its change, and `landings` takes the change to the gate.
//! 6. `required` orders the reviews that `[[require]]` asks for, and `approvals` asks the people whom it names.
//! 7. `consents` asks about whatever the gate can't accept by itself.
//!
//! Only `limits.agents` tasks may be active at once. Each of them is said to hold a *slot*. The guarantees that the
//! modules cite by number are listed in `docs/security.md`.

mod answer;
mod approvals;
mod awards;
mod briefs;
mod budgets;
mod command;
mod consents;
mod coverage;
mod deadlocks;
mod disputes;
mod effect;
mod endings;
mod escalations;
mod event;
mod fields;
mod instructions;
mod landings;
mod lifts;
mod mail;
mod money;
mod note;
mod orders;
mod question;
mod requests;
mod required;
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
pub use consents::ConsentAnswer;
pub use effect::Effect;
pub use event::{BaseChecks, Budget, Change, Event, Failure, Finish, Offer, Order, Request, least};
pub use landings::{ApprovedChange, FinalResults, GateResult, HeadState, Landed, Landing, Participant, Published};
pub use mail::{Envelope, MailKind};
pub use note::{Note, RunOutcome, Status};
pub use question::{LIFT, Question, REPEAT, Ruling};
use serde::{Deserialize, Serialize};
use task::{Task, TaskState};
pub use tested::{CheckResult, Untested, Verification, assumptions_in};
pub use verdicts::{Comment, Review, Verdict};
pub use wording::OldWording;

use crate::consent::{Consent, Matter};
use crate::contract::BaseCheck;
use crate::people::{Allowance, Credential};
use crate::survey::{Sources, SurveyFacts};
use crate::team::{Job, Role, Team};
use crate::types::{AgentId, Digest, Millis, MoneyAccount, ObjectId, Reason, Refusal, RunId, RunSecret, TaskId, Usage};

/// The facts about a run that are set before its first event.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunInfo {
    pub run: RunId,
    pub goal: String,
    pub base: ObjectId,
    /// Set if the base includes work that an earlier run landed but never published. It is the commit from before
    /// that work.
    pub inherited_from: Option<ObjectId>,
    /// Signs and verifies evidence links.
    #[serde(rename = "seal")]
    pub secret: RunSecret,
    /// The digest of each role's component.
    pub digests: BTreeMap<String, Digest>,
    /// What each role may be told about the checks on the base. Under the first version of the rules this is read
    /// from the journal's header. Under later versions, [`Event::Begin`] fills it in.
    pub checks: BTreeMap<String, Vec<BaseCheck>>,
    /// The matters that a person allowed beforehand, with `--allow`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub allowed: Vec<Matter>,
    /// Who that was, if the team has `[people]`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub allowed_by: Option<Allowance>,
    /// Work of an earlier run that is not in the base. The first task that may write it starts from it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub draft: Option<Change>,
}

impl RunInfo {
    /// The commit that the run's branch starts from.
    pub fn branch_point(&self) -> ObjectId {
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

/// How far the run has got.
#[derive(Clone, Debug)]
enum Phase {
    Running,
    /// All tasks have ended, and the host is checking and publishing the head.
    Publishing,
    Ended(Box<RunOutcome>),
}

/// The state of one run.
pub struct Ledger {
    team: Arc<Team>,
    info: RunInfo,
    /// The time of the latest event. It never goes backwards.
    now: Millis,
    phase: Phase,
    head: ObjectId,
    /// Every task of the run, indexed by [`TaskId::index`].
    tasks: Vec<Task>,
    /// The tasks that have not ended.
    open: BTreeSet<TaskId>,
    /// The tasks that need a slot before they can invite bids.
    bid_queue: TaskQueue,
    /// The tasks that already have their bids, and need a slot for their next attempt.
    retry_queue: TaskQueue,
    /// The tasks that hold a slot.
    active: BTreeSet<TaskId>,
    /// Waiting tasks whose wait may be over.
    to_wake: BTreeSet<TaskId>,
    /// The tasks that are waiting for other tasks to free their token reservations.
    short_of_tokens: BTreeSet<TaskId>,
    /// The tasks to look at again, because a task that they depend on has ended or landed.
    to_recheck: VecDeque<TaskId>,
    /// The deadlines of attempts and the timeouts of waits. An entry may be stale, so check it when it is due.
    timers: BTreeSet<(Millis, TaskId)>,
    mailboxes: mail::Mailboxes,
    coverage: coverage::Coverage,
    /// Set if the run is a survey.
    survey: Option<fields::Survey>,
    disputes: disputes::Disputes,
    landings: landings::Landings,
    /// The tasks that have a rejection which has not been lifted.
    rejected: BTreeSet<TaskId>,
    /// Every consent that has been given.
    consents: Vec<Consent>,
    /// What a person has told the run, oldest first.
    instructions: Vec<String>,
    /// The task that has taken over [`RunInfo::draft`].
    draft_holder: Option<TaskId>,
    /// The tokens that each role has used.
    usage: BTreeMap<String, Usage>,
    /// The money that each role has spent or reserved.
    role_money: BTreeMap<String, MoneyAccount>,
    /// For each role that has been swapped, the components that it had before, oldest first.
    earlier_components: BTreeMap<String, Vec<Digest>>,
    /// The people who have approved each change, by its digest.
    approvals_by_people: BTreeMap<Digest, BTreeSet<String>>,
    /// The effects of the event that is being applied.
    effects: Vec<Effect>,
}

/// Tasks in order of depth, deepest first, so that work under way finishes before more is begun.
type TaskQueue = BTreeSet<(Reverse<usize>, TaskId)>;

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
            bid_queue: TaskQueue::new(),
            retry_queue: TaskQueue::new(),
            active: BTreeSet::new(),
            to_wake: BTreeSet::new(),
            short_of_tokens: BTreeSet::new(),
            to_recheck: VecDeque::new(),
            timers: BTreeSet::new(),
            mailboxes: mail::Mailboxes::default(),
            coverage: coverage::Coverage::default(),
            survey: None,
            disputes: disputes::Disputes::default(),
            landings: landings::Landings::default(),
            rejected: BTreeSet::new(),
            consents: Vec::new(),
            instructions: Vec::new(),
            draft_holder: None,
            usage: BTreeMap::new(),
            role_money: BTreeMap::new(),
            earlier_components: BTreeMap::new(),
            approvals_by_people: BTreeMap::new(),
            effects: Vec::new(),
        })
    }

    /// Applies an event that happened at `now`, and returns what the scheduler must do as a result.
    ///
    /// An event may arrive late or twice. One that is no longer expected changes nothing.
    pub fn apply(&mut self, now: Millis, event: Event) -> Result<Vec<Effect>, Inconsistent> {
        if self.outcome().is_some() {
            return Ok(Vec::new());
        }
        self.now = self.now.max(now);
        self.fire_timers();
        self.recheck_dependants();
        match event {
            Event::Begin { order, base, survey } => self.handle_begin(order, base, survey)?,
            Event::Bid { task, role, offer, .. } => self.handle_bid(task, role, offer),
            Event::Request { agent, request } => self.handle_request(agent, request),
            Event::Finished { agent, finish } => self.handle_finish(agent, finish),
            Event::Confirmed { agent, objection } => self.handle_confirmation(agent, objection),
            Event::Gated { task, gated, readers } => self.handle_gate_result(task, gated, &readers),
            Event::Published { published } => self.handle_publish_result(published),
            Event::PublishingNeedsConsent { request } => self.handle_publishing_needs_consent(request),
            Event::Told { text } => self.add_instruction(text),
            Event::Ruled { question, ruling, signature, token_of } => {
                self.handle_human_ruling(&question, ruling, Credential::of(&signature, &token_of))
            }
            Event::RetryReviews => self.retry_stalled_reviews(),
            Event::Cancel { reason } => self.stop_run(Status::Cancelled, Reason::Quoted(reason)),
            Event::Fail { reason } => self.stop_run(Status::Failed, Reason::Quoted(reason)),
            Event::Swap { role, digest } => self.swap_component(role, digest)?,
            Event::Tick => {}
        }
        self.advance();
        Ok(std::mem::take(&mut self.effects))
    }

    /// The effects whose results have not come back. A resumed run starts by carrying them out again.
    pub fn outstanding_effects(&self) -> Vec<Effect> {
        let mut effects = Vec::new();
        for &id in &self.open {
            match &self.task(id).state {
                TaskState::Bidding { awaited } => effects.extend(awaited.iter().map(|role| self.invitation(id, role))),
                TaskState::Working(work) => effects.push(Effect::Start(work.assignment.clone())),
                TaskState::Confirming { agent, .. } => effects.push(Effect::Confirm(*agent, self.head_state())),
                TaskState::Blocked | TaskState::Stalled | TaskState::Queued | TaskState::Ended(_) => {}
            }
        }
        if let Some(approval) = self.landings.at_gate() {
            effects.push(Effect::Gate(approval.clone()));
        }
        if self.is_publishing() {
            effects.push(Effect::Publish(self.head_state()));
        }
        effects
    }

    /// How the reading of a survey's sources went. It is `None` until the run has begun.
    pub fn sources(&self) -> Option<&Sources> {
        self.survey.as_ref().map(|survey| &survey.sources)
    }

    /// Whether the run's first task has been opened.
    pub fn has_begun(&self) -> bool {
        !self.tasks.is_empty()
    }

    /// How the run ended, or `None` if it has not.
    pub fn outcome(&self) -> Option<&RunOutcome> {
        if let Phase::Ended(outcome) = &self.phase { Some(outcome) } else { None }
    }

    /// Whether the run has more to lose than a new one would take to redo: it has used tokens, or has a change whose
    /// required reviews are to be waited for.
    pub fn is_worth_resuming(&self) -> bool {
        let awaits_approval = |task: &Task| task.delivered_change().is_some() && !self.required_of(task).is_empty();
        self.usage.values().any(|usage| usage.tokens() > 0) || self.tasks.iter().any(awaits_approval)
    }

    /// When the next [`Event::Tick`] is due.
    pub fn next_tick(&self) -> Option<Millis> {
        self.timers.first().map(|(at, _)| *at)
    }

    /// Whether the run is only waiting: no task is active, and the gate has nothing to check.
    pub fn is_idle(&self) -> bool {
        self.active.is_empty() && self.landings.at_gate().is_none() && self.is_running()
    }

    /// Whether this agent is the one that is working on its task. If not, its attempt has ended.
    pub fn is_current(&self, agent: AgentId) -> bool {
        self.tasks.get(agent.task.index()).and_then(Task::agent) == Some(agent)
    }

    /// The component that each role's next agent will run.
    pub fn components(&self) -> &BTreeMap<String, Digest> {
        &self.info.digests
    }

    /// Every component that each role has had, with the current one last.
    pub fn all_components(&self) -> BTreeMap<String, Vec<Digest>> {
        let mut all = self.earlier_components.clone();
        for (role, current) in &self.info.digests {
            all.entry(role.clone()).or_default().push(*current);
        }
        all
    }

    fn is_running(&self) -> bool {
        matches!(self.phase, Phase::Running)
    }

    fn is_publishing(&self) -> bool {
        matches!(self.phase, Phase::Publishing)
    }

    fn has_free_slot(&self) -> bool {
        self.active.len() < self.team.limits.agents
    }

    fn handle_begin(
        &mut self,
        order: Order,
        base: Option<BaseChecks>,
        survey: Option<SurveyFacts>,
    ) -> Result<(), Inconsistent> {
        if self.has_begun() {
            return Ok(());
        }
        if let Some(BaseChecks { by_role, results }) = base {
            self.info.checks = by_role;
            self.note(Note::BaseChecked { checks: results });
        }
        self.survey = survey.map(Into::into);
        self.open_first_task(order)
    }

    fn swap_component(&mut self, role: String, digest: Digest) -> Result<(), Inconsistent> {
        let Some(current) = self.info.digests.get_mut(&role) else {
            return Err(Inconsistent::NoRole(role));
        };
        self.earlier_components.entry(role.clone()).or_default().push(std::mem::replace(current, digest));
        self.note(Note::Swapped { role, digest });
        Ok(())
    }

    /// Starts or resumes everything that can go on after an event, and ends the run if nothing is left to do.
    fn advance(&mut self) {
        loop {
            self.send_next_to_gate();
            self.recheck_dependants();
            self.wake_waiting_agents();
            self.start_retries();
            self.open_bidding();
            // These steps can make work for each other. For example, a task for which no role may bid fails at once,
            // and then its creditor has to be woken.
            let needs_slot = !self.to_wake.is_empty() || !self.retry_queue.is_empty();
            if !self.to_recheck.is_empty() || self.landings.has_next() || (needs_slot && self.has_free_slot()) {
                continue;
            }
            // Asking about a deadlock may open a task to rule on it, which needs another pass.
            let has_asked = self.ask_about_idle_deadlock();
            if !has_asked {
                break;
            }
        }
        self.end_run_if_done();
    }

    fn note(&mut self, note: Note) {
        self.effects.push(Effect::Note(note));
    }

    /// Looks up an id that the ledger made itself. An id from a role must go through [`Self::find_task`].
    fn task(&self, id: TaskId) -> &Task {
        &self.tasks[id.index()]
    }

    fn task_mut(&mut self, id: TaskId) -> &mut Task {
        &mut self.tasks[id.index()]
    }

    /// The lookup can't fail, because a task is only ever opened for one of the team's jobs.
    fn job_of(&self, task: &Task) -> &Job {
        &self.team.jobs[&task.terms.job]
    }

    /// The role that holds a task, or held it last.
    fn role_of(&self, id: TaskId) -> Option<&Role> {
        self.task(id).role().and_then(|role| self.team.roles.get(role))
    }

    /// Finds the task that a role has named, such as `t3`.
    fn find_task(&self, name: &str) -> Result<TaskId, Refusal> {
        match name.parse::<TaskId>() {
            Ok(id) if id.index() < self.tasks.len() => Ok(id),
            _ => Err(Refusal::NoSuchTask { name: name.to_owned() }),
        }
    }

    /// Finds a task that `caller` ordered, directly or through its subtasks.
    ///
    /// A task that rules on a dispute doesn't count, so that a party can't cancel or revise its own judge. Nor does
    /// a review that the host ordered.
    fn find_descendant(&self, caller: TaskId, name: &str) -> Result<TaskId, Refusal> {
        let id = self.find_task(name)?;
        let is_below_caller = self.lineage(id).skip(1).any(|task| task.id == caller);
        if !is_below_caller || self.task(id).is_judge() || self.task(id).is_kept_by_host {
            return Err(Refusal::NotOwnTask { task: id, caller });
        }
        Ok(id)
    }

    /// The task, then its creditor, and so on up the tree.
    fn lineage(&self, id: TaskId) -> impl Iterator<Item = &Task> {
        std::iter::successors(Some(self.task(id)), |task| task.creditor.map(|id| self.task(id)))
    }

    /// The task, then the task that it revises, and so on back to the original.
    fn revision_history<'a>(&'a self, task: &'a Task) -> impl Iterator<Item = &'a Task> {
        std::iter::successors(Some(task), |task| task.terms.revises.as_ref().map(|revises| self.task(revises.task)))
    }

    /// The newest revision of a task, or the task itself if it has none.
    fn latest_revision(&self, mut id: TaskId) -> TaskId {
        while let Some(newer) = self.task(id).revised_as {
            id = newer;
        }
        id
    }
}
