//! The bindings and linkers. One file a tool, all of one shape: check the grant, act, record.

mod agent;
mod bindings;
mod board;
mod call_log;
mod context;
mod delegate;
mod deploy;
mod effects;
mod escalate;
mod eval;
mod exec;
mod fetch;
mod linking;
mod mail;
mod mcp;
mod merge;
mod model;
mod read;
mod run_context;
mod task;
mod traps;
mod verdict;
mod write;

pub use agent::{Agent, Bid, LinkedRole};
use anyhow::Result;
use bindings::wit;
pub use call_log::{RecordedWork, Until, measure};
pub use linking::LinkedComponent;
pub use run_context::{Answered, LedgerRequest, Pause, RunContext, RunSignals};

/// What a tool call returns to the guest. The outer error is a trap, which ends the agent.
type Reply<T> = wasmtime::Result<Result<T, wit::types::Error>>;
