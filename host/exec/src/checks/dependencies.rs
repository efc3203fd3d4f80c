//! Finding what tests need and git doesn't hold: in the checkout, or where `[setup]` made it.

use std::path::Path;

use anyhow::Result;
use remit_core::team::{Rules, Team};
use remit_core::types::{Globs, problem};
use remit_store::workspace::{Checkout, File, Mode, is_dependency_folder};

use super::install::Installed;
use crate::sandbox::Carried;

/// What installing a Python package may write into it, and what it then can't be imported without.
const VERSION_FILES: [&str; 3] = ["_version.py", "version.py", "__version__.py"];

pub fn carried(root: &Path, path: &str) -> Carried {
    Carried { root: root.to_owned(), path: path.to_owned() }
}

/// `files` are the base's, sorted by path.
pub fn find(team: &Team, root: &Path, files: &[File], installed: Option<&Installed>) -> Result<Vec<Carried>> {
    let outputs = team.spec.setup.outputs.as_deref().unwrap_or_default();
    let made_in = installed.map_or_else(|| root.to_owned(), Installed::tree);
    let mut all: Vec<_> = outputs.iter().map(|output| carried(&made_in, output)).collect();

    let mut own = Vec::new();
    for entry in team.spec.sandbox.carry.iter().flatten().filter(|entry| !outputs.contains(entry)) {
        let found = matching(root, entry, files);
        // The first rules let this pass.
        if found.is_empty() && team.rules != Rules::V1 {
            return Err(problem(
                format!("`{entry}` under `sandbox.carry` matches no untracked file or folder in `{}`", root.display()),
                "make it there first, have [setup] make it, or take it out of `carry`; a link doesn't count",
            ));
        }
        own.extend(found);
    }
    if team.spec.sandbox.carry.is_none() {
        own = usual(root, files);
    }
    own.extend(files.iter().filter(|file| file.mode == Mode::Submodule).map(|file| file.path.clone()));
    for path in own {
        if !all.iter().any(|known| Path::new(&path).starts_with(&known.path)) {
            all.push(carried(root, &path));
        }
    }
    all.retain(Carried::is_real);
    Ok(all)
}

fn first_from<'a>(files: &'a [File], path: &str) -> Option<&'a String> {
    files.get(files.partition_point(|file| *file.path < *path)).map(|file| &file.path)
}

fn is_tracked(files: &[File], path: &str) -> bool {
    let folder = format!("{path}/");
    first_from(files, path).is_some_and(|first| first == path)
        || first_from(files, &folder).is_some_and(|first| first.starts_with(&folder))
}

/// The paths of the checkout that a `carry` entry names, itself or as a pattern.
fn matching(root: &Path, entry: &str, files: &[File]) -> Vec<String> {
    if carried(root, entry).is_real() {
        return vec![entry.to_owned()];
    }
    let Ok(pattern) = Globs::allowing(&[entry.to_owned()]) else { return Vec::new() };
    let (mut found, mut folders) = (Vec::new(), vec![String::new()]);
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

/// Virtual environments, `node_modules`, and the version files that installing a Python package writes.
fn usual(root: &Path, files: &[File]) -> Vec<String> {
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
    found.extend(
        folders_with(&["__init__.py"])
            .flat_map(|package| VERSION_FILES.map(|name| format!("{package}{name}")))
            .chain(
                [".python-version", ".ruby-version", ".node-version", ".tool-versions", "Gemfile.lock"]
                    .map(String::from),
            )
            .filter(|path| !is_tracked(files, path) && root.join(path).is_file())
            .filter(|path| Checkout::repository(root).is_ok_and(|checkout| checkout.ignores(path))),
    );
    found
}
