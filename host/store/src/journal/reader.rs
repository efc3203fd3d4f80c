//! Reads a journal, from its start or from a cursor, and verifies what it reads.

use anyhow::{Context, Result, bail, ensure};
use remit_core::history::History;
use remit_core::journal::{Anchor, Entry, Header, Record};
use remit_core::ledger::{Note, RunOutcome};
use remit_core::team::Rules;
use remit_core::types::{Digest, Hint, problem};
use serde::Deserialize;

use super::chain::{self, DRAFT, EVENT, FORMAT, NOTE, SIGN_KEY};
use crate::storage::{Row, RowReader, RunRef, StorageFault};

/// Which records a reader wants parsed. All of them are verified.
#[derive(Clone, Copy, PartialEq)]
pub enum Select {
    All,
    /// Only notes, drafts and signing keys.
    Notes,
    /// Everything except notes and drafts.
    AllButNotes,
}

impl Select {
    fn wants(self, kind: u8) -> bool {
        let is_note = matches!(kind, NOTE | DRAFT);
        match self {
            Self::All => true,
            Self::Notes => is_note || kind == SIGN_KEY,
            Self::AllButNotes => !is_note,
        }
    }
}

pub struct Reader {
    rows: Box<dyn RowReader>,
    run: RunRef,
}

impl Reader {
    pub fn open(run: &RunRef) -> Result<Self> {
        let rows = or_damaged(run, run.journal())?;
        let format = or_damaged(run, rows.format())?;
        if format > FORMAT {
            let message =
                format!("the run {} is in format {format}, and this Remit reads up to format {FORMAT}", run.id());
            return Err(problem(message, "upgrade Remit"));
        }
        Ok(Self { rows, run: run.clone() })
    }

    pub fn header(&self) -> Result<Header> {
        let body = self.map_row(1, |row| Ok(row.body.into_owned())).and_then(|body| body.context("it is empty"));
        let body = or_damaged(&self.run, body)?;
        let header = parse_header(&body);
        if header.is_err()
            && let Some(reason) = unknown_rules_error(&body)
        {
            return Err(problem(format!("the run {} can't be opened: {reason}", self.run.id()), "upgrade Remit"));
        }
        let mut header = or_damaged(&self.run, header)?;
        if let Some(root) = self.run.local_root()? {
            header.root = root;
        }
        Ok(header)
    }

    /// Returns the header, and the history that the selected records describe.
    pub fn history(&self, select: Select) -> Result<(Header, History)> {
        let mut history = History::default();
        self.read(select, &[], |entry| {
            history.add_entry(entry);
            Ok(())
        })?;
        Ok((self.header()?, history))
    }

    /// How the run ended, or `None` if it hasn't. This reads only the last note, and doesn't verify the chain.
    pub fn outcome(&self) -> Option<RunOutcome> {
        let last_note = self.rows.last_body(NOTE).ok()??;
        let Record::Note(note) = serde_json::from_slice(&last_note).ok()? else { return None };
        let Note::Over { outcome } = *note else { return None };
        Some(*outcome)
    }

    /// Visits the selected records in order, and returns the anchor of the last record. The chain is verified against
    /// the journal's own anchor and `extra_anchors`.
    pub fn read(
        &self,
        select: Select,
        extra_anchors: &[Anchor],
        visit: impl FnMut(Entry) -> Result<()>,
    ) -> Result<Anchor> {
        self.read_from(Anchor::START, select, usize::MAX, extra_anchors, visit)
    }

    /// Visits up to `limit` selected records after the one numbered `cursor`, and returns the cursor for the next call.
    ///
    /// Damage further on in the journal is reported by the call that reaches it.
    pub fn read_after(
        &self,
        cursor: u64,
        select: Select,
        limit: usize,
        visit: impl FnMut(Entry) -> Result<()>,
    ) -> Result<u64> {
        let anchor_at = |row: Row| Ok(Anchor { seq: row.seq, hash: Digest(row.hash.as_ref().try_into()?) });
        let start =
            if cursor == 0 { Some(Anchor::START) } else { or_damaged(&self.run, self.map_row(cursor, anchor_at))? };
        match start {
            Some(start) => Ok(self.read_from(start, select, limit, &[], visit)?.seq),
            None => Ok(cursor),
        }
    }

    fn read_from(
        &self,
        start: Anchor,
        select: Select,
        limit: usize,
        extra_anchors: &[Anchor],
        mut visit: impl FnMut(Entry) -> Result<()>,
    ) -> Result<Anchor> {
        // Read the anchor before the rows. A live run anchors only committed records, so the rows will reach it.
        let mut anchors = extra_anchors.to_vec();
        anchors.extend(or_damaged(&self.run, self.anchor())?);
        let mut last = start;
        // The visitor's error is kept apart, because it doesn't mean that the journal is damaged.
        let mut visited = Ok(());
        let mut count = 0;
        let verified = self.rows.rows(start.seq, &mut |row| {
            chain::verify(&mut last, &row)?;
            let is_anchored = anchors.iter().all(|anchor| anchor.seq != last.seq || anchor.hash == last.hash);
            ensure!(is_anchored, "the records up to {} are not those that were anchored", last.seq);
            if select.wants(row.kind) {
                visited = visit(chain::decode(&row)?);
                count += 1;
            }
            Ok(visited.is_ok() && count < limit)
        });
        or_damaged(&self.run, verified)?;
        visited?;
        // A full page may end before an anchor. A later page checks it.
        if count == limit {
            return Ok(last);
        }
        match anchors.iter().find(|anchor| anchor.seq > last.seq) {
            Some(anchor) => {
                or_damaged(&self.run, Err(anyhow::anyhow!("it ends at record {} of {}", last.seq, anchor.seq)))
            }
            None => Ok(last),
        }
    }

    /// Applies `map` to the first row whose number is at least `seq`.
    fn map_row<T>(&self, seq: u64, map: impl Fn(Row) -> Result<T>) -> Result<Option<T>> {
        let mut found = None;
        self.rows.rows(seq - 1, &mut |row| {
            found = Some(map(row)?);
            Ok(false)
        })?;
        Ok(found)
    }

    /// The journal's anchor. It may be missing only if the journal has no events yet.
    fn anchor(&self) -> Result<Option<Anchor>> {
        if let Some(anchor) = self.rows.anchor()? {
            return Ok(Some(anchor));
        }
        // The anchor is first written before the first event. A live run may have written both since the check above,
        // so if there is an event, look again.
        match self.rows.last_body(EVENT)? {
            None => Ok(None),
            Some(_) => self.rows.anchor()?.context("its anchor is missing").map(Some),
        }
    }
}

fn parse_header(body: &[u8]) -> Result<Header> {
    match serde_json::from_slice(body)? {
        Record::Header(header) => Ok(*header),
        _ => bail!("its first record is not a header"),
    }
}

/// If a header names a version of the rules that this release doesn't know, returns the message that says so.
fn unknown_rules_error(body: &[u8]) -> Option<String> {
    #[derive(Deserialize)]
    #[serde(rename_all = "kebab-case")]
    enum Versioned {
        Header { rules: u32 },
    }
    let Versioned::Header { rules } = serde_json::from_slice(body).ok()?;
    Rules::try_from(rules).err()
}

/// Reports an error as damage to the run's journal, unless the journal couldn't be reached at all.
fn or_damaged<T>(run: &RunRef, result: Result<T>) -> Result<T> {
    if result.as_ref().is_err_and(|error| error.is::<StorageFault>()) {
        return result;
    }
    result.or_problem(
        format_args!("the journal of the run {} is damaged", run.id()),
        format_args!("nothing was changed; restore `{}` from a backup, or start a new run", run.location()),
    )
}
