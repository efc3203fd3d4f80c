//! Wasmtime: what a component imports, compiling it, and the walls around one instance.

mod cache;
mod guest;
mod imports;
mod log;
pub mod signature;
mod stacks;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
pub use guest::{Clock, GuestState};
pub use imports::{MAX_COMPONENT_BYTES, Manifest, interfaces};
pub use log::GuestLog;
use remit_core::types::Digest;
use wasmtime::component::Component;
use wasmtime::{Config, Engine, Store, UpdateDeadline};

/// How often a busy guest gives way to other agents, and so how soon it can be stopped.
const TIME_SLICE: Duration = Duration::from_millis(10);
/// What one host call may copy out of a guest.
const MAX_CALL_BYTES: usize = 32 << 20;

#[derive(Clone)]
pub struct WasmEngine {
    pub engine: Engine,
    cache: Option<PathBuf>,
}

impl WasmEngine {
    pub fn new(cache: Option<PathBuf>) -> Result<Self> {
        let mut config = Config::new();
        // Relaxed SIMD and NaN payloads could make one record give two runs.
        config.epoch_interruption(true).wasm_relaxed_simd(false).cranelift_nan_canonicalization(true);
        config.wasm_memory64(false).wasm_custom_page_sizes(false).wasm_stack_switching(false);
        config.with_host_stack(Arc::new(stacks::Stacks::default()));
        let engine = Engine::new(&config)?;
        let weak = engine.weak();
        std::thread::Builder::new().name("epoch".into()).spawn(move || {
            while weak.upgrade().map(|engine| engine.increment_epoch()).is_some() {
                std::thread::sleep(TIME_SLICE);
            }
        })?;
        Ok(Self { engine, cache })
    }

    /// `on_miss` is called before a compilation, which can take seconds.
    pub fn compile(&self, digest: Digest, bytes: &[u8], on_miss: impl FnOnce()) -> Result<Component> {
        let path = self.cache.as_ref().map(|folder| cache::path(folder, &self.engine, digest));
        if let Some(component) = path.as_ref().and_then(|path| cache::load(&self.engine, path)) {
            return Ok(component);
        }
        on_miss();
        let component = Component::from_binary(&self.engine, bytes)?;
        // A cache that can't be written costs only time.
        path.map(|path| cache::save(&component, &path));
        Ok(component)
    }

    /// A store for one instance. It is thrown away with that instance.
    pub fn store<T: AsMut<GuestState>>(&self, data: T) -> Store<T> {
        let mut store = Store::new(&self.engine, data);
        store.limiter(|data| data.as_mut());
        store.set_hostcall_fuel(MAX_CALL_BYTES);
        store.set_epoch_deadline(1);
        store.epoch_deadline_callback(|mut store| {
            store.data_mut().as_mut().check()?;
            Ok(UpdateDeadline::YieldCustom(1, Box::pin(tokio::task::yield_now())))
        });
        store
    }
}
