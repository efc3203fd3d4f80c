//! Learns from the kernel which paths of a copy a command has touched, so that a large copy needn't be looked through.
//!
//! A write through a hard link is reported under the link's name, if at all, and the link may be gone by the end. So this is
//! never relied on before a check, another role's command, or one whose writes are kept.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::OsStr;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
use rustix::io::Errno;

/// A write through a memory map has no event of its own, but closing the file has.
const CHANGES: WatchFlags = WatchFlags::CREATE
    .union(WatchFlags::DELETE)
    .union(WatchFlags::MOVE)
    .union(WatchFlags::MODIFY)
    .union(WatchFlags::ATTRIB)
    .union(WatchFlags::CLOSE_WRITE)
    .union(WatchFlags::DONT_FOLLOW);

/// An inotify watch on every folder of a copy. Paths are relative to the copy.
pub struct FolderWatch {
    events: OwnedFd,
    by_descriptor: HashMap<i32, PathBuf>,
    folders: HashSet<PathBuf>,
}

impl FolderWatch {
    /// Returns `None` if the system allows no more watches.
    pub fn new() -> Option<Self> {
        let events = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
        Some(Self { events, by_descriptor: HashMap::new(), folders: HashSet::new() })
    }

    /// Watches these folders of `copy` from now on, and forgets what has happened so far. Returns `None` if the system
    /// allows no more watches.
    pub fn restart(mut self, copy: &Path, folders: HashSet<PathBuf>) -> Option<Self> {
        self.take_touched();
        let watch = |folder: &PathBuf| {
            Some((inotify::add_watch(&self.events, copy.join(folder), CHANGES).ok()?, folder.clone()))
        };
        self.by_descriptor = folders.iter().map(watch).collect::<Option<_>>()?;
        Some(Self { folders, ..self })
    }

    pub fn covers(&self, folder: &Path) -> bool {
        self.folders.contains(folder)
    }

    /// The paths that have been touched since the last call. Returns `None` if events were lost, or if a watched folder
    /// was itself touched, as anything below it may then have changed.
    pub fn take_touched(&mut self) -> Option<BTreeSet<PathBuf>> {
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut reader = inotify::Reader::new(&self.events, &mut buffer);
        let mut touched = BTreeSet::new();
        let mut is_complete = true;
        loop {
            let event = match reader.next() {
                Ok(event) => event,
                Err(error) => return (is_complete && error == Errno::AGAIN).then_some(touched),
            };
            // An event has no name if it is about the folder itself, or says that the queue has overflowed.
            match self.by_descriptor.get(&event.wd()).zip(event.file_name()) {
                Some((folder, name)) => {
                    let path = folder.join(OsStr::from_bytes(name.to_bytes()));
                    is_complete &= !self.folders.contains(&path);
                    touched.insert(path);
                }
                None => is_complete = false,
            }
        }
    }
}
