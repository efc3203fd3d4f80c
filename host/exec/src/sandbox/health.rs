//! Detects when a command was affected by a problem with the machine. Its result then says nothing about the code, so
//! it must not be given to a role or be cached.

use std::path::Path;

use anyhow::Result;
use remit_core::types::{HostFault, text};
use rustix::fs::{StatVfsMountFlags, statvfs};

use super::{Folders, ProcessResult};

/// With less free space than this, a disk counts as full.
const MIN_FREE_BYTES: u64 = 1 << 20;
/// A command that ran out of space may have cleaned up after itself, which can free about this much.
const LOW_FREE_BYTES: u64 = 1 << 30;
/// The message for `ENOSPC`, without its first letter, which the C library capitalizes and Go does not. A role can
/// print this too, so it counts only when free space is low.
const NO_SPACE: &str = "o space left on device";

/// Fails with a [`HostFault`] if, after a command, the checkout is missing or the command's folders can't be written.
pub fn check(checkout: &Path, folders: Folders, result: &ProcessResult) -> Result<()> {
    let host_fault = |message| Err(HostFault(message).into());
    if !checkout.exists() {
        return host_fault(format!("`{}` doesn't exist", checkout.display()));
    }
    for folder in [folders.scratch, folders.cache] {
        let disk = statvfs(folder)?;
        if disk.f_flag.contains(StatVfsMountFlags::RDONLY) {
            return host_fault(format!("`{}` is on a read-only file system", folder.display()));
        }
        // Some file systems report no size at all.
        if disk.f_blocks == 0 {
            continue;
        }
        let free = disk.f_bavail.saturating_mul(disk.f_frsize);
        let has_no_inodes = disk.f_files > 0 && disk.f_favail == 0;
        let folder = folder.display();
        if free < MIN_FREE_BYTES || has_no_inodes {
            return host_fault(format!("the disk that holds `{folder}` is full: no space is left for commands"));
        }
        if result.exit_code != Some(0) && free < LOW_FREE_BYTES && result.text.contains(NO_SPACE) {
            return host_fault(format!(
                "a command failed and says that the disk is full. The disk that holds `{folder}` has {} MiB free; with {} free, \
                 Remit would take that for the command's own failure",
                free >> 20,
                text::size(LOW_FREE_BYTES)
            ));
        }
    }
    Ok(())
}
