//! `remit prune`

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;
use remit_core::team::Time;
use remit_core::types::text;
use remit_exec::checks::CacheStore;
use remit_runtime::Host;
use remit_store::home::BUILDS;
use remit_store::journal::{Reader, Select};

use super::{Exit, ui};

const CACHES_ARE_KEPT_FOR: Duration = Duration::from_secs(30 * 24 * 3600);

#[derive(clap::Args)]
pub struct Args {
    /// Runs to remove, ended or not; their branches stay
    #[arg(value_name = "RUN")]
    runs: Vec<String>,
    /// Remove the ended runs that began, and the caches last used, longer ago than this, like 30d
    #[arg(long, value_name = "TIME")]
    older_than: Option<Time>,
    /// Remove all build caches and installed environments [default: those unused for 30 days]
    #[arg(long)]
    caches: bool,
    /// Only say which runs would go
    #[arg(long)]
    dry_run: bool,
}

pub fn run(host: &Host, args: &Args) -> Result<Exit> {
    let mut doomed = args.runs.iter().map(|run| host.storage().find_run(run)).collect::<Result<Vec<_>>>()?;
    if let Some(age) = args.older_than {
        let before = jiff::Timestamp::now().as_millisecond().saturating_sub_unsigned(age.0);
        let is_old =
            |reader: Reader| reader.outcome().is_some() && reader.header().is_ok_and(|header| header.started < before);
        doomed.extend(host.storage().runs()?.into_iter().filter(|stored| Reader::open(stored).is_ok_and(is_old)));
    }
    doomed.sort_by(|one, other| one.id().cmp(other.id()));
    doomed.dedup_by(|one, other| one.id() == other.id());
    for stored in &doomed {
        if !args.dry_run {
            stored.lock()?.remove()?;
        }
        ui::out(format!("{} {}", if args.dry_run { "Would remove" } else { "Removed" }, stored.id()));
    }
    if args.dry_run {
        return Ok(Exit::Done);
    }
    // A run that can't be read might need any component.
    let used = host.storage().runs()?.into_iter().try_fold(BTreeSet::new(), |mut used, stored| {
        let (header, history) = Reader::open(&stored)?.history(Select::Notes)?;
        let attempts = history.tasks.iter().flat_map(|task| &task.attempts).map(|attempt| attempt.digest);
        used.extend(header.info.digests.into_values().chain(attempts).chain(history.swapped_in.iter().copied()));
        anyhow::Ok(used)
    });
    // A run that is just beginning has stored its components, and has no journal yet.
    let files = used.map_or(Ok(0), |used| host.home().remove_unused(&used, Duration::from_secs(3600)))?;
    let unused_for = args.older_than.map_or(CACHES_ARE_KEPT_FOR, |age| Duration::from_millis(age.0));
    let store = CacheStore { folder: host.home().path.join(BUILDS), cap: u64::MAX };
    let (caches, bytes) = store.prune(if args.caches { Duration::ZERO } else { unused_for });
    if caches > 0 {
        ui::out(format!("Removed {}, of {} MiB.", text::count(caches, "cache"), bytes.div_ceil(1 << 20)));
    }
    let copies = remit_exec::sandbox::sweep(&host.env().temp_dir());
    ui::out(format!(
        "Removed {}, {} and {} left by killed runs.",
        text::count(doomed.len(), "run"),
        text::count(files, "unused file"),
        text::count(copies, "folder")
    ));
    Ok(Exit::Done)
}
