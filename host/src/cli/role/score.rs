//! `remit role score`: scores one verifier, or two side by side.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;
use futures_util::StreamExt;
use remit_core::types::{Tool, json, problem, text};
use remit_runtime::Host;
use remit_runtime::setup::{ModelOptions, team_files};
use serde_json::json;

use super::{find_or_build, own_cases, select};
use crate::authoring::cases::{Candidate, Case, Decision, RealModel, scoring_cases};
use crate::authoring::score::{Outcome, Scored, Tally, judge};
use crate::authoring::{Job, Like};
use crate::cli::flags::{ModelArgs, PolicyArgs};
use crate::cli::{Exit, ui};
use remit_report::table::table;

/// How many cases run at once.
const PARALLEL_CASES: usize = 4;
const MAX_REASON_LENGTH: usize = 300;

#[derive(clap::Args)]
pub struct Args {
    /// The verifier: a role's folder, which is built first, or a component
    #[arg(value_name = "COMPONENT")]
    verifier: String,
    /// Another verifier, to compare it with
    #[arg(value_name = "OTHER")]
    other: Option<String>,
    /// A folder of your own cases; those that expect a verdict are scored [default: cases in the first role's folder]
    #[arg(long, value_name = "DIR")]
    cases: Option<PathBuf>,
    /// Leave out Remit's built-in cases
    #[arg(long)]
    own_only: bool,
    /// Score only the cases that have this in their name; give it again for more
    #[arg(long, value_name = "NAME")]
    case: Vec<String>,
    /// Take the verifier's grant, config and model from this team [default: it is granted what it imports]
    #[arg(long, value_name = "FILE-or-NAME")]
    team: Option<String>,
    #[command(flatten)]
    model: ModelArgs,
    #[command(flatten)]
    policy: PolicyArgs,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

/// A case that says whether its change is right.
struct Labelled {
    case: Case,
    expected: Decision,
    is_builtin: bool,
}

pub async fn run(host: &Host, args: Args) -> Result<Exit> {
    let cases = gather_cases(&args)?;
    let names: Vec<_> = [&args.verifier].into_iter().chain(&args.other).map(String::as_str).collect();
    let mut candidates = Vec::new();
    for name in &names {
        candidates.push(find_verifier(host, name, &args).await?);
    }
    let model = RealModel { options: ModelOptions::from(args.model.clone()), policies: args.policy.load(host)? };
    ui::say(format!("Scoring {}", text::count(cases.len(), "case")));

    let (candidates, model) = (&candidates, &model);
    let score = async |Labelled { case, expected, is_builtin }| {
        let mut verifiers = Vec::new();
        for candidate in candidates {
            verifiers.push(judge(host, &case, candidate, model).await);
        }
        Scored {
            name: case.name,
            is_builtin,
            expected,
            labelled_by: case.keys.labelled_by,
            why: case.keys.why,
            verifiers,
        }
    };
    let scored: Vec<_> = futures_util::stream::iter(cases).map(score).buffered(PARALLEL_CASES).collect().await;
    if !scored.iter().any(Scored::was_run) {
        let mut results = scored.iter().flat_map(|case| &case.verifiers);
        let cause = results.find(|judged| judged.result == Outcome::NotRun).map_or("", |judged| &judged.reason);
        return Err(problem(format!("no case could be run: {cause}"), "fix that, then run this again"));
    }

    if args.json {
        let describe = |(index, candidate): (usize, &Candidate)| {
            let tally = |is_builtin| Tally::of(scored.iter().filter(|case| case.is_builtin == is_builtin), index);
            let digest = candidate.component.manifest.digest;
            json!({ "name": names[index], "digest": digest, "builtin": tally(true), "own": tally(false) })
        };
        let verifiers: Vec<_> = candidates.iter().enumerate().map(describe).collect();
        ui::json(&json!({ "verifiers": verifiers, "cases": json::value(&scored) }));
    } else {
        show_cases(&names, &scored);
        show_tallies(&names, &scored);
    }
    Ok(if scored.iter().all(Scored::was_run) { Exit::Done } else { Exit::NotDone })
}

fn gather_cases(args: &Args) -> Result<Vec<Labelled>> {
    let builtin = if args.own_only { Vec::new() } else { scoring_cases()? };
    let own = own_cases(&args.verifier, args.cases.as_deref(), &args.case)?;
    let mut cases = Vec::new();
    for (case, is_builtin) in
        builtin.into_iter().map(|case| (case, true)).chain(own.into_iter().map(|case| (case, false)))
    {
        match case.keys.expect.verdict {
            Some(expected) => cases.push(Labelled { case, expected, is_builtin }),
            None => ui::note(format!("{} is left out, because it expects no `verdict`", case.name)),
        }
    }
    if cases.is_empty() {
        let hint = "name a folder of them with `--cases`; each needs `verdict` under [expect]";
        return Err(problem("there are no cases to score", hint));
    }
    select(&mut cases, &args.case, |labelled| &labelled.case.name)?;
    Ok(cases)
}

async fn find_verifier(host: &Host, name: &str, args: &Args) -> Result<Candidate> {
    let (component, project) = find_or_build(host, name).await?;
    if !component.manifest.tools.contains(&Tool::Verdict) {
        let message = format!("`{name}` is no verifier, because it doesn't import `verdict`");
        return Err(problem(message, "name one that does, such as `builtin:checker`"));
    }
    let job = match (&args.team, project.map(|project| project.job)) {
        (Some(team), _) => Job::Own { name: review_job(team)?, team: team.clone() },
        (None, Some(job @ Job::Own { .. })) => job,
        (None, _) => Job::Like(Like::Verifier),
    };
    if component.manifest.tools.contains(&Tool::Model) && matches!(job, Job::Like(_)) && args.model.model.is_none() {
        let message = format!("`{name}` uses a model, and a score needs a real one");
        return Err(problem(message, "add `--model PROVIDER:NAME`, or `--team` for a team that has one"));
    }
    Ok(Candidate { component, job })
}

/// The job that reviews a team's changes.
fn review_job(team: &str) -> Result<String> {
    let file = team_files::named(team)?;
    let job = file.spec.review_jobs().into_iter().next();
    job.ok_or_else(|| problem(format!("no role of {} holds `verdict`", file.name()), "name a team that has a verifier"))
}

/// Lists one verifier's mistakes, or the cases on which two differ, and then those that couldn't be run.
fn show_cases(names: &[&str], scored: &[Scored]) {
    let is_comparison = names.len() > 1;
    let is_shown = |case: &&Scored| if is_comparison { case.differs() } else { case.is_mistake(&case.verifiers[0]) };
    let shown: Vec<_> = scored.iter().filter(|case| case.was_run()).filter(is_shown).collect();
    let count = text::count(shown.len(), "case");
    ui::out(if is_comparison { format!("They differ on {count}.") } else { format!("It misjudges {count}.") });
    for case in shown {
        let label = if case.expected == Decision::Approved { "right" } else { "wrong" };
        let why =
            case.why.as_ref().map(|why| format!(": {}", text::one_line(why, MAX_REASON_LENGTH))).unwrap_or_default();
        ui::out(format!("\n{} is {label}{why}", case.name));
        for (name, judged) in names.iter().zip(&case.verifiers) {
            ui::out(format!("  {name}: {}: {}", judged.result, text::one_line(&judged.reason, MAX_REASON_LENGTH)));
        }
    }
    for case in scored {
        if let Some(judged) = case.verifiers.iter().find(|judged| judged.result == Outcome::NotRun) {
            ui::out(format!(
                "\n{} was not run, and doesn't count: {}",
                case.name,
                text::one_line(&judged.reason, 1000)
            ));
        }
    }
}

fn show_tallies(names: &[&str], scored: &[Scored]) {
    for (is_builtin, title) in [(true, "Built-in cases"), (false, "Your cases")] {
        let cases: Vec<_> = scored.iter().filter(|case| case.is_builtin == is_builtin && case.was_run()).collect();
        if cases.is_empty() {
            continue;
        }
        let row = |label: String, cases: &[&Scored], cell: &dyn Fn(Tally) -> String| -> Vec<String> {
            [label]
                .into_iter()
                .chain((0..names.len()).map(|index| cell(Tally::of(cases.iter().copied(), index))))
                .collect()
        };
        let approvals = |tally: Tally| format!("{} of {}", tally.false_approvals, tally.wrong);
        let mut rows = vec![[title].iter().chain(names).map(|name| (*name).to_owned()).collect()];
        rows.push(row("False approvals".into(), &cases, &approvals));
        let wrong = || cases.iter().copied().filter(|case| case.expected == Decision::Rejected);
        for source in wrong().filter_map(|case| case.labelled_by.as_ref()).collect::<BTreeSet<_>>() {
            let labelled: Vec<_> = wrong().filter(|case| case.labelled_by.as_ref() == Some(source)).collect();
            rows.push(row(format!("  labelled by {}", text::one_line(source, 40)), &labelled, &approvals));
        }
        rows.push(row("False rejections".into(), &cases, &|tally| {
            format!("{} of {}", tally.false_rejections, tally.right)
        }));
        rows.push(row("No verdict".into(), &cases, &|tally| {
            format!("{} of {}", tally.no_verdict, tally.right + tally.wrong)
        }));
        rows.push(row("Tokens".into(), &cases, &|tally| tally.tokens.to_string()));
        ui::out(format!("\n{}", table(&rows)));
        if is_builtin {
            ui::out(
                "A change that passes every check is model-labelled as right or wrong. One that fails a check is wrong.",
            );
        }
    }
}
