//! [`Ticket`], the builder with which library users describe a run.

use std::path::PathBuf;

use anyhow::Result;
use remit_core::types::copy_error;
use remit_runtime::scheduler::RunEnd;
use remit_runtime::setup::RunRequest;
use remit_runtime::{Host, Outcome, RunHandle};

/// A goal for a team. Its builder methods match the flags of `remit run`.
#[derive(Clone, Debug)]
#[must_use]
pub struct Ticket {
    request: RunRequest,
    home: Option<PathBuf>,
}

impl Ticket {
    /// Starts a ticket with the goal in words, such as a description of a bug.
    pub fn new(goal: impl Into<String>) -> Self {
        Self { request: RunRequest { goal: Some(goal.into()), ..RunRequest::default() }, home: None }
    }

    /// The repository to work in. The default is the current folder.
    pub fn repo(mut self, folder: impl Into<PathBuf>) -> Self {
        self.request.team.repo = Some(folder.into());
        self
    }

    /// A team file, or the name of a built-in team.
    pub fn team(mut self, file_or_name: impl Into<String>) -> Self {
        self.request.team.team = Some(file_or_name.into());
        self
    }

    /// Adds a command that decides whether the work is done.
    pub fn check(mut self, command: impl Into<String>) -> Self {
        self.request.team.checks.push(command.into());
        self
    }

    /// Uses another component for the role `name`.
    pub fn role(mut self, name: impl Into<String>, component: impl Into<String>) -> Self {
        self.request.team.roles.push((name.into(), component.into()));
        self
    }

    /// Has an outside agent, such as `codex`, do the coder's work. `ROLE=NAME` gives it another role's.
    pub fn agent(mut self, name: impl Into<String>) -> Self {
        self.request.team.agents.push(name.into());
        self
    }

    /// The default model, as `anthropic:NAME`, `openai:NAME` or `compatible:NAME`.
    pub fn model(mut self, provider_and_name: impl Into<String>) -> Self {
        self.request.team.model.model = Some(provider_and_name.into());
        self
    }

    /// The URL of the default model's server.
    pub fn base_url(mut self, url: impl Into<String>) -> Self {
        self.request.team.model.base_url = Some(url.into());
        self
    }

    /// The branch to create. The default is named after the goal.
    pub fn branch(mut self, name: impl Into<String>) -> Self {
        self.request.branch = Some(name.into());
        self
    }

    /// Adds a policy, which can only tighten the team. The machine's policies apply too.
    pub fn policy(mut self, file: impl Into<PathBuf>) -> Self {
        self.request.team.policies.push(file.into());
        self
    }

    /// The SSH private key that signs the commits and the run's statement. It must have no passphrase.
    pub fn sign_key(mut self, file: impl Into<PathBuf>) -> Self {
        self.request.options.sign_key = Some(file.into());
        self
    }

    /// Adds an item that a survey must cover.
    pub fn item(mut self, name: impl Into<String>) -> Self {
        self.request.items.push(name.into());
        self
    }

    /// Adds a field that a survey must find for each item.
    pub fn field(mut self, name: impl Into<String>) -> Self {
        self.request.fields.push(name.into());
        self
    }

    /// The home for [`Ticket::run`], in place of `$REMIT_HOME`. A [`Host`] has its own, and ignores this.
    pub fn home(mut self, folder: impl Into<PathBuf>) -> Self {
        self.home = Some(folder.into());
        self
    }

    /// Runs the ticket on a host of its own, with the process's environment, until it ends or waits for a person.
    ///
    /// It needs a multi-threaded Tokio runtime. Dropping the future stops the run, and `remit resume` continues it.
    pub async fn run(mut self) -> Result<Outcome> {
        let host = match self.home {
            Some(folder) => Host::with_home(folder, crate::process_variables())?,
            None => Host::new(crate::process_variables())?,
        };
        self.request.options.stop_at_question = true;
        let run = PauseOnDrop(host.start(self.request).await?);
        match run.0.end().await? {
            RunEnd::Paused(error) | RunEnd::NotSaved(error) => {
                Err(copy_error(&error).context(format!("the run {} stopped", run.0.id())))
            }
            _ => run.0.outcome().await,
        }
    }
}

impl From<Ticket> for RunRequest {
    fn from(ticket: Ticket) -> Self {
        ticket.request
    }
}

/// Stops a run when the future that waits for it is dropped.
struct PauseOnDrop(RunHandle);

impl Drop for PauseOnDrop {
    fn drop(&mut self) {
        self.0.pause();
    }
}
