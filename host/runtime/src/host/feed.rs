//! What a live run has committed to its journal, kept in memory so that its followers need not read it back.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use remit_core::history::History;
use remit_core::types::{Millis, lock};
use remit_store::journal::OnCommit;
use tokio::sync::watch;

use super::RunEvent;
use crate::scheduler::RunEnd;

/// A follower that falls further behind than this reads the journal.
const KEPT_EVENTS: usize = 4096;

pub struct Feed {
    state: Mutex<State>,
    /// `Some` once the host has stopped driving the run. It counts as changed at each commit too.
    end: watch::Sender<Option<RunEnd>>,
}

#[derive(Default)]
struct State {
    history: History,
    /// Every event after the record `recent_after`.
    recent: VecDeque<RunEvent>,
    recent_after: u64,
    /// When the last event came.
    updated: Option<Instant>,
}

impl Feed {
    pub fn new() -> Self {
        Self { state: Mutex::default(), end: watch::Sender::new(None) }
    }

    /// For a resumed run, before it adds anything: what its first `records` records said.
    pub fn start_after(&self, records: u64, history: History) {
        *lock(&self.state) = State { history, recent: VecDeque::new(), recent_after: records, updated: None };
    }

    pub fn on_commit(self: &Arc<Self>) -> OnCommit {
        let feed = self.clone();
        Box::new(move |entries| {
            let mut events = entries.into_iter().filter_map(RunEvent::of).peekable();
            if events.peek().is_some() {
                feed.add(events);
                feed.end.send_modify(|_| {});
            }
        })
    }

    fn add(&self, events: impl Iterator<Item = RunEvent>) {
        let mut state = lock(&self.state);
        state.updated = Some(Instant::now());
        for event in events {
            state.history.add_note(event.millis(), event.note().clone());
            state.recent.push_back(event);
            if state.recent.len() > KEPT_EVENTS
                && let Some(oldest) = state.recent.pop_front()
            {
                state.recent_after = oldest.seq();
            }
        }
    }

    pub fn end(&self, end: RunEnd) {
        self.end.send_replace(Some(end));
    }

    /// Whether the host has stopped driving a run that can go on. Its journal may then get records that this feed doesn't.
    pub fn may_be_outdated(&self) -> bool {
        matches!(*self.end.borrow(), Some(RunEnd::Waiting | RunEnd::Interrupted | RunEnd::Paused(_)))
    }

    pub fn watch(&self) -> watch::Receiver<Option<RunEnd>> {
        self.end.subscribe()
    }

    /// The events after the record `cursor`. `None` if some of them are no longer in memory.
    pub fn events_after(&self, cursor: u64) -> Option<VecDeque<RunEvent>> {
        let state = lock(&self.state);
        let first = state.recent.partition_point(|event| event.seq() <= cursor);
        (cursor >= state.recent_after).then(|| state.recent.range(first..).cloned().collect())
    }

    pub fn last_seq(&self) -> u64 {
        let state = lock(&self.state);
        state.recent.back().map_or(state.recent_after, RunEvent::seq)
    }

    /// The time of the last event, and what has passed since.
    pub fn clock(&self) -> Millis {
        let state = lock(&self.state);
        state.history.now + state.updated.map_or(0, |at| at.elapsed().as_millis() as Millis)
    }

    pub fn with_history<T>(&self, read: impl FnOnce(&History) -> T) -> T {
        read(&lock(&self.state).history)
    }
}
