//! `remit resume`

use anyhow::Result;
use remit_core::history::History;
use remit_runtime::scheduler::Run;
use remit_store::journal::{Home, Reader, Select};

use super::Exit;
use super::follow::{self, Signals};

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
        // The host may have been killed between the run's end and its own.
        remit_exec::sandbox::sweep();
        let (header, history) = Reader::open(&dir)?.history(Select::Notes)?;
        return follow::conclude(&dir, &header, &history, args.json);
    }
    let mut history = History::default();
    let run = Run::resume(home, owner, |at, note| history.take(at, note)).await?;
    follow::follow(run, history, signals, args.json).await
}
