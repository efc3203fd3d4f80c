//! The bindings and linkers. One file a tool, all of one shape: check the grant, act, record.

mod agent;
mod bindings;
mod board;
mod delegate;
mod deploy;
mod duty;
mod effects;
mod escalate;
mod eval;
mod exec;
mod fetch;
mod mail;
mod mcp;
mod merge;
mod model;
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

pub use agent::{Agent, Bid, Loaded};
pub use tape::{Past, Until, measure};

use crate::gate::Gate;
use crate::ledger::{Answer, Request};
use crate::plugin::Plugins;
use crate::services::Services;
use crate::team::{Role, Team};
use crate::types::{AgentId, Digest, Tool};
use crate::workspace::Workspace;
use bindings::{ToolsPre, wit};

/// What a tool call returns to the guest. The outer error is a trap, which ends the agent.
type Reply<T> = wasmtime::Result<Result<T, wit::types::Error>>;

/// The ledger's answer, and the size of its record.
pub type Answered = (Answer, usize);

/// A call that concerns the team, on its way to the ledger.
pub struct Ask {
    pub agent: AgentId,
    pub request: Request,
    pub args: Digest,
    pub reply: oneshot::Sender<Answered>,
}

/// What all of a run's agents share.
pub struct Shared {
    pub gate: Gate,
    services: Services,
    asks: mpsc::UnboundedSender<Ask>,
    halts: mpsc::UnboundedSender<anyhow::Error>,
    /// The files that each agent at work has read.
    pub reading: Mutex<HashMap<AgentId, BTreeSet<String>>>,
}

impl Shared {
    /// With it come the calls for the ledger, and the faults that no agent can go on from.
    pub fn new(
        gate: Gate,
        services: Services,
    ) -> (Arc<Self>, mpsc::UnboundedReceiver<Ask>, mpsc::UnboundedReceiver<anyhow::Error>) {
        let ((asks, asked), (halts, halted)) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        (Arc::new(Self { gate, services, asks, halts, reading: Mutex::default() }), asked, halted)
    }

    /// Stops the run. The call that met the fault is not recorded, so a resumed agent makes it again.
    async fn halt<T>(&self, error: anyhow::Error) -> T {
        self.halts.send(error).ok();
        std::future::pending().await
    }

    fn team(&self) -> &Team {
        &self.gate.acceptance.team
    }

    fn workspace(&self) -> &Arc<Workspace> {
        &self.gate.acceptance.workspace
    }
}

pub struct Linked {
    plugins: Plugins,
    pre: ToolsPre<Agent>,
}

impl Linked {
    pub fn cast_as(self, role: &Role) -> Loaded {
        Loaded { role: role.clone(), plugins: self.plugins, pre: self.pre }
    }
}

/// Links a component to inert WASI and to the granted tools, and to nothing else (guarantee 1).
pub fn link(plugins: &Plugins, component: &Component, tools: impl Iterator<Item = Tool>) -> Result<Linked> {
    let mut linker = Linker::new(&plugins.engine);
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
    macro_rules! add {
        ($interface:ident) => {
            wit::$interface::add_to_linker::<Agent, HasSelf<Agent>>(&mut linker, |agent| agent)?
        };
    }
    add!(types);
    add!(task);
    for tool in tools {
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
        }
    }
    Ok(Linked { plugins: plugins.clone(), pre: ToolsPre::new(linker.instantiate_pre(component)?)? })
}
