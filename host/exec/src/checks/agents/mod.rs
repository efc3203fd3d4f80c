//! Runs an outside coding agent on a copy. Its only way out is the host's proxy to its role's model.

mod installed;
mod presets;

use std::fs;
use std::time::{Duration, Instant};

use anyhow::Result;
use installed::InstalledAgent;
pub use installed::{check_agents, try_agent};
use remit_core::checks::{CommandResult, Limit};
use remit_core::team::{AgentProgram, Model};
use remit_core::types::Millis;
use remit_services::model::proxy::{self, AgentCall};
use remit_store::blocking;
use tokio::sync::{Notify, mpsc, oneshot};

use super::runner::{ReadyCopy, setup_failure};
use super::{CommandJob, Keep, Runner, Written, hooks};
use crate::sandbox::{Launch, Listen};

/// The file in the `work` folder that holds the agent's task.
const BRIEF_FILE: &str = "brief.md";

/// One run of an outside agent.
pub struct AgentJob<'a> {
    /// The copy to run it on, and for how long. The agent's own command takes the place of `line`.
    pub command: CommandJob<'a>,
    /// Its key in `[agents]`.
    pub name: &'a str,
    pub program: &'a AgentProgram,
    pub model: &'a Model,
    pub brief: &'a str,
    pub keep: Option<Keep>,
    /// Receives each request that it makes. The channel closes when the agent has ended.
    pub calls: mpsc::Sender<AgentCall>,
    /// Kills the agent when it is notified.
    pub stop: &'a Notify,
}

impl Runner {
    /// Runs an agent until it ends or is stopped, and returns what it printed and wrote.
    ///
    /// It takes none of the host's command slots. It spends most of its time waiting for its model, and would keep
    /// checks from running for as long.
    pub async fn run_agent(&self, job: AgentJob<'_>) -> Result<(CommandResult, Written)> {
        let prepared = match self.environment_for(job.command.installed_from, &drop).await? {
            Ok(prepared) => prepared,
            Err(output) => return Ok((setup_failure(output), Written::default())),
        };
        let started = Instant::now();
        let agent = blocking(|| InstalledAgent::find(&self.config.env, job.name, job.program))?;
        let environment = blocking(|| prepared.environment.with_agent(&agent.programs, &agent.scripts));
        let plan = hooks::Plan {
            job: CommandJob { line: &agent.line, ..job.command },
            environment: &environment,
            build: self.team.spec.setup.build.as_deref(),
            keeps: true,
            reads_tests: false,
            rerun: None,
        };
        let ReadyCopy { mut work_dir, line, mut variables, git_objects } = self.prepare_copy(plan).await?;
        let folders = work_dir.folders();
        let work_inside = self.sandbox.paths_inside(folders).work;
        variables.extend(presets::variables(
            job.program,
            job.model,
            installed::search_program(&self.config.env).is_some(),
        ));
        variables.insert("REMIT_BRIEF".into(), work_inside.join(BRIEF_FILE).into());
        blocking(|| {
            let mut files = presets::files(job.program, job.model, job.brief).into_iter();
            fs::write(folders.work().join(BRIEF_FILE), job.brief)?;
            files.try_for_each(|(name, text)| fs::write(folders.work().join(name), text))
        })?;

        let (listeners, listening) = oneshot::channel();
        let launch = Launch {
            variables,
            extra_readable: Some(&git_objects),
            listen: Some(Listen { ports: vec![proxy::PORT], listeners }),
            timeout: Duration::from_millis(job.command.timeout),
            stop: Some(job.stop),
            ..self.sandbox.default_launch(&line, folders, &environment)?
        };
        let serve = async {
            match listening.await.ok().and_then(|mut listeners| listeners.pop()) {
                Some(listener) => proxy::serve(listener, job.model.provider, job.calls).await,
                // The sandbox has failed to start, and will say why.
                None => std::future::pending().await,
            }
        };
        let process = tokio::select! {
            result = self.sandbox.run(launch) => result?,
            Err(error) = serve => return Err(error),
        };

        // The edits of an agent that ran out of time or tokens were paid for, so they are kept for a person to see.
        let written = match job.keep.filter(|_| !matches!(process.stopped, Some(Limit::Disk(_)))) {
            Some(keep) => self.collect_written(&mut work_dir, &keep, &environment)?,
            None => Written::default(),
        };
        self.release(work_dir);
        let millis = started.elapsed().as_millis() as Millis;
        Ok((CommandResult { millis, ..Self::result_without_tests(&process) }, written))
    }
}
