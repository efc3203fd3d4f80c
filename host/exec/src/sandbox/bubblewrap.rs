//! The bubblewrap sandbox. A command gets its own mounts, processes and loopback, and sees only what is bound in.

use std::collections::BTreeSet;
use std::io::{Seek, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tokio::process::Command;

use super::{Carried, Launch, MOUNTED_WORK, Sandbox, confine, seccomp};

impl Sandbox {
    /// Adds bubblewrap's arguments, up to and including the shell. Their order matters, because a later mount covers
    /// an earlier one.
    pub(super) fn add_bubblewrap_arguments(
        &self,
        command: &mut Command,
        launch: &Launch,
        readable: &[PathBuf],
        writable: &[&Path],
        hidden: &[PathBuf],
    ) -> Result<()> {
        let scratch = launch.folders.scratch;
        // There is no cgroup namespace. With one, /proc and /sys/fs/cgroup would disagree, which crashes some JVMs.
        command.args(["--unshare-user-try", "--unshare-ipc", "--unshare-pid", "--unshare-net", "--unshare-uts"]);
        command.args(["--die-with-parent", "--cap-drop", "ALL", "--hostname", "localhost"]);
        command.args(["--proc", "/proc", "--dev", "/dev"]);
        for (folder, target) in [("tmp", "/tmp"), ("tmp", "/var/tmp"), ("shm", "/dev/shm")] {
            command.arg("--bind").arg(scratch.join(folder)).arg(target);
        }
        // Bubblewrap itself is not confined, so it must not run with a variable such as LD_PRELOAD.
        for (name, value) in &launch.variables {
            command.arg("--setenv").arg(name).arg(value);
        }

        // Readable paths outside the hidden folders are bound first. Then the hidden folders are covered, and the
        // readable paths inside them are bound on top.
        let (inside_hidden, outside_hidden): (Vec<_>, Vec<_>) =
            readable.iter().partition(|path| hidden.iter().any(|hidden| path.starts_with(hidden)));
        bind_read_only(command, &outside_hidden);
        let is_outermost = |path: &&PathBuf| !hidden.iter().any(|other| other != *path && path.starts_with(other));
        let covered =
            paths_in_sandbox(hidden.iter().filter(is_outermost).filter(|path| path.is_dir()), &outside_hidden);
        for folder in &covered {
            command.arg("--tmpfs").arg(folder);
        }
        if self.uses_overlays() {
            self.mount_copy(command, launch)?;
        } else {
            for path in writable {
                command.arg("--bind").args([path, path]);
            }
        }
        bind_read_only(command, &inside_hidden);

        // A read-only mount doesn't stop a connection to a Unix socket, so each socket is covered with /dev/null.
        let sockets: Vec<_> = bound_sockets()?.chain(launch.environment.toolchains.sockets.iter().cloned()).collect();
        let is_visible = |path: &PathBuf| !covered.iter().any(|covered| path.starts_with(covered));
        let outer_sockets = paths_in_sandbox(&sockets, &outside_hidden).into_iter().filter(is_visible);
        for socket in outer_sockets.chain(paths_in_sandbox(&sockets, &inside_hidden)) {
            command.args(["--ro-bind", "/dev/null"]).arg(socket);
        }

        // These are RAM disks. No limit would count what a command wrote to them, so they are made read-only.
        let ram_disks = covered.iter().filter(|folder| !(self.uses_overlays() && **folder == self.root));
        for folder in ram_disks.map(PathBuf::as_path).chain(["/dev", "/"].map(Path::new)) {
            command.arg("--remount-ro").arg(folder);
        }

        let mut filter = tempfile::tempfile_in(scratch)?;
        filter.write_all(&seccomp::for_bubblewrap()?)?;
        filter.rewind()?;
        command.arg("--seccomp").arg(filter.as_raw_fd().to_string()).args(["--", "/bin/sh"]);
        confine::keep_open_across_exec(command, filter.into());
        Ok(())
    }

    /// Mounts the copy at the checkout's path, so that editable installs and workspace links point into the copy.
    fn mount_copy(&self, command: &mut Command, launch: &Launch) -> Result<()> {
        let folders = launch.folders;
        command.arg("--bind").arg(folders.work()).arg(MOUNTED_WORK);
        command.arg("--bind").arg(folders.cache).arg(self.paths_inside(folders).cache);
        if launch.keeps_writes {
            command.arg("--bind").arg(folders.copy).arg(&self.root);
            return Ok(());
        }
        // A draft may have put a link where a carried folder goes, and a mount would follow that link.
        let is_safe_to_mount = |carried: &&Carried| {
            let mut parts = Path::new(&carried.path).ancestors();
            parts.all(|part| folders.copy.join(part).symlink_metadata().map_or(true, |metadata| metadata.is_dir()))
        };
        let (carried_files, carried_folders): (Vec<_>, Vec<_>) =
            launch.environment.carried.iter().partition(|carried| carried.source().is_file());
        // The copy must be overlay 0, because `Sandbox::written_dir` looks for its writes in `upper0`.
        let mut overlays = vec![(folders.copy.to_owned(), self.root.clone())];
        for carried in carried_folders.into_iter().filter(is_safe_to_mount) {
            overlays.push((carried.source(), self.root.join(&carried.path)));
        }
        for (index, (lower, target)) in overlays.iter().enumerate() {
            let upper = folders.scratch.join(format!("upper{index}"));
            let overlay_work = folders.scratch.join(format!("spare{index}"));
            std::fs::create_dir_all(&upper)?;
            std::fs::create_dir_all(&overlay_work)?;
            command.arg("--overlay-src").arg(lower).arg("--overlay").arg(upper).arg(overlay_work).arg(target);
        }
        // A file is copied instead of mounted, so that a build can replace it.
        for file in carried_files {
            file.copy_file(folders.copy, &self.written_dir(folders))?;
        }
        Ok(())
    }
}

fn bind_read_only(command: &mut Command, paths: &[&PathBuf]) {
    for path in paths {
        command.arg("--ro-bind-try").args([path, path]);
    }
}

/// Returns every path at which one of `real_paths` appears in the sandbox, through the folders that are `bound` in.
fn paths_in_sandbox<'a>(real_paths: impl IntoIterator<Item = &'a PathBuf>, bound: &[&PathBuf]) -> BTreeSet<PathBuf> {
    let mounts: Vec<_> = bound.iter().filter_map(|target| Some((target, target.canonicalize().ok()?))).collect();
    let mut paths = BTreeSet::new();
    for real_path in real_paths {
        for (target, source) in &mounts {
            if let Ok(relative) = real_path.strip_prefix(source) {
                // Collecting the components drops the trailing slash that joining an empty path adds.
                paths.insert(target.join(relative).components().collect());
            }
        }
    }
    paths
}

/// The Unix sockets that this machine's programs listen on. Only those bound by an absolute path can be found.
fn bound_sockets() -> Result<impl Iterator<Item = PathBuf>> {
    let table = std::fs::read("/proc/net/unix")
        .context("can't read /proc/net/unix, to hide this machine's sockets from commands")?;
    let table = String::from_utf8_lossy(&table);
    let paths: BTreeSet<_> =
        table.lines().filter_map(|line| Some(PathBuf::from(&line[line.find(" /")? + 1..]))).collect();
    let is_socket = |path: &PathBuf| path.metadata().is_ok_and(|metadata| metadata.file_type().is_socket());
    Ok(paths.into_iter().filter_map(|path| path.canonicalize().ok()).filter(is_socket))
}
