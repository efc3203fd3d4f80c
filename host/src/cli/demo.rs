//! `remit demo`: creates a sample repository with one bug, and runs a ticket on it.

use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use remit_core::types::{Hint, problem};
use remit_runtime::Host;

use super::flags::{RunArgs, TeamArgs, parse_role_override};
use super::{Exit, run, ui};

/// The sample is a shell script whose tests print TAP, so the demo needs nothing installed.
const FILES: [(&str, &str); 2] =
    [("shop.sh", include_str!("demo/shop.sh")), ("tests/run.sh", include_str!("demo/tests.sh"))];
const TICKET: &str = "pages() drops the last page when it isn't full";

#[derive(clap::Args)]
pub struct Args {
    /// Where to create the repository [default: a new temporary folder]
    dir: Option<PathBuf>,
    /// Use a different component for a role
    #[arg(long, value_name = "NAME=COMPONENT", value_parser = parse_role_override)]
    role: Vec<(String, String)>,
    /// Print one JSON object instead of the summary
    #[arg(long)]
    json: bool,
}

pub async fn run(host: &Host, args: Args) -> Result<Exit> {
    let repo = args.dir.unwrap_or_else(|| host.env().temp_dir().join(format!("remit-demo-{:08x}", fastrand::u32(..))));
    if repo.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(problem(format!("`{}` is not empty", repo.display()), "name a new folder, or none"));
    }
    create_repository(&repo).or_problem(
        format!("can't make a repository at `{}`", repo.display()),
        "name a folder that you can write to",
    )?;
    let check = "sh tests/run.sh";
    ui::say(format!(
        "Made a repository with one failing test. Now, as you would type it:\n\n  remit run \"{TICKET}\" --repo {} --check \"{check}\"\n",
        repo.display()
    ));
    let team = TeamArgs { repo: Some(repo), check: vec![check.into()], role: args.role, ..TeamArgs::default() };
    let run = RunArgs { goal: Some(TICKET.into()), team, ..RunArgs::default() };
    run::run(host, run::Args { run, json: args.json, ..run::Args::default() }).await
}

fn create_repository(repo: &Path) -> Result<()> {
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(repo.join("tests"))?;
    for (path, text) in FILES {
        std::fs::write(repo.join(path), text)?;
    }
    remit_store::workspace::Checkout::init(repo, "Add the shop")
}
