//! Runs a model's calls to the standard tools.
//!
//! Each goes through the same function that a role's own call would reach, so it is held to the same grant, and is
//! journaled in the same way.

use remit_core::team::Rules;
use remit_core::types::Tool;
use serde_json::{Value, json};

use super::fields::Fields;
use super::offer::TICKET_ID;
use super::{Outcome, results};
use crate::documents::{Format, format_by_name};
use crate::tools::bindings::wit::types::Failure;
use crate::tools::bindings::wit::{board, deploy, escalate, eval, exec, fetch, mail, mcp, read, task, verdict, write};
use crate::tools::{Agent, Reply};

/// How many lines are read if a model names no last line.
const DEFAULT_LINES: u32 = 600;
/// The most envelopes that a model is shown in one turn. The rest wait for the next.
const MAX_MAIL: usize = 20;
/// How many passages a model gets from `find_quotes`.
const QUOTES: u32 = 12;

#[derive(Clone, Copy, PartialEq)]
pub enum Standard {
    ListFiles,
    Search,
    FindQuotes,
    ReadFile,
    OpenEvidence,
    ReadBase,
    History,
    ShowCommit,
    DependencyFolders,
    Replace,
    WriteFile,
    RenameFile,
    RemoveFile,
    SetExecutable,
    Run,
    Diff,
    TouchPoints,
    RunChecks,
    Plan,
    Claim,
    Escalate,
    Fetch,
    Deploy,
    AnswerMail,
    Approve,
    Reject,
}

pub struct StandardTool {
    pub kind: Standard,
    pub name: &'static str,
    /// What a component must import for its model to be offered this tool.
    pub interface: Tool,
}

const fn tool(kind: Standard, name: &'static str, interface: Tool) -> StandardTool {
    StandardTool { kind, name, interface }
}

/// In the order in which they are offered.
pub const STANDARD_TOOLS: &[StandardTool] = &[
    tool(Standard::ListFiles, "list_files", Tool::Read),
    tool(Standard::Search, "search", Tool::Read),
    tool(Standard::FindQuotes, "find_quotes", Tool::Read),
    tool(Standard::ReadFile, "read_file", Tool::Read),
    tool(Standard::OpenEvidence, "open_evidence", Tool::Read),
    tool(Standard::ReadBase, "read_base", Tool::Read),
    tool(Standard::History, "history", Tool::Read),
    tool(Standard::ShowCommit, "show_commit", Tool::Read),
    tool(Standard::DependencyFolders, "dependency_folders", Tool::Read),
    tool(Standard::Replace, "replace", Tool::Write),
    tool(Standard::WriteFile, "write_file", Tool::Write),
    tool(Standard::RenameFile, "rename_file", Tool::Write),
    tool(Standard::RemoveFile, "remove_file", Tool::Write),
    tool(Standard::SetExecutable, "set_executable", Tool::Write),
    tool(Standard::Run, "run", Tool::Exec),
    tool(Standard::Diff, "diff", Tool::Eval),
    tool(Standard::TouchPoints, "touch_points", Tool::Eval),
    tool(Standard::RunChecks, "run_checks", Tool::Eval),
    tool(Standard::Plan, "plan", Tool::Board),
    tool(Standard::Claim, "claim", Tool::Board),
    tool(Standard::Escalate, "escalate", Tool::Escalate),
    tool(Standard::Fetch, "fetch", Tool::Fetch),
    tool(Standard::Deploy, "deploy", Tool::Deploy),
    tool(Standard::AnswerMail, "answer_mail", Tool::Mail),
    tool(Standard::Approve, "approve", Tool::Verdict),
    tool(Standard::Reject, "reject", Tool::Verdict),
];

/// The lines that a model asked for.
fn span(arguments: &Value) -> Option<read::Span> {
    let first_line = arguments.number("first_line").unwrap_or(1);
    let last_line = arguments.number("last_line").unwrap_or(first_line.saturating_add(DEFAULT_LINES - 1));
    Some(read::Span { first_line, last_line })
}

fn done(_: ()) -> String {
    "done".to_owned()
}

impl Agent {
    pub(super) async fn run_standard(&mut self, tool: Standard, arguments: &Value) -> wasmtime::Result<Outcome> {
        let string = |key| arguments.string(key);
        let optional = |key| arguments.optional_string(key);
        let text = match tool {
            Standard::ListFiles => read::Host::overview(self, string("glob")).await?,
            Standard::Search if self.is_in_survey()? && arguments["raw"] != true => {
                let lines = arguments.number("context").unwrap_or(0);
                let found = read::Host::search_documents(self, string("pattern"), optional("glob"), lines).await?;
                found.map(|found| results::passages(&found, &mut self.citations))
            }
            Standard::FindQuotes => {
                let found = read::Host::find_quotes(self, string("name"), string("about"), QUOTES).await?;
                found.map(|found| results::quotes(&found, &mut self.citations))
            }
            Standard::ReadFile if self.shows_as_document(arguments.text("path"))? && arguments["raw"] != true => {
                let document = read::Host::read_document(self, string("path"), span(arguments)).await?;
                document.map(|document| results::document(&document, &mut self.citations))
            }
            Standard::Search => {
                let lines = arguments.number("context").unwrap_or(0);
                let found = read::Host::search_with_context(self, string("pattern"), optional("glob"), lines).await?;
                found.map(|found| results::passages(&found, &mut self.citations))
            }
            Standard::ReadFile => {
                let excerpt = read::Host::read_text(self, string("path"), span(arguments)).await?;
                excerpt.map(|excerpt| results::excerpt(&excerpt, &mut self.citations))
            }
            Standard::ReadBase => {
                let excerpt = read::Host::read_base(self, string("path"), span(arguments)).await?;
                excerpt.map(|excerpt| results::excerpt(&excerpt, &mut self.citations))
            }
            Standard::OpenEvidence => {
                let has_lines = !(arguments["first_line"].is_null() && arguments["last_line"].is_null());
                let excerpt = read::Host::open(self, string("evidence"), span(arguments).filter(|_| has_lines)).await?;
                excerpt.map(|excerpt| results::excerpt(&excerpt, &mut self.citations))
            }
            Standard::History => {
                read::Host::log(self, optional("path"), optional("after")).await?.map(results::commits)
            }
            Standard::ShowCommit => {
                let excerpt = read::Host::show(self, string("commit"), optional("path"), span(arguments)).await?;
                excerpt.map(|excerpt| results::excerpt(&excerpt, &mut self.citations))
            }
            Standard::DependencyFolders => Ok(read::Host::granted_extras(self).await?.dependencies.join("\n")),
            Standard::Replace => self.replace_for_model(arguments).await?,
            Standard::WriteFile => write::Host::write_text(self, string("path"), string("content")).await?.map(done),
            Standard::RenameFile => write::Host::rename(self, string("path"), string("new_path")).await?.map(done),
            Standard::RemoveFile => write::Host::remove(self, string("path")).await?.map(done),
            Standard::SetExecutable => {
                write::Host::set_executable(self, string("path"), arguments["executable"] == true).await?.map(done)
            }
            Standard::Run => {
                let output = exec::Host::exec(self, string("command"), arguments.words("args")).await?;
                output.map(|output| results::command_output(&output, &mut self.citations))
            }
            Standard::Diff => eval::Host::diff(self).await?,
            Standard::TouchPoints => eval::Host::touch_points(self).await?,
            Standard::RunChecks => {
                eval::Host::run_checks(self).await?.map(|checks| results::checks(&checks, &mut self.citations))
            }
            Standard::Plan => Ok(board::Host::plan(self).await?),
            Standard::Claim => {
                let claimed = board::Host::claim(self, string("item")).await?;
                claimed.map(|is_won| if is_won { "it is yours" } else { "another task has it" }.to_owned())
            }
            Standard::Escalate => {
                let (choices, evidence) = (arguments.words("choices"), arguments.words("evidence"));
                let ruling =
                    escalate::Host::escalate(self, string("decision"), string("question"), choices, evidence).await?;
                ruling.map(|ruling| {
                    json!({ "by": ruling.by, "choice": ruling.choice, "reason": ruling.reason }).to_string()
                })
            }
            Standard::Fetch => {
                fetch::Host::get(self, string("url")).await?.map(|page| results::page(&page, &mut self.citations))
            }
            Standard::Deploy => {
                let output = deploy::Host::deploy(self, string("command")).await?;
                output.map(|output| results::command_output(&output, &mut self.citations))
            }
            Standard::AnswerMail => {
                let sent = mail::Host::respond(self, string("reply_to"), arguments["payload"].to_string()).await?;
                sent.map(|_id| "sent".to_owned())
            }
            Standard::Approve | Standard::Reject => return self.give_verdict(tool, arguments).await,
        };
        Ok(text.map_or_else(Outcome::from, Outcome::Say))
    }

    pub(super) fn is_in_survey(&mut self) -> wasmtime::Result<bool> {
        Ok(self.context()?.run.header.survey.is_some())
    }

    /// Whether a model gets a file's text, and not its bytes. Outside a survey, HTML is source code.
    fn shows_as_document(&mut self, path: &str) -> wasmtime::Result<bool> {
        let is_binary = matches!(format_by_name(path), Some(Format::Pdf | Format::Docx));
        Ok(self.is_in_survey()? || (is_binary && self.context()?.run.team.rules >= Rules::V5))
    }

    async fn replace_for_model(&mut self, arguments: &Value) -> Reply<String> {
        let [path, old_text, new_text] = ["path", "old_text", "new_text"].map(|key| arguments.string(key));
        if arguments["all"] != true {
            return Ok(write::Host::replace(self, path, old_text, new_text).await?.map(done));
        }
        let files = write::Host::replace_all(self, path, old_text, new_text, arguments["whole_words"] == true).await?;
        Ok(files.map(|files| files.iter().map(|file| format!("{}: {} replaced\n", file.path, file.count)).collect()))
    }

    /// Gives a verdict with all of its comments. If any part is refused, none is kept, so the model can send it again.
    async fn give_verdict(&mut self, tool: Standard, arguments: &Value) -> wasmtime::Result<Outcome> {
        let earlier_comments = self.context()?.comments.len();
        let given = self.comment_and_judge(tool, arguments).await?;
        let context = self.context()?;
        Ok(match given {
            Ok(mut output) => {
                output[TICKET_ID] = context.run.header.info.run.to_string().into();
                Outcome::End(Ok(output))
            }
            Err(refusal) => {
                context.comments.truncate(earlier_comments);
                refusal.into()
            }
        })
    }

    /// Returns the task's output, which describes the verdict.
    async fn comment_and_judge(&mut self, tool: Standard, arguments: &Value) -> Reply<Value> {
        for comment in arguments.list("comments") {
            let (path, text) = (comment.string("path"), comment.string("text"));
            let line = comment.number("line").unwrap_or(0);
            if let Err(refusal) = verdict::Host::comment(self, path, line, text, comment["on_base"] == true).await? {
                return Ok(Err(refusal));
            }
        }
        if tool == Standard::Approve {
            let output = json!({ "verdict": "approved", "reason": arguments["reason"] });
            return Ok(verdict::Host::approve(self, arguments.string("reason")).await?.map(|()| output));
        }
        let [decision, problem, remedy] =
            ["decision", "failing_check", "what_would_settle_it"].map(|key| arguments.string(key));
        let output = json!({ "verdict": "rejected", "decision": decision, "failing_check": problem, "what_would_settle_it": remedy });
        Ok(verdict::Host::reject(self, decision, problem, remedy).await?.map(|()| output))
    }

    pub(super) async fn run_mcp(&mut self, name: &str, arguments: &Value) -> wasmtime::Result<Outcome> {
        Ok(match mcp::Host::call(self, name.to_owned(), arguments.to_string()).await? {
            Ok(answer) if answer.is_error => Outcome::Refuse(results::mcp_answer(&answer, &mut self.citations)),
            Ok(answer) => Outcome::Say(results::mcp_answer(&answer, &mut self.citations)),
            Err(refusal) => refusal.into(),
        })
    }

    /// Ends the task with this output, unless the host would refuse it.
    pub(super) async fn deliver(&mut self, mut output: Value, has_ticket_id: bool) -> wasmtime::Result<Outcome> {
        if has_ticket_id && let Some(fields) = output.as_object_mut() {
            fields.insert(TICKET_ID.to_owned(), self.context()?.run.header.info.run.to_string().into());
        }
        let checked = task::Host::check_output(self, output.to_string()).await?;
        Ok(checked.map_or_else(Outcome::from, |()| Outcome::End(Ok(output))))
    }

    /// Takes the mail that is waiting, as text for a model.
    pub(super) async fn read_mail(&mut self) -> wasmtime::Result<String> {
        let mut text = String::new();
        for _ in 0..MAX_MAIL {
            let Ok(Some(envelope)) = mail::Host::receive(self, Some(0)).await? else { break };
            text += &results::envelope(&envelope, &mut self.citations);
        }
        Ok(text)
    }
}

pub fn give_up(arguments: &Value) -> Outcome {
    let reason = arguments.string("reason");
    Outcome::End(Err(match arguments.text("kind") {
        "impossible" => Failure::Impossible(reason),
        "already_done" => Failure::AlreadyDone(reason),
        _ => Failure::Failed(reason),
    }))
}
