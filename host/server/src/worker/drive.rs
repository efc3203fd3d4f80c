//! Starts or resumes a ticket's run, and follows it until it stops.

use std::time::Duration;

use anyhow::{Context, Result};
use remit_core::ledger::Status;
use remit_core::summary::RunStatus;
use remit_core::types::{HostFault, problem};
use remit_report::spans::export;
use remit_report::startup::{self, Message};
use remit_runtime::RunHandle;
use remit_runtime::scheduler::{Observer, ResumeOptions, RunEnd, RunOptions};
use remit_services::forge::ForgeError;
use remit_store::blocking;
use remit_store::storage::{RunIsLocked, StorageFault};
use tokio::time::MissedTickBehavior;

use super::Turn;
use super::record::Stop;
use crate::backend::Phase;
use crate::database::now;
use crate::repo::Repo;
use crate::ticket::{Fault, REMOVED, Ticket};

/// How often a running ticket's cost and questions are saved.
const SAVE_INTERVAL: Duration = Duration::from_millis(500);

impl Turn {
    /// In a task of its own, so that even a panic leaves the ticket with a reason.
    ///
    /// An error is to pause the ticket, unless it is a [`StorageFault`].
    pub(super) async fn drive_in_own_task(&self, ticket: Ticket) -> Result<Stop> {
        let turn = self.clone();
        tokio::spawn(async move { turn.drive(&ticket).await }).await.context("Remit has a bug").flatten()
    }

    async fn drive(&self, ticket: &Ticket) -> Result<Stop> {
        let Self { backend, run, .. } = self;
        let is_new = backend.stored(run)?.is_none();
        if is_new && ticket.seen > 0 {
            return Ok(Stop { fault: Some(Fault::new(REMOVED)), ..Stop::new(RunStatus::Ended(Status::Cancelled)) });
        }
        let begun = tokio::select! {
            begun = async { if is_new { self.start(ticket).await } else { self.resume(ticket).await } } => begun,
            () = backend.reach(Phase::Stopping) => return Ok(Stop::new(RunStatus::Queued)),
        };
        let handle = match begun {
            // A request has taken the run to give it a command. The next turn waits for that.
            Err(error) if !is_new && error.is::<RunIsLocked>() => return Ok(Stop::new(RunStatus::Queued)),
            Err(error) if is_new && !is_passing(&error) => return Ok(Stop::refused_for(&error)),
            begun => begun?,
        };
        tokio::select! {
            () = self.follow(&handle) => {}
            () = backend.reach(Phase::Stopping) => handle.pause(),
        }
        let end = handle.end().await?;
        if let Some(since) = handle.resumed_after().filter(|_| !matches!(end, RunEnd::Refused(_)))
            && let Err(error) = export(backend.host.env(), handle.stored(), since).await
        {
            tracing::warn!(%run, "the trace was not sent: {error:#}");
        }
        let stop = match &end {
            RunEnd::Finished | RunEnd::Waiting => Stop::new(RunStatus::Waiting),
            RunEnd::Interrupted => Stop::new(RunStatus::Queued),
            RunEnd::Paused(error) | RunEnd::NotSaved(error) => match error.downcast_ref::<StorageFault>() {
                Some(fault) => return Err(fault.clone().into()),
                None => Stop::paused_by(error),
            },
            RunEnd::Refused(error) => Stop::refused_for(error),
        };
        Ok(Stop { seen: handle.last_seen(), ..stop })
    }

    /// Adds to what a run's page shows from outside its journal.
    pub(super) fn say(&self, messages: &[Message]) {
        if let Err(error) = self.backend.database.add_startup_messages(&self.run, self.number, messages) {
            tracing::warn!(run = %self.run, "can't save a message: {error:#}");
        }
        self.backend.announce(&self.run);
    }

    fn options(&self) -> RunOptions {
        let turn = self.clone();
        let observer = Observer::new(move |step| turn.say(&startup::describe(step)));
        RunOptions { stop_at_question: true, observer, ..RunOptions::default() }
    }

    fn repo_of(&self, ticket: &Ticket) -> Result<&Repo> {
        let name = &ticket.repo;
        self.repo.as_deref().ok_or_else(|| {
            problem(
                format!("the server no longer has the repository `{name}`"),
                format!("start it with `--repo {name}=…`"),
            )
        })
    }

    async fn start(&self, ticket: &Ticket) -> Result<RunHandle> {
        let (host, repo) = (&self.backend.host, self.repo_of(ticket)?);
        // The last server may have been killed while it made this run.
        if self.backend.fleet.is_none() {
            blocking(|| host.storage().run(&self.run)?.map_or(Ok(()), |half_made| half_made.lock()?.remove()))?;
        }
        host.start(self.request(repo, ticket, self.options()).await?).await
    }

    async fn resume(&self, ticket: &Ticket) -> Result<RunHandle> {
        let host = &self.backend.host;
        // The command line, or a request that is giving it a command, may hold the run.
        let handle = host.open(self.run.as_str()).await?;
        if matches!(handle.end().await?, RunEnd::Finished) {
            return Ok(handle);
        }
        let repo = self.repo_of(ticket)?;
        let (base, is_signed) = handle.with_history(|header, _| (header.info.base, header.sign_key.is_some()))?;
        // Another machine may have begun it.
        if self.backend.fleet.is_some() {
            match repo.fetch(ticket.reviews.as_ref().map(|pull| pull.number)).await {
                Err(error) if repo.has_commit(base) => tracing::warn!(run = %self.run, "can't fetch: {error:#}"),
                fetched => fetched?,
            }
            self.bring_earlier_work(repo).await?;
        }
        if is_signed && self.sign_key.is_none() && self.backend.fleet.is_some() {
            return Err(problem(
                "the run is to be signed, and the worker that took it has no key",
                "give each worker of its kind a `--sign-key`, then resume it",
            ));
        }
        // The operator may have replaced the key since the run began.
        let run = RunOptions { sign_key: self.sign_key.clone().filter(|_| is_signed), ..self.options() };
        let team = &repo.settings.team;
        let options =
            ResumeOptions { policies: team.policies.clone(), policy_texts: team.policy_texts.clone(), repo: None, run };
        host.resume_with(self.run.as_str(), options).await
    }

    /// Tells followers of each event and keeps the ticket up to date, until the run stops.
    async fn follow(&self, handle: &RunHandle) {
        let Some(since) = handle.resumed_after() else { return };
        let mut events = handle.events(since);
        let mut save = tokio::time::interval(SAVE_INTERVAL);
        save.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut has_news = true;
        loop {
            tokio::select! {
                event = events.next() => {
                    let Ok(Some(_)) = event else { break };
                    has_news = true;
                    self.backend.announce(&self.run);
                }
                _ = save.tick(), if has_news => {
                    has_news = false;
                    if let Err(error) = self.save_progress(handle) {
                        tracing::warn!(run = %self.run, "can't save a run's progress: {error:#}");
                    }
                }
            }
        }
        handle.end().await.ok();
    }

    fn save_progress(&self, handle: &RunHandle) -> Result<()> {
        self.update(|ticket| {
            let asked = ticket.questions.clone();
            handle.with_history(|header, history| ticket.catch_up(header, history))?;
            if ticket.thread().is_some() && ticket.questions.iter().any(|question| !asked.contains(question)) {
                ticket.delivery.due = Some(now());
            }
            Ok(())
        })?
    }
}

/// Whether a run that failed to start may start later, with nothing changed in its ticket or its team.
fn is_passing(error: &anyhow::Error) -> bool {
    error.is::<HostFault>() || error.is::<ForgeError>() || error.is::<StorageFault>()
}
