//! Parses the reports that the host's hooks write. Each event is a line of JSON, so a test that never ends is
//! recorded too.

use std::collections::BTreeSet;

use anyhow::Result;
use remit_core::checks::{TestState, UNFINISHED};
use serde::Deserialize;

use super::{File, Report};

#[derive(Deserialize)]
struct Event {
    name: String,
    state: EventState,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum EventState {
    /// A file of tests has started to load.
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
    let mut report = Report::default();
    let mut has_ended = false;
    let mut loading = BTreeSet::new();
    let mut running = BTreeSet::new();
    // A line without a newline was still being written when the runner was killed.
    for (index, line) in file.text.split_inclusive('\n').filter(|line| line.ends_with('\n')).enumerate() {
        let Event { name, state } =
            serde_json::from_str(line).map_err(|_| file.unreadable(format!("line {} is not an event", index + 1)))?;
        loading.remove(&name);
        running.remove(&name);
        match state {
            EventState::Loading => {
                loading.insert(name);
            }
            EventState::Running => {
                running.insert(name);
            }
            EventState::Over => {}
            EventState::End => has_ended = true,
            EventState::Result(state) => report.tests.push((name, state)),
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
