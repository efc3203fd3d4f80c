//! `remit verify`: checks that a branch is exactly what signed runs made.

use std::path::PathBuf;

use anyhow::{Context, Result};
use remit_core::types::problem;
use remit_runtime::Host;
use remit_runtime::setup::keys;
use remit_store::workspace::Checkout;

use super::flags::PolicyArgs;
use super::{Exit, ui};
use remit_report::verification;

#[derive(clap::Args)]
pub struct Args {
    /// The branch or commit to verify
    #[arg(value_name = "REF")]
    head: String,
    /// The branch that it is to join; every commit since that is verified
    #[arg(long, value_name = "REF")]
    base: String,
    /// The signing host's SSH public key, or git's allowed-signers file
    #[arg(long, value_name = "PUBLIC")]
    key: PathBuf,
    /// The clone, which must have refs/notes/remit
    #[arg(long, value_name = "DIR", default_value = ".")]
    repo: PathBuf,
    #[command(flatten)]
    policy: PolicyArgs,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(host: &Host, args: &Args) -> Result<Exit> {
    let policies = args.policy.load(host)?;
    let keys = keys::read_public(&args.key)?;
    let checkout = Checkout::repository(&args.repo)?;
    let commit = |name: &str| checkout.commit(name)?.context("the folder is not a repository");
    let verified =
        remit_runtime::verify::verify(&checkout, commit(&args.head)?, commit(&args.base)?, &keys, &policies)?;
    if args.json {
        ui::json(&verification::as_json(&verified));
    } else if !verified.runs.is_empty() {
        ui::out(verification::text(&verified));
    }
    let Some(refusal) = &verified.refusal else {
        if policies.is_empty() {
            ui::note("with no `--policy`, any run that this key signed passes");
        }
        return Ok(Exit::Done);
    };
    let hint = refusal.faults.first().map(|fault| fault.hint()).unwrap_or_default();
    ui::error(&problem(format!("not verified: {}", verification::describe_refusal(refusal)), hint));
    Ok(Exit::NotDone)
}
