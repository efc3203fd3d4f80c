//! Making one folder the same as another, by copying only what has changed in either since the last time.

use std::collections::BTreeMap;
use std::fs::{self, Metadata};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::Path;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use crate::sandbox::remove_all;

/// Changes with any write to a file, to its mode or to its times. No command can set a change time.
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

/// All that is below a folder, each folder before what is in it. A folder has no stamp.
pub type Listing = BTreeMap<String, Option<Stamp>>;

/// Lists a folder that a command could write. What no build needs, such as a socket, is removed.
pub fn list(top: &Path) -> Result<Listing> {
    let (mut listing, mut folders) = (Listing::new(), vec![String::new()]);
    fs::set_permissions(top, fs::Permissions::from_mode(0o700))?;
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(top.join(&folder))? {
            let entry = entry?;
            let found = entry.metadata()?;
            let is_readable = (found.is_file() && found.mode() & 0o400 != 0) || found.is_symlink();
            match entry.file_name().to_str().map(|name| format!("{folder}{name}")) {
                Some(path) if found.is_dir() && path.len() < 3000 => {
                    if found.mode() & 0o700 != 0o700 {
                        fs::set_permissions(entry.path(), fs::Permissions::from_mode(0o700))?;
                    }
                    folders.push(format!("{path}/"));
                    listing.insert(path, None);
                }
                Some(path) if is_readable => drop(listing.insert(path, Some(Stamp::of(&found)))),
                _ => remove_all(&entry.path())?,
            }
        }
    }
    Ok(listing)
}

pub struct Side<'a> {
    pub folder: &'a Path,
    /// Its listing when the two were last the same.
    pub then: &'a Listing,
}

/// Makes `to` hold what `wanted` lists of `from`, and returns its listing. A file of `from` that is no longer as
/// listed is an error.
pub fn mirror(from: Side, wanted: &Listing, to: Side) -> Result<Listing> {
    let mut listing = list(to.folder)?;
    let is_same = |path: &String, now: &Option<Stamp>| match wanted.get(path) {
        Some(None) => now.is_none(),
        Some(source) => from.then.get(path) == Some(source) && now.is_some() && to.then.get(path) == Some(now),
        None => false,
    };
    let stale: Vec<_> =
        listing.iter().filter(|(path, now)| !is_same(path, now)).map(|(path, _)| path.clone()).collect();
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

fn copy(from: &Path, stamp: Option<Stamp>, to: &Path) -> Result<Option<Stamp>> {
    let Some(stamp) = stamp else { return Ok(fs::create_dir(to).map(|()| None)?) };
    let found = from.symlink_metadata()?;
    ensure!(Stamp::of(&found) == stamp, "`{}` has been changed", from.display());
    if found.is_symlink() {
        symlink(fs::read_link(from)?, to)?;
    } else {
        fs::copy(from, to)?;
        fs::File::open(to)?.set_modified(found.modified()?)?;
    }
    Ok(Some(Stamp::of(&to.symlink_metadata()?)))
}
