//! Encodes records as rows that are chained by their hashes, and verifies and decodes those rows.

use std::borrow::Cow;

use anyhow::{Context, Result, ensure};
use remit_core::journal::{Anchor, Entry, Record};
use remit_core::types::{Digest, Millis, json};

use crate::storage::Row;

/// The format of new journals. Format 2 only adds records and fields, so format 1 needs no conversion.
pub const FORMAT: u32 = 2;
/// A call's result above this size is stored separately, by its digest, because agents often read the same file.
const LARGE_BYTES: usize = 1024;

// The values of `Row::kind` that readers select by.
pub const EVENT: u8 = b'e';
pub const NOTE: u8 = b'n';
pub const DRAFT: u8 = b'd';
pub const SIGN_KEY: u8 = b'g';

fn kind(record: &Record) -> u8 {
    match record {
        Record::Header(_) => b'h',
        Record::Event(_) => EVENT,
        Record::Call(_) => b'c',
        Record::Note(_) => NOTE,
        Record::BidBrief { .. } | Record::Brief { .. } => b'b',
        Record::Checked { .. } | Record::Repeated { .. } => b'k',
        Record::Setup(_) => b's',
        Record::SignKey(_) => SIGN_KEY,
        Record::Log { .. } => b'l',
        Record::Draft { .. } | Record::Edited { .. } => DRAFT,
    }
}

/// Encodes the record that follows `last`, and advances `last` to it. A large result is moved out of `record`.
pub fn encode(last: &mut Anchor, at: Millis, record: &mut Record) -> Result<Row<'static>> {
    let large = match record {
        Record::Call(call) if call.result.len() > LARGE_BYTES => Some(std::mem::take(&mut call.result).into_bytes()),
        _ => None,
    };
    let large_digest = large.as_ref().map(|large| Digest::of(large).0.to_vec());
    let kind = kind(record);
    let body = json::bytes(record)?;
    *last = last.next(at, kind, &body, large_digest.as_deref());
    Ok(Row {
        seq: last.seq,
        at,
        kind,
        body: body.into(),
        large_digest: large_digest.map(Cow::from),
        large: large.map(Cow::from),
        hash: last.hash.0.to_vec().into(),
    })
}

/// Checks that `row` is intact and follows `last`, and advances `last` to it.
pub fn verify(last: &mut Anchor, row: &Row) -> Result<()> {
    *last = last.next(row.at, row.kind, &row.body, row.large_digest.as_deref());
    ensure!(row.seq == last.seq, "record {} is missing", last.seq);
    let actual_digest = row.large.as_ref().map(|large| Digest::of(large).0);
    let is_intact =
        *row.hash == last.hash.0 && row.large_digest.as_deref() == actual_digest.as_ref().map(|digest| &digest[..]);
    ensure!(is_intact, "record {} was changed", row.seq);
    Ok(())
}

/// Parses a row, and puts its large result back into the record.
pub fn decode(row: &Row) -> Result<Entry> {
    let mut record = serde_json::from_slice(&row.body).with_context(|| format!("record {} can't be read", row.seq))?;
    if let (Record::Call(call), Some(large)) = (&mut record, &row.large) {
        call.result = std::str::from_utf8(large)?.to_owned();
    }
    Ok(Entry { seq: row.seq, at: row.at, record })
}
