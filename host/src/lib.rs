//! Remit runs a team of agents in which every role is a WebAssembly component. A ticket on a git repository goes in,
//! and a verified branch comes out.
//!
//! # One ticket
//!
//! ```no_run
//! # async fn example() -> anyhow::Result<()> {
//! let outcome = remit::Ticket::new("pages() drops the last page").repo("shop").run().await?;
//! println!("{}: {:?}", outcome.status, outcome.branch);
//! # Ok(()) }
//! ```
//!
//! # Many tickets
//!
//! A [`Host`] runs any number of tickets at once. Each has a [`RunHandle`], which you use to follow the run and to
//! answer its questions.
//!
//! ```no_run
//! use remit::{Host, Ticket};
//!
//! # async fn example() -> anyhow::Result<()> {
//! let host = Host::new(std::env::vars_os())?;
//! let run = host.start(Ticket::new("pages() drops the last page").repo("shop")).await?;
//! let mut events = run.events(0);
//! while let Some(event) = events.next().await? {
//!     println!("{}", event.json());
//!     if let Some(question) = event.question() {
//!         run.answer(&question.id, "refuse", "the tests are right as they are").await?;
//!     }
//! }
//! println!("{}", run.outcome().await?.status);
//! # Ok(()) }
//! ```
//!
//! # A run that has stopped
//!
//! ```no_run
//! # async fn example(host: remit::Host) -> anyhow::Result<()> {
//! let run = host.open("last").await?;
//! run.swap("verifier", "./strict.wasm").await?;
//! let outcome = host.resume(run.id()).await?.outcome().await?;
//! # Ok(()) }
//! ```

// Remit's other crates may not read the process's environment. This one reads it and passes it to them.
#![allow(clippy::disallowed_methods)]

mod authoring;
/// The command line. It is public only so that the binary can call it, and is not part of the API.
#[doc(hidden)]
pub mod cli;
mod ticket;

use std::ffi::OsString;

pub use remit_core::ledger::CommandRejected;
pub use remit_runtime::{Events, Host, OpenQuestion, Outcome, RunEvent, RunHandle};
pub use ticket::Ticket;

/// The process's environment, with `HOME` from the system's user database if it is unset.
fn process_variables() -> impl Iterator<Item = (OsString, OsString)> {
    std::env::vars_os().chain(std::env::home_dir().map(|home| ("HOME".into(), home.into())))
}
