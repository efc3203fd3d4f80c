//! Where runs are kept. [`Home`](crate::home::Home) keeps them in a folder, and a database can implement the same
//! traits. An implementation stores rows and bytes: hashing, parsing and verifying are done above it.
//!
//! Every method may block, and is called on a thread where that is allowed.

use std::borrow::Cow;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use remit_core::journal::Anchor;
use remit_core::ledger::{Command, CommandRejected};
use remit_core::types::{Digest, Millis, RunId, problem, text};

pub trait Storage: Send + Sync {
    /// Where it is, for messages.
    fn location(&self) -> String;

    /// Makes a run with an empty journal, and locks it.
    fn create_run(&self, id: RunId) -> Result<Box<dyn RunLock>>;

    /// Every run, the oldest first.
    fn runs(&self) -> Result<Vec<RunRef>>;

    fn store_component(&self, digest: Digest, bytes: &[u8]) -> Result<()>;

    /// Fails unless the stored bytes have this digest.
    fn component(&self, digest: Digest) -> Result<Vec<u8>>;
}

pub type RunRef = Arc<dyn StoredRun>;

/// What anyone may do with a run.
pub trait StoredRun: Send + Sync {
    fn id(&self) -> &RunId;

    /// Where it is, for messages.
    fn location(&self) -> String;

    /// `None` while someone else holds the lock. The lock must come free if its holder dies.
    fn try_lock(&self) -> Result<Option<Box<dyn RunLock>>>;

    fn journal(&self) -> Result<Box<dyn RowReader>>;

    /// The folder, on this machine, of a bare git repository with all of the run's objects. For a new run it is
    /// empty or missing. A database would unpack its packs there.
    fn git_folder(&self) -> Result<PathBuf>;

    /// Leaves a command for the holder of the lock.
    fn post(&self, command: &Command) -> Result<PostId>;

    /// Takes the reply to a command. `None` until it has been settled.
    fn reply(&self, id: &PostId) -> Result<Option<CommandReply>>;

    /// Takes back a command that has not been settled.
    fn withdraw(&self, id: &PostId) -> Result<()>;
}

/// Names one posted command among a run's.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PostId(pub String);

pub type CommandReply = Result<(), CommandRejected>;

/// The right to change a run, which one holder has at a time. Dropping it gives the right up.
pub trait RunLock: Send + Sync {
    fn run(&self) -> RunRef;

    /// `format` is recorded if the journal is new.
    fn journal_writer(&self, format: u32) -> Result<Box<dyn RowWriter>>;

    /// The commands that have not been settled, the oldest first.
    fn posted(&self) -> Result<Vec<(PostId, Command)>>;

    fn settle(&self, id: &PostId, reply: CommandReply) -> Result<()>;

    /// Removes all of the run.
    fn remove(self: Box<Self>) -> Result<()>;
}

/// One record of a journal, as it is stored.
#[derive(Clone, Debug)]
pub struct Row<'a> {
    /// Counts from 1, with no gaps.
    pub seq: u64,
    pub at: Millis,
    /// Lets a reader pick records without parsing the rest.
    pub kind: u8,
    /// The record's JSON.
    pub body: Cow<'a, [u8]>,
    /// The digest of a large result that was taken out of the body.
    pub large_digest: Option<Cow<'a, [u8]>>,
    /// That result. It may be stored once for all the rows that have it.
    pub large: Option<Cow<'a, [u8]>>,
    /// The hash of this row and all before it.
    pub hash: Cow<'a, [u8]>,
}

pub trait RowReader: Send {
    fn format(&self) -> Result<u32>;

    /// What [`RowWriter::sync`] was last given.
    fn anchor(&self) -> Result<Option<Anchor>>;

    /// Visits the rows after the cursor `after`, in order, until `visit` fails or returns false.
    fn rows(&self, after: u64, visit: &mut dyn FnMut(Row<'_>) -> Result<bool>) -> Result<()>;

    /// The body of the last row of this kind.
    fn last_body(&self, kind: u8) -> Result<Option<Vec<u8>>>;
}

pub trait RowWriter: Send {
    /// Commits all of the rows or none, so that they survive a kill. The rows may name any object that is in the run's
    /// git folder by now, so those must be stored first.
    fn append(&mut self, rows: &[Row<'_>]) -> Result<()>;

    /// Makes all that is committed survive a power cut, and then stores the anchor.
    fn sync(&mut self, anchor: Anchor) -> Result<()>;
}

impl dyn Storage + '_ {
    /// The run that a person means: `last`, an id, or the start or the end of only one id.
    pub fn find_run(&self, name: &str) -> Result<RunRef> {
        let mut runs = self.runs()?;
        if runs.is_empty() {
            return Err(problem(
                format!("there are no runs in `{}`", self.location()),
                "start one with `remit demo` or `remit run`",
            ));
        }
        let name = name.trim();
        if name != "last" {
            runs.retain(|run| run.id().is_called(name));
            if runs.len() > 1 {
                let ids = text::list(runs.iter().map(|run| run.id()));
                return Err(problem(format!("`{name}` could be any of {ids}"), "give the whole id"));
            }
        }
        runs.pop()
            .ok_or_else(|| problem(format!("no run is called `{}`", text::clip(name, 80)), "`remit runs` lists them"))
    }
}

impl dyn StoredRun + '_ {
    pub fn lock(&self) -> Result<Box<dyn RunLock>> {
        // `is_live` holds the lock for an instant.
        for _ in 0..10 {
            if let Some(lock) = self.try_lock()? {
                return Ok(lock);
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        let hint = format!("follow it with `remit log {0}`, or stop it with `remit cancel {0}`", self.id());
        Err(problem(format!("another process is running {}", self.id()), hint))
    }

    /// Whether a host is driving it now.
    pub fn is_live(&self) -> bool {
        matches!(self.try_lock(), Ok(None))
    }
}
