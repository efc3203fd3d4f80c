//! The bindings and linkers. One file a tool, all of one shape: check the grant, act, record.

mod agent;
mod bindings;
mod board;
mod delegate;
mod duty;
mod escalate;
mod eval;
mod exec;
mod mail;
mod merge;
mod read;
mod tape;
mod task;
mod verdict;
mod write;

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use anyhow::Result;
use tokio::sync::{mpsc, oneshot};
use wasmtime::component::{Component, HasSelf, Linker};

pub use agent::{Agent, Loaded};
pub use tape::{Past, request_digest};

use crate::gate::Gate;
use crate::ledger::{Answer, Request};
use crate::plugin::Plugins;
use crate::team::{Grant, Team};
use crate::types::{AgentId, Digest, Tool};
use crate::workspace::Workspace;
use bindings::{ToolsPre, wit};

/// What a tool call returns to the guest. The outer error is a trap, which ends the agent.
type Reply<T> = wasmtime::Result<Result<T, wit::types::Error>>;

/// A call that concerns the team, on its way to the ledger.
pub struct Ask {
    pub agent: AgentId,
    pub request: Request,
    pub args: Digest,
    pub reply: oneshot::Sender<Answer>,
}

/// What all of a run's agents share.
pub struct Shared {
    pub gate: Gate,
    pub asks: mpsc::UnboundedSender<Ask>,
    /// The files that each agent at work has read.
    pub reading: Mutex<HashMap<AgentId, BTreeSet<String>>>,
}

impl Shared {
    fn team(&self) -> &Team {
        &self.gate.acceptance.team
    }

    fn workspace(&self) -> &Arc<Workspace> {
        &self.gate.acceptance.workspace
    }
}

/// Links a component to inert WASI and to the granted tools, and to nothing else (guarantee 1).
pub fn link(plugins: &Plugins, component: &Component, grant: &Grant) -> Result<Loaded> {
    let mut linker = Linker::new(&plugins.engine);
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
    macro_rules! add {
        ($interface:ident) => {
            wit::$interface::add_to_linker::<Agent, HasSelf<Agent>>(&mut linker, |agent| agent)?
        };
    }
    add!(types);
    add!(task);
    for tool in grant.tools() {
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
            Tool::Deploy | Tool::Model | Tool::Fetch | Tool::Mcp => {}
        }
    }
    Ok(Loaded { plugins: plugins.clone(), pre: ToolsPre::new(linker.instantiate_pre(component)?)? })
}
