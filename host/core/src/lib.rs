//! What Remit decides, with no I/O, clock or WebAssembly: ids, the team file, the ledger and the journal's records.

pub mod checks;
pub mod contract;
pub mod env;
pub mod history;
pub mod journal;
pub mod ledger;
pub mod summary;
pub mod team;
mod tools;
pub mod types;
