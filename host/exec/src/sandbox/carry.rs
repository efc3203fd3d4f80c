//! What a copy gets that git doesn't hold, such as installed packages.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::Result;

/// A folder or a file that appears in each copy at the path that it has in its own tree.
#[derive(Clone, Debug)]
pub struct Carried {
    /// The checkout, or the tree in which `[setup]` ran.
    pub root: PathBuf,
    pub path: String,
}

impl Carried {
    pub fn source(&self) -> PathBuf {
        self.root.join(&self.path)
    }

    /// Whether it is there, and behind no link: one could lead anywhere, and a repository can commit one.
    pub fn is_real(&self) -> bool {
        self.source().canonicalize().is_ok_and(|real| (real.is_dir() || real.is_file()) && real == self.source())
    }

    /// Whether no link or file of the copy's is in the way.
    fn has_way(&self, copy: &Path) -> bool {
        let mut parents = Path::new(&self.path).ancestors().skip(1);
        parents.all(|parent| copy.join(parent).symlink_metadata().map_or(true, |found| found.is_dir()))
    }

    /// Puts a carried file below `into`. It gives way to a draft's own, as that is the one which would land.
    pub(super) fn copy_file(&self, copy: &Path, into: &Path) -> Result<()> {
        if self.has_way(copy) && copy.join(&self.path).symlink_metadata().is_err() {
            let to = into.join(&self.path);
            to.parent().map_or(Ok(()), fs::create_dir_all)?;
            fs::copy(self.source(), &to)?;
            // A build goes by its time, to tell whether it is older than its source.
            fs::File::open(to)?.set_modified(self.source().metadata()?.modified()?)?;
        }
        Ok(())
    }

    /// For a sandbox that can't mount: links it into the copy, read-only. A folder is linked entry by entry, so
    /// that a workspace package's link leads into the copy.
    pub(super) fn mirror(&self, copy: &Path) -> Result<()> {
        let (from, to) = (self.source(), copy.join(&self.path));
        if from.is_file() {
            return self.copy_file(copy, copy);
        }
        if !self.has_way(copy) {
            return Ok(());
        }
        remove_all(&to)?;
        to.parent().map_or(Ok(()), fs::create_dir_all)?;
        if from.join("pyvenv.cfg").is_file() {
            Ok(symlink(from, to)?)
        } else {
            link_entries(&from, &to, &self.root, copy, true)
        }
    }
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
