//! Checks a new ticket, and puts it in the queue.

use remit_core::consent::Matter;
use remit_core::ledger::Budget;
use remit_core::types::{Digest, RunId, json, text};
use remit_runtime::setup::MAX_GOAL_BYTES;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::app::Shared;
use crate::backend::Phase;
use crate::database::{Added, IdempotencyKey};
use crate::http::{HttpError, StatusCode, require_scope};
use crate::limits;
use crate::origin::goal_of;
use crate::repo::Repo;
use crate::shared_repo::share;
use crate::ticket::{IssueLink, Ticket, Work};
use crate::tokens::{Scope, Token};

/// A ticket. It can't name a team, a policy or a base: those are the operator's to choose.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewRun {
    /// The name of one of the server's repositories.
    pub repo: String,
    /// What is to be done, in up to 256 KiB. It may be left out with `issue` or `from`.
    pub goal: Option<String>,
    /// The address of one of the repository's issues. Its text comes before `goal`.
    pub issue: Option<String>,
    /// An ended run of the same repository, to carry on from.
    pub from: Option<String>,
    /// Whether to open a pull request for the branch.
    #[serde(default)]
    pub pr: bool,
    /// The branch to create. By default it is named after the goal.
    pub branch: Option<String>,
    /// Tests that must go from failing to passing.
    #[serde(default)]
    pub must_pass: Vec<String>,
    /// What a survey must cover.
    #[serde(default)]
    pub items: Vec<String>,
    /// What a survey must find for each item.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<String>,
    /// Consent that is given beforehand. It needs the scope `answer`.
    #[serde(default)]
    pub allow: Vec<Matter>,
    /// It can only lower the team's and the server's.
    #[serde(default)]
    pub budget: Budget,
}

impl Shared {
    /// Takes a ticket from a person. The same request with the same `key` gives the same run.
    pub async fn submit(&self, caller: &Token, new: NewRun, key: Option<&str>) -> Result<RunId, HttpError> {
        let key = key.map(|key| idempotency_key(caller, key, &new)).transpose()?;
        if let Some(earlier) = key.as_ref().map(|key| self.database.added_before(key)).transpose()?.flatten() {
            return self.run_that_was_added(earlier);
        }
        if self.phase() != Phase::Serving {
            let error = HttpError::new(StatusCode::SERVICE_UNAVAILABLE, "the server is stopping", "try again shortly");
            return Err(error.retry_after(5));
        }
        if !new.allow.is_empty() {
            require_scope(caller, Scope::Answer)?;
        }
        let repo = self.repo(&new.repo)?;
        let earlier = new.from.as_deref().map(|from| self.ticket_to_follow(repo, from)).transpose()?;
        if (new.pr || new.issue.is_some()) && repo.forge().is_none() {
            let hint = "leave out the issue and the pull request, or have the server given its URL and a forge's token";
            return Err(HttpError::invalid(format!("`{}` is not served from a forge", repo.name()), hint));
        }
        let mut issue = None;
        if let Some((forge, address)) = repo.forge().zip(new.issue.as_deref()) {
            issue = Some(forge.issue_at(address).await.map_err(HttpError::from_forge)?);
        }
        let goal = match &issue {
            Some(issue) => Some(goal_of(issue, new.goal.as_deref())),
            None => new.goal,
        };
        let title = match (&goal, &earlier) {
            (Some(goal), _) if goal.len() > MAX_GOAL_BYTES => {
                let hint = "shorten it, and name a file in the repository that has the rest";
                return Err(HttpError::new(StatusCode::PAYLOAD_TOO_LARGE, "the goal is over 256 KiB", hint));
            }
            (Some(goal), _) if !goal.trim().is_empty() => goal,
            (None, Some(earlier)) => &earlier.title,
            _ => return Err(HttpError::invalid("the goal is empty", "say what is to be done")),
        };

        let mut ticket = Ticket::new(repo.name(), title, &caller.name);
        ticket.wants_pull = new.pr;
        ticket.issue = issue.map(|issue| IssueLink { number: issue.number, url: issue.url });
        if let Some(earlier) = earlier.as_ref().filter(|_| new.branch.is_none()) {
            ticket.follow(earlier);
        }
        let NewRun { branch, must_pass, items, fields, allow, budget, .. } = new;
        let work =
            Work { goal, from: earlier.map(|earlier| earlier.run), branch, must_pass, items, fields, allow, budget };
        share(self, repo).await?;
        self.run_that_was_added(self.enqueue(&ticket, &work, key.as_ref())?)
    }

    pub fn enqueue(&self, ticket: &Ticket, work: &Work, key: Option<&IdempotencyKey>) -> anyhow::Result<Added> {
        let added = self.database.add(ticket, work, key, self.settings.max_queued)?;
        if let Added::Queued(run) = &added {
            tracing::info!(%run, repo = ticket.repo, by = ticket.by, "a ticket is queued");
            self.raise_revision();
            self.announce(run);
            self.ticket_queued.notify_one();
            // A follow-up takes over work that couldn't be pushed.
            if let Some(earlier) = &work.from {
                self.update(earlier, |earlier| earlier.delivery.fault.take_if(|_| earlier.delivery.due.is_none()))?;
            }
        }
        Ok(added)
    }

    fn run_that_was_added(&self, added: Added) -> Result<RunId, HttpError> {
        match added {
            Added::Queued(run) => Ok(run),
            Added::KeyHadAnotherRequest => Err(HttpError::new(
                StatusCode::CONFLICT,
                "that idempotency key was used for another ticket",
                "give each ticket a key of its own",
            )),
            Added::QueueIsFull => {
                let message = format!("the queue is full, with {} tickets", self.settings.max_queued);
                let hint = "try again later, or have the server started with a higher `--max-queued`";
                Err(HttpError::new(StatusCode::TOO_MANY_REQUESTS, message, hint).retry_after(60))
            }
        }
    }

    fn ticket_to_follow(&self, repo: &Repo, run: &str) -> Result<Ticket, HttpError> {
        let earlier = self.ticket(run)?;
        if earlier.repo != repo.name() {
            return Err(HttpError::invalid(
                format!("{} is a run of `{}`", earlier.run, earlier.repo),
                "name that repository",
            ));
        }
        if !earlier.status.is_final() {
            let message = format!("{} has not ended", earlier.run);
            return Err(HttpError::new(StatusCode::CONFLICT, message, "tell it what you want, or wait for its end"));
        }
        Ok(earlier)
    }
}

/// Each person's keys are their own.
fn idempotency_key(caller: &Token, key: &str, new: &NewRun) -> Result<IdempotencyKey, HttpError> {
    if key.is_empty() || key.len() > limits::KEY_CHARACTERS {
        let message = format!("an idempotency key has 1 to {}", text::count(limits::KEY_CHARACTERS, "character"));
        return Err(HttpError::new(StatusCode::BAD_REQUEST, message, "use a UUID"));
    }
    Ok(IdempotencyKey { key: format!("@{} {key}", caller.name), request: Digest::of(json::value(new).to_string()) })
}
