//! Copies a tree, runs a command on the copy, and reads its test report.
//!
//! A result depends on a tree, a command line and the environment.

mod agents;
mod caches;
mod copy;
mod dependencies;
mod environments;
mod hooks;
mod install;
mod online;
mod opened;
mod project;
pub mod reports;
mod runner;
mod runners;
pub mod shell;
mod sources;
mod touched;
mod work_dir;
mod written;

pub use agents::{AgentJob, check_agents, try_agent};
pub use caches::CacheStore;
pub use dependencies::carried_from_checkout;
pub use install::input_files;
pub use project::Project;
pub use project::registries::usual_origins;
use remit_core::types::{Digest, Millis, ObjectId};
pub use reports::{is_script, numbered, unnumbered};
pub use runner::{Runner, RunnerConfig, programs};
pub use runners::is_runner;
pub use sources::DependencySources;
pub use written::{Keep, LeftOut, Written};

/// A command from the team file, and the tree to run it on.
#[derive(Clone, Copy)]
pub struct CommandJob<'a> {
    pub tree: ObjectId,
    pub view: View,
    /// The tree from whose version of `[setup]`'s inputs the environment is made. `None` means the base.
    pub installed_from: Option<ObjectId>,
    pub line: &'a str,
    pub args: &'a [String],
    pub cwd: Option<&'a str>,
    /// The check's `report`: where the command writes its own JUnit XML or TAP.
    pub report: Option<&'a str>,
    pub timeout: Millis,
    /// The role that asked for the command. A role's builds are kept from one of its commands to the next. `None`
    /// means a check, which always starts from the base's build.
    pub role: Option<&'a str>,
}

/// The part of the run's base that a role or a check may read. Builds are shared only within one view.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct View {
    pub base: ObjectId,
    /// A digest of the patterns that say what may be read. It stays the same from one commit to the next.
    pub key: Digest,
}
