//! Many machines: servers and workers on a real PostgreSQL and a real Temporal server.

mod compatibility;
mod connecting;
mod faults;
mod runs;
mod same_suite;
mod takeovers;

use crate::harness::fleet::Setting;
use crate::harness::*;

/// `shop`, with its runs in a database.
fn shop_with_database() -> World {
    Setting::Database.choose();
    shop()
}

/// How many records the database has of a run.
fn head_of(world: &World, run: &str) -> String {
    world.postgres().sql(&format!("SELECT count(*) FROM records JOIN runs ON run = number WHERE id = '{run}'"))
}

/// Runs the binary on a machine that has only the database.
fn from_elsewhere(world: &World, args: &[&str]) -> Out {
    let home = tempfile::tempdir().unwrap();
    let mut command = world.program(REMIT);
    command.current_dir(home.path()).env("REMIT_HOME", home.path()).args(world.database_flag(args)).args(args);
    spawn_piped(&mut command).into()
}
