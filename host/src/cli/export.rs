//! `remit export`: writes a run to one file.

use std::path::PathBuf;

use anyhow::Result;
use remit_runtime::scheduler::RunOptions;
use remit_runtime::setup::policies;
use remit_runtime::{Host, transfer};

use super::{Exit, keys, ui};

#[derive(clap::Args)]
pub struct Args {
    /// The run's id, its last digits, or `last`
    run: String,
    /// The file to write
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
    /// The SSH private key that signs the export, without which it can't be resumed [default: the run's own, if any]
    #[arg(long, value_name = "FILE")]
    sign_key: Option<PathBuf>,
}

pub fn run(host: &Host, Args { run, output, sign_key }: Args) -> Result<Exit> {
    let stored = host.storage().find_run(&run)?;
    let options = RunOptions { sign_key, ask_passphrase: keys::passphrase_prompt(), ..RunOptions::default() };
    let signed = match transfer::export(host, &stored, &output, &policies::load(host.env(), &[])?, &options)? {
        Some(key) => format!("signed by {}", key.fingerprint()),
        None => "unsigned, so it can be replayed and not resumed".to_owned(),
    };
    ui::out(format!(
        "Wrote {} to {}, {signed}.\nIt holds the run's journal, and every file of its base that a role may read.",
        stored.id(),
        output.display()
    ));
    Ok(Exit::Done)
}
