//! `exec`: runs the team file's commands in the sandbox, on a copy of the files that the role may read.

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

/// How much of a command's output a role gets directly. It can open the rest as evidence.
const MAX_OUTPUT_BYTES: usize = 32 << 10;
const MAX_ARGS: usize = 256;
const MAX_ARGS_BYTES: usize = 64 << 10;
/// How many of the latest commands that were run on a draft are shown to its verifier.
const MAX_COMMANDS_KEPT: usize = 20;
/// How many of a command's arguments appear in the log, and how much of each.
const MAX_LOGGED_ARGS: usize = 10;
const MAX_LOGGED_ARG_LENGTH: usize = 80;

impl exec::Host for Agent {
    async fn commands(&mut self) -> wasmtime::Result<Vec<Command>> {
        let context = &*self.context()?;
        let describe = |(name, spec): (&String, &ExecCommand)| Command {
            name: name.clone(),
            about: spec.about.clone(),
            takes_args: spec.takes_args,
        };
        let work = async { Ok(context.granted_commands().map(describe).collect()) };
        Ok(context.call("exec.commands", "", (), work).await??)
    }

    async fn exec(&mut self, name: String, args: Vec<String>) -> Reply<CommandOutput> {
        self.exec_within(name, args, Millis::MAX).await
    }

    async fn exec_within(&mut self, name: String, args: Vec<String>, timeout_ms: u64) -> Reply<CommandOutput> {
        let context = self.context()?;
        let about = describe_for_log(&name, &args);
        let work = context.run_command(&name, &args, timeout_ms);
        let output = context.call("exec.exec", &about, (&name, &args, timeout_ms), work).await?;
        if let Ok(output) = &output {
            if context.commands_run.len() >= MAX_COMMANDS_KEPT {
                context.commands_run.remove(0);
            }
            context.commands_run.push(CommandRun { command: name, args, exit_code: output.exit_code });
        }
        Ok(output.map_err(Into::into))
    }
}

fn describe_for_log(name: &str, args: &[String]) -> String {
    let mut words = vec![text::clip(name, MAX_LOGGED_ARG_LENGTH)];
    words.extend(args.iter().take(MAX_LOGGED_ARGS).map(|arg| text::clip(arg, MAX_LOGGED_ARG_LENGTH)));
    words.join(" ")
}

fn check_args(name: &str, spec: &ExecCommand, args: &[String]) -> Result<(), Refusal> {
    if !args.is_empty() && !spec.takes_args {
        return Err(Refusal::ArgumentsNotAllowed { name: name.to_owned() });
    }
    let total_bytes: usize = args.iter().map(String::len).sum();
    if args.len() > MAX_ARGS || total_bytes > MAX_ARGS_BYTES || args.iter().any(|arg| arg.contains('\0')) {
        return Err(Refusal::ArgumentsTooLarge);
    }
    Ok(())
}

impl AgentContext {
    fn granted_commands(&self) -> impl Iterator<Item = (&String, &ExecCommand)> {
        self.run.team.commands.iter().filter(|(name, _)| self.grant.exec.allows(name))
    }

    async fn run_command(&self, name: &str, args: &[String], timeout: Millis) -> Result<CommandOutput> {
        let Some((_, spec)) = self.granted_commands().find(|(granted, _)| *granted == name) else {
            let granted = text::strings(self.granted_commands().map(|(name, _)| name));
            let refusal = Refusal::CommandNotGranted { name: name.to_owned(), role: self.role().to_owned(), granted };
            return Err(refusal.into());
        };
        check_args(name, spec, args)?;

        let Target { tree, view } = self.run.checker.seen_by(self.view, self.role())?;
        let spec = spec.clone();
        let args = args.to_vec();
        let role = self.role().to_owned();
        let result = self
            .run
            .spawn_and_wait(move |run| {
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
        self.command_output(name, tree, &result)
    }

    /// Stores the output of a command that ran on `tree` as evidence, and converts the result for the role.
    ///
    /// A command can print any file that it can read. So the text is withheld unless the role may read all of `tree`.
    pub(super) fn command_output(
        &self,
        command: &str,
        tree: ObjectId,
        result: &CommandResult,
    ) -> Result<CommandOutput> {
        let object = self.workspace().store_blob(result.text.as_bytes())?;
        let text = if self.may_read_all_of(tree)? {
            text::head_and_tail(&result.text, MAX_OUTPUT_BYTES)
        } else {
            "[withheld: the command could read files that this role may not]".to_owned()
        };
        Ok(CommandOutput {
            exit_code: result.exit_code,
            timed_out: result.timed_out(),
            text,
            truncated: result.truncated || result.text.len() > MAX_OUTPUT_BYTES,
            tests: json::value(result.summary()).to_string(),
            uri: self.cite(EvidenceSource::Output { command: command.to_owned(), tree }, object, None),
        })
    }
}
