//! Following a run: its events in order, from a cursor.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use remit_core::journal::{Entry, Record};
use remit_core::ledger::Note;
use remit_core::types::{Millis, json};

use remit_store::journal::{Reader, Select};
use remit_store::storage::RunRef;
use serde_json::Value;
use tokio::sync::watch;
use tokio::task::spawn_blocking;

use super::feed::Feed;
use crate::scheduler::RunEnd;

/// How often the journal of a run in another process is read again.
const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// How many events are read from the journal at a time. This bounds the memory of a reader that is far behind.
const PAGE_EVENTS: usize = 1024;

/// Something that happened in a run, and that its journal holds.
#[derive(Clone, Debug)]
pub struct RunEvent {
    seq: u64,
    at: Millis,
    note: Arc<Note>,
}

/// A question that waits for a person.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct OpenQuestion {
    /// What `RunHandle::answer` takes.
    pub id: String,
    /// A role may have written this, so treat it as untrusted text.
    pub text: String,
    /// Empty for a question that is answered in words.
    pub choices: Vec<String>,
}

impl RunEvent {
    pub(super) fn of(Entry { seq, at, record }: Entry) -> Option<Self> {
        let note = match record {
            Record::Note(note) => *note,
            Record::Draft { agent, change } => Note::Drafted { agent, change },
            _ => return None,
        };
        Some(Self { seq, at, note: Arc::new(note) })
    }

    /// Its place in the journal. Give this to `RunHandle::events` to go on after it. The numbers rise, with gaps.
    pub fn seq(&self) -> u64 {
        self.seq
    }

    /// Its line of `remit log --json`, whose `type` says what kind it is.
    pub fn json(&self) -> Value {
        let mut fields = json::value(&self.note);
        fields["seq"] = self.seq.into();
        fields["at"] = self.at.into();
        fields
    }

    /// The question, if this event puts one to a person.
    pub fn question(&self) -> Option<OpenQuestion> {
        let Note::Asked { question, judge: None } = &*self.note else { return None };
        Some(OpenQuestion { id: question.id.clone(), text: question.text.clone(), choices: question.choices.clone() })
    }

    #[doc(hidden)]
    pub fn millis(&self) -> Millis {
        self.at
    }

    #[doc(hidden)]
    pub fn note(&self) -> &Note {
        &self.note
    }
}

/// A run's events, in order. A slow reader misses none, and doesn't hold up the run.
pub struct Events {
    stored: RunRef,
    /// `None` for a run that this host is not driving.
    live: Option<(Arc<Feed>, watch::Receiver<Option<RunEnd>>)>,
    /// The last record that has been looked at.
    cursor: u64,
    ready: VecDeque<RunEvent>,
}

impl Events {
    pub(super) fn new(stored: RunRef, feed: Option<Arc<Feed>>, since: u64) -> Self {
        let live = feed.map(|feed| (feed.clone(), feed.watch()));
        Self { stored, live, cursor: since, ready: VecDeque::new() }
    }

    /// Waits for the next event. `None` once the run has ended or stopped, and all its events have been given.
    ///
    /// It is safe to drop this future, as in `select!`: no event is lost.
    pub async fn next(&mut self) -> Result<Option<RunEvent>> {
        while self.ready.is_empty() {
            // Asked first, as a run adds nothing once it has stopped.
            let has_stopped = match &mut self.live {
                Some((_, end)) => end.borrow_and_update().is_some(),
                None => {
                    let stored = self.stored.clone();
                    !spawn_blocking(move || stored.is_live()).await?
                }
            };
            self.fetch().await?;
            if has_stopped || !self.ready.is_empty() {
                break;
            }
            match &mut self.live {
                Some((_, end)) => end.changed().await?,
                None => tokio::time::sleep(POLL_INTERVAL).await,
            }
        }
        Ok(self.ready.pop_front())
    }

    async fn fetch(&mut self) -> Result<()> {
        if let Some(events) = self.live.as_ref().and_then(|(feed, _)| feed.events_after(self.cursor)) {
            self.cursor = events.back().map_or(self.cursor, RunEvent::seq);
            self.ready = events;
            return Ok(());
        }
        let stored = self.stored.clone();
        let since = self.cursor;
        (self.cursor, self.ready) = spawn_blocking(move || read_journal(&stored, since)).await??;
        Ok(())
    }
}

/// Returns the number of the last record that was read, and the next page of events after `since`.
pub(super) fn read_journal(stored: &RunRef, since: u64) -> Result<(u64, VecDeque<RunEvent>)> {
    let mut events = VecDeque::new();
    let cursor = Reader::open(stored)?.read_after(since, Select::Notes, PAGE_EVENTS, |entry| {
        events.extend(RunEvent::of(entry));
        Ok(())
    })?;
    Ok((cursor, events))
}
