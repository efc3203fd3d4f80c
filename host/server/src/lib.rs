//! `remit serve`: a queue of tickets in front of a `Host`, with an HTTP API, a web page and a loop with a forge.
//!
//! This crate is for Remit's own command line, and has no stable API.

mod api;
mod app;
mod backend;
pub mod client;
mod clones;
mod database;
pub mod fleet;
mod forge;
mod http;
mod limits;
pub mod origin;
mod pages;
mod repo;
mod server;
mod settings;
mod shared_repo;
mod steer;
mod submit;
mod ticket;
pub mod tokens;
mod worker;

pub use api::{EventPage, RunResult};
pub use database::Database;
pub use server::Server;
pub use settings::{RepoSettings, Settings, TlsFiles};
pub use submit::NewRun;
pub use worker::Worker;
