//! Keeps a command from waiting for its overlay to be unmounted.
//!
//! Unmounting an overlay syncs the whole file system below it, with all that other programs have written. Whoever lets go
//! of the sandbox's mounts last has to wait for that. So the host holds them too, and lets go on a thread of their own.

use std::fs::File;
use std::io::PipeReader;
use std::os::fd::{AsRawFd, OwnedFd};

use anyhow::Result;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;

use super::confine;

/// Bubblewrap writes the sandbox's process id to this pipe, as JSON.
pub struct PendingMounts(PipeReader);

/// A sandbox's mount namespace.
pub struct HeldMounts(Option<File>);

/// Adds the argument that makes bubblewrap report its process id.
pub fn prepare(command: &mut tokio::process::Command) -> Result<PendingMounts> {
    let (reader, writer) = std::io::pipe()?;
    command.arg("--info-fd").arg(writer.as_raw_fd().to_string());
    confine::keep_open_across_exec(command, writer.into());
    Ok(PendingMounts(reader))
}

impl PendingMounts {
    /// Returns `None` if the sandbox has failed or ended already. Nothing is lost by that but time.
    pub async fn hold(self) -> Option<HeldMounts> {
        let mut info = Vec::new();
        Receiver::from_owned_fd(OwnedFd::from(self.0)).ok()?.read_to_end(&mut info).await.ok()?;
        let info: serde_json::Value = serde_json::from_slice(&info).ok()?;
        Some(HeldMounts(Some(File::open(format!("/proc/{}/ns/mnt", info["child-pid"].as_u64()?)).ok()?)))
    }
}

impl Drop for HeldMounts {
    fn drop(&mut self) {
        let namespace = self.0.take();
        // If no thread can be started, the namespace is dropped here.
        std::thread::Builder::new().name("unmount".into()).spawn(move || drop(namespace)).ok();
    }
}
