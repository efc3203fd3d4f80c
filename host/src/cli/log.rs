//! `remit log`: prints a run's journal.

use anyhow::Result;
use remit_core::journal::Record;
use remit_core::types::text;
use remit_runtime::Host;
use remit_store::journal::{Reader, Select};
use remit_store::storage::RunRef;

use super::{Exit, ui};
use remit_report::{elapsed, events, trace};

#[derive(clap::Args)]
pub struct Args {
    /// The run's id, its last digits, or `last`
    run: String,
    /// Show every host call, not only those that were refused
    #[arg(long)]
    calls: bool,
    /// Show one row for each task: its parent, items, calls, tokens, latency, and whether one attempt achieved it
    #[arg(long, conflicts_with = "calls")]
    tasks: bool,
    /// Print one JSON object on each line, including every call
    #[arg(long)]
    json: bool,
}

pub fn run(host: &Host, args: &Args) -> Result<Exit> {
    let stored = host.storage().find_run(&args.run)?;
    if args.tasks {
        print_tasks(&stored, args.json)?;
    } else {
        print_records(&stored, args)?;
    }
    Ok(Exit::Done)
}

fn print_tasks(stored: &RunRef, json: bool) -> Result<()> {
    let (_, history) = Reader::open(stored)?.history(Select::All)?;
    if json {
        for row in trace::rows(&history) {
            ui::json(&row);
        }
    } else {
        ui::out(trace::text(&history));
    }
    Ok(())
}

fn print_records(stored: &RunRef, args: &Args) -> Result<()> {
    Reader::open(stored)?.read(Select::All, &[], |entry| {
        if !args.json {
            for line in describe(stored, &entry.record, args.calls) {
                ui::out(format!("{:>7} {line}", elapsed(entry.at)));
            }
        } else if let Some(object) = events::as_json(&entry)? {
            ui::json(&object);
        }
        Ok(())
    })?;
    Ok(())
}

/// The lines for one record. Without `all_calls`, only the calls and requests that failed are shown.
fn describe(stored: &RunRef, record: &Record, all_calls: bool) -> Vec<String> {
    let one_line = |text: &str| text::one_line(text, 400);
    match record {
        Record::Header(header) => {
            vec![format!("{} begins on {} with {}", stored.id(), header.info.base.short(), header.team_name)]
        }
        Record::Note(note) => vec![events::describe(note)],
        Record::Call(call) if all_calls || call.refusal().is_some() => vec![events::describe_call(call)],
        Record::Setup(setup) => {
            let requests = text::count(setup.requests.len(), "request");
            let mut lines = vec![format!("setup runs `{}`, with {requests}", one_line(&setup.command))];
            for request in setup.requests.iter().filter(|request| all_calls || request.status >= 400) {
                let method = one_line(&request.method);
                lines.push(format!("setup asks {method} {}: {}", one_line(&request.url), request.status));
            }
            lines
        }
        Record::SignKey(key) => vec![format!("the run is to be signed by {}", one_line(&key.fingerprint))],
        Record::Log { agent, text } => {
            text.lines().map(|line| format!("{agent} printed: {}", one_line(line))).collect()
        }
        Record::Draft { agent, change } => {
            vec![format!("{agent} had changed {} when it was stopped", one_line(&text::list(&change.paths)))]
        }
        _ => Vec::new(),
    }
}
