//! Bubblewrap: a command gets its own mounts, processes and loopback, and sees only what is bound in.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{Seek, Write};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use anyhow::Result;
use tokio::process::Command;

use super::{Cache, Launch, MOUNTED_SCRATCH, Sandbox, carry, confine};

impl Sandbox {
    /// The command up to and including the shell.
    pub(super) fn bubblewrap(
        &self,
        program: &Path,
        launch: &Launch,
        readable: &[PathBuf],
        writable: &[&Path],
        env: BTreeMap<String, OsString>,
    ) -> Result<Command> {
        let (mut command, tmp) = (Command::new(program), launch.scratch.join("tmp"));
        std::fs::create_dir(&tmp)?;
        command.args(["--unshare-all", "--die-with-parent", "--cap-drop", "ALL", "--hostname", "remit"]);
        command.args(["--proc", "/proc", "--dev", "/dev", "--bind"]).arg(tmp).arg("/tmp");
        // Bubblewrap itself is not confined, so it must not run with a variable such as LD_PRELOAD.
        command.args(env.into_iter().flat_map(|(name, value)| ["--setenv".into(), name.into(), value]));
        let inside_hidden = |path: &&PathBuf| self.hidden.iter().any(|hidden| path.starts_with(hidden));
        let bind = |command: &mut Command, path: &PathBuf| {
            command.arg("--ro-bind-try").args([path, path]);
        };
        readable.iter().filter(|path| !inside_hidden(path)).for_each(|path| bind(&mut command, path));
        for hidden in self.hidden.iter().filter(|hidden| hidden.is_dir()) {
            for (path, real) in readable.iter().filter_map(|path| Some((path, path.canonicalize().ok()?))) {
                if let Ok(below) = hidden.strip_prefix(real) {
                    command.arg("--tmpfs").arg(path.join(below));
                }
            }
        }
        if self.mounts() {
            self.mount(&mut command, launch)?;
        } else {
            command.args(writable.iter().flat_map(|path| [Path::new("--bind"), path, path]));
        }
        readable.iter().filter(inside_hidden).for_each(|path| bind(&mut command, path));

        let mut filter = tempfile::tempfile_in(launch.scratch)?;
        filter.write_all(&confine::filter_bytes()?)?;
        filter.rewind()?;
        command.arg("--seccomp").arg(filter.as_raw_fd().to_string()).args(["--", "/bin/sh"]);
        confine::pass_on(&mut command, filter);
        Ok(command)
    }

    /// Lays the copy at the checkout's path, so that editable installs and workspace links lead into it.
    fn mount(&self, command: &mut Command, launch: &Launch) -> Result<()> {
        command.arg("--bind").arg(launch.scratch.join("work")).arg(MOUNTED_SCRATCH);
        let cache = Path::new(MOUNTED_SCRATCH).join("cache");
        let mut layers = vec![(launch.copy.to_owned(), self.root.clone())];
        // A draft may have put a link where a carried folder goes, and a mount would follow it.
        let clear = |folder: &&String| {
            Path::new(folder)
                .ancestors()
                .all(|part| launch.copy.join(part).symlink_metadata().map_or(true, |found| found.is_dir()))
        };
        let (files, folders): (Vec<_>, Vec<_>) = self.carried.iter().partition(|path| self.root.join(path).is_file());
        layers.extend(folders.into_iter().filter(clear).map(|folder| (self.root.join(folder), self.root.join(folder))));
        match launch.cache {
            Cache::Keep(kept) => _ = command.arg("--bind").arg(kept).arg(cache),
            Cache::From(seed) => layers.extend(seed.map(|seed| (seed.to_owned(), cache))),
        }
        for (index, (lower, place)) in layers.iter().enumerate() {
            let folders = ["upper", "spare"].map(|name| launch.scratch.join(format!("{name}{index}")));
            folders.iter().try_for_each(std::fs::create_dir)?;
            command.arg("--overlay-src").arg(lower).arg("--overlay").args(folders).arg(place);
        }
        for file in files.into_iter().filter(|file| carry::has_room_for_file(launch.copy, file)) {
            command.arg("--ro-bind").args([self.root.join(file), self.root.join(file)]);
        }
        Ok(())
    }
}
