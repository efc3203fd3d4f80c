//! `remit report`: writes a run as an HTML page.

use std::path::PathBuf;

use anyhow::Result;
use remit_core::types::Hint;
use remit_runtime::Host;
use remit_store::journal::{Reader, Select};
use remit_store::workspace::Workspace;

use super::{Exit, ui};
use remit_report::html::Page;

#[derive(clap::Args)]
pub struct Args {
    /// The run's id, its last digits, or `last`
    run: String,
    /// Where to write the page; `-` is standard output [default: a file in the home]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub fn run(host: &Host, args: Args) -> Result<Exit> {
    let stored = host.storage().find_run(&args.run)?;
    let (header, history) = Reader::open(&stored)?.history(Select::All)?;
    let page = Page { header: &header, history: &history, workspace: &Workspace::open_run(&stored)? }.render()?;
    let path = match (args.output, host.home().run_folder(stored.id())) {
        (Some(path), _) => path,
        (None, folder) if folder.exists() => folder.join("report.html"),
        // A run in a database has no folder.
        (None, _) => host.home().create_folder("reports")?.join(format!("{}.html", stored.id())),
    };
    if path.as_os_str() == "-" {
        ui::bytes(page.as_bytes());
    } else {
        std::fs::write(&path, page)
            .or_problem(format!("can't write `{}`", path.display()), "name another file with `-o`")?;
        ui::out(path.display().to_string());
    }
    Ok(Exit::Done)
}
