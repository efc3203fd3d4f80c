//! An export: one file that holds a run's journal, its components and the git objects that it needs.

mod frames;
mod read;
mod write;

pub use read::CheckedExport;
use remit_core::journal::Anchor;
use remit_core::types::{ObjectId, RunId};
use serde::{Deserialize, Serialize};
pub use write::{Contents, write};

/// The first frame, which describes the rest.
#[derive(Debug, Serialize, Deserialize)]
struct Manifest {
    run: RunId,
    journal_format: u32,
    /// The journal's last record.
    anchor: Anchor,
    /// See [`ImportRecord::base`](crate::storage::ImportRecord::base).
    base: Option<ObjectId>,
}
