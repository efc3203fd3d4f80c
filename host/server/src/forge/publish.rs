//! Pushes a run's branch, and opens or updates its pull request. This is safe to repeat.

use anyhow::Result;
use remit_core::types::{Hint, RunId};
use remit_report::Place;
use remit_report::markdown::Proposal;
use remit_services::forge::{CommitState, CommitStatus};
use remit_services::remote::BranchMoved;
use remit_store::blocking;
use remit_store::journal::Reader;
use remit_store::workspace::{Authorship, Workspace};

use crate::backend::{Backend, Journal};
use crate::origin::Destination;
use crate::repo::Repo;
use crate::ticket::{PullLink, Target, Ticket};

#[derive(Debug, thiserror::Error)]
enum CannotPublish {
    #[error("its pull request has been closed or merged")]
    Closed,
    #[error("the run has been removed by `remit prune`")]
    Removed,
}

/// Whether an error of [`publish`] will stay until a person does something.
pub fn is_lasting(error: &anyhow::Error) -> bool {
    error.is::<CannotPublish>() || error.is::<BranchMoved>()
}

/// Notes in `ticket` how far it came.
pub async fn publish(backend: &Backend, repo: &Repo, ticket: &mut Ticket, journal: Option<&Journal>) -> Result<()> {
    let outcome = journal.and_then(|journal| journal.history.outcome.as_ref());
    let Some((Journal { header, history, .. }, published)) =
        journal.zip(outcome.and_then(|end| end.published.as_ref()))
    else {
        return Err(CannotPublish::Removed).or_problem("the work can't be published", "submit the ticket again");
    };
    let Some(origin) = &repo.origin else { return Ok(()) };
    let mut is_open = true;
    if let Some((forge, pull)) = origin.forge.as_ref().zip(ticket.pull.as_ref()) {
        is_open = forge.api.pull(pull.number).await?.is_open;
    }
    let target = ticket.target.get_or_insert_with(|| Target::new(&published.branch));
    if target.pushed != Some(published.commit) {
        if !is_open {
            return Err(CannotPublish::Closed)
                .or_problem("nothing was pushed", "a follow-up opens a new pull request with the work");
        }
        if backend.fleet.is_some() {
            bring_into_clone(backend, repo, &header.info.run).await?;
        }
        let may_move_from = [target.pushed, target.others].into_iter().flatten().collect();
        origin.push(header, published, Destination { branch: &target.branch, may_move_from }).await?;
        target.pushed = Some(published.commit);
    }

    let base = header.forge.as_ref().and_then(|plan| plan.pull_into.as_ref());
    let Some((forge, base)) = origin.forge.as_ref().zip(base).filter(|_| ticket.wants_pull && is_open) else {
        return Ok(());
    };
    let proposal = Proposal {
        header,
        history,
        published,
        place: Place::Server(&repo.server_url),
        others: target.others,
        env: backend.host.env(),
    };
    let pull = forge.propose(&proposal, &target.branch, base).await?;
    ticket.pull = Some(PullLink { number: pull.number, url: pull.url });
    // Otherwise the webhook for this push starts a review of the whole pull request.
    if ticket.has_pushed_only_own_work() {
        let description = "Made and checked by Remit".to_owned();
        let status = CommitStatus { state: CommitState::Success, description, url: repo.page_of(&ticket.run) };
        forge.api.set_status(published.commit, &status).await?;
    }
    Ok(())
}

/// Gives this machine's clone what a run published on another: its branch, its commits and its statement. The same goes for
/// the runs that it follows, as far back as the first that was pushed.
pub async fn bring_into_clone(backend: &Backend, repo: &Repo, run: &RunId) -> Result<()> {
    let mut series = vec![run.clone()];
    while let Some(earlier) =
        series.last().map(|run| backend.database.work(run)).transpose()?.and_then(|work| work.from)
    {
        let ticket = backend.database.ticket(&earlier)?;
        if ticket
            .is_none_or(|ticket| ticket.commit.is_some() && ticket.target.and_then(|to| to.pushed) == ticket.commit)
        {
            break;
        }
        series.push(earlier);
    }
    for run in series.iter().rev() {
        let Some(stored) = backend.stored(run)? else { continue };
        let (header, outcome) =
            blocking(|| Reader::open(&stored).and_then(|read| Ok((read.header()?, read.outcome()))))?;
        let Some(published) = outcome.and_then(|outcome| outcome.published) else { continue };
        if !repo.has_commit(header.info.base) {
            repo.fetch(None).await?;
        }
        blocking(|| {
            let workspace = Workspace::open_run(&stored)?;
            if let Some(statement) = published.statement {
                let note = String::from_utf8(workspace.blob_of_any_size(statement)?)?;
                workspace.publish_note(
                    &repo.root,
                    published.commit,
                    note.trim_end(),
                    &Authorship::in_run(&header, 0),
                )?;
            }
            workspace.mirror_branch(&repo.root, &published.branch, published.commit)
        })?;
    }
    Ok(())
}
