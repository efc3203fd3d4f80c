//! Takes tickets from the queue, and drives their runs. A run that waits for a person holds no worker.

mod drive;
mod request;

use std::time::Duration;

use anyhow::Result;
use remit_core::ledger::Status;
use remit_core::summary::RunStatus;
use remit_core::types::RunId;
use tokio::task::JoinSet;

use crate::app::{App, Phase};
use crate::ticket::{Fault, REMOVED, Ticket};

/// How often waiting runs are looked at, in case the command line has answered one.
const WATCH_INTERVAL: Duration = Duration::from_secs(5);
/// How long to wait after the database has failed.
const RETRY_DELAY: Duration = Duration::from_secs(5);

/// Puts back in the queue what the last server was running, and what a fault had paused.
pub fn recover(app: &App) -> Result<()> {
    let paused = app.database.with_status(RunStatus::Waiting)?.into_iter().filter(Ticket::is_paused);
    for ticket in app.database.with_status(RunStatus::Running)?.into_iter().chain(paused) {
        app.update(&ticket.run, |ticket| ticket.status = RunStatus::Queued)?;
    }
    Ok(())
}

/// Keeps the workers busy until the server drains, and then waits for them.
pub async fn dispatch(app: App) {
    let mut workers = JoinSet::new();
    while app.phase() == Phase::Serving {
        if workers.len() < app.settings.workers {
            match app.database.take_next() {
                Ok(Some(ticket)) => {
                    workers.spawn(drive::work_on(app.clone(), ticket));
                    continue;
                }
                Ok(None) => {}
                Err(error) => tracing::error!("can't read the queue: {error:#}"),
            }
        }
        tokio::select! {
            Some(_) = workers.join_next() => {}
            () = app.ticket_queued.notified() => {}
            () = tokio::time::sleep(RETRY_DELAY) => {}
            () = app.reach(Phase::Draining) => {}
        }
    }
    while workers.join_next().await.is_some() {}
}

/// Has a stopped run go on, if a person has done something to it since a worker last saw it.
pub async fn wake(app: &App, run: &RunId) -> Result<()> {
    let Some(ticket) = app.database.ticket(run)? else { return Ok(()) };
    if !matches!(ticket.status, RunStatus::Waiting | RunStatus::Queued) {
        return Ok(());
    }
    if app.stored(run)?.is_none() {
        return note_if_removed(app, run);
    }
    if !app.has_news(&ticket).await? {
        return Ok(());
    }
    let handle = app.host.open(run.as_str()).await?;
    let mut woken = ticket.clone();
    let has_ended = handle.with_history(|header, history| {
        woken.catch_up(header, history);
        history.outcome.is_some()
    })?;
    // A run that was cancelled needn't wait for a worker.
    woken.status = if has_ended { RunStatus::Running } else { RunStatus::Queued };
    // If the ticket has changed, a worker has it, and looks again when it is done.
    let is_woken = app.update(run, |current| {
        let is_unchanged = (current.status, current.seen) == (ticket.status, ticket.seen);
        if is_unchanged {
            (current.status, current.questions, current.fault) = (woken.status, woken.questions.clone(), None);
        }
        is_unchanged
    })?;
    if is_woken && has_ended {
        // In a task of its own, so that a client that hangs up doesn't stop it.
        tokio::spawn(drive::work_on(app.clone(), woken)).await?;
    }
    app.ticket_queued.notify_one();
    Ok(())
}

/// Ends the ticket of a waiting run that `remit prune` has removed.
fn note_if_removed(app: &App, run: &RunId) -> Result<()> {
    app.update(run, |ticket| {
        if ticket.status == RunStatus::Waiting && ticket.seen > 0 {
            ticket.status = RunStatus::Ended(Status::Cancelled);
            ticket.fault = Some(Fault::new(REMOVED));
            ticket.questions.clear();
        }
    })
}

pub async fn watch_waiting_runs(app: App) {
    loop {
        for ticket in app.database.with_status(RunStatus::Waiting).unwrap_or_default() {
            if let Err(error) = wake(&app, &ticket.run).await {
                tracing::debug!(run = %ticket.run, "can't read a waiting run: {error:#}");
            }
        }
        tokio::time::sleep(WATCH_INTERVAL).await;
    }
}
