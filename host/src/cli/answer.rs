//! `remit answer`: answers a question that waits for a person, by arguments or at a terminal prompt.

use anyhow::Result;
use remit_core::history::History;
use remit_core::ledger::{CommandRejected, Question, Ruling};
use remit_core::types::{problem, text};
use remit_runtime::Host;
use remit_store::journal::{Reader, Select};

use super::{Exit, ui};
use crate::report::question;

#[derive(clap::Args)]
pub struct Args {
    /// The run's id, its last digits, or `last`
    run: String,
    /// One of the question's choices, or the answer in words; leave it out to list the open questions
    choice: Option<String>,
    /// The question to answer, if several are open
    #[arg(long, value_name = "ID")]
    question: Option<String>,
    /// The reason for your answer, which the team will see
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

pub async fn run(host: &Host, args: Args) -> Result<Exit> {
    let run = host.open(&args.run).await?;
    let stored = run.stored();
    let (_, history) = Reader::open(stored)?.history(Select::Notes)?;
    let open: Vec<_> =
        history.questions().filter(|question| args.question.as_ref().is_none_or(|id| *id == question.id)).collect();
    let question = match open[..] {
        [] => return Err(nothing_to_answer(stored.id().as_str(), &history, args.question.as_deref())),
        _ if args.choice.is_none() && args.reason.is_none() => {
            for question in &open {
                ui::out(question::text(stored.id().as_str(), question));
            }
            return Ok(Exit::Waiting);
        }
        [only] => only,
        _ => {
            return Err(problem(
                "several questions are open",
                format!("add `--question` with one of {}", text::list(open.iter().map(|question| &question.id))),
            ));
        }
    };
    let choice = args.choice.unwrap_or_default();
    let reason = args.reason.unwrap_or_default();
    run.answer(&question.id, &choice, &reason).await.map_err(|error| match error.downcast_ref() {
        Some(CommandRejected::EmptyAnswer) => problem("the answer is empty", "give it in words"),
        Some(CommandRejected::NoSuchChoice { question, choices }) => problem(
            format!("that is not one of the choices of {question}"),
            format!("choose one of {}", text::list(choices)),
        ),
        Some(rejected) => {
            problem(rejected.to_string(), format!("`remit log {}` shows what became of the question", stored.id()))
        }
        None => error,
    })?;
    let next =
        if stored.is_live() { "The run goes on.".to_owned() } else { format!("Next: remit resume {}", stored.id()) };
    ui::out(format!("Answered {}. {next}", question.id));
    Ok(Exit::Done)
}

/// Says why no question, or not the one with this id, can be answered.
fn nothing_to_answer(run: &str, history: &History, id: Option<&str>) -> anyhow::Error {
    let last_asked = history.disputes.iter().rfind(|dispute| id.is_none_or(|id| dispute.question.id == id));
    let cause = last_asked.map(|dispute| {
        let what_happened = match (&dispute.ruling, dispute.ruling_task) {
            (Some(ruling), _) => {
                let answer = ruling.choice.as_ref().unwrap_or(&ruling.reason);
                format!("was already answered by {}: {}", ruling.by, text::one_line(answer, 200))
            }
            (None, Some(task)) if !dispute.withdrawn => format!("is for {task} to rule on"),
            (None, _) => "was withdrawn, as the work that it was about has stopped".to_owned(),
        };
        format!("; {} {what_happened}", dispute.question.id)
    });
    let which = id.map_or("no question".to_owned(), |id| format!("no question `{}`", text::one_line(id, 40)));
    let hint = match (&history.outcome, history.questions().next()) {
        (Some(outcome), _) => {
            format!("the run has ended {}; `remit run --from {run}` carries on from it", outcome.status)
        }
        (None, Some(_)) => format!("`remit answer {run}` lists the open questions"),
        (None, None) => format!("`remit log {run}` shows what was asked, and `remit resume {run}` goes on"),
    };
    problem(format!("{which} waits for a person in {run}{}", cause.unwrap_or_default()), hint)
}

/// Parses a line typed at the prompt: a choice, optionally followed by a reason.
///
/// A choice can contain spaces, so the longest prefix that is a valid choice is used.
pub fn parse_typed(question: &Question, line: &str) -> Option<Ruling> {
    let splits = line.match_indices([' ', ':', ',']).rev().map(|(at, _)| (&line[..at], &line[at + 1..]));
    std::iter::once((line, "")).chain(splits).find_map(|(choice, reason)| question.human_ruling(choice, reason).ok())
}

/// Shows a question at the terminal, and asks for its answer.
pub fn prompt(run: &str, question: &Question) {
    ui::labelled(ui::Colour::Yellow, "\nQuestion", &question::text(run, question));
    let choices = if question.choices.is_empty() {
        "Your answer".to_owned()
    } else {
        format!("Type {}, and a reason if you like", question.choices.join(" or "))
    };
    ui::raw(&format!("{}: ", ui::paint(ui::Colour::Bold, &text::one_line(&choices, 1000))));
}
