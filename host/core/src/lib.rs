//! What Remit decides, with no I/O, clock or WebAssembly: ids, the team file, the ledger and the journal's records.

pub mod history;
pub mod journal;
pub mod ledger;
pub mod team;
pub mod types;
