//! Running a command to its end, within its caps, and leaving nothing of it behind.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use remit_core::checks::Limit;
use remit_core::team::Limits;
use remit_core::types::Millis;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;
use tokio::process::Command;

use super::{disk, watch};

/// Standard input is a pipe that only the host holds open. If the host dies, the watcher kills the group.
const LIFELINE: &str = r#"exec 3<&0 </dev/null
( { read _ <&3; kill -9 0; } >/dev/null 2>&1 & )
exec 3<&-
cd "$1" || exit 126
line=$2; shift 2
exec /bin/sh -c "$line" sh "$@""#;

#[derive(Clone, Debug, Default)]
pub struct ProcessResult {
    /// `None` if it was killed.
    pub exit_code: Option<i32>,
    /// The limit for which the host killed it.
    pub stopped: Option<Limit>,
    /// How long it had printed nothing, at its end.
    pub silent_for: Duration,
    /// Standard output and error, as they came.
    pub text: String,
}

pub struct Caps {
    pub timeout: Duration,
    pub limits: Limits,
    /// The folders in which what it writes counts against its limit.
    pub written: Vec<PathBuf>,
}

/// The line, with a place for the arguments if it has none.
pub fn with_arguments(line: &str, args: &[String]) -> String {
    if args.is_empty() || line.contains("\"$@\"") { line.to_owned() } else { format!("{} \"$@\"", line.trim_end()) }
}

pub fn shell_arguments(cwd: &Path, line: &str, args: &[String]) -> Vec<OsString> {
    ["-c".into(), LIFELINE.into(), "sh".into(), cwd.into(), with_arguments(line, args).into()]
        .into_iter()
        .chain(args.iter().map(Into::into))
        .collect()
}

/// Kills a command's processes when it is dropped, however its future ends.
struct Group(Pid);

impl Drop for Group {
    fn drop(&mut self) {
        kill_process_group(self.0, Signal::KILL).ok();
    }
}

pub async fn supervise(mut command: Command, caps: Caps, on_output: &(dyn Fn(&str) + Sync)) -> Result<ProcessResult> {
    let Caps { timeout, limits, written } = caps;
    let (reader, writer) = std::io::pipe()?;
    command.stdin(Stdio::piped()).stdout(writer.try_clone()?).stderr(writer).kill_on_drop(true);
    let mut child = command.spawn().context("can't start the command")?;
    drop(command);
    let _lifeline = child.stdin.take();
    let leader =
        child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)).context("the command has no process id")?;
    let group = Group(leader);

    let mut output = Receiver::from_owned_fd(reader.into())?.take(limits.command_output + 1);
    let (mut bytes, mut ran, mut last_output) = (Vec::new(), ProcessResult::default(), Instant::now());
    let flood = async {
        while output.read_buf(&mut bytes).await.is_ok_and(|read| read > 0) {
            last_output = Instant::now();
            let end = String::from_utf8_lossy(&bytes[bytes.len().saturating_sub(400)..]);
            end.lines().rfind(|line| !line.trim().is_empty()).into_iter().for_each(on_output);
        }
        if output.limit() > 0 {
            std::future::pending::<()>().await;
        }
    };
    let disk = disk::Meter::start(written, leader.as_raw_pid());
    ran.stopped = tokio::select! {
        status = child.wait() => {
            ran.exit_code = status?.code();
            None
        }
        () = tokio::time::sleep(timeout) => Some(Limit::Time(timeout.as_millis() as Millis)),
        () = flood => Some(Limit::Output(limits.command_output)),
        () = disk.passes(limits.command_disk) => Some(Limit::Disk(limits.command_disk)),
        excess = watch::excess(leader, limits) => Some(excess),
    };
    ran.silent_for = last_output.elapsed();
    drop(group);
    child.wait().await?;
    // The kernel kills a process whose file grows too large, which can be sooner than the first count.
    if ran.exit_code == Some(128 + libc::SIGXFSZ) && disk.bytes().await > limits.command_disk {
        (ran.exit_code, ran.stopped) = (None, Some(Limit::Disk(limits.command_disk)));
    }
    // The pipe closes once the last process is dead; with no sandbox, one may have got away.
    tokio::time::timeout(Duration::from_secs(5), output.read_to_end(&mut bytes)).await.ok();
    ran.text = String::from_utf8_lossy(&bytes).into_owned();
    ran.text.extend(ran.stopped.map(|limit| format!("\n[remit stopped the command: {limit}]\n")));
    Ok(ran)
}
