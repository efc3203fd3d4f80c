//! Runs a team: Wasmtime, the tools, the gate and the scheduler.

pub mod gate;
pub mod scheduler;
pub mod setup;
mod tools;
pub mod wasm;
