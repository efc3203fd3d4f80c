//! Runs a component in the real host, with the repository and the team that a case describes.

mod content;
mod expect;
mod file;
mod scripted;
mod team;

use std::sync::Arc;

use anyhow::Result;
pub use file::{Case, Decision, conformance_cases, read_cases, scoring_cases};
use remit_core::history::{History, Task};
use remit_core::journal::Record;
use remit_core::ledger::{Order, Review};
use remit_core::policy::{Policies, Safeguards};
use remit_core::types::copy_error;
use remit_runtime::scheduler::{Component, PreparedRun, RunEnd, RunOptions};
use remit_runtime::setup::ModelOptions;
use remit_runtime::{Host, setup};
use remit_store::journal::{Reader, Select};
use remit_store::workspace::{Checkout, Start, Workspace};
use scripted::ScriptedModel;
use serde_json::{Value, json};
use team::{CaseModel, CaseTeam};
use tempfile::TempDir;

use super::Job;
use super::sdk::write_if_changed;

/// A component that is being tested.
pub struct Candidate {
    pub component: Component,
    pub job: Job,
}

/// What a real model is reached with, instead of a case's `[[replies]]`.
pub struct RealModel {
    pub options: ModelOptions,
    pub policies: Policies,
}

/// A case that has been run.
pub struct Trial {
    pub history: History,
    workspace: Workspace,
    /// The index of the task that the role was given.
    task: usize,
    is_lead: bool,
    /// What the role printed, in all its attempts.
    pub printed: String,
    /// The requests that the mock model got.
    pub requests: Vec<Value>,
    /// Holds the workspace.
    _folder: TempDir,
}

impl Trial {
    pub fn task(&self) -> &Task {
        &self.history.tasks[self.task]
    }

    /// The verdict that the role gave, if it counts.
    pub fn review(&self) -> Option<&Review> {
        self.history.reviews.iter().find(|review| review.task == self.task().id)
    }
}

impl Case {
    /// Runs the case in a temporary repository and home. An error means that the role never got its task.
    pub async fn run(&self, user_host: &Host, candidate: &Candidate, real_model: Option<&RealModel>) -> Result<Trial> {
        let folder = tempfile::tempdir()?;
        let repo = folder.path().join("repo");
        let home = user_host.home().scratch(folder.path().join("home"))?;
        let host = Host::with_storage(user_host.env().clone(), home.clone(), Arc::new(home));
        for (path, text) in &self.files {
            write_if_changed(&repo.join(path.as_str()), text)?;
        }
        Checkout::init(&repo, "Set the scene")?;

        let mock = ScriptedModel::start(self.keys.replies.clone().unwrap_or_default()).await?;
        let model = real_model.map_or(CaseModel::Scripted(&mock.url), |real| CaseModel::Real(&real.options));
        let CaseTeam { mut chosen, role, job, is_lead } = self.team(candidate, &model)?;
        chosen.complete(host.env(), None)?;
        let team = Arc::new(chosen.file.build()?);
        let order = Order {
            job: team.start.clone(),
            goal: self.keys.goal.clone().unwrap_or_default(),
            items: self.keys.items.clone().unwrap_or_default(),
            input: json!({}),
            ..Order::default()
        };
        if let Some(real) = real_model {
            real.policies.check_models(&Safeguards::of(&team, order.budget, &Default::default()))?;
        }
        let components = setup::load_components(user_host, &chosen, &team).await?;
        let checkout = Checkout::repository(&repo)?;
        let start = Start { commit: checkout.commit("HEAD")?, ..Start::default() };
        let prepared = PreparedRun::new(self.name.clone(), team, components, checkout, start, order);
        let run = host.start_prepared(prepared, RunOptions { stop_at_question: true, ..RunOptions::default() }).await?;
        match run.end().await? {
            RunEnd::Refused(error) if self.keys.check.is_some() => {
                let hint = "give a `check` that runs here, on the case's [files]";
                return Err(self.error_at(&["check"], error.to_string(), hint));
            }
            RunEnd::Refused(error) | RunEnd::Paused(error) | RunEnd::NotSaved(error) => return Err(copy_error(&error)),
            _ => {}
        }

        let mut history = History::default();
        let mut logs = Vec::new();
        Reader::open(run.stored())?.read(Select::All, &[], |entry| {
            match entry.record {
                Record::Log { agent, text } => logs.push((agent.task, text)),
                _ => history.add_entry(entry),
            }
            Ok(())
        })?;
        let task = history.tasks.iter().position(|task| task.job == job).ok_or_else(|| self.setup_error(&history))?;
        logs.retain(|(task, _)| history.tasks.get(task.index()).is_some_and(|task| task.role() == role));
        let printed = logs.iter().map(|(_, text)| format!("{}\n", text.trim_end())).collect();
        let workspace = Workspace::open_run(run.stored())?;
        Ok(Trial { history, workspace, task, is_lead, printed, requests: mock.requests(), _folder: folder })
    }

    /// Explains a run in which the role's task was never ordered. Most often, the job's schema refused the input.
    fn setup_error(&self, history: &History) -> anyhow::Error {
        let reason = history.outcome.as_ref().map_or_else(String::new, |outcome| outcome.reason.to_string());
        if self.keys.expect.verdict.is_some()
            && self.change.iter().all(|(path, new)| self.files.get(path).map(String::as_str) == new.as_str())
        {
            let hint = "add a [change] that makes a file differ from [files]";
            return self.error_at(&["expect", "verdict"], "the case has no change to judge", hint);
        }
        let key = if self.keys.input.is_some() { "input" } else { "goal" };
        let hint =
            "give an `input` that meets the job's `takes` schema, and the `files` or `change` that the job needs";
        self.error_at(&[key], format!("the case could not be set up: {reason}"), hint)
    }
}
