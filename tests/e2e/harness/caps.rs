//! With `REMIT_TEST_CAPS=MIB,SECONDS`, each `remit` process is held to that much memory and time.

use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};

use super::{REMIT, checkout};

/// The binary, under the caps if there are any.
pub fn remit() -> Command {
    let Ok(caps) = std::env::var("REMIT_TEST_CAPS") else { return Command::new(REMIT) };
    let (mebibytes, seconds) = caps.split_once(',').expect("write REMIT_TEST_CAPS as MIB,SECONDS");
    let mut command = Command::new("python3");
    command.args(["-I", "-S"]).arg(checkout().join("tests/scripts/capped.py")).args([mebibytes, seconds, REMIT]);
    command
}

/// Fails if a process ended as it does at a cap, so that a test which ignores its exit code can't miss that.
pub fn assert_not_stopped(status: ExitStatus) {
    let cause = match status.signal() {
        Some(libc::SIGALRM) => "reached its cap on wall time",
        Some(libc::SIGXCPU) => "reached its cap on processor time",
        Some(libc::SIGABRT) => "aborted, as it does at its cap on memory",
        _ => return,
    };
    panic!("the process {cause}");
}
