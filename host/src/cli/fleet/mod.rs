//! `--database`, `serve --temporal` and `remit worker`. A build without the feature `fleet` refuses them.

#[cfg_attr(feature = "fleet", path = "present.rs")]
#[cfg_attr(not(feature = "fleet"), path = "absent.rs")]
mod build;

use std::collections::BTreeMap;
use std::time::Duration;

pub use build::Database;
use remit_core::team::validate_name;

/// The task queue of a repository, and of a worker, that names none.
pub const DEFAULT_TASK_QUEUE: &str = "remit";

/// What a command does with the database, which decides what it may do to the tables.
#[derive(Clone, Copy)]
pub enum Use {
    /// It works on the runs that are there.
    ExistingRuns,
    /// It may be the first to store something.
    NewData,
    Server,
}

/// How a server hands its tickets to workers.
#[cfg_attr(not(feature = "fleet"), expect(dead_code))]
pub struct Dispatch {
    /// Temporal's address.
    pub temporal: String,
    /// By repository.
    pub task_queues: BTreeMap<String, String>,
    pub takeover_after: Duration,
}

pub fn parse_task_queue(name: &str) -> Result<String, String> {
    validate_name("", name.trim()).map_err(|error| format!("{}; {}", error.message, error.hint))?;
    Ok(name.trim().to_owned())
}
