//! Makes one folder match another, copying only what has changed in either since they last matched.

use std::collections::BTreeMap;
use std::fs::{self, Metadata};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::Path;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use crate::sandbox::remove_all;

/// A file's inode, change time (in seconds and nanoseconds) and size. It changes with any write to the file, its mode
/// or its times, because no command can set a change time.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stamp(u64, i64, i64, u64);

impl Stamp {
    pub fn of(metadata: &Metadata) -> Self {
        Self(metadata.ino(), metadata.ctime(), metadata.ctime_nsec(), metadata.len())
    }

    pub fn size(self) -> u64 {
        self.3
    }
}

/// Everything below a folder, sorted so that each folder comes before its contents. A folder has no stamp.
pub type Listing = BTreeMap<String, Option<Stamp>>;

/// Lists a folder that a command could write to. Anything that no build needs, such as a socket, is removed.
pub fn list(root: &Path) -> Result<Listing> {
    let mut listing = Listing::new();
    let mut folders = vec![String::new()];
    fs::set_permissions(root, fs::Permissions::from_mode(0o700))?;
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(root.join(&folder))? {
            let entry = entry?;
            let metadata = entry.metadata()?;
            let is_readable = (metadata.is_file() && metadata.mode() & 0o400 != 0) || metadata.is_symlink();
            match entry.file_name().to_str().map(|name| format!("{folder}{name}")) {
                Some(path) if metadata.is_dir() && path.len() < 3000 => {
                    if metadata.mode() & 0o700 != 0o700 {
                        fs::set_permissions(entry.path(), fs::Permissions::from_mode(0o700))?;
                    }
                    folders.push(format!("{path}/"));
                    listing.insert(path, None);
                }
                Some(path) if is_readable => {
                    listing.insert(path, Some(Stamp::of(&metadata)));
                }
                _ => remove_all(&entry.path())?,
            }
        }
    }
    Ok(listing)
}

/// One of the two folders of a [`mirror`].
pub struct Side<'a> {
    pub folder: &'a Path,
    /// Its listing from the last time that the two matched.
    pub last_listing: &'a Listing,
}

/// Makes `to` hold the entries of `from` that `wanted` lists, and returns the new listing of `to`. It fails if a file
/// that it must copy no longer matches its stamp in `wanted`.
pub fn mirror(from: Side, wanted: &Listing, to: Side) -> Result<Listing> {
    let mut listing = list(to.folder)?;
    let is_same = |path: &String, current: &Option<Stamp>| match wanted.get(path) {
        Some(None) => current.is_none(),
        Some(source) => {
            from.last_listing.get(path) == Some(source)
                && current.is_some()
                && to.last_listing.get(path) == Some(current)
        }
        None => false,
    };
    let stale: Vec<_> =
        listing.iter().filter(|(path, current)| !is_same(path, current)).map(|(path, _)| path.clone()).collect();
    for path in stale {
        remove_all(&to.folder.join(&path))?;
        listing.remove(&path);
    }
    for (path, stamp) in wanted {
        if !listing.contains_key(path) {
            listing.insert(path.clone(), copy(&from.folder.join(path), *stamp, &to.folder.join(path))?);
        }
    }
    Ok(listing)
}

/// Copies one entry, and returns the stamp of the copy. An entry without a stamp is a folder.
fn copy(from: &Path, stamp: Option<Stamp>, to: &Path) -> Result<Option<Stamp>> {
    let Some(stamp) = stamp else { return Ok(fs::create_dir(to).map(|()| None)?) };
    let metadata = from.symlink_metadata()?;
    ensure!(Stamp::of(&metadata) == stamp, "`{}` has been changed", from.display());
    if metadata.is_symlink() {
        symlink(fs::read_link(from)?, to)?;
    } else {
        fs::copy(from, to)?;
        fs::File::open(to)?.set_modified(metadata.modified()?)?;
    }
    Ok(Some(Stamp::of(&to.symlink_metadata()?)))
}
