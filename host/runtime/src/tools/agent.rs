//! One instance of a role, from its start to its bid or its result. Whatever it does ends it alone.

use std::sync::Arc;
use std::time::Duration;

use remit_core::journal::Record;
use remit_core::ledger::{Assignment, Brief, Budget, Finish, Offer};
use remit_core::team::Role;
use remit_core::types::{GuestStop, StopCause, json, text};
use serde_json::Value;
use wasmtime::{Store, Trap};
use wasmtime_wasi::{WasiCtxView, WasiView};

use super::bindings::{self, ToolsPre, wit};
use super::call_log::CallLog;
use super::context::AgentContext;
use super::{RecordedWork, RunContext};
use crate::wasm::{Clock, GuestLog, GuestState, WasmEngine};

const MAX_BID_TIME: Duration = Duration::from_secs(30);

/// A store's data.
pub struct Agent {
    pub(super) guest: GuestState,
    /// `Err` holds the brief's budget while the role only bids.
    pub(super) context: Result<AgentContext, Budget>,
}

impl Agent {
    pub(super) fn context(&mut self) -> wasmtime::Result<&mut AgentContext> {
        self.context.as_mut().map_err(|_| called_while_bidding())
    }
}

pub(super) fn called_while_bidding() -> wasmtime::Error {
    StopCause::Fault.because("it called a tool while it was bidding").into()
}

/// An offer, or why there is none.
pub struct Bid {
    pub offer: Result<Offer, String>,
    /// Set where the reason is the host's.
    pub stopped: Option<StopCause>,
}

impl From<GuestStop> for Bid {
    fn from(stop: GuestStop) -> Self {
        Self { offer: Err(stop.reason), stopped: Some(stop.cause) }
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
    pub(super) role: Role,
    pub(super) wasm: WasmEngine,
    pub(super) pre: ToolsPre<Agent>,
}

/// Keeps an agent's log however it ends, and its draft if it is stopped from outside.
struct AtWork<'a> {
    store: Store<Agent>,
    log: &'a GuestLog,
    has_ended: bool,
}

impl Drop for AtWork<'_> {
    fn drop(&mut self) {
        let Ok(context) = &self.store.data().context else { return };
        let (agent, journal, text) = (context.assignment.agent, &context.shared.gate.journal, self.log.text());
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

fn quiet_limit(shared: &RunContext, job: &str) -> Duration {
    Duration::from_millis(shared.team().jobs.get(job).map_or(0, |job| job.quiet))
}

impl LinkedRole {
    /// Makes one instance and throws it away, to see that one can be made.
    pub async fn try_out(&self, memory_limit: u64) -> Result<(), String> {
        let log = GuestLog::default();
        let guest = GuestState::new(Arc::new(StoppedClock(Duration::ZERO)), Default::default(), &log, memory_limit);
        let mut store = self.wasm.store(Agent { guest, context: Err(Budget::default()) });
        let made = tokio::time::timeout(MAX_BID_TIME, self.pre.instantiate_async(&mut store)).await;
        made.map_err(|_| "it hangs as it starts".to_owned())?.map(drop).map_err(|trap| explain(&trap, &log).reason)
    }

    pub async fn bid(&self, shared: &RunContext, name: &str, brief: &Brief) -> Bid {
        let (header, role) = (&shared.gate.header, &self.role);
        let (log, clock) =
            (GuestLog::default(), Arc::new(StoppedClock(Duration::from_millis(header.started.unsigned_abs()))));
        let guest = GuestState::new(
            clock,
            header.info.secret.derive("bid", &format!("{} {name}", brief.id)),
            &log,
            shared.team().limits.memory,
        );
        let mut store = self.wasm.store(Agent { guest, context: Err(brief.budget) });
        let limit = quiet_limit(shared, &role.job).min(MAX_BID_TIME);
        let bid = async {
            let instance = self.pre.instantiate_async(&mut store).await?;
            instance.remit_role_role().call_bid(&mut store, &bindings::brief(brief, &role.config)).await
        };
        match tokio::time::timeout(limit, bid).await {
            Ok(Ok(Ok(offer))) => match (Offer { cost: offer.cost, confidence: offer.confidence }).checked() {
                Ok(offer) => Bid { offer: Ok(offer), stopped: None },
                Err(reason) => StopCause::Fault.because(reason).into(),
            },
            Ok(Ok(Err(reason))) => Bid { offer: Err(text::clip(&reason, 2000)), stopped: None },
            Ok(Err(trap)) => explain(&trap, &log).into(),
            Err(_) => {
                StopCause::Slow.because(format!("it made no bid within {}", humantime::format_duration(limit))).into()
            }
        }
    }

    pub async fn work(
        &self,
        shared: Arc<RunContext>,
        mut assignment: Arc<Assignment>,
        mut recorded: RecordedWork,
    ) -> Finish {
        if let Some(told) = recorded.told.take() {
            Arc::make_mut(&mut assignment).brief.restore(told);
        }
        let (gate, agent, role) = (&shared.gate, assignment.agent, &self.role);
        let failed = |reason, change| Finish::stopped(StopCause::Host, reason, change);
        let view = match AgentContext::first_view(shared.workspace(), &assignment, &role.grant) {
            Ok(view) => view,
            Err(error) => return failed(format!("the host could not prepare its view: {error:#}"), None),
        };
        let (log, limits, limit) = (GuestLog::default(), shared.team().limits, quiet_limit(&shared, &role.job));
        let call_log = Arc::new(CallLog::new(agent, gate.journal.clone(), gate.header.started, limits, recorded));
        let guest = GuestState::new(
            call_log.clone(),
            gate.header.info.secret.derive("work", &agent.to_string()),
            &log,
            limits.memory,
        );
        let brief = bindings::brief(&assignment.brief, &role.config);
        let context = AgentContext {
            shared: shared.clone(),
            assignment,
            grant: role.grant.clone(),
            call_log: call_log.clone(),
            view,
            ran: Vec::new(),
        };
        let store = self.wasm.store(Agent { guest, context: Ok(context) });
        let mut at_work = AtWork { store, log: &log, has_ended: false };

        let work = async {
            let instance = self.pre.instantiate_async(&mut at_work.store).await?;
            let returned = instance.remit_role_role().call_work(&mut at_work.store, &brief).await?;
            call_log.finish().map(|()| returned)
        };
        let returned = tokio::select! {
            returned = work => returned.map_err(|trap| explain(&trap, &log)),
            () = call_log.played_out() => Err(StopCause::EndOfRecord.because("its record ends here")),
            () = call_log.quiet_for(limit) => {
                let quiet = humantime::format_duration(limit);
                Err(StopCause::Slow.because(format!("it was quiet for {quiet} (the `quiet` of `{}`)", role.job)))
            }
        };
        at_work.has_ended = true;
        let Ok(context) = &mut at_work.store.data_mut().context else { return failed("it had no task".into(), None) };
        let change = match context.change() {
            Ok(change) => change,
            Err(error) => return failed(format!("the host could not commit its draft: {error:#}"), None),
        };
        match returned.map(|returned| returned.map(|output| json::parse("the output", &output))) {
            Ok(Ok(Ok(output))) => {
                Finish::Delivered { output, change, ran: Value::Array(std::mem::take(&mut context.ran)) }
            }
            Ok(Ok(Err(refusal))) => Finish::stopped(StopCause::Fault, refusal.message, change),
            Ok(Err(failure)) => Finish::GaveUp { failure: failure.into(), change, stopped: None },
            Err(stop) => Finish::stopped(stop.cause, stop.reason, change),
        }
    }
}

/// A limit is told as it is. A crash comes with what the guest printed last, and where it was.
fn explain(error: &wasmtime::Error, log: &GuestLog) -> GuestStop {
    error.downcast_ref::<GuestStop>().cloned().unwrap_or_else(|| StopCause::Fault.because(describe_trap(error, log)))
}

fn describe_trap(error: &wasmtime::Error, log: &GuestLog) -> String {
    let cause = error.root_cause().to_string();
    // Wasmtime keeps this error's type to itself. Only the wording hangs on it.
    if cause.contains("fuel") {
        return "it passed the host more than 32 MiB in one call".into();
    }
    let cause = match error.downcast_ref::<Trap>() {
        Some(Trap::StackOverflow) => "its stack overflowed".to_owned(),
        Some(Trap::UnreachableCodeReached) => "it crashed".to_owned(),
        _ => format!("it trapped ({cause})"),
    };
    let frames =
        error.downcast_ref::<wasmtime::WasmBacktrace>().map(wasmtime::WasmBacktrace::frames).unwrap_or_default();
    let frames: Vec<_> = frames
        .iter()
        .filter_map(|frame| frame.func_name())
        .map(demangle)
        .skip_while(|name| is_panicking(name))
        .map(|name| format!("\n  at {name}"))
        .collect();
    let printed =
        text::head_and_tail(log.text().split("\nnote: run with `RUST_BACKTRACE").next().unwrap_or_default(), 4000);
    format!("{cause}{}{printed}{}", if printed.is_empty() { "" } else { ": " }, frames.concat())
}

/// The frames in which a runtime deals with a crash, which tell its author nothing.
fn is_panicking(frame: &str) -> bool {
    ["abort", "std::", "__rustc::", "core::panicking"].iter().any(|start| frame.starts_with(start))
}

fn demangle(name: &str) -> String {
    text::clip(&format!("{:#}", rustc_demangle::demangle(name)), 160)
}
