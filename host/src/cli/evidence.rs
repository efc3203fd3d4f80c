//! `remit evidence`

use anyhow::Result;
use remit_core::types::Hint;
use remit_store::journal::{Home, Reader};
use remit_store::workspace::Workspace;

use super::{Exit, ui};

#[derive(clap::Args)]
pub struct Args {
    run: String,
    /// A link that starts with `evidence://`
    uri: String,
}

pub fn run(home: &Home, args: &Args) -> Result<Exit> {
    let dir = home.find(&args.run)?;
    let opened = Reader::open(&dir)?.header()?.info.secret.open(args.uri.trim());
    let evidence = opened.or_problem(
        format!("that is not evidence of the run {}", dir.id),
        "copy the whole link, and name the run that gave it",
    )?;
    ui::say(evidence.place());
    ui::bytes(&evidence.cut(&Workspace::open(&dir.git()).evidence(&evidence)?));
    Ok(Exit::Done)
}
