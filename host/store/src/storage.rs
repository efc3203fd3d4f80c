//! The traits through which runs are stored. [`Home`](crate::home::Home) implements them with a folder, and the crate
//! `remit-fleet` with PostgreSQL. An implementation only stores rows and bytes. Its callers hash, parse and verify them.
//!
//! Every method may block, and is called on a thread where that is allowed.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use remit_core::journal::Anchor;
use remit_core::keys::PublicKey;
use remit_core::ledger::{Command, CommandRejected};
use remit_core::types::{Digest, Hint, Millis, ObjectId, RunId, problem, text};
use serde::{Deserialize, Serialize};

/// How often, and how far apart, a run's lock is tried before giving up.
const LOCK_ATTEMPTS: usize = 10;
const LOCK_RETRY_DELAY: Duration = Duration::from_millis(20);

/// A place that holds runs and the components that they use.
pub trait Storage: Send + Sync {
    /// Where it is, for messages.
    fn location(&self) -> String;

    /// Creates a run with an empty journal, and locks it.
    fn create_run(&self, id: RunId) -> Result<Box<dyn RunLock>>;

    /// Lists every run, the oldest first. One whose journal has no record yet is left out.
    fn runs(&self) -> Result<Vec<RunRef>>;

    /// The run that has this id. Its journal may have no record yet.
    fn run(&self, id: &RunId) -> Result<Option<RunRef>> {
        Ok(self.runs()?.into_iter().find(|run| run.id() == id))
    }

    /// The status of the server's ticket that has this id, for when there is no such run.
    fn status_of_ticket(&self, _name: &str) -> Result<Option<String>> {
        Ok(None)
    }

    fn store_component(&self, digest: Digest, bytes: &[u8]) -> Result<()>;

    /// Reads a stored component. It fails unless the bytes have this digest.
    fn component(&self, digest: Digest) -> Result<Vec<u8>>;

    /// Removes what no run needs, unless it was stored within `grace`. Returns how many things that was.
    fn remove_unused(&self, components_in_use: &BTreeSet<Digest>, grace: Duration) -> Result<usize>;
}

pub type RunRef = Arc<dyn StoredRun>;

/// The operations on a run that don't need its lock.
pub trait StoredRun: Send + Sync {
    fn id(&self) -> &RunId;

    /// Where it is, for messages.
    fn location(&self) -> String;

    /// Takes the run's lock, or returns `None` if someone else holds it. The lock must be released if its holder dies.
    fn try_lock(&self) -> Result<Option<Box<dyn RunLock>>>;

    /// Whether a host is running it at the moment.
    fn is_live(&self) -> bool {
        matches!(self.try_lock(), Ok(None))
    }

    /// Whether it is a fleet's ticket, which the workers go on with by themselves.
    fn is_for_workers(&self) -> bool {
        false
    }

    fn journal(&self) -> Result<Box<dyn RowReader>>;

    /// The local folder of a bare git repository with all of the run's objects. For a new run it is empty or missing. A
    /// database unpacks its packs there.
    fn git_folder(&self) -> Result<PathBuf>;

    /// The repository that stands in, on this machine, for the one that the run's header names.
    fn local_root(&self) -> Result<Option<PathBuf>> {
        Ok(self.import_record()?.and_then(|record| record.root))
    }

    /// Leaves a command for the holder of the lock.
    fn post(&self, command: &Command) -> Result<PostId>;

    /// Takes the reply to a posted command, or returns `None` if the command has not been settled yet.
    fn reply(&self, id: &PostId) -> Result<Option<CommandReply>>;

    /// Takes back a command that has not been settled.
    fn withdraw(&self, id: &PostId) -> Result<()>;

    /// How the run came here, or `None` if it was begun here.
    fn import_record(&self) -> Result<Option<ImportRecord>>;
}

/// What is known about a run that came from an export. Its journal is only the word of whoever made that.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ImportRecord {
    pub format: u32,
    /// The key that signed the export.
    pub signer: Option<PublicKey>,
    /// Whether that key was trusted at the time of the import.
    pub is_trusted: bool,
    /// The commit that a repository must have for the run to go on in it. It is `None` for a run on a plain folder.
    pub base: Option<ObjectId>,
    /// The repository on this machine, once one has been found. It stands in for the one that the header names.
    pub root: Option<PathBuf>,
}

impl ImportRecord {
    pub const FORMAT: u32 = 1;

    /// `what` is what an error calls the place that it was stored in.
    pub fn parse(json: &[u8], run: &RunId, what: &str) -> Result<Self> {
        serde_json::from_slice(json).ok().filter(|record: &Self| record.format <= Self::FORMAT).ok_or_else(|| {
            problem(
                format!("{what} is damaged, or from a later release"),
                format!("remove the run with `remit prune {run}`, and import it again"),
            )
        })
    }
}

/// Identifies a posted command within its run.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PostId(pub String);

/// Whether the run accepted a posted command.
pub type CommandReply = Result<(), CommandRejected>;

/// The exclusive right to change a run. Dropping it releases the lock.
pub trait RunLock: Send + Sync {
    fn run(&self) -> RunRef;

    /// Opens the journal for appending. `format` is that of the rows to come, and the journal has it by the next sync.
    fn journal_writer(&self, format: u32) -> Result<Box<dyn RowWriter>>;

    /// The commands that have not been settled, the oldest first.
    fn posted(&self) -> Result<Vec<(PostId, Command)>>;

    /// Replies to a posted command, and removes it from those that are waiting.
    fn settle(&self, id: &PostId, reply: CommandReply) -> Result<()>;

    fn set_import_record(&self, record: &ImportRecord) -> Result<()>;

    /// Deletes the run and everything in it.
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
    /// The large result itself. It may be stored once for all the rows that have it.
    pub large: Option<Cow<'a, [u8]>>,
    /// The hash of this row and all before it.
    pub hash: Cow<'a, [u8]>,
}

/// Reads the rows of one journal.
pub trait RowReader: Send {
    fn format(&self) -> Result<u32>;

    /// The anchor that was last passed to [`RowWriter::sync`].
    fn anchor(&self) -> Result<Option<Anchor>>;

    /// Visits the rows after the cursor `after`, in order, until `visit` fails or returns false.
    fn rows(&self, after: u64, visit: &mut dyn FnMut(Row<'_>) -> Result<bool>) -> Result<()>;

    /// The body of the last row of this kind.
    fn last_body(&self, kind: u8) -> Result<Option<Vec<u8>>>;
}

/// Appends rows to one journal.
pub trait RowWriter: Send {
    /// Commits all of the rows or none, so that they survive if the process is killed. The rows may name any object
    /// that is in the run's git folder, so those objects must be stored first.
    fn append(&mut self, rows: &[Row<'_>]) -> Result<()>;

    /// Makes every committed row survive a power cut, and then stores the anchor.
    fn sync(&mut self, anchor: Anchor) -> Result<()>;

    /// Fails if the lock has been lost, which can happen only in a storage that many machines share.
    fn check_lock(&mut self) -> Result<()> {
        Ok(())
    }
}

impl dyn Storage + '_ {
    /// Finds the run that a person means by `name`: `last`, an id, or an unambiguous start or end of an id.
    pub fn find_run(&self, name: &str) -> Result<RunRef> {
        if let Ok(id) = name.parse()
            && let Some(run) = self.run(&id)?
        {
            return Ok(run);
        }
        if let Some(status) = self.status_of_ticket(name.trim())? {
            return Err(problem(
                format!("the ticket `{}` is {status}, and has no journal", text::clip(name.trim(), 80)),
                "only a server knows of a ticket that has not begun or was pruned; see its page, or use `--server URL`",
            ));
        }
        let mut runs = self.runs()?;
        if runs.is_empty() {
            return Err(problem(
                format!("there are no runs in `{}`", self.location()),
                "start one with `remit demo` or `remit run`, or bring one here with `remit import`",
            ));
        }
        let name = name.trim();
        if name != "last" {
            runs.retain(|run| run.id().matches(name));
            if runs.len() > 1 {
                let ids = text::list(runs.iter().map(|run| run.id()));
                return Err(problem(format!("`{name}` could be any of {ids}"), "give the whole id"));
            }
        }
        runs.pop()
            .ok_or_else(|| problem(format!("no run is called `{}`", text::clip(name, 80)), "`remit runs` lists them"))
    }
}

/// Someone else holds a run's lock, so trying again later may work.
#[derive(Debug, thiserror::Error)]
#[error("the run is locked")]
pub struct RunIsLocked;

/// A storage that many machines share has failed this process. The run itself is unharmed, and can be resumed.
#[derive(Clone, Debug, thiserror::Error)]
pub enum StorageFault {
    #[error("{0}")]
    Unusable(String),
    #[error("another process has taken the run over")]
    LockLost,
}

impl dyn StoredRun + '_ {
    /// Takes the run's lock, or fails if another process is running it.
    pub fn lock(&self) -> Result<Box<dyn RunLock>> {
        // Retry, because another process's `is_live` holds the lock for an instant.
        for _ in 0..LOCK_ATTEMPTS {
            if let Some(lock) = self.try_lock()? {
                return Ok(lock);
            }
            std::thread::sleep(LOCK_RETRY_DELAY);
        }
        let hint = format!("follow it with `remit log {0}`, or stop it with `remit cancel {0}`", self.id());
        Err(RunIsLocked).or_problem(format!("another process is running {}", self.id()), hint)
    }
}
