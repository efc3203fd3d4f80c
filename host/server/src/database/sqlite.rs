//! The database of a server that is one process: a SQLite file in the home.

use std::sync::Mutex;

use anyhow::{Result, bail};
use remit_core::types::{Hint, lock, problem};
use remit_store::home::Home;
use rusqlite::types::{Value as SqliteValue, ValueRef};
use rusqlite::{Connection, TransactionBehavior, params_from_iter};

use super::FOLDER;
use super::sql::{Engine, Row, Session, Value, Work};

/// Each takes the database from one format to the next. Its `user_version` counts those that it has had.
const MIGRATIONS: &[&str] = &[include_str!("format-1.sql"), include_str!("format-2.sql")];

pub struct Sqlite(Mutex<Connection>);

impl Sqlite {
    pub fn open(home: &Home) -> Result<Self> {
        let path = home.create_folder(FOLDER)?.join("server.db");
        let open = || {
            let connection = Connection::open(&path)?;
            // A ticket that was acknowledged must survive a power cut.
            connection
                .execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON;")?;
            connection.set_prepared_statement_cache_capacity(64);
            anyhow::Ok((format_of(&connection)?, connection))
        };
        let (format, mut connection) = open().or_problem(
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
            migrate(&mut connection)?;
        }
        Ok(Self(Mutex::new(connection)))
    }
}

fn format_of(connection: &Connection) -> Result<usize> {
    Ok(connection.query_row("PRAGMA user_version", [], |row| row.get::<_, u32>(0))? as usize)
}

fn migrate(connection: &mut Connection) -> Result<()> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    // Another process may have just done this.
    for migration in MIGRATIONS.iter().skip(format_of(&transaction)?) {
        transaction.execute_batch(migration)?;
    }
    transaction.execute_batch(&format!("PRAGMA user_version = {}", MIGRATIONS.len()))?;
    Ok(transaction.commit()?)
}

impl Engine for Sqlite {
    fn run(&self, work: Work) -> Result<()> {
        work(&mut &*lock(&self.0))
    }

    /// SQLite has one writer at a time, whatever the key.
    fn transact(&self, _key: &str, work: Work) -> Result<()> {
        let mut connection = lock(&self.0);
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        work(&mut &*transaction)?;
        Ok(transaction.commit()?)
    }
}

impl Session for &Connection {
    fn query(&mut self, statement: &str, values: &[Value]) -> Result<Vec<Row>> {
        let mut statement = self.prepare_cached(&statement.replace('$', "?"))?;
        let columns = statement.column_count();
        let read = |row: &rusqlite::Row| {
            Ok(Row((0..columns).map(|column| from_sqlite(row.get_ref(column)?)).collect::<Result<_>>()?))
        };
        statement.query_and_then(params_from_iter(values.iter().map(to_sqlite)), read)?.collect()
    }
}

fn to_sqlite(value: &Value) -> SqliteValue {
    match value.clone() {
        Value::Boolean(is_true) => is_true.into(),
        Value::Integer(number) => number.into(),
        Value::Real(number) => number.into(),
        Value::Text(text) => text.into(),
    }
}

fn from_sqlite(value: ValueRef) -> Result<Value> {
    Ok(match value {
        ValueRef::Null => Value::Text(None),
        ValueRef::Integer(number) => number.into(),
        ValueRef::Real(number) => Value::Real(number),
        ValueRef::Text(_) => value.as_str()?.into(),
        ValueRef::Blob(_) => bail!("the database has bytes where text belongs"),
    })
}
