//! Learns the process id of a sandbox from bubblewrap, so that the host can open the sandbox's namespaces.

use std::fs::File;
use std::io::{self, PipeReader};
use std::os::fd::{AsRawFd, OwnedFd};

use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;

use super::confine;

/// The pipe to which bubblewrap writes the id, as JSON.
pub struct SandboxPid(PipeReader);

impl SandboxPid {
    /// Adds the argument that makes bubblewrap report it.
    pub fn ask_for(command: &mut tokio::process::Command) -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        command.arg("--info-fd").arg(writer.as_raw_fd().to_string());
        confine::keep_open_across_exec(command, writer.into());
        Ok(Self(reader))
    }

    /// Waits for the id, and opens a namespace such as `net`. Returns `None` if bubblewrap has failed, in which case it
    /// prints the reason itself.
    pub async fn open_namespace(self, kind: &str) -> io::Result<Option<File>> {
        let mut info = Vec::new();
        Receiver::from_owned_fd(OwnedFd::from(self.0))?.read_to_end(&mut info).await?;
        let Ok(info) = serde_json::from_slice::<serde_json::Value>(&info) else { return Ok(None) };
        File::open(format!("/proc/{}/ns/{kind}", info["child-pid"])).map(Some)
    }
}
