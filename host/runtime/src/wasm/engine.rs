//! Compiles components, and chooses the engine that runs each instance.
//!
//! Wasmtime's pooling allocator makes an instance cheap, as it reuses memories and stacks. But a pool has a fixed
//! size, and each slot slows the start of the process and of every command. So the pool is small, and a second engine
//! with no pool takes the instances that don't fit in it.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result};
use lru::LruCache;
use remit_core::types::{Digest, lock};
use remit_store::blocking;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use wasmtime::component::Component;
use wasmtime::{Config, Enabled, Engine, EngineWeak, PoolingAllocationConfig, Store, UpdateDeadline};

use super::GuestState;
use super::cache::{self, NativeCode};
use super::guest::{MAX_CORE_ITEMS, MAX_TABLE_ELEMENTS};

/// How often a busy guest yields to other agents. This also bounds how long it takes to stop one.
const TIME_SLICE: Duration = Duration::from_millis(10);
/// The most data that one call to the host may copy out of a guest.
const MAX_CALL_BYTES: usize = 32 << 20;
/// How many instances the pool holds.
const POOL_SLOTS: u32 = 64;
/// A component with more tables than this, or with several memories, is not pooled.
const POOLED_TABLES: u32 = 4;
/// A pooled agent runs the ledger on its own stack. This leaves as much room for that as a thread has, after the guest's
/// own 512 KiB.
const POOLED_STACK_BYTES: usize = (2 << 20) + (512 << 10);
/// How much of a slot's memory, and of each of its tables, may stay resident between instances.
const RESET_IN_PLACE_BYTES: usize = 256 << 10;
/// How many compiled components stay in memory for later runs.
const KEPT_COMPONENTS: NonZeroUsize = NonZeroUsize::new(32).unwrap();

/// The right to have one instance in the pool.
pub type PoolSlot = OwnedSemaphorePermit;

/// The two Wasmtime engines, and the components that have been compiled for them.
pub struct WasmEngine {
    unpooled: Engine,
    /// This is `None` if the system refuses to reserve the pool's address space.
    pooled: Option<Engine>,
    slots: Arc<Semaphore>,
    cache_folder: Option<PathBuf>,
    compiled: Mutex<LruCache<Digest, Arc<Compiled>>>,
    /// This is held while compiling, so that runs that start together compile each component only once.
    compiling: Mutex<()>,
}

/// A component that is ready to be linked.
pub struct Compiled {
    /// This is `None` if there is no pool, or if the component doesn't fit its limits.
    pooled: Option<Component>,
    /// If the component can be pooled, this is not loaded until the pool is full.
    unpooled: OnceLock<Component>,
    unpooled_engine: Engine,
    slots: Arc<Semaphore>,
}

fn engine_config() -> Config {
    let mut config = Config::new();
    config.epoch_interruption(true);
    // Relaxed SIMD and the bits of a NaN can differ between machines, which would break replay.
    config.wasm_relaxed_simd(false).cranelift_nan_canonicalization(true);
    config.wasm_memory64(false).wasm_custom_page_sizes(false).wasm_stack_switching(false);
    config
}

fn pool_config() -> PoolingAllocationConfig {
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(POOL_SLOTS).total_stacks(POOL_SLOTS);
    pool.total_memories(POOL_SLOTS).max_memories_per_component(1);
    pool.total_tables(POOL_SLOTS * POOLED_TABLES).max_tables_per_component(POOLED_TABLES);
    pool.max_tables_per_module(POOLED_TABLES).table_elements(MAX_TABLE_ELEMENTS);
    pool.total_core_instances(POOL_SLOTS * MAX_CORE_ITEMS as u32)
        .max_core_instances_per_component(MAX_CORE_ITEMS as u32);
    // Giving a page back to the system interrupts the other cores, and the next instance then faults it in again. So the
    // pages that an instance wrote are reset in place. Before Linux 6.7 they can't be found, and resetting all costs more.
    pool.table_keep_resident(RESET_IN_PLACE_BYTES);
    if PoolingAllocationConfig::is_pagemap_scan_available() {
        pool.pagemap_scan(Enabled::Auto).linear_memory_keep_resident(RESET_IN_PLACE_BYTES);
    }
    pool
}

/// Starts the thread that ends each time slice. It exits once all of the engines have been dropped.
fn spawn_epoch_thread(mut engines: Vec<EngineWeak>) -> Result<()> {
    std::thread::Builder::new().name("epoch".into()).spawn(move || {
        while !engines.is_empty() {
            engines.retain(|engine| {
                let Some(engine) = engine.upgrade() else { return false };
                engine.increment_epoch();
                true
            });
            std::thread::sleep(TIME_SLICE);
        }
    })?;
    Ok(())
}

impl WasmEngine {
    pub fn new(cache_folder: Option<PathBuf>) -> Result<Self> {
        let unpooled = Engine::new(&engine_config())?;
        let pooled =
            Engine::new(engine_config().allocation_strategy(pool_config()).async_stack_size(POOLED_STACK_BYTES))
                .inspect_err(|error| tracing::info!(%error, "instances are not pooled"))
                .ok();
        spawn_epoch_thread(pooled.iter().chain([&unpooled]).map(Engine::weak).collect())?;
        Ok(Self {
            unpooled,
            pooled,
            slots: Arc::new(Semaphore::new(POOL_SLOTS as usize)),
            cache_folder,
            compiled: Mutex::new(LruCache::new(KEPT_COMPONENTS)),
            compiling: Mutex::default(),
        })
    }

    /// Returns the compiled component from memory or from the disk cache, or else compiles it.
    ///
    /// This blocks. `on_miss` is called before compiling, which can take seconds.
    pub fn compile(&self, digest: Digest, bytes: &[u8], on_miss: impl FnOnce()) -> Result<Arc<Compiled>> {
        let find_in_memory = || lock(&self.compiled).get(&digest).cloned();
        if let Some(compiled) = find_in_memory() {
            return Ok(compiled);
        }
        let _compiling = lock(&self.compiling);
        // Another thread may have compiled it while this one waited for the lock.
        if let Some(compiled) = find_in_memory() {
            return Ok(compiled);
        }
        let compiled = self.load_or_compile(digest, bytes, on_miss)?;
        lock(&self.compiled).put(digest, compiled.clone());
        Ok(compiled)
    }

    fn load_or_compile(&self, digest: Digest, bytes: &[u8], on_miss: impl FnOnce()) -> Result<Arc<Compiled>> {
        let cache_path = self.cache_folder.as_ref().map(|folder| cache::entry_path(folder, &self.unpooled, digest));
        if let Some(path) = &cache_path
            && let Some(code) = NativeCode::read(path)
            && let Ok(compiled) = self.load(&code)
        {
            return Ok(compiled);
        }

        on_miss();
        tracing::info!(%digest, bytes = bytes.len(), "compiling a component");
        let code = NativeCode::from_component(&Component::from_binary(&self.unpooled, bytes)?)?;
        // Failing to write the cache only costs time later, so it is not an error.
        if let Some(path) = &cache_path
            && let Err(error) = code.write(path)
        {
            tracing::warn!(%error, "couldn't cache the compiled component");
        }
        self.load(&code)
    }

    /// Loads native code into the pooled engine if possible, and into the unpooled one if not.
    fn load(&self, code: &NativeCode) -> Result<Arc<Compiled>> {
        let pooled = self.pooled.as_ref().and_then(|engine| code.load(engine).ok());
        let unpooled = if pooled.is_some() { OnceLock::new() } else { code.load(&self.unpooled)?.into() };
        Ok(Arc::new(Compiled { pooled, unpooled, unpooled_engine: self.unpooled.clone(), slots: self.slots.clone() }))
    }
}

impl Compiled {
    /// Returns the pooled component and a slot for it, if one is free. Otherwise, returns the unpooled component.
    pub fn reserve(&self) -> Result<(&Component, Option<PoolSlot>)> {
        if let Some(pooled) = &self.pooled
            && let Ok(slot) = self.slots.clone().try_acquire_owned()
        {
            return Ok((pooled, Some(slot)));
        }
        Ok((self.unpooled()?, None))
    }

    pub fn unpooled(&self) -> Result<&Component> {
        if let Some(unpooled) = self.unpooled.get() {
            return Ok(unpooled);
        }
        let pooled = self.pooled.as_ref().context("the component is in neither engine")?;
        let loaded = blocking(|| NativeCode::from_component(pooled)?.load(&self.unpooled_engine))?;
        Ok(self.unpooled.get_or_init(|| loaded))
    }
}

/// Makes the store for one instance, with its memory limit and its time slices.
pub fn new_store<T: AsMut<GuestState>>(engine: &Engine, data: T) -> Store<T> {
    let mut store = Store::new(engine, data);
    store.limiter(|data| data.as_mut());
    store.set_hostcall_fuel(MAX_CALL_BYTES);
    store.set_epoch_deadline(1);
    store.epoch_deadline_callback(|mut store| {
        store.data_mut().as_mut().check_pending_stop()?;
        Ok(UpdateDeadline::YieldCustom(1, Box::pin(tokio::task::yield_now())))
    });
    store
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_role_is_pooled_until_the_pool_is_full_and_again_once_there_is_room() {
        let bytes = remit_builtins::find(remit_builtins::COMPONENTS, "lead").unwrap();
        let compiled = WasmEngine::new(None).unwrap().compile(Digest::of(bytes), bytes, || {}).unwrap();
        let slots: Vec<_> = (0..POOL_SLOTS).map(|_| compiled.reserve().unwrap().1.unwrap()).collect();
        assert!(compiled.reserve().unwrap().1.is_none());
        drop(slots);
        assert!(compiled.reserve().unwrap().1.is_some());
    }
}
