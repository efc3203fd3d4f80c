//! `remit resume`: continues a run that has stopped.

use std::path::PathBuf;

use anyhow::Result;
use remit_runtime::Host;
use remit_runtime::scheduler::ResumeOptions;

use super::flags::{KeyArgs, PolicyArgs};
use super::signals::Signals;
use super::{Exit, follow, keys};

#[derive(clap::Args)]
pub struct Args {
    /// The run's id, its last digits, or `last`
    run: String,
    /// For an imported run, the repository that has its base [default: the one found by `import`, else .]
    #[arg(long, value_name = "DIR")]
    repo: Option<PathBuf>,
    #[command(flatten)]
    policy: PolicyArgs,
    #[command(flatten)]
    keys: KeyArgs,
    /// Print one JSON object instead of the summary
    #[arg(long)]
    json: bool,
}

pub async fn run(host: &Host, args: Args) -> Result<Exit> {
    let identity = args.keys.identity.as_deref().map(keys::read).transpose()?;
    let signals = Signals::new()?;
    let options =
        ResumeOptions { policies: args.policy.files, repo: args.repo, run: follow::options(args.keys.sign_key) };
    let run = host.resume_with(&args.run, options).await?;
    follow::follow(host, run, signals, identity, args.json).await
}
