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
use super::{PRIVATE_FILE, write_atomically};
use crate::files;
use crate::storage::{CommandReply, ImportRecord, PostId, RowReader, RowWriter, RunLock, RunRef, StoredRun};

#[derive(Clone)]
pub struct RunFolder {
    pub id: RunId,
    pub path: PathBuf,
}

/// Holds a lock on the run's lock file. The operating system releases it if the process dies.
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

    fn import_file(&self) -> PathBuf {
        self.path.join("import.json")
    }

    fn lock_file(&self) -> PathBuf {
        self.path.join("lock")
    }

    /// A posted command is stored as `ID.json`. Settling it removes that file, and first writes `ID.rejected` if the
    /// command was rejected.
    fn inbox_file(&self, id: &PostId, extension: &str) -> PathBuf {
        self.path.join("inbox").join(format!("{}.{extension}", id.0))
    }

    /// Whether the run's journal has been created.
    pub fn has_begun(&self) -> bool {
        self.anchor().exists() || self.database().exists()
    }

    /// Whether its journal has yet to get its first record, as when its host was killed just then. Damage doesn't count.
    pub fn is_empty(&self) -> bool {
        let has_no_rows = || {
            let (journal, mut has_rows) = (self.journal()?, false);
            // The format is set along with the tables.
            if journal.format()? > 0 {
                journal.rows(0, &mut |_| {
                    has_rows = true;
                    Ok(false)
                })?;
            }
            anyhow::Ok(!has_rows)
        };
        !self.anchor().exists() && has_no_rows().unwrap_or(false)
    }

    /// A key that sorts the oldest run first. An id gives the start only to the second, so the time of the lock file
    /// breaks ties. An imported run goes by that time alone, so that it is `last` when it arrives, whatever its id says.
    pub fn start_order(&self) -> (Option<String>, Option<SystemTime>) {
        let created = fs::metadata(self.lock_file()).and_then(|lock| lock.modified()).ok();
        let arrived = created.filter(|_| self.import_file().exists()).and_then(|time| time.try_into().ok());
        let id = arrived.map_or_else(|| self.id.clone(), |time| RunId::new(time, 0));
        (id.as_str().rsplit_once('-').map(|(second, _)| second.to_owned()), created)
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
        let file = File::options().append(true).create(true).mode(PRIVATE_FILE).open(self.lock_file());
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
        write_atomically(&self.inbox_file(&id, "json"), &serde_json::to_vec(command)?)?;
        Ok(id)
    }

    fn reply(&self, id: &PostId) -> Result<Option<CommandReply>> {
        if self.inbox_file(id, "json").try_exists()? {
            return Ok(None);
        }
        let rejected = self.inbox_file(id, "rejected");
        if !rejected.try_exists()? {
            // If a run's base is refused, its folder is removed along with any posted commands.
            return Ok(Some(if self.path.exists() { Ok(()) } else { Err(CommandRejected::RunHasEnded) }));
        }
        let rejection = serde_json::from_slice(&fs::read(&rejected)?)?;
        fs::remove_file(rejected)?;
        Ok(Some(Err(rejection)))
    }

    fn withdraw(&self, id: &PostId) -> Result<()> {
        Ok(fs::remove_file(self.inbox_file(id, "json"))?)
    }

    fn import_record(&self) -> Result<Option<ImportRecord>> {
        let Some(bytes) = files::unless_missing(fs::read(self.import_file()))? else { return Ok(None) };
        ImportRecord::parse(&bytes, &self.id, &format!("`{}`", self.import_file().display())).map(Some)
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
        // Other files are skipped. They are rejections, commands that are still being written, or not Remit's.
        let read = |entry: fs::DirEntry| {
            let id = PostId(entry.file_name().to_str()?.strip_suffix(".json")?.to_owned());
            let command = serde_json::from_slice(&fs::read(entry.path()).ok()?).ok()?;
            Some((id, command))
        };
        let mut posted: Vec<_> = entries.flatten().filter_map(read).collect();
        posted.sort_by(|(one, _), (other, _)| one.cmp(other));
        Ok(posted)
    }

    fn settle(&self, id: &PostId, reply: CommandReply) -> Result<()> {
        if let Err(rejection) = reply {
            write_atomically(&self.folder.inbox_file(id, "rejected"), &serde_json::to_vec(&rejection)?)?;
        }
        self.folder.withdraw(id)
    }

    fn set_import_record(&self, record: &ImportRecord) -> Result<()> {
        write_atomically(&self.folder.import_file(), &serde_json::to_vec(record)?)
    }

    fn remove(self: Box<Self>) -> Result<()> {
        match fs::remove_dir_all(&self.folder.path) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error.into()),
            _ => Ok(()),
        }
    }
}
