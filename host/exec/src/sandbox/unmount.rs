//! Keeps a command from waiting for its overlay to be unmounted.
//!
//! Unmounting an overlay syncs the whole file system below it, with all that other programs have written. Whoever lets go
//! of the sandbox's mounts last has to wait for that. So the host holds them too, and lets go on a thread of their own.

use std::fs::File;

use super::sandbox_pid::SandboxPid;

/// A sandbox's mount namespace.
pub struct HeldMounts(Option<File>);

/// Returns `None` if the sandbox has failed or ended already. Nothing is lost by that but time.
pub async fn hold(sandbox: SandboxPid) -> Option<HeldMounts> {
    let namespace = sandbox.open_namespace("mnt").await.ok()??;
    Some(HeldMounts(Some(namespace)))
}

impl Drop for HeldMounts {
    fn drop(&mut self) {
        let namespace = self.0.take();
        // If no thread can be started, the namespace is dropped here.
        std::thread::Builder::new().name("unmount".into()).spawn(move || drop(namespace)).ok();
    }
}
