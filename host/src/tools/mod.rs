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
use futures_util::future::BoxFuture;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;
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

/// A fault that no agent can go on from.
pub struct Halt {
    pub error: anyhow::Error,
    /// Whether a run that has spent no token fails, as there is nothing to come back to.
    pub ends_an_unpaid_run: bool,
}

/// What all of a run's agents share.
pub struct Shared {
    pub gate: Gate,
    services: Services,
    asks: mpsc::UnboundedSender<Ask>,
    halts: mpsc::UnboundedSender<Halt>,
    /// The files that each agent at work has read.
    pub reading: Mutex<HashMap<AgentId, BTreeSet<String>>>,
}

impl Shared {
    /// With it come the calls for the ledger, and the faults that no agent can go on from.
    pub fn new(
        gate: Gate,
        services: Services,
    ) -> (Arc<Self>, mpsc::UnboundedReceiver<Ask>, mpsc::UnboundedReceiver<Halt>) {
        let ((asks, asked), (halts, halted)) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        (Arc::new(Self { gate, services, asks, halts, reading: Mutex::default() }), asked, halted)
    }

    /// Stops the run. The call that met the fault is not recorded, so a resumed agent makes it again.
    async fn halt<T>(&self, error: anyhow::Error) -> T {
        self.halts.send(Halt { error, ends_an_unpaid_run: true }).ok();
        std::future::pending().await
    }

    /// Has the gate do something. An error of its is no role's doing, so the run stops until it is resumed.
    ///
    /// This is a task of its own, as an agent's stack is small. It ends if its caller does.
    pub async fn at_the_gate<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl for<'a> FnOnce(&'a Gate) -> BoxFuture<'a, Result<T>> + Send + 'static,
    ) -> T {
        let (shared, mut task) = (self.clone(), JoinSet::new());
        task.spawn(async move { work(&shared.gate).await });
        let error = match task.join_next().await {
            Some(Ok(Ok(done))) => return done,
            Some(Ok(Err(error))) => error,
            Some(Err(panic)) => anyhow::Error::from(panic).context("the host has a fault of its own"),
            None => anyhow::anyhow!("the gate's task has gone"),
        };
        self.halts.send(Halt { error, ends_an_unpaid_run: false }).ok();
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
