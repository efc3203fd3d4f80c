//! `remit resume`: continues a run that has stopped.

use std::path::PathBuf;

use anyhow::Result;
use remit_core::types::problem;
use remit_runtime::Host;
use remit_runtime::scheduler::ResumeOptions;
use remit_store::journal::Reader;

use super::flags::{KeyArgs, PolicyArgs};
use super::signals::Signals;
use super::{Exit, follow, keys, review};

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
    /// For a review, also write the findings to this file as SARIF
    #[arg(long, value_name = "FILE")]
    sarif: Option<PathBuf>,
}

pub async fn run(host: &Host, args: Args) -> Result<Exit> {
    let identity = args.keys.identity.as_deref().map(keys::read).transpose()?;
    if let Some(path) = &args.sarif {
        let stored = host.storage().find_run(&args.run)?;
        if Reader::open(&stored)?.header()?.reviewed.is_none() {
            return Err(problem(format!("{} is not a review", stored.id()), "leave out `--sarif`"));
        }
        review::start_sarif(path)?;
    }
    let signals = Signals::new()?;
    let options =
        ResumeOptions { policies: args.policy.files, repo: args.repo, run: follow::options(args.keys.sign_key) };
    let run = host.resume_with(&args.run, options).await?;
    let stored = run.stored().clone();
    let exit = follow::follow(host, run, signals, identity, args.json).await?;
    if let Some(path) = &args.sarif {
        review::write_sarif(&stored, path)?;
    }
    Ok(exit)
}
