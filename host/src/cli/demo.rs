//! `remit demo`

use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use remit_core::types::{Hint, problem};
use remit_runtime::Host;

use super::flags::{RunArgs, TeamArgs, assignment};
use super::{Exit, run, ui};

/// In shell and TAP, so that the demo needs nothing installed.
const FILES: [(&str, &str); 2] =
    [("shop.sh", include_str!("demo/shop.sh")), ("tests/run.sh", include_str!("demo/tests.sh"))];
const TICKET: &str = "pages() drops the last page when it isn't full";

#[derive(clap::Args)]
pub struct Args {
    /// Where to make the repository [default: a new temporary folder]
    dir: Option<PathBuf>,
    /// Use another component for a role
    #[arg(long, value_name = "NAME=COMPONENT", value_parser = assignment)]
    role: Vec<(String, String)>,
    /// Print one JSON object in place of the summary
    #[arg(long)]
    json: bool,
}

pub async fn run(host: &Host, args: Args) -> Result<Exit> {
    let repo = args.dir.unwrap_or_else(|| host.env().temp_dir().join(format!("remit-demo-{:08x}", fastrand::u32(..))));
    if repo.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(problem(format!("`{}` is not empty", repo.display()), "name a new folder, or none"));
    }
    make(&repo)
        .or_problem(format!("can't make a repository at `{}`", repo.display()), "name a folder that you may write")?;
    let check = "sh tests/run.sh";
    ui::say(format!(
        "Made a repository with one failing test. Now, as you would type it:\n\n  remit run \"{TICKET}\" --repo {} --check \"{check}\"\n",
        repo.display()
    ));
    let team = TeamArgs { repo: Some(repo), check: vec![check.into()], role: args.role, ..TeamArgs::default() };
    run::run(
        host,
        run::Args { run: RunArgs { goal: Some(TICKET.into()), team, ..RunArgs::default() }, json: args.json },
    )
    .await
}

pub fn make(repo: &Path) -> Result<()> {
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(repo.join("tests"))?;
    FILES.iter().try_for_each(|(path, text)| std::fs::write(repo.join(path), text))?;
    remit_store::workspace::Checkout::init(repo, "Add the shop")
}
