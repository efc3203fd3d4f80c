//! Turns what a caller asks for into what the scheduler needs: a team, its components, a goal and a base.

mod checks;
mod components;
mod items;
mod request;
mod team;
pub mod team_files;
pub mod trust;

pub use checks::{guess_check, propose_setup};
pub use components::{check_signer, find_component, load_components, pull_component};
pub use request::RunRequest;
pub use team::{ChosenTeam, ModelOptions, TeamOptions, add_default_commands};
pub use team_files::FILE_NAME;
