//! Running a command to its end, within its caps, and leaving nothing of it behind.

use std::ffi::OsString;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;
use tokio::process::Command;

use super::watch;
use crate::team::Limits;
use crate::types::text;

/// Standard input is a pipe that only the host holds open. If the host dies, the watcher kills the group.
const LIFELINE: &str = r#"exec 3<&0 </dev/null
( { read _ <&3; kill -9 0; } >/dev/null 2>&1 & )
exec 3<&-
cd "$1" || exit 126
line=$2; shift 2
exec /bin/sh -c "$line" sh "$@""#;

#[derive(Clone, Debug, Default)]
pub struct Ran {
    /// `None` if it was killed.
    pub exit_code: Option<i32>,
    pub timed_out: bool,
    /// Standard output and error, as they came.
    pub text: String,
}

pub fn shell_arguments(cwd: &Path, line: &str, args: &[String]) -> Vec<OsString> {
    let line = if args.is_empty() || line.contains("\"$@\"") {
        line.to_owned()
    } else {
        format!("{} \"$@\"", line.trim_end())
    };
    ["-c".into(), LIFELINE.into(), "sh".into(), cwd.into(), line.into()]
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

pub async fn supervise(mut command: Command, timeout: Duration, limits: Limits) -> Result<Ran> {
    let (reader, writer) = std::io::pipe()?;
    command.stdin(Stdio::piped()).stdout(writer.try_clone()?).stderr(writer).kill_on_drop(true);
    let mut child = command.spawn().context("can't start the command")?;
    drop(command);
    let _lifeline = child.stdin.take();
    let leader =
        child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)).context("the command has no process id")?;
    let group = Group(leader);

    let mut output = Receiver::from_owned_fd(reader.into())?.take(limits.command_output + 1);
    let (mut bytes, mut ran) = (Vec::new(), Ran::default());
    let flood = async {
        while output.read_buf(&mut bytes).await.is_ok_and(|read| read > 0) {}
        if output.limit() > 0 {
            std::future::pending::<()>().await;
        }
    };
    let stopped = tokio::select! {
        status = child.wait() => {
            ran.exit_code = status?.code();
            None
        }
        () = tokio::time::sleep(timeout) => {
            ran.timed_out = true;
            Some(format!("it ran longer than {}", humantime::format_duration(timeout)))
        }
        () = flood => Some(format!("it printed more than {} (`limits.command-output`)", text::size(limits.command_output))),
        excess = watch::excess(leader, limits) => Some(excess),
    };
    drop(group);
    child.wait().await?;
    // The pipe closes once the last process is dead; with no sandbox, one may have got away.
    tokio::time::timeout(Duration::from_secs(5), output.read_to_end(&mut bytes)).await.ok();
    ran.text = String::from_utf8_lossy(&bytes).into_owned();
    ran.text.extend(stopped.map(|why| format!("\n[remit stopped the command: {why}]\n")));
    Ok(ran)
}
