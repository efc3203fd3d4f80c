//! `remit prune`: removes runs, and the files and caches that are no longer needed.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;
use remit_core::team::Time;
use remit_core::types::{Digest, text};
use remit_exec::checks::CacheStore;
use remit_runtime::Host;
use remit_store::home::{BUILDS, TextCache};
use remit_store::journal::{Reader, Select};
use remit_store::storage::RunRef;

use super::{Exit, ui};

const DEFAULT_CACHE_LIFETIME: Duration = Duration::from_secs(30 * 24 * 3600);
/// A run that is just starting has stored its components but has no journal yet, so newer files are kept.
const MIN_UNUSED_FILE_AGE: Duration = Duration::from_secs(3600);

#[derive(clap::Args)]
pub struct Args {
    /// Runs to remove, whether or not they have ended; their branches are kept
    #[arg(value_name = "RUN")]
    runs: Vec<String>,
    /// Remove ended runs older than this, and caches that have been unused this long, such as 30d
    #[arg(long, value_name = "TIME")]
    older_than: Option<Time>,
    /// Remove all build caches, installed environments and text of documents [default: those unused for 30 days]
    #[arg(long)]
    caches: bool,
    /// List the runs that would be removed, and remove nothing
    #[arg(long)]
    dry_run: bool,
}

pub fn run(host: &Host, args: &Args) -> Result<Exit> {
    let runs = runs_to_remove(host, args)?;
    for stored in &runs {
        if !args.dry_run {
            stored.lock()?.remove()?;
        }
        ui::out(format!("{} {}", if args.dry_run { "Would remove" } else { "Removed" }, stored.id()));
    }
    if args.dry_run {
        return Ok(Exit::Done);
    }
    let files = match components_in_use(&host.storage().runs()?) {
        Ok(in_use) => host.storage().remove_unused(&in_use, MIN_UNUSED_FILE_AGE)?,
        Err(error) => {
            ui::warn(format!("no stored component is removed, as a run that can't be read may need it: {error:#}"));
            0
        }
    };
    let unused_for = args.older_than.map_or(DEFAULT_CACHE_LIFETIME, |age| Duration::from_millis(age.0));
    let store = CacheStore { folder: host.home().path.join(BUILDS), cap: u64::MAX };
    let unused_for = if args.caches { Duration::ZERO } else { unused_for };
    let (caches, bytes) = store.prune(unused_for);
    if caches > 0 {
        ui::out(format!("Removed {}, of {} MiB.", text::count(caches, "cache"), bytes.div_ceil(1 << 20)));
    }
    let (texts, bytes) = TextCache(host.home().clone()).prune(unused_for);
    if texts > 0 {
        ui::out(format!("Removed the text of {}, of {} MiB.", text::count(texts, "document"), bytes.div_ceil(1 << 20)));
    }
    let folders = remit_exec::sandbox::sweep(&host.env().temp_dir());
    ui::out(format!(
        "Removed {}, {} and {} left by killed runs.",
        text::count(runs.len(), "run"),
        text::count(files, "unused file"),
        text::count(folders, "folder")
    ));
    Ok(Exit::Done)
}

/// The runs that were named and those that are old enough, each once.
fn runs_to_remove(host: &Host, args: &Args) -> Result<Vec<RunRef>> {
    let mut runs = args.runs.iter().map(|run| host.storage().find_run(run)).collect::<Result<Vec<_>>>()?;
    if let Some(age) = args.older_than {
        let cutoff = jiff::Timestamp::now().as_millisecond().saturating_sub_unsigned(age.0);
        let is_old =
            |reader: Reader| reader.outcome().is_some() && reader.header().is_ok_and(|header| header.started < cutoff);
        runs.extend(host.storage().runs()?.into_iter().filter(|stored| Reader::open(stored).is_ok_and(is_old)));
    }
    runs.sort_by(|a, b| a.id().cmp(b.id()));
    runs.dedup_by(|a, b| a.id() == b.id());
    Ok(runs)
}

/// Every component that these runs started with, ran or were given by a swap.
fn components_in_use(runs: &[RunRef]) -> Result<BTreeSet<Digest>> {
    let mut digests = BTreeSet::new();
    for stored in runs {
        let (header, history) = Reader::open(stored)?.history(Select::Notes)?;
        digests.extend(history.components(&header));
    }
    Ok(digests)
}
