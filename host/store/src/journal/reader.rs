//! Reads a journal, from its start or from a cursor, and verifies what it reads.

use anyhow::{Context, Result, bail, ensure};
use remit_core::history::History;
use remit_core::journal::{Anchor, Entry, Header, Record};
use remit_core::ledger::{Note, RunOutcome};
use remit_core::team::Rules;
use remit_core::types::{Digest, Hint, problem};
use serde::Deserialize;

use super::chain::{self, DRAFT, EVENT, FORMAT, NOTE};
use crate::storage::{Row, RowReader, RunRef};

/// Which records a reader wants parsed. All of them are verified.
#[derive(Clone, Copy, PartialEq)]
pub enum Select {
    All,
    /// Drafts count as notes.
    Notes,
    AllButNotes,
}

impl Select {
    fn wants(self, kind: u8) -> bool {
        let is_note = matches!(kind, NOTE | DRAFT);
        match self {
            Self::All => true,
            Self::Notes => is_note,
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
        let rows = damaged(run, run.journal())?;
        let format = damaged(run, rows.format())?;
        if format > FORMAT {
            let message =
                format!("the run {} is in format {format}, and this Remit reads up to format {FORMAT}", run.id());
            return Err(problem(message, "upgrade Remit"));
        }
        Ok(Self { rows, run: run.clone() })
    }

    pub fn header(&self) -> Result<Header> {
        let body = damaged(
            &self.run,
            self.at(1, |row| Ok(row.body.into_owned())).and_then(|body| body.context("it is empty")),
        )?;
        let header = serde_json::from_slice(&body).map_err(anyhow::Error::from).and_then(|record| match record {
            Record::Header(header) => Ok(*header),
            _ => bail!("its first record is not a header"),
        });
        if header.is_err()
            && let Some(newer) = newer_rules(&body)
        {
            return Err(problem(format!("the run {} can't be opened: {newer}", self.run.id()), "upgrade Remit"));
        }
        damaged(&self.run, header)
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

    /// How the run ended, without verifying the chain.
    pub fn outcome(&self) -> Option<RunOutcome> {
        match serde_json::from_slice(&self.rows.last_body(NOTE).ok()??).ok()? {
            Record::Note(note) => match *note {
                Note::Over { outcome } => Some(outcome),
                _ => None,
            },
            _ => None,
        }
    }

    /// Visits the records in order, verifying the chain against its own anchor and any `others`. Returns where it ends.
    pub fn read(&self, select: Select, others: &[Anchor], visit: impl FnMut(Entry) -> Result<()>) -> Result<Anchor> {
        self.read_from(Anchor::START, select, others, visit)
    }

    /// Visits the records after the one numbered `cursor`, and returns the cursor for the next call.
    pub fn read_after(&self, cursor: u64, select: Select, visit: impl FnMut(Entry) -> Result<()>) -> Result<u64> {
        let anchor_at = |row: Row| Ok(Anchor { seq: row.seq, hash: Digest(row.hash.as_ref().try_into()?) });
        let start = if cursor == 0 { Some(Anchor::START) } else { damaged(&self.run, self.at(cursor, anchor_at))? };
        match start {
            Some(start) => Ok(self.read_from(start, select, &[], visit)?.seq),
            None => Ok(cursor),
        }
    }

    fn read_from(
        &self,
        start: Anchor,
        select: Select,
        others: &[Anchor],
        mut visit: impl FnMut(Entry) -> Result<()>,
    ) -> Result<Anchor> {
        // The anchor is read first: a live run moves it only to records that are committed already.
        let mut anchors = others.to_vec();
        anchors.extend(damaged(&self.run, self.anchor())?);
        let mut last = start;
        // The visitor's own error is no sign of damage.
        let mut visited = Ok(());
        let verified = self.rows.rows(start.seq, &mut |row| {
            chain::verify(&mut last, &row)?;
            let is_anchored = anchors.iter().all(|anchor| anchor.seq != last.seq || anchor.hash == last.hash);
            ensure!(is_anchored, "the records up to {} are not those that were anchored", last.seq);
            if select.wants(row.kind) {
                visited = visit(chain::decode(&row)?);
            }
            Ok(visited.is_ok())
        });
        damaged(&self.run, verified)?;
        visited?;
        match anchors.iter().find(|anchor| anchor.seq > last.seq) {
            Some(anchor) => {
                damaged(&self.run, Err(anyhow::anyhow!("it ends at record {} of {}", last.seq, anchor.seq)))
            }
            None => Ok(last),
        }
    }

    /// Takes something from the row with this number, or else from the next that there is.
    fn at<T>(&self, seq: u64, take: impl Fn(Row) -> Result<T>) -> Result<Option<T>> {
        let mut found = None;
        self.rows.rows(seq - 1, &mut |row| {
            found = Some(take(row)?);
            Ok(false)
        })?;
        Ok(found)
    }

    fn anchor(&self) -> Result<Option<Anchor>> {
        if let Some(anchor) = self.rows.anchor()? {
            return Ok(Some(anchor));
        }
        // The first sync comes before the first event. A live run may have done both since the first look.
        match self.rows.last_body(EVENT)? {
            None => Ok(None),
            Some(_) => self.rows.anchor()?.context("its anchor is missing").map(Some),
        }
    }
}

/// Why a header can't be read, if that is because a later release wrote it.
fn newer_rules(body: &[u8]) -> Option<String> {
    #[derive(Deserialize)]
    #[serde(rename_all = "kebab-case")]
    enum Versioned {
        Header { rules: u32 },
    }
    let Versioned::Header { rules } = serde_json::from_slice(body).ok()?;
    Rules::try_from(rules).err()
}

fn damaged<T>(run: &RunRef, result: Result<T>) -> Result<T> {
    result.or_problem(
        format_args!("the journal of the run {} is damaged", run.id()),
        format_args!("nothing was changed; restore `{}` from a backup, or start a new run", run.location()),
    )
}
