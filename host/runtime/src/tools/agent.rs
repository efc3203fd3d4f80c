//! Runs one instance of a role, to get its bid or to work on a task.
//!
//! If the instance crashes or exceeds a limit, only that bid or attempt fails.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use remit_core::journal::Record;
use remit_core::ledger::{Assignment, Brief, Budget, Finish, Inconsistent, Offer};
use remit_core::team::Role;
use remit_core::types::{Digest, GuestStop, Millis, Reason, StopCause, Tool, json, text};
use serde_json::Value;
use wasmtime_wasi::{WasiCtxView, WasiView};

use super::bindings::{self, wit};
use super::call_log::CallLog;
use super::context::AgentContext;
use super::conversation::Citations;
use super::linking::{Instance, LinkedComponent};
use super::traps::explain_trap;
use super::{RecordedWork, RunContext};
use crate::wasm::{FixedClock, GuestLog, GuestState};

const MAX_BID_TIME: Millis = 30_000;
/// How much is kept of a role's reason for declining to bid.
const MAX_DECLINE_LENGTH: usize = 2000;

/// The host's state for one instance. It is the data in the instance's Wasmtime store, and implements every tool.
pub struct Agent {
    pub(super) guest: GuestState,
    pub(super) activity: Activity,
    pub(super) citations: Citations,
}

/// What an instance was started for.
pub(super) enum Activity {
    /// It is making a bid, and may not call the tools in its grant. `budget` is the budget in its brief.
    Bidding { budget: Budget },
    /// It is making an attempt at a task.
    Working(AgentContext),
}

impl Agent {
    fn new(guest: GuestState, activity: Activity) -> Self {
        Self { guest, activity, citations: Citations::default() }
    }

    /// Returns the context that a tool needs. Traps if the agent is only bidding.
    pub(super) fn context(&mut self) -> wasmtime::Result<&mut AgentContext> {
        match &mut self.activity {
            Activity::Working(context) => Ok(context),
            Activity::Bidding { .. } => Err(GuestStop::CalledWhileBidding.into()),
        }
    }
}

/// A role's response to an invitation to bid.
pub struct Bid {
    /// The offer, or the reason why there is none.
    pub offer: Result<Offer, Reason>,
    /// Why the host stopped the role, if it did. It is `None` if the role made an offer or declined.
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

/// A component that is linked for one role, and ready to be instantiated.
pub struct LinkedRole {
    pub role: Role,
    pub component: LinkedComponent,
    /// The tools that the component imports, which may be fewer than the role is granted.
    pub imports: BTreeSet<Tool>,
}

/// A working instance. Dropping it journals the agent's log, and also its draft if it was stopped from outside.
struct Attempt<'a> {
    instance: Instance,
    log: &'a GuestLog,
    /// Whether the attempt has a result, which then carries the draft.
    has_ended: bool,
}

impl Drop for Attempt<'_> {
    fn drop(&mut self) {
        let Activity::Working(context) = &self.instance.store.data().activity else { return };
        let agent = context.assignment.agent;
        let journal = &context.run.journal;
        let text = self.log.text();
        if !text.is_empty() {
            journal.record(Record::Log { agent, text });
        }
        if self.has_ended {
            return;
        }
        match context.commit_draft() {
            Ok(Some(change)) => journal.record(Record::Draft { agent, change }),
            Ok(None) => {}
            // A resumed run makes the draft again from the agent's recorded calls.
            Err(error) => tracing::warn!(%agent, "the stopped agent's draft was not saved: {error:#}"),
        }
    }
}

/// How a role's `work` function returned.
enum Returned {
    Output(Value),
    GaveUp(wit::types::Failure),
    /// The output is not JSON, or has a false quote.
    Refused(Reason),
}

impl AgentContext {
    async fn check_returned(&self, returned: Result<String, wit::types::Failure>) -> wasmtime::Result<Returned> {
        Ok(match returned.map(|output| json::parse("the output", &output)) {
            Ok(Ok(output)) => match self.with_checked_quotes(output).await? {
                Ok(output) => Returned::Output(output),
                Err(refusal) => Returned::Refused(Reason::Quoted(refusal.message)),
            },
            Ok(Err(refusal)) => Returned::Refused(refusal.into()),
            Err(failure) => Returned::GaveUp(failure),
        })
    }
}

impl LinkedRole {
    /// Tests whether the component can start, by making one instance and discarding it. Returns the reason if not.
    pub async fn check_starts(&self, memory_limit: u64) -> Result<Option<GuestStop>> {
        let log = GuestLog::default();
        let guest = GuestState::new(Arc::new(FixedClock(Duration::ZERO)), Digest::ZERO, &log, memory_limit);
        let activity = Activity::Bidding { budget: Budget::default() };
        let mut instance = self.component.prepare(|_| Agent::new(guest, activity))?;
        match tokio::time::timeout(Duration::from_millis(MAX_BID_TIME), instance.start()).await {
            Ok(Ok(_exports)) => Ok(None),
            Ok(Err(trap)) => explain_trap(trap, &log).map(Some),
            Err(_elapsed) => Ok(Some(GuestStop::SlowBid { limit: MAX_BID_TIME })),
        }
    }

    /// How long the role may go without calling the host.
    fn quiet_limit(&self, run: &RunContext) -> Result<Millis> {
        let job = run.team.jobs.get(&self.role.job).ok_or_else(|| Inconsistent::NoJob(self.role.job.clone()))?;
        Ok(job.quiet)
    }

    /// Asks the role called `name` to bid for a task. An error means that the host failed, and never that the role did.
    pub async fn bid(&self, run: &RunContext, name: &str, brief: &Brief) -> Result<Bid> {
        let log = GuestLog::default();
        let clock = Arc::new(FixedClock(Duration::from_millis(run.header.started.unsigned_abs())));
        let seed = run.secret().derive("bid", &format!("{} {name}", brief.id));
        let guest = GuestState::new(clock, seed, &log, run.team.limits.memory);
        let activity = Activity::Bidding { budget: brief.budget };
        let mut instance = self.component.prepare(|_| Agent::new(guest, activity))?;
        let limit = self.quiet_limit(run)?.min(MAX_BID_TIME);
        let call = async {
            let exports = instance.start().await?;
            let brief = bindings::to_wit_brief(brief, &self.role.config);
            exports.remit_role_role().call_bid(&mut instance.store, &brief).await
        };
        let returned = match tokio::time::timeout(Duration::from_millis(limit), call).await {
            Ok(Ok(returned)) => returned,
            Ok(Err(trap)) => return Ok(explain_trap(trap, &log)?.into()),
            Err(_elapsed) => return Ok(GuestStop::SlowBid { limit }.into()),
        };
        Ok(match returned {
            Ok(offer) => match (Offer { cost: offer.cost, confidence: offer.confidence }).validate() {
                Ok(offer) => Bid { offer: Ok(offer), stopped: None },
                Err(reason) => GuestStop::BadResult(Box::new(reason)).into(),
            },
            Err(declined) => {
                let reason = Reason::Quoted(text::clip(&declined, MAX_DECLINE_LENGTH));
                Bid { offer: Err(reason), stopped: None }
            }
        })
    }

    /// Runs one attempt at a task. The agent's first calls are answered from `recorded`.
    ///
    /// An error means that the host failed, and never that the role did.
    pub async fn work(
        &self,
        run: Arc<RunContext>,
        mut assignment: Arc<Assignment>,
        mut recorded: RecordedWork,
    ) -> Result<Finish> {
        if let Some(brief) = recorded.brief.take() {
            Arc::make_mut(&mut assignment).brief.restore(*brief);
        }
        let agent = assignment.agent;
        let limits = run.team.limits;
        let quiet_limit = self.quiet_limit(&run)?;
        let view = AgentContext::initial_view(&run.workspace, &assignment, &self.role.grant)?;
        let log = GuestLog::default();
        let call_log = Arc::new(CallLog::new(agent, run.journal.clone(), run.header.started, limits, recorded));
        let seed = run.secret().derive("work", &agent.to_string());
        let guest = GuestState::new(call_log.clone(), seed, &log, limits.memory);
        let brief = bindings::to_wit_brief(&assignment.brief, &self.role.config);
        let context = |is_pooled| AgentContext {
            run,
            assignment,
            grant: self.role.grant.clone(),
            imports: self.imports.clone(),
            call_log: call_log.clone(),
            view,
            commands_run: Vec::new(),
            installed_draft: None,
            comments: Vec::new(),
            is_pooled,
        };
        let instance = self.component.prepare(|is_pooled| Agent::new(guest, Activity::Working(context(is_pooled))))?;
        let mut attempt = Attempt { instance, log: &log, has_ended: false };

        let call = async {
            // These steps are boxed, so that an agent doesn't keep room for them during all of its work.
            let exports = Box::pin(attempt.instance.start()).await?;
            let returned = exports.remit_role_role().call_work(&mut attempt.instance.store, &brief).await?;
            let finish = Box::pin(attempt.instance.store.data_mut().context()?.check_returned(returned)).await?;
            call_log.check_finished().map(|()| finish)
        };
        let result = tokio::select! {
            biased;
            result = call => match result {
                Ok(returned) => Ok(returned),
                Err(trap) => Err(explain_trap(trap, &log)?),
            },
            () = call_log.wait_for_end_of_record() => Err(GuestStop::EndOfRecord),
            () = call_log.wait_until_quiet_for(Duration::from_millis(quiet_limit)) => {
                Err(GuestStop::Quiet { limit: quiet_limit, job: self.role.job.clone() })
            }
        };
        attempt.has_ended = true;
        finish_attempt(attempt.instance.store.data_mut().context()?, result)
    }
}

/// Commits the agent's draft, and describes for the ledger how its attempt ended.
fn finish_attempt(context: &mut AgentContext, result: Result<Returned, GuestStop>) -> Result<Finish> {
    let change = context.commit_draft()?;
    Ok(match result {
        Ok(Returned::Output(output)) => {
            Finish::Delivered { output, change, commands_run: std::mem::take(&mut context.commands_run) }
        }
        Ok(Returned::Refused(reason)) => Finish::stopped(&GuestStop::BadResult(Box::new(reason)), change),
        Ok(Returned::GaveUp(failure)) => Finish::GaveUp { failure: failure.into(), change, stopped: None },
        Err(stop) => Finish::stopped(&stop, change),
    })
}
