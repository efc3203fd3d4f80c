//! Runs a command until it ends or exceeds a limit, and then kills any of its processes that remain.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use futures_util::future::OptionFuture;
use remit_core::checks::Limit;
use remit_core::team::Limits;
use remit_core::types::Millis;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;
use tokio::process::Command;
use tokio::sync::Notify;

use super::{disk, spawner, watch};

/// The script that starts every command. Its standard input is a pipe that only the host holds open. If the host dies,
/// the pipe closes, and a background process that is reading it kills the process group.
const LAUNCH_SCRIPT: &str = r#"exec 3<&0 </dev/null
( { read _ <&3; kill -9 0; } >/dev/null 2>&1 & )
exec 3<&-
cd "$1" || exit 126
line=$2; shift 2
exec /bin/sh -c "$line" sh "$@""#;

/// How a command ended, and what it printed.
#[derive(Clone, Debug, Default)]
pub struct ProcessResult {
    /// `None` if it was killed.
    pub exit_code: Option<i32>,
    /// The limit for which the host killed it.
    pub stopped: Option<Limit>,
    /// How long it had been since the command last printed anything, when it ended.
    pub silent_for: Duration,
    /// Standard output and standard error, interleaved as they were written.
    pub text: String,
}

/// The limits that [`supervise`] enforces.
pub struct ProcessLimits<'a> {
    pub timeout: Duration,
    pub limits: Limits,
    /// The folders in which the command's writes count towards its disk limit.
    pub metered_folders: Vec<PathBuf>,
    /// Kills the command when it is notified.
    pub stop: Option<&'a Notify>,
}

/// Appends `"$@"` to the line, if there are arguments and the line doesn't already say where they go.
pub fn with_arguments(line: &str, args: &[String]) -> String {
    if args.is_empty() || line.contains("\"$@\"") { line.to_owned() } else { format!("{} \"$@\"", line.trim_end()) }
}

/// The arguments with which `/bin/sh` runs `line` in `cwd`, through [`LAUNCH_SCRIPT`].
pub fn shell_arguments(cwd: &Path, line: &str, args: &[String]) -> Vec<OsString> {
    let mut arguments =
        vec!["-c".into(), LAUNCH_SCRIPT.into(), "sh".into(), cwd.into(), with_arguments(line, args).into()];
    arguments.extend(args.iter().map(OsString::from));
    arguments
}

/// Kills a command's processes when it is dropped, however its future ends.
struct ProcessGroup(Pid);

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        kill_process_group(self.0, Signal::KILL).ok();
    }
}

/// Runs the command until it ends or exceeds a limit. `on_output` is called with the latest line that it has printed.
pub async fn supervise(
    mut command: Command,
    limits: ProcessLimits<'_>,
    on_output: &(dyn Fn(&str) + Sync),
) -> Result<ProcessResult> {
    let ProcessLimits { timeout, limits, metered_folders, stop } = limits;
    let (reader, writer) = std::io::pipe()?;
    command.stdin(Stdio::piped()).stdout(writer.try_clone()?).stderr(writer);
    let mut child = spawner::spawn(command).await.context("can't start the command")?;
    // The command is killed if this closes. See `LAUNCH_SCRIPT`.
    let _stdin = child.stdin.take();
    let leader =
        child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)).context("the command has no process id")?;
    let group = ProcessGroup(leader);

    let mut output = Receiver::from_owned_fd(reader.into())?.take(limits.command_output + 1);
    let mut bytes = Vec::new();
    let mut result = ProcessResult::default();
    let mut last_output = Instant::now();
    // This collects the output, and resolves only if there is too much of it.
    let too_much_output = async {
        while output.read_buf(&mut bytes).await.is_ok_and(|read| read > 0) {
            last_output = Instant::now();
            let end = String::from_utf8_lossy(&bytes[bytes.len().saturating_sub(400)..]);
            if let Some(line) = end.lines().rfind(|line| !line.trim().is_empty()) {
                on_output(line);
            }
        }
        if output.limit() > 0 {
            std::future::pending::<()>().await;
        }
    };
    let disk = disk::DiskMeter::start(metered_folders, leader.as_raw_pid());
    result.stopped = tokio::select! {
        status = child.wait() => {
            result.exit_code = status?.code();
            None
        }
        () = tokio::time::sleep(timeout) => Some(Limit::Time(timeout.as_millis() as Millis)),
        Some(()) = OptionFuture::from(stop.map(Notify::notified)) => None,
        () = too_much_output => Some(Limit::Output(limits.command_output)),
        measured = disk.wait_until_over(limits.command_disk) => {
            measured?;
            Some(Limit::Disk(limits.command_disk))
        }
        limit = watch::wait_until_over_limit(leader, limits) => Some(limit?),
    };
    result.silent_for = last_output.elapsed();
    drop(group);
    child.wait().await?;
    // The kernel kills a process whose file grows too large, and may do so before the meter has measured anything.
    if result.exit_code == Some(128 + libc::SIGXFSZ) && disk.bytes().await? > limits.command_disk {
        result.exit_code = None;
        result.stopped = Some(Limit::Disk(limits.command_disk));
    }
    // The pipe closes once the last process is dead. Without a sandbox one may have escaped, so the wait is limited.
    tokio::time::timeout(Duration::from_secs(5), output.read_to_end(&mut bytes)).await.ok();
    result.text = String::from_utf8_lossy(&bytes).into_owned();
    if let Some(limit) = result.stopped {
        result.text.push_str(&format!("\n[remit stopped the command: {limit}]\n"));
    }
    Ok(result)
}
