//! Reads and appends a journal's rows.

use std::borrow::Cow;

use anyhow::{Context, Result};
use remit_core::journal::Anchor;
use remit_store::storage::{Row, RowReader, RowWriter, StorageFault};

use super::packs::PackWriter;
use super::run::{Lock, Run};

/// How many rows are read at a time. The first page is smaller, as a caller often wants only one.
const FIRST_PAGE_ROWS: i64 = 2;
const PAGE_ROWS: i64 = 256;

const SELECT_ROWS: &str = "SELECT seq, at, kind, records.body, large_digest, hash, large.body FROM records
    LEFT JOIN large_results large ON large.run = records.run AND digest = large_digest
    WHERE records.run = $1 AND seq > $2 ORDER BY seq LIMIT $3";

/// One statement, on condition of the epoch and of the head that the rows follow.
const APPEND: &str = ", moved AS (
        UPDATE runs SET head = head + cardinality($5::bigint[]), format = $4
        FROM held WHERE runs.number = held.number AND head = $3 RETURNING runs.number
    ), new_records AS (
        INSERT INTO records SELECT number, $3 + place, at, kind, body, large_digest, hash
        FROM moved, unnest($5::bigint[], $6::smallint[], $7::bytea[], $8::bytea[], $9::bytea[])
            WITH ORDINALITY AS new (at, kind, body, large_digest, hash, place)
    ), new_results AS (
        INSERT INTO large_results SELECT number, digest, body
        FROM moved, unnest($8::bytea[], $10::bytea[]) AS new (digest, body) WHERE body IS NOT NULL
        ON CONFLICT DO NOTHING
    ) SELECT FROM moved";

impl RowReader for Run {
    fn format(&self) -> Result<u32> {
        Ok(self.row("SELECT format FROM runs WHERE number = $1")?.try_get::<_, i32>(0)? as u32)
    }

    fn anchor(&self) -> Result<Option<Anchor>> {
        let row = self.row("SELECT anchor FROM runs WHERE number = $1")?;
        row.try_get::<_, Option<&str>>(0)?.map(serde_json::from_str).transpose().context("its anchor can't be read")
    }

    fn rows(&self, after: u64, visit: &mut dyn FnMut(Row<'_>) -> Result<bool>) -> Result<()> {
        let (mut after, mut limit) = (i64::try_from(after).unwrap_or(i64::MAX), FIRST_PAGE_ROWS);
        loop {
            let page = self.query(SELECT_ROWS, &[&after, &limit])?;
            for row in &page {
                after = row.try_get(0)?;
                let row = Row {
                    seq: after as u64,
                    at: row.try_get::<_, i64>(1)? as u64,
                    kind: row.try_get::<_, i16>(2)?.try_into()?,
                    body: row.try_get::<_, &[u8]>(3)?.into(),
                    large_digest: row.try_get::<_, Option<&[u8]>>(4)?.map(Cow::from),
                    hash: row.try_get::<_, &[u8]>(5)?.into(),
                    large: row.try_get::<_, Option<&[u8]>>(6)?.map(Cow::from),
                };
                if !visit(row)? {
                    return Ok(());
                }
            }
            if (page.len() as i64) < limit {
                return Ok(());
            }
            limit = PAGE_ROWS;
        }
    }

    fn last_body(&self, kind: u8) -> Result<Option<Vec<u8>>> {
        let query = "SELECT body FROM records WHERE run = $1 AND kind = $2 ORDER BY seq DESC LIMIT 1";
        Ok(self.query(query, &[&i16::from(kind)])?.first().map(|row| row.try_get(0)).transpose()?)
    }
}

pub struct Writer {
    lock: Lock,
    format: i32,
    packs: PackWriter,
}

impl Writer {
    pub fn new(lock: Lock, format: u32) -> Self {
        Self { packs: PackWriter::new(lock.clone()), lock, format: format as i32 }
    }
}

impl RowWriter for Writer {
    fn append(&mut self, rows: &[Row<'_>]) -> Result<()> {
        let Some(first) = rows.first() else { return Ok(()) };
        self.packs.store_objects_named_in(rows)?;
        let head = first.seq as i64 - 1;
        let times: Vec<_> = rows.iter().map(|row| row.at as i64).collect();
        let kinds: Vec<_> = rows.iter().map(|row| i16::from(row.kind)).collect();
        let bodies: Vec<_> = rows.iter().map(|row| &*row.body).collect();
        let digests: Vec<_> = rows.iter().map(|row| row.large_digest.as_deref()).collect();
        let hashes: Vec<_> = rows.iter().map(|row| &*row.hash).collect();
        let large: Vec<_> = rows.iter().map(|row| row.large.as_deref()).collect();
        let moved =
            self.lock.query(APPEND, &[&head, &self.format, &times, &kinds, &bodies, &digests, &hashes, &large])?;
        if moved.is_empty() { Err(StorageFault::LockLost.into()) } else { Ok(()) }
    }

    // Each append is durable already.
    fn sync(&mut self, anchor: Anchor) -> Result<()> {
        self.packs.store_imported_objects()?;
        let update = "anchored AS (UPDATE runs SET anchor = $3 FROM held WHERE runs.number = held.number)";
        self.lock.change(update, &[&serde_json::to_string(&anchor)?])
    }

    fn check_lock(&mut self) -> Result<()> {
        self.lock.unsettled_commands().map(drop)
    }
}
