//! Stores a journal's rows in SQLite, and its anchor in a file beside the database.

use std::borrow::Cow;
use std::io::ErrorKind;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::thread::JoinHandle;

use anyhow::{Context, Result};
use remit_core::journal::Anchor;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags, OptionalExtension, params};

use super::{PRIVATE_FILE, write_atomically};
use crate::storage::{Row, RowReader, RowWriter};

/// `records.value` is the digest of the record's result in `large`, if it has one there.
const CREATE_TABLES: &str = "
    CREATE TABLE records (
        seq INTEGER PRIMARY KEY, at INTEGER NOT NULL, kind INTEGER NOT NULL, body TEXT NOT NULL, value BLOB,
        hash BLOB NOT NULL
    );
    CREATE TABLE large (digest BLOB PRIMARY KEY, body TEXT NOT NULL);";
const SELECT_ROWS: &str = "SELECT seq, at, kind, records.body, value, hash, large.body
    FROM records LEFT JOIN large ON value = digest WHERE seq > ? ORDER BY seq";

/// With SQLite's usual 4 KiB, a busy run spends half as long again on system calls and on splitting pages.
const PAGE_BYTES: usize = 16 << 10;
/// After this much has been appended, another thread copies the log into the database.
const CHECKPOINT_BYTES: usize = 2 << 20;

pub struct SqliteWriter {
    /// Declared before `database` so that it ends first: the last connection to close removes the log.
    checkpoints: Checkpoints,
    database: Connection,
    anchor_path: PathBuf,
    format: u32,
}

/// Copies the log into the database in the background. SQLite does that too when the log is full, but then no record
/// can be written until the disk has caught up. After this, it finds little left to do.
struct Checkpoints {
    path: PathBuf,
    bytes_since_last: usize,
    thread: Option<JoinHandle<rusqlite::Result<()>>>,
}

impl Checkpoints {
    /// An error is ignored here, because SQLite's own checkpoint does the same work again.
    fn count(&mut self, appended_bytes: usize) {
        self.bytes_since_last += appended_bytes;
        if self.bytes_since_last < CHECKPOINT_BYTES || self.thread.as_ref().is_some_and(|thread| !thread.is_finished())
        {
            return;
        }
        self.bytes_since_last = 0;
        let path = self.path.clone();
        let checkpoint = move || {
            let database = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
            database.query_row("PRAGMA wal_checkpoint(PASSIVE)", [], |_| Ok(()))
        };
        self.thread = std::thread::Builder::new().name("checkpoint".into()).spawn(checkpoint).ok();
    }
}

impl Drop for Checkpoints {
    fn drop(&mut self) {
        if let Some(thread) = self.thread.take() {
            thread.join().ok();
        }
    }
}

impl SqliteWriter {
    /// Opens the database, and creates it if it is missing.
    pub fn open(path: &Path, anchor_path: PathBuf, format: u32) -> Result<Self> {
        let is_new = !path.try_exists()?;
        if is_new {
            // SQLite gives its log and shared-memory files the same permissions as this file.
            std::fs::File::options().write(true).create_new(true).mode(PRIVATE_FILE).open(path)?;
        }
        let database = Connection::open(path)?;
        let settings =
            format!("PRAGMA page_size = {PAGE_BYTES}; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;");
        database.execute_batch(&settings)?;
        if is_new {
            database.execute_batch(&format!("BEGIN; {CREATE_TABLES} PRAGMA user_version = {format}; COMMIT;"))?;
        }
        let checkpoints = Checkpoints { path: path.to_owned(), bytes_since_last: 0, thread: None };
        Ok(Self { checkpoints, database, anchor_path, format })
    }
}

impl RowWriter for SqliteWriter {
    // The git objects that these rows name are already on disk, as the run's repository syncs each one that it writes.
    fn append(&mut self, rows: &[Row<'_>]) -> Result<()> {
        let transaction = self.database.transaction()?;
        {
            let mut insert = transaction.prepare_cached("INSERT INTO records VALUES (?, ?, ?, ?, ?, ?)")?;
            let mut insert_large = transaction.prepare_cached("INSERT OR IGNORE INTO large VALUES (?, ?)")?;
            for row in rows {
                let digest = row.large_digest.as_deref();
                if let Some(large) = &row.large {
                    insert_large.execute(params![digest, ValueRef::Text(large)])?;
                }
                insert.execute(params![
                    row.seq as i64,
                    row.at as i64,
                    row.kind,
                    ValueRef::Text(&row.body),
                    digest,
                    &*row.hash
                ])?;
            }
        }
        transaction.commit()?;
        self.checkpoints
            .count(rows.iter().map(|row| row.body.len() + row.large.as_deref().map_or(0, <[u8]>::len)).sum());
        Ok(())
    }

    fn sync(&mut self, anchor: Anchor) -> Result<()> {
        // Setting `user_version` again forces a commit. Under FULL, that syncs the log and so every earlier commit.
        let flush =
            format!("PRAGMA synchronous = FULL; PRAGMA user_version = {}; PRAGMA synchronous = NORMAL;", self.format);
        self.database.execute_batch(&flush)?;
        write_atomically(&self.anchor_path, &serde_json::to_vec(&anchor)?)
    }
}

pub struct SqliteReader {
    database: Connection,
    anchor_path: PathBuf,
}

impl SqliteReader {
    pub fn open(path: &Path, anchor_path: PathBuf) -> Result<Self> {
        Ok(Self { database: Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?, anchor_path })
    }
}

impl RowReader for SqliteReader {
    fn format(&self) -> Result<u32> {
        Ok(self.database.query_row("PRAGMA user_version", [], |row| row.get(0))?)
    }

    fn anchor(&self) -> Result<Option<Anchor>> {
        match std::fs::read(&self.anchor_path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            bytes => serde_json::from_slice(&bytes?).context("its anchor can't be read"),
        }
    }

    fn rows(&self, after: u64, visit: &mut dyn FnMut(Row<'_>) -> Result<bool>) -> Result<()> {
        let mut statement = self.database.prepare_cached(SELECT_ROWS)?;
        // When reading from the start, include any forged row with a number below 1, so that verification fails.
        let after = if after == 0 { i64::MIN } else { i64::try_from(after).unwrap_or(i64::MAX) };
        let mut rows = statement.query([after])?;
        while let Some(row) = rows.next()? {
            let row = Row {
                seq: row.get::<_, i64>(0)? as u64,
                at: row.get::<_, i64>(1)? as u64,
                kind: row.get(2)?,
                body: row.get_ref(3)?.as_bytes()?.into(),
                large_digest: row.get_ref(4)?.as_bytes_or_null()?.map(Cow::from),
                hash: row.get_ref(5)?.as_bytes()?.into(),
                large: row.get_ref(6)?.as_bytes_or_null()?.map(Cow::from),
            };
            if !visit(row)? {
                break;
            }
        }
        Ok(())
    }

    fn last_body(&self, kind: u8) -> Result<Option<Vec<u8>>> {
        let query = "SELECT body FROM records WHERE kind = ? ORDER BY seq DESC LIMIT 1";
        Ok(self.database.query_row(query, [kind], |row| row.get::<_, String>(0)).optional()?.map(String::into_bytes))
    }
}
