//! `remit rejudge`: repeats past reviews with another verifier, and compares the verdicts.

use std::collections::BTreeMap;

use anyhow::Result;
use remit_core::ledger::Verdict;
use remit_core::policy::{Policies, Safeguards};
use remit_core::team::{Team, TeamFile};
use remit_core::types::{Tool, problem, text};
use remit_runtime::scheduler::{self, Component, Rejudged};
use remit_runtime::setup::{self, ModelOptions, team_files};
use remit_runtime::{Host, transfer};
use remit_store::journal::Reader;
use remit_store::storage::RunRef;
use serde_json::{Value, json};

use super::flags::{ModelArgs, PolicyArgs, parse_role_override};
use super::{Exit, ui};

/// How many of the newest runs are used if none is named.
const RECENT_RUNS: usize = 20;

#[derive(clap::Args)]
pub struct Args {
    /// The runs whose reviews to repeat [default: the last 20]
    #[arg(value_name = "RUN")]
    runs: Vec<String>,
    /// Repeat the reviews of every run that was begun in this home
    #[arg(long, conflicts_with = "runs")]
    all: bool,
    /// The role that gave the verdicts, and the component to try instead
    #[arg(long, value_name = "NAME=COMPONENT", value_parser = parse_role_override)]
    role: (String, String),
    /// Take the role's grant, config, models, commands and MCP servers from this team [default: each run's own, or `code` with --model]
    #[arg(long, value_name = "FILE-or-NAME")]
    team: Option<String>,
    #[command(flatten)]
    model: ModelArgs,
    #[command(flatten)]
    policy: PolicyArgs,
    /// Print a JSON array
    #[arg(long)]
    json: bool,
}

pub async fn run(host: &Host, args: Args) -> Result<Exit> {
    let (role, name) = &args.role;
    let policies = args.policy.load(host)?;
    let component = setup::find_component(host, name, None).await?;
    check_outside_effects(&component)?;
    let override_team = override_team(host, &args)?;

    let mut results = Vec::new();
    let mut failures = Vec::new();
    for stored in choose_runs(host, &args)? {
        let rejudged = match rejudge_run(host, &stored, role, &component, override_team.as_ref(), &policies).await {
            Ok(rejudged) => rejudged,
            Err(error) => {
                failures.push(error.context(format!("can't rejudge {}", stored.id())));
                continue;
            }
        };
        if !args.json {
            for result in &rejudged {
                ui::out(describe(stored.id().as_str(), result));
            }
        }
        results.extend(rejudged);
    }
    let fatal = results.is_empty().then(|| {
        let hint = "name the verifier's role, and runs that got as far as a review";
        failures.pop().unwrap_or_else(|| problem(format!("no role called `{role}` gave a verdict in those runs"), hint))
    });
    for failure in &failures {
        ui::warn(format!("a run is left out. {}", ui::describe_error(failure)));
    }
    if let Some(error) = fatal {
        return Err(error);
    }
    if args.json {
        ui::json(&results.iter().map(as_json).collect());
    } else {
        let left_out = if failures.is_empty() {
            String::new()
        } else {
            format!(", not counting {}", text::count(failures.len(), "run"))
        };
        ui::out(format!(
            "\n{} of {} would differ{left_out}. Nothing was landed or recorded.",
            results.iter().filter(|result| differs(result)).count(),
            text::count(results.len(), "verdict")
        ));
    }
    if !args.runs.is_empty() && !failures.is_empty() {
        let message = format!("{} that you named could not be rejudged", text::count(failures.len(), "run"));
        return Err(problem(message, "see the warnings above"));
    }
    Ok(Exit::Done)
}

/// Refuses a verifier that could deploy, and says so if its calls can reach an MCP server.
fn check_outside_effects(component: &Component) -> Result<()> {
    if component.manifest.tools.contains(&Tool::Deploy) {
        let message = format!("`{}` imports `deploy`, which can act outside the host", component.name);
        return Err(problem(message, "rejudge with a verifier that doesn't"));
    }
    if component.manifest.tools.contains(&Tool::Mcp) {
        ui::note("the verifier's MCP calls are made for real, except to a server that has `ask`");
    }
    Ok(())
}

/// The team from which to take the role's grant and what that refers to, if `--team` or `--model` asks for one.
fn override_team(host: &Host, args: &Args) -> Result<Option<TeamFile>> {
    let name = match &args.team {
        Some(name) => name,
        None if args.model.model.is_some() => "code",
        None => return Ok(None),
    };
    let mut file = team_files::named(name)?;
    ModelOptions::from(args.model.clone()).apply(&mut file)?;
    setup::use_gateways(&mut file.spec, host.env())?;
    let (role, _) = &args.role;
    if args.team.is_some() && !file.spec.roles.contains_key(role) {
        let hint = format!("add [roles.{role}] to it; its roles are {}", text::list(file.spec.roles.keys()));
        return Err(problem(format!("{} has no role `{role}`", file.name()), hint));
    }
    Ok(Some(file))
}

/// The runs that were named, or else the most recent ones that were begun here.
fn choose_runs(host: &Host, args: &Args) -> Result<Vec<RunRef>> {
    if !args.runs.is_empty() {
        return args.runs.iter().map(|name| host.storage().find_run(name)).collect();
    }
    let mut runs = host.storage().runs()?;
    runs.retain(|run| run.import_record().is_ok_and(|record| record.is_none()));
    Ok(if args.all { runs } else { runs.split_off(runs.len().saturating_sub(RECENT_RUNS)) })
}

/// Repeats one run's reviews. There are none if `role` was not a verifier in that run.
async fn rejudge_run(
    host: &Host,
    stored: &RunRef,
    role: &str,
    component: &Component,
    override_team: Option<&TeamFile>,
    policies: &Policies,
) -> Result<Vec<Rejudged>> {
    transfer::check_may_go_on(stored, policies, None)?;
    let header = Reader::open(stored)?.header()?;
    let mut spec = header.team.clone();
    let Some(verifier) = spec.roles.get_mut(role) else { return Ok(Vec::new()) };
    if !verifier.tools.as_ref().is_some_and(|tools| tools.grants(Tool::Verdict)) {
        return Ok(Vec::new());
    }
    if let Some(file) = override_team
        && let Some(replacement) = file.spec.roles.get(role)
    {
        verifier.tools = replacement.tools.clone();
        verifier.config = replacement.config.clone();
        spec.models.extend(file.spec.models.clone());
        spec.mcp.extend(file.spec.mcp.clone());
        spec.agents.extend(file.spec.agents.clone());
        // An online command belongs to its own team's `[setup]`, which the run may not have had.
        let offline = file.spec.commands.iter().filter(|(_, command)| command.online != Some(true));
        spec.commands.extend(offline.map(|(name, command)| (name.clone(), command.clone())));
    }
    // Nothing lands, so only what the verifier can reach and spend is held to the policies.
    let policies = Policies::parse(header.policies.iter().cloned().chain(policies.texts()))?;
    let team = header.adapt(policies.tighten(Team::restore(spec, header.rules)?)?)?;
    policies.check_reach(&Safeguards::of(&team, header.order.budget, &BTreeMap::new()))?;
    policies.check_signer(role, &setup::policies::facts_about(component))?;
    scheduler::rejudge(host, stored, team, role, component).await
}

/// Whether the new verifier decided the other way, or gave no verdict.
fn differs(result: &Rejudged) -> bool {
    match &result.new_verdict {
        Ok(verdict) => matches!(verdict, Verdict::Approved { .. }) != result.original.is_approval(),
        Err(_) => true,
    }
}

fn as_json(result: &Rejudged) -> Value {
    json!({
        "run": result.original.ticket_id,
        "subject": result.original.subject,
        "then": result.original.verdict,
        "now": result.new_verdict.as_ref().ok(),
        "failure": result.new_verdict.as_ref().err(),
        "differs": differs(result),
        "tokens": result.tokens,
    })
}

fn describe(run: &str, result: &Rejudged) -> String {
    let subject = result.original.subject;
    if !differs(result) {
        let verdict = if result.original.is_approval() { "approved" } else { "rejected" };
        return format!("{run} {subject}: the same, {verdict}");
    }
    let then = describe_verdict(&result.original.verdict);
    let now = match &result.new_verdict {
        Ok(verdict) => describe_verdict(verdict),
        Err(failure) => format!("no verdict: {}", text::one_line(failure, 400)),
    };
    format!("{run} {subject}: DIFFERS\n  then {then}\n  now  {now}")
}

fn describe_verdict(verdict: &Verdict) -> String {
    match verdict {
        Verdict::Approved { reason } => format!("approved: {}", text::one_line(reason, 400)),
        Verdict::Rejected { failing_check, .. } => format!("rejected: {}", text::one_line(failing_check, 400)),
    }
}
