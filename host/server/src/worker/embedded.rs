//! The queue of a server that is one process.

use std::time::Duration;

use anyhow::Result;
use remit_core::summary::RunStatus;
use tokio::task::JoinSet;

use super::Turn;
use super::record::Stop;
use crate::app::App;
use crate::backend::Phase;
use crate::ticket::Ticket;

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
                    workers.spawn(work_on(app.clone(), ticket));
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

/// The ticket must be marked as running.
async fn work_on(app: App, ticket: Ticket) {
    let turn = Turn {
        backend: app.backend.clone(),
        run: ticket.run.clone(),
        number: ticket.turn,
        repo: app.repos.get(&ticket.repo).cloned(),
        sign_key: app.settings.sign_key.clone(),
    };
    app.raise_revision();
    app.announce(&turn.run);
    let driven = turn.drive_in_own_task(ticket).await;
    let stop = driven.unwrap_or_else(|error| Stop::paused_by(&error));
    while let Err(error) = turn.record(&stop).await {
        tracing::error!(run = %turn.run, "can't record how a run stopped: {error:#}");
        tokio::select! {
            () = tokio::time::sleep(RETRY_DELAY) => {}
            () = app.reach(Phase::Stopping) => return,
        }
    }
    turn.wake_if_answered().await;
}
