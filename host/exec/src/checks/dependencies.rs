//! Finds the files that tests need and git doesn't track, in the checkout or where `[setup]` made them.

use std::path::Path;

use anyhow::Result;
use remit_core::team::{Rules, Team};
use remit_core::types::{Globs, problem};
use remit_store::workspace::{Checkout, File, Mode, is_dependency_folder};

use super::install::Installed;
use crate::sandbox::Carried;

/// Files that installing a Python package may write into it, and without which it then can't be imported.
const VERSION_FILES: [&str; 3] = ["_version.py", "version.py", "__version__.py"];
/// Files that pin a toolchain or packages, and that some projects keep out of git.
const PIN_FILES: [&str; 5] = [".python-version", ".ruby-version", ".node-version", ".tool-versions", "Gemfile.lock"];

pub fn carried(root: &Path, path: &str) -> Carried {
    Carried { root: root.to_owned(), path: path.to_owned() }
}

/// Lists what to carry into each copy: `[setup]`'s outputs, the `carry` entries or their defaults, and submodules.
/// `files` are the base's files, sorted by path.
pub fn find(team: &Team, root: &Path, files: &[File], installed: Option<&Installed>) -> Result<Vec<Carried>> {
    let outputs = team.spec.setup.outputs.as_deref().unwrap_or_default();
    let made_in = installed.map_or_else(|| root.to_owned(), Installed::tree);
    let mut all: Vec<_> = outputs.iter().map(|output| carried(&made_in, output)).collect();

    let mut from_checkout = Vec::new();
    for entry in team.spec.sandbox.carry.iter().flatten().filter(|entry| !outputs.contains(entry)) {
        let found = matching(root, entry, files);
        // Version 1 of the rules accepts an entry that matches nothing.
        if found.is_empty() && team.rules != Rules::V1 {
            return Err(problem(
                format!("`{entry}` under `sandbox.carry` matches no untracked file or folder in `{}`", root.display()),
                "create it there first, have [setup] create it, or remove it from `carry`; a link doesn't count",
            ));
        }
        from_checkout.extend(found);
    }
    if team.spec.sandbox.carry.is_none() {
        from_checkout = default_paths(root, files);
    }
    from_checkout.extend(files.iter().filter(|file| file.mode == Mode::Submodule).map(|file| file.path.clone()));
    for path in from_checkout {
        if !all.iter().any(|known| Path::new(&path).starts_with(&known.path)) {
            all.push(carried(root, &path));
        }
    }
    all.retain(Carried::exists_without_links);
    Ok(all)
}

/// The paths in the checkout that commands are given, unless `[setup]` runs and makes them anew.
pub fn carried_from_checkout(team: &Team, root: &Path, files: &[File]) -> Result<Vec<String>> {
    Ok(find(team, root, files, None)?.into_iter().map(|carried| carried.path).collect())
}

fn first_at_or_after<'a>(files: &'a [File], path: &str) -> Option<&'a String> {
    files.get(files.partition_point(|file| *file.path < *path)).map(|file| &file.path)
}

/// Whether `path` is one of `files`, or is a folder that holds one.
fn is_tracked(files: &[File], path: &str) -> bool {
    let folder = format!("{path}/");
    first_at_or_after(files, path).is_some_and(|first| first == path)
        || first_at_or_after(files, &folder).is_some_and(|first| first.starts_with(&folder))
}

/// The paths in the checkout that a `carry` entry names, either literally or as a pattern.
fn matching(root: &Path, entry: &str, files: &[File]) -> Vec<String> {
    if carried(root, entry).exists_without_links() {
        return vec![entry.to_owned()];
    }
    let Ok(pattern) = Globs::allowing(&[entry.to_owned()]) else { return Vec::new() };
    let mut found = Vec::new();
    let mut folders = vec![String::new()];
    while let Some(folder) = folders.pop() {
        for child in root.join(&folder).read_dir().into_iter().flatten().flatten() {
            let (Ok(name), Ok(kind)) = (child.file_name().into_string(), child.file_type()) else { continue };
            let path = format!("{folder}{name}");
            if name == ".git" || kind.is_symlink() {
                continue;
            }
            if pattern.matches(&path) && !is_tracked(files, &path) {
                found.push(path);
            } else if kind.is_dir() && !is_dependency_folder(&child.path()) {
                folders.push(path + "/");
            }
        }
    }
    found.sort();
    found
}

/// What is carried if the team file has no `carry`: virtual environments, `node_modules`, and the version files and
/// pin files that git ignores.
fn default_paths(root: &Path, files: &[File]) -> Vec<String> {
    let folders_with = |names: &'static [&str]| {
        files.iter().filter_map(move |file| {
            let (folder, name) = file.path.split_at(file.path.rfind('/').map_or(0, |slash| slash + 1));
            names.contains(&name).then_some(folder)
        })
    };
    let mut found: Vec<_> = std::iter::once("")
        .chain(folders_with(&["package.json", "pyproject.toml", "setup.py", "requirements.txt"]))
        .flat_map(|folder| [".venv", "venv", "env", "node_modules"].map(|name| format!("{folder}{name}")))
        .filter(|folder| is_dependency_folder(&root.join(folder)) && !is_tracked(files, folder))
        .collect();
    found.sort_by_key(|folder| (folder.len(), folder.clone()));
    found.dedup();
    let version_files =
        folders_with(&["__init__.py"]).flat_map(|package| VERSION_FILES.map(|name| format!("{package}{name}")));
    for path in version_files.chain(PIN_FILES.map(String::from)) {
        let is_untracked_file = !is_tracked(files, &path) && root.join(&path).is_file();
        if is_untracked_file && Checkout::repository(root).is_ok_and(|checkout| checkout.ignores(&path)) {
            found.push(path);
        }
    }
    found
}
