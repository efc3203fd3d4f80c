//! `remit worker`: drives the runs of a fleet's tickets until a signal stops it.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::Result;
use remit_core::team::Time;
use remit_core::types::problem;
use remit_runtime::Host;

use super::Exit;
use super::flags::PolicyArgs;
use super::fleet::{DEFAULT_TASK_QUEUE, Database, parse_task_queue};

#[derive(clap::Args)]
pub struct Args {
    /// The address of Temporal, as the servers have it
    #[arg(long, value_name = "URL")]
    pub temporal: String,
    /// The kind of worker that this is; it takes the tickets that a server's --task-queue sends there
    #[arg(long, value_name = "NAME", default_value = DEFAULT_TASK_QUEUE, value_parser = parse_task_queue)]
    pub task_queue: String,
    /// How many runs are driven at once [default: the number of cores]
    #[arg(long, value_name = "COUNT")]
    pub workers: Option<NonZeroUsize>,
    #[command(flatten)]
    pub policy: PolicyArgs,
    /// This worker's SSH private key, with no passphrase, to sign each run for `remit verify`
    #[arg(long, value_name = "FILE")]
    pub sign_key: Option<PathBuf>,
    /// How long runs may go on after SIGTERM, before they are left to another worker
    #[arg(long, value_name = "TIME", default_value = "10min")]
    pub drain: Time,
}

pub async fn run(host: &Host, database: Option<&Database>, args: Args) -> Result<Exit> {
    let missing = || problem("a worker needs the fleet's database", "add `--database URL`, as the servers have it");
    database.ok_or_else(missing)?.work(host, args).await
}
