//! One worker's turn at one ticket: starts or resumes its run, follows it, and records how it stopped.

use std::pin::Pin;
use std::time::Duration;

use anyhow::{Context, Result};
use remit_core::ledger::Status;
use remit_core::summary::RunStatus;
use remit_core::types::{HostFault, RunId, problem};
use remit_report::spans::export;
use remit_report::startup;
use remit_runtime::RunHandle;
use remit_runtime::scheduler::{Observer, ResumeOptions, RunEnd, RunOptions};
use remit_services::forge::ForgeError;
use remit_store::blocking;
use remit_store::journal::{Reader, Select};
use remit_store::storage::RunIsLocked;
use tokio::time::MissedTickBehavior;

use super::request::request_for;
use super::{RETRY_DELAY, wake};
use crate::app::{App, Phase};
use crate::database::now;
use crate::forge;
use crate::ticket::{Fault, REMOVED, Ticket};

/// How often a running ticket's cost and questions are saved.
const SAVE_INTERVAL: Duration = Duration::from_millis(500);

/// How a worker's turn ended.
struct Stop {
    status: RunStatus,
    fault: Option<Fault>,
    /// See [`Ticket::seen`]. `None` is all that the journal has.
    seen: Option<u64>,
}

impl Stop {
    fn new(status: RunStatus, error: Option<&anyhow::Error>) -> Self {
        Self { status, fault: error.map(Fault::from), seen: None }
    }
}

/// The ticket must be marked as running. The future is boxed, because waking a run can lead here again.
pub fn work_on(app: App, ticket: Ticket) -> Pin<Box<dyn Future<Output = ()> + Send>> {
    Box::pin(async move {
        let run = ticket.run.clone();
        app.announce(&run);
        // A task of its own, so that even a panic leaves the ticket with a reason.
        let driven = tokio::spawn(drive(app.clone(), ticket)).await.context("Remit has a bug").flatten();
        let stop = driven.unwrap_or_else(|error| Stop::new(RunStatus::Waiting, Some(&error)));
        while let Err(error) = record(&app, &run, &stop).await {
            tracing::error!(%run, "can't record how a run stopped: {error:#}");
            tokio::select! {
                () = tokio::time::sleep(RETRY_DELAY) => {}
                () = app.reach(Phase::Stopping) => return,
            }
        }
        // A person may have answered while the run was stopping.
        if stop.status == RunStatus::Waiting
            && let Err(error) = wake(&app, &run).await
        {
            tracing::warn!(%run, "can't read a waiting run: {error:#}");
        }
    })
}

/// An error pauses the ticket.
async fn drive(app: App, ticket: Ticket) -> Result<Stop> {
    let is_new = app.stored(&ticket.run)?.is_none();
    if is_new && ticket.seen > 0 {
        return Ok(Stop { fault: Some(Fault::new(REMOVED)), ..Stop::new(RunStatus::Ended(Status::Cancelled), None) });
    }
    let begun = tokio::select! {
        begun = async { if is_new { start(&app, &ticket).await } else { resume(&app, &ticket).await } } => begun,
        () = app.reach(Phase::Stopping) => return Ok(Stop::new(RunStatus::Queued, None)),
    };
    let handle = match begun {
        // A request has taken the run to give it a command. The next turn waits for that.
        Err(error) if !is_new && error.is::<RunIsLocked>() => return Ok(Stop::new(RunStatus::Queued, None)),
        Err(error) if is_new && !error.is::<HostFault>() && !error.is::<ForgeError>() => {
            return Ok(Stop::new(RunStatus::Refused, Some(&error)));
        }
        begun => begun?,
    };
    if let Some(since) = handle.resumed_after() {
        follow(&app, &ticket.run, &handle, since).await;
    }
    let end = tokio::select! {
        end = handle.end() => end?,
        () = app.reach(Phase::Stopping) => {
            handle.pause();
            handle.end().await?
        }
    };
    if let Some(since) = handle.resumed_after().filter(|_| !matches!(end, RunEnd::Refused(_)))
        && let Err(error) = export(app.host.env(), handle.stored(), since).await
    {
        tracing::warn!(run = %ticket.run, "the trace was not sent: {error:#}");
    }
    let stop = match &end {
        RunEnd::Finished | RunEnd::Waiting => Stop::new(RunStatus::Waiting, None),
        RunEnd::Interrupted => Stop::new(RunStatus::Queued, None),
        RunEnd::Paused(error) | RunEnd::NotSaved(error) => Stop::new(RunStatus::Waiting, Some(error)),
        RunEnd::Refused(error) => Stop::new(RunStatus::Refused, Some(error)),
    };
    Ok(Stop { seen: handle.last_seen(), ..stop })
}

fn options(app: &App, ticket: &Ticket) -> RunOptions {
    let (shared, run) = (app.clone(), ticket.run.clone());
    let observer = Observer::new(move |step| {
        if let Err(error) = shared.database.add_startup_messages(&run, &startup::describe(step)) {
            tracing::warn!(%run, "can't save a message: {error:#}");
        }
        shared.announce(&run);
    });
    RunOptions { stop_at_question: true, observer, ..RunOptions::default() }
}

async fn start(app: &App, ticket: &Ticket) -> Result<RunHandle> {
    let repo = app.repos.get(&ticket.repo).ok_or_else(|| no_longer_served(ticket))?;
    // The last server may have been killed while it made this run.
    blocking(|| app.host.storage().run(&ticket.run)?.map_or(Ok(()), |half_made| half_made.lock()?.remove()))?;
    app.host.start(request_for(app, repo, ticket, options(app, ticket)).await?).await
}

async fn resume(app: &App, ticket: &Ticket) -> Result<RunHandle> {
    // The command line, or a request that is giving it a command, may hold the run.
    let handle = app.host.open(ticket.run.as_str()).await?;
    if matches!(handle.end().await?, RunEnd::Finished) {
        return Ok(handle);
    }
    let repo = app.repos.get(&ticket.repo).ok_or_else(|| no_longer_served(ticket))?;
    // The operator may have replaced the key since the run began.
    let is_signed = handle.with_history(|header, _| header.sign_key.is_some())?;
    let run = RunOptions { sign_key: app.settings.sign_key.clone().filter(|_| is_signed), ..options(app, ticket) };
    let options = ResumeOptions { policies: repo.settings.team.policies.clone(), repo: None, run };
    app.host.resume_with(ticket.run.as_str(), options).await
}

fn no_longer_served(ticket: &Ticket) -> anyhow::Error {
    let name = &ticket.repo;
    problem(format!("the server no longer has the repository `{name}`"), format!("start it with `--repo {name}=…`"))
}

/// Tells followers of each event and keeps the ticket up to date, until the run or the server stops.
async fn follow(app: &App, run: &RunId, handle: &RunHandle, since: u64) {
    let mut events = handle.events(since);
    let mut save = tokio::time::interval(SAVE_INTERVAL);
    save.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut has_news = true;
    loop {
        tokio::select! {
            event = events.next() => {
                let Ok(Some(_)) = event else { return };
                has_news = true;
                app.announce(run);
            }
            _ = save.tick(), if has_news => {
                has_news = false;
                if let Err(error) = save_progress(app, run, handle) {
                    tracing::warn!(%run, "can't save a run's progress: {error:#}");
                }
            }
            () = app.reach(Phase::Stopping) => return,
        }
    }
}

fn save_progress(app: &App, run: &RunId, handle: &RunHandle) -> Result<()> {
    app.update(run, |ticket| {
        let asked = ticket.questions.clone();
        handle.with_history(|header, history| ticket.catch_up(header, history))?;
        if ticket.thread().is_some() && ticket.questions.iter().any(|question| !asked.contains(question)) {
            ticket.delivery.due = Some(now());
        }
        Ok(())
    })?
}

/// The forge is told first, so that whoever sees that a run has ended also finds its pull request.
async fn record(app: &App, run: &RunId, stop: &Stop) -> Result<()> {
    let mut ticket = app.database.ticket(run)?.context("the ticket is gone")?;
    let repo = app.repos.get(&ticket.repo).filter(|repo| repo.origin.is_some());
    let _turn = match repo {
        Some(repo) => Some(repo.delivering.lock().await),
        None => None,
    };
    (ticket.status, ticket.fault) = (stop.status, stop.fault.clone());
    match app.journal(&ticket, Select::Notes) {
        Ok(Some(journal)) => {
            ticket.catch_up(&journal.header, &journal.history);
            if let Some(outcome) = &journal.history.outcome {
                ticket.status = RunStatus::Ended(outcome.status);
            }
            let read_all =
                || Reader::open(&journal.stored)?.read_after(ticket.seen, Select::Notes, usize::MAX, |_| Ok(()));
            ticket.seen = stop.seen.map_or_else(|| blocking(read_all), Ok)?;
        }
        Ok(None) => ticket.questions.clear(),
        Err(error) => (ticket.status, ticket.fault) = (RunStatus::Waiting, Some(Fault::from(&error))),
    }
    if let Some(repo) = repo.filter(|_| ticket.status != RunStatus::Queued) {
        tokio::select! {
            () = forge::deliver(app, repo, &mut ticket) => {}
            () = app.reach(Phase::Stopping) => ticket.delivery.due = Some(now()),
        }
    }
    tracing::info!(%run, status = ticket.status.name(), "a worker is done with a run");
    app.update(run, |stored| *stored = ticket)
}
