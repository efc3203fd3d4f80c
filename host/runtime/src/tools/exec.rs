//! `exec`: runs the team file's commands in the sandbox, on a copy of the files that the role may read.

use std::sync::Arc;

use anyhow::Result;
use remit_core::checks::CommandResult;
use remit_core::consent::ConsentRequest;
use remit_core::contract::CommandRun;
use remit_core::ledger::{ConsentAnswer, Request};
use remit_core::team::ExecCommand;
use remit_core::types::{EvidenceSource, Millis, ObjectId, Reason, Refusal, Tool, json, text};
use remit_exec::checks::{CommandJob, Written};
use serde::{Deserialize, Serialize};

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

const NOT_INSTALLED: &str = "[remit: this ran with the dependencies as they were. Your edits to them are installed once they \
    have consent, which the host asks for when you run an online command or when your work is reviewed.]\n";

/// A command's result as it is journaled.
#[derive(Serialize, Deserialize)]
struct RecordedRun {
    #[serde(flatten)]
    output: CommandOutput,
    /// The view with what the command wrote, and the size of those files.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    kept: Option<(ObjectId, usize)>,
}

/// A draft's edits to `[setup]`'s inputs.
#[derive(Serialize, Deserialize)]
pub(super) struct AlteredInputs {
    request: ConsentRequest,
    changes_dependencies: bool,
    /// The lock files that have not kept up. Until they have, `[setup]` is likely to fail on the draft.
    stale_locks: Vec<String>,
    /// Evidence that shows the draft.
    diff: Option<String>,
}

/// Whether a command may run on the draft's version of `[setup]`'s inputs.
pub(super) enum Inputs {
    Unaltered,
    Altered(Box<AlteredInputs>, ConsentAnswer),
}

impl exec::Host for Agent {
    async fn commands(&mut self) -> wasmtime::Result<Vec<Command>> {
        let context = &*self.context()?;
        let describe = |(name, spec): (&String, &ExecCommand)| Command {
            name: name.clone(),
            about: context.describe_command(spec),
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
        let is_online = context.command(&name, &args).is_ok_and(|spec| spec.is_online);
        let inputs = context.consent_to_inputs(is_online).await?;
        let work = context.run_command(&name, &args, timeout_ms, &inputs);
        let RecordedRun { output, kept } =
            match context.call("exec.exec", &about, (&name, &args, timeout_ms), work).await? {
                Ok(recorded) => recorded,
                Err(refusal) => return Ok(Err(refusal.into())),
            };
        if let Some((tree, bytes)) = kept {
            context.call_log.count_bytes(bytes);
            context.update_view(tree);
            if is_online && output.exit_code == Some(0) {
                context.extend_consent(inputs).await?;
            }
        }
        if context.commands_run.len() >= MAX_COMMANDS_KEPT {
            context.commands_run.remove(0);
        }
        context.commands_run.push(CommandRun { command: name, args, exit_code: output.exit_code });
        Ok(Ok(output))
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

    /// The command that a role has named, if it may run it with these arguments.
    fn command(&self, name: &str, args: &[String]) -> Result<&ExecCommand, Refusal> {
        let Some((_, spec)) = self.granted_commands().find(|(granted, _)| *granted == name) else {
            let granted = text::strings(self.granted_commands().map(|(name, _)| name));
            return Err(Refusal::CommandNotGranted { name: name.to_owned(), role: self.role().to_owned(), granted });
        };
        check_args(name, spec, args)?;
        Ok(spec)
    }

    /// What the team file says about a command, and what the role must know of its `keeps` and `online`.
    fn describe_command(&self, spec: &ExecCommand) -> String {
        let mut about = spec.about.clone();
        if let Some(keeps) = spec.keeps.as_ref().filter(|_| self.grant.holds(Tool::Write)) {
            about += &format!(" [what it writes to {} goes into your draft]", text::list(keeps.patterns()));
        }
        if spec.is_online {
            about += &format!(
                " [it reaches the registry, and sees only {}]",
                text::list(self.run.team.setup_inputs.patterns())
            );
        }
        about
    }

    /// Finds out whether the view alters `[setup]`'s inputs. The answer is journaled, because it decides which requests
    /// the agent goes on to make.
    async fn altered_inputs(&self) -> wasmtime::Result<Option<AlteredInputs>> {
        if !self.run.checker.can_install_changes() {
            return Ok(None);
        }
        let work = async {
            let review = self.run.checker.review_inputs(self.workspace().tree_of(self.assignment.head)?, self.view)?;
            if review.inputs.is_none() {
                return Ok(None);
            }
            let source = EvidenceSource::Change(self.assignment.agent.task.to_string());
            let diff = self.commit_draft()?.map(|draft| self.cite(source, draft.commit, None));
            Ok(Some(AlteredInputs {
                request: review.request_for_inputs(),
                changes_dependencies: review.changes_dependencies,
                stale_locks: review.stale_locks,
                diff,
            }))
        };
        Ok(self.call("exec.inputs", "", (), work).await??)
    }

    /// Finds out whether `[setup]` may run on the draft's version of its inputs, and if so notes the draft as installed.
    ///
    /// Only an online command is worth a question now. Any other can run in the head's environment.
    pub(super) async fn consent_to_inputs(&mut self, may_ask: bool) -> wasmtime::Result<Inputs> {
        let Some(altered) = self.altered_inputs().await? else { return Ok(Inputs::Unaltered) };
        let answer = self.consent_to(altered.request.clone(), altered.diff.clone(), may_ask).await?;
        if matches!(answer, ConsentAnswer::Given) && altered.stale_locks.is_empty() {
            self.installed_draft = Some(self.view);
        }
        Ok(Inputs::Altered(Box::new(altered), answer))
    }

    /// Tells the ledger what an online command has made of inputs that have consent, so that nobody is asked twice.
    async fn extend_consent(&self, before: Inputs) -> wasmtime::Result<()> {
        if let Inputs::Altered(before, _) = before
            && let Some(from) = before.request.scope.inputs
            && let Some(after) = self.altered_inputs().await?
        {
            self.ask_ledger_as_host::<()>(Request::ExtendConsent { from, to: after.request }).await??;
        }
        Ok(())
    }

    async fn run_command(&self, name: &str, args: &[String], timeout: Millis, inputs: &Inputs) -> Result<RecordedRun> {
        let spec = self.command(name, args)?;
        let mut notes = String::new();
        let mut draft = None;
        match inputs {
            Inputs::Unaltered => {}
            Inputs::Altered(altered, ConsentAnswer::Given) if !altered.stale_locks.is_empty() && !spec.is_online => {
                let paths = text::list(&altered.stale_locks);
                notes +=
                    &format!("[remit: this ran with the dependencies as they were, because {paths} is out of date]\n");
            }
            Inputs::Altered(_, ConsentAnswer::Given) => draft = Some(self.view),
            Inputs::Altered(_, ConsentAnswer::Refused(reason)) => {
                return Err(Refusal::InputsNotAllowed { reason: Box::new(reason.clone()) }.into());
            }
            Inputs::Altered(altered, ConsentAnswer::Missing) if spec.is_online => {
                let reason = Box::new(Reason::NeedsConsent(altered.request.matters.clone()));
                return Err(Refusal::InputsNotAllowed { reason }.into());
            }
            Inputs::Altered(altered, ConsentAnswer::Missing) if altered.changes_dependencies => notes += NOT_INSTALLED,
            Inputs::Altered(_, ConsentAnswer::Missing) => {}
        }
        let checker = &self.run.checker;
        let installed_from = checker.environment_for_role(self.assignment.head, draft)?;
        let target = Target { installed_from, ..checker.seen_by(self.view, self.role())? };
        let (result, written) = self.launch(spec.clone(), args.to_vec(), target, spec.timeout.min(timeout)).await;

        let mut output = self.command_output(name, target.tree, &result)?;
        let kept = self.keep(written)?;
        notes += &kept.notes;
        if result.stopped.is_some() && spec.keeps.is_some() {
            notes += "[remit kept nothing that it wrote, because it was stopped]\n";
        }
        if !notes.is_empty() {
            output.text += &format!("\n{notes}");
        }
        Ok(RecordedRun { output, kept: (kept.tree != self.view).then_some((kept.tree, kept.bytes)) })
    }

    async fn launch(
        &self,
        spec: ExecCommand,
        args: Vec<String>,
        target: Target,
        timeout: Millis,
    ) -> (Arc<CommandResult>, Written) {
        let keep =
            spec.keeps.as_ref().filter(|_| self.grant.holds(Tool::Write)).map(|paths| self.run.checker.keep(paths));
        let role = self.role().to_owned();
        let Target { tree, view, installed_from } = target;
        self.run
            .spawn_and_wait(move |run| {
                Box::pin(async move {
                    if spec.is_online {
                        let on_setup = |installation| run.checker.record_setup(installation);
                        let (result, written) =
                            run.checker.runner()?.run_online(&spec, tree, timeout, keep, &on_setup).await?;
                        return Ok((Arc::new(result), written));
                    }
                    let job = CommandJob {
                        tree,
                        view,
                        installed_from,
                        line: &spec.line,
                        args: &args,
                        cwd: spec.cwd.as_deref(),
                        report: spec.report.as_deref(),
                        timeout,
                        role: Some(&role),
                    };
                    run.checker.run_for_role(job, keep).await
                })
            })
            .await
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
