//! `exec`: the commands that the team file names, sandboxed, on a copy of what the role may read.

use anyhow::Result;
use remit_core::checks::CommandResult;
use remit_core::contract::CommandRun;
use remit_core::team::ExecCommand;
use remit_core::types::{EvidenceSource, Millis, ObjectId, Refusal, json, text};
use remit_exec::checks::CommandJob;

use super::bindings::wit::exec::{self, Command};
use super::bindings::wit::types::CommandOutput;
use super::context::AgentContext;
use super::{Agent, Reply};
use crate::gate::Target;

/// The rest can be opened as evidence.
const SERVED_BYTES: usize = 32 << 10;
const MAX_ARGS: usize = 256;
const MAX_ARGS_BYTES: usize = 64 << 10;
/// How many of the commands run on a draft its verifier is shown.
const RAN_KEPT: usize = 20;

impl exec::Host for Agent {
    async fn commands(&mut self) -> wasmtime::Result<Vec<Command>> {
        let context = &*self.context()?;
        let command = |(name, spec): (&String, &ExecCommand)| Command {
            name: name.clone(),
            about: spec.about.clone(),
            takes_args: spec.takes_args,
        };
        Ok(context.call("exec.commands", "", (), async { Ok(context.commands().map(command).collect()) }).await??)
    }

    async fn exec(&mut self, name: String, args: Vec<String>) -> Reply<CommandOutput> {
        self.exec_within(name, args, Millis::MAX).await
    }

    async fn exec_within(&mut self, name: String, args: Vec<String>, timeout_ms: u64) -> Reply<CommandOutput> {
        let context = self.context()?;
        let about = std::iter::once(&name)
            .chain(args.iter().take(10))
            .map(|word| text::clip(word, 80))
            .collect::<Vec<_>>()
            .join(" ");
        let output = context
            .call("exec.exec", &about, (&name, &args, timeout_ms), context.run(&name, &args, timeout_ms))
            .await?;
        if let Ok(output) = &output {
            context.ran.drain(..context.ran.len().saturating_sub(RAN_KEPT - 1));
            context.ran.push(CommandRun { command: name, args, exit_code: output.exit_code });
        }
        Ok(output.map_err(Into::into))
    }
}

impl AgentContext {
    fn commands(&self) -> impl Iterator<Item = (&String, &ExecCommand)> {
        self.run.team.commands.iter().filter(|(name, _)| self.grant.exec.allows(name))
    }

    async fn run(&self, name: &str, args: &[String], timeout: Millis) -> Result<CommandOutput> {
        let Some((_, spec)) = self.commands().find(|(known, _)| *known == name) else {
            let granted = text::strings(self.commands().map(|(name, _)| name));
            return Err(
                Refusal::CommandNotGranted { name: name.to_owned(), role: self.role().to_owned(), granted }.into()
            );
        };
        if !args.is_empty() && !spec.takes_args {
            return Err(Refusal::ArgumentsNotAllowed { name: name.to_owned() }.into());
        }
        if args.len() > MAX_ARGS
            || args.iter().map(String::len).sum::<usize>() > MAX_ARGS_BYTES
            || args.iter().any(|arg| arg.contains('\0'))
        {
            return Err(Refusal::ArgumentsTooLarge.into());
        }
        let checker = &self.run.checker;
        let Target { tree, view } = checker.seen_by(self.view, self.role())?;
        let (spec, args, role) = (spec.clone(), args.to_vec(), self.role().to_owned());
        let outcome = self
            .run
            .in_own_task(move |run| {
                Box::pin(async move {
                    let job = CommandJob {
                        tree,
                        view,
                        line: &spec.line,
                        args: &args,
                        cwd: spec.cwd.as_deref(),
                        report: spec.report.as_deref(),
                        timeout: spec.timeout.min(timeout),
                        role: Some(&role),
                    };
                    run.checker.run_for_role(job).await
                })
            })
            .await;
        self.output(name, tree, &outcome)
    }

    /// What a command printed is served only to a role that may read all that the command could.
    pub(super) fn output(&self, command: &str, tree: ObjectId, outcome: &CommandResult) -> Result<CommandOutput> {
        let withheld = "[withheld: the command could read files that this role may not]";
        let object = self.workspace().store(outcome.text.as_bytes())?;
        Ok(CommandOutput {
            exit_code: outcome.exit_code,
            timed_out: outcome.timed_out(),
            text: if self.may_know(tree)? {
                text::head_and_tail(&outcome.text, SERVED_BYTES)
            } else {
                withheld.to_owned()
            },
            truncated: outcome.truncated || outcome.text.len() > SERVED_BYTES,
            tests: json::value(outcome.summary()).to_string(),
            uri: self.cite(EvidenceSource::Output { command: command.to_owned(), tree }, object, None),
        })
    }
}
