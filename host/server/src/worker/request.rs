//! Turns a ticket into the request for its run.

use anyhow::{Context, Result};
use remit_core::journal::ForgePlan;
use remit_core::types::{ObjectId, problem, text};
use remit_runtime::scheduler::RunOptions;
use remit_runtime::setup::RunRequest;
use remit_services::forge::Thread;

use crate::app::App;
use crate::repo::Repo;
use crate::ticket::Ticket;

pub async fn request_for(app: &App, repo: &Repo, ticket: &Ticket, options: RunOptions) -> Result<RunRequest> {
    let work = app.database.work(&ticket.run)?;
    repo.fetch(ticket.reviews.as_ref().map(|pull| pull.number)).await?;
    let base = repo.base()?;
    if let Some(name) = work.branch.as_ref().filter(|name| repo.remote_branch(name).is_some()) {
        return Err(problem(
            format!("the remote has a branch `{}` already", text::one_line(name, 200)),
            "choose another name",
        ));
    }
    let plan = ForgePlan {
        issue: ticket.issue.as_ref().map(|issue| issue.url.clone()),
        pull_into: ticket.wants_pull.then(|| base.branch.clone()),
    };
    let start = match (&ticket.reviews, &work.from) {
        (Some(pull), _) => Some(Repo::remote_ref(&pull.base)),
        (None, Some(_)) => commit_that_a_person_added(app, repo, ticket)?.map(|commit| commit.to_string()),
        (None, None) => Some(base.commit.to_string()),
    };
    Ok(RunRequest {
        id: Some(ticket.run.clone()),
        goal: work.goal,
        team: repo.team(&app.host, &base)?,
        base: start,
        from: work.from.map(|run| run.to_string()),
        review: ticket.reviews.as_ref().map(|pull| pull.head.to_string()),
        must_pass: work.must_pass,
        token_of: (!work.allow.is_empty()).then(|| ticket.by.clone()),
        allow: work.allow,
        branch: work.branch,
        items: work.items,
        budget: work.budget.within(app.settings.budget),
        forge: repo.origin.is_some().then_some(plan),
        options,
        ..RunRequest::default()
    })
}

/// The head of a follow-up's pull request, if that is no longer Remit's last commit. The follow-up must build on it.
fn commit_that_a_person_added(app: &App, repo: &Repo, ticket: &Ticket) -> Result<Option<ObjectId>> {
    let Some(pull) = &ticket.pull else { return Ok(None) };
    let earlier = app.database.in_thread(repo.name(), Thread::Pull(pull.number))?;
    let from = app.database.work(&ticket.run)?.from;
    let up_to_followed = earlier.iter().rev().skip_while(|other| Some(&other.run) != from.as_ref());
    let own = up_to_followed.filter_map(|other| other.commit).next();
    let moved_to = repo.remote_branch(&pull.branch).filter(|tip| Some(*tip) != own);
    app.update(&ticket.run, |ticket| ticket.pull.as_mut().map(|pull| pull.moved_to = moved_to))?
        .context("the ticket has lost its pull request")?;
    Ok(moved_to)
}
