//! The loop: one event at a time into the ledger, and one Tokio task for each thing that it asks for.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use remit_core::journal::Header;
use remit_core::ledger::{BaseChecks, Effect, Event, GateResult};
use remit_core::types::{AgentId, HostFault, Millis, Problem, lock};
use remit_store::blocking;
use tokio::sync::Notify;
use tokio::task::{AbortHandle, JoinSet};
use tracing::Instrument;

use super::{Observer, Run, RunOptions, base};
use crate::gate::result_of;
use crate::tools::{Bid, Pause, RunContext};

/// How often the run looks for commands that other processes have posted.
const COMMAND_INTERVAL: Duration = Duration::from_millis(100);
const LONGEST_SLEEP: Millis = 24 * 3_600_000;

/// How this host reaches a run that it is driving.
#[derive(Default)]
pub struct Controls {
    pub command_posted: Notify,
    pub interrupt: Notify,
}

/// Why a host stopped driving a run.
#[derive(Clone)]
pub enum RunEnd {
    /// It has ended for good.
    Over,
    /// It can only wait for a person.
    Waiting,
    Interrupted,
    /// Something that is no role's doing stopped it, and a person must fix that.
    Paused(Arc<anyhow::Error>),
    /// As `Paused`, where it is the journal that can't be written, so the last few records may be lost.
    NotSaved(Arc<anyhow::Error>),
    /// The environment can't be made, or the base can't be checked. A run that was new has been removed.
    Refused(Arc<anyhow::Error>),
}

#[derive(Default)]
struct RunningTasks {
    tasks: JoinSet<Result<Event>>,
    agents: HashMap<AgentId, AbortHandle>,
}

impl RunningTasks {
    fn spawn(&mut self, work: impl Future<Output = Result<Event>> + Send + 'static) -> AbortHandle {
        self.tasks.spawn(work.in_current_span())
    }
}

async fn check_base(run: Arc<RunContext>, observer: Observer) -> Result<Event> {
    let baselines = base::check(&run.checker, &run.header.must_pass, &observer).await?;
    let results = baselines.iter().map(|baseline| result_of(&baseline.name, &baseline.outcome)).collect();
    let base = BaseChecks { by_role: run.checker.briefing(&baselines, run.secret())?, results };
    Ok(Event::Begin { order: run.header.order.clone(), base: Some(base).filter(|_| !baselines.is_empty()) })
}

/// Whether an error in checking the base is one of the team's or the repository's, which no waiting will fix.
fn refuses_the_base(error: &anyhow::Error, header: &Header) -> bool {
    let is_disk = |cause: &(dyn std::error::Error + 'static)| {
        let kind = cause.downcast_ref::<std::io::Error>().map(std::io::Error::kind);
        matches!(kind, Some(ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::ReadOnlyFilesystem))
    };
    error.is::<Problem>() && !error.is::<HostFault>() && !error.chain().any(is_disk) && header.root.exists()
}

/// Makes an error that stopped a run name its cause and the next step.
pub fn explain_pause(error: anyhow::Error, header: &Header) -> anyhow::Error {
    let resume = format!("go on with `remit resume {}`", header.info.run);
    if !header.root.exists() {
        let message = format!("the repository is no longer at `{}`", header.root.display());
        return error.context(Problem { message, hint: format!("move it back, then {resume}") });
    }
    if error.is::<Problem>() {
        return error;
    }
    error.context(Problem {
        message: "the run is paused, and nothing is lost".into(),
        hint: format!("fix the cause, then {resume}"),
    })
}

impl Run {
    /// Whatever the reason for stopping, no agent or command is left running, and the run is unlocked.
    pub async fn drive(mut self, options: &RunOptions, controls: &Controls) -> RunEnd {
        let header = self.header().clone();
        let mut running = RunningTasks::default();
        let end = self.run_until_stopped(&mut running, options, controls).await;
        running.tasks.shutdown().await;
        let end = match (end, self.driver.journal.sync().await) {
            (_, Err(error)) => RunEnd::NotSaved(Arc::new(error)),
            (Err(error), Ok(_)) => RunEnd::Paused(Arc::new(explain_pause(error, &header))),
            (Ok(end), Ok(_)) => end,
        };
        let is_removed = matches!(end, RunEnd::Refused(_)) && self.resumed_after() == 0;
        // Dropping a run removes its copies and joins its journal's thread.
        blocking(|| {
            let Self { driver, context, lock, .. } = self;
            drop((driver, context));
            if is_removed && let Err(error) = lock.remove() {
                tracing::warn!(%error, "a refused run is not removed");
            }
        });
        end
    }

    /// An error pauses the run.
    async fn run_until_stopped(
        &mut self,
        running: &mut RunningTasks,
        options: &RunOptions,
        controls: &Controls,
    ) -> Result<RunEnd> {
        if !self.driver.ledger.has_begun() {
            running.spawn(check_base(self.context.clone(), options.observer.clone()));
        }
        let mut effects = self.driver.outstanding();
        effects.extend(self.driver.take_commands(&*self.lock).await?);
        let journal = self.driver.journal.clone();
        let mut journal_broken = std::pin::pin!(journal.broken());
        let mut interrupt = std::pin::pin!(controls.interrupt.notified());
        let mut command_posted = Box::pin(controls.command_posted.notified());
        let mut command_poll = tokio::time::interval(COMMAND_INTERVAL);
        let mut tick = std::pin::pin!(tokio::time::sleep(Duration::ZERO));
        let mut tick_due = None;
        loop {
            effects.into_iter().for_each(|effect| self.carry_out(running, effect));
            let ledger = &self.driver.ledger;
            if ledger.outcome().is_some() {
                return Ok(RunEnd::Over);
            }
            if options.stops_at_a_question && ledger.is_idle() && ledger.questions().next().is_some() {
                return Ok(RunEnd::Waiting);
            }
            if tick_due != ledger.next_tick() {
                tick_due = ledger.next_tick();
                let wait = tick_due.map_or(0, |at| at.saturating_sub(journal.now())).min(LONGEST_SLEEP);
                tick.as_mut().reset(tokio::time::Instant::now() + Duration::from_millis(wait));
            }
            effects = tokio::select! {
                Some(request) = self.signals.requests.recv() => self.driver.ask(request)?,
                Some(done) = running.tasks.join_next() => match done {
                    Ok(Ok(event)) => self.driver.step(self.with_readers(event))?,
                    Ok(Err(error)) => return self.stop_for(error),
                    Err(stopped) if stopped.is_cancelled() => Vec::new(),
                    Err(panic) => return Err(panic).context("Remit has a bug"),
                },
                () = &mut tick, if tick_due.is_some() => {
                    tick_due = None;
                    self.driver.step(Event::Tick)?
                }
                _ = command_poll.tick() => self.driver.take_commands(&*self.lock).await?,
                () = &mut command_posted => {
                    command_posted.set(controls.command_posted.notified());
                    self.driver.take_commands(&*self.lock).await?
                }
                Some(Pause { error, ends_an_unpaid_run }) = self.signals.pauses.recv() => {
                    // A run with paid work in it waits, to go on once the cause is fixed.
                    if ends_an_unpaid_run && !self.driver.ledger.has_spent() {
                        self.driver.step(Event::Fail { reason: error.to_string() })?;
                    }
                    return Err(error);
                }
                error = &mut journal_broken => return Err(error),
                () = &mut interrupt => return Ok(RunEnd::Interrupted),
            };
        }
    }

    /// How the run stops when one of its tasks has met an error.
    fn stop_for(&self, error: anyhow::Error) -> Result<RunEnd> {
        let ledger = &self.driver.ledger;
        if !ledger.has_begun() && refuses_the_base(&error, self.header()) {
            Ok(RunEnd::Refused(Arc::new(error)))
        } else {
            Err(error)
        }
    }

    /// Adds the working agents that have read a file which a landing changes.
    fn with_readers(&self, mut event: Event) -> Event {
        if let Event::Gated { gated: GateResult::Landed(landed), readers, .. } = &mut event {
            for (agent, read) in lock(&self.context.files_read).iter() {
                if landed.paths.iter().any(|path| read.contains(path)) {
                    readers.push(*agent);
                }
            }
            readers.sort();
        }
        event
    }

    fn carry_out(&mut self, running: &mut RunningTasks, effect: Effect) {
        let run = self.context.clone();
        let components = self.components.clone();
        match effect {
            Effect::Invite { role, digest, brief } => {
                running.spawn(async move {
                    let Bid { offer, stopped } = components.get(&role, digest).await?.bid(&run, &role, &brief).await?;
                    Ok(Event::Bid { task: brief.id, role, offer, stopped })
                });
            }
            Effect::Start(assignment) => {
                let agent = assignment.agent;
                // A new agent has no record yet.
                let recorded = self.recorded_work.remove(&agent).unwrap_or_default();
                let task = running.spawn(async move {
                    let role = components.get(&assignment.role, assignment.digest).await?;
                    Ok(Event::Finished { agent, finish: role.work(run, assignment, recorded).await? })
                });
                running.agents.insert(agent, task);
            }
            Effect::Stop(agent) => {
                if let Some(task) = running.agents.remove(&agent) {
                    task.abort();
                }
            }
            Effect::Gate(approval) => {
                running.spawn(async move {
                    let gated = Box::pin(run.gate.land(&approval)).await?;
                    Ok(Event::Gated { task: approval.task, gated, readers: Vec::new() })
                });
            }
            Effect::Confirm(agent, head_state) => {
                running.spawn(async move {
                    Ok(Event::Confirmed { agent, fault: Box::pin(run.gate.examine(&head_state)).await?.err() })
                });
            }
            Effect::Publish(head_state) => {
                running.spawn(async move {
                    Ok(Event::Published { published: Box::pin(run.gate.publish(&head_state)).await? })
                });
            }
            // The ledger's driver has dealt with these.
            Effect::Note(_) | Effect::Reply(..) => {}
        }
    }
}
