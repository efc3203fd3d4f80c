//! Creates Remit's tables, and migrates them. They are all in the schema `remit`.

use std::sync::Arc;

use anyhow::Result;
use remit_core::types::{Hint, problem};

use super::pool::{Lent, Pool};

/// Each takes the database from one format to the next. `format.version` counts those that it has had.
const MIGRATIONS: &[&str] = &[include_str!("format-1.sql")];
const SELECT_FORMAT: &str = "SELECT coalesce(max(version), 0) FROM format";
/// The first with `idle_session_timeout`.
const OLDEST_POSTGRESQL: i32 = 14;

/// What a process may do to the tables. A migration stops the older release's workers, so only a server makes one.
#[derive(Clone, Copy, PartialEq)]
pub enum Schema {
    MustExist,
    MayCreate,
    MayMigrate,
}

pub fn prepare(pool: &Arc<Pool>, allowed: Schema) -> Result<()> {
    let name = &pool.address.name;
    pool.transact("schema", |session| {
        let version: i32 =
            session.query("SELECT current_setting('server_version_num')::int / 10000", &[])?[0].try_get(0)?;
        if version < OLDEST_POSTGRESQL {
            let hint = format!("use PostgreSQL {OLDEST_POSTGRESQL} or later");
            return Err(problem(format!("{name} is PostgreSQL {version}"), hint));
        }
        let format = format_of(session)?;
        refuse_if_newer(name, format)?;
        match (format, allowed) {
            _ if format == MIGRATIONS.len() => Ok(()),
            (0, Schema::MustExist) => Err(problem(
                format!("{name} has none of Remit's tables"),
                "check the address; `remit serve`, `token new` or `import` makes them in a new database",
            )),
            (1.., Schema::MustExist | Schema::MayCreate) => Err(problem(
                format!("{name} is in format {format}, and this Remit uses format {}", MIGRATIONS.len()),
                "start this release's `remit serve` first, which migrates it",
            )),
            _ => migrate(session, format).or_problem(
                format!("can't set up Remit's tables in {name}, so nothing was changed"),
                "let this user own the database, or a schema `remit` in it",
            ),
        }
    })
}

/// Fails if a later release has migrated the database since this process started.
pub fn check_is_current(pool: &Arc<Pool>) -> Result<()> {
    let rows = pool.query(SELECT_FORMAT, &[])?;
    refuse_if_newer(&pool.address.name, rows[0].try_get::<_, i32>(0)? as usize)
}

fn refuse_if_newer(name: &str, format: usize) -> Result<()> {
    if format <= MIGRATIONS.len() {
        return Ok(());
    }
    let message =
        format!("the schema of {name} is in format {format}, and this Remit reads up to format {}", MIGRATIONS.len());
    Err(problem(message, "upgrade Remit"))
}

fn format_of(session: &Lent) -> Result<usize> {
    if session.query("SELECT WHERE to_regclass('remit.format') IS NOT NULL", &[])?.is_empty() {
        return Ok(0);
    }
    Ok(session.query(SELECT_FORMAT, &[])?[0].try_get::<_, i32>(0)? as usize)
}

fn migrate(session: &Lent, from: usize) -> Result<()> {
    if from == 0 {
        // Even with `IF NOT EXISTS`, this needs a right that the owner of an existing schema may lack.
        if session.query("SELECT WHERE to_regnamespace('remit') IS NOT NULL", &[])?.is_empty() {
            session.batch("CREATE SCHEMA remit")?;
        }
        session.batch("CREATE TABLE format (version integer NOT NULL); INSERT INTO format VALUES (0)")?;
    }
    for migration in &MIGRATIONS[from..] {
        session.batch(migration)?;
    }
    session.batch(&format!("UPDATE format SET version = {}", MIGRATIONS.len()))
}
