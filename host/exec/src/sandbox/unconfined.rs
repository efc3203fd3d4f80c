//! Runs deploy commands, which get the user's own permissions and environment.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use tokio::process::Command;

use super::{ProcessResult, Sandbox, confine, process};

impl Sandbox {
    /// Runs a command line outside the sandbox. It inherits the host's variables, except those in `withheld`.
    pub async fn run_outside(
        &self,
        line: &str,
        cwd: &Path,
        withheld: &[&str],
        timeout: Duration,
    ) -> Result<ProcessResult> {
        let mut command = Command::new("/bin/sh");
        command.args(process::shell_arguments(cwd, line, &[]));
        command.env_clear().envs(self.env.all().filter(|(name, _)| withheld.iter().all(|key| name != key)));
        confine::start_in_new_session(&mut command, self.limits, None);
        let limits = process::ProcessLimits { timeout, limits: self.limits, metered_folders: Vec::new(), stop: None };
        process::supervise(command, limits, &|_| {}).await
    }
}
