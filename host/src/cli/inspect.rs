//! `remit inspect`

use anyhow::Result;

use super::{Exit, ui};
use crate::report::table;
use crate::scheduler::Component;
use crate::types::json;

#[derive(clap::Args)]
pub struct Args {
    /// A `.wasm` file, or `builtin:NAME`
    component: String,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Result<Exit> {
    let manifest = Component::find(&args.component)?.manifest;
    if args.json {
        ui::json(&json::value(&manifest));
        return Ok(Exit::Done);
    }
    let listed = |names: Vec<&str>| if names.is_empty() { "none".to_owned() } else { names.join(", ") };
    let mut packages: Vec<_> =
        manifest.wasi.iter().filter_map(|name| name.strip_prefix("wasi:")?.split('/').next()).collect();
    packages.dedup();
    ui::out(table(&[
        vec!["Digest".into(), manifest.digest.to_string()],
        vec!["Tools".into(), listed(manifest.tools.iter().map(|tool| tool.name()).collect())],
        vec!["WASI".into(), format!("{} (inert: no files, sockets or environment)", listed(packages))],
    ]));
    Ok(Exit::Done)
}
