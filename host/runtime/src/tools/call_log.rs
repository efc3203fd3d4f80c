//! One agent's record. Every call is first looked for in it, and only then made and added to it.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use remit_core::journal::{Call, Record};
use remit_core::ledger::RecordedBrief;
use remit_core::team::Limits;
use remit_core::types::{AgentId, Digest, Divergence, GuestStop, ToolError, lock, text};
use remit_store::journal::Journal;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::oneshot;
use wasmtime::Result;

use super::Answered;
use crate::wasm::Clock;

const CLOCK: &str = "clock.now";

/// What the journal holds of an agent that a stop cut short.
#[derive(Default)]
pub struct RecordedWork {
    /// What its brief said then.
    pub brief: Option<RecordedBrief>,
    pub calls: VecDeque<Call>,
    /// A request that the ledger has, and that it answers here.
    pub pending: Option<(Digest, oneshot::Receiver<Answered>)>,
    pub until: Until,
}

/// How far an agent is run.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Until {
    /// Through its record, and then for real.
    #[default]
    Done,
    /// Only through its record, which holds all that it did.
    ItsEnd,
    /// Only through its record, at whose end it was stopped.
    EndOfRecord,
}

pub struct CallLog {
    agent: AgentId,
    journal: Journal,
    /// When the run began, in milliseconds since 1970.
    started: i64,
    limits: Limits,
    state: Mutex<State>,
}

struct State {
    recorded: RecordedWork,
    calls: usize,
    bytes: u64,
    /// When the last call returned; `None` during a call.
    quiet_since: Option<Instant>,
    fault: Option<GuestStop>,
    has_diverged: bool,
}

/// How a call is matched with its record.
#[derive(Clone, Copy, PartialEq)]
pub enum Match {
    /// The role chose the arguments, and must choose the same.
    Exactly,
    /// The host made them up, with words or estimates that a later release may change.
    ByName,
}

fn diverged(how: Divergence) -> wasmtime::Error {
    GuestStop::Diverged(how).into()
}

/// The digest and the size of a call's arguments.
pub fn measure(args: &impl Serialize) -> serde_json::Result<(Digest, usize)> {
    let bytes = serde_json::to_vec(args)?;
    Ok((Digest::of(&bytes), bytes.len()))
}

impl CallLog {
    pub fn new(agent: AgentId, journal: Journal, started: i64, limits: Limits, recorded: RecordedWork) -> Self {
        let state =
            State { recorded, calls: 0, bytes: 0, quiet_since: Some(Instant::now()), fault: None, has_diverged: false };
        Self { agent, journal, started, limits, state: Mutex::new(state) }
    }

    /// Counts a call against the agent's limits, and gives its result if the record has one.
    pub fn begin<T: DeserializeOwned>(
        &self,
        name: &str,
        args: Digest,
        size: usize,
        matching: Match,
    ) -> Result<Option<Result<T, ToolError>>> {
        let mut state = lock(&self.state);
        if let Some(fault) = &state.fault {
            return Err(fault.clone().into());
        }
        state.calls += 1;
        state.bytes += size as u64;
        if state.calls > self.limits.calls {
            return Err(GuestStop::TooManyCalls { limit: self.limits.calls }.into());
        }
        if state.bytes > self.limits.journal {
            return Err(GuestStop::CallsTooLarge { limit: self.limits.journal }.into());
        }
        let Some(call) = state.recorded.calls.pop_front() else {
            return match state.recorded.until {
                Until::Done => Ok(None),
                Until::ItsEnd => Err(diverged(Divergence::ExtraCall { name: name.to_owned() })),
                Until::EndOfRecord => Err(GuestStop::EndOfRecord.into()),
            };
        };
        if call.name != name || (call.args != args && matching == Match::Exactly) {
            state.has_diverged = true;
            let number = state.calls;
            return Err(diverged(match call.name == name {
                true => Divergence::OtherArguments { number, name: call.name },
                false => Divergence::OtherCall { number, recorded: call.name, made: name.to_owned() },
            }));
        }
        state.bytes += call.result.len() as u64;
        serde_json::from_str(&call.result)
            .map(Some)
            .map_err(|_| diverged(Divergence::UnreadableResult { name: call.name }))
    }

    pub fn has_next(&self, name: &str) -> bool {
        lock(&self.state).recorded.calls.front().is_some_and(|call| call.name == name)
    }

    /// Resolves once an agent that was stopped has made all the calls in its record.
    pub async fn played_out(&self) {
        if lock(&self.state).recorded.until != Until::EndOfRecord {
            return std::future::pending().await;
        }
        while !lock(&self.state).recorded.calls.is_empty() {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
        if lock(&self.state).has_diverged {
            std::future::pending().await
        }
    }

    /// The request that was with the ledger at the stop, which a live call must be if there is one.
    pub fn rejoin(&self, args: Digest, matching: Match) -> Result<Option<oneshot::Receiver<Answered>>> {
        match lock(&self.state).recorded.pending.take() {
            Some((pending, _)) if pending != args && matching == Match::Exactly => {
                Err(diverged(Divergence::OtherPendingCall))
            }
            pending => Ok(pending.map(|(_, answer)| answer)),
        }
    }

    pub fn record<T: Serialize>(
        &self,
        name: &str,
        args: Digest,
        about: &str,
        millis: u64,
        result: &Result<T, ToolError>,
    ) -> Result<()> {
        tracing::debug!(agent = %self.agent, call = name, millis, refused = result.is_err(), "a tool was called");
        let result = serde_json::to_string(result)?;
        self.charge(result.len());
        self.journal.record(Record::Call(Call {
            agent: self.agent,
            name: name.to_owned(),
            args,
            about: text::clip(about, 200),
            millis,
            result,
        }));
        Ok(())
    }

    pub fn charge(&self, bytes: usize) {
        lock(&self.state).bytes += bytes as u64;
    }

    /// The agent doesn't count as quiet while the guard lives, and starts afresh when it goes.
    pub fn in_call(&self) -> InCall<'_> {
        lock(&self.state).quiet_since = None;
        InCall(self)
    }

    /// Resolves once the agent has gone `limit` without calling the host.
    pub async fn quiet_for(&self, limit: Duration) {
        loop {
            let quiet = lock(&self.state).quiet_since.map_or(Duration::ZERO, |since| since.elapsed());
            match limit.checked_sub(quiet).filter(|left| !left.is_zero()) {
                Some(left) => tokio::time::sleep(left).await,
                None => return,
            }
        }
    }

    /// Whether the agent, having ended, did all that its record says and kept to its limits.
    pub fn finish(&self) -> Result<()> {
        let state = lock(&self.state);
        match (&state.fault, state.recorded.calls.front()) {
            (Some(fault), _) => Err(fault.clone().into()),
            (None, Some(call)) => Err(diverged(Divergence::MissingCall { name: call.name.clone() })),
            (None, None) => Ok(()),
        }
    }

    fn read_clock(&self) -> Result<u64> {
        if let Some(recorded) = self.begin(CLOCK, Digest::ZERO, 0, Match::Exactly)? {
            return Ok(recorded?);
        }
        let now = self.started.unsigned_abs().saturating_add(self.journal.now());
        self.record(CLOCK, Digest::ZERO, "", 0, &Ok(now))?;
        Ok(now)
    }
}

pub struct InCall<'a>(&'a CallLog);

impl Drop for InCall<'_> {
    fn drop(&mut self) {
        lock(&self.0.state).quiet_since = Some(Instant::now());
    }
}

/// The run's own clock, which stands still while no host runs it.
impl Clock for CallLog {
    fn now(&self) -> Duration {
        Duration::from_millis(self.read_clock().unwrap_or_else(|error| {
            let stop = error
                .downcast::<GuestStop>()
                .unwrap_or_else(|error| GuestStop::Trapped { description: error.to_string() });
            lock(&self.state).fault.get_or_insert(stop);
            self.started.unsigned_abs().saturating_add(self.journal.now())
        }))
    }

    fn fault(&self) -> Option<GuestStop> {
        lock(&self.state).fault.clone()
    }
}
