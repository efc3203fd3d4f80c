//! Remit's core types and decisions: ids, the team file, the ledger and the journal's records. This crate has no I/O,
//! clock or WebAssembly.

pub mod checks;
pub mod consent;
pub mod contract;
pub mod env;
pub mod history;
pub mod journal;
pub mod keys;
pub mod ledger;
pub mod people;
pub mod policy;
pub mod proof;
pub mod summary;
pub mod survey;
pub mod team;
mod tools;
pub mod types;
