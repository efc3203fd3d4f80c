//! Temporal hands tickets to workers, and hands one out again when its worker stops answering. Only ids go through it.

mod activity;
mod client;
mod dispatcher;
mod poller;
mod workflow;

pub use activity::WorkerTask;
pub use client::Temporal;
pub use dispatcher::Dispatcher;
