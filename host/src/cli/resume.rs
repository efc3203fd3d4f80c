//! `remit resume`: continues a run that has stopped.

use std::path::PathBuf;

use anyhow::Result;
use remit_core::types::problem;
use remit_runtime::Host;
use remit_runtime::scheduler::ResumeOptions;
use remit_server::origin::without_forge_secrets;
use remit_store::journal::Reader;

use super::flags::{KeyArgs, PolicyArgs, PullArgs, ServerArgs};
use super::follow::{self, Output};
use super::signals::Signals;
use super::table::TableArgs;
use super::{Exit, forge, keys, remote, review, ui};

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
    #[command(flatten)]
    pull: PullArgs,
    #[command(flatten)]
    server: ServerArgs,
    #[command(flatten)]
    table: TableArgs,
    /// Print one JSON object instead of the summary
    #[arg(long)]
    json: bool,
    /// For a review, also write the findings to this file as SARIF
    #[arg(long, value_name = "FILE")]
    sarif: Option<PathBuf>,
}

pub async fn run(host: &Host, args: Args) -> Result<Exit> {
    if let Some(url) = &args.server.url {
        remote::refuse_flags(&[
            ("--repo", args.repo.is_some()),
            ("--policy", !args.policy.files.is_empty()),
            ("--sign-key", args.keys.sign_key.is_some()),
            ("--identity", args.keys.identity.is_some()),
            ("--pr", args.pull.pr),
            ("--sarif", args.sarif.is_some()),
        ])?;
        args.table.check(true)?;
        return remote::resume(host, url, &args.run, args.json, &args.table).await;
    }
    let identity = args.keys.identity.as_deref().map(keys::read).transpose()?;
    let stored = host.storage().find_run(&args.run)?;
    if stored.is_for_workers() {
        return Err(problem(
            format!("{} is a server's ticket, which only its workers drive", stored.id()),
            format!("to follow it, or to have it go on after a fault, use `remit resume {} --server URL`", stored.id()),
        ));
    }
    let header = Reader::open(&stored)?.header()?;
    args.table.check(!header.order.items.is_empty())?;
    if let Some(path) = &args.sarif {
        if header.reviewed.is_none() {
            return Err(problem(format!("{} is not a review", stored.id()), "leave out `--sarif`"));
        }
        review::start_sarif(path)?;
    }
    let mut pull_to = None;
    if args.pull.pr {
        let root = args.repo.as_ref().unwrap_or(&header.root);
        forge::target_of_run(pull_to.insert(forge::connect(host, root, args.pull.forge).await?), &header, root).await?;
        if header.forge.is_none() {
            ui::note("the run began without `--pr`, so its commit messages may mention people and close issues");
        }
    }
    let run_host = if args.pull.pr || header.forge.is_some() { without_forge_secrets(host) } else { host.clone() };
    let signals = Signals::new()?;
    let options = ResumeOptions {
        policies: args.policy.files,
        repo: args.repo,
        run: follow::options(args.keys.sign_key),
        ..Default::default()
    };
    let run = run_host.resume_with(stored.id().as_str(), options).await?;
    follow::follow(
        host,
        run,
        signals,
        identity,
        Output { json: args.json, sarif: args.sarif, table: args.table, pull_to },
    )
    .await
}
