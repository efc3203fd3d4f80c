//! `remit answer`, and the same at a terminal.

use anyhow::Result;
use remit_core::ledger::{Event, Question, Ruling};
use remit_core::team::HUMAN;
use remit_core::types::{problem, text};
use remit_runtime::scheduler;
use remit_store::journal::{Home, Reader, RunDir, Select};

use super::{Exit, ui};
use crate::report::summary;

#[derive(clap::Args)]
pub struct Args {
    run: String,
    /// One of the question's choices, or the answer in words; with none, the open questions are shown
    choice: Option<String>,
    /// Which question, where several are open
    #[arg(long, value_name = "ID")]
    question: Option<String>,
    /// Why; the team is told
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

pub async fn run(home: &Home, args: Args) -> Result<Exit> {
    let dir = home.find(&args.run)?;
    let history = Reader::open(&dir)?.history(Select::Notes)?.1;
    let open: Vec<_> =
        history.questions().filter(|question| args.question.as_ref().is_none_or(|id| *id == question.id)).collect();
    let question = match open[..] {
        [] => {
            let which = args.question.map_or("no question".to_owned(), |id| format!("no question `{id}`"));
            return Err(problem(
                format!("{which} waits for a person in {}", dir.id),
                format!("`remit log {}` shows what was asked", dir.id),
            ));
        }
        _ if args.choice.is_none() && args.reason.is_none() => {
            open.iter().for_each(|question| ui::out(summary::question(dir.id.as_str(), question)));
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
    let ruling =
        ruling(question, args.choice.as_deref().unwrap_or_default(), args.reason.as_deref().unwrap_or_default())
            .ok_or_else(|| match &question.choices[..] {
                [] => problem("the answer is empty", "give it in words"),
                choices => problem(
                    format!("that is not one of the choices of {}", question.id),
                    format!("choose one of {}", text::list(choices)),
                ),
            })?;
    scheduler::tell(&dir, Event::Ruled { question: question.id.clone(), ruling }).await?;
    ui::out(format!(
        "Answered {}. {}",
        question.id,
        if dir.is_live() { "The run goes on.".to_owned() } else { format!("Next: remit resume {}", dir.id) }
    ));
    Ok(Exit::Done)
}

fn ruling(question: &Question, choice: &str, reason: &str) -> Option<Ruling> {
    let (by, choice) = (HUMAN.to_owned(), choice.trim());
    if question.choices.is_empty() {
        let reason = text::clip(format!("{choice} {reason}").trim(), 20_000);
        return (!reason.is_empty()).then_some(Ruling { by, choice: None, reason });
    }
    let exact = question.choices.iter().find(|known| *known == choice);
    let choice = exact.or_else(|| question.choices.iter().find(|known| known.trim().eq_ignore_ascii_case(choice)))?;
    Some(Ruling { by, choice: Some(choice.clone()), reason: text::clip(reason.trim(), 20_000) })
}

/// A choice, and after it a reason if the person has one.
pub fn from_typed(question: &Question, line: &str) -> Option<Ruling> {
    let splits = line.match_indices([' ', ':', ',']).rev().map(|(at, _)| (&line[..at], &line[at + 1..]));
    std::iter::once((line, "")).chain(splits).find_map(|(choice, reason)| ruling(question, choice, reason))
}

pub fn prompt(dir: &RunDir, question: &Question) {
    ui::labelled(ui::Colour::Yellow, "\nQuestion", &summary::question(dir.id.as_str(), question));
    let choices = if question.choices.is_empty() {
        "Your answer".to_owned()
    } else {
        format!("Type {}, and a reason if you like", question.choices.join(" or "))
    };
    ui::raw(&format!("{}: ", ui::paint(ui::Colour::Bold, &text::line(&choices, 1000))));
}
