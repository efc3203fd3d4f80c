//! `remit runs`: lists the runs in the home, newest first.

use anyhow::Result;
use remit_core::types::text;
use remit_runtime::Host;
use remit_store::journal::{Reader, Select};
use remit_store::storage::RunRef;
use serde_json::{Value, json};

use super::{Exit, ui};
use remit_report::{table, title_of};

#[derive(clap::Args)]
pub struct Args {
    /// Print a JSON array
    #[arg(long)]
    json: bool,
}

pub fn run(host: &Host, args: &Args) -> Result<Exit> {
    let describe = |stored: &RunRef| {
        row(stored)
            .unwrap_or_else(|error| json!({ "run": stored.id(), "status": "unreadable", "goal": error.to_string() }))
    };
    let runs: Vec<_> = host.storage().runs()?.iter().rev().map(describe).collect();
    if args.json {
        ui::json(&Value::Array(runs));
    } else if runs.is_empty() {
        ui::out("No runs yet. Start one with `remit demo` or `remit run`.");
    } else {
        let mut rows = vec![["RUN", "STATUS", "GOAL", "REPOSITORY", "BRANCH"].map(String::from).to_vec()];
        rows.extend(runs.iter().map(|run| {
            let cell = |key| match (key, run[key].as_str().unwrap_or_default()) {
                ("goal", goal) => title_of(goal, 60),
                (_, value) => text::one_line(value, 60),
            };
            ["run", "status", "goal", "repo", "branch"].map(cell).to_vec()
        }));
        ui::out(table(&rows));
    }
    Ok(Exit::Done)
}

/// One run, as an element of the array that `--json` prints.
fn row(stored: &RunRef) -> Result<Value> {
    let reader = Reader::open(stored)?;
    let header = reader.header()?;
    let outcome = reader.outcome();
    let status = match &outcome {
        Some(outcome) => json!(outcome.status),
        None if has_open_question(stored)? => json!("waiting"),
        None if stored.is_live() => json!("running"),
        None => json!("stopped"),
    };
    let branch = outcome.and_then(|outcome| outcome.published).map(|published| published.branch);
    let branch = branch.filter(|_| header.reviewed.is_none());
    Ok(json!({
        "run": stored.id(),
        "status": status,
        "goal": header.info.goal,
        "branch": branch,
        "repo": header.root.to_string_lossy(),
    }))
}

fn has_open_question(stored: &RunRef) -> Result<bool> {
    let (_, history) = Reader::open(stored)?.history(Select::Notes)?;
    Ok(history.questions().next().is_some())
}
