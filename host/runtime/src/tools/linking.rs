//! Links a component to the tools that its role is granted, and makes instances of it.

use std::sync::{Arc, OnceLock};

use anyhow::Result;
use remit_core::types::Tool;
use wasmtime::Store;
use wasmtime::component::{Component, HasSelf, Linker};

use super::bindings::{Tools, ToolsPre, wit};
use super::{Agent, add_tool};
use crate::wasm;
use crate::wasm::{Compiled, PoolSlot};

pub struct LinkedComponent {
    compiled: Arc<Compiled>,
    tools: Vec<Tool>,
    /// Each of the two engines needs its own linking, and most runs use only one.
    pooled: OnceLock<ToolsPre<Agent>>,
    unpooled: OnceLock<ToolsPre<Agent>>,
}

/// A store for one instance, which is thrown away with it.
pub(super) struct Instance {
    pub store: Store<Agent>,
    pre: ToolsPre<Agent>,
    /// After the store, which must give its memory back before the slot is free.
    _slot: Option<PoolSlot>,
}

impl LinkedComponent {
    /// Fails if the component imports anything that these tools don't provide.
    pub fn new(compiled: Arc<Compiled>, tools: Vec<Tool>) -> Result<Self> {
        let linked = Self { compiled, tools, pooled: OnceLock::new(), unpooled: OnceLock::new() };
        linked.place()?;
        Ok(linked)
    }

    fn place(&self) -> Result<(ToolsPre<Agent>, Option<PoolSlot>)> {
        let (component, slot) = self.compiled.place()?;
        let known = if slot.is_some() { &self.pooled } else { &self.unpooled };
        if let Some(pre) = known.get() {
            return Ok((pre.clone(), slot));
        }
        let pre = link(component, &self.tools)?;
        Ok((known.get_or_init(|| pre).clone(), slot))
    }

    pub(super) fn prepare(&self, agent: Agent) -> Result<Instance> {
        let (pre, slot) = self.place()?;
        Ok(Instance { store: wasm::new_store(pre.engine(), agent), pre, _slot: slot })
    }
}

impl Instance {
    pub async fn start(&mut self) -> wasmtime::Result<Tools> {
        self.pre.instantiate_async(&mut self.store).await
    }
}

/// Links a component to inert WASI and to the granted tools, and to nothing else (guarantee 1).
fn link(component: &Component, tools: &[Tool]) -> Result<ToolsPre<Agent>> {
    let mut linker = Linker::new(component.engine());
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
    wit::types::add_to_linker::<Agent, HasSelf<Agent>>(&mut linker, |agent| agent)?;
    wit::task::add_to_linker::<Agent, HasSelf<Agent>>(&mut linker, |agent| agent)?;
    for tool in tools {
        add_tool(&mut linker, *tool)?;
    }
    Ok(ToolsPre::new(linker.instantiate_pre(component)?)?)
}
