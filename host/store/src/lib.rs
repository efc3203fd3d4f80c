//! Stores runs: their journals, git objects and components.

pub mod export;
pub mod files;
pub mod home;
pub mod journal;
pub mod storage;
pub mod workspace;

/// Runs work that waits for the disk or keeps a core busy. On one of Tokio's worker threads, the thread's other tasks
/// first move to another thread. Unlike with `spawn_blocking`, the work can borrow, and can be done in a `Drop`.
pub fn blocking<T>(work: impl FnOnce() -> T) -> T {
    use tokio::runtime::{Handle, RuntimeFlavor};
    match Handle::try_current().map(|runtime| runtime.runtime_flavor()) {
        Ok(RuntimeFlavor::MultiThread) => tokio::task::block_in_place(work),
        _ => work(),
    }
}
