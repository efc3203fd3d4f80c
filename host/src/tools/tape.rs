//! One agent's record. Every call is first looked for in it, and only then made and added to it.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::oneshot;
use wasmtime::{Result, bail};

use super::Answered;
use crate::journal::{Call, Journal, Record};
use crate::plugin::Clock;
use crate::team::Limits;
use crate::types::{AgentId, Digest, Refusal, lock, text};

pub const DIVERGED: &str = "it diverged from its record";
const CLOCK: &str = "clock.now";

/// What the journal holds of an agent that a stop cut short.
#[derive(Default)]
pub struct Past {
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

pub struct Tape {
    agent: AgentId,
    journal: Journal,
    /// When the run began, in milliseconds since 1970.
    started: i64,
    limits: Limits,
    state: Mutex<State>,
}

struct State {
    past: Past,
    calls: usize,
    bytes: u64,
    /// When the last call returned; `None` during a call.
    quiet_since: Option<Instant>,
    fault: Option<String>,
    has_diverged: bool,
}

/// The digest and the size of a call's arguments.
pub fn measure(args: &impl Serialize) -> (Digest, usize) {
    let bytes = serde_json::to_vec(args).unwrap_or_default();
    (Digest::of(&bytes), bytes.len())
}

impl Tape {
    pub fn new(agent: AgentId, journal: Journal, started: i64, limits: Limits, past: Past) -> Self {
        let state =
            State { past, calls: 0, bytes: 0, quiet_since: Some(Instant::now()), fault: None, has_diverged: false };
        Self { agent, journal, started, limits, state: Mutex::new(state) }
    }

    /// Counts a call against the agent's limits, and gives its result if the record has one.
    pub fn begin<T: DeserializeOwned>(
        &self,
        name: &str,
        args: Digest,
        size: usize,
    ) -> Result<Option<Result<T, Refusal>>> {
        let mut state = lock(&self.state);
        if let Some(fault) = &state.fault {
            bail!("{fault}");
        }
        state.calls += 1;
        state.bytes += size as u64;
        if state.calls > self.limits.calls {
            bail!("it made more than {} host calls (`limits.calls`)", self.limits.calls);
        }
        if state.bytes > self.limits.journal {
            bail!("its calls came to more than {} (`limits.journal`)", text::size(self.limits.journal));
        }
        let Some(call) = state.past.calls.pop_front() else {
            return match state.past.until {
                Until::Done => Ok(None),
                Until::ItsEnd => bail!("{DIVERGED}: it calls `{name}` after its last call"),
                Until::EndOfRecord => bail!("its record ends here"),
            };
        };
        if call.name != name || call.args != args {
            state.has_diverged = true;
            let made = if call.name == name { "it with other arguments".to_owned() } else { format!("`{name}`") };
            bail!("{DIVERGED}: call {} was `{}`, and now it calls {made}", state.calls, call.name);
        }
        state.bytes += call.result.len() as u64;
        Ok(Some(serde_json::from_str(&call.result)?))
    }

    pub fn has_next(&self, name: &str) -> bool {
        lock(&self.state).past.calls.front().is_some_and(|call| call.name == name)
    }

    /// Resolves once an agent that was stopped has made all the calls in its record.
    pub async fn played_out(&self) {
        if lock(&self.state).past.until != Until::EndOfRecord {
            return std::future::pending().await;
        }
        while !lock(&self.state).past.calls.is_empty() {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
        if lock(&self.state).has_diverged {
            std::future::pending().await
        }
    }

    /// The request that was with the ledger at the stop, which a live call must be if there is one.
    pub fn rejoin(&self, args: Digest) -> Result<Option<oneshot::Receiver<Answered>>> {
        match lock(&self.state).past.pending.take() {
            Some((pending, _)) if pending != args => {
                bail!("{DIVERGED}: it does not repeat the call that it waited in")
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
        result: &Result<T, Refusal>,
    ) -> Result<()> {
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
        match (&state.fault, state.past.calls.front()) {
            (Some(fault), _) => bail!("{fault}"),
            (None, Some(call)) => bail!("{DIVERGED}: it ended before the call `{}`", call.name),
            (None, None) => Ok(()),
        }
    }

    fn read_clock(&self) -> Result<u64> {
        if let Some(recorded) = self.begin(CLOCK, Digest::default(), 0)? {
            return Ok(recorded?);
        }
        let now = self.started.unsigned_abs().saturating_add(self.journal.now());
        self.record(CLOCK, Digest::default(), "", 0, &Ok(now))?;
        Ok(now)
    }
}

pub struct InCall<'a>(&'a Tape);

impl Drop for InCall<'_> {
    fn drop(&mut self) {
        lock(&self.0.state).quiet_since = Some(Instant::now());
    }
}

/// The run's own clock, which stands still while no host runs it.
impl Clock for Tape {
    fn now(&self) -> Duration {
        Duration::from_millis(self.read_clock().unwrap_or_else(|error| {
            lock(&self.state).fault.get_or_insert(error.to_string());
            self.started.unsigned_abs().saturating_add(self.journal.now())
        }))
    }

    fn fault(&self) -> Option<String> {
        lock(&self.state).fault.clone()
    }
}
