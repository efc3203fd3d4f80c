//! Where runs are kept: their journals, git objects and components.

pub mod files;
pub mod journal;
pub mod workspace;
