//! Turns what a caller asks for into what the scheduler needs: a team, its components, a goal and a base.

mod agents;
mod checks;
mod commands;
mod components;
mod follow_up;
pub mod item_tables;
mod items;
pub mod keys;
mod models;
pub mod policies;
mod request;
pub(crate) mod review;
mod survey;
mod team;
pub mod team_files;
pub mod trust;

pub use checks::{guess_check, propose_setup};
pub use commands::propose_commands;
pub use components::{check_signer, find_component, load_components, pull_component};
pub use models::{ModelOptions, use_gateways};
pub use request::{MAX_GOAL_BYTES, RunRequest};
pub use team::{ChosenTeam, StoredTeam, TeamOptions};
pub use team_files::FILE_NAME;
