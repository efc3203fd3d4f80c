//! Starts agents, feeds events to the ledger, and carries out what it decides.

mod base;
mod begin;
mod component_set;
mod drive;
mod driver;
mod options;
mod published;
mod rejudge;
mod replay;
mod run;
mod shared_driver;
mod trial;

pub use begin::PreparedRun;
pub use component_set::{Component, ComponentSet, try_component};
pub use drive::RunEnd;
pub(crate) use drive::{Controls, explain_pause};
pub(crate) use driver::LedgerDriver;
pub use options::{Observer, ResumeOptions, RunOptions, StartupStep};
pub use published::BranchState;
pub use rejudge::{Rejudged, rejudge};
pub use replay::replay;
pub(crate) use run::Run;
pub(crate) use shared_driver::SharedDriver;
pub use trial::{TriedChecks, try_checks, try_sandbox};
