//! Writes an export.

use std::collections::BTreeSet;
use std::io::Write;

use anyhow::Result;
use remit_core::journal::Header;
use remit_core::keys::SigningKey;
use remit_core::team::Team;
use remit_core::types::Digest;

use super::Manifest;
use super::frames::{FrameWriter, Kind};
use crate::journal::{Reader, Select};
use crate::storage::{RunLock, Storage};
use crate::workspace::{Workspace, bases_of};

/// What goes into an export.
pub struct Contents<'a> {
    pub storage: &'a dyn Storage,
    /// The run is locked, so that it can't grow meanwhile.
    pub lock: &'a dyn RunLock,
    pub header: &'a Header,
    pub team: &'a Team,
    pub components: BTreeSet<Digest>,
}

/// `inspect` sees each part before it is written, and may refuse it.
pub fn write(
    file: impl Write,
    contents: &Contents,
    key: Option<&SigningKey>,
    inspect: impl Fn(&[u8]) -> Result<()>,
) -> Result<()> {
    let Contents { storage, lock, header, team, components } = contents;
    let run = lock.run();
    let workspace = Workspace::open_run(&run)?;
    let rows = run.journal()?;
    let info = &header.info;
    let manifest = Manifest {
        run: info.run.clone(),
        journal_format: rows.format()?,
        anchor: Reader::open(&run)?.read(Select::Notes, &[], |_| Ok(()))?,
        base: match run.import_record()? {
            Some(record) => record.base,
            None => workspace.borrowed_ancestor(info.base)?,
        },
    };

    let mut frames = FrameWriter::new(file)?;
    let mut add = |kind, content: &[u8]| inspect(content).and_then(|()| frames.write(kind, content));
    add(Kind::Manifest, &serde_json::to_vec(&manifest)?)?;
    rows.rows(0, &mut |row| {
        if let Some(large) = &row.large {
            add(Kind::LargeResult, large)?;
        }
        add(Kind::Record, &[&row.at.to_le_bytes()[..], &[row.kind], &row.body].concat())?;
        Ok(true)
    })?;
    for digest in components {
        add(Kind::Component, &storage.component(*digest)?)?;
    }
    let is_shown = |path: &str| team.any_role_may_read(path);
    workspace.visit_objects(&bases_of(header), is_shown, |kind, content| add(Kind::Object(kind), content))?;
    frames.finish(key)
}
