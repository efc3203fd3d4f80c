//! `remit log`

use anyhow::Result;
use remit_core::journal::Record;
use remit_core::types::text;
use remit_runtime::Host;
use remit_store::journal::{Reader, Select};

use super::{Exit, ui};
use crate::report::{elapsed, events, trace};

#[derive(clap::Args)]
pub struct Args {
    run: String,
    /// Show every host call, not only those that were refused
    #[arg(long)]
    calls: bool,
    /// Show one row for each task: its parent, items, calls, tokens, latency, and whether it was clean
    #[arg(long, conflicts_with = "calls")]
    tasks: bool,
    /// Print one JSON object a line, calls included
    #[arg(long)]
    json: bool,
}

pub fn run(host: &Host, args: &Args) -> Result<Exit> {
    let stored = host.storage().find_run(&args.run)?;
    if args.tasks {
        let history = Reader::open(&stored)?.history(Select::All)?.1;
        if args.json {
            trace::rows(&history).for_each(|row| ui::json(&row))
        } else {
            ui::out(trace::text(&history))
        }
        return Ok(Exit::Done);
    }
    Reader::open(&stored)?.read(Select::All, &[], |entry| {
        let lines = match &entry.record {
            _ if args.json => {
                events::as_json(&entry).iter().for_each(ui::json);
                Vec::new()
            }
            Record::Header(header) => {
                vec![format!("{} begins on {} with {}", stored.id(), header.info.base.short(), header.team_name)]
            }
            Record::Note(note) => vec![events::describe(note)],
            Record::Call(call) if args.calls || call.refusal().is_some() => vec![events::describe_call(call)],
            Record::Setup(setup) => {
                let ran = format!(
                    "setup runs `{}`, with {}",
                    text::line(&setup.command, 400),
                    text::count(setup.requests.len(), "request")
                );
                let shown = setup.requests.iter().filter(|request| args.calls || request.status >= 400);
                let requests = shown.map(|request| {
                    format!(
                        "setup asks {} {}: {}",
                        text::line(&request.method, 400),
                        text::line(&request.url, 400),
                        request.status
                    )
                });
                std::iter::once(ran).chain(requests).collect()
            }
            Record::Log { agent, text } => {
                text.lines().map(|line| format!("{agent} printed: {}", text::line(line, 400))).collect()
            }
            Record::Draft { agent, change } => {
                vec![format!("{agent} had changed {} when it was stopped", text::line(&text::list(&change.paths), 400))]
            }
            _ => Vec::new(),
        };
        lines.iter().for_each(|line| ui::out(format!("{:>7} {line}", elapsed(entry.at))));
        Ok(())
    })?;
    Ok(Exit::Done)
}
