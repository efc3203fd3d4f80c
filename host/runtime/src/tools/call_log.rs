//! Records one agent's calls to the host, and answers them from the journal on a resume or a replay.
//!
//! Each call is first looked up among the recorded calls. It is made for real, and recorded, only when there are none
//! left. The log also enforces the limits on the number and size of an agent's calls.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use remit_core::journal::{Call, Record};
use remit_core::ledger::RecordedBrief;
use remit_core::team::Limits;
use remit_core::types::{AgentId, Digest, Divergence, GuestStop, ToolError, json, lock, text};
use remit_store::journal::Journal;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::oneshot;
use wasmtime::Result;

use super::SizedReply;
use crate::wasm::Clock;

/// The name under which a reading of the clock is journaled.
const CLOCK_CALL: &str = "clock.now";
/// The longest description of a call that is journaled.
const MAX_ABOUT_LENGTH: usize = 200;
/// How often a replay looks whether a stopped agent has made all of its recorded calls.
const END_OF_RECORD_POLL: Duration = Duration::from_millis(2);

/// What the journal holds about an agent that is being resumed or replayed. It is empty for a new agent.
#[derive(Default)]
pub struct RecordedWork {
    /// The brief in the words that the agent was first given.
    pub brief: Option<Box<RecordedBrief>>,
    /// The recorded calls that the agent has yet to repeat, oldest first.
    pub calls: VecDeque<Call>,
    pub pending: Option<PendingRequest>,
    pub mode: AgentMode,
}

/// A request that the ledger had received, but not answered, when the run stopped.
pub struct PendingRequest {
    pub args: Digest,
    pub reply: oneshot::Receiver<SizedReply>,
}

/// What happens when an agent has used up its recorded calls.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum AgentMode {
    /// Its further calls are made for real.
    #[default]
    Live,
    /// The agent finished in the recorded run, so a further call is a divergence.
    ReplayFinished,
    /// The agent was stopped in the recorded run, so it is stopped here too.
    ReplayStopped,
}

/// The calls of one agent: those that are recorded, and the totals that count against its limits.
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
    /// How many calls the agent has made.
    calls: usize,
    /// The total size of their arguments and results.
    bytes: u64,
    /// When the last call returned.
    quiet_since: Instant,
    /// How many calls are under way. Those that the host makes for an outside agent are inside the role's own.
    open_calls: usize,
    /// An error from reading the clock. A clock can't trap, so the agent is stopped at the next opportunity.
    pending_stop: Option<GuestStop>,
    /// Whether the agent has made a call that differs from the recorded one.
    has_diverged: bool,
}

/// What a call must have in common with the recorded one.
#[derive(Clone, Copy, PartialEq)]
pub enum MatchBy {
    /// The role chose the arguments, so it must choose the same ones again.
    NameAndArguments,
    /// The host chose the arguments, and they hold wording or estimates that a later release may change.
    Name,
}

fn diverged(how: Divergence) -> wasmtime::Error {
    GuestStop::Diverged(how).into()
}

/// Returns the digest and the size of a call's arguments, as JSON.
pub fn digest_and_size(args: &impl Serialize) -> serde_json::Result<(Digest, usize)> {
    let bytes = json::bytes(args)?;
    Ok((Digest::of(&bytes), bytes.len()))
}

impl CallLog {
    pub fn new(agent: AgentId, journal: Journal, started: i64, limits: Limits, recorded: RecordedWork) -> Self {
        let state = State {
            recorded,
            calls: 0,
            bytes: 0,
            quiet_since: Instant::now(),
            open_calls: 0,
            pending_stop: None,
            has_diverged: false,
        };
        Self { agent, journal, started, limits, state: Mutex::new(state) }
    }

    /// Counts a call against the agent's limits, and returns its recorded result.
    ///
    /// `None` means that the call must be made for real. An error stops the agent.
    pub fn begin_call<T: DeserializeOwned>(
        &self,
        name: &str,
        args: Digest,
        size: usize,
        match_by: MatchBy,
    ) -> Result<Option<Result<T, ToolError>>> {
        let mut state = lock(&self.state);
        if let Some(stop) = &state.pending_stop {
            return Err(stop.clone().into());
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
            return match state.recorded.mode {
                AgentMode::Live => Ok(None),
                AgentMode::ReplayFinished => Err(diverged(Divergence::ExtraCall { name: name.to_owned() })),
                AgentMode::ReplayStopped => Err(GuestStop::EndOfRecord.into()),
            };
        };
        let number = state.calls;
        if call.name != name {
            state.has_diverged = true;
            return Err(diverged(Divergence::OtherCall { number, recorded: call.name, made: name.to_owned() }));
        }
        if match_by == MatchBy::NameAndArguments && call.args != args {
            state.has_diverged = true;
            return Err(diverged(Divergence::OtherArguments { number, name: call.name }));
        }

        state.bytes += call.result.len() as u64;
        match serde_json::from_str(&call.result) {
            Ok(result) => Ok(Some(result)),
            Err(_) => Err(diverged(Divergence::UnreadableResult { name: call.name })),
        }
    }

    /// Passes over the next recorded calls, for as long as they have one of these names. They still count against the
    /// agent's limits.
    pub fn skip_recorded(&self, names: &[&str]) {
        let mut state = lock(&self.state);
        while let Some(call) = state.recorded.calls.pop_front_if(|call| names.contains(&call.name.as_str())) {
            state.calls += 1;
            state.bytes += call.result.len() as u64;
        }
    }

    /// Whether the agent has recorded calls left to repeat.
    pub fn is_repeating(&self) -> bool {
        !lock(&self.state).recorded.calls.is_empty()
    }

    /// Whether the next recorded call has this name.
    pub fn is_next_recorded(&self, name: &str) -> bool {
        lock(&self.state).recorded.calls.front().is_some_and(|call| call.name == name)
    }

    /// Resolves once an agent in [`AgentMode::ReplayStopped`] has repeated all of its calls. In any other mode, it
    /// never resolves.
    pub async fn wait_for_end_of_record(&self) {
        if lock(&self.state).recorded.mode != AgentMode::ReplayStopped {
            return std::future::pending().await;
        }
        while !lock(&self.state).recorded.calls.is_empty() {
            tokio::time::sleep(END_OF_RECORD_POLL).await;
        }
        // If the last call diverged, the agent is about to trap. That trap is the result to report.
        if lock(&self.state).has_diverged {
            std::future::pending().await
        }
    }

    /// Takes the receiver for the request that the ledger had not answered when the run stopped, if there is one.
    ///
    /// A resumed agent's first live call must be that same request.
    pub fn take_pending(&self, args: Digest, match_by: MatchBy) -> Result<Option<oneshot::Receiver<SizedReply>>> {
        let Some(pending) = lock(&self.state).recorded.pending.take() else { return Ok(None) };
        if match_by == MatchBy::NameAndArguments && pending.args != args {
            return Err(diverged(Divergence::OtherPendingCall));
        }
        Ok(Some(pending.reply))
    }

    /// Journals a call that was made for real, and that took `millis`.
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
        self.count_bytes(result.len());
        self.journal.record(Record::Call(Call {
            agent: self.agent,
            name: name.to_owned(),
            args,
            about: text::clip(about, MAX_ABOUT_LENGTH),
            millis,
            result,
        }));
        Ok(())
    }

    /// Counts bytes against the agent's `journal` limit. The limit is checked at its next call.
    pub fn count_bytes(&self, bytes: usize) {
        lock(&self.state).bytes += bytes as u64;
    }

    /// Stops the timer for the `quiet` limit. It starts again from zero when the guard is dropped.
    pub fn suspend_quiet_timer(&self) -> QuietTimerGuard<'_> {
        lock(&self.state).open_calls += 1;
        QuietTimerGuard(self)
    }

    /// Resolves once the agent has gone for `limit` without calling the host.
    pub async fn wait_until_quiet_for(&self, limit: Duration) {
        loop {
            let quiet = match &*lock(&self.state) {
                State { open_calls: 0, quiet_since, .. } => quiet_since.elapsed(),
                _ => Duration::ZERO,
            };
            if quiet >= limit {
                return;
            }
            tokio::time::sleep(limit - quiet).await;
        }
    }

    /// Checks that an agent that has returned made all of its recorded calls, and was not due to be stopped.
    pub fn check_finished(&self) -> Result<()> {
        let state = lock(&self.state);
        if let Some(stop) = &state.pending_stop {
            return Err(stop.clone().into());
        }
        if let Some(call) = state.recorded.calls.front() {
            return Err(diverged(Divergence::MissingCall { name: call.name.clone() }));
        }
        Ok(())
    }

    /// Reads the clock as a journaled call, so that a replay sees the same times.
    fn read_clock(&self) -> Result<u64> {
        if let Some(recorded) = self.begin_call(CLOCK_CALL, Digest::ZERO, 0, MatchBy::NameAndArguments)? {
            return Ok(recorded?);
        }
        let now = self.run_time();
        self.record(CLOCK_CALL, Digest::ZERO, "", 0, &Ok(now))?;
        Ok(now)
    }

    /// The time on the run's clock, in milliseconds since 1970.
    fn run_time(&self) -> u64 {
        self.started.unsigned_abs().saturating_add(self.journal.now())
    }
}

/// Keeps an agent from counting as quiet while it waits for the host.
pub struct QuietTimerGuard<'a>(&'a CallLog);

impl Drop for QuietTimerGuard<'_> {
    fn drop(&mut self) {
        let mut state = lock(&self.0.state);
        state.open_calls -= 1;
        state.quiet_since = Instant::now();
    }
}

/// An agent sees the run's clock, which stands still while the run is stopped.
impl Clock for CallLog {
    fn now(&self) -> Duration {
        match self.read_clock() {
            Ok(millis) => Duration::from_millis(millis),
            Err(error) => {
                let stop = match error.downcast::<GuestStop>() {
                    Ok(stop) => stop,
                    Err(error) => GuestStop::Trapped { description: error.to_string() },
                };
                lock(&self.state).pending_stop.get_or_insert(stop);
                Duration::from_millis(self.run_time())
            }
        }
    }

    fn pending_stop(&self) -> Option<GuestStop> {
        lock(&self.state).pending_stop.clone()
    }
}
