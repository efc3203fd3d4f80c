//! `remit import`: adds the run from an export to the home.

use std::path::PathBuf;

use anyhow::Result;
use remit_runtime::setup::keys;
use remit_runtime::{Host, transfer};
use remit_store::journal::{Reader, Select};

use super::flags::PolicyArgs;
use super::{Exit, ui};

#[derive(clap::Args)]
pub struct Args {
    /// A file that `remit export` wrote
    file: PathBuf,
    /// An SSH public key or allowed-signers file; the export must be signed by it, and can then be resumed
    #[arg(long, value_name = "PUBLIC")]
    key: Option<PathBuf>,
    /// The repository that has the run's base, for resuming it [default: ., if it has]
    #[arg(long, value_name = "DIR")]
    repo: Option<PathBuf>,
    #[command(flatten)]
    policy: PolicyArgs,
}

pub fn run(host: &Host, args: &Args) -> Result<Exit> {
    let policies = args.policy.load(host)?;
    let keys = args.key.as_deref().map(keys::read_public).transpose()?;
    let stored = transfer::import(host, &args.file, keys.as_ref(), &policies, args.repo.as_deref())?;
    let id = stored.id();
    let record = stored.import_record()?;
    let is_trusted = record.as_ref().is_some_and(|record| record.is_trusted);
    let signer = match record.and_then(|record| record.signer) {
        Some(key) if is_trusted => format!("It is signed by {}, which you trust.", key.fingerprint()),
        Some(key) => format!(
            "It is signed by {}, which neither `--key` nor a policy's `signers` names, so it can only be read and replayed.",
            key.fingerprint()
        ),
        None => "It is not signed, so it can only be read and replayed.".to_owned(),
    };
    let (_, history) = Reader::open(&stored)?.history(Select::Notes)?;
    let next = if !is_trusted || history.outcome.is_some() {
        "replay"
    } else if history.questions().next().is_some() {
        "answer"
    } else {
        "resume"
    };
    ui::out(format!("Imported {id}. {signer}\nNext: remit {next} {id}"));
    Ok(Exit::Done)
}
