//! Lends connections to code that blocks, as all the storage traits do.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Result, anyhow};
use remit_core::types::{Hint, lock};
use remit_store::blocking;
use tokio::runtime::{Handle, Runtime};
use tokio::sync::Semaphore;
use tokio::task::AbortHandle;
use tokio_postgres::Row;
use tokio_postgres::error::SqlState;

use super::address::Address;
use super::connection::{Connection, Values, unusable};

/// How many single queries, and how many transactions, a process has under way. They are counted apart, because a
/// transaction may wait for a query.
const QUERIES: usize = 8;
const TRANSACTIONS: usize = 4;
const MAX_IDLE: usize = 8;
/// How often a connection that holds a lock shows that its process is alive.
const PING_INTERVAL: Duration = Duration::from_secs(2);

pub struct Pool {
    pub address: Address,
    /// The sockets have a thread of their own, so that a query goes on however busy the runs keep the others.
    runtime: Option<Runtime>,
    handle: Handle,
    idle: Mutex<Vec<Arc<Connection>>>,
    queries: Semaphore,
    transactions: Semaphore,
}

/// A connection that one caller has to itself.
pub struct Lent {
    pool: Arc<Pool>,
    connection: Arc<Connection>,
    /// `Some` if it may hold advisory locks.
    pinging: Option<AbortHandle>,
}

impl Pool {
    /// Fails, with the cause and what to do, unless the database can be signed in to.
    pub fn connect(address: Address) -> Result<Arc<Self>> {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .thread_name("postgres")
            .enable_all()
            .build()?;
        let pool = Arc::new(Self {
            address,
            handle: runtime.handle().clone(),
            runtime: Some(runtime),
            idle: Mutex::default(),
            queries: Semaphore::new(QUERIES),
            transactions: Semaphore::new(TRANSACTIONS),
        });
        let first = pool.wait(Connection::open(&pool.address, |_| {})).or_else(|error| {
            let (cause, hint) = explain(&error);
            Err(anyhow!(cause)).or_problem(format!("can't connect to the database at {}", pool.address.name), hint)
        })?;
        lock(&pool.idle).push(Arc::new(first));
        Ok(pool)
    }

    pub fn wait<T>(&self, work: impl Future<Output = T>) -> T {
        blocking(|| self.handle.block_on(work))
    }

    pub fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) -> AbortHandle {
        self.handle.spawn(work).abort_handle()
    }

    async fn lend(self: &Arc<Self>) -> Result<Lent> {
        let idle = std::iter::from_fn(|| lock(&self.idle).pop()).find(|connection| connection.is_usable());
        let connection = match idle {
            Some(connection) => connection,
            None => {
                let opened = Connection::open(&self.address, |_| {}).await;
                Arc::new(opened.map_err(|error| unusable(&self.address.name, explain(&error).0))?)
            }
        };
        Ok(Lent { pool: self.clone(), connection, pinging: None })
    }

    pub async fn query_async(self: &Arc<Self>, query: &str, values: &Values<'_>) -> Result<Vec<Row>> {
        let _permit = self.queries.acquire().await?;
        self.lend().await?.connection.query(query, values).await
    }

    pub fn query(self: &Arc<Self>, query: &str, values: &Values) -> Result<Vec<Row>> {
        self.wait(self.query_async(query, values))
    }

    /// Commits all that `work` does, or none of it. No other transaction with this key runs meanwhile.
    pub fn transact<T>(self: &Arc<Self>, key: &str, work: impl FnOnce(&Lent) -> Result<T>) -> Result<T> {
        let _permit = self.wait(self.transactions.acquire())?;
        let lent = self.wait(self.lend())?;
        let run = || {
            lent.batch("BEGIN")?;
            lent.query("SELECT pg_advisory_xact_lock(hashtextextended($1, 0))", &[&key])?;
            let result = work(&lent)?;
            lent.batch("COMMIT")?;
            Ok(result)
        };
        let unfinished = CloseOnDrop(Some(&lent.connection));
        run().inspect(|_| unfinished.disarm())
    }

    /// A connection for holding advisory locks, which are released when it is dropped. The database also releases them if
    /// this process freezes, or its machine vanishes, for longer than `patience`.
    pub fn lend_for_locks(self: &Arc<Self>, patience: Duration) -> Result<Lent> {
        let mut lent = self.wait(self.lend())?;
        lent.batch(&format!("SET idle_session_timeout = {}", patience.as_millis()))?;
        let connection = lent.connection.clone();
        lent.pinging = Some(self.spawn(async move {
            while connection.is_usable() {
                tokio::time::sleep(PING_INTERVAL).await;
                connection.batch("").await.ok();
            }
        }));
        Ok(lent)
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

/// Keeps a connection whose transaction has not ended from being lent again.
struct CloseOnDrop<'a>(Option<&'a Connection>);

impl CloseOnDrop<'_> {
    fn disarm(mut self) {
        self.0 = None;
    }
}

impl Drop for CloseOnDrop<'_> {
    fn drop(&mut self) {
        if let Some(connection) = self.0 {
            connection.close();
        }
    }
}

impl Lent {
    pub fn batch(&self, statements: &str) -> Result<()> {
        self.pool.wait(self.connection.batch(statements))
    }

    pub fn query(&self, query: &str, values: &Values) -> Result<Vec<Row>> {
        self.pool.wait(self.connection.query(query, values))
    }
}

impl Drop for Lent {
    fn drop(&mut self) {
        if let Some(pinging) = self.pinging.take() {
            pinging.abort();
            if self.batch("SELECT pg_advisory_unlock_all(); RESET idle_session_timeout").is_err() {
                self.connection.close();
            }
        }
        let mut idle = lock(&self.pool.idle);
        if self.connection.is_usable() && idle.len() < MAX_IDLE {
            idle.push(self.connection.clone());
        }
    }
}

/// Why a connection couldn't be made, and what to do about that.
fn explain(error: &anyhow::Error) -> (String, &'static str) {
    let Some(refusal) = error.downcast_ref().and_then(tokio_postgres::Error::as_db_error) else {
        let hint = "check its address, that it is running, its password, and that `sslmode` and `sslrootcert` suit it";
        return (format!("{error:#}"), hint);
    };
    let hint = match *refusal.code() {
        SqlState::INVALID_PASSWORD => "check the user's name, and give the password in PGPASSWORD or ~/.pgpass",
        SqlState::INVALID_AUTHORIZATION_SPECIFICATION => {
            "check the user's name, `sslmode`, and the server's pg_hba.conf"
        }
        SqlState::INVALID_CATALOG_NAME => "check its name, or make it with `createdb`",
        _ => "see the database's own log",
    };
    (refusal.message().to_owned(), hint)
}
