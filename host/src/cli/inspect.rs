//! `remit inspect`: shows a component's digest, tools and signer.

use anyhow::Result;
use remit_core::types::json;
use remit_runtime::Host;
use remit_runtime::scheduler::Component;
use remit_runtime::setup::find_component;
use remit_runtime::wasm::signature;

use super::{Exit, ui};
use remit_report::table;

#[derive(clap::Args)]
pub struct Args {
    /// A `.wasm` file, `builtin:NAME`, or `oci://…`
    component: String,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub async fn run(host: &Host, args: Args) -> Result<Exit> {
    let Component { manifest, bytes, .. } = find_component(host, &args.component, None).await?;
    let signer = signature::signer(&bytes).map(|key| key.map(|key| key.fingerprint(Default::default()).to_string()));
    if args.json {
        let mut object = json::value(&manifest);
        // A component whose signature is not valid has no signer.
        object["signer"] = signer.unwrap_or_default().into();
        ui::json(&object);
        return Ok(Exit::Done);
    }
    let listed = |names: Vec<&str>| if names.is_empty() { "none".to_owned() } else { names.join(", ") };
    let mut packages: Vec<_> =
        manifest.wasi.iter().filter_map(|name| name.strip_prefix("wasi:")?.split('/').next()).collect();
    packages.dedup();
    let signer = match signer {
        Ok(Some(fingerprint)) => fingerprint,
        Ok(None) => "none".to_owned(),
        Err(error) => format!("none: it {error}"),
    };
    ui::out(table(&[
        vec!["Digest".into(), manifest.digest.to_string()],
        vec!["Tools".into(), listed(manifest.tools.iter().map(|tool| tool.name()).collect())],
        vec!["Signer".into(), signer],
        vec!["WASI".into(), format!("{} (inert: no files, sockets or environment)", listed(packages))],
    ]));
    Ok(Exit::Done)
}
