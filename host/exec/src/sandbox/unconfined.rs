//! Deploy commands, which run with the user's own rights and environment.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use tokio::process::Command;

use super::{ProcessResult, Sandbox, confine, process};

impl Sandbox {
    /// `withheld` are the variables that it doesn't inherit.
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
        confine::lead_session(&mut command, self.limits, None);
        let caps = process::Caps { timeout, limits: self.limits, written: Vec::new() };
        process::supervise(command, caps, &|_| {}).await
    }
}
