//! A run's main loop. It feeds events to the ledger one at a time, and starts a Tokio task for each slow effect.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use remit_core::journal::Header;
use remit_core::ledger::{BaseChecks, Effect, Event, GateResult, Ledger};
use remit_core::survey::SurveyFacts;
use remit_core::types::{AgentId, HostFault, Millis, Problem, lock};
use remit_store::blocking;
use tokio::sync::Notify;
use tokio::task::{AbortHandle, JoinSet};
use tracing::Instrument;

use super::{Observer, Run, RunOptions, base};
use crate::gate::{HeadObjection, Signing, result_of};
use crate::setup::policies::safeguards_of_run;
use crate::tools::{Bid, LedgerRequest, Pause, RunContext};

/// How often the run looks for commands that other processes have posted.
const COMMAND_INTERVAL: Duration = Duration::from_millis(100);
/// The longest that the timer is set for, which is one day. A later deadline is reached in several steps.
const LONGEST_SLEEP: Millis = 24 * 3_600_000;

/// The signals that this process can send to a run that it is driving.
#[derive(Default)]
pub struct Controls {
    /// Makes the run look for commands at once, without waiting for its next poll.
    pub command_posted: Notify,
    /// Stops the run, so that it can be resumed later.
    pub interrupt: Notify,
}

/// Why a host stopped driving a run.
#[derive(Clone)]
pub enum RunEnd {
    /// The run has ended, and can't be resumed.
    Finished,
    /// The run can do nothing more until a person answers a question.
    Waiting,
    /// The caller interrupted the run.
    Interrupted,
    /// An error that no role caused stopped the run. It can be resumed once a person has fixed the cause.
    Paused(Arc<anyhow::Error>),
    /// Like `Paused`, but the journal couldn't be written, so the last few records may be lost.
    NotSaved(Arc<anyhow::Error>),
    /// The environment couldn't be set up, or the base couldn't be checked. If the run was new, it has been removed.
    Refused(Arc<anyhow::Error>),
}

/// Why the main loop has stopped waiting.
enum Wakeup {
    /// There is nothing to apply, but an agent may have left effects to carry out.
    Nothing,
    Request(LedgerRequest),
    Event(Event),
    /// Commands may have been posted.
    Commands,
    TaskFailed(anyhow::Error),
    Pause(Pause),
    Stop(Result<RunEnd>),
}

/// The Tokio tasks that are carrying out the ledger's effects. Each one ends with an event for the ledger.
#[derive(Default)]
struct RunningTasks {
    tasks: JoinSet<Result<Event>>,
    /// The handle that stops each agent's task.
    agents: HashMap<AgentId, AbortHandle>,
}

impl RunningTasks {
    fn spawn(&mut self, work: impl Future<Output = Result<Event>> + Send + 'static) -> AbortHandle {
        self.tasks.spawn(work.in_current_span())
    }
}

/// Checks the base, reads a survey's sources, and returns the event that opens the run's first task.
async fn check_base(run: Arc<RunContext>, observer: Observer) -> Result<Event> {
    let baselines = base::check(&run.checker, &run.header.must_pass, &observer).await?;
    let results = baselines.iter().map(|baseline| result_of(&baseline.name, &baseline.outcome)).collect();
    let base = BaseChecks { by_role: run.checker.briefing(&baselines, run.secret())?, results };
    let survey = match &run.header.survey {
        Some(plan) => {
            let corpus = run.documents.corpus(run.checker.base.tree, observer).await?;
            Some(SurveyFacts { fields: plan.fields.clone(), sources: corpus.sources.clone(), uncovered: Vec::new() })
        }
        None => None,
    };
    Ok(Event::Begin { order: run.header.order.clone(), base: (!baselines.is_empty()).then_some(base), survey })
}

/// Whether an error in checking the base is caused by the team file or the repository's content. Resuming the run
/// can't fix such an error, whereas it can fix a full disk or a repository that has been moved.
fn is_unusable_base(error: &anyhow::Error, header: &Header) -> bool {
    error.is::<Problem>() && !error.is::<HostFault>() && !is_disk_error(error) && header.root.exists()
}

fn is_disk_error(error: &anyhow::Error) -> bool {
    error.chain().filter_map(|cause| cause.downcast_ref::<std::io::Error>()).any(|cause| {
        matches!(cause.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::ReadOnlyFilesystem)
    })
}

/// Adds a message and a hint to an error that paused a run, so that it names the cause and the next step.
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
    /// Drives the run until it ends or has to stop. Either way, no agent or command is left running, and the run is
    /// unlocked.
    pub async fn drive(mut self, options: &RunOptions, controls: &Controls) -> RunEnd {
        let header = self.header().clone();
        let mut running = RunningTasks::default();
        let end = self.run_until_stopped(&mut running, options, controls).await;
        running.tasks.shutdown().await;
        let end = match (end, self.context.journal.sync().await) {
            (_, Err(error)) => RunEnd::NotSaved(Arc::new(error)),
            (Err(error), Ok(_)) => RunEnd::Paused(Arc::new(explain_pause(error, &header))),
            (Ok(end), Ok(_)) => end,
        };
        let should_remove = matches!(end, RunEnd::Refused(_)) && self.resumed_after == 0;
        // Dropping a run blocks, as it deletes the run's working copies and waits for the journal's thread.
        blocking(|| {
            let Self { driver, context, lock, .. } = self;
            drop(driver);
            drop(context);
            if should_remove && let Err(error) = lock.remove() {
                tracing::warn!(%error, "couldn't remove a run that was refused");
            }
        });
        end
    }

    /// Runs the main loop. An error pauses the run.
    async fn run_until_stopped(
        &mut self,
        running: &mut RunningTasks,
        options: &RunOptions,
        controls: &Controls,
    ) -> Result<RunEnd> {
        let shared = self.driver.clone();
        self.context.driver.get_or_init(|| Arc::downgrade(&shared));
        let mut state = shared.take().await;
        let driver = &mut state.driver;
        if !driver.ledger.has_begun() {
            running.spawn(check_base(self.context.clone(), options.observer.clone()));
        }
        let mut effects = driver.restart_outstanding();
        effects.extend(driver.apply_posted_commands(&*self.lock).await?);
        if driver.ledger.has_stalled_reviews() {
            effects.extend(driver.apply(Event::RetryReviews)?);
        }
        let journal = driver.journal.clone();
        let mut journal_broken = std::pin::pin!(journal.wait_for_failure());
        let mut interrupt = std::pin::pin!(controls.interrupt.notified());
        let mut command_posted = Box::pin(controls.command_posted.notified());
        let mut command_poll = tokio::time::interval(COMMAND_INTERVAL);
        // After the process has been suspended, one look makes up for all that were missed.
        command_poll.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        let mut tick = std::pin::pin!(tokio::time::sleep(Duration::ZERO));
        // The deadline that `tick` is set for, on the run's clock.
        let mut tick_due = None;
        loop {
            let ledger = &state.driver.ledger;
            for effect in effects {
                self.carry_out(running, effect, ledger);
            }
            if ledger.outcome().is_some() {
                return Ok(RunEnd::Finished);
            }
            if options.stop_at_question && ledger.is_idle() && ledger.questions().next().is_some() {
                return Ok(RunEnd::Waiting);
            }
            if tick_due != ledger.next_tick() {
                tick_due = ledger.next_tick();
                let wait = tick_due.map_or(0, |at| at.saturating_sub(journal.now())).min(LONGEST_SLEEP);
                tick.as_mut().reset(tokio::time::Instant::now() + Duration::from_millis(wait));
            }

            let wakeup = tokio::select! {
                () = shared.lend(state) => Wakeup::Nothing,
                Some(request) = self.signals.requests.recv() => Wakeup::Request(request),
                Some(joined) = running.tasks.join_next() => match joined {
                    Ok(Ok(event)) => Wakeup::Event(event),
                    Ok(Err(error)) => Wakeup::TaskFailed(error),
                    Err(error) if error.is_cancelled() => Wakeup::Nothing,
                    Err(panic) => Wakeup::Stop(Err(panic).context("Remit has a bug")),
                },
                () = &mut tick, if tick_due.is_some() => {
                    tick_due = None;
                    Wakeup::Event(Event::Tick)
                }
                _ = command_poll.tick() => Wakeup::Commands,
                () = &mut command_posted => {
                    command_posted.set(controls.command_posted.notified());
                    Wakeup::Commands
                }
                Some(pause) = self.signals.pauses.recv() => Wakeup::Pause(pause),
                error = &mut journal_broken => Wakeup::Stop(Err(error)),
                () = &mut interrupt => Wakeup::Stop(Ok(RunEnd::Interrupted)),
            };

            state = shared.take().await;
            effects = state.take_outbox()?;
            let driver = &mut state.driver;
            if driver.ledger.outcome().is_some() {
                continue;
            }
            effects.extend(match wakeup {
                Wakeup::Nothing => Vec::new(),
                Wakeup::Request(request) => driver.apply_request(request)?,
                Wakeup::Event(event) => driver.apply(self.with_readers(event))?,
                Wakeup::Commands => driver.apply_posted_commands(&*self.lock).await?,
                Wakeup::TaskFailed(error) if !driver.ledger.has_begun() && is_unusable_base(&error, self.header()) => {
                    return Ok(RunEnd::Refused(Arc::new(error)));
                }
                Wakeup::TaskFailed(error) => return Err(error),
                Wakeup::Pause(Pause { error, fail_if_nothing_spent }) => {
                    if fail_if_nothing_spent && !driver.ledger.is_worth_resuming() {
                        driver.apply(Event::Fail { reason: error.to_string() })?;
                    }
                    return Err(error);
                }
                Wakeup::Stop(end) => return end,
            });
        }
    }

    /// If the event is a landing, adds to it the working agents that have read a file that it changes.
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

    /// Starts or stops the Tokio task that an effect calls for.
    fn carry_out(&mut self, running: &mut RunningTasks, effect: Effect, ledger: &Ledger) {
        let run = self.context.clone();
        let components = self.components.clone();
        match effect {
            Effect::Invite { role, digest, brief } => {
                running.spawn(async move {
                    let linked = components.get(&role, digest).await?;
                    let Bid { offer, stopped } = linked.bid(&run, &role, &brief).await?;
                    Ok(Event::Bid { task: brief.id, role, offer, stopped })
                });
            }
            Effect::Start(assignment) => {
                let agent = assignment.agent;
                // Only a resumed agent has recorded work.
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
                    let checked = Box::pin(run.gate.check_head(&head_state)).await?;
                    Ok(Event::Confirmed { agent, objection: checked.err().map(Into::into) })
                });
            }
            Effect::Publish(head_state) => {
                let (host, key, components) = (self.host.clone(), self.sign_key.clone(), ledger.all_components());
                running.spawn(async move {
                    let with_safeguards = |key| {
                        let safeguards = blocking(|| safeguards_of_run(&host, &run.header, &run.team, &components))?;
                        anyhow::Ok(Signing { key, safeguards })
                    };
                    let signing = key.map(with_safeguards).transpose()?;
                    Ok(match Box::pin(run.gate.publish(&head_state, signing)).await? {
                        Ok(published) => Event::Published { published: Ok(published) },
                        Err(HeadObjection::Final(reason)) => Event::Published { published: Err(reason) },
                        Err(HeadObjection::NeedsConsent { request, .. }) => Event::PublishingNeedsConsent { request },
                    })
                });
            }
            // `LedgerDriver::apply` has already handled these.
            Effect::Note(_) | Effect::Reply(..) => {}
        }
    }
}
