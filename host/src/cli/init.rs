//! `remit init`

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use remit_core::team::{SetupSpec, TeamFile, TeamSpec};
use remit_core::types::problem;
use remit_runtime::Host;
use remit_runtime::gate::Uninstalled;
use remit_runtime::scheduler::{self, Observer, StartupStep};
use remit_runtime::setup::{self, FILE_NAME, TeamOptions, team_files, trust};
use remit_store::workspace::{Checkout, Start};

use super::flags::ModelArgs;
use super::{Exit, ui};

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

pub async fn run(host: &Host, Args { repo, check, model, force }: Args) -> Result<Exit> {
    let base = if model.model.is_some() { "code" } else { "offline" };
    let args =
        TeamOptions { repo, checks: check, model: model.into(), team: Some(base.into()), ..TeamOptions::default() };
    let checkout = Checkout::repository(args.folder())?;
    let (path, start) = (checkout.root.join(FILE_NAME), Start { commit: checkout.commit("HEAD")?, ..Start::default() });
    if path.symlink_metadata().is_ok() && !force {
        return Err(problem(
            format!("`{}` is there already", path.display()),
            "edit it, or add `--force` to replace it",
        ));
    }
    let mut file = args.choose(host.env(), |_, _| Ok(()))?.file;
    if file.spec.checks.is_empty() {
        setup::guess_check(host.env(), &mut file, &checkout, &start)?;
    }
    let proposal = setup::propose_setup(host.env(), &file.spec, &checkout, &start)?.unwrap_or_default();
    let carried = choose_setup(host, &mut file, &proposal, &checkout, &start).await?;
    let chosen = file.spec.setup;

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
    if chosen != SetupSpec::default() {
        text += &format!("\n{}", chosen.as_toml());
    }
    if chosen != proposal {
        let is_open = chosen != SetupSpec::default();
        let rest = SetupSpec { build: proposal.build.filter(|_| !is_open), ..proposal }.as_toml();
        text += if is_open { "" } else { "\n" };
        text += "# For a fresh clone, in which nothing is installed or built, add these and run `remit trust`:\n";
        text.extend(rest.lines().skip(usize::from(is_open)).map(|line| format!("# {line}\n")));
    }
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
    trust::grant(host.home(), &path, &team_files::read(&path)?)?;
    if chosen.command.is_some() {
        ui::out(format!(
            "The dependencies aren't installed, so the first run will do this, in the sandbox:\n\n{}",
            chosen.as_toml()
        ));
    }
    ui::out(format!("Wrote {}.\nNext: remit run \"YOUR TICKET\"", path.display()));
    Ok(Exit::Done)
}

/// Tries the checks, and gives the team as much of the proposal as they need. Returns what they got from the
/// checkout. Nothing is downloaded.
async fn choose_setup(
    host: &Host,
    file: &mut TeamFile,
    proposal: &SetupSpec,
    checkout: &Checkout,
    start: &Start,
) -> Result<Vec<String>> {
    let observer = &Observer::new(|step| {
        if !matches!(step, StartupStep::MayNeedInstall(_) | StartupStep::MayNeedBuild(_)) {
            super::startup::tell(step);
        }
    });
    let tried = scheduler::try_checks(host, Arc::new(file.build()?), checkout, start, observer).await;
    let is_absent = |outputs: &Vec<String>| outputs.iter().any(|output| !checkout.root.join(output).exists());
    let needs_install = match &tried {
        Ok(tried) => tried.may_lack_dependencies && proposal.outputs.as_ref().is_some_and(is_absent),
        Err(error) => {
            error.is::<Uninstalled>() && proposal.command.is_some() && proposal.outputs.as_ref().is_none_or(is_absent)
        }
    };
    if needs_install {
        file.spec.setup = proposal.clone();
        return Ok(Vec::new());
    }
    let carried = tried?.carried;
    if let Some(build) = &proposal.build {
        ui::say(format!("Trying them again after `{build}`, as git doesn't hold what that makes"));
        file.spec.setup.build = Some(build.clone());
        if let Err(error) = scheduler::try_checks(host, Arc::new(file.build()?), checkout, start, observer).await {
            ui::warn(format!("that build is left out, so tests that need it won't run: {error}"));
            file.spec.setup.build = None;
        }
    }
    Ok(carried)
}
