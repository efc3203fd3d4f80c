//! What the host's own hooks write: a line of JSON for each event, so that a test which never ends is known too.

use std::collections::BTreeSet;

use anyhow::Result;
use remit_core::checks::{TestState, UNFINISHED};
use serde::Deserialize;

use super::{File, Report};

#[derive(Deserialize)]
struct Event {
    name: String,
    state: Change,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Change {
    /// A file of tests has begun.
    Loading,
    Running,
    /// It is no longer loading or running, and has no result of its own here.
    Over,
    /// The runner has finished.
    End,
    #[serde(untagged)]
    Result(TestState),
}

pub fn parse(file: &File) -> Result<Report> {
    let (mut report, mut has_ended) = (Report::default(), false);
    let (mut loading, mut running) = (BTreeSet::new(), BTreeSet::new());
    // A line with no end was being written when the runner was killed.
    for (index, line) in file.text.split_inclusive('\n').filter(|line| line.ends_with('\n')).enumerate() {
        let Event { name, state } =
            serde_json::from_str(line).map_err(|_| file.unreadable(format!("line {} is not an event", index + 1)))?;
        loading.remove(&name);
        running.remove(&name);
        match state {
            Change::Loading => drop(loading.insert(name)),
            Change::Running => drop(running.insert(name)),
            Change::Over => {}
            Change::End => has_ended = true,
            Change::Result(state) => report.tests.push((name, state)),
        }
    }
    if !has_ended {
        let is_suite = |name: &String| running.iter().any(|other| other.starts_with(&format!("{name} > ")));
        report.running = running.iter().take(1000).filter(|name| !is_suite(name)).cloned().collect();
        report.loading = loading.into_iter().collect();
        report.tests.push((UNFINISHED.to_owned(), TestState::Broken));
    }
    Ok(report)
}
