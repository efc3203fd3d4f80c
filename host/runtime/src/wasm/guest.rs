//! One instance's surroundings: WASI that opens nothing, and a cap on memory (guarantee 2).

use std::sync::Arc;
use std::time::Duration;

use rand_chacha::ChaCha12Rng;
use rand_chacha::rand_core::SeedableRng;
use remit_core::types::{Digest, GuestStop};
use wasmtime::ResourceLimiter;
use wasmtime::component::ResourceTable;
use wasmtime_wasi::{HostMonotonicClock, HostWallClock, WasiCtx, WasiCtxView};

use super::GuestLog;

const MAX_HANDLES: usize = 4096;
const MAX_RANDOM_BYTES: u64 = 1 << 20;
/// Of each: core instances, memories and tables.
pub(super) const MAX_PARTS: usize = 64;
pub(super) const MAX_TABLE_ELEMENTS: usize = 1_000_000;

/// Where a guest's time comes from.
pub trait Clock: Send + Sync {
    /// Since 1970.
    fn now(&self) -> Duration;
    /// Why the guest must be stopped. A clock can't trap, so this is asked at each time slice.
    fn fault(&self) -> Option<GuestStop>;
}

pub struct GuestState {
    wasi: WasiCtx,
    pub table: ResourceTable,
    clock: Arc<dyn Clock>,
    memory: u64,
    memory_limit: u64,
}

impl GuestState {
    pub fn new(clock: Arc<dyn Clock>, seed: Digest, log: &GuestLog, memory_limit: u64) -> Self {
        // What a guest does with the weak stream must tell nothing of the strong one.
        let weak = Digest::of(seed.0).0;
        let wasi = WasiCtx::builder()
            .allow_tcp(false)
            .allow_udp(false)
            .allow_ip_name_lookup(false)
            .wall_clock(WasiClock(clock.clone()))
            .monotonic_clock(WasiClock(clock.clone()))
            .secure_random(ChaCha12Rng::from_seed(seed.0))
            .insecure_random(ChaCha12Rng::from_seed(weak))
            .insecure_random_seed(weak.first_chunk().map_or(0, |bytes| u128::from_le_bytes(*bytes)))
            .max_random_size(MAX_RANDOM_BYTES)
            .stdout(log.clone())
            .stderr(log.clone())
            .build();
        let mut table = ResourceTable::new();
        table.set_max_capacity(MAX_HANDLES);
        Self { wasi, table, clock, memory: 0, memory_limit }
    }

    pub fn wasi(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.table }
    }

    pub(super) fn check(&self) -> wasmtime::Result<()> {
        self.clock.fault().map_or(Ok(()), |fault| Err(fault.into()))
    }

    fn grow(&mut self, bytes: usize) -> wasmtime::Result<bool> {
        self.memory = self.memory.saturating_add(bytes as u64);
        if self.memory > self.memory_limit {
            return Err(GuestStop::OutOfMemory { limit: self.memory_limit }.into());
        }
        Ok(true)
    }
}

/// One limit for all of an instance's memories and tables together.
impl ResourceLimiter for GuestState {
    fn memory_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        self.grow(desired.saturating_sub(current))
    }

    fn table_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        self.grow(desired.saturating_sub(current).saturating_mul(size_of::<usize>()))?;
        // The pool has room for no more, and a guest must not be able to tell whether it is in the pool.
        if desired > MAX_TABLE_ELEMENTS {
            return Err(GuestStop::TableTooLarge { limit: MAX_TABLE_ELEMENTS }.into());
        }
        Ok(true)
    }

    fn instances(&self) -> usize {
        MAX_PARTS
    }

    fn tables(&self) -> usize {
        MAX_PARTS
    }

    fn memories(&self) -> usize {
        MAX_PARTS
    }
}

struct WasiClock(Arc<dyn Clock>);

impl HostWallClock for WasiClock {
    fn resolution(&self) -> Duration {
        Duration::from_millis(1)
    }

    fn now(&self) -> Duration {
        self.0.now()
    }
}

impl HostMonotonicClock for WasiClock {
    fn resolution(&self) -> u64 {
        1_000_000
    }

    fn now(&self) -> u64 {
        u64::try_from(self.0.now().as_nanos()).unwrap_or(u64::MAX)
    }
}
