//! One instance of a role, from its start to its bid or its result. Whatever it does ends it alone.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use remit_core::journal::Record;
use remit_core::ledger::{Assignment, Brief, Budget, Finish, Inconsistent, Offer};
use remit_core::team::Role;
use remit_core::types::{Digest, GuestStop, Millis, Reason, StopCause, json, text};
use wasmtime_wasi::{WasiCtxView, WasiView};

use super::bindings::{self, wit};
use super::call_log::CallLog;
use super::context::AgentContext;
use super::linking::{Instance, LinkedComponent};
use super::traps::explain;
use super::{RecordedWork, RunContext};
use crate::wasm::{Clock, GuestLog, GuestState};

const MAX_BID_TIME: Millis = 30_000;

/// A store's data.
pub struct Agent {
    pub(super) guest: GuestState,
    pub(super) activity: Activity,
}

pub(super) enum Activity {
    /// No tool can be called. `budget` is the brief's.
    Bidding {
        budget: Budget,
    },
    Working(AgentContext),
}

impl Agent {
    pub(super) fn context(&mut self) -> wasmtime::Result<&mut AgentContext> {
        match &mut self.activity {
            Activity::Working(context) => Ok(context),
            Activity::Bidding { .. } => Err(GuestStop::CalledWhileBidding.into()),
        }
    }
}

/// An offer, or why there is none.
pub struct Bid {
    pub offer: Result<Offer, Reason>,
    /// Set where the reason is the host's.
    pub stopped: Option<StopCause>,
}

impl From<GuestStop> for Bid {
    fn from(stop: GuestStop) -> Self {
        Self { offer: Err(Reason::Quoted(stop.to_string())), stopped: Some(stop.cause()) }
    }
}

impl AsMut<GuestState> for Agent {
    fn as_mut(&mut self) -> &mut GuestState {
        &mut self.guest
    }
}

impl WasiView for Agent {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        self.guest.wasi()
    }
}

impl wit::types::Host for Agent {}

/// A bid sees the time at which the run began, so that it needs no record.
struct StoppedClock(Duration);

impl Clock for StoppedClock {
    fn now(&self) -> Duration {
        self.0
    }

    fn fault(&self) -> Option<GuestStop> {
        None
    }
}

/// A component that is linked for one role, and ready to be instantiated.
pub struct LinkedRole {
    pub role: Role,
    pub component: LinkedComponent,
}

/// Keeps an agent's log however it ends, and its draft if it is stopped from outside.
struct Working<'a> {
    instance: Instance,
    log: &'a GuestLog,
    has_ended: bool,
}

impl Drop for Working<'_> {
    fn drop(&mut self) {
        let Activity::Working(context) = &self.instance.store.data().activity else { return };
        let (agent, journal, text) = (context.assignment.agent, &context.run.journal, self.log.text());
        if !text.is_empty() {
            journal.record(Record::Log { agent, text });
        }
        if !self.has_ended
            && let Ok(Some(change)) = context.change()
        {
            journal.record(Record::Draft { agent, change });
        }
    }
}

impl LinkedRole {
    /// Makes one instance and throws it away. Returns why it can't start, if it can't.
    pub async fn try_out(&self, memory_limit: u64) -> Result<Option<GuestStop>> {
        let log = GuestLog::default();
        let guest = GuestState::new(Arc::new(StoppedClock(Duration::ZERO)), Digest::ZERO, &log, memory_limit);
        let mut instance =
            self.component.prepare(Agent { guest, activity: Activity::Bidding { budget: Budget::default() } })?;
        match tokio::time::timeout(Duration::from_millis(MAX_BID_TIME), instance.start()).await {
            Ok(Ok(_)) => Ok(None),
            Ok(Err(trap)) => explain(trap, &log).map(Some),
            Err(_) => Ok(Some(GuestStop::SlowBid { limit: MAX_BID_TIME })),
        }
    }

    /// How long the role may go without calling the host.
    fn quiet_limit(&self, run: &RunContext) -> Result<Millis> {
        Ok(run.team.jobs.get(&self.role.job).ok_or_else(|| Inconsistent::NoJob(self.role.job.clone()))?.quiet)
    }

    /// An error is the host's, and never the role's.
    pub async fn bid(&self, run: &RunContext, name: &str, brief: &Brief) -> Result<Bid> {
        let log = GuestLog::default();
        let clock = Arc::new(StoppedClock(Duration::from_millis(run.header.started.unsigned_abs())));
        let seed = run.secret().derive("bid", &format!("{} {name}", brief.id));
        let guest = GuestState::new(clock, seed, &log, run.team.limits.memory);
        let mut instance =
            self.component.prepare(Agent { guest, activity: Activity::Bidding { budget: brief.budget } })?;
        let limit = self.quiet_limit(run)?.min(MAX_BID_TIME);
        let bid = async {
            let exports = instance.start().await?;
            exports.remit_role_role().call_bid(&mut instance.store, &bindings::brief(brief, &self.role.config)).await
        };
        Ok(match tokio::time::timeout(Duration::from_millis(limit), bid).await {
            Ok(Ok(Ok(offer))) => match (Offer { cost: offer.cost, confidence: offer.confidence }).checked() {
                Ok(offer) => Bid { offer: Ok(offer), stopped: None },
                Err(reason) => GuestStop::BadResult(Box::new(reason)).into(),
            },
            Ok(Ok(Err(declined))) => Bid { offer: Err(Reason::Quoted(text::clip(&declined, 2000))), stopped: None },
            Ok(Err(trap)) => explain(trap, &log)?.into(),
            Err(_) => GuestStop::SlowBid { limit }.into(),
        })
    }

    /// Runs one attempt, through its recorded calls first. An error is the host's, and never the role's.
    pub async fn work(
        &self,
        run: Arc<RunContext>,
        mut assignment: Arc<Assignment>,
        mut recorded: RecordedWork,
    ) -> Result<Finish> {
        if let Some(brief) = recorded.brief.take() {
            Arc::make_mut(&mut assignment).brief.restore(brief);
        }
        let agent = assignment.agent;
        let limits = run.team.limits;
        let quiet_limit = self.quiet_limit(&run)?;
        let view = AgentContext::first_view(&run.workspace, &assignment, &self.role.grant)?;
        let log = GuestLog::default();
        let call_log = Arc::new(CallLog::new(agent, run.journal.clone(), run.header.started, limits, recorded));
        let guest =
            GuestState::new(call_log.clone(), run.secret().derive("work", &agent.to_string()), &log, limits.memory);
        let brief = bindings::brief(&assignment.brief, &self.role.config);
        let context = AgentContext {
            run,
            assignment,
            grant: self.role.grant.clone(),
            call_log: call_log.clone(),
            view,
            ran: Vec::new(),
        };
        let instance = self.component.prepare(Agent { guest, activity: Activity::Working(context) })?;
        let mut working = Working { instance, log: &log, has_ended: false };

        let work = async {
            let exports = working.instance.start().await?;
            let returned = exports.remit_role_role().call_work(&mut working.instance.store, &brief).await?;
            call_log.finish().map(|()| returned)
        };
        let returned = tokio::select! {
            returned = work => match returned {
                Ok(returned) => Ok(returned),
                Err(trap) => Err(explain(trap, &log)?),
            },
            () = call_log.played_out() => Err(GuestStop::EndOfRecord),
            () = call_log.quiet_for(Duration::from_millis(quiet_limit)) => {
                Err(GuestStop::Quiet { limit: quiet_limit, job: self.role.job.clone() })
            }
        };
        working.has_ended = true;
        let context = working.instance.store.data_mut().context()?;
        let change = context.change()?;
        Ok(match returned {
            Ok(Ok(output)) => match json::parse("the output", &output) {
                Ok(output) => Finish::Delivered { output, change, ran: std::mem::take(&mut context.ran) },
                Err(refusal) => Finish::stopped(&GuestStop::BadResult(Box::new(refusal.into())), change),
            },
            Ok(Err(failure)) => Finish::GaveUp { failure: failure.into(), change, stopped: None },
            Err(stop) => Finish::stopped(&stop, change),
        })
    }
}
