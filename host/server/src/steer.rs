//! What people can do to a run: answer, tell, cancel, resume and swap. The API, the page and webhooks all come here.

use std::time::Duration;

use remit_core::ledger::{CommandRejected, Status};
use remit_core::summary::RunStatus;
use remit_core::types::{Problem, RunId, Tool, text};
use remit_runtime::RunHandle;
use remit_runtime::scheduler::Observer;
use remit_runtime::setup::MAX_GOAL_BYTES;

use crate::api::Answer;
use crate::app::App;
use crate::database::now;
use crate::http::{HttpError, StatusCode};
use crate::shared_repo::share;
use crate::ticket::{Delivery, Fault, Ticket};
use crate::{forge, worker};

/// How long a command waits for a run that a worker is just creating.
const START_TIMEOUT: Duration = Duration::from_secs(20);
const START_POLL_INTERVAL: Duration = Duration::from_millis(50);

pub async fn answer(app: &App, run: &RunId, person: &str, answer: &Answer) -> Result<(), HttpError> {
    let Answer { question, choice, reason } = answer;
    let handle = open(app, run).await?;
    share_policies(app, run).await?;
    handle.answer_for(person, question, choice, reason).await?;
    tracing::info!(%run, person, question, "a question is answered");
    Ok(wake(app, run).await?)
}

/// The instruction starts with the person's name. A ticket that has not begun gets it as part of its goal.
pub async fn tell(app: &App, run: &RunId, person: &str, instruction: &str) -> Result<(), HttpError> {
    let instruction = instruction.trim();
    if instruction.is_empty() {
        return Err(CommandRejected::EmptyInstruction.into());
    }
    let submitter = app.ticket(run.as_str())?.by;
    if person != submitter && !app.database.work(run)?.allow.is_empty() {
        let message = format!("{submitter} has given this run consent beforehand, so nobody else may steer it");
        return Err(HttpError::new(StatusCode::FORBIDDEN, message, "ask them, or follow it up once it has ended"));
    }
    let instruction = format!("From {person}: {instruction}");
    let is_in_goal = app.database.update_work(run, |ticket, work| {
        let has_room = |goal: &&mut String| goal.len() + instruction.len() + 2 <= MAX_GOAL_BYTES;
        let goal = work.goal.as_mut().filter(has_room).filter(|_| has_not_begun(app, ticket));
        goal.map(|goal| *goal += &format!("\n\n{instruction}")).is_some()
    })?;
    if !is_in_goal {
        open(app, run).await?.tell(&instruction).await?;
    }
    tracing::info!(%run, person, "a run is told something");
    Ok(wake(app, run).await?)
}

/// For a run that has ended and has not reached the forge, this gives that up.
pub async fn cancel(app: &App, run: &RunId, person: &str, reason: &str) -> Result<(), HttpError> {
    let reason = match reason.trim() {
        "" => format!("{person} cancelled the run"),
        reason => format!("{person} cancelled the run: {}", text::clip(reason, 2000)),
    };
    let is_cancelled = app.update(run, |ticket| {
        if ticket.is_undelivered() {
            ticket.delivery = Delivery::default();
            return true;
        }
        let has_not_begun = has_not_begun(app, ticket);
        if has_not_begun {
            ticket.status = RunStatus::Ended(Status::Cancelled);
            ticket.fault = Some(Fault::new(&reason));
            ticket.delivery.due = ticket.thread().map(|_| now());
        }
        has_not_begun
    })?;
    if !is_cancelled {
        open(app, run).await?.cancel(&reason).await?;
    }
    tracing::info!(%run, person, "a run is cancelled");
    Ok(wake(app, run).await?)
}

/// Puts a waiting run back in the queue. For one whose result has not reached the forge, tries that again.
pub async fn resume(app: &App, run: &RunId) -> Result<(), HttpError> {
    share_policies(app, run).await?;
    let is_undelivered = app.update(run, |ticket| {
        if ticket.status == RunStatus::Waiting {
            ticket.status = RunStatus::Queued;
        }
        ticket.is_undelivered()
    })?;
    app.ticket_queued.notify_one();
    if is_undelivered {
        // In a task of its own, so that a client that hangs up doesn't stop it.
        let (app, run) = (app.clone(), run.clone());
        tokio::spawn(async move { forge::deliver_stored(&app, &run).await }).await.map_err(anyhow::Error::from)??;
    }
    Ok(())
}

/// Gives a verifier one of the components that the operator listed.
pub async fn swap(app: &App, run: &RunId, person: &str, role: &str, name: &str) -> Result<(), HttpError> {
    let component = app.settings.verifiers.get(name).ok_or_else(|| {
        let listed = text::list(app.settings.verifiers.keys());
        let hint = format!("it offers {listed}; whoever runs it can add one with `--verifier NAME=COMPONENT`");
        HttpError::invalid(format!("this server offers no verifier `{}`", text::one_line(name, 80)), hint)
    })?;
    let handle = open(app, run).await?;
    let team = handle.with_history(|header, _| header.restore_team())??;
    let verifiers: Vec<_> = team.holders(Tool::Verdict).map(|(name, _)| name).collect();
    if !verifiers.iter().any(|verifier| *verifier == role) {
        let message = format!("the run has no verifier `{}`", text::one_line(role, 80));
        return Err(HttpError::invalid(message, format!("its verifiers are {}", text::list(verifiers))));
    }
    match handle.swap_with(role, component, &Observer::default()).await {
        Err(error) if error.is::<Problem>() => return Err(HttpError::of(StatusCode::UNPROCESSABLE_ENTITY, &error)),
        swapped => swapped?,
    };
    tracing::info!(%run, person, role, component = name, "a verifier is swapped");
    Ok(wake(app, run).await?)
}

/// A run that is about to go on is held to the policies as they are now.
async fn share_policies(app: &App, run: &RunId) -> Result<(), HttpError> {
    match app.repos.get(&app.ticket(run.as_str())?.repo) {
        Some(repo) => Ok(share(app, repo).await?),
        None => Ok(()),
    }
}

async fn wake(app: &App, run: &RunId) -> anyhow::Result<()> {
    worker::wake(&app.backend, &|name| app.repos.get(name).cloned(), run).await
}

/// Whether a ticket has no journal, and no worker that is about to make one.
fn has_not_begun(app: &App, ticket: &Ticket) -> bool {
    matches!(ticket.status, RunStatus::Queued | RunStatus::Waiting) && matches!(app.stored(&ticket.run), Ok(None))
}

async fn open(app: &App, run: &RunId) -> Result<RunHandle, HttpError> {
    let deadline = tokio::time::Instant::now() + START_TIMEOUT;
    loop {
        let status = app.ticket(run.as_str())?.status;
        if status.is_final() {
            return Err(CommandRejected::RunHasEnded.into());
        }
        if app.stored(run)?.is_some() {
            return Ok(app.host.open(run.as_str()).await?);
        }
        if status != RunStatus::Running || tokio::time::Instant::now() > deadline {
            return Err(HttpError::new(StatusCode::CONFLICT, format!("{run} has not begun"), "try again once it has"));
        }
        tokio::time::sleep(START_POLL_INTERVAL).await;
    }
}
