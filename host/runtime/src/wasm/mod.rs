//! Inspects and compiles WebAssembly components, and sets the limits on each instance.

mod cache;
mod engine;
mod guest;
mod imports;
mod log;
pub mod signature;

pub use engine::{Compiled, PoolSlot, WasmEngine, new_store};
pub use guest::{Clock, FixedClock, GuestState};
pub use imports::{MAX_COMPONENT_BYTES, Manifest, Outline, outline};
pub use log::GuestLog;
