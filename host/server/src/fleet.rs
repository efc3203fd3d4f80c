//! What servers and workers on many machines need from the database that they share. `remit-fleet` implements it.

use std::path::Path;

use anyhow::Result;
use async_trait::async_trait;
use remit_core::types::RunId;
use tokio::sync::broadcast;

pub use crate::database::sql::{Engine, Row, Session, Value, Work};

#[async_trait]
pub trait Fleet: Engine {
    /// Tells the servers that something has happened in a run. They may not hear it.
    fn announce(&self, run: &RunId);

    /// What any process announces from now on.
    fn announcements(&self) -> broadcast::Receiver<RunId>;

    /// Waits until no other process holds this name, and holds it until the result is dropped. A holder that has frozen
    /// loses it, so what is done under it must be safe to repeat.
    async fn lock(&self, name: &str) -> Result<Box<dyn Send + Sync>>;

    /// Fails if a later release has migrated the database since this process started.
    fn check_format(&self) -> Result<()>;

    /// Lets only this turn lock the run, among the workers, unless a later one has claimed it. With `is_takeover`, whoever
    /// holds the lock loses it.
    fn claim(&self, run: &RunId, turn: i64, is_takeover: bool) -> Result<()>;

    /// Ends this process's claim.
    fn release(&self, run: &RunId);

    /// Says where this process has its clone of a repository.
    fn use_clone(&self, repo: &str, root: &Path);

    /// Stores how a repository is served, for the workers.
    fn store_repo(&self, name: &str, settings: &str) -> Result<()>;

    fn repo(&self, name: &str) -> Result<Option<String>>;

    /// The waiting runs whose journals have grown or been removed since a worker last saw them.
    fn waiting_runs_that_changed(&self) -> Result<Vec<RunId>>;
}
