//! How much of the folders around a program a command needs.

use std::path::Path;

use super::{Toolchains, children, file_name};

/// The start of a path that shows a folder to be an installed toolchain, and not one of the user's with a `bin`.
const SIGNS: [&str; 16] = [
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
/// What of such a folder is the toolchain. Its `etc`, `var` and `.git` are not.
const PARTS: [&str; 20] = [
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
/// Where a version manager keeps its versions, and the rest that it runs from.
const VERSIONS: [&str; 3] = ["versions", "installs", "tools/image"];
const MANAGER_PARTS: [&str; 8] = ["shims", "bin", "lib", "libexec", "plugins", "version", "completions", "tools/user"];

fn is_toolchain(prefix: &Path) -> bool {
    SIGNS.iter().map(|sign| prefix.join(sign)).any(|sign| {
        let beside = children(sign.parent().unwrap_or(prefix));
        beside.iter().any(|found| file_name(found).starts_with(file_name(&sign)))
    })
}

impl Toolchains {
    /// A program, what it links to, and the toolchain that either is part of.
    pub(super) fn allow_program(&mut self, program: &Path) {
        for file in [Some(program.to_owned()), program.canonicalize().ok()].iter().flatten() {
            let Some((bin, prefix)) = file.parent().and_then(|bin| Some((bin, bin.parent()?))) else { continue };
            if self.readable[..self.system_folders].iter().any(|system| file.starts_with(system)) {
                continue;
            }
            // Installers put programs here that need each other, beside much that is no toolchain.
            let is_shared =
                prefix == self.home.join(".local") || (bin.join("rustup").is_file() && !self.home.starts_with(bin));
            let holds_more = self.home.starts_with(prefix) || self.root.starts_with(prefix);
            if is_shared {
                self.allow(bin);
            } else if holds_more {
                self.allow(file);
            } else if is_toolchain(prefix) {
                PARTS.iter().for_each(|part| self.allow(&prefix.join(part)));
            } else if prefix.join("package.json").is_file() && prefix.iter().any(|part| part == "node_modules") {
                self.allow(prefix);
            } else {
                self.allow(file);
            }
        }
    }

    /// Where a folder on PATH holds the shims of pyenv, rbenv, asdf, mise, Volta or the like.
    pub(super) fn allow_version_manager(&mut self, folder: &Path) {
        let Some(top) = folder.parent().filter(|top| !self.home.starts_with(top)) else { return };
        let is_volta = folder.join("volta-shim").exists();
        if !(file_name(folder) == "shims" || is_volta) || !VERSIONS.iter().any(|part| top.join(part).is_dir()) {
            return;
        }
        let name = file_name(top).trim_start_matches('.').to_owned();
        let hooks = format!("{name}.d");
        VERSIONS.iter().chain(&MANAGER_PARTS).chain([&hooks.as_str()]).for_each(|part| self.allow(&top.join(part)));
        // A shim may link to the manager's own program, or call it by name.
        let manager = children(folder).first().cloned().into_iter().chain(super::which(&self.env, &name));
        for program in manager.flat_map(|program| [program.canonicalize().ok(), Some(program)]).flatten() {
            self.allow(&program);
        }
        let variable = [("asdf", "ASDF_DATA_DIR"), ("mise", "MISE_DATA_DIR"), ("volta", "VOLTA_HOME")];
        if let Some((_, variable)) = variable.iter().find(|(known, _)| *known == name) {
            self.variables.insert((*variable).into(), top.into());
            let chosen = std::fs::read_to_string(self.home.join(".tool-versions"));
            self.own_files.extend(chosen.map(|versions| ("home/.tool-versions".into(), versions)));
        }
    }
}
