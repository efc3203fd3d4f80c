//! Gives a copy the files that git doesn't track, such as installed packages.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::Result;

/// A submodule's `.git`, and the caches that tools could not write to through a link to the read-only original.
const NOT_LINKED: [&str; 4] = [".cache", ".vite", ".vite-temp", ".git"];

/// A folder or a file that appears in each copy, at the same relative path as it has below `root`.
#[derive(Clone, Debug)]
pub struct Carried {
    /// The checkout, or the tree in which `[setup]` ran.
    pub root: PathBuf,
    pub path: String,
}

impl Carried {
    /// Where the original is.
    pub fn source(&self) -> PathBuf {
        self.root.join(&self.path)
    }

    /// Whether it exists, and no part of its path is a link. A repository can commit a link that leads anywhere.
    pub fn exists_without_links(&self) -> bool {
        self.source().canonicalize().is_ok_and(|real| (real.is_dir() || real.is_file()) && real == self.source())
    }

    /// Whether each of its parents in the copy is a real folder or is missing, and so is not a link or a file.
    fn parents_are_folders(&self, copy: &Path) -> bool {
        let mut parents = Path::new(&self.path).ancestors().skip(1);
        parents.all(|parent| copy.join(parent).symlink_metadata().map_or(true, |metadata| metadata.is_dir()))
    }

    /// Copies a carried file into the folder `into`, unless the copy has a file at that path. A draft's file takes
    /// precedence, because it is the one that would land.
    pub(super) fn copy_file(&self, copy: &Path, into: &Path) -> Result<()> {
        if self.parents_are_folders(copy) && copy.join(&self.path).symlink_metadata().is_err() {
            let to = into.join(&self.path);
            create_parent_dirs(&to)?;
            fs::copy(self.source(), &to)?;
            // A build compares this time with that of the file's source, to decide whether to make it again.
            fs::File::open(to)?.set_modified(self.source().metadata()?.modified()?)?;
        }
        Ok(())
    }

    /// Links it into the copy, for a sandbox without overlays. The original stays read-only. A folder is linked entry
    /// by entry, so that a link to a workspace package points into the copy.
    pub(super) fn link_into(&self, copy: &Path) -> Result<()> {
        let from = self.source();
        let to = copy.join(&self.path);
        if from.is_file() {
            return self.copy_file(copy, copy);
        }
        if !self.parents_are_folders(copy) {
            return Ok(());
        }
        remove_all(&to)?;
        create_parent_dirs(&to)?;
        if from.join("pyvenv.cfg").is_file() {
            Ok(symlink(from, to)?)
        } else {
            link_entries(&from, &to, &self.root, copy, true)
        }
    }
}

/// Creates the folder `to`, with a link to each entry of `from`. A link to an absolute path in `root` is redirected
/// into `copy`.
fn link_entries(from: &Path, to: &Path, root: &Path, copy: &Path, is_top_level: bool) -> Result<()> {
    fs::create_dir(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let source = entry.path();
        let name = entry.file_name();
        // In `node_modules`, both `.bin` and the folder of a scope may hold links to workspace packages.
        let holds_links = name == ".bin" || name.as_encoded_bytes().starts_with(b"@");
        if let Ok(target) = fs::read_link(&source) {
            let target = target.strip_prefix(root).map_or_else(|_| target.clone(), |relative| copy.join(relative));
            symlink(target, to.join(name))?;
        } else if is_top_level && holds_links && source.is_dir() {
            link_entries(&source, &to.join(name), root, copy, false)?;
        } else if !NOT_LINKED.iter().any(|skipped| name == *skipped) {
            symlink(&source, to.join(name))?;
        }
    }
    Ok(())
}

/// Creates the folder that will hold `path`, and any missing folders above it.
pub(crate) fn create_parent_dirs(path: &Path) -> std::io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)
}

/// Removes whatever is at a path, even if a command took its permissions away. Links are not followed.
pub fn remove_all(path: &Path) -> Result<()> {
    match path.symlink_metadata() {
        Err(_) => return Ok(()),
        Ok(metadata) if !metadata.is_dir() => return Ok(fs::remove_file(path)?),
        Ok(_) if fs::remove_dir_all(path).is_ok() => return Ok(()),
        Ok(_) => {}
    }
    // The first attempt failed, so restore each folder's permissions and try again.
    let mut folders = vec![path.to_owned()];
    while let Some(folder) = folders.pop() {
        fs::set_permissions(&folder, fs::Permissions::from_mode(0o700))?;
        for entry in fs::read_dir(folder)?.flatten() {
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                folders.push(entry.path());
            }
        }
    }
    Ok(fs::remove_dir_all(path)?)
}
