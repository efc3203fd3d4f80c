//! Starts the team's commands that run outside the sandbox for a client: MCP servers, and those that print a key.

use std::path::Path;

use tokio::process::Command;

/// A command that runs `line` in `folder`, with no environment, and is killed when it is dropped.
pub fn command(line: &str, folder: &Path) -> Command {
    let mut command = Command::new("/bin/sh");
    command.arg("-c").arg(line).current_dir(folder).kill_on_drop(true).env_clear();
    command
}
