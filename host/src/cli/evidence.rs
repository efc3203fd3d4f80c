//! `remit evidence`: prints what an evidence link points to.

use anyhow::Result;
use remit_core::types::Hint;
use remit_runtime::Host;
use remit_store::journal::Reader;
use remit_store::workspace::Workspace;

use super::{Exit, ui};

#[derive(clap::Args)]
pub struct Args {
    /// The run's id, its last digits, or `last`
    run: String,
    /// A link that starts with `evidence://`
    uri: String,
}

pub fn run(host: &Host, args: &Args) -> Result<Exit> {
    let stored = host.storage().find_run(&args.run)?;
    let opened = Reader::open(&stored)?.header()?.info.secret.verify(args.uri.trim());
    let evidence = opened.or_problem(
        format!("that is not evidence of the run {}", stored.id()),
        "copy the whole link, and name the run that gave it",
    )?;
    ui::say(evidence.location());
    ui::bytes(&evidence.cited_lines(&Workspace::open_run(&stored)?.evidence(&evidence)?));
    Ok(Exit::Done)
}
