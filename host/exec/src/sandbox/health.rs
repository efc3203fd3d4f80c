//! Notices when the machine let a command down. Its result then says nothing about the code, so no role may be given
//! it and nothing may remember it.

use std::path::Path;

use anyhow::Result;
use remit_core::types::HostFault;
use rustix::fs::{StatVfsMountFlags, statvfs};

use super::{Folders, ProcessResult};

/// With less room than this, a disk counts as full.
const LEAST_FREE_BYTES: u64 = 1 << 20;
/// A command that ran out of room may have cleaned up after itself, which can free about this much.
const LOW_BYTES: u64 = 1 << 30;
/// How the C library, and Go, put `ENOSPC`. A role can print this too, so it counts only when room is low.
const NO_SPACE: &str = "o space left on device";

/// Fails with a [`HostFault`] if a command that has just ended lacked its checkout or room to write.
pub fn check(checkout: &Path, folders: Folders, ran: &ProcessResult) -> Result<()> {
    let fault = |message| Err(HostFault(message).into());
    if !checkout.exists() {
        return fault(format!("`{}` has gone", checkout.display()));
    }
    for folder in [folders.scratch, folders.cache] {
        let disk = statvfs(folder)?;
        if disk.f_flag.contains(StatVfsMountFlags::RDONLY) {
            return fault(format!("`{}` is on a read-only file system", folder.display()));
        }
        // Some file systems report no size at all.
        if disk.f_blocks == 0 {
            continue;
        }
        let free = disk.f_bavail.saturating_mul(disk.f_frsize);
        let has_no_inodes = disk.f_files > 0 && disk.f_favail == 0;
        let ran_out = ran.exit_code != Some(0) && free < LOW_BYTES && ran.text.contains(NO_SPACE);
        if free < LEAST_FREE_BYTES || has_no_inodes || ran_out {
            return fault(format!("the disk that holds `{}` is full: no space is left for commands", folder.display()));
        }
    }
    Ok(())
}
