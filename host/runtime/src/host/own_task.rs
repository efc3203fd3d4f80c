//! Runs the work of a public method in a Tokio task of its own.
//!
//! The host waits for the disk with `block_in_place`, which panics inside a `LocalSet`. A spawned task is never in one,
//! so callers needn't care where they call from.

use anyhow::{Context, Result};
use tokio::task::JoinSet;
use tracing::Instrument;

/// Runs `work` in a new task and waits for it. Dropping the future stops the work.
pub async fn in_own_task<T: Send + 'static>(work: impl Future<Output = Result<T>> + Send + 'static) -> Result<T> {
    let mut task = JoinSet::new();
    task.spawn(Box::pin(work).in_current_span());
    task.join_next().await.context("the task was never started")?.context("Remit has a bug")?
}
