//! `remit audit`: loads a team without running it, and shows what each role may do.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use remit_core::policy::{Policies, Policy};
use remit_core::types::text;
use remit_report::audit::{self, Audit, LoadedTeam, SandboxStatus, load, probe_sandbox};
use remit_runtime::Host;
use remit_runtime::scheduler::ComponentSet;
use remit_runtime::setup::TeamOptions;

use super::flags::TeamArgs;
use super::{Exit, startup, ui};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    team: TeamArgs,
    /// Also show each way in which this team is looser than OLD, policies aside; OLD is a team file, a built-in team, or a commit
    #[arg(long, value_name = "OLD")]
    against: Option<String>,
    /// Audit it for tickets that come from a forge's issues, whose text is outside text
    #[arg(long)]
    issues: bool,
    /// Exit with 1 if there is a warning, or if --against finds added authority
    #[arg(long)]
    deny_warnings: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

/// The result of `--against`.
struct Comparison {
    old_name: String,
    added: Vec<String>,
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

/// Compares a team with `old`, which is a built-in team, a team file, or else a commit.
async fn compare(host: &Host, repo: Option<PathBuf>, old: String, new: &LoadedTeam) -> Result<Comparison> {
    let is_team = remit_builtins::find(remit_builtins::TEAMS, &old).is_some()
        || Path::new(&old).is_file()
        || old.ends_with(".toml");
    let options = if is_team {
        TeamOptions { repo, stands_for_no_file: old == "offline", team: Some(old), ..TeamOptions::default() }
    } else {
        TeamOptions { repo, team_from: Some(old), ..TeamOptions::default() }
    };
    let old = load(host, &options, &Policies::default(), &startup::observer()).await?;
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
    let loaded = load(host, &options, &policies, &startup::observer()).await?;
    // Starting a sandbox takes as long as the rest of the audit, so the two run in parallel.
    let root = options.own_file()?.with_file_name("");
    let sandbox = tokio::spawn(probe_sandbox(host.env().clone(), loaded.team.clone(), root));
    let component_set = ComponentSet::new(host, loaded.team.clone());
    for (role, component) in &loaded.components {
        component_set.load(role, component, &startup::observer())?;
    }
    let audit = Audit { takes_issues: args.issues, ..loaded.audit(sandbox.await?) };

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
