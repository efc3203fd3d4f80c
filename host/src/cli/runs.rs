//! `remit runs`

use anyhow::Result;
use remit_core::types::text;
use remit_store::journal::{Home, Reader, RunDir, Select};
use serde_json::{Value, json};

use super::{Exit, ui};
use crate::report::table;

#[derive(clap::Args)]
pub struct Args {
    /// Print a JSON array
    #[arg(long)]
    json: bool,
}

pub fn run(home: &Home, args: &Args) -> Result<Exit> {
    let describe = |dir: &RunDir| {
        row(dir).unwrap_or_else(|error| json!({ "run": dir.id, "status": "unreadable", "goal": error.to_string() }))
    };
    let runs: Vec<_> = home.runs().iter().rev().map(describe).collect();
    if args.json {
        ui::json(&Value::Array(runs));
    } else if runs.is_empty() {
        ui::out("No runs yet. Start one with `remit demo` or `remit run`.");
    } else {
        let mut rows = vec![["RUN", "STATUS", "GOAL", "REPOSITORY", "BRANCH"].map(String::from).to_vec()];
        rows.extend(runs.iter().map(|run| {
            ["run", "status", "goal", "repo", "branch"]
                .map(|key| text::line(run[key].as_str().unwrap_or_default(), 60))
                .to_vec()
        }));
        ui::out(table(&rows));
    }
    Ok(Exit::Done)
}

fn row(dir: &RunDir) -> Result<Value> {
    let reader = Reader::open(dir)?;
    let (header, outcome) = (reader.header()?, reader.outcome());
    let status = match &outcome {
        Some(outcome) => json!(outcome.status),
        None if Reader::open(dir)?.history(Select::Notes)?.1.questions().next().is_some() => json!("waiting"),
        None if dir.is_live() => json!("running"),
        None => json!("stopped"),
    };
    let branch = outcome.and_then(|outcome| outcome.published).map(|published| published.branch);
    Ok(
        json!({ "run": dir.id, "status": status, "goal": header.info.goal, "branch": branch, "repo": header.root.to_string_lossy() }),
    )
}
