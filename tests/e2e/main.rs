//! End to end, through the binary, with real components, repositories and sandboxes.
//!
//! A test marked `ignore` needs a system program, and `make test-full` runs it.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod authoring;
mod boundaries;
mod caches;
mod cheats;
mod commitments;
mod compatibility;
mod coverage;
mod crashes;
mod disputes;
mod envelopes;
mod flaky;
mod gate;
mod harness;
mod inputs;
mod limits;
mod merging;
mod model_faults;
mod models;
mod outside;
mod refusals;
mod repositories;
mod runners;
mod sandbox;
mod setup;
mod shipping;
mod survey;
mod swaps;
mod tickets;
mod verified;
mod views;
