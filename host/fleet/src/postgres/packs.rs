//! Keeps a run's git objects in the database as packs, and a copy of them in the home for git to read.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail, ensure};
use remit_core::journal::{Header, Record};
use remit_core::types::{Digest, Hint, ObjectId};
use remit_store::blocking;
use remit_store::journal::Reader;
use remit_store::storage::{Row, RowReader, RunRef, Storage, StoredRun};
use remit_store::workspace::{Checkout, Pack, PackFolder, Packer};

use super::Postgres;
use super::run::{Lock, Run};

/// The folders in the home that hold a repository for each run, and one with the packs of all their bases.
const RUNS: &str = "fleet/runs";
const BASES: &str = "fleet/bases";
/// How long the copy of a run that is not live is kept after its last use.
const COPY_LIFETIME: Duration = Duration::from_secs(24 * 3600);
const SWEEP_INTERVAL: Duration = Duration::from_secs(3600);
/// How many objects one statement looks for.
const OBJECTS_A_QUERY: usize = 20_000;

/// Gives the run the packs that hold any of these objects of a base, and returns the objects that none holds.
const SHARE_PACKS: &str = ", found AS (
        SELECT wanted, pack FROM unnest($3::bytea[]) wanted LEFT JOIN base_objects ON object = wanted
    ), linked AS (
        INSERT INTO run_packs SELECT DISTINCT number, pack, true FROM held, found WHERE pack IS NOT NULL
        ON CONFLICT DO NOTHING
    ) SELECT wanted FROM found WHERE pack IS NULL";

/// The objects are inserted in order, so that two workers with the same base can't deadlock.
const STORE_PACK: &str = "stored AS (INSERT INTO packs SELECT $3, $4, $5 FROM held ON CONFLICT DO NOTHING),
    linked AS (INSERT INTO run_packs SELECT number, $3, $6 FROM held ON CONFLICT DO NOTHING),
    listed AS (
        INSERT INTO base_objects SELECT object, $3 FROM held, unnest($7::bytea[]) object ORDER BY object
        ON CONFLICT DO NOTHING
    )";

fn ids_in(bytes: &[u8]) -> Vec<ObjectId> {
    bytes.as_chunks().0.iter().copied().map(ObjectId).collect()
}

impl Run {
    fn copy_folder(&self) -> Result<PathBuf> {
        self.store.0.home.create_folder(&format!("{RUNS}/{}", self.id))
    }

    fn header(&self) -> Result<Header> {
        Reader::open(&(Arc::new(self.clone()) as RunRef))?.header()
    }

    /// Brings the home's copy of the run's repository up to date, and returns its folder.
    pub fn fetch_packs(&self) -> Result<PathBuf> {
        let path = self.copy_folder()?;
        let packs = self.query("SELECT pack, is_of_base FROM run_packs WHERE run = $1", &[])?;
        if packs.is_empty() {
            return Ok(path);
        }
        let own = PackFolder::open(&path)?;
        File::open(&path)?.set_modified(SystemTime::now())?;
        let header = self.header()?;
        // An imported run's header names whatever folder its maker chose.
        let has_repository = self.import_record()?.is_none_or(|record| record.root.is_some());
        let clone = has_repository.then(|| Checkout::repository(&header.root).ok()).flatten();
        if let Some(clone) = &clone {
            own.borrow_from_repository(clone)?;
        }
        let mut bases = None;
        if !clone.is_some_and(|clone| clone.has_commit(header.info.base)) {
            own.borrow_from(bases.insert(PackFolder::open(&self.store.0.home.create_folder(BASES)?)?))?;
        }
        for row in packs {
            let digest = Digest(row.try_get::<_, &[u8]>(0)?.try_into()?);
            match (row.try_get(1)?, &bases) {
                (false, _) if !own.has(digest) => own.unpack(&self.read_pack(digest)?)?,
                (true, Some(bases)) if !bases.has(digest) => bases.add(&self.read_pack(digest)?.bytes)?,
                _ => {}
            }
        }
        Ok(path)
    }

    fn read_pack(&self, digest: Digest) -> Result<Pack> {
        let rows = self.store.pool().query("SELECT objects, pack FROM packs WHERE digest = $1", &[&&digest.0[..]])?;
        let read = || {
            let row = rows.first().context("it is missing")?;
            let pack = Pack { objects: ids_in(row.try_get(0)?), bytes: row.try_get(1)? };
            ensure!(Digest::of(&pack.bytes) == digest, "its bytes have changed");
            Ok(pack)
        };
        read().or_problem(format!("a git pack of the run {} is damaged", self.id), "restore the database from a backup")
    }

    pub fn remove_copy(&self) -> Result<()> {
        Ok(std::fs::remove_dir_all(self.copy_folder()?)?)
    }
}

impl Postgres {
    pub(crate) async fn keep_removing_old_copies(self) {
        loop {
            if let Err(error) = blocking(|| self.remove_old_copies()) {
                tracing::warn!("can't remove the copies of old runs: {error:#}");
            }
            tokio::time::sleep(SWEEP_INTERVAL).await;
        }
    }

    /// Removes the home's copies of runs that it has not used for a day. The database has all that is in them.
    pub(super) fn remove_old_copies(&self) -> Result<()> {
        for entry in self.0.home.create_folder(RUNS)?.read_dir()? {
            let entry = entry?;
            let is_old = entry.metadata()?.modified()?.elapsed().is_ok_and(|age| age > COPY_LIFETIME);
            let id = entry.file_name().to_string_lossy().parse().ok().filter(|_| is_old);
            if let Some(id) = id
                && !self.run(&id)?.is_some_and(|run| run.is_live())
            {
                std::fs::remove_dir_all(entry.path())?;
            }
        }
        Ok(())
    }
}

/// Stores a run's git objects before the records that name them.
pub struct PackWriter {
    lock: Lock,
    /// `None` until there is a record to store.
    packer: Option<Packer>,
    is_importing: bool,
}

impl PackWriter {
    pub fn new(lock: Lock) -> Self {
        Self { lock, packer: None, is_importing: false }
    }

    pub fn store_objects_named_in(&mut self, rows: &[Row]) -> Result<()> {
        // A host that only passes on a command has made no object.
        if !self.lock.run.uses_git.load(Ordering::Relaxed) {
            return Ok(());
        }
        let packer = match &mut self.packer {
            Some(packer) => packer,
            None => {
                let run = &self.lock.run;
                self.is_importing = run.import_record()?.is_some() && run.anchor()?.is_none();
                self.packer.insert(store_base(&self.lock, rows)?)
            }
        };
        let objects =
            packer.named_in(rows.iter().flat_map(|row| [&*row.body, row.large.as_deref().unwrap_or_default()]))?;
        store(&self.lock, packer, &objects, false)
    }

    pub fn store_imported_objects(&mut self) -> Result<()> {
        let Some(packer) = self.packer.as_mut().filter(|_| self.is_importing) else { return Ok(()) };
        let objects = packer.own_objects()?;
        store(&self.lock, packer, &objects, false)
    }
}

/// Stores the files of the run's base that no run has stored yet, and returns a packer for the rest of its objects.
fn store_base(lock: &Lock, rows: &[Row]) -> Result<Packer> {
    let run = &lock.run;
    let header =
        match rows.first().filter(|row| row.seq == 1).map(|row| serde_json::from_slice(&row.body)).transpose()? {
            Some(Record::Header(header)) => *header,
            Some(_) => bail!("a journal must start with its header"),
            None => run.header()?,
        };
    let own = "SELECT objects FROM run_packs JOIN packs ON digest = run_packs.pack WHERE run = $1 AND NOT is_of_base";
    let mut stored = Vec::new();
    for row in run.query(own, &[])? {
        stored.extend(ids_in(row.try_get(0)?));
    }
    let mut packer = Packer::new(&run.copy_folder()?, &header, &stored)?;
    let mut missing = Vec::new();
    for objects in packer.base_objects()?.chunks(OBJECTS_A_QUERY) {
        let objects: Vec<_> = objects.iter().map(|object| &object.0[..]).collect();
        for row in lock.query(SHARE_PACKS, &[&objects])? {
            missing.extend(ids_in(row.try_get(0)?));
        }
    }
    // So that two workers with the same base make the same packs, which are then stored once.
    missing.sort();
    store(lock, &packer, &missing, true)?;
    Ok(packer)
}

fn store(lock: &Lock, packer: &Packer, objects: &[ObjectId], is_of_base: bool) -> Result<()> {
    packer.pack(objects, |pack| {
        let digest = Digest::of(&pack.bytes);
        let ids: Vec<_> = pack.objects.iter().map(|object| &object.0[..]).collect();
        let to_share = if is_of_base { &ids[..] } else { &[] };
        lock.change(STORE_PACK, &[&&digest.0[..], &ids.concat(), &pack.bytes, &is_of_base, &to_share])?;
        if is_of_base { Ok(()) } else { PackFolder::open(&lock.run.copy_folder()?)?.mark_as_fetched(digest) }
    })
}
