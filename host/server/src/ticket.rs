//! What the server keeps about each run, besides its journal. The JSON of these types is part of the database's format.

use remit_core::consent::Matter;
use remit_core::history::History;
use remit_core::journal::Header;
use remit_core::ledger::{Budget, Question, Status};
use remit_core::people::PERSON_PREFIX;
use remit_core::summary::RunStatus;
use remit_core::types::{ObjectId, Problem, RunId, text};
use remit_services::forge::{Pull, Thread};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub const STATUSES: [RunStatus; 10] = [
    RunStatus::Queued,
    RunStatus::Running,
    RunStatus::Waiting,
    RunStatus::Ended(Status::Achieved),
    RunStatus::Ended(Status::AlreadyDone),
    RunStatus::Ended(Status::Failed),
    RunStatus::Ended(Status::Impossible),
    RunStatus::Ended(Status::Irrelevant),
    RunStatus::Ended(Status::Cancelled),
    RunStatus::Refused,
];

/// What is said of a run that `remit prune` has removed.
pub const REMOVED: &str = "the run was removed by `remit prune`";

/// A run that was asked for. It has its id from the start, and gets a journal when a worker takes it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ticket {
    pub run: RunId,
    pub repo: String,
    /// The goal's first line.
    pub title: String,
    /// The name on the token, or the account on the forge.
    pub by: String,
    /// In milliseconds since 1970.
    pub submitted: i64,
    pub status: RunStatus,
    /// Why it was refused or is paused, or why it ended with no journal.
    pub fault: Option<Fault>,
    pub questions: Vec<WaitingQuestion>,
    pub tokens: u64,
    pub cost: Option<f64>,
    pub branch: Option<String>,
    pub commit: Option<ObjectId>,
    /// The last record of the journal that a worker saw, which is 0 until the run has begun. A later event means that a
    /// person has done something.
    pub seen: u64,
    /// Rises each time that a worker takes it. Only the worker with the latest turn may change it.
    #[serde(default)]
    pub turn: i64,
    /// How often it has been taken over since a worker last recorded how it stopped.
    #[serde(default)]
    pub takeovers: u32,
    /// The turns since then whose workers have not been heard from again. The last may still be under way.
    #[serde(default)]
    pub silent_turns: Vec<i64>,
    /// The issue that it came from.
    pub issue: Option<IssueLink>,
    /// The branch of the remote that it is to go on, or has gone on.
    pub target: Option<Target>,
    /// Whether it is to have a pull request.
    pub wants_pull: bool,
    /// The pull request that it opened, or is to add to.
    pub pull: Option<PullLink>,
    /// The pull request that it reviews.
    pub reviews: Option<Pull>,
    pub delivery: Delivery,
}

/// The rest of what was asked for. It can be large, so a list doesn't read it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Work {
    /// `None` for a review, and for a follow-up with the earlier run's goal.
    pub goal: Option<String>,
    pub from: Option<RunId>,
    pub branch: Option<String>,
    pub must_pass: Vec<String>,
    pub items: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<String>,
    pub allow: Vec<Matter>,
    pub budget: Budget,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct IssueLink {
    pub number: u64,
    pub url: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PullLink {
    pub number: u64,
    pub url: String,
}

/// A branch of the remote. In the server's own clone, a run's branch may have another name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Target {
    pub branch: String,
    /// The last commit that Remit pushed to it.
    pub pushed: Option<ObjectId>,
    /// The last commit that someone else added to it, and that Remit has built on.
    pub others: Option<ObjectId>,
}

impl Target {
    pub fn new(branch: &str) -> Self {
        Self { branch: branch.to_owned(), pushed: None, others: None }
    }
}

/// How far the remote and the forge have been told of the run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Delivery {
    /// When to tell them next, in milliseconds since 1970.
    pub due: Option<i64>,
    pub failures: u32,
    pub fault: Option<Fault>,
}

/// What went wrong, and what to do about it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Error")]
pub struct Fault {
    pub message: String,
    /// What led to it, from the outermost cause to the innermost.
    pub causes: Vec<String>,
    pub hint: Option<String>,
}

impl From<&anyhow::Error> for Fault {
    fn from(error: &anyhow::Error) -> Self {
        Self {
            message: error.to_string(),
            causes: text::strings(error.chain().skip(1)),
            hint: error.downcast_ref::<Problem>().map(|problem| problem.hint.clone()),
        }
    }
}

impl Fault {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), causes: Vec::new(), hint: None }
    }

    /// The message and its causes, on one line.
    pub fn sentence(&self) -> String {
        [std::slice::from_ref(&self.message), &self.causes].concat().join(": ")
    }

    pub fn into_error(self) -> anyhow::Error {
        let Self { message, causes, hint } = self;
        let mut causes = causes.into_iter().rev();
        let inner = causes.next().map(|last| causes.fold(anyhow::Error::msg(last), anyhow::Error::context));
        match (inner, hint) {
            (Some(inner), Some(hint)) => inner.context(Problem { message, hint }),
            (Some(inner), None) => inner.context(message),
            (None, Some(hint)) => Problem { message, hint }.into(),
            (None, None) => anyhow::Error::msg(message),
        }
    }
}

/// An open question, and who may answer it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WaitingQuestion {
    pub id: String,
    /// `None` if anyone may.
    pub people: Option<Vec<String>>,
}

impl WaitingQuestion {
    pub fn new(header: &Header, question: &Question) -> Self {
        let people = match &question.person {
            Some(person) => Some(vec![person.trim_start_matches(PERSON_PREFIX).to_owned()]),
            None => header.restore_team().ok().and_then(|team| Some(team.people?.names())),
        };
        Self { id: question.id.clone(), people }
    }

    pub fn is_for(&self, name: &str) -> bool {
        self.people.as_ref().is_none_or(|people| people.iter().any(|person| person == name))
    }
}

impl Ticket {
    pub fn new(repo: &str, goal: &str, by: &str) -> Self {
        let now = jiff::Timestamp::now();
        Self {
            run: RunId::new(now, fastrand::u32(..)),
            repo: repo.to_owned(),
            title: remit_report::title_of(goal.trim(), 200),
            by: by.to_owned(),
            submitted: now.as_millisecond(),
            status: RunStatus::Queued,
            fault: None,
            questions: Vec::new(),
            tokens: 0,
            cost: None,
            branch: None,
            commit: None,
            seen: 0,
            turn: 0,
            takeovers: 0,
            silent_turns: Vec::new(),
            issue: None,
            target: None,
            wants_pull: false,
            pull: None,
            reviews: None,
            delivery: Delivery::default(),
        }
    }

    pub fn begin_turn(&mut self, turn: i64) {
        (self.status, self.fault, self.turn) = (RunStatus::Running, None, turn);
    }

    /// Has this ticket add to the branch and the pull request of an earlier one.
    pub fn follow(&mut self, earlier: &Self) {
        self.wants_pull |= earlier.wants_pull;
        self.issue = self.issue.take().or_else(|| earlier.issue.clone());
        self.pull = earlier.pull.clone();
        self.target = earlier.target.clone().filter(|target| target.pushed.is_some());
    }

    /// Whether a fault of the machine, and not a question, has stopped it.
    pub fn is_paused(&self) -> bool {
        self.status == RunStatus::Waiting && self.fault.is_some()
    }

    /// Whether it has ended, and the remote or the forge couldn't be told.
    pub fn is_undelivered(&self) -> bool {
        self.status.is_final() && self.delivery.fault.is_some()
    }

    pub fn is_unfinished_review(&self) -> bool {
        self.reviews.is_some() && !self.status.is_final()
    }

    /// Whether an account on a forge started it. No token's name has a colon.
    pub fn is_by_webhook(&self) -> bool {
        self.by.contains(':')
    }

    /// Whether its commit is on the remote, with no commit of anyone else's under it since the base.
    pub fn has_pushed_only_own_work(&self) -> bool {
        self.commit.is_some() && self.target.as_ref().is_some_and(|to| to.pushed == self.commit && to.others.is_none())
    }

    /// Whether it may be in someone's inbox.
    pub fn needs_a_person(&self) -> bool {
        !self.questions.is_empty() || self.is_paused() || self.delivery.fault.is_some()
    }

    /// The address of the pull request that it opened, adds to or reviews.
    pub fn pull_url(&self) -> Option<&str> {
        self.reviews.as_ref().map(|pull| &*pull.url).or(self.pull.as_ref().map(|pull| &*pull.url))
    }

    /// Where on the forge its news is posted.
    pub fn thread(&self) -> Option<Thread> {
        let pull = self.reviews.as_ref().map(|pull| pull.number).or(self.pull.as_ref().map(|pull| pull.number));
        pull.map(Thread::Pull).or(self.issue.as_ref().map(|issue| Thread::Issue(issue.number)))
    }

    /// Copies what a list shows from the run's history.
    pub fn catch_up(&mut self, header: &Header, history: &History) {
        let usage = history.usage();
        (self.tokens, self.cost) = (usage.tokens(), usage.cost);
        let open = history.questions().filter(|_| history.outcome.is_none());
        self.questions = open.map(|question| WaitingQuestion::new(header, question)).collect();
        let published = history.outcome.as_ref().and_then(|outcome| outcome.published.as_ref());
        if let Some(published) = published.filter(|_| header.reviewed.is_none()) {
            let branch = self.target.as_ref().map_or(&published.branch, |target| &target.branch);
            (self.branch, self.commit) = (Some(branch.clone()), Some(published.commit));
        }
    }
}
