//! A commitment, and the states that it goes through.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use serde_json::Value;

use super::waits::Wait;
use super::{Assignment, Budget, Change, Envelope, Review, Status};
use crate::contract::{CommandRun, GateRefusal, TaskPhase};
use crate::team::Schema;
use crate::types::{AgentId, Digest, Globs, Item, Millis, Reason, TaskId};

/// What was ordered, checked.
#[derive(Clone, Debug, Default)]
pub struct Terms {
    pub job: String,
    pub goal: String,
    pub input: Value,
    pub items: Vec<Item>,
    /// A path may be changed only if it is in every one: the task's own, and its creditors'.
    pub scopes: Vec<Globs>,
    pub constraints: Vec<String>,
    pub budget: Budget,
    pub after: Vec<TaskId>,
    /// Tasks that this one builds on while they run.
    pub needs: Vec<TaskId>,
    pub subject: Option<TaskId>,
    pub reproduction: bool,
    pub appeal: Option<String>,
    pub revises: Option<(TaskId, String)>,
    /// In place of the job's, for a ruling.
    pub returns: Option<Schema>,
}

#[derive(Debug)]
pub enum TaskState {
    /// On the tasks that it comes after, or on an appeal.
    Blocked,
    Queued,
    Bidding {
        awaited: BTreeSet<String>,
    },
    Working(Box<Work>),
    Confirming {
        agent: AgentId,
        claim: Reason,
    },
    Ended(Ending),
}

#[derive(Debug)]
pub struct Work {
    pub assignment: Arc<Assignment>,
    pub deadline: Millis,
    /// Why the deadline stands still, and since when.
    pub pauses: BTreeSet<usize>,
    pub paused_at: Millis,
    pub wait: Option<Wait>,
    pub reserved: u64,
    pub sent: usize,
    /// The verdict given so far. An approval counts only once the task is achieved.
    pub review: Option<Review>,
    /// Subtasks that have ended and not been heard of.
    pub reports: VecDeque<TaskId>,
}

#[derive(Clone, Debug)]
pub struct Ending {
    pub status: Status,
    pub reason: Reason,
}

#[derive(Debug)]
pub struct Attempt {
    pub role: String,
    pub digest: Digest,
    pub started: Millis,
    pub millis: Millis,
    pub failure: Option<Reason>,
}

#[derive(Debug)]
pub struct Task {
    pub id: TaskId,
    pub creditor: Option<TaskId>,
    pub depth: usize,
    pub terms: Terms,
    pub state: TaskState,
    /// The dispute that this task is to rule on.
    pub dispute: Option<usize>,
    /// Bidders by expected cost, the best first.
    pub bids: Vec<(f64, String)>,
    pub declined: Vec<(String, Reason)>,
    pub attempts: Vec<Attempt>,
    pub step: Option<String>,
    /// Tokens used, and set aside, by it and its subtasks.
    pub spent: u64,
    pub held: u64,
    pub open_children: BTreeSet<TaskId>,
    pub dependants: Vec<TaskId>,
    pub claims: BTreeSet<Item>,
    pub inbox: VecDeque<Arc<Envelope>>,
    /// Whether `wait` should still wake for the mail in the inbox.
    pub mail_is_news: bool,
    pub output: Value,
    pub ran: Vec<CommandRun>,
    /// Its last draft; a delivery only if the task is achieved.
    pub change: Option<Change>,
    /// The tasks that judge this one, and the verdicts on it.
    pub reviewers: Vec<TaskId>,
    pub reviews: Vec<Review>,
    /// The verdict that this task gave.
    pub gave: Option<Review>,
    pub refused: Option<GateRefusal>,
    pub revised_as: Option<TaskId>,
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
            attempts: Vec::new(),
            step: None,
            spent: 0,
            held: 0,
            open_children: BTreeSet::new(),
            dependants: Vec::new(),
            claims: BTreeSet::new(),
            inbox: VecDeque::new(),
            mail_is_news: false,
            output: Value::Null,
            ran: Vec::new(),
            change: None,
            reviewers: Vec::new(),
            reviews: Vec::new(),
            gave: None,
            refused: None,
            revised_as: None,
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

    pub fn role(&self) -> Option<&String> {
        self.attempts.last().map(|attempt| &attempt.role)
    }

    pub fn ending(&self) -> Option<&Ending> {
        if let TaskState::Ended(ending) = &self.state { Some(ending) } else { None }
    }

    pub fn is_open(&self) -> bool {
        self.ending().is_none()
    }

    pub fn is_achieved(&self) -> bool {
        self.ending().is_some_and(|ending| ending.status == Status::Achieved)
    }

    pub fn delivered_change(&self) -> Option<&Change> {
        self.change.as_ref().filter(|_| self.is_achieved())
    }

    pub fn phase(&self) -> TaskPhase {
        match &self.state {
            TaskState::Blocked => TaskPhase::Blocked,
            TaskState::Queued => TaskPhase::Queued,
            TaskState::Bidding { .. } => TaskPhase::Bidding,
            TaskState::Working(work) if work.wait.is_some() => TaskPhase::Waiting,
            TaskState::Working(_) => TaskPhase::Working,
            TaskState::Confirming { .. } => TaskPhase::Confirming,
            TaskState::Ended(ending) => TaskPhase::Ended(ending.status),
        }
    }
}
