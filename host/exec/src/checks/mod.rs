//! Copy a tree, run a command on the copy, and read its test report.
//!
//! A result depends on a tree, a command line and the environment.

mod caches;
mod copy;
mod dependencies;
mod hooks;
mod install;
mod opened;
mod project;
pub mod reports;
mod runner;
mod runners;
pub mod shell;
mod work_dir;

pub use caches::CacheStore;
pub use project::Project;
use remit_core::types::{Digest, Millis, ObjectId};
pub use reports::{is_script, numbered, unnumbered};
pub use runner::{Runner, RunnerConfig, programs};
pub use runners::is_runner;

/// A command from the team file, on a tree.
#[derive(Clone, Copy)]
pub struct CommandJob<'a> {
    pub tree: ObjectId,
    pub view: View,
    pub line: &'a str,
    pub args: &'a [String],
    pub cwd: Option<&'a str>,
    pub report: Option<&'a str>,
    pub timeout: Millis,
    /// The role that asked for it, whose builds last from one command to its next. `None` is a check, which
    /// always starts from the base's.
    pub role: Option<&'a str>,
}

/// The run's base as someone may read it. Builds are shared only within one view.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct View {
    pub base: ObjectId,
    /// Of the patterns that say what may be read, so the same from one commit to the next.
    pub key: Digest,
}
