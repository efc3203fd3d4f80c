//! Runs teams: Wasmtime, the tools, the gate and the scheduler, behind [`Host`] and [`RunHandle`].
//!
//! The `remit` crate publishes those two. The public modules are for Remit's own command line.

mod documents;
pub mod gate;
mod host;
pub mod scheduler;
pub mod setup;
mod tools;
pub mod transfer;
pub mod verify;
pub mod wasm;

pub use documents::decode_text;
pub use host::{Events, Host, OpenQuestion, Outcome, RunEvent, RunHandle, Swapped};
pub use tools::{describe_delivery, describe_standard_tool};
