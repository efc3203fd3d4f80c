//! Detects which of a change's files a command opens.

use std::collections::BTreeMap;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::Path;

use remit_store::workspace::Delta;
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

/// `hooks/run.sh` opens this file first. If the watch misses that, it can't be trusted for the other files.
const CONTROL: &str = ".git/HEAD";

/// An inotify watch on the changed files of a copy.
pub struct Watch {
    /// `None` if there are no changed files to watch.
    events: Option<OwnedFd>,
    /// The files that have not been opened yet, by their watch descriptors.
    paths: BTreeMap<i32, String>,
}

impl Watch {
    /// Starts to watch the changed files. Returns `None` if the system allows no more watches.
    pub fn start(copy: &Path, changes: &[Delta]) -> Option<Self> {
        let files: Vec<_> = changes.iter().filter(|delta| delta.new.is_some_and(|(_, mode)| mode.is_file())).collect();
        if files.is_empty() {
            return Some(Self { events: None, paths: BTreeMap::new() });
        }
        let events = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
        let flags = WatchFlags::OPEN | WatchFlags::ONESHOT | WatchFlags::DONT_FOLLOW;
        let watch = |path: String| Some((inotify::add_watch(&events, copy.join(&path), flags).ok()?, path));
        let paths =
            files.iter().map(|delta| delta.name()).chain([CONTROL.to_owned()]).map(watch).collect::<Option<_>>()?;
        Some(Self { events: Some(events), paths })
    }

    /// The files that were never opened, or `None` if events may have been missed.
    pub fn unopened(mut self) -> Option<Vec<String>> {
        let Some(events) = self.events else { return Some(Vec::new()) };
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut reader = inotify::Reader::new(&events, &mut buffer);
        while let Ok(event) = reader.next() {
            if event.events().contains(ReadFlags::QUEUE_OVERFLOW) {
                return None;
            }
            if event.events().contains(ReadFlags::OPEN) {
                self.paths.remove(&event.wd());
            }
        }
        let mut unopened: Vec<_> = self.paths.into_values().collect();
        unopened.sort();
        (!unopened.iter().any(|path| path == CONTROL)).then_some(unopened)
    }
}
