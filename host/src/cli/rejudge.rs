//! `remit rejudge`

use anyhow::Result;
use remit_core::ledger::Verdict;
use remit_core::team::Team;
use remit_core::types::{Tool, problem, text};
use remit_runtime::Host;
use remit_runtime::scheduler::{self, Rejudged};
use remit_runtime::setup::{self, ModelOptions, team_files};
use remit_store::journal::Reader;
use serde_json::json;

use super::flags::{ModelArgs, assignment};
use super::{Exit, ui};

/// With no run named, this many of the newest are tried.
const RECENT: usize = 20;

#[derive(clap::Args)]
pub struct Args {
    /// The runs whose reviews to repeat [default: the last 20]
    #[arg(value_name = "RUN")]
    runs: Vec<String>,
    /// The role that gave the verdicts, and the component to try in its place
    #[arg(long, value_name = "NAME=COMPONENT", value_parser = assignment)]
    role: (String, String),
    /// Take the role's grant, config and models from this team [default: each run's own, or `code` with --model]
    #[arg(long, value_name = "FILE-or-NAME")]
    team: Option<String>,
    #[command(flatten)]
    model: ModelArgs,
    /// Print a JSON array
    #[arg(long)]
    json: bool,
}

pub async fn run(host: &Host, args: Args) -> Result<Exit> {
    let (role, name) = &args.role;
    let component = setup::find_component(host, name, None).await?;
    let mut lender =
        args.team.as_deref().or(args.model.model.as_ref().map(|_| "code")).map(team_files::named).transpose()?;
    lender.iter_mut().try_for_each(|file| ModelOptions::from(args.model.clone()).apply(file))?;
    let mut dirs = args.runs.iter().map(|run| host.storage().find_run(run)).collect::<Result<Vec<_>>>()?;
    dirs.extend(host.storage().runs()?.into_iter().rev().take(if args.runs.is_empty() { RECENT } else { 0 }).rev());

    let mut all = Vec::new();
    for stored in dirs {
        let rejudge = async {
            let header = Reader::open(&stored)?.header()?;
            let mut spec = header.team;
            let Some(own) = spec
                .roles
                .get_mut(role)
                .filter(|own| own.tools.as_ref().is_some_and(|tools| tools.grants(Tool::Verdict)))
            else {
                return Ok(Vec::new());
            };
            if let Some((lent, file)) = lender.as_ref().and_then(|file| Some((file.spec.roles.get(role)?, file))) {
                (own.tools, own.config) = (lent.tools.clone(), lent.config.clone());
                spec.models.extend(file.spec.models.clone());
            }
            scheduler::rejudge(host, &stored, Team::restore(spec, header.rules)?, role, &component).await
        };
        let found = rejudge.await.map_err(|error| error.context(format!("can't rejudge {}", stored.id())))?;
        found.iter().filter(|_| !args.json).for_each(|one| ui::out(describe(stored.id().as_str(), one)));
        all.extend(found);
    }
    if all.is_empty() {
        return Err(problem(
            format!("no role called `{role}` gave a verdict in those runs"),
            "name the verifier's role, and runs that got as far as a review",
        ));
    }
    if args.json {
        let row = |one: &Rejudged| json!({ "run": one.then.ticket_id, "subject": one.then.subject, "then": one.then.verdict, "now": one.now.as_ref().ok(), "failure": one.now.as_ref().err(), "differs": differs(one), "tokens": one.tokens });
        ui::json(&all.iter().map(row).collect());
    } else {
        ui::out(format!(
            "\n{} of {} would differ. Nothing was landed or recorded.",
            all.iter().filter(|one| differs(one)).count(),
            text::count(all.len(), "verdict")
        ));
    }
    Ok(Exit::Done)
}

fn differs(one: &Rejudged) -> bool {
    one.now.as_ref().map_or(true, |now| matches!(now, Verdict::Approved { .. }) != one.then.is_approval())
}

fn describe(run: &str, one: &Rejudged) -> String {
    let told = |verdict: &Verdict| match verdict {
        Verdict::Approved { reason } => format!("approved: {}", text::line(reason, 400)),
        Verdict::Rejected { failing_check, .. } => format!("rejected: {}", text::line(failing_check, 400)),
    };
    match differs(one) {
        false => format!(
            "{run} {}: the same, {}",
            one.then.subject,
            if one.then.is_approval() { "approved" } else { "rejected" }
        ),
        true => {
            let now = one.now.as_ref().map_or_else(|failure| format!("no verdict: {}", text::line(failure, 400)), told);
            format!("{run} {}: DIFFERS\n  then {}\n  now  {now}", one.then.subject, told(&one.then.verdict))
        }
    }
}
