//! `remit audit`: loads a team without running it, and shows what each role may do.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use remit_core::env::HostEnv;
use remit_core::ledger::Budget;
use remit_core::policy::{Policies, Policy};
use remit_core::team::{ModelSpec, Team, TeamFile};
use remit_core::types::{Provider, Tool, text};
use remit_runtime::Host;
use remit_runtime::scheduler::{Component, ComponentSet};
use remit_runtime::setup::{self, TeamOptions, policies, trust};
use remit_store::workspace::{Checkout, Start};

use super::flags::TeamArgs;
use super::{Exit, startup, ui};
use crate::report::audit::{self, Audit, Confinement, SandboxStatus};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    team: TeamArgs,
    /// Also show each way in which this team is looser than OLD, policies aside; OLD is a team file, a built-in team, or a commit
    #[arg(long, value_name = "OLD")]
    against: Option<String>,
    /// Exit with 1 if there is a warning, or if --against finds added authority
    #[arg(long)]
    deny_warnings: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

/// A team with its components, which have not been compiled.
struct LoadedTeam {
    file: TeamFile,
    team: Arc<Team>,
    components: BTreeMap<String, Component>,
    /// Whether its default model only stands in for one that `--model` is to give.
    lacks_model: bool,
    /// The repository's files, if there is one and `[[require]]` has patterns.
    files: Vec<String>,
}

impl LoadedTeam {
    fn audit(&self, sandbox: SandboxStatus) -> Audit<'_> {
        let limits = self.team.all_limits(&self.file);
        Audit {
            name: self.file.name(),
            team: &self.team,
            components: &self.components,
            files: &self.files,
            sandbox,
            limits,
        }
    }

    /// Fails if a run of this team would be refused for its policies or its budgets.
    fn check(&self) -> Result<()> {
        let mut safeguards = policies::safeguards_of_team(&self.team, Budget::default(), &self.components);
        for (facts, role) in safeguards.roles.values_mut().zip(self.team.roles.values()) {
            facts.model.take_if(|_| self.lacks_model && role.grant.model.as_deref() == Some("default"));
        }
        policies::check(&self.team, &safeguards)
    }
}

/// The result of `--against`.
struct Comparison {
    old_name: String,
    added: Vec<String>,
}

async fn load(host: &Host, args: &TeamOptions, policies: &Policies) -> Result<LoadedTeam> {
    let mut chosen = args.choose(host.env(), |path, file| match trust::check(host.home(), path, file) {
        // An untrusted file can be audited unless it pulls components, as that would contact an address of its choice.
        Err(_) if file.spec.registry_references().next().is_none() => {
            ui::note("this team file won't run until `remit trust`");
            Ok(())
        }
        checked => checked,
    })?;
    let file = &mut chosen.file;
    // A team that needs a model can be audited before one is chosen.
    let lacks_model = file.grants(Tool::Model) && !file.spec.models.contains_key("default");
    if lacks_model {
        let preset = file.spec.agents.values().find_map(|agent| agent.preset);
        let provider = preset.map_or(Provider::Anthropic, |preset| preset.provider());
        let placeholder = ModelSpec {
            // A preset is refused with a model of another kind.
            provider: Some(provider),
            base_url: (provider == Provider::Compatible).then(|| "http://localhost".into()),
            name: Some("from --model".into()),
            ..ModelSpec::default()
        };
        file.spec.models.insert("default".into(), placeholder);
    }
    let repository = Checkout::repository(args.folder()).ok();
    let start = Start { commit: repository.as_ref().and_then(|found| found.commit("HEAD").ok()?), ..Start::default() };
    chosen.complete(host.env(), repository.as_ref().map(|checkout| (checkout, &start)))?;
    let team = Arc::new(policies.tighten(chosen.file.build()?)?);
    let components = setup::load_components(host, &chosen, &team).await?;
    let files = repository.map(|checkout| policies::files_to_guard(&team, &checkout, start.commit)).transpose()?;
    Ok(LoadedTeam { file: chosen.file, team, components, lacks_model, files: files.unwrap_or_default() })
}

/// Says where `[[require]]` may guard less than it seems to. These are not warnings, because each can be meant.
fn notes_on_requirements(LoadedTeam { team, files, .. }: &LoadedTeam) -> Vec<String> {
    let mut notes = BTreeSet::new();
    for entry in team.requirements.iter().filter(|_| !files.is_empty()) {
        // One that looks misspelt is among the warnings.
        for pattern in entry.unmatched_patterns(files).iter().filter(|pattern| !pattern.looks_misspelt()) {
            notes.insert(pattern.to_string());
        }
    }
    for role in team.policies.iter().flat_map(Policy::required_roles) {
        if !team.policies.iter().any(|policy| policy.pins_component_of(role)) {
            notes.insert(format!(
                "no policy pins `{role}`, so a team can give that name to a component that approves everything"
            ));
        }
    }
    notes.into_iter().collect()
}

/// Starts the sandbox to see whether it works here, if the team needs one.
async fn probe_sandbox(env: HostEnv, team: Arc<Team>, root: PathBuf) -> SandboxStatus {
    let runs_commands = !team.spec.commands.is_empty() || team.holders(Tool::Agent).next().is_some();
    if !team.makes_changes() && !runs_commands && team.spec.checks.is_empty() {
        return SandboxStatus::NotNeeded;
    }
    match remit_runtime::scheduler::try_sandbox(&env, &team, root.components().as_path()).await {
        Ok((sandbox, environment)) => SandboxStatus::Available(Confinement {
            kind: sandbox.kind(),
            gaps: sandbox.gaps(),
            readable_paths: environment.readable_user_paths().to_vec(),
        }),
        Err(error) => SandboxStatus::Unavailable(error.to_string()),
    }
}

/// Compares a team with `old`, which is a built-in team, a team file, or else a commit.
async fn compare(host: &Host, repo: Option<PathBuf>, old: String, new: &LoadedTeam) -> Result<Comparison> {
    let is_team = remit_builtins::find(remit_builtins::TEAMS, &old).is_some()
        || Path::new(&old).is_file()
        || old.ends_with(".toml");
    let options = if is_team {
        TeamOptions { repo, team: Some(old), ..TeamOptions::default() }
    } else {
        TeamOptions { repo, team_from: Some(old), ..TeamOptions::default() }
    };
    let old = load(host, &options, &Policies::default()).await?;
    // What a policy makes up for here would be loose wherever that policy is not.
    let untightened = new.file.build()?;
    let new = Audit { team: &untightened, ..new.audit(SandboxStatus::NotNeeded) };
    let added = audit::added(&old.audit(SandboxStatus::NotNeeded), &new);
    Ok(Comparison { old_name: old.file.name().to_owned(), added })
}

fn print_comparison(Comparison { old_name, added }: &Comparison) {
    if added.is_empty() {
        ui::out(format!("\nIt has no authority that {old_name} lacks."));
    } else {
        let lines: String = added.iter().map(|line| format!("\n  + {}", text::one_line(line, 600))).collect();
        ui::out(format!("\nAdded since {old_name}:{lines}"));
    }
}

pub async fn run(host: &Host, args: Args) -> Result<Exit> {
    let policies = args.team.policy.load(host)?;
    let options = TeamOptions::from(args.team);
    let loaded = load(host, &options, &policies).await?;
    // Starting a sandbox takes as long as the rest of the audit, so the two run in parallel.
    let root = options.own_file()?.with_file_name("");
    let sandbox = tokio::spawn(probe_sandbox(host.env().clone(), loaded.team.clone(), root));
    let component_set = ComponentSet::new(host, loaded.team.clone());
    for (role, component) in &loaded.components {
        component_set.load(role, component, &startup::observer())?;
    }
    let audit = loaded.audit(sandbox.await?);

    let notes = notes_on_requirements(&loaded);
    let comparison = match args.against {
        Some(old) => Some(compare(host, options.repo, old, &loaded).await?),
        None => None,
    };
    let warnings = audit.warnings();
    if args.json {
        let mut json = audit.as_json();
        json["added"] = comparison.as_ref().map(|comparison| comparison.added.clone()).into();
        ui::json(&json);
    } else {
        ui::out(audit.text());
        if let Some(comparison) = &comparison {
            print_comparison(comparison);
        }
        for warning in &warnings {
            ui::warn(warning);
        }
    }
    for note in &notes {
        ui::note(note);
    }
    // This comes last, so that the limits are shown beside the refusal.
    loaded.check()?;
    let is_clean = warnings.is_empty() && comparison.is_none_or(|comparison| comparison.added.is_empty());
    Ok(if args.deny_warnings && !is_clean { Exit::NotDone } else { Exit::Done })
}
