//! Tells servers at once that a run has changed, by `NOTIFY`. Nothing depends on one arriving.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, Once};
use std::time::Duration;

use anyhow::Result;
use remit_core::types::{RunId, lock};
use tokio::sync::{Notify, broadcast};

use super::connection::Connection;
use super::pool::Pool;

/// The pause after each `NOTIFY`. PostgreSQL commits those one at a time, so they are kept few, and apart from appends.
const GATHER_TIME: Duration = Duration::from_millis(50);
/// How often the listening connection is tested, and how soon a lost one is made again.
const CHECK_INTERVAL: Duration = Duration::from_secs(2);

pub struct Announcements {
    pool: Arc<Pool>,
    unsent: Mutex<BTreeSet<String>>,
    has_unsent: Notify,
    heard: broadcast::Sender<RunId>,
    sending: Once,
    listening: Once,
}

impl Announcements {
    pub fn new(pool: Arc<Pool>) -> Arc<Self> {
        Arc::new(Self {
            pool,
            unsent: Mutex::default(),
            has_unsent: Notify::new(),
            heard: broadcast::Sender::new(1024),
            sending: Once::new(),
            listening: Once::new(),
        })
    }

    pub fn announce(self: &Arc<Self>, run: &RunId) {
        self.sending.call_once(|| drop(self.pool.spawn(self.clone().keep_sending())));
        lock(&self.unsent).insert(run.to_string());
        self.has_unsent.notify_one();
    }

    pub fn subscribe(self: &Arc<Self>) -> broadcast::Receiver<RunId> {
        self.listening.call_once(|| drop(self.pool.spawn(self.clone().keep_listening())));
        self.heard.subscribe()
    }

    async fn keep_sending(self: Arc<Self>) {
        loop {
            self.has_unsent.notified().await;
            let runs = Vec::from_iter(std::mem::take(&mut *lock(&self.unsent)));
            let notify = "SELECT pg_notify('remit', run) FROM unnest($1::text[]) run";
            if let Err(error) = self.pool.query_async(notify, &[&runs]).await {
                tracing::debug!("can't announce a change: {error:#}");
            }
            tokio::time::sleep(GATHER_TIME).await;
        }
    }

    async fn keep_listening(self: Arc<Self>) {
        loop {
            if let Err(error) = self.listen().await {
                tracing::debug!("can't listen for changes: {error:#}");
            }
            tokio::time::sleep(CHECK_INTERVAL).await;
        }
    }

    /// Returns once the connection is lost.
    async fn listen(&self) -> Result<()> {
        let heard = self.heard.clone();
        let pass_on = move |run: &str| drop(run.parse().map(|run| heard.send(run)));
        let connection = Connection::open(&self.pool.address, pass_on).await?;
        connection.batch("LISTEN remit").await?;
        loop {
            tokio::time::sleep(CHECK_INTERVAL).await;
            connection.batch("").await?;
        }
    }
}
