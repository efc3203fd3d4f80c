//! Runs tickets on many machines. PostgreSQL holds all that there is to know, and Temporal hands the tickets out.
//!
//! This crate is for Remit's own command line, and has no stable API.

mod postgres;
mod temporal;

pub use postgres::{Postgres, Schema};
pub use temporal::{Dispatcher, Temporal, WorkerTask};
