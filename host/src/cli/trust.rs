//! `remit trust`: allows a repository's own team file to reach outside the sandbox.

use std::path::PathBuf;

use anyhow::Result;
use remit_runtime::Host;
use remit_runtime::setup::{TeamOptions, team_files, trust};

use super::{Exit, ui};

#[derive(clap::Args)]
pub struct Args {
    /// The repository [default: .]
    #[arg(long, value_name = "DIR")]
    repo: Option<PathBuf>,
    /// Stop trusting the file
    #[arg(long)]
    revoke: bool,
}

pub fn run(host: &Host, Args { repo, revoke }: Args) -> Result<Exit> {
    let path = TeamOptions { repo, ..TeamOptions::default() }.own_file()?;
    if revoke {
        host.home().forget_trust(&path)?;
        ui::out(format!("{} is not trusted.", path.display()));
        return Ok(Exit::Done);
    }
    let file = team_files::read(&path)?;
    trust::grant(host.home(), &path, &file)?;
    let needs: String = file.trust_reasons().iter().map(|need| format!("\n  It {need}.")).collect();
    ui::out(format!("{} is trusted until it changes.{needs}", path.display()));
    Ok(Exit::Done)
}
