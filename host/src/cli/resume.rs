//! `remit resume`

use anyhow::Result;

use super::Exit;
use super::follow::{self, Signals};
use crate::journal::{Home, Reader};
use crate::scheduler::Run;

#[derive(clap::Args)]
pub struct Args {
    run: String,
    /// Print one JSON object in place of the summary
    #[arg(long)]
    json: bool,
}

pub async fn run(home: &Home, args: Args) -> Result<Exit> {
    let (dir, signals) = (home.find(&args.run)?, Signals::new()?);
    let owner = dir.own()?;
    if Reader::open(&dir)?.outcome().is_some() {
        return follow::conclude(&dir, args.json);
    }
    follow::follow(Run::resume(home, owner).await?, signals, args.json).await
}
