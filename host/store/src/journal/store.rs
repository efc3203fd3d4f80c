//! The journal in SQLite: writing the chain, and verifying it on the way back.

use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail};
use remit_core::history::History;
use remit_core::journal::{Anchor, Entry, Header, Record};
use remit_core::ledger::{Note, RunOutcome};
use remit_core::team::Rules;
use remit_core::types::{Digest, Hint, Millis, problem};
use rusqlite::{Connection, OpenFlags, Row, params};

use super::home::write_whole;
use crate::journal::RunDir;

/// Format 2 only adds records and fields, so format 1 is read as it is.
const FORMAT: u32 = 2;
/// A call's result above this size is stored once, by digest.
const LARGE_BYTES: usize = 1024;
const TABLES: &str = "
    CREATE TABLE records (
        seq INTEGER PRIMARY KEY, at INTEGER NOT NULL, kind INTEGER NOT NULL, body TEXT NOT NULL, value BLOB,
        hash BLOB NOT NULL
    );
    CREATE TABLE large (digest BLOB PRIMARY KEY, body TEXT NOT NULL);";
const ROWS: &str = "SELECT seq, at, kind, records.body, value, hash, large.body
    FROM records LEFT JOIN large ON value = digest ORDER BY seq";

pub struct Store {
    database: Connection,
    anchor_path: PathBuf,
    last: Anchor,
}

impl Store {
    pub fn create(dir: &RunDir) -> Result<Self> {
        // SQLite gives its side files the mode of this one.
        std::fs::File::options().write(true).create_new(true).mode(0o600).open(dir.journal())?;
        let store = Self::reopen(dir, Anchor::START)?;
        store.database.execute_batch(&format!("BEGIN; {TABLES} PRAGMA user_version = {FORMAT}; COMMIT;"))?;
        Ok(store)
    }

    pub fn reopen(dir: &RunDir, last: Anchor) -> Result<Self> {
        let database = Connection::open(dir.journal())?;
        database.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;")?;
        Ok(Self { database, anchor_path: dir.anchor(), last })
    }

    /// Commits records as one, which is safe against a kill.
    pub fn append(&mut self, records: Vec<(Millis, Record)>) -> Result<()> {
        let transaction = self.database.transaction()?;
        let mut last = self.last;
        {
            let mut insert = transaction.prepare_cached("INSERT INTO records VALUES (?, ?, ?, ?, ?, ?)")?;
            let mut insert_large = transaction.prepare_cached("INSERT OR IGNORE INTO large VALUES (?, ?)")?;
            for (at, mut record) in records {
                let mut value = None;
                if let Record::Call(call) = &mut record
                    && call.result.len() > LARGE_BYTES
                {
                    let result = std::mem::take(&mut call.result);
                    let digest = Digest::of(&result).0;
                    insert_large.execute(params![digest, result])?;
                    value = Some(digest);
                }
                let body = serde_json::to_string(&record)?;
                last = last.next(at, record.kind(), body.as_bytes(), value.as_ref().map(|digest| &digest[..]));
                insert.execute(params![last.seq as i64, at as i64, record.kind(), body, value, last.hash.0])?;
            }
        }
        transaction.commit()?;
        self.last = last;
        Ok(())
    }

    /// Makes all that is committed safe against a power cut, and anchors it.
    pub fn sync(&mut self) -> Result<Anchor> {
        // A commit under FULL syncs the log, with every commit before it.
        let flush = format!("PRAGMA synchronous = FULL; PRAGMA user_version = {FORMAT}; PRAGMA synchronous = NORMAL;");
        self.database.execute_batch(&flush)?;
        write_whole(&self.anchor_path, &serde_json::to_vec(&self.last)?)?;
        Ok(self.last)
    }
}

/// Which records a reader wants parsed. All of them are verified.
#[derive(Clone, Copy, PartialEq)]
pub enum Select {
    All,
    /// Drafts count as notes.
    Notes,
    AllButNotes,
}

pub struct Reader {
    database: Connection,
    dir: RunDir,
}

impl Reader {
    pub fn open(dir: &RunDir) -> Result<Self> {
        let open = || {
            let database = Connection::open_with_flags(dir.journal(), OpenFlags::SQLITE_OPEN_READ_WRITE)?;
            let format: u32 = database.query_row("PRAGMA user_version", [], |row| row.get(0))?;
            anyhow::Ok((database, format))
        };
        let (database, format) = damaged(dir, open())?;
        if format > FORMAT {
            let message =
                format!("the run {} is in format {format}, and this Remit reads up to format {FORMAT}", dir.id);
            return Err(problem(message, "upgrade Remit"));
        }
        Ok(Self { database, dir: dir.clone() })
    }

    /// The header, and what the selected records say has happened.
    pub fn history(&self, select: Select) -> Result<(Header, History)> {
        let mut history = History::default();
        self.read(select, &[], |entry| {
            history.take_entry(entry);
            Ok(())
        })?;
        Ok((self.header()?, history))
    }

    pub fn header(&self) -> Result<Header> {
        let rules = self
            .database
            .query_row("SELECT body ->> '$.header.rules' FROM records WHERE seq = 1", [], |row| row.get::<_, u32>(0));
        if let Some(newer) = rules.ok().and_then(|version| Rules::try_from(version).err()) {
            return Err(problem(format!("the run {} can't be opened: {newer}", self.dir.id), "upgrade Remit"));
        }
        let header = self.one("SELECT body FROM records WHERE seq = 1").and_then(|record| match record {
            Record::Header(header) => Ok(*header),
            _ => bail!("its first record is not a header"),
        });
        damaged(&self.dir, header)
    }

    /// How the run ended, without verifying the chain.
    pub fn outcome(&self) -> Option<RunOutcome> {
        match self.one("SELECT body FROM records WHERE kind = unicode('n') ORDER BY seq DESC LIMIT 1").ok()? {
            Record::Note(note) => match *note {
                Note::Over { outcome } => Some(outcome),
                _ => None,
            },
            _ => None,
        }
    }

    fn one(&self, query: &str) -> Result<Record> {
        let body: String = self.database.query_row(query, [], |row| row.get(0))?;
        Ok(serde_json::from_str(&body)?)
    }

    /// Visits the records in order, verifying the chain against the anchor beside it and any `others`.
    pub fn read(
        &self,
        select: Select,
        others: &[Anchor],
        mut visit: impl FnMut(Entry) -> Result<()>,
    ) -> Result<Anchor> {
        // Read first: a live run moves its anchor only to records that are already committed.
        let mut anchors = others.to_vec();
        anchors.extend(damaged(&self.dir, self.anchor())?);
        let mut statement = damaged(&self.dir, self.database.prepare(ROWS))?;
        let mut rows = damaged(&self.dir, statement.query([]))?;
        let mut last = Anchor::START;
        while let Some(row) = damaged(&self.dir, rows.next())? {
            let entry = verify(row, &mut last, select).and_then(|entry| {
                let differs = anchors.iter().any(|anchor| anchor.seq == last.seq && anchor.hash != last.hash);
                if differs {
                    bail!("the records up to {} are not those that were anchored", last.seq)
                } else {
                    Ok(entry)
                }
            });
            damaged(&self.dir, entry)?.map_or(Ok(()), &mut visit)?;
        }
        match anchors.iter().find(|anchor| anchor.seq > last.seq) {
            Some(anchor) => damaged(&self.dir, Err(anyhow!("it ends at record {} of {}", last.seq, anchor.seq))),
            None => Ok(last),
        }
    }

    fn anchor(&self) -> Result<Option<Anchor>> {
        match std::fs::read(self.dir.anchor()) {
            Ok(bytes) => serde_json::from_slice(&bytes).context("its anchor can't be read"),
            // The first sync comes before the first event.
            Err(_) if self.one("SELECT body FROM records WHERE kind = unicode('e') LIMIT 1").is_err() => Ok(None),
            Err(error) => Err(error).context("its anchor is missing"),
        }
    }
}

fn verify(row: &Row, last: &mut Anchor, select: Select) -> Result<Option<Entry>> {
    let (seq, at, kind) = (row.get::<_, i64>(0)? as u64, row.get::<_, i64>(1)? as Millis, row.get::<_, u8>(2)?);
    let (body, value) = (row.get_ref(3)?.as_bytes()?, row.get_ref(4)?.as_bytes_or_null()?);
    let large = row.get_ref(6)?.as_bytes_or_null()?;
    *last = last.next(at, kind, body, value);
    if seq != last.seq {
        bail!("record {} is missing", last.seq);
    }
    let stored = large.map(|large| Digest::of(large).0);
    if row.get_ref(5)?.as_bytes()? != last.hash.0 || value != stored.as_ref().map(|digest| &digest[..]) {
        bail!("record {seq} was changed");
    }
    if select == if matches!(kind, b'n' | b'd') { Select::AllButNotes } else { Select::Notes } {
        return Ok(None);
    }
    let mut record = serde_json::from_slice(body).with_context(|| format!("record {seq} can't be read"))?;
    if let (Record::Call(call), Some(large)) = (&mut record, large) {
        call.result = std::str::from_utf8(large)?.to_owned();
    }
    Ok(Some(Entry { seq, at, record }))
}

fn damaged<T>(dir: &RunDir, result: Result<T, impl Into<anyhow::Error>>) -> Result<T> {
    result.map_err(Into::into).or_else(|error| {
        Err::<T, _>(error).or_problem(
            format!("the journal of the run {} is damaged", dir.id),
            format!("nothing was changed; restore `{}` from a backup, or start a new run", dir.path.display()),
        )
    })
}
