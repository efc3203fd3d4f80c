//! Bubblewrap: a command gets its own mounts, processes and loopback, and sees only what is bound in.

use std::collections::BTreeSet;
use std::io::{Seek, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use tokio::process::Command;

use super::{Carried, Launch, MOUNTED_WORK, Sandbox, confine, seccomp};

impl Sandbox {
    /// Adds the arguments up to and including the shell.
    pub(super) fn bubblewrap(
        &self,
        command: &mut Command,
        launch: &Launch,
        readable: &[PathBuf],
        writable: &[&Path],
        hidden: &[PathBuf],
    ) -> Result<()> {
        let scratch = launch.folders.scratch;
        command.args(["--unshare-all", "--die-with-parent", "--cap-drop", "ALL", "--hostname", "localhost"]);
        command.args(["--proc", "/proc", "--dev", "/dev"]);
        for (folder, place) in [("tmp", "/tmp"), ("tmp", "/var/tmp"), ("shm", "/dev/shm")] {
            command.arg("--bind").arg(scratch.join(folder)).arg(place);
        }
        // Bubblewrap itself is not confined, so it must not run with a variable such as LD_PRELOAD.
        for (name, value) in &launch.variables {
            command.arg("--setenv").arg(name).arg(value);
        }

        let (inner, outer): (Vec<_>, Vec<_>) =
            readable.iter().partition(|path| hidden.iter().any(|hidden| path.starts_with(hidden)));
        let bind = |command: &mut Command, paths: &[&PathBuf]| {
            for path in paths {
                command.arg("--ro-bind-try").args([path, path]);
            }
        };
        bind(command, &outer);
        let outermost = |path: &&PathBuf| !hidden.iter().any(|other| other != *path && path.starts_with(other));
        let covered = places_of(hidden.iter().filter(outermost).filter(|path| path.is_dir()), &outer);
        for place in &covered {
            command.arg("--tmpfs").arg(place);
        }
        if self.mounts() {
            self.mount(command, launch)?;
        } else {
            command.args(writable.iter().flat_map(|path| [Path::new("--bind"), path, path]));
        }
        bind(command, &inner);
        // A read-only mount doesn't stop a connection.
        let sockets: Vec<_> = bound_sockets().chain(launch.environment.toolchains.sockets.iter().cloned()).collect();
        let in_sight = |place: &PathBuf| !covered.iter().any(|covered| place.starts_with(covered));
        for place in places_of(&sockets, &outer).into_iter().filter(in_sight).chain(places_of(&sockets, &inner)) {
            command.args(["--ro-bind", "/dev/null"]).arg(place);
        }
        // These are RAM disks, which no limit would count.
        let ram_disks = covered.iter().filter(|place| !(self.mounts() && **place == self.root));
        for place in ram_disks.map(PathBuf::as_path).chain(["/dev", "/"].map(Path::new)) {
            command.arg("--remount-ro").arg(place);
        }

        let mut filter = tempfile::tempfile_in(scratch)?;
        filter.write_all(&seccomp::for_bubblewrap()?)?;
        filter.rewind()?;
        command.arg("--seccomp").arg(filter.as_raw_fd().to_string()).args(["--", "/bin/sh"]);
        confine::pass_on(command, filter.into());
        Ok(())
    }

    /// Lays the copy at the checkout's path, so that editable installs and workspace links lead into it.
    fn mount(&self, command: &mut Command, launch: &Launch) -> Result<()> {
        let folders = launch.folders;
        command.arg("--bind").arg(folders.work()).arg(MOUNTED_WORK);
        command.arg("--bind").arg(folders.cache).arg(self.inside(folders).cache);
        if launch.keeps_writes {
            command.arg("--bind").arg(folders.copy).arg(&self.root);
            return Ok(());
        }
        // A draft may have put a link where a carried folder goes, and a mount would follow it.
        let is_clear = |carried: &&Carried| {
            let mut parts = Path::new(&carried.path).ancestors();
            parts.all(|part| folders.copy.join(part).symlink_metadata().map_or(true, |found| found.is_dir()))
        };
        let (files, carried): (Vec<_>, Vec<_>) =
            launch.environment.carried.iter().partition(|carried| carried.source().is_file());
        let mut layers = vec![(folders.copy.to_owned(), self.root.clone())];
        layers
            .extend(carried.into_iter().filter(is_clear).map(|folder| (folder.source(), self.root.join(&folder.path))));
        for (index, (lower, place)) in layers.iter().enumerate() {
            let own = ["upper", "spare"].map(|name| folders.scratch.join(format!("{name}{index}")));
            own.iter().try_for_each(std::fs::create_dir_all)?;
            command.arg("--overlay-src").arg(lower).arg("--overlay").args(own).arg(place);
        }
        // A copy of a file, so that a build can make it anew.
        files.into_iter().try_for_each(|file| file.copy_file(folders.copy, &self.written(folders)))
    }
}

/// Where these real paths appear through the folders that are bound in.
fn places_of<'a>(paths: impl IntoIterator<Item = &'a PathBuf>, bound: &[&PathBuf]) -> BTreeSet<PathBuf> {
    let bound: Vec<_> = bound.iter().filter_map(|place| Some((place, place.canonicalize().ok()?))).collect();
    let places = |path: &'a PathBuf| {
        let below = move |(place, real): &(&&PathBuf, PathBuf)| Some(place.join(path.strip_prefix(real).ok()?));
        bound.iter().filter_map(below).map(|place| place.components().collect())
    };
    paths.into_iter().flat_map(places).collect()
}

/// The Unix sockets on which this machine's programs listen, where they were bound by their whole path.
fn bound_sockets() -> impl Iterator<Item = PathBuf> {
    let table = std::fs::read("/proc/net/unix").unwrap_or_default();
    let table = String::from_utf8_lossy(&table);
    let paths: BTreeSet<_> =
        table.lines().filter_map(|line| Some(PathBuf::from(&line[line.find(" /")? + 1..]))).collect();
    let is_socket = |path: &PathBuf| path.metadata().is_ok_and(|found| found.file_type().is_socket());
    paths.into_iter().filter_map(|path| path.canonicalize().ok()).filter(is_socket)
}
