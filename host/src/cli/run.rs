//! `remit run`: starts a run, and follows it in the foreground.

use anyhow::Result;
use remit_runtime::Host;
use remit_runtime::setup::RunRequest;
use remit_server::origin::without_forge_secrets;

use super::flags::{KeyArgs, PullArgs, RunArgs, ServerArgs};
use super::follow::{self, Output};
use super::signals::Signals;
use super::table::TableArgs;
use super::{Exit, forge, keys, remote};

#[derive(clap::Args, Default)]
pub struct Args {
    #[command(flatten)]
    pub run: RunArgs,
    #[command(flatten)]
    pub table: TableArgs,
    /// Take the ticket from the issue at this address; any GOAL is added to it
    #[arg(long, value_name = "URL")]
    pub issue: Option<String>,
    #[command(flatten)]
    pub pull: PullArgs,
    #[command(flatten)]
    pub server: ServerArgs,
    #[command(flatten)]
    pub keys: KeyArgs,
    /// Print one JSON object instead of the summary
    #[arg(long)]
    pub json: bool,
}

pub async fn run(host: &Host, args: Args) -> Result<Exit> {
    if let Some(url) = args.server.url.clone() {
        return remote::run(host, &url, args).await;
    }
    let identity = args.keys.identity.as_deref().map(keys::read).transpose()?;
    let mut signals = Signals::new()?;
    let options = follow::options(args.keys.sign_key);
    let mut request = RunRequest { options, identity: identity.clone(), ..args.run.into() };
    args.table.prepare(&mut request)?;
    let start = async {
        let origin = forge::prepare(host, &mut request, args.issue.as_deref(), &args.pull).await?;
        let run_host = if request.forge.is_some() { without_forge_secrets(host) } else { host.clone() };
        anyhow::Ok((run_host.start(request).await?, origin))
    };
    let (run, pull_to) = tokio::select! {
        started = start => started?,
        () = signals.next() => return Ok(Exit::Interrupted),
    };
    if args.issue.is_some() {
        forge::warn_of_leaks(&run)?;
    }
    follow::follow(host, run, signals, identity, Output { json: args.json, sarif: None, table: args.table, pull_to })
        .await
}
