//! `remit evidence`

use anyhow::Result;

use super::{Exit, ui};
use crate::journal::{Home, Reader};
use crate::types::Hint;
use crate::workspace::Workspace;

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
