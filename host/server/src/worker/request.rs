//! Turns a ticket into the request for its run.

use anyhow::Result;
use remit_core::journal::ForgePlan;
use remit_core::types::{ObjectId, problem, text};
use remit_runtime::scheduler::RunOptions;
use remit_runtime::setup::RunRequest;
use remit_store::blocking;
use remit_store::workspace::Checkout;

use super::Turn;
use crate::forge::bring_into_clone;
use crate::repo::{Base, Repo};
use crate::ticket::{Target, Ticket};

impl Turn {
    pub(super) async fn request(&self, repo: &Repo, ticket: &Ticket, options: RunOptions) -> Result<RunRequest> {
        let backend = &self.backend;
        let mut work = backend.database.work(&ticket.run)?;
        repo.fetch(ticket.reviews.as_ref().map(|pull| pull.number)).await?;
        let base = repo.base()?;
        // The server's clone keeps every branch that it has made, so a name is asked only of the remote.
        if let Some(name) = work.branch.take_if(|_| repo.origin.is_some()) {
            check_is_free(repo, &name)?;
            self.update(|ticket| ticket.target = Some(Target::new(&name)))?;
        }
        let start = match &work.from {
            Some(earlier) if backend.stored(earlier)?.is_none() => {
                let message = format!("{earlier} has no work to carry on: it never began, or it has been pruned");
                return Err(problem(message, "submit a new ticket"));
            }
            Some(_) => self.start_of_follow_up(repo, ticket, &base).await?.map(|commit| commit.to_string()),
            // A review's report names its base.
            None if ticket.reviews.is_some() => Some(Repo::remote_ref(&base.branch)),
            None => Some(base.commit.to_string()),
        };
        self.bring_earlier_work(repo).await?;
        let plan = ForgePlan {
            issue: ticket.issue.as_ref().map(|issue| issue.url.clone()),
            pull_into: ticket.wants_pull.then(|| base.branch.clone()),
        };
        let team = repo.team(&backend.host, &base)?;
        let mut sign_key = self.sign_key.clone().filter(|_| ticket.reviews.is_none());
        if sign_key.is_some() && !blocking(|| team.choose(backend.host.env(), |_, _| Ok(())))?.makes_commits() {
            sign_key = None;
        }
        Ok(RunRequest {
            id: Some(ticket.run.clone()),
            goal: work.goal,
            team,
            base: start,
            from: work.from.map(|run| run.to_string()),
            review: ticket.reviews.as_ref().map(|pull| pull.head.to_string()),
            must_pass: work.must_pass,
            token_of: (!work.allow.is_empty()).then(|| ticket.by.clone()),
            allow: work.allow,
            branch: work.branch,
            items: work.items,
            fields: work.fields,
            budget: work.budget.within(repo.settings.budget),
            forge: (!repo.is_folder()).then_some(plan),
            options: RunOptions { sign_key, ..options },
            ..RunRequest::default()
        })
    }

    /// A follow-up builds on the earlier run's branch, which in a fleet another machine may have made.
    pub(super) async fn bring_earlier_work(&self, repo: &Repo) -> Result<()> {
        if self.backend.fleet.is_some()
            && let Some(earlier) = self.backend.database.work(&self.run)?.from
        {
            bring_into_clone(&self.backend, repo, &earlier).await?;
        }
        Ok(())
    }

    /// The commit that a follow-up must build on, unless that is where the earlier run ended.
    async fn start_of_follow_up(&self, repo: &Repo, ticket: &Ticket, base: &Base) -> Result<Option<ObjectId>> {
        if let Some((forge, pull)) = repo.forge().zip(ticket.pull.as_ref())
            && !forge.api.pull(pull.number).await?.is_open
        {
            self.update(|ticket| (ticket.pull, ticket.target) = (None, None))?;
            return Ok(Some(base.commit));
        }
        let Some(target) = ticket.target.clone().filter(|target| target.pushed.is_some()) else { return Ok(None) };
        let others = repo.remote_branch(&target.branch).filter(|tip| Some(*tip) != target.pushed);
        self.update(|ticket| ticket.target = Some(Target { others: others.or(target.others), ..target }))?;
        Ok(others)
    }
}

fn check_is_free(repo: &Repo, name: &str) -> Result<()> {
    Checkout::check_branch_name(name)?;
    match repo.remote_branch(name) {
        Some(_) => Err(problem(
            format!("the remote has a branch `{}` already", text::one_line(name, 200)),
            "choose another name",
        )),
        None => Ok(()),
    }
}
