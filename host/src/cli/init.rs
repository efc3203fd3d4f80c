//! `remit init`: tries a repository's checks, and writes a team file for it.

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
    /// Replace an existing remit.toml
    #[arg(long)]
    force: bool,
}

pub async fn run(host: &Host, Args { repo, check, model, force }: Args) -> Result<Exit> {
    let mut options = TeamOptions { repo, checks: check, model: model.into(), ..TeamOptions::default() };
    let base_team = options.default_team();
    options.team = Some(base_team.into());
    let checkout = Checkout::repository(options.folder())?;
    let path = checkout.root.join(FILE_NAME);
    let start = Start { commit: checkout.commit("HEAD")?, ..Start::default() };
    if path.symlink_metadata().is_ok() && !force {
        return Err(problem(format!("`{}` already exists", path.display()), "edit it, or add `--force` to replace it"));
    }
    let mut file = options.choose(host.env(), |_, _| Ok(()))?.file;
    if file.spec.checks.is_empty() {
        setup::guess_check(host.env(), &mut file, &checkout, &start)?;
    }
    let proposal = setup::propose_setup(host.env(), &file.spec, &checkout, &start)?.unwrap_or_default();
    let carried = choose_setup(host, &mut file, &proposal, &checkout, &start).await?;
    let commands = setup::propose_commands(host.env(), &file.spec, &checkout, &start)?;
    let with_proposal = TeamSpec { setup: proposal.clone(), commands: commands.clone(), ..TeamSpec::default() };
    let later_commands = setup::propose_commands(host.env(), &with_proposal, &checkout, &start)?;
    let chosen = file.spec.setup;

    let spec = TeamSpec {
        format: file.spec.format,
        extends: Some(base_team.into()),
        dev_commands: Some(true),
        checks: file.spec.checks,
        commands,
        models: file.spec.models,
        ..TeamSpec::default()
    };
    let text = team_file_text(
        &spec,
        &chosen,
        TeamSpec { setup: proposal, commands: later_commands, ..TeamSpec::default() },
        carried,
    )?;
    // The repository could have put a symbolic link here. Remove it, so that the write doesn't follow it.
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

/// The text of the new team file. Settings that the user may want later are added as comments.
fn team_file_text(
    spec: &TeamSpec,
    chosen: &SetupSpec,
    for_fresh_clone: TeamSpec,
    carried: Vec<String>,
) -> Result<String> {
    let TeamSpec { setup: proposal, commands, .. } = for_fresh_clone;
    let mut text = format!(
        "# This repository's team. `remit audit` shows who can do what, and `remit schema` every key.\n{}",
        toml::to_string(spec)?
    );
    let has_setup_table = *chosen != SetupSpec::default();
    if has_setup_table {
        text += &format!("\n{}", chosen.as_toml());
    }
    if *chosen != proposal {
        // If there is a [setup] table above, it already has the heading and `build`, and the comment continues it.
        let unused = SetupSpec { build: proposal.build.filter(|_| !has_setup_table), ..proposal }.as_toml();
        let unused = unused + &toml::to_string(&TeamSpec { commands, ..TeamSpec::default() })?;
        if !has_setup_table {
            text += "\n";
        }
        text += "# For a fresh clone, in which nothing is installed or built, add these and run `remit trust`:\n";
        for line in unused.lines().skip(if has_setup_table { 1 } else { 0 }) {
            text += &format!("# {line}\n");
        }
    }
    if spec.models.is_empty() {
        text += "\n# This team only fixes bugs in one operator or number. For others, extend \"develop\" and name a model:\n";
        text += "# [models.default]\n# provider = \"anthropic\"\n# name = \"NAME\"\n";
    }
    if !carried.is_empty() {
        text += "\n# Commands also get these from your checkout. Each run looks for them again:\n";
        text += &format!("# [sandbox]\n# carry = {}\n", toml::Value::from(carried));
    }
    Ok(text)
}

/// Tries the checks, and copies as much of the proposed setup into `file` as they need. Nothing is downloaded.
///
/// Returns the untracked paths that the checks were given from the checkout.
async fn choose_setup(
    host: &Host,
    file: &mut TeamFile,
    proposal: &SetupSpec,
    checkout: &Checkout,
    start: &Start,
) -> Result<Vec<String>> {
    let observer = &Observer::new(|step| {
        if !matches!(step, StartupStep::MayNeedInstall(_) | StartupStep::MayNeedBuild(_)) {
            super::startup::print_step(step);
        }
    });
    let policies = setup::policies::load(host.env(), &[])?;
    let team = |file: &TeamFile| anyhow::Ok(Arc::new(policies.tighten(file.build()?)?));
    let tried = scheduler::try_checks(host, team(file)?, checkout, start, observer).await;
    let any_missing = |outputs: &Vec<String>| outputs.iter().any(|output| !checkout.root.join(output).exists());
    let needs_install = match &tried {
        Ok(tried) => tried.may_lack_dependencies && proposal.outputs.as_ref().is_some_and(any_missing),
        Err(error) => {
            error.is::<Uninstalled>() && proposal.command.is_some() && proposal.outputs.as_ref().is_none_or(any_missing)
        }
    };
    if needs_install {
        file.spec.setup = proposal.clone();
        return Ok(Vec::new());
    }
    let carried = tried?.carried;
    if let Some(build) = &proposal.build {
        ui::say(format!("Trying them again after `{build}`, because git doesn't track what it builds"));
        file.spec.setup.build = Some(build.clone());
        if let Err(error) = scheduler::try_checks(host, team(file)?, checkout, start, observer).await {
            ui::warn(format!("that build is left out, so tests that need it won't run: {error}"));
            file.spec.setup.build = None;
        }
    }
    Ok(carried)
}
