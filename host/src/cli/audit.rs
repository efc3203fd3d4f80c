//! `remit audit`

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use remit_core::env::HostEnv;
use remit_core::team::{ModelSpec, Team, TeamFile};
use remit_core::types::{Provider, Tool};
use remit_exec::sandbox::{Environment, Sandbox};
use remit_runtime::Host;
use remit_runtime::scheduler::{Component, ComponentSet};
use remit_runtime::setup::{self, TeamOptions, trust};

use super::flags::TeamArgs;
use super::{Exit, startup, ui};
use crate::report::audit::{self, Audit, Confinement};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    team: TeamArgs,
    /// Also show what authority this team has that another lacks: a team file, a built-in team, or a commit's remit.toml
    #[arg(long, value_name = "OLD")]
    against: Option<String>,
    /// Exit with 1 if there is a warning or, with --against, added authority
    #[arg(long)]
    deny_warnings: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

async fn load(host: &Host, args: &TeamOptions) -> Result<(TeamFile, Arc<Team>, BTreeMap<String, Component>)> {
    let mut chosen = args.choose(host.env(), |path, file| match trust::check(host.home(), path, file) {
        // Looking at its components would mean calling an address of its choice.
        Err(_) if file.spec.pulled().next().is_none() => {
            ui::note("this team file won't run until `remit trust`");
            Ok(())
        }
        checked => checked,
    })?;
    let file = &mut chosen.file;
    if file.grants(Tool::Model) && !file.spec.models.contains_key("default") {
        let unnamed = ModelSpec {
            provider: Some(Provider::Anthropic),
            name: Some("from --model".into()),
            ..ModelSpec::default()
        };
        file.spec.models.insert("default".into(), unnamed);
    }
    setup::add_default_commands(file);
    let team = Arc::new(file.build()?);
    let components = setup::load_components(host, &chosen, &team).await?;
    Ok((chosen.file, team, components))
}

/// The sandbox in force and its gaps, for a team that needs one.
async fn probe(env: HostEnv, team: Arc<Team>, root: PathBuf) -> Option<Result<Confinement, String>> {
    if !team.makes_changes() && team.spec.commands.is_empty() && team.spec.checks.is_empty() {
        return None;
    }
    let found = remit_runtime::scheduler::try_sandbox(&env, &team, root.components().as_path()).await;
    let describe = |(sandbox, tools): (Sandbox, Environment)| Confinement {
        kind: sandbox.kind(),
        gaps: sandbox.gaps(),
        lent: tools.lent().to_vec(),
    };
    Some(found.map(describe).map_err(|error| error.to_string()))
}

pub async fn run(host: &Host, args: Args) -> Result<Exit> {
    let options = TeamOptions::from(args.team);
    let (file, team, components) = load(host, &options).await?;
    // A real launch takes as long as all the rest, so it runs beside it.
    let sandbox = tokio::spawn(probe(host.env().clone(), team.clone(), options.own_file()?.with_file_name("")));
    let component_set = ComponentSet::new(host, team.clone());
    for (role, component) in &components {
        component_set.load(role, component, &startup::observer())?;
    }
    let sandbox = sandbox.await?;
    let new = Audit { name: file.name(), team: &team, components: &components, sandbox };

    let mut added = None;
    if let Some(old) = args.against {
        let is_team = remit_builtins::find(remit_builtins::TEAMS, &old).is_some()
            || std::path::Path::new(&old).is_file()
            || old.ends_with(".toml");
        let (team, team_from) = if is_team { (Some(old), None) } else { (None, Some(old)) };
        let (file, team, components) =
            load(host, &TeamOptions { repo: options.repo, team, team_from, ..TeamOptions::default() }).await?;
        added = Some((
            audit::added(&Audit { name: file.name(), team: &team, components: &components, sandbox: None }, &new),
            file.name().to_owned(),
        ));
    }
    let warnings = new.warnings();
    if args.json {
        let mut json = new.as_json();
        json["added"] = added.as_ref().map(|(added, _)| added.clone()).into();
        ui::json(&json);
    } else {
        ui::out(new.text());
        match &added {
            Some((added, old)) if added.is_empty() => ui::out(format!("\nIt has no authority that {old} lacks.")),
            Some((added, old)) => ui::out(format!(
                "\nAdded since {old}:{}",
                added
                    .iter()
                    .map(|line| format!("\n  + {}", remit_core::types::text::line(line, 600)))
                    .collect::<String>()
            )),
            None => {}
        }
        warnings.iter().for_each(ui::warn);
    }
    let is_clean = warnings.is_empty() && added.is_none_or(|(added, _)| added.is_empty());
    Ok(if args.deny_warnings && !is_clean { Exit::NotDone } else { Exit::Done })
}
