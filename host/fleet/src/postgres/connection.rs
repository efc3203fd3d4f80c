//! One connection to the database. Every error is a [`StorageFault`], so that none is taken for a fault of a ticket.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Result, anyhow};
use remit_core::types::lock;
use remit_store::storage::StorageFault;
use tokio::task::AbortHandle;
use tokio_postgres::types::ToSql;
use tokio_postgres::{AsyncMessage, Client, Row, Statement};

use super::address::Address;

pub type Values<'a> = [&'a (dyn ToSql + Sync)];

/// How long the database has to answer.
const TIMEOUT: Duration = Duration::from_secs(30);

/// A process that freezes in a transaction must not block the others for long. And a record that the database has
/// acknowledged must survive its crash. A statement that has waited for a lock must see what its holder did.
const SET_UP: &str = "SET search_path = remit; SET idle_in_transaction_session_timeout = '10s';
    SET default_transaction_isolation = 'read committed';
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";

pub struct Connection {
    client: Client,
    statements: Mutex<HashMap<String, Statement>>,
    is_broken: AtomicBool,
    /// The task that reads and writes the socket.
    task: AbortHandle,
    name: String,
}

impl Connection {
    /// `on_notification` gets the payload of each notification that the connection listens for.
    pub async fn open(address: &Address, on_notification: impl Fn(&str) + Send + 'static) -> Result<Self> {
        let connecting = tokio::time::timeout(TIMEOUT, address.config.connect(address.tls.clone()));
        let (client, mut socket) = connecting.await.map_err(|_| anyhow!("it doesn't answer"))??;
        let task = tokio::spawn(async move {
            while let Some(Ok(message)) = std::future::poll_fn(|context| socket.poll_message(context)).await {
                if let AsyncMessage::Notification(notification) = message {
                    on_notification(notification.payload());
                }
            }
        });
        let connection = Self {
            client,
            statements: Mutex::default(),
            is_broken: AtomicBool::new(false),
            task: task.abort_handle(),
            name: address.name.clone(),
        };
        connection.batch(SET_UP).await?;
        Ok(connection)
    }

    pub fn is_usable(&self) -> bool {
        !self.is_broken.load(Ordering::Relaxed) && !self.client.is_closed()
    }

    /// Closes it, which ends its transaction and releases its locks.
    pub fn close(&self) {
        self.is_broken.store(true, Ordering::Relaxed);
        self.task.abort();
    }

    /// Runs statements that have no parameters.
    pub async fn batch(&self, statements: &str) -> Result<()> {
        self.in_time(self.client.batch_execute(statements)).await
    }

    pub async fn query(&self, query: &str, values: &Values<'_>) -> Result<Vec<Row>> {
        let prepared = lock(&self.statements).get(query).cloned();
        let statement = match prepared {
            Some(statement) => statement,
            None => {
                let statement = self.in_time(self.client.prepare(query)).await?;
                lock(&self.statements).insert(query.to_owned(), statement.clone());
                statement
            }
        };
        self.in_time(self.client.query(&statement, values)).await
    }

    async fn in_time<T>(&self, request: impl Future<Output = Result<T, tokio_postgres::Error>>) -> Result<T> {
        let cause = match tokio::time::timeout(TIMEOUT, request).await {
            Ok(Ok(answer)) => return Ok(answer),
            Ok(Err(error)) => match error.as_db_error() {
                // Only the message is kept, because an error's detail can quote a row.
                Some(refusal) => refusal.message().to_owned(),
                None => format!("{:#}", anyhow::Error::from(error)),
            },
            Err(_) => format!("it gave no answer in {} seconds", TIMEOUT.as_secs()),
        };
        self.close();
        Err(unusable(&self.name, cause))
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.close();
    }
}

pub fn unusable(name: &str, cause: String) -> anyhow::Error {
    StorageFault::Unusable(format!("can't use the database at {name}: {cause}")).into()
}
