//! The loop: one event at a time into the ledger, and one tokio task for each thing that it asks for.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use remit_core::ledger::{BaseChecks, Effect, Event, GateResult, Note};
use remit_core::types::{AgentId, Millis, lock};
use tokio::sync::{mpsc, oneshot};
use tokio::task::{AbortHandle, JoinSet};

use super::{Run, Step, base};
use crate::gate::result_of;
use crate::tools::{Bid, Pause, RunContext};

/// How often the run looks for what `answer`, `cancel` and `swap` have posted.
const POST_INTERVAL: Duration = Duration::from_millis(100);

/// How the outside takes part in a run.
pub struct RunOptions {
    pub notes: mpsc::UnboundedSender<(Millis, Note)>,
    /// Whether a person is there to answer. If not, the run stops once only questions are left.
    pub attended: bool,
    pub interrupt: oneshot::Receiver<()>,
    /// Hears what goes on before the first task.
    pub on_step: fn(Step),
}

impl RunOptions {
    /// For a run that nobody watches. Dropping the sender interrupts it.
    pub fn none() -> (Self, oneshot::Sender<()>) {
        let (interrupter, interrupt) = oneshot::channel();
        (Self { notes: mpsc::unbounded_channel().0, attended: false, interrupt, on_step: |_| {} }, interrupter)
    }
}

/// Why a process stopped driving a run.
pub enum RunEnd {
    Over,
    Waiting,
    Interrupted,
    /// A fault outside the host that only a person can mend.
    Paused(anyhow::Error),
    /// The environment can't be made, or the base can't be checked. A run that was new is gone again.
    Refused(anyhow::Error),
}

struct RunningTasks {
    tasks: JoinSet<Result<Event>>,
    agents: HashMap<AgentId, AbortHandle>,
}

async fn check_base(run: Arc<RunContext>, on_step: fn(Step)) -> Result<Event> {
    let (checker, header) = (&run.checker, &run.header);
    let baselines = base::check(checker, &header.must_pass, &on_step).await?;
    let results = baselines.iter().map(|baseline| result_of(&baseline.name, &baseline.outcome)).collect();
    let base = BaseChecks { by_role: checker.briefing(&baselines, &header.info.secret)?, results };
    Ok(Event::Begin { order: header.order.clone(), base: Some(base).filter(|_| !baselines.is_empty()) })
}

impl Run {
    /// Whatever the reason for stopping, no agent or command is left, and the journal is on the disk.
    pub async fn drive(mut self, options: RunOptions) -> Result<RunEnd> {
        let mut running = RunningTasks { tasks: JoinSet::new(), agents: HashMap::new() };
        let stop = self.turn(&mut running, options).await;
        running.tasks.shutdown().await;
        let synced = self.driver.journal.sync().await;
        if matches!(stop, Ok(RunEnd::Refused(_))) && self.resumed_after() == 0 {
            let Self { driver, run, owner, .. } = self;
            drop((driver, run));
            owner.remove()?;
        }
        stop.and_then(|stop| synced.map(|_| stop))
    }

    async fn turn(
        &mut self,
        running: &mut RunningTasks,
        RunOptions { notes, attended, mut interrupt, on_step }: RunOptions,
    ) -> Result<RunEnd> {
        self.driver.watcher = Some(notes);
        if !self.driver.ledger.has_begun() {
            running.tasks.spawn(check_base(self.run.clone(), on_step));
        }
        let mut effects = self.driver.outstanding();
        effects.extend(self.driver.take_posted(&self.owner).await?);
        let (journal, mut post) = (self.driver.journal.clone(), tokio::time::interval(POST_INTERVAL));
        let mut broken = std::pin::pin!(journal.broken());
        let mut tick = std::pin::pin!(tokio::time::sleep(Duration::ZERO));
        let mut due = None;
        loop {
            effects.into_iter().for_each(|effect| self.carry_out(running, effect));
            let ledger = &self.driver.ledger;
            if ledger.outcome().is_some() {
                return Ok(RunEnd::Over);
            }
            if !attended && ledger.is_idle() && ledger.questions().next().is_some() {
                return Ok(RunEnd::Waiting);
            }
            if due != ledger.next_tick() {
                due = ledger.next_tick();
                let wait = due.map_or(0, |at| at.saturating_sub(journal.now())).min(86_400_000);
                tick.as_mut().reset(tokio::time::Instant::now() + Duration::from_millis(wait));
            }
            effects = tokio::select! {
                Some(ask) = self.signals.requests.recv() => self.driver.ask(ask)?,
                Some(done) = running.tasks.join_next() => match done {
                    Ok(Err(error)) if !self.driver.ledger.has_begun() => return Ok(RunEnd::Refused(error)),
                    Ok(event) => self.driver.step(self.with_readers(event?))?,
                    Err(stopped) if stopped.is_cancelled() => Vec::new(),
                    Err(panic) => return Err(panic).context("the host has a fault of its own; the run can be resumed"),
                },
                () = &mut tick, if due.is_some() => {
                    due = None;
                    self.driver.step(Event::Tick)?
                }
                _ = post.tick() => self.driver.take_posted(&self.owner).await?,
                Some(Pause { error, ends_an_unpaid_run }) = self.signals.pauses.recv() => {
                    // A run with paid work in it waits, to go on once the fault is mended.
                    if ends_an_unpaid_run && !self.driver.ledger.has_spent() {
                        self.driver.step(Event::Fail { reason: error.to_string() })?;
                    }
                    return Ok(RunEnd::Paused(error));
                }
                error = &mut broken => return Err(error),
                _ = &mut interrupt => return Ok(RunEnd::Interrupted),
            };
        }
    }

    /// Adds the agents at work that have read a file which a landing changes.
    fn with_readers(&self, mut event: Event) -> Event {
        if let Event::Gated { gated: GateResult::Landed(landed), readers, .. } = &mut event {
            let reading = lock(&self.run.files_read);
            readers.extend(
                reading
                    .iter()
                    .filter(|(_, read)| landed.paths.iter().any(|path| read.contains(path)))
                    .map(|(agent, _)| *agent),
            );
            readers.sort();
        }
        event
    }

    fn carry_out(&mut self, running: &mut RunningTasks, effect: Effect) {
        let (run, component_set) = (self.run.clone(), self.component_set.clone());
        match effect {
            Effect::Invite { role, digest, brief } => drop(running.tasks.spawn(async move {
                let Bid { offer, stopped } = component_set.get(&role, digest).await?.bid(&run, &role, &brief).await?;
                Ok(Event::Bid { task: brief.id, role, offer, stopped })
            })),
            Effect::Start(assignment) => {
                let (agent, recorded) =
                    (assignment.agent, self.recorded_work.remove(&assignment.agent).unwrap_or_default());
                let handle = running.tasks.spawn(async move {
                    let loaded = component_set.get(&assignment.role, assignment.digest).await?;
                    Ok(Event::Finished { agent, finish: loaded.work(run, assignment, recorded).await? })
                });
                running.agents.insert(agent, handle);
            }
            Effect::Stop(agent) => running.agents.remove(&agent).iter().for_each(AbortHandle::abort),
            Effect::Gate(approval) => drop(running.tasks.spawn(async move {
                let task = approval.task;
                let gated = run.in_own_task(|run| Box::pin(async move { run.gate.land(&approval).await })).await;
                Ok(Event::Gated { task, gated, readers: Vec::new() })
            })),
            Effect::Confirm(agent, head_state) => drop(running.tasks.spawn(async move {
                let found = run.in_own_task(|run| Box::pin(async move { run.gate.examine(&head_state).await })).await;
                Ok(Event::Confirmed { agent, fault: found.err() })
            })),
            Effect::Publish(head_state) => drop(
                running
                    .tasks
                    .spawn(async move { Ok(Event::Published { published: run.gate.publish(&head_state).await? }) }),
            ),
            // The keeper has dealt with these.
            Effect::Note(_) | Effect::Reply(..) => {}
        }
    }
}
