//! The little that the server needs from a database, so that one set of queries serves SQLite and PostgreSQL.

use anyhow::{Result, bail};
use serde::de::DeserializeOwned;

/// What is done with a session.
pub type Work<'a> = Box<dyn FnOnce(&mut dyn Session) -> Result<()> + 'a>;

/// Its methods block.
pub trait Engine: Send + Sync {
    /// Commits each statement by itself.
    fn run(&self, work: Work) -> Result<()>;

    /// Commits all that `work` does, or none of it. No other transaction with the same `key` runs meanwhile.
    fn transact(&self, key: &str, work: Work) -> Result<()>;
}

pub trait Session {
    /// Runs one statement, whose parameters are written `$1`, `$2` and so on.
    fn query(&mut self, statement: &str, values: &[Value]) -> Result<Vec<Row>>;
}

/// A null parameter has a type too, because PostgreSQL wants one.
#[derive(Clone, Debug)]
pub enum Value {
    Boolean(bool),
    Integer(Option<i64>),
    Real(f64),
    Text(Option<String>),
}

impl From<i64> for Value {
    fn from(number: i64) -> Self {
        Self::Integer(Some(number))
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::Text(Some(text))
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

pub struct Row(pub Vec<Value>);

impl Row {
    pub fn integer(&self, column: usize) -> Result<i64> {
        match self.0.get(column) {
            Some(Value::Integer(Some(number))) => Ok(*number),
            _ => bail!("the database has no whole number in column {column}"),
        }
    }

    pub fn real(&self, column: usize) -> Result<f64> {
        match self.0.get(column) {
            Some(Value::Real(number)) => Ok(*number),
            _ => bail!("the database has no number in column {column}"),
        }
    }

    pub fn text(&self, column: usize) -> Result<&str> {
        match self.0.get(column) {
            Some(Value::Text(Some(text))) => Ok(text),
            _ => bail!("the database has no text in column {column}"),
        }
    }

    pub fn json<T: DeserializeOwned>(&self, column: usize) -> Result<T> {
        Ok(serde_json::from_str(self.text(column)?)?)
    }
}

impl dyn Session + '_ {
    pub(super) fn execute(&mut self, statement: &str, values: &[Value]) -> Result<()> {
        self.query(statement, values).map(drop)
    }

    /// Parses the JSON in the first column of each row.
    pub(super) fn select<T: DeserializeOwned>(&mut self, query: &str, values: &[Value]) -> Result<Vec<T>> {
        self.query(query, values)?.iter().map(|row| row.json(0)).collect()
    }

    /// Runs a `SELECT count(*)`.
    pub(super) fn count(&mut self, query: &str, values: &[Value]) -> Result<u64> {
        self.query(query, values)?.first().map_or(Ok(0), |row| Ok(row.integer(0)? as u64))
    }
}
