//! The server's database: the queue, the list of runs, tokens and webhooks.

pub mod sql;
mod sqlite;
mod tickets;
mod tokens;
mod webhooks;

use std::sync::Arc;

use anyhow::{Context, Result};
use remit_store::blocking;
use remit_store::home::Home;
use serde::de::DeserializeOwned;
use sql::{Engine, Row, Session, Value, Work};
pub use tickets::{Added, Filter, IdempotencyKey};
pub use webhooks::PendingWebhook;

use crate::fleet::Fleet;

/// The folder in the home that holds all that is the server's.
pub const FOLDER: &str = "server";

pub struct Database(Arc<dyn Engine>);

impl Database {
    /// The fleet's database if there is a fleet, or else the one in the home.
    pub fn open(home: &Home, fleet: Option<Arc<dyn Fleet>>) -> Result<Self> {
        Ok(Self(match fleet {
            Some(fleet) => fleet,
            None => Arc::new(blocking(|| sqlite::Sqlite::open(home))?),
        }))
    }

    /// Fails unless the database can be read.
    pub(crate) fn check(&self) -> Result<()> {
        self.query("SELECT run FROM tickets LIMIT 1", &[]).map(drop)
    }

    fn read<T>(&self, read: impl FnOnce(&mut dyn Session) -> Result<T>) -> Result<T> {
        with_result(read, |work| self.0.run(work))
    }

    /// See [`Engine::transact`].
    fn write<T>(&self, key: &str, write: impl FnOnce(&mut dyn Session) -> Result<T>) -> Result<T> {
        with_result(write, |work| self.0.transact(key, work))
    }

    /// Runs one statement. One that changes something needs no transaction around it.
    fn query(&self, statement: &str, values: &[Value]) -> Result<Vec<Row>> {
        self.read(|session| session.query(statement, values))
    }

    fn select<T: DeserializeOwned>(&self, query: &str, values: &[Value]) -> Result<Vec<T>> {
        self.read(|session| session.select(query, values))
    }
}

/// Gets the result of `work` through an engine, whose methods can't be generic.
fn with_result<T>(work: impl FnOnce(&mut dyn Session) -> Result<T>, run: impl FnOnce(Work) -> Result<()>) -> Result<T> {
    let mut result = None;
    blocking(|| {
        run(Box::new(|session| {
            result = Some(work(session)?);
            Ok(())
        }))
    })?;
    result.context("Remit has a bug: the database did no work")
}

/// The time, in milliseconds since 1970.
pub fn now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}
