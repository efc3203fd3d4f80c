//! The tools that a role can call, and the agents that call them.
//!
//! Each tool has one file, which checks the role's grant, does the work, and journals the result.

mod agent;
mod agent_calls;
mod bindings;
mod board;
mod call_log;
mod context;
mod conversation;
mod delegate;
mod dependencies;
mod deploy;
mod documents;
mod draft;
mod effects;
mod escalate;
mod eval;
mod exec;
mod fetch;
mod history;
mod linking;
mod mail;
mod mcp;
mod merge;
mod model;
mod outside_agent;
mod overview;
mod paths;
mod quotes;
mod read;
mod run_context;
mod search;
mod task;
mod traps;
mod verdict;
mod write;

pub use agent::{Agent, Bid, LinkedRole};
use anyhow::Result;
use bindings::wit;
pub use call_log::{AgentMode, PendingRequest, RecordedWork, digest_and_size};
pub use conversation::{describe_delivery, describe_standard_tool};
pub use linking::LinkedComponent;
use remit_core::types::Tool;
pub use run_context::{LedgerRequest, Pause, RunContext, RunSignals, SizedReply};
pub use traps::explain_trap;
use wasmtime::component::{HasSelf, Linker};

/// What a tool call returns to the guest. The inner error is a refusal, which the role can handle. The outer error is
/// a trap, which ends the agent.
type Reply<T> = wasmtime::Result<Result<T, wit::types::Error>>;

/// Lets a component call one tool.
fn add_tool(linker: &mut Linker<Agent>, tool: Tool) -> wasmtime::Result<()> {
    macro_rules! add {
        ($interface:ident) => {
            wit::$interface::add_to_linker::<Agent, HasSelf<Agent>>(linker, |agent| agent)
        };
    }
    match tool {
        Tool::Read => add!(read),
        Tool::Write => add!(write),
        Tool::Exec => add!(exec),
        Tool::Eval => add!(eval),
        Tool::Verdict => add!(verdict),
        Tool::Merge => add!(merge),
        Tool::Delegate => add!(delegate),
        Tool::Mail => add!(mail),
        Tool::Board => add!(board),
        Tool::Escalate => add!(escalate),
        Tool::Deploy => add!(deploy),
        Tool::Model => add!(model),
        Tool::Fetch => add!(fetch),
        Tool::Mcp => add!(mcp),
        Tool::Agent => add!(agent),
    }
}
