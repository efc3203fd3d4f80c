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

/// A compiled component whose imports are all provided by a given set of tools.
pub struct LinkedComponent {
    compiled: Arc<Compiled>,
    tools: Vec<Tool>,
    /// The component must be linked separately for each engine. That is done on first use, as most runs need only one.
    pooled: OnceLock<ToolsPre<Agent>>,
    unpooled: OnceLock<ToolsPre<Agent>>,
}

/// One instance of a component, with the store that holds its state.
pub(super) struct Instance {
    pub store: Store<Agent>,
    /// The linked component, ready to be instantiated.
    pre: ToolsPre<Agent>,
    /// This must be declared after `store`, so that the store frees its memory before the slot is released.
    _slot: Option<PoolSlot>,
}

impl LinkedComponent {
    /// Fails if the component imports anything that these tools don't provide.
    pub fn new(compiled: Arc<Compiled>, tools: Vec<Tool>) -> Result<Self> {
        let linked = Self { compiled, tools, pooled: OnceLock::new(), unpooled: OnceLock::new() };
        linked.reserve()?;
        Ok(linked)
    }

    /// Takes a slot in the pool if one is free, and returns the component as linked for the matching engine.
    fn reserve(&self) -> Result<(ToolsPre<Agent>, Option<PoolSlot>)> {
        let (component, slot) = self.compiled.reserve()?;
        let cached = if slot.is_some() { &self.pooled } else { &self.unpooled };
        if let Some(pre) = cached.get() {
            return Ok((pre.clone(), slot));
        }
        let pre = link(component, &self.tools)?;
        Ok((cached.get_or_init(|| pre).clone(), slot))
    }

    /// Makes the store for a new instance. None of the component's code runs until [`Instance::start`].
    /// `make_agent` is told whether the instance is in the pool.
    pub(super) fn prepare(&self, make_agent: impl FnOnce(bool) -> Agent) -> Result<Instance> {
        let (pre, slot) = self.reserve()?;
        let agent = make_agent(slot.is_some());
        Ok(Instance { store: wasm::new_store(pre.engine(), agent), pre, _slot: slot })
    }
}

impl Instance {
    /// Instantiates the component, and returns its exports.
    pub async fn start(&mut self) -> wasmtime::Result<Tools> {
        self.pre.instantiate_async(&mut self.store).await
    }
}

/// Links a component to the granted tools, to a WASI that gives access to nothing, and to nothing else (guarantee 1).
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
