//! `remit init`

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;

use super::{Exit, run, ui};
use crate::journal::Home;
use crate::scheduler;
use crate::setup::{self, FILE_NAME, ModelArgs, TeamArgs, trust};
use crate::team::{TeamFile, TeamSpec};
use crate::types::problem;
use crate::workspace::{Origin, Start};

#[derive(clap::Args)]
pub struct Args {
    /// The repository [default: .]
    #[arg(long, value_name = "DIR")]
    repo: Option<PathBuf>,
    /// The command that decides whether work is done [default: guessed from the repository]
    #[arg(long, value_name = "COMMAND")]
    check: Vec<String>,
    #[command(flatten)]
    model: ModelArgs,
    /// Replace a remit.toml that is there
    #[arg(long)]
    force: bool,
}

pub async fn run(home: &Home, Args { repo, check, model, force }: Args) -> Result<Exit> {
    let base = if model.model.is_some() { "code" } else { "offline" };
    let args = TeamArgs { repo, check, model, team: Some(base.into()), ..TeamArgs::default() };
    let origin = Origin::repository(args.folder())?;
    let (path, start) = (origin.root.join(FILE_NAME), Start { commit: origin.commit("HEAD")?, ..Start::default() });
    if path.symlink_metadata().is_ok() && !force {
        return Err(problem(
            format!("`{}` is there already", path.display()),
            "edit it, or add `--force` to replace it",
        ));
    }
    let mut file = args.file(|_, _| Ok(()))?;
    if file.spec.checks.is_empty() {
        setup::guess_check(&mut file, &origin, &start)?;
    }
    let carried = scheduler::try_checks(home, Arc::new(file.build()?), &origin, &start, run::tell).await?;

    let own = TeamSpec {
        format: file.spec.format,
        extends: Some(base.into()),
        checks: file.spec.checks,
        models: file.spec.models,
        ..TeamSpec::default()
    };
    let mut text = format!(
        "# This repository's team. `remit audit` shows who can do what, and `remit schema` every key.\n{}",
        toml::to_string(&own)?
    );
    if own.models.is_empty() {
        text += "\n# For more than one-token faults, extend \"code\" and name a model:\n# [models.default]\n# provider = \"anthropic\"\n# name = \"NAME\"\n";
    }
    if !carried.is_empty() {
        text += &format!(
            "\n# Commands also get these from your checkout, found anew at each run:\n# [sandbox]\n# carry = {}\n",
            toml::Value::from(carried)
        );
    }
    // Not through a link, which a repository could have put here.
    std::fs::remove_file(&path).ok();
    std::fs::write(&path, text)?;
    trust::grant(home, &path, &TeamFile::read(&path)?)?;
    ui::out(format!("Wrote {}.\nNext: remit run \"YOUR TICKET\"", path.display()));
    Ok(Exit::Done)
}
