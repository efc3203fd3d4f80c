//! One run in the database, and its lock.
//!
//! Taking the lock raises the run's epoch, and every change is made on condition of that epoch. That is the fence: a
//! holder that has been taken over can change nothing, whenever it wakes. The advisory lock only tells others that the
//! holder is still there.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result};
use remit_core::ledger::{Command, CommandRejected};
use remit_core::types::{RunId, lock, problem};
use remit_store::storage::{
    CommandReply, ImportRecord, PostId, RowReader, RowWriter, RunIsLocked, RunLock, RunRef, StorageFault, StoredRun,
};
use tokio_postgres::Row;

use super::Postgres;
use super::connection::Values;
use super::journal::Writer;
use super::pool::Lent;

/// How long a holder may be frozen before the lock is free to anyone. A worker's takeover doesn't wait for this.
const LOCK_PATIENCE: Duration = Duration::from_secs(60);

/// Starts each statement of a lock's holder. `held` has one row if the fence lets it through, and else none.
const HELD: &str = "WITH held AS (SELECT number FROM runs WHERE number = $1 AND epoch = $2 FOR NO KEY UPDATE)";

#[derive(Clone)]
pub struct Run {
    pub store: Postgres,
    pub number: i32,
    pub id: RunId,
    /// Whether the git folder has been asked for, here or through a clone of this.
    pub uses_git: Arc<AtomicBool>,
}

/// The lock is released when this and its journal's writer have been dropped.
#[derive(Clone)]
pub struct Lock {
    pub run: Run,
    epoch: i32,
    session: Arc<Lent>,
}

impl Run {
    pub fn new(store: Postgres, number: i32, id: RunId) -> Self {
        Self { store, number, id, uses_git: Arc::default() }
    }

    /// Runs a query whose `$1` is the run's number.
    pub fn query(&self, query: &str, more: &Values) -> Result<Vec<Row>> {
        self.store.pool().query(query, &[&[&self.number as _], more].concat())
    }

    /// Like [`Self::query`], for the run's own row.
    pub fn row(&self, query: &str) -> Result<Row> {
        self.query(query, &[])?.pop().with_context(|| format!("the run {} has been removed", self.id))
    }

    fn take_lock(&self) -> Result<Option<Lock>> {
        let turn = lock(&self.store.0.turns).get(&self.id).copied();
        let session = self.store.pool().lend_for_locks(LOCK_PATIENCE)?;
        let take = "UPDATE runs SET epoch = epoch + 1
            WHERE number = $1 AND turn = coalesce($2, turn) AND pg_try_advisory_xact_lock_shared(number, epoch)
            RETURNING epoch, pg_advisory_lock(number, epoch)";
        if let Some(row) = session.query(take, &[&self.number, &turn])?.first() {
            return Ok(Some(Lock { run: self.clone(), epoch: row.try_get(0)?, session: Arc::new(session) }));
        }
        let latest: i64 = self.row("SELECT turn FROM runs WHERE number = $1")?.try_get(0)?;
        if turn.is_some_and(|turn| turn != latest) {
            return Err(StorageFault::LockLost.into());
        }
        Ok(None)
    }

    /// Locks a run that has not begun, and removes whatever an earlier try at creating it has left.
    pub fn lock_and_empty(&self) -> Result<Lock> {
        let lock = self.take_lock()?.ok_or(RunIsLocked).with_context(|| format!("another process has {}", self.id))?;
        if self.anchor()?.is_some() {
            return Err(problem(format!("there is a run {} already", self.id), "`remit runs` lists them"));
        }
        lock.change(
            "records AS (DELETE FROM records USING held WHERE run = number),
            large AS (DELETE FROM large_results USING held WHERE run = number),
            packs AS (DELETE FROM run_packs USING held WHERE run = number),
            emptied AS (UPDATE runs SET head = 0, import_record = NULL, created = now() FROM held WHERE runs.number = held.number)",
            &[],
        )?;
        self.remove_copy()?;
        Ok(lock)
    }
}

impl StoredRun for Run {
    fn id(&self) -> &RunId {
        &self.id
    }

    fn location(&self) -> String {
        self.store.pool().address.name.clone()
    }

    fn try_lock(&self) -> Result<Option<Box<dyn RunLock>>> {
        let own = Self::new(self.store.clone(), self.number, self.id.clone());
        Ok(own.take_lock()?.map(|lock| Box::new(lock) as Box<dyn RunLock>))
    }

    fn is_live(&self) -> bool {
        let query = "SELECT FROM runs WHERE number = $1 AND NOT pg_try_advisory_xact_lock_shared(number, epoch)";
        self.query(query, &[]).is_ok_and(|rows| !rows.is_empty())
    }

    fn is_for_workers(&self) -> bool {
        let query = "SELECT FROM runs JOIN tickets ON run = id WHERE number = $1 AND import_record IS NULL";
        self.query(query, &[]).is_ok_and(|rows| !rows.is_empty())
    }

    fn journal(&self) -> Result<Box<dyn RowReader>> {
        Ok(Box::new(self.clone()))
    }

    fn git_folder(&self) -> Result<PathBuf> {
        self.uses_git.store(true, Ordering::Relaxed);
        self.fetch_packs()
    }

    fn local_root(&self) -> Result<Option<PathBuf>> {
        let row = self.row("SELECT import_record, repo FROM runs LEFT JOIN tickets ON run = id WHERE number = $1")?;
        Ok(match (self.parse_import_record(&row)?, row.try_get::<_, Option<&str>>(1)?) {
            (Some(record), _) => record.root,
            (None, repo) => repo.and_then(|repo| lock(&self.store.0.clones).get(repo).cloned()),
        })
    }

    fn post(&self, command: &Command) -> Result<PostId> {
        let insert = "INSERT INTO commands (run, command) SELECT number, $2 FROM runs WHERE number = $1 RETURNING id";
        let row = self.query(insert, &[&serde_json::to_string(command)?])?.pop().ok_or(CommandRejected::RunHasEnded)?;
        Ok(PostId(row.try_get::<_, i64>(0)?.to_string()))
    }

    fn reply(&self, id: &PostId) -> Result<Option<CommandReply>> {
        let take =
            "WITH taken AS (DELETE FROM commands WHERE run = $1 AND id = $2 AND reply IS NOT NULL RETURNING reply)
            SELECT (SELECT reply FROM taken) FROM commands WHERE run = $1 AND id = $2";
        // If a run's base is refused, it is removed along with any posted commands.
        let Some(row) = self.query(take, &[&id.0.parse::<i64>()?])?.pop() else {
            return Ok(Some(Err(CommandRejected::RunHasEnded)));
        };
        Ok(row.try_get::<_, Option<&str>>(0)?.map(serde_json::from_str).transpose()?)
    }

    fn withdraw(&self, id: &PostId) -> Result<()> {
        self.query("DELETE FROM commands WHERE run = $1 AND id = $2", &[&id.0.parse::<i64>()?]).map(drop)
    }

    fn import_record(&self) -> Result<Option<ImportRecord>> {
        self.parse_import_record(&self.row("SELECT import_record FROM runs WHERE number = $1")?)
    }
}

impl Run {
    fn parse_import_record(&self, row: &Row) -> Result<Option<ImportRecord>> {
        let Some(text) = row.try_get::<_, Option<&str>>(0)? else { return Ok(None) };
        ImportRecord::parse(text.as_bytes(), &self.id, &format!("the record of how {} was imported", self.id)).map(Some)
    }
}

impl Lock {
    /// Runs a statement behind the fence. It can read the table `held`, and its own parameters start at `$3`.
    pub fn query(&self, rest: &str, more: &Values) -> Result<Vec<Row>> {
        self.session.query(&format!("{HELD}{rest}"), &[&[&self.run.number as _, &self.epoch as _], more].concat())
    }

    /// Makes changes behind the fence, all at once. Each is written `NAME AS (…)`, and must join `held`.
    pub fn change(&self, changes: &str, more: &Values) -> Result<()> {
        match self.query(&format!(", {changes} SELECT FROM held"), more)?.first() {
            Some(_) => Ok(()),
            None => Err(StorageFault::LockLost.into()),
        }
    }

    /// The commands that have not been settled. This locks no row, so that asking often writes nothing.
    pub fn unsettled_commands(&self) -> Result<Vec<Row>> {
        let query = "SELECT commands.id, command FROM runs LEFT JOIN commands ON run = number AND reply IS NULL
            WHERE number = $1 AND epoch = $2 ORDER BY commands.id";
        let mut rows = self.session.query(query, &[&self.run.number, &self.epoch])?;
        if rows.is_empty() {
            return Err(StorageFault::LockLost.into());
        }
        rows.retain(|row| row.try_get::<_, i64>(0).is_ok());
        Ok(rows)
    }
}

impl RunLock for Lock {
    fn run(&self) -> RunRef {
        Arc::new(self.run.clone())
    }

    fn journal_writer(&self, format: u32) -> Result<Box<dyn RowWriter>> {
        Ok(Box::new(Writer::new(self.clone(), format)))
    }

    fn posted(&self) -> Result<Vec<(PostId, Command)>> {
        let parse =
            |row: &Row| Ok((PostId(row.try_get::<_, i64>(0)?.to_string()), serde_json::from_str(row.try_get(1)?)?));
        self.unsettled_commands()?.iter().map(parse).collect()
    }

    fn settle(&self, id: &PostId, reply: CommandReply) -> Result<()> {
        let settle = "settled AS (UPDATE commands SET reply = $4 FROM held WHERE run = number AND id = $3)";
        self.change(settle, &[&id.0.parse::<i64>()?, &serde_json::to_string(&reply)?])
    }

    fn set_import_record(&self, record: &ImportRecord) -> Result<()> {
        let update = "updated AS (UPDATE runs SET import_record = $3 FROM held WHERE runs.number = held.number)";
        self.change(update, &[&serde_json::to_string(record)?])
    }

    fn remove(self: Box<Self>) -> Result<()> {
        self.change("removed AS (DELETE FROM runs USING held WHERE runs.number = held.number)", &[])?;
        self.run.remove_copy()
    }
}
