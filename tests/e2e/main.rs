//! End to end, through the binary, with real components, repositories and sandboxes.
//!
//! A test marked `ignore` needs a system program, and `make test-full` runs it.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::disallowed_methods)]

mod authoring;
mod boundaries;
mod caches;
mod changes;
mod cheats;
mod commitments;
mod compatibility;
mod consent;
mod coverage;
mod crashes;
mod declarations;
mod disputes;
mod docs;
mod edits;
mod envelopes;
mod exports;
mod flaky;
mod gate;
mod harness;
mod host_faults;
mod inputs;
mod keeps;
mod layers;
mod library;
mod limits;
mod loosening;
mod merging;
mod model_faults;
mod models;
mod money;
mod outside;
mod people;
mod policies;
mod policy_checks;
mod policy_properties;
mod process;
mod proofs;
mod refusals;
mod repositories;
mod required;
mod runners;
mod sandbox;
mod setup;
mod shipping;
mod steering;
mod storage;
mod survey;
mod swaps;
mod tickets;
mod verified;
mod views;
