//! Runs a repository's commands: sandboxes, test runners, and the environments that they need.

pub mod checks;
pub mod sandbox;
