//! Finding what tests need from the checkout and git doesn't hold.

use std::path::Path;

use crate::sandbox::is_dependency_folder;
use crate::workspace::{File, Origin};

/// What installing a Python package may write into it, and what it then can't be imported without.
const VERSION_FILES: [&str; 3] = ["_version.py", "version.py", "__version__.py"];

/// `files` are the base's, sorted by path.
pub fn find(root: &Path, files: &[File]) -> Vec<String> {
    let folders_with = |names: &'static [&str]| {
        files.iter().filter_map(move |file| {
            let (folder, name) = file.path.split_at(file.path.rfind('/').map_or(0, |slash| slash + 1));
            names.contains(&name).then_some(folder)
        })
    };
    let first_from = |path: &str| files.get(files.partition_point(|file| *file.path < *path)).map(|file| &file.path);

    let mut found: Vec<_> = std::iter::once("")
        .chain(folders_with(&["package.json", "pyproject.toml", "setup.py"]))
        .flat_map(|folder| [".venv", "venv", "env", "node_modules"].map(|name| format!("{folder}{name}")))
        .filter(|folder| is_dependency_folder(&root.join(folder)))
        .filter(|folder| first_from(&format!("{folder}/")).is_none_or(|path| !path.starts_with(&format!("{folder}/"))))
        .collect();
    found.sort_by_key(|folder| (folder.len(), folder.clone()));
    found.dedup();
    found.extend(
        folders_with(&["__init__.py"])
            .flat_map(|package| VERSION_FILES.map(|name| format!("{package}{name}")))
            .filter(|path| first_from(path) != Some(path) && root.join(path).is_file())
            .filter(|path| Origin::repository(root).is_ok_and(|origin| origin.ignores(path))),
    );
    found
}
