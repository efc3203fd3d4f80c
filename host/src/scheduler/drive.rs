//! The loop: one event at a time into the ledger, and one tokio task for each thing that it asks for.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::FutureExt;
use tokio::sync::{mpsc, oneshot};
use tokio::task::{AbortHandle, JoinSet};

use super::{Run, Step, base};
use crate::gate::result_of;
use crate::ledger::{BaseChecks, Effect, Event, Finish, Gated, Note};
use crate::tools::{Bid, Halt, Shared};
use crate::types::{AgentId, Millis, Stopped, lock};

/// How often the run looks for what `answer`, `cancel` and `swap` have posted.
const POST_INTERVAL: Duration = Duration::from_millis(100);

/// How the outside takes part in a run.
pub struct Attendance {
    pub notes: mpsc::UnboundedSender<(Millis, Note)>,
    /// Whether a person is there to answer. If not, the run stops once only questions are left.
    pub attended: bool,
    pub interrupt: oneshot::Receiver<()>,
    /// Hears what goes on before the first task.
    pub on_step: fn(Step),
}

impl Attendance {
    /// For a run that nobody watches. Dropping the sender interrupts it.
    pub fn none() -> (Self, oneshot::Sender<()>) {
        let (interrupter, interrupt) = oneshot::channel();
        (Self { notes: mpsc::unbounded_channel().0, attended: false, interrupt, on_step: |_| {} }, interrupter)
    }
}

/// Why a process stopped driving a run.
pub enum Stop {
    Over,
    Waiting,
    Interrupted,
    /// A fault outside the host that only a person can mend.
    Halted(anyhow::Error),
    /// The environment can't be made, or the base can't be checked. A run that was new is gone again.
    Refused(anyhow::Error),
}

struct Crew {
    tasks: JoinSet<Result<Event>>,
    agents: HashMap<AgentId, AbortHandle>,
}

async fn check_base(shared: Arc<Shared>, on_step: fn(Step)) -> Result<Event> {
    let (acceptance, header) = (&shared.gate.acceptance, &shared.gate.header);
    let baselines = base::check(acceptance, &header.must_pass, &on_step).await?;
    let results = baselines.iter().map(|baseline| result_of(&baseline.name, &baseline.outcome)).collect();
    let base = BaseChecks { by_role: acceptance.briefing(&baselines, &header.charter.seal)?, results };
    Ok(Event::Begin { order: header.order.clone(), base: Some(base).filter(|_| !baselines.is_empty()) })
}

impl Run {
    /// Whatever the reason for stopping, no agent or command is left, and the journal is on the disk.
    pub async fn drive(mut self, attendance: Attendance) -> Result<Stop> {
        let mut crew = Crew { tasks: JoinSet::new(), agents: HashMap::new() };
        let stop = self.turn(&mut crew, attendance).await;
        crew.tasks.shutdown().await;
        let synced = self.keeper.journal.sync().await;
        if matches!(stop, Ok(Stop::Refused(_))) && self.resumed_after() == 0 {
            let Self { keeper, shared, owner, .. } = self;
            drop((keeper, shared));
            owner.remove()?;
        }
        stop.and_then(|stop| synced.map(|_| stop))
    }

    async fn turn(
        &mut self,
        crew: &mut Crew,
        Attendance { notes, attended, mut interrupt, on_step }: Attendance,
    ) -> Result<Stop> {
        self.keeper.watcher = Some(notes);
        if !self.keeper.ledger.has_begun() {
            crew.tasks.spawn(check_base(self.shared.clone(), on_step));
        }
        let mut effects = self.keeper.outstanding();
        effects.extend(self.keeper.take_posted(&self.owner).await?);
        let (journal, mut post) = (self.keeper.journal.clone(), tokio::time::interval(POST_INTERVAL));
        let mut broken = std::pin::pin!(journal.broken());
        let mut tick = std::pin::pin!(tokio::time::sleep(Duration::ZERO));
        let mut due = None;
        loop {
            effects.into_iter().for_each(|effect| self.carry_out(crew, effect));
            let ledger = &self.keeper.ledger;
            if ledger.outcome().is_some() {
                return Ok(Stop::Over);
            }
            if !attended && ledger.is_idle() && ledger.questions().next().is_some() {
                return Ok(Stop::Waiting);
            }
            if due != ledger.next_tick() {
                due = ledger.next_tick();
                let wait = due.map_or(0, |at| at.saturating_sub(journal.now())).min(86_400_000);
                tick.as_mut().reset(tokio::time::Instant::now() + Duration::from_millis(wait));
            }
            effects = tokio::select! {
                Some(ask) = self.asks.recv() => self.keeper.ask(ask),
                Some(done) = crew.tasks.join_next() => match done {
                    Ok(Err(error)) if !self.keeper.ledger.has_begun() => return Ok(Stop::Refused(error)),
                    Ok(event) => self.keeper.step(self.with_readers(event?)),
                    Err(stopped) if stopped.is_cancelled() => Vec::new(),
                    Err(panic) => return Err(panic).context("the host has a fault of its own; the run can be resumed"),
                },
                () = &mut tick, if due.is_some() => {
                    due = None;
                    self.keeper.step(Event::Tick)
                }
                _ = post.tick() => self.keeper.take_posted(&self.owner).await?,
                Some(Halt { error, ends_an_unpaid_run }) = self.halts.recv() => {
                    // A run with paid work in it waits, to go on once the fault is mended.
                    if ends_an_unpaid_run && !self.keeper.ledger.has_spent() {
                        self.keeper.step(Event::Fail { reason: error.to_string() });
                    }
                    return Ok(Stop::Halted(error));
                }
                error = &mut broken => return Err(error),
                _ = &mut interrupt => return Ok(Stop::Interrupted),
            };
        }
    }

    /// Adds the agents at work that have read a file which a landing changes.
    fn with_readers(&self, mut event: Event) -> Event {
        if let Event::Gated { gated: Gated::Landed(landed), readers, .. } = &mut event {
            let reading = lock(&self.shared.reading);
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

    fn carry_out(&mut self, crew: &mut Crew, effect: Effect) {
        let (shared, cast) = (self.shared.clone(), self.cast.clone());
        match effect {
            Effect::Invite { role, digest, brief } => drop(crew.tasks.spawn(async move {
                let Bid { offer, stopped } = cast.get(&role, digest).await?.bid(&shared, &role, &brief).await;
                Ok(Event::Bid { task: brief.id, role, offer, stopped })
            })),
            Effect::Start(assignment) => {
                let (agent, past) = (assignment.agent, self.pasts.remove(&assignment.agent).unwrap_or_default());
                let handle = crew.tasks.spawn(async move {
                    let loaded = cast.get(&assignment.role, assignment.digest).await?;
                    let finish = AssertUnwindSafe(loaded.work(shared, assignment, past)).catch_unwind().await;
                    let failed =
                        |_| Finish::stopped(Stopped::Host, "the host failed while it served this agent".into(), None);
                    Ok(Event::Finished { agent, finish: finish.unwrap_or_else(failed) })
                });
                crew.agents.insert(agent, handle);
            }
            Effect::Stop(agent) => crew.agents.remove(&agent).iter().for_each(AbortHandle::abort),
            Effect::Gate(approval) => drop(crew.tasks.spawn(async move {
                let task = approval.task;
                let gated = shared.at_the_gate(|gate| Box::pin(async move { gate.land(&approval).await })).await;
                Ok(Event::Gated { task, gated, readers: Vec::new() })
            })),
            Effect::Confirm(agent, closing) => drop(crew.tasks.spawn(async move {
                let found = shared.at_the_gate(|gate| Box::pin(async move { gate.examine(&closing).await })).await;
                Ok(Event::Confirmed { agent, fault: found.err() })
            })),
            Effect::Close(closing) => drop(
                crew.tasks.spawn(async move { Ok(Event::Closed { published: shared.gate.publish(&closing).await? }) }),
            ),
            // The keeper has dealt with these.
            Effect::Note(_) | Effect::Reply(..) => {}
        }
    }
}
