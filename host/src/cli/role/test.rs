//! `remit role test`: runs a role's cases, and shows how each went.

use std::path::PathBuf;

use anyhow::Result;
use remit_core::types::{json, problem};
use remit_runtime::Host;
use serde::Serialize;
use serde_json::Value;

use super::{find_or_build, own_cases, select};
use crate::authoring::cases::{Candidate, Case, conformance_cases};
use crate::authoring::{Job, Like};
use crate::cli::{Exit, ui};

/// The most printed text that the description of a crash quotes whole.
const MAX_QUOTED_BYTES: usize = 4000;

#[derive(clap::Args)]
pub struct Args {
    /// A role's folder, which is built first, or a component
    #[arg(default_value = ".", value_name = "DIR-or-COMPONENT")]
    role: String,
    /// The folder of cases [default: cases in DIR]
    #[arg(long, value_name = "DIR")]
    cases: Option<PathBuf>,
    /// Run only the cases that have this in their name; give it again for more
    #[arg(long, value_name = "NAME")]
    case: Vec<String>,
    /// The built-in role whose job it does [default: from role.toml, or from its tools]
    #[arg(long)]
    like: Option<Like>,
    /// Print a JSON array, which also has the requests that each case's model got
    #[arg(long)]
    json: bool,
}

#[derive(Default, Serialize)]
struct CaseResult {
    name: String,
    /// It passed if there are none.
    failures: Vec<String>,
    printed: String,
    output: Value,
    requests: Vec<Value>,
}

pub async fn run(host: &Host, args: Args) -> Result<Exit> {
    // A bad case is reported before the build, which may be slow.
    let mut cases = own_cases(&args.role, args.cases.as_deref(), &args.case)?;
    let (component, project) = find_or_build(host, &args.role).await?;
    let known_job = args.like.map(Job::Like).or(project.map(|project| project.job));
    // A component whose cases all name a team may do any job, so Remit's cases for a guessed one don't apply.
    let has_own_team = known_job.is_none() && !cases.is_empty() && cases.iter().all(Case::names_a_team);
    let job = known_job.unwrap_or_else(|| {
        let like = Like::guess(&component.manifest.tools);
        if !has_own_team && !args.role.starts_with(remit_builtins::PREFIX) {
            ui::note(format!(
                "from its tools, it is taken for a {}; for another job, use `--like`, or name the role's folder",
                like.role()
            ));
        }
        Job::Like(like)
    });
    if let (Job::Like(like), false) = (&job, has_own_team) {
        cases.extend(conformance_cases(*like)?);
    }
    if cases.is_empty() {
        return Err(problem(
            "the role has no cases",
            "write one in its `cases` folder, or name a folder with `--cases`",
        ));
    }
    select(&mut cases, &args.case, |case| &case.name)?;

    let candidate = Candidate { component, job };
    let mut results = Vec::new();
    for case in &cases {
        let result = run_case(host, case, &candidate).await.unwrap_or_else(|error| CaseResult {
            name: case.name.clone(),
            failures: vec![ui::describe_error(&error)],
            ..CaseResult::default()
        });
        if !args.json {
            show(&result);
        }
        results.push(result);
    }
    let failed = results.iter().filter(|result| !result.failures.is_empty()).count();
    if args.json {
        ui::json(&json::value(&results));
    } else {
        ui::out(format!("{} passed, {failed} failed", results.len() - failed));
    }
    Ok(if failed == 0 { Exit::Done } else { Exit::NotDone })
}

async fn run_case(host: &Host, case: &Case, candidate: &Candidate) -> Result<CaseResult> {
    let trial = case.run(host, candidate, None).await?;
    let (failures, output) = (case.failures(&trial)?, trial.task().output.clone());
    Ok(CaseResult { name: case.name.clone(), failures, output, printed: trial.printed, requests: trial.requests })
}

fn show(CaseResult { name, failures, printed, .. }: &CaseResult) {
    ui::out(format!("{}  {name}", if failures.is_empty() { "ok  " } else { "FAIL" }));
    // The description of a crash quotes what the role printed.
    let is_quoted = |line: &str| failures.iter().any(|failure| failure.lines().any(|quoted| quoted.ends_with(line)));
    let is_repeat = !failures.is_empty() && printed.lines().take(1).all(is_quoted) && printed.len() < MAX_QUOTED_BYTES;
    for line in printed.lines().filter(|_| !is_repeat) {
        ui::out(format!("      | {line}"));
    }
    for line in failures.iter().flat_map(|failure| failure.lines()) {
        ui::out(format!("      {line}"));
    }
}
