//! Checks an export, and stores its run. The whole file is checked first, so that nothing of a damaged one is ever stored.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use remit_core::journal::{Anchor, Header, Record};
use remit_core::keys::PublicKey;
use remit_core::types::{Digest, Hint, ObjectId, RunId, problem, text};

use super::Manifest;
use super::frames::{self, Kind, MAX_BYTES, Seal};
use crate::journal::chain;
use crate::storage::{ImportRecord, Row, RunLock, Storage};
use crate::workspace::ObjectWriter;

/// How many records are stored in one transaction.
const RECORDS_PER_COMMIT: usize = 1000;

/// An export that is whole.
pub struct CheckedExport {
    path: PathBuf,
    manifest: Manifest,
    seal: Seal,
}

/// Makes a journal's rows from their frames.
struct RowBuilder {
    last: Anchor,
    large: Option<Vec<u8>>,
}

impl RowBuilder {
    fn new() -> Self {
        Self { last: Anchor::START, large: None }
    }

    fn row(&mut self, content: &[u8]) -> Result<Row<'static>> {
        let Some((at, [kind, body @ ..])) = content.split_first_chunk() else { bail!("a record is too short") };
        let at = u64::from_le_bytes(*at);
        let large = self.large.take();
        let large_digest = large.as_ref().map(|large| Digest::of(large).0.to_vec());
        self.last = self.last.next(at, *kind, body, large_digest.as_deref());
        Ok(Row {
            seq: self.last.seq,
            at,
            kind: *kind,
            body: body.to_vec().into(),
            large_digest: large_digest.map(Into::into),
            large: large.map(Into::into),
            hash: self.last.hash.0.to_vec().into(),
        })
    }
}

fn read_frames(path: &Path, visit: impl FnMut(Kind, Vec<u8>) -> Result<()>) -> Result<Seal> {
    frames::read(BufReader::new(File::open(path)?), visit)
}

impl CheckedExport {
    pub fn open(path: &Path) -> Result<Self> {
        let shown = path.display();
        let metadata = std::fs::metadata(path)
            .or_problem(format!("can't read the export `{shown}`"), "check the path, and that you may read it")?;
        if !metadata.is_file() || metadata.len() > MAX_BYTES {
            let message = format!("`{shown}` is not a plain file of at most {}", text::size(MAX_BYTES));
            return Err(problem(message, "check that this is the file that `remit export` wrote"));
        }
        Self::check(path).or_problem(
            format!("`{shown}` can't be imported, and nothing was changed"),
            "export the run again and copy the file as it is, or upgrade Remit if a later release wrote it",
        )
    }

    fn check(path: &Path) -> Result<Self> {
        // The digest is checked first, so that damage is reported as that and not as whatever it breaks.
        read_frames(path, |_, _| Ok(()))?;
        let mut manifest: Option<Manifest> = None;
        let mut header: Option<Header> = None;
        let mut rows = RowBuilder::new();
        let mut components = BTreeSet::new();
        let seal = read_frames(path, |kind, content| {
            match kind {
                Kind::Manifest => {
                    manifest = Some(serde_json::from_slice(&content).context("its manifest is not valid")?)
                }
                Kind::LargeResult => rows.large = Some(content),
                Kind::Record => {
                    if let (Record::Header(found), 1) = (chain::decode(&rows.row(&content)?)?.record, rows.last.seq) {
                        header = Some(*found);
                    }
                }
                Kind::Component => drop(components.insert(Digest::of(content))),
                Kind::Object(_) | Kind::End => {}
            }
            Ok(())
        })?;
        let (manifest, header) = manifest.zip(header).context("it has no manifest, or no journal")?;
        ensure!(manifest.journal_format <= chain::FORMAT, "its journal is in format {}", manifest.journal_format);
        ensure!(
            manifest.anchor == rows.last && manifest.run == header.info.run,
            "its journal is not the one that it names"
        );
        ensure!(header.info.digests.values().all(|digest| components.contains(digest)), "it lacks a component");
        header.restore_team()?;
        Ok(Self { path: path.to_owned(), manifest, seal })
    }

    pub fn run(&self) -> &RunId {
        &self.manifest.run
    }

    /// See [`ImportRecord::base`].
    pub fn base(&self) -> Option<ObjectId> {
        self.manifest.base
    }

    /// The key that signed it.
    pub fn signer(&self) -> Option<&PublicKey> {
        self.seal.signer.as_ref()
    }

    /// Stores the run, and returns it locked. On an error, no run is left.
    pub fn store(&self, storage: &dyn Storage, is_trusted: bool) -> Result<Box<dyn RunLock>> {
        let id = self.run();
        if storage.runs()?.iter().any(|run| run.id() == id) {
            let hint = format!("to replace it, first run `remit prune {id}`; or import it somewhere else");
            return Err(problem(format!("`{}` already has the run {id}", storage.location()), hint));
        }
        let lock = storage.create_run(id.clone())?;
        match self.fill(storage, &*lock, is_trusted) {
            Ok(()) => Ok(lock),
            Err(error) => lock.remove().and(Err(error)),
        }
    }

    fn fill(&self, storage: &dyn Storage, lock: &dyn RunLock, is_trusted: bool) -> Result<()> {
        let signer = self.seal.signer.clone();
        let record =
            ImportRecord { format: ImportRecord::FORMAT, signer, is_trusted, base: self.manifest.base, root: None };
        // Until the file has been read to its end again, nothing in it is trusted.
        lock.set_import_record(&ImportRecord { signer: None, is_trusted: false, ..record.clone() })?;

        let objects = ObjectWriter::create(&lock.run().git_folder()?)?;
        let mut journal = lock.journal_writer(self.manifest.journal_format)?;
        let mut rows = RowBuilder::new();
        let mut pending = Vec::new();
        let seal = read_frames(&self.path, |kind, content| {
            match kind {
                Kind::LargeResult => rows.large = Some(content),
                Kind::Record => pending.push(rows.row(&content)?),
                Kind::Component => storage.store_component(Digest::of(&content), &content)?,
                Kind::Object(kind) => objects.add(kind, &content)?,
                Kind::Manifest | Kind::End => {}
            }
            if pending.len() == RECORDS_PER_COMMIT {
                journal.append(&std::mem::take(&mut pending))?;
            }
            Ok(())
        })?;
        ensure!(seal.digest == self.seal.digest, "`{}` changed while it was being read", self.path.display());
        objects.finish()?;
        journal.append(&pending)?;
        journal.sync(rows.last)?;
        lock.set_import_record(&record)
    }
}
