//! Remit runs a team of agents in which every role is a WebAssembly component.

/// For the binary alone, and no part of the API.
#[doc(hidden)]
pub mod cli;

pub use embed::{Outcome, Ticket};

mod authoring;
mod embed;
mod report;
