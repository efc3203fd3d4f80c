//! `remit review`: puts a branch before the team's verifiers and gate, and lands nothing.

use std::path::{Path, PathBuf};

use anyhow::Result;
use remit_core::consent::Matter;
use remit_core::ledger::Budget;
use remit_core::types::Hint;
use remit_runtime::Host;
use remit_runtime::setup::RunRequest;
use remit_store::journal::{Reader, Select};
use remit_store::storage::RunRef;
use remit_store::workspace::Workspace;

use super::flags::{TeamArgs, merge_budgets};
use super::follow::{self, Output};
use super::signals::Signals;
use super::table::TableArgs;
use super::{Exit, keys};
use remit_report::sarif;

#[derive(clap::Args)]
pub struct Args {
    /// The branch or commit to review
    #[arg(value_name = "REF", default_value = "HEAD")]
    branch: String,
    /// What it is to be merged into; the team and AGENTS.md come from here [default: origin/HEAD, main or master]
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// The ticket that the branch is meant to resolve [default: it is held to its commit messages]
    #[arg(long, value_name = "TEXT", conflicts_with = "goal_file")]
    goal: Option<String>,
    /// Read that ticket from a file
    #[arg(long, value_name = "FILE")]
    goal_file: Option<PathBuf>,
    #[command(flatten)]
    team: TeamArgs,
    /// Give consent beforehand to `tests`, `config` or `dependencies`
    #[arg(long, value_name = "MATTER", value_delimiter = ',')]
    allow: Vec<Matter>,
    /// A test that the branch must turn from failing to passing
    #[arg(long, value_name = "TEST")]
    must_pass: Vec<String>,
    /// The most that the review may use: tokens (500k, 2M), time (30min, 2h) or money (5usd); give it once for each
    #[arg(long, value_name = "AMOUNT")]
    budget: Vec<Budget>,
    /// Your SSH private key, if you are one of the team's [people]; it signs your consents and answers
    #[arg(long, value_name = "FILE")]
    identity: Option<PathBuf>,
    /// Print one JSON object instead of the summary
    #[arg(long)]
    json: bool,
    /// Also write the findings to this file as SARIF, which forges and editors show on the lines
    #[arg(long, value_name = "FILE")]
    sarif: Option<PathBuf>,
}

pub async fn run(host: &Host, args: Args) -> Result<Exit> {
    let identity = args.identity.as_deref().map(keys::read).transpose()?;
    if let Some(path) = &args.sarif {
        start_sarif(path)?;
    }
    let mut signals = Signals::new()?;
    let request = RunRequest {
        review: Some(args.branch),
        base: args.base,
        goal: args.goal,
        goal_file: args.goal_file,
        team: args.team.into(),
        allow: args.allow,
        must_pass: args.must_pass,
        budget: merge_budgets(&args.budget),
        identity: identity.clone(),
        options: follow::options(None),
        ..RunRequest::default()
    };
    let run = tokio::select! {
        run = host.start(request) => run?,
        () = signals.next() => return Ok(Exit::Interrupted),
    };
    follow::follow(
        host,
        run,
        signals,
        identity,
        Output { json: args.json, sarif: args.sarif, table: TableArgs::default(), pull_to: None },
    )
    .await
}

/// A file that can't be written is then found out before any model is paid, and an earlier one can't pass for this one.
pub fn start_sarif(path: &Path) -> Result<()> {
    write(path, &sarif::unfinished())
}

pub fn write_sarif(stored: &RunRef, path: &Path) -> Result<()> {
    let (header, history) = Reader::open(stored)?.history(Select::Notes)?;
    write(path, &sarif::log(&header, &history, &Workspace::open_run(stored)?)?)
}

fn write(path: &Path, log: &serde_json::Value) -> Result<()> {
    std::fs::write(path, format!("{log:#}\n"))
        .or_problem(format!("can't write `{}`", path.display()), "name another file for `--sarif`")
}
