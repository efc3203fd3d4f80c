//! The environment of one instance: a WASI with no files or network, and a limit on memory (guarantee 2).

use std::sync::Arc;
use std::time::Duration;

use rand_chacha::ChaCha12Rng;
use rand_chacha::rand_core::SeedableRng;
use remit_core::types::{Digest, GuestStop};
use wasmtime::ResourceLimiter;
use wasmtime::component::ResourceTable;
use wasmtime_wasi::{HostMonotonicClock, HostWallClock, WasiCtx, WasiCtxView};

use super::GuestLog;

/// How many resources, such as streams and chats, a guest may hold at once.
const MAX_HANDLES: usize = 4096;
/// How many random bytes a guest may ask for in one call.
const MAX_RANDOM_BYTES: u64 = 1 << 20;
/// The most core instances that a component may have. The same limit applies to its memories, and to its tables.
pub(super) const MAX_CORE_ITEMS: usize = 64;
pub(super) const MAX_TABLE_ELEMENTS: usize = 1_000_000;
const CLOCK_RESOLUTION: Duration = Duration::from_millis(1);

/// Where a guest's time comes from.
pub trait Clock: Send + Sync {
    /// The time since 1970.
    fn now(&self) -> Duration;
    /// Why the guest must be stopped, if it must. Reading a clock can't trap, so this is checked at each time slice.
    fn pending_stop(&self) -> Option<GuestStop>;
}

/// A clock that always shows the same time, so that its readings need not be journaled.
pub struct FixedClock(pub Duration);

impl Clock for FixedClock {
    fn now(&self) -> Duration {
        self.0
    }

    fn pending_stop(&self) -> Option<GuestStop> {
        None
    }
}

/// An instance's WASI context, its resources, and its use of memory.
pub struct GuestState {
    wasi: WasiCtx,
    pub table: ResourceTable,
    clock: Arc<dyn Clock>,
    /// The total size of the instance's memories and tables, in bytes.
    memory_used: u64,
    memory_limit: u64,
}

impl GuestState {
    /// All of the guest's random numbers come from `seed`, so that a replay gets the same ones.
    pub fn new(clock: Arc<dyn Clock>, seed: Digest, log: &GuestLog, memory_limit: u64) -> Self {
        // A guest may reveal its insecure random numbers. Hashing the seed keeps them from revealing the secure ones.
        let insecure_seed = Digest::of(seed.0).0;
        let wasi = WasiCtx::builder()
            .allow_tcp(false)
            .allow_udp(false)
            .allow_ip_name_lookup(false)
            .wall_clock(WasiClock(clock.clone()))
            .monotonic_clock(WasiClock(clock.clone()))
            .secure_random(ChaCha12Rng::from_seed(seed.0))
            .insecure_random(ChaCha12Rng::from_seed(insecure_seed))
            .insecure_random_seed(insecure_seed.first_chunk().map_or(0, |bytes| u128::from_le_bytes(*bytes)))
            .max_random_size(MAX_RANDOM_BYTES)
            .stdout(log.clone())
            .stderr(log.clone())
            .build();
        let mut table = ResourceTable::new();
        table.set_max_capacity(MAX_HANDLES);
        Self { wasi, table, clock, memory_used: 0, memory_limit }
    }

    pub fn wasi(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.table }
    }

    /// Traps if the guest is due to be stopped.
    pub(super) fn check_pending_stop(&self) -> wasmtime::Result<()> {
        match self.clock.pending_stop() {
            Some(stop) => Err(stop.into()),
            None => Ok(()),
        }
    }

    /// Counts more memory against the limit. Exceeding it traps, so that the attempt fails with a clear reason.
    fn grow(&mut self, bytes: usize) -> wasmtime::Result<bool> {
        self.memory_used = self.memory_used.saturating_add(bytes as u64);
        if self.memory_used > self.memory_limit {
            return Err(GuestStop::OutOfMemory { limit: self.memory_limit }.into());
        }
        Ok(true)
    }
}

/// All of an instance's memories and tables count against one limit.
impl ResourceLimiter for GuestState {
    fn memory_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        self.grow(desired.saturating_sub(current))
    }

    fn table_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        self.grow(desired.saturating_sub(current).saturating_mul(size_of::<usize>()))?;
        // This is the pool's limit. It applies outside the pool too, so that a guest behaves the same in both engines.
        if desired > MAX_TABLE_ELEMENTS {
            return Err(GuestStop::TableTooLarge { limit: MAX_TABLE_ELEMENTS }.into());
        }
        Ok(true)
    }

    fn instances(&self) -> usize {
        MAX_CORE_ITEMS
    }

    fn tables(&self) -> usize {
        MAX_CORE_ITEMS
    }

    fn memories(&self) -> usize {
        MAX_CORE_ITEMS
    }
}

/// Serves a [`Clock`] as both of WASI's clocks.
struct WasiClock(Arc<dyn Clock>);

impl HostWallClock for WasiClock {
    fn resolution(&self) -> Duration {
        CLOCK_RESOLUTION
    }

    fn now(&self) -> Duration {
        self.0.now()
    }
}

impl HostMonotonicClock for WasiClock {
    fn resolution(&self) -> u64 {
        CLOCK_RESOLUTION.as_nanos() as u64
    }

    fn now(&self) -> u64 {
        u64::try_from(self.0.now().as_nanos()).unwrap_or(u64::MAX)
    }
}
