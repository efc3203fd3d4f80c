//! The PostgreSQL store: runs with their journals, git packs and components, and the server's tables.

mod address;
mod announcements;
mod connection;
mod journal;
mod outbox;
mod packs;
mod pool;
mod run;
mod schema;
mod server;
mod storage;
mod tls;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use anyhow::Result;
pub use outbox::Signal;
use remit_core::env::HostEnv;
use remit_core::types::RunId;
use remit_store::home::Home;
pub use schema::Schema;

use self::address::Address;
use self::announcements::Announcements;
use self::pool::Pool;

/// A clone is the same store.
#[derive(Clone)]
pub struct Postgres(Arc<Shared>);

struct Shared {
    pool: Arc<Pool>,
    /// Holds this machine's copies of git objects.
    home: Home,
    announcements: Arc<Announcements>,
    /// The turn with which this process has claimed each run that it works on.
    turns: Mutex<BTreeMap<RunId, i64>>,
    /// This process's clone of each served repository, by its name.
    clones: Mutex<BTreeMap<String, PathBuf>>,
}

impl Postgres {
    /// Connects to the database that `address` names, in either of the forms that `psql` takes. `env` has the `PG` variables.
    pub fn open(address: &str, env: &HostEnv, home: &Home, schema: Schema) -> Result<Self> {
        let pool = Pool::connect(Address::parse(address, env)?)?;
        schema::prepare(&pool, schema)?;
        Ok(Self(Arc::new(Shared {
            announcements: Announcements::new(pool.clone()),
            pool,
            home: home.clone(),
            turns: Mutex::default(),
            clones: Mutex::default(),
        })))
    }

    fn pool(&self) -> &Arc<Pool> {
        &self.0.pool
    }
}
