//! One run in the home: a folder with its journal, its git repository, a lock and an inbox.

use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Context, Result};
use remit_core::ledger::{Command, CommandRejected};
use remit_core::types::{Hint, RunId};

use super::sqlite::{SqliteReader, SqliteWriter};
use super::write_whole;
use crate::storage::{CommandReply, PostId, RowReader, RowWriter, RunLock, RunRef, StoredRun};

#[derive(Clone)]
pub struct RunFolder {
    pub id: RunId,
    pub path: PathBuf,
}

/// The system frees the lock when its process dies.
struct FolderLock {
    folder: RunFolder,
    _file: File,
}

impl RunFolder {
    fn database(&self) -> PathBuf {
        self.path.join("journal.db")
    }

    fn anchor(&self) -> PathBuf {
        self.path.join("anchor")
    }

    fn lock_file(&self) -> PathBuf {
        self.path.join("lock")
    }

    /// A command waits as `ID.json`. That file goes once it is settled, and leaves `ID.rejected` if it was rejected.
    fn inbox_file(&self, id: &PostId, ending: &str) -> PathBuf {
        self.path.join("inbox").join(format!("{}.{ending}", id.0))
    }

    pub fn has_begun(&self) -> bool {
        self.anchor().exists() || self.database().exists()
    }

    /// Sorts the oldest first. An id tells only the second, so the lock file's time breaks a tie.
    pub fn age(&self) -> (Option<String>, Option<SystemTime>) {
        let second = self.id.as_str().rsplit_once('-').map(|(second, _)| second.to_owned());
        (second, fs::metadata(self.lock_file()).and_then(|lock| lock.modified()).ok())
    }
}

impl StoredRun for RunFolder {
    fn id(&self) -> &RunId {
        &self.id
    }

    fn location(&self) -> String {
        self.path.display().to_string()
    }

    fn try_lock(&self) -> Result<Option<Box<dyn RunLock>>> {
        let file = File::options().append(true).create(true).mode(0o600).open(self.lock_file());
        let file = file.or_problem(
            format!("can't write to `{}`", self.path.display()),
            "make that folder writable, then try again",
        )?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Box::new(FolderLock { folder: self.clone(), _file: file }))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error.into()),
        }
    }

    fn journal(&self) -> Result<Box<dyn RowReader>> {
        Ok(Box::new(SqliteReader::open(&self.database(), self.anchor())?))
    }

    fn git_folder(&self) -> Result<PathBuf> {
        Ok(self.path.join("git"))
    }

    fn post(&self, command: &Command) -> Result<PostId> {
        let id = PostId(format!("{}-{:08x}", jiff::Timestamp::now().as_nanosecond(), fastrand::u32(..)));
        let inbox = self.path.join("inbox");
        fs::create_dir_all(&inbox).with_context(|| format!("can't make `{}`", inbox.display()))?;
        write_whole(&self.inbox_file(&id, "json"), &serde_json::to_vec(command)?)?;
        Ok(id)
    }

    fn reply(&self, id: &PostId) -> Result<Option<CommandReply>> {
        if self.inbox_file(id, "json").try_exists()? {
            return Ok(None);
        }
        let rejected = self.inbox_file(id, "rejected");
        if !rejected.try_exists()? {
            // A run whose base is refused is removed, with all that was posted to it.
            return Ok(Some(if self.path.exists() { Ok(()) } else { Err(CommandRejected::RunHasEnded) }));
        }
        let why = serde_json::from_slice(&fs::read(&rejected)?)?;
        fs::remove_file(rejected)?;
        Ok(Some(Err(why)))
    }

    fn withdraw(&self, id: &PostId) -> Result<()> {
        Ok(fs::remove_file(self.inbox_file(id, "json"))?)
    }
}

impl RunLock for FolderLock {
    fn run(&self) -> RunRef {
        Arc::new(self.folder.clone())
    }

    fn journal_writer(&self, format: u32) -> Result<Box<dyn RowWriter>> {
        Ok(Box::new(SqliteWriter::open(&self.folder.database(), self.folder.anchor(), format)?))
    }

    fn posted(&self) -> Result<Vec<(PostId, Command)>> {
        let entries = match fs::read_dir(self.folder.path.join("inbox")) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries?,
        };
        // Any other file is one that is still being written, a rejection, or no command of Remit's.
        let read = |entry: fs::DirEntry| {
            let id = PostId(entry.file_name().to_str()?.strip_suffix(".json")?.to_owned());
            Some((id, serde_json::from_slice(&fs::read(entry.path()).ok()?).ok()?))
        };
        let mut posted: Vec<_> = entries.flatten().filter_map(read).collect();
        posted.sort_by(|(one, _), (other, _)| one.cmp(other));
        Ok(posted)
    }

    fn settle(&self, id: &PostId, reply: CommandReply) -> Result<()> {
        if let Err(why) = reply {
            write_whole(&self.folder.inbox_file(id, "rejected"), &serde_json::to_vec(&why)?)?;
        }
        self.folder.withdraw(id)
    }

    fn remove(self: Box<Self>) -> Result<()> {
        match fs::remove_dir_all(&self.folder.path) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error.into()),
            _ => Ok(()),
        }
    }
}
