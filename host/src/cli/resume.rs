//! `remit resume`: continues a run that has stopped.

use anyhow::Result;
use remit_runtime::Host;

use super::signals::Signals;
use super::{Exit, follow};

#[derive(clap::Args)]
pub struct Args {
    /// The run's id, its last digits, or `last`
    run: String,
    /// Print one JSON object instead of the summary
    #[arg(long)]
    json: bool,
}

pub async fn run(host: &Host, args: Args) -> Result<Exit> {
    let signals = Signals::new()?;
    let run = host.resume_with(&args.run, follow::options()).await?;
    follow::follow(host, run, signals, args.json).await
}
