//! Decides how much of the folders around a program a command may read.

use std::path::Path;

use super::{Toolchains, children, file_name};

/// Path prefixes that mark a folder as an installed toolchain, as opposed to any other folder that has a `bin`.
const TOOLCHAIN_MARKERS: [&str; 16] = [
    "pyvenv.cfg",
    "conda-meta",
    "lib/python3.",
    "lib/pypy",
    "lib/node_modules",
    "include/node",
    "pkg/tool",
    "lib/ruby",
    "lib/rustlib",
    "lib/gcc",
    "lib/clang",
    "lib/modules",
    "lib/gradle-",
    "bin/m2.conf",
    "share/cmake",
    "libexec/git-core",
];
/// The parts of such a folder that make up the toolchain. Its `etc`, `var` and `.git` are left out.
const TOOLCHAIN_PARTS: [&str; 20] = [
    "bin",
    "lib",
    "lib64",
    "libexec",
    "include",
    "share",
    "pyvenv.cfg",
    "src",
    "pkg",
    "VERSION",
    "go.env",
    "boot",
    "conf",
    "jmods",
    "release",
    "init.d",
    "ssl",
    "compiler_compat",
    "x86_64-conda-linux-gnu",
    "aarch64-conda-linux-gnu",
];
/// Where a version manager keeps the versions that it has installed.
const VERSION_FOLDERS: [&str; 3] = ["versions", "installs", "tools/image"];
/// The other parts of its folder that a version manager needs in order to run.
const MANAGER_PARTS: [&str; 8] = ["shims", "bin", "lib", "libexec", "plugins", "version", "completions", "tools/user"];
/// The most symbolic links that are followed from a virtual environment to its interpreter.
const MAX_LINKS: usize = 8;

fn is_toolchain(prefix: &Path) -> bool {
    TOOLCHAIN_MARKERS.iter().map(|marker| prefix.join(marker)).any(|marker| {
        let siblings = children(marker.parent().unwrap_or(prefix));
        siblings.iter().any(|sibling| file_name(sibling).starts_with(file_name(&marker)))
    })
}

impl Toolchains {
    /// Makes a program readable, along with the file that it links to and the toolchain that either belongs to.
    pub(super) fn allow_program(&mut self, program: &Path) {
        for file in [Some(program.to_owned()), program.canonicalize().ok()].iter().flatten() {
            let Some((bin, prefix)) = file.parent().and_then(|bin| Some((bin, bin.parent()?))) else { continue };
            if self.readable[..self.system_path_count].iter().any(|system| file.starts_with(system)) {
                continue;
            }
            // Installers put programs that need each other in these folders. The rest of the prefix is not a toolchain.
            let is_shared =
                prefix == self.home.join(".local") || (bin.join("rustup").is_file() && !self.home.starts_with(bin));
            let holds_user_files = self.home.starts_with(prefix) || self.root.starts_with(prefix);
            if is_shared {
                self.allow(bin);
            } else if holds_user_files {
                self.allow(file);
            } else if is_toolchain(prefix) {
                for part in TOOLCHAIN_PARTS {
                    self.allow(&prefix.join(part));
                }
            } else if prefix.join("package.json").is_file() && prefix.iter().any(|part| part == "node_modules") {
                self.allow(prefix);
            } else {
                self.allow(file);
            }
        }
    }

    /// Makes an outside agent's program readable, along with the packages and the interpreter that were installed for it.
    pub(in crate::sandbox) fn allow_agent(&mut self, program: &Path) {
        let Ok(real) = program.canonicalize() else { return };
        // npm may put the packages that it needs beside its own.
        if let Some(packages) = real.ancestors().filter(|folder| file_name(folder) == "node_modules").last() {
            self.allow(packages);
        }
        self.allow_program(program);
        let mut interpreter = real.with_file_name("python");
        // Such a link could lead to anything, so it is followed only to an interpreter.
        let is_python = interpreter.canonicalize().is_ok_and(|end| end.is_file() && file_name(&end).starts_with("py"));
        if is_python && real.ancestors().nth(2).is_some_and(|prefix| prefix.join("pyvenv.cfg").is_file()) {
            // A virtual environment reaches its interpreter through a chain of links.
            for _ in 0..MAX_LINKS {
                let Ok(target) = interpreter.read_link() else { break };
                interpreter.pop();
                interpreter.push(target);
                self.allow_program(&interpreter);
            }
        }
        if let Some(folder) = program.parent().filter(|folder| !self.path.iter().any(|known| known == folder)) {
            self.path.push(folder.to_owned());
        }
    }

    /// If this folder on PATH holds the shims of a version manager, such as pyenv, rbenv, asdf, mise or Volta, makes
    /// the manager and its installed versions readable.
    pub(super) fn allow_version_manager(&mut self, folder: &Path) {
        let Some(manager_root) = folder.parent().filter(|parent| !self.home.starts_with(parent)) else { return };
        let is_volta = folder.join("volta-shim").exists();
        let holds_shims = file_name(folder) == "shims" || is_volta;
        if !holds_shims || !VERSION_FOLDERS.iter().any(|part| manager_root.join(part).is_dir()) {
            return;
        }
        let name = file_name(manager_root).trim_start_matches('.').to_owned();
        let hooks = format!("{name}.d");
        for part in VERSION_FOLDERS.into_iter().chain(MANAGER_PARTS).chain([hooks.as_str()]) {
            self.allow(&manager_root.join(part));
        }
        // A shim may link to the manager's own program, or call it by name.
        let first_shim = children(folder).into_iter().next();
        for program in first_shim.into_iter().chain(super::which(&self.env, &name)) {
            self.allow_with_link_target(&program);
        }
        let variable = match name.as_str() {
            "asdf" => "ASDF_DATA_DIR",
            "mise" => "MISE_DATA_DIR",
            "volta" => "VOLTA_HOME",
            _ => return,
        };
        self.variables.insert(variable.into(), manager_root.into());
        if let Ok(versions) = std::fs::read_to_string(self.home.join(".tool-versions")) {
            self.work_files.insert("home/.tool-versions".into(), versions);
        }
    }
}
