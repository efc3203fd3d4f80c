//! A task, and the states that it goes through.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use serde_json::Value;

use super::disputes::DisputeId;
use super::waits::Wait;
use super::{Assignment, Budget, Change, Envelope, Review, Ruling, Status};
use crate::contract::{CommandRun, GateRefusal, TaskPhase};
use crate::team::Schema;
use crate::types::{AgentId, Digest, Globs, Item, Millis, Money, MoneyAccount, Reason, TaskId};

/// What a task was ordered to do: an [`Order`](super::Order) that has been checked and parsed.
#[derive(Clone, Debug, Default)]
pub struct Terms {
    pub job: String,
    pub goal: String,
    pub input: Value,
    pub items: Vec<Item>,
    /// The path limits of the task's creditors, then its own. The task may change a path only if all of them allow it.
    pub scopes: Vec<Globs>,
    pub constraints: Vec<String>,
    pub budget: Budget,
    /// The tasks that must succeed, and land their changes, before this one starts.
    pub after: Vec<TaskId>,
    /// The tasks that this one depends on but doesn't wait for. If one of them fails, this task is irrelevant.
    pub needs: Vec<TaskId>,
    /// The task that this one is to review.
    pub subject: Option<TaskId>,
    /// Whether the task's change must add a failing test.
    pub reproduction: bool,
    /// The creditor's argument for lifting the subject's rejection. It is cleared once a person has lifted it.
    pub appeal: Option<String>,
    /// The fields that the order names for the survey.
    pub fields: Vec<Item>,
    pub revises: Option<Revises>,
    /// The output schema, if it is not the job's. Only a task that rules on a dispute has one.
    pub returns: Option<Schema>,
    /// For a required review, the one role that may take it.
    pub only_role: Option<String>,
}

/// The finished task that a revision redoes.
#[derive(Clone, Debug)]
pub struct Revises {
    pub task: TaskId,
    /// What the creditor said was wrong with it.
    pub note: String,
}

#[derive(Debug)]
pub enum TaskState {
    /// Waiting for the tasks in [`Terms::after`], or for a ruling on its appeal.
    Blocked,
    /// A required review that gave no verdict, and is waiting to be tried again.
    Stalled,
    /// Waiting for a slot.
    Queued,
    /// Waiting for the `awaited` roles to bid or decline.
    Bidding {
        awaited: BTreeSet<String>,
    },
    /// An agent is making an attempt.
    Working(Box<Work>),
    /// The agent claimed that the goal was already met, and the host is running the checks to confirm it.
    Confirming {
        agent: AgentId,
        claim: Reason,
    },
    Ended(Ending),
}

/// The state of the attempt that is under way. It is dropped when the attempt ends.
#[derive(Debug)]
pub struct Work {
    pub assignment: Arc<Assignment>,
    pub deadline: Millis,
    /// The disputes that are waiting for a person. The attempt's clock is paused while there are any.
    pub paused_by: BTreeSet<DisputeId>,
    /// When the current pause began. It has no meaning while the clock is running.
    pub paused_at: Millis,
    /// The call in which the agent is blocked.
    pub wait: Option<Wait>,
    /// The tokens that are reserved for the agent's current model call.
    pub reservation: u64,
    /// The most that those tokens can cost.
    pub reserved_money: Money,
    /// The count for `limits.envelopes`. A broadcast counts once for each recipient.
    pub envelopes_sent: usize,
    /// The verdict that the agent has given. An approval counts only once this task is achieved.
    pub review: Option<Box<Review>>,
    /// The subtasks that have ended, and whose reports the agent has yet to collect.
    pub unread_reports: VecDeque<TaskId>,
}

impl Work {
    pub fn new(assignment: Arc<Assignment>, deadline: Millis) -> Self {
        Self {
            assignment,
            deadline,
            paused_by: BTreeSet::new(),
            paused_at: 0,
            wait: None,
            reservation: 0,
            reserved_money: Money::default(),
            envelopes_sent: 0,
            review: None,
            unread_reports: VecDeque::new(),
        }
    }

    pub fn is_paused(&self) -> bool {
        !self.paused_by.is_empty()
    }
}

/// An agent whose question led to a new review, and which gets its ruling when that review ends.
#[derive(Debug)]
pub struct WaitingAsker {
    pub agent: AgentId,
    pub ruling: Ruling,
}

/// How a task ended.
#[derive(Clone, Debug)]
pub struct Ending {
    pub status: Status,
    pub reason: Reason,
}

#[derive(Debug)]
pub struct Bid {
    pub role: String,
    pub expected_cost: f64,
}

/// One role's try at a task.
#[derive(Debug)]
pub struct Attempt {
    pub role: String,
    /// The digest of the component that the agent ran.
    pub digest: Digest,
    /// When it started. Each pause moves this forward, so that time spent waiting for a person is not counted.
    pub started: Millis,
    /// How long it took. This is zero until it ends.
    pub duration: Millis,
    pub failure: Option<Reason>,
}

#[derive(Debug)]
pub struct Task {
    pub id: TaskId,
    pub creditor: Option<TaskId>,
    /// Its level in the tree of tasks. A task with no creditor is at depth 1.
    pub depth: usize,
    pub terms: Terms,
    pub state: TaskState,
    /// The dispute that this task is to rule on.
    pub dispute: Option<DisputeId>,
    /// The bids, with the lowest expected cost first.
    pub bids: Vec<Bid>,
    /// The roles that declined or were not allowed to bid, and why.
    pub declined: Vec<(String, Reason)>,
    pub attempts: Vec<Attempt>,
    /// How many of those were made before the task last invited bids. Only a required review does that twice.
    pub earlier_attempts: usize,
    /// For a required review, the time that the tasks above it had when it began. They get that back if a person retries it.
    pub time_to_restore: Option<Millis>,
    /// The latest progress note of the latest attempt.
    pub step: Option<String>,
    /// The tokens that this task and its subtasks have used.
    pub spent_tokens: u64,
    /// The tokens that this task and its subtasks have reserved for model calls in progress.
    pub reserved_tokens: u64,
    /// The money that this task and its subtasks have spent or reserved.
    pub money: MoneyAccount,
    pub open_children: BTreeSet<TaskId>,
    /// The tasks that name this one in their `after` or `needs`.
    pub dependants: Vec<TaskId>,
    /// The items that it has claimed, as opposed to those in its order.
    pub claims: BTreeSet<Item>,
    pub inbox: VecDeque<Arc<Envelope>>,
    /// Whether `delegate.wait` should tell the agent about the mail in its inbox. Telling it clears this, so that an
    /// agent that ignores its mail can still wait.
    pub should_announce_mail: bool,
    /// The accepted output. It is null unless the task is achieved.
    pub output: Value,
    /// The commands that the agent ran on its final draft.
    pub commands_run: Vec<CommandRun>,
    /// The change made from its last draft, even if the task failed. See [`Task::delivered_change`].
    pub change: Option<Change>,
    /// The tasks that have this one as their subject.
    pub reviewers: Vec<TaskId>,
    /// The verdicts on this task.
    pub reviews: Vec<Review>,
    /// The verdict that this task gave on its own subject.
    pub given_review: Option<Box<Review>>,
    /// The latest reason why its change was not allowed to land.
    pub gate_refusal: Option<Box<GateRefusal>>,
    /// The revision that replaces this task.
    pub revised_as: Option<TaskId>,
    /// Whether it is a review that the host requires, and that its creditor therefore can't cancel.
    pub is_kept_by_host: bool,
    /// Whether it is a review that the host ordered because its creditor asked for the subject to land.
    pub holds_up_landing: bool,
    /// Whether work that overlaps its subject has landed since this review began.
    pub is_outdated: bool,
    pub waiting_asker: Option<Box<WaitingAsker>>,
    /// How many of the run's instructions its latest agent has been given.
    pub instructions_seen: usize,
}

impl Task {
    pub fn new(id: TaskId, creditor: Option<&Task>, terms: Terms) -> Self {
        Self {
            id,
            creditor: creditor.map(|task| task.id),
            depth: creditor.map_or(1, |task| task.depth + 1),
            terms,
            state: TaskState::Blocked,
            dispute: None,
            bids: Vec::new(),
            declined: Vec::new(),
            // Most tasks have one, and an empty list would grow to hold four.
            attempts: Vec::with_capacity(1),
            earlier_attempts: 0,
            time_to_restore: None,
            step: None,
            spent_tokens: 0,
            reserved_tokens: 0,
            money: MoneyAccount::default(),
            open_children: BTreeSet::new(),
            dependants: Vec::new(),
            claims: BTreeSet::new(),
            inbox: VecDeque::new(),
            should_announce_mail: false,
            output: Value::Null,
            commands_run: Vec::new(),
            change: None,
            reviewers: Vec::new(),
            reviews: Vec::new(),
            given_review: None,
            gate_refusal: None,
            revised_as: None,
            is_kept_by_host: false,
            holds_up_landing: false,
            is_outdated: false,
            waiting_asker: None,
            instructions_seen: 0,
        }
    }

    pub fn work(&self) -> Option<&Work> {
        if let TaskState::Working(work) = &self.state { Some(work) } else { None }
    }

    pub fn work_mut(&mut self) -> Option<&mut Work> {
        if let TaskState::Working(work) = &mut self.state { Some(work) } else { None }
    }

    pub fn agent(&self) -> Option<AgentId> {
        self.work().map(|work| work.assignment.agent)
    }

    /// The call in which the task's agent is blocked.
    pub fn current_wait(&self) -> Option<&Wait> {
        self.work()?.wait.as_ref()
    }

    /// The name of the role that holds the task, or held it last.
    pub fn role(&self) -> Option<&String> {
        self.attempts.last().map(|attempt| &attempt.role)
    }

    pub fn ending(&self) -> Option<&Ending> {
        if let TaskState::Ended(ending) = &self.state { Some(ending) } else { None }
    }

    pub fn is_open(&self) -> bool {
        self.ending().is_none()
    }

    /// Whether the host opened this task to rule on a dispute.
    pub fn is_judge(&self) -> bool {
        self.dispute.is_some()
    }

    pub fn is_achieved(&self) -> bool {
        self.ending().is_some_and(|ending| ending.status == Status::Achieved)
    }

    /// The task's change, if the task was achieved. Only such a change can be reviewed or land.
    pub fn delivered_change(&self) -> Option<&Change> {
        self.change.as_ref().filter(|_| self.is_achieved())
    }

    /// The task's state, as the plan shows it.
    pub fn phase(&self) -> TaskPhase {
        match &self.state {
            TaskState::Blocked | TaskState::Stalled => TaskPhase::Blocked,
            TaskState::Queued => TaskPhase::Queued,
            TaskState::Bidding { .. } => TaskPhase::Bidding,
            TaskState::Working(work) if work.wait.is_some() => TaskPhase::Waiting,
            TaskState::Working(_) => TaskPhase::Working,
            TaskState::Confirming { .. } => TaskPhase::Confirming,
            TaskState::Ended(ending) => TaskPhase::Ended(ending.status),
        }
    }
}
