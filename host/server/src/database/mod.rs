//! The server's SQLite database, in the home: the queue, the list of runs, tokens and webhooks.

mod tickets;
mod tokens;
mod webhooks;

use std::sync::Mutex;

use anyhow::Result;
use remit_core::types::{Hint, lock, problem};
use remit_store::blocking;
use remit_store::home::Home;
use rusqlite::{Connection, Row, Transaction, TransactionBehavior};
use serde::de::DeserializeOwned;
pub use tickets::{Added, Filter, IdempotencyKey};
pub use webhooks::PendingWebhook;

/// The folder in the home that holds all that is the server's.
pub const FOLDER: &str = "server";
/// Each takes the database from one format to the next. Its `user_version` counts those that it has had.
const MIGRATIONS: &[&str] = &[include_str!("format-1.sql")];

pub struct Database(Mutex<Connection>);

impl Database {
    pub fn open(home: &Home) -> Result<Self> {
        let path = home.create_folder(FOLDER)?.join("server.db");
        let open = || {
            let connection = Connection::open(&path)?;
            // A ticket that was acknowledged must survive a power cut.
            connection
                .execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON;")?;
            let format: u32 = connection.query_row("PRAGMA user_version", [], |row| row.get(0))?;
            anyhow::Ok((Self(Mutex::new(connection)), format as usize))
        };
        let (database, format) = open().or_problem(
            format!("can't open the server's database `{}`", path.display()),
            "check that you may write to it, or restore it from a backup",
        )?;
        if format > MIGRATIONS.len() {
            let message = format!(
                "`{}` is in format {format}, and this Remit reads up to format {}",
                path.display(),
                MIGRATIONS.len()
            );
            return Err(problem(message, "upgrade Remit"));
        }
        if format < MIGRATIONS.len() {
            database.write(migrate)?;
        }
        Ok(database)
    }

    fn read<T>(&self, read: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        blocking(|| read(&lock(&self.0)))
    }

    /// Commits all that `write` does, or none of it.
    fn write<T>(&self, write: impl FnOnce(&Transaction) -> Result<T>) -> Result<T> {
        blocking(|| {
            let mut connection = lock(&self.0);
            let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let result = write(&transaction)?;
            transaction.commit()?;
            Ok(result)
        })
    }
}

fn migrate(transaction: &Transaction) -> Result<()> {
    // Another process may have just done this.
    let format: u32 = transaction.query_row("PRAGMA user_version", [], |row| row.get(0))?;
    for migration in MIGRATIONS.iter().skip(format as usize) {
        transaction.execute_batch(migration)?;
    }
    Ok(transaction.execute_batch(&format!("PRAGMA user_version = {}", MIGRATIONS.len()))?)
}

/// Runs a query, and parses the JSON in the first column of each row.
fn select<T: DeserializeOwned>(connection: &Connection, query: &str, values: impl rusqlite::Params) -> Result<Vec<T>> {
    let mut statement = connection.prepare_cached(query)?;
    statement.query_and_then(values, |row| json_in(row, 0))?.collect()
}

fn json_in<T: DeserializeOwned>(row: &Row, column: usize) -> Result<T> {
    Ok(serde_json::from_str(row.get_ref(column)?.as_str()?)?)
}

/// The time, in milliseconds since 1970.
pub fn now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}
