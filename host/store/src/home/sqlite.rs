//! Stores a journal's rows in SQLite, and its anchor in a file beside the database.

use std::borrow::Cow;
use std::io::ErrorKind;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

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

pub struct SqliteWriter {
    database: Connection,
    anchor_path: PathBuf,
    format: u32,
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
        database.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;")?;
        if is_new {
            database.execute_batch(&format!("BEGIN; {CREATE_TABLES} PRAGMA user_version = {format}; COMMIT;"))?;
        }
        Ok(Self { database, anchor_path, format })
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
        Ok(transaction.commit()?)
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
