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
mod mail;
mod mcp;
mod merge;
mod model;
mod read;
mod task;
mod verdict;
mod write;

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

pub use agent::{Agent, Bid, LinkedRole};
use anyhow::Result;
use bindings::{ToolsPre, wit};
pub use call_log::{RecordedWork, Until, measure};
use futures_util::future::BoxFuture;
use remit_core::ledger::{Answer, Request};
use remit_core::team::{Role, Team};
use remit_core::types::{AgentId, Digest, Tool};
use remit_services::Services;
use remit_store::workspace::Workspace;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;
use wasmtime::component::{Component, HasSelf, Linker};

use crate::gate::Gate;
use crate::wasm::WasmEngine;

/// What a tool call returns to the guest. The outer error is a trap, which ends the agent.
type Reply<T> = wasmtime::Result<Result<T, wit::types::Error>>;

/// The ledger's answer, and the size of its record.
pub type Answered = (Answer, usize);

/// A call that concerns the team, on its way to the ledger.
pub struct LedgerRequest {
    pub agent: AgentId,
    pub request: Request,
    pub args: Digest,
    pub reply: oneshot::Sender<Answered>,
}

/// A fault that no agent can go on from.
pub struct Pause {
    pub error: anyhow::Error,
    /// Whether a run that has spent no token fails, as there is nothing to come back to.
    pub ends_an_unpaid_run: bool,
}

/// What all of a run's agents share.
pub struct RunContext {
    pub gate: Gate,
    services: Services,
    asks: mpsc::UnboundedSender<LedgerRequest>,
    pauses: mpsc::UnboundedSender<Pause>,
    /// The files that each agent at work has read.
    pub reading: Mutex<HashMap<AgentId, BTreeSet<String>>>,
}

impl RunContext {
    /// With it come the calls for the ledger, and the faults that no agent can go on from.
    pub fn new(
        gate: Gate,
        services: Services,
    ) -> (Arc<Self>, mpsc::UnboundedReceiver<LedgerRequest>, mpsc::UnboundedReceiver<Pause>) {
        let ((asks, asked), (pauses, paused)) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        (Arc::new(Self { gate, services, asks, pauses, reading: Mutex::default() }), asked, paused)
    }

    /// Stops the run. The call that met the fault is not recorded, so a resumed agent makes it again.
    async fn pause<T>(&self, error: anyhow::Error) -> T {
        self.pauses.send(Pause { error, ends_an_unpaid_run: true }).ok();
        std::future::pending().await
    }

    /// Has the gate do something. An error of its is no role's doing, so the run stops until it is resumed.
    ///
    /// This is a task of its own, as an agent's stack is small. It ends if its caller does.
    pub async fn with_gate<T: Send + 'static>(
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
        self.pauses.send(Pause { error, ends_an_unpaid_run: false }).ok();
        std::future::pending().await
    }

    fn team(&self) -> &Team {
        &self.gate.checker.team
    }

    fn workspace(&self) -> &Arc<Workspace> {
        &self.gate.checker.workspace
    }
}

pub struct LinkedComponent {
    wasm: WasmEngine,
    pre: ToolsPre<Agent>,
}

impl LinkedComponent {
    pub fn for_role(self, role: &Role) -> LinkedRole {
        LinkedRole { role: role.clone(), wasm: self.wasm, pre: self.pre }
    }
}

/// Links a component to inert WASI and to the granted tools, and to nothing else (guarantee 1).
pub fn link(wasm: &WasmEngine, component: &Component, tools: impl Iterator<Item = Tool>) -> Result<LinkedComponent> {
    let mut linker = Linker::new(&wasm.engine);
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
    Ok(LinkedComponent { wasm: wasm.clone(), pre: ToolsPre::new(linker.instantiate_pre(component)?)? })
}
