//! Git-ignored dependencies, for a sandbox that can't mount them: they are linked into the copy, read-only.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use anyhow::{Context, Result, ensure};

/// Whether a folder of the checkout holds installed packages.
pub fn is_dependency_folder(path: &Path) -> bool {
    path.join("pyvenv.cfg").is_file() || (path.ends_with("node_modules") && path.is_dir())
}

/// Whether only real folders of the copy lead to a path: a draft can hold links.
fn has_parents(copy: &Path, path: &str) -> bool {
    let mut parents = Path::new(path).ancestors().skip(1);
    parents.all(|parent| copy.join(parent).symlink_metadata().is_ok_and(|found| found.is_dir()))
}

/// A carried file gives way to a draft's own, as that is the one which would land.
pub fn has_room_for_file(copy: &Path, path: &str) -> bool {
    has_parents(copy, path) && copy.join(path).symlink_metadata().is_err()
}

/// Links `root/folder` into the copy entry by entry, so that a workspace package's link leads into the copy.
/// A carried file is copied.
pub fn mirror(root: &Path, folder: &str, copy: &Path) -> Result<()> {
    let (from, to) = (root.join(folder), copy.join(folder));
    if from.is_file() {
        if has_room_for_file(copy, folder) {
            fs::copy(from, to)?;
        }
        return Ok(());
    }
    if !has_parents(copy, folder) {
        return Ok(());
    }
    remove_all(&to)?;
    if from.join("pyvenv.cfg").is_file() { Ok(symlink(from, to)?) } else { link_entries(&from, &to, root, copy, true) }
}

fn link_entries(from: &Path, to: &Path, root: &Path, copy: &Path, top: bool) -> Result<()> {
    fs::create_dir(to)?;
    for entry in fs::read_dir(from)? {
        let (entry, name) = entry.map(|entry| (entry.path(), entry.file_name()))?;
        let holds_links = name == ".bin" || name.as_encoded_bytes().starts_with(b"@");
        match fs::read_link(&entry) {
            Ok(target) => symlink(
                target.strip_prefix(root).map_or_else(|_| target.clone(), |inside| copy.join(inside)),
                to.join(name),
            )?,
            Err(_) if top && holds_links && entry.is_dir() => link_entries(&entry, &to.join(name), root, copy, false)?,
            // Tools write their caches here.
            Err(_) if [".cache", ".vite", ".vite-temp", ".git"].iter().any(|cache| name == *cache) => {}
            Err(_) => symlink(&entry, to.join(name))?,
        }
    }
    Ok(())
}

/// Copies a build cache with its times, which are what a compiler goes by.
pub async fn copy_folder(from: &Path, to: &Path) -> Result<std::path::PathBuf> {
    let mut copy = tokio::process::Command::new("/bin/cp");
    let status =
        copy.arg("-a").arg(from.join(".")).arg(to).kill_on_drop(true).status().await.context("can't run `cp`")?;
    ensure!(status.success(), "can't copy the build cache");
    Ok(to.to_owned())
}

/// Removes whatever is at a path, following no link, even if a command took its permissions away.
pub fn remove_all(path: &Path) -> Result<()> {
    match path.symlink_metadata() {
        Err(_) => return Ok(()),
        Ok(found) if !found.is_dir() => return Ok(fs::remove_file(path)?),
        Ok(_) if fs::remove_dir_all(path).is_ok() => return Ok(()),
        Ok(_) => {}
    }
    let mut folders = vec![path.to_owned()];
    while let Some(folder) = folders.pop() {
        fs::set_permissions(&folder, fs::Permissions::from_mode(0o700))?;
        let entries = fs::read_dir(folder)?.flatten();
        folders.extend(
            entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|entry| entry.path()),
        );
    }
    Ok(fs::remove_dir_all(path)?)
}
