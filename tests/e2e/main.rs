//! End to end, through the binary, with real components, repositories and sandboxes.
//!
//! A test marked `ignore` needs a system program, and `make test-full` runs it.
// Without the feature, the parts of the harness that start a fleet go unused.
#![cfg_attr(not(feature = "fleet"), allow(dead_code))]
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::disallowed_methods)]

mod agent_guards;
mod agent_presets;
mod agents;
mod authoring;
mod boundaries;
mod briefs;
mod browser;
mod caches;
mod cases;
mod changes;
mod cheats;
mod comments;
mod commitments;
mod compatibility;
mod conformance;
mod consent;
mod conversations;
mod coverage;
mod crashes;
mod declarations;
mod disputes;
mod docs;
mod doctor;
mod documents;
mod edits;
mod envelopes;
mod exports;
mod flaky;
#[cfg(feature = "fleet")]
mod fleet;
mod forge_faults;
mod forge_loop;
mod forms;
mod gate;
mod harness;
mod host_faults;
mod inputs;
mod item_tables;
mod keeps;
mod kills;
mod layers;
mod library;
mod limits;
mod loosening;
mod mcp;
mod merging;
mod model_faults;
mod model_logins;
mod model_servers;
mod models;
mod money;
mod outside;
mod people;
mod policies;
mod policy_checks;
mod policy_properties;
mod process;
mod proofs;
mod real_model;
mod refusals;
mod repositories;
mod required;
mod reviews;
mod runners;
mod sandbox;
mod scores;
mod server_access;
mod server_queue;
mod server_runs;
mod setup;
mod shipping;
mod steering;
mod storage;
mod storage_suite;
mod survey;
mod survey_tables;
mod swaps;
mod tickets;
mod verified;
mod views;
