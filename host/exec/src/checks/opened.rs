//! Seeing which of a change's files a command opens.

use std::collections::BTreeMap;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::Path;

use remit_store::workspace::Delta;
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

/// `hooks/run.sh` opens this first. If that goes unseen, so would the rest.
const CONTROL: &str = ".git/HEAD";

pub struct Watch {
    /// `None` where nothing has changed.
    events: Option<OwnedFd>,
    /// What has not been opened yet, by the kernel's number for its watch.
    paths: BTreeMap<i32, String>,
}

impl Watch {
    /// `None` if the system allows no more watches.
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

    /// `None` where that can't be known.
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
