//! From what a person asked for to what the scheduler needs. The command line and the library share this.

mod checks;
mod components;
mod items;
mod team;
pub mod team_files;
mod ticket;
pub mod trust;

pub use checks::{guess_check, propose_setup};
pub use components::{check_signer, find_component, load_components};
pub use team::{ModelArgs, TeamArgs, add_default_commands, assignment};
pub use team_files::FILE_NAME;
pub use ticket::RunArgs;

/// Something that the person should know, and that stops nothing.
pub enum Notice {
    Note(String),
    Warning(String),
}
