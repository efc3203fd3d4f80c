//! Compiles components, and finds room for their instances.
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
use wasmtime::{Config, Engine, PoolingAllocationConfig, Store, UpdateDeadline};

use super::GuestState;
use super::cache::{self, NativeCode};
use super::guest::{MAX_PARTS, MAX_TABLE_ELEMENTS};

/// How often a busy guest gives way to other agents, and so how soon it can be stopped.
const TIME_SLICE: Duration = Duration::from_millis(10);
/// What one host call may copy out of a guest.
const MAX_CALL_BYTES: usize = 32 << 20;
const POOL_SLOTS: u32 = 64;
/// A component with more tables than this, or with several memories, is not pooled.
const POOLED_TABLES: u32 = 4;
/// How many compiled components stay in memory for later runs.
const KEPT_COMPONENTS: NonZeroUsize = NonZeroUsize::new(32).unwrap();

/// The right to have one instance in the pool.
pub type PoolSlot = OwnedSemaphorePermit;

pub struct WasmEngine {
    unpooled: Engine,
    /// `None` where the system won't reserve the address space.
    pooled: Option<Engine>,
    slots: Arc<Semaphore>,
    cache_folder: Option<PathBuf>,
    compiled: Mutex<LruCache<Digest, Arc<Compiled>>>,
    /// Held while compiling, so that runs which start together compile each component once.
    compiling: Mutex<()>,
}

/// A component that is ready to be linked.
pub struct Compiled {
    pooled: Option<Component>,
    /// Loaded when the pool is first full.
    unpooled: OnceLock<Component>,
    unpooled_engine: Engine,
    slots: Arc<Semaphore>,
}

fn config() -> Config {
    let mut config = Config::new();
    // Relaxed SIMD and NaN payloads could make one record give two runs.
    config.epoch_interruption(true).wasm_relaxed_simd(false).cranelift_nan_canonicalization(true);
    config.wasm_memory64(false).wasm_custom_page_sizes(false).wasm_stack_switching(false);
    config
}

fn pool() -> PoolingAllocationConfig {
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(POOL_SLOTS).total_stacks(POOL_SLOTS);
    pool.total_memories(POOL_SLOTS).max_memories_per_component(1);
    pool.total_tables(POOL_SLOTS * POOLED_TABLES).max_tables_per_component(POOLED_TABLES);
    pool.max_tables_per_module(POOLED_TABLES).table_elements(MAX_TABLE_ELEMENTS);
    pool.total_core_instances(POOL_SLOTS * MAX_PARTS as u32).max_core_instances_per_component(MAX_PARTS as u32);
    pool
}

impl WasmEngine {
    pub fn new(cache_folder: Option<PathBuf>) -> Result<Self> {
        let unpooled = Engine::new(&config())?;
        let pooled = Engine::new(config().allocation_strategy(pool()))
            .inspect_err(|error| tracing::info!(%error, "instances are not pooled"))
            .ok();
        let engines: Vec<_> = pooled.iter().chain([&unpooled]).map(Engine::weak).collect();
        std::thread::Builder::new().name("epoch".into()).spawn(move || {
            while engines.iter().filter_map(|engine| engine.upgrade()).inspect(Engine::increment_epoch).count() > 0 {
                std::thread::sleep(TIME_SLICE);
            }
        })?;
        Ok(Self {
            unpooled,
            pooled,
            slots: Arc::new(Semaphore::new(POOL_SLOTS as usize)),
            cache_folder,
            compiled: Mutex::new(LruCache::new(KEPT_COMPONENTS)),
            compiling: Mutex::default(),
        })
    }

    /// Blocks. `on_miss` is called before a compilation, which can take seconds.
    pub fn compile(&self, digest: Digest, bytes: &[u8], on_miss: impl FnOnce()) -> Result<Arc<Compiled>> {
        let known = || lock(&self.compiled).get(&digest).cloned();
        if let Some(compiled) = known() {
            return Ok(compiled);
        }
        let _compiling = lock(&self.compiling);
        if let Some(compiled) = known() {
            return Ok(compiled);
        }
        let path = self.cache_folder.as_ref().map(|folder| cache::path(folder, &self.unpooled, digest));
        let cached = path.as_deref().and_then(NativeCode::read).and_then(|code| self.load(&code).ok());
        let compiled = match cached {
            Some(compiled) => compiled,
            None => {
                on_miss();
                tracing::info!(%digest, bytes = bytes.len(), "compiling a component");
                let code = NativeCode::of(&Component::from_binary(&self.unpooled, bytes)?)?;
                // A cache that can't be written costs only time.
                if let Some(Err(error)) = path.map(|path| code.write(&path)) {
                    tracing::warn!(%error, "the compiled component is not cached");
                }
                self.load(&code)?
            }
        };
        lock(&self.compiled).put(digest, compiled.clone());
        Ok(compiled)
    }

    fn load(&self, code: &NativeCode) -> Result<Arc<Compiled>> {
        let pooled = self.pooled.as_ref().and_then(|engine| code.load(engine).ok());
        let unpooled = if pooled.is_some() { OnceLock::new() } else { code.load(&self.unpooled)?.into() };
        Ok(Arc::new(Compiled { pooled, unpooled, unpooled_engine: self.unpooled.clone(), slots: self.slots.clone() }))
    }
}

impl Compiled {
    /// The form of the component to instantiate now, with its slot if that is the pooled one.
    pub fn place(&self) -> Result<(&Component, Option<PoolSlot>)> {
        if let Some(pooled) = &self.pooled
            && let Ok(slot) = self.slots.clone().try_acquire_owned()
        {
            return Ok((pooled, Some(slot)));
        }
        if let Some(unpooled) = self.unpooled.get() {
            return Ok((unpooled, None));
        }
        let pooled = self.pooled.as_ref().context("the component is in neither engine")?;
        let loaded = blocking(|| NativeCode::of(pooled)?.load(&self.unpooled_engine))?;
        Ok((self.unpooled.get_or_init(|| loaded), None))
    }
}

/// A store for one instance, held to the guest's limits.
pub fn new_store<T: AsMut<GuestState>>(engine: &Engine, data: T) -> Store<T> {
    let mut store = Store::new(engine, data);
    store.limiter(|data| data.as_mut());
    store.set_hostcall_fuel(MAX_CALL_BYTES);
    store.set_epoch_deadline(1);
    store.epoch_deadline_callback(|mut store| {
        store.data_mut().as_mut().check()?;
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
        let slots: Vec<_> = (0..POOL_SLOTS).map(|_| compiled.place().unwrap().1.unwrap()).collect();
        assert!(compiled.place().unwrap().1.is_none());
        drop(slots);
        assert!(compiled.place().unwrap().1.is_some());
    }
}
