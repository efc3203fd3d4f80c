//! `remit run`: starts a run, and follows it in the foreground.

use anyhow::Result;
use remit_runtime::Host;
use remit_runtime::setup::RunRequest;

use super::flags::{KeyArgs, RunArgs};
use super::signals::Signals;
use super::{Exit, follow, keys};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    pub run: RunArgs,
    #[command(flatten)]
    pub keys: KeyArgs,
    /// Print one JSON object instead of the summary
    #[arg(long)]
    pub json: bool,
}

pub async fn run(host: &Host, args: Args) -> Result<Exit> {
    let identity = args.keys.identity.as_deref().map(keys::read).transpose()?;
    let mut signals = Signals::new()?;
    let options = follow::options(args.keys.sign_key);
    let request = RunRequest { options, identity: identity.clone(), ..args.run.into() };
    let run = tokio::select! {
        run = host.start(request) => run?,
        () = signals.next() => return Ok(Exit::Interrupted),
    };
    follow::follow(host, run, signals, identity, args.json).await
}
