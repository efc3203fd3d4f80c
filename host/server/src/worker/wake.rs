//! Notices that a person has done something to a run that has stopped.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use remit_core::ledger::Status;
use remit_core::summary::RunStatus;
use remit_core::types::RunId;
use remit_store::blocking;
use remit_store::storage::StorageFault;

use super::Turn;
use super::record::Stop;
use crate::app::App;
use crate::backend::Backend;
use crate::repo::Repo;
use crate::ticket::{Fault, REMOVED};

/// How often waiting runs are looked at, in case the command line has answered one.
const WATCH_INTERVAL: Duration = Duration::from_secs(5);

/// Finds a repository by its name.
type Repos<'a> = dyn Fn(&str) -> Option<Arc<Repo>> + Sync + 'a;

/// Has a stopped run go on, if a person has done something to it since a worker last saw it.
pub async fn wake(backend: &Arc<Backend>, repos: &Repos<'_>, run: &RunId) -> Result<()> {
    let Some(ticket) = backend.database.ticket(run)? else { return Ok(()) };
    if !matches!(ticket.status, RunStatus::Waiting | RunStatus::Queued) {
        return Ok(());
    }
    if backend.stored(run)?.is_none() {
        return note_if_removed(backend, run);
    }
    if !backend.has_news(&ticket).await? {
        return Ok(());
    }
    let mut woken = ticket.clone();
    let has_ended = backend.host.open(run.as_str()).await?.with_history(|header, history| {
        woken.catch_up(header, history);
        history.outcome.is_some()
    })?;
    // A run that was cancelled needn't wait for a worker.
    if has_ended {
        let repo = repos(&ticket.repo);
        let turn = Turn { backend: backend.clone(), run: run.clone(), number: ticket.turn, repo, sign_key: None };
        // In a task of its own, so that a client that hangs up doesn't stop it.
        return match tokio::spawn(async move { turn.record(&Stop::new(RunStatus::Waiting)).await }).await? {
            Err(error) if matches!(error.downcast_ref(), Some(StorageFault::LockLost)) => Ok(()),
            recorded => recorded,
        };
    }
    // If the ticket has changed, a worker has it, and looks again when it is done.
    backend.update(run, |current| {
        if (current.status, current.seen) == (ticket.status, ticket.seen) {
            (current.status, current.questions, current.fault) = (RunStatus::Queued, woken.questions, None);
        }
    })?;
    backend.ticket_queued.notify_one();
    Ok(())
}

impl Turn {
    /// A person may have answered while the run was stopping.
    pub(super) async fn wake_if_answered(&self) {
        if let Err(error) = wake(&self.backend, &|_| self.repo.clone(), &self.run).await {
            tracing::warn!(run = %self.run, "can't read a waiting run: {error:#}");
        }
    }
}

/// Ends the ticket of a waiting run that `remit prune` has removed.
fn note_if_removed(backend: &Backend, run: &RunId) -> Result<()> {
    let is_removed = |status, seen| status == RunStatus::Waiting && seen > 0;
    if backend.database.ticket(run)?.is_some_and(|ticket| is_removed(ticket.status, ticket.seen)) {
        backend.update(run, |ticket| {
            if is_removed(ticket.status, ticket.seen) {
                ticket.status = RunStatus::Ended(Status::Cancelled);
                ticket.fault = Some(Fault::new(REMOVED));
                ticket.questions.clear();
            }
        })?;
    }
    Ok(())
}

pub async fn watch_waiting_runs(app: App) {
    loop {
        let runs = match &app.fleet {
            Some(fleet) => blocking(|| fleet.waiting_runs_that_changed()),
            None => {
                app.database.with_status(RunStatus::Waiting).map(|all| all.into_iter().map(|one| one.run).collect())
            }
        };
        for run in runs.unwrap_or_default() {
            if let Err(error) = wake(&app.backend, &|name| app.repos.get(name).cloned(), &run).await {
                tracing::debug!(%run, "can't read a waiting run: {error:#}");
            }
        }
        tokio::time::sleep(WATCH_INTERVAL).await;
    }
}
