//! The library's public API: what `remit run` does, with nothing printed.

use std::path::PathBuf;

use anyhow::Result;
use remit_core::summary::RunSummary;
use remit_runtime::scheduler::{self, Run, RunEnd, RunOptions};
use remit_runtime::setup::RunArgs;
use remit_store::journal::{Home, Reader, Select};
use serde_json::Value;

/// A goal for a team. Each method is the flag of `remit run` that has its name.
#[derive(Clone, Debug)]
#[must_use]
pub struct Ticket {
    args: RunArgs,
    home: Option<PathBuf>,
}

/// How a run stands.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// The run's id, which the command line takes too.
    pub run: String,
    /// A task's ending, such as `achieved`, or `waiting`.
    pub status: String,
    pub branch: Option<String>,
    /// All that `remit run --json` prints.
    pub json: Value,
}

impl Ticket {
    pub fn new(goal: impl Into<String>) -> Self {
        Self { args: RunArgs { goal: Some(goal.into()), ..RunArgs::default() }, home: None }
    }

    pub fn repo(mut self, folder: impl Into<PathBuf>) -> Self {
        self.args.team.repo = Some(folder.into());
        self
    }

    pub fn team(mut self, file_or_name: impl Into<String>) -> Self {
        self.args.team.team = Some(file_or_name.into());
        self
    }

    pub fn check(mut self, command: impl Into<String>) -> Self {
        self.args.team.check.push(command.into());
        self
    }

    pub fn role(mut self, name: impl Into<String>, component: impl Into<String>) -> Self {
        self.args.team.role.push((name.into(), component.into()));
        self
    }

    pub fn model(mut self, provider_and_name: impl Into<String>) -> Self {
        self.args.team.model.model = Some(provider_and_name.into());
        self
    }

    pub fn base_url(mut self, url: impl Into<String>) -> Self {
        self.args.team.model.base_url = Some(url.into());
        self
    }

    pub fn item(mut self, name: impl Into<String>) -> Self {
        self.args.item.push(name.into());
        self
    }

    /// In place of `$REMIT_HOME`.
    pub fn home(mut self, folder: impl Into<PathBuf>) -> Self {
        self.home = Some(folder.into());
        self
    }

    /// Needs a multi-threaded tokio runtime. Dropping the future stops the run, and `remit resume` goes on with it.
    pub async fn run(self) -> Result<Outcome> {
        let home = self.home.map_or_else(Home::locate, Home::at)?;
        drive(scheduler::begin(&home, self.args.ticket(&home, drop).await?, |_| {}).await?).await
    }
}

async fn drive(run: Run) -> Result<Outcome> {
    let (dir, (options, _interrupter)) = (run.dir().clone(), RunOptions::none());
    match run.drive(options).await? {
        RunEnd::Paused(error) => return Err(error.context(format!("the run {} stopped", dir.id))),
        RunEnd::Refused(error) => return Err(error),
        RunEnd::Over | RunEnd::Waiting | RunEnd::Interrupted => {}
    }
    let (header, history) = Reader::open(&dir)?.history(Select::Notes)?;
    let json = RunSummary::new(&header, &history).to_json();
    let text = |key: &str| json[key].as_str().map(str::to_owned);
    Ok(Outcome { run: dir.id.to_string(), status: text("status").unwrap_or_default(), branch: text("branch"), json })
}
