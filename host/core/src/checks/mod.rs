//! The results of commands and checks. The journal stores them, so their JSON is part of its format.

mod result;
mod tally;

pub use result::{CommandResult, EXIT, Limit, TestState, Tests, UNFINISHED};
use serde::{Deserialize, Serialize};
pub use tally::{Tallies, Tally};

use crate::types::text::list;

/// The result of `[setup]`'s command.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Installation {
    pub command: String,
    pub exit_code: Option<i32>,
    pub output: String,
    /// What the command asked the proxy for.
    pub requests: Vec<ProxyRequest>,
}

/// One request to `[setup]`'s proxy, and its response.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ProxyRequest {
    pub method: String,
    pub url: String,
    pub status: u16,
    /// The origin that the request or a redirect was for, if it was refused because the team doesn't list it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refused_origin: Option<String>,
}

/// One way in which a check is worse after a change than before it. Any of these keeps the change from landing.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Regression {
    #[error(
        "it {}{}: {limit}",
        if matches!(.limit, Limit::Time(_)) { "timed out" } else { "was stopped" },
        if .running.is_empty() { String::new() } else { format!(" in {}", list(.running)) }
    )]
    Stopped { limit: Limit, running: Vec<String> },
    #[error("it exited with 0 before it had reported on the tests")]
    ExitedBeforeReporting,
    #[error("the build failed")]
    BuildFailed,
    #[error("[setup] fails on the change's version of its inputs")]
    SetupFailed,
    #[error("it exited with {0} before any test had run")]
    ExitedBeforeTests(i32),
    #[error("it exited with {0}")]
    Exited(i32),
    #[error("it was killed")]
    Killed,
    #[error("it no longer reports on its tests")]
    NoReport,
    #[error("these no longer pass: {}", list(.0))]
    NoLongerPass(Vec<String>),
    #[error("these are now skipped: {}", list(.0))]
    NowSkipped(Vec<String>),
    #[error("these have vanished: {}", list(.0))]
    Vanished(Vec<String>),
    #[error("these are new and fail: {}", list(.0))]
    NewAndFailing(Vec<String>),
}
