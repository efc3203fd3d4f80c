//! The database as servers and workers use it: their own tables, and what they need in order to work together.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail};
use async_trait::async_trait;
use remit_core::types::{RunId, lock};
use remit_server::fleet::{Engine, Fleet, Row, Session, Value, Work};
use remit_store::storage::StorageFault;
use tokio::sync::broadcast;
use tokio_postgres::types::{ToSql, Type};

use super::connection::Values;
use super::{Postgres, schema};

/// How long the holder of a name may be frozen before it loses it.
const LOCK_PATIENCE: Duration = Duration::from_secs(10);
const LOCK_RETRY_DELAY: Duration = Duration::from_millis(20);

/// A session that runs each statement with this function.
struct Querying<F>(F);

impl<F: Fn(&str, &Values) -> Result<Vec<tokio_postgres::Row>>> Session for Querying<F> {
    fn query(&mut self, statement: &str, values: &[Value]) -> Result<Vec<Row>> {
        let values: Vec<_> = values.iter().map(to_postgres).collect();
        let values: Vec<_> = values.iter().map(|value| &**value).collect();
        self.0(statement, &values)?.iter().map(from_postgres).collect()
    }
}

fn to_postgres(value: &Value) -> Box<dyn ToSql + Sync> {
    match value {
        Value::Boolean(is_true) => Box::new(*is_true),
        Value::Integer(number) => Box::new(*number),
        Value::Real(number) => Box::new(*number),
        // PostgreSQL's text can't hold a NUL. JSON escapes it, so this changes only what is there to be searched.
        Value::Text(text) => Box::new(text.as_ref().map(|text| text.replace('\0', "\u{fffd}"))),
    }
}

fn from_postgres(row: &tokio_postgres::Row) -> Result<Row> {
    let read = |(index, column): (usize, &tokio_postgres::Column)| {
        Ok(match *column.type_() {
            Type::INT8 => Value::Integer(row.try_get(index)?),
            Type::FLOAT8 => Value::Real(row.try_get(index)?),
            Type::TEXT => Value::Text(row.try_get(index)?),
            _ => bail!("the column `{}` has a type that Remit doesn't read", column.name()),
        })
    };
    Ok(Row(row.columns().iter().enumerate().map(read).collect::<Result<_>>()?))
}

impl Engine for Postgres {
    fn run(&self, work: Work) -> Result<()> {
        work(&mut Querying(|statement: &str, values: &Values| self.pool().query(statement, values)))
    }

    fn transact(&self, key: &str, work: Work) -> Result<()> {
        self.pool().transact(key, |session| {
            work(&mut Querying(|statement: &str, values: &Values| session.query(statement, values)))
        })
    }
}

#[async_trait]
impl Fleet for Postgres {
    fn announce(&self, run: &RunId) {
        self.0.announcements.announce(run);
    }

    fn announcements(&self) -> broadcast::Receiver<RunId> {
        self.0.announcements.subscribe()
    }

    async fn lock(&self, name: &str) -> Result<Box<dyn Send + Sync>> {
        let session = self.pool().lend_for_locks(LOCK_PATIENCE)?;
        while session.query("SELECT WHERE pg_try_advisory_lock(hashtextextended($1, 1))", &[&name])?.is_empty() {
            tokio::time::sleep(LOCK_RETRY_DELAY).await;
        }
        Ok(Box::new(session))
    }

    fn check_format(&self) -> Result<()> {
        schema::check_is_current(self.pool())
    }

    fn claim(&self, run: &RunId, turn: i64, is_takeover: bool) -> Result<()> {
        let claim = "INSERT INTO runs (id, turn) VALUES ($1, $2)
            ON CONFLICT (id) DO UPDATE SET turn = $2, epoch = runs.epoch + $3 WHERE runs.turn < $2 RETURNING number";
        if self.pool().query(claim, &[&run.as_str(), &turn, &i32::from(is_takeover)])?.is_empty() {
            return Err(StorageFault::LockLost.into());
        }
        lock(&self.0.turns).insert(run.clone(), turn);
        Ok(())
    }

    fn release(&self, run: &RunId) {
        lock(&self.0.turns).remove(run);
    }

    fn use_clone(&self, repo: &str, root: &Path) {
        lock(&self.0.clones).insert(repo.to_owned(), root.to_owned());
    }

    fn store_repo(&self, name: &str, settings: &str) -> Result<()> {
        // Looking first saves a commit, as the settings are nearly always the same.
        if self.repo(name)?.as_deref() == Some(settings) {
            return Ok(());
        }
        let store = "INSERT INTO repos VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET settings = $2";
        self.pool().query(store, &[&name, &settings]).map(drop)
    }

    fn repo(&self, name: &str) -> Result<Option<String>> {
        let rows = self.pool().query("SELECT settings FROM repos WHERE name = $1", &[&name])?;
        Ok(rows.first().map(|row| row.try_get(0)).transpose()?)
    }

    fn waiting_runs_that_changed(&self) -> Result<Vec<RunId>> {
        let query =
            "SELECT run FROM tickets LEFT JOIN runs ON id = run WHERE status = 'waiting' AND seen <> coalesce(head, 0)";
        let parse = |row: &tokio_postgres::Row| row.try_get::<_, &str>(0)?.parse().map_err(anyhow::Error::msg);
        self.pool().query(query, &[])?.iter().map(parse).collect()
    }
}
