//! `remit run`: starts a run, and follows it in the foreground.

use anyhow::Result;
use remit_runtime::Host;
use remit_runtime::setup::RunRequest;

use super::flags::RunArgs;
use super::signals::Signals;
use super::{Exit, follow};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    pub run: RunArgs,
    /// Print one JSON object instead of the summary
    #[arg(long)]
    pub json: bool,
}

pub async fn run(host: &Host, args: Args) -> Result<Exit> {
    let mut signals = Signals::new()?;
    let request = RunRequest { options: follow::options(), ..args.run.into() };
    let run = tokio::select! {
        run = host.start(request) => run?,
        () = signals.next() => return Ok(Exit::Interrupted),
    };
    follow::follow(host, run, signals, args.json).await
}
