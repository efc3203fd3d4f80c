//! `remit answer`: answers a question that waits for a person, here or on a server.

use std::path::{Path, PathBuf};

use anyhow::Result;
use remit_core::history::History;
use remit_core::journal::Header;
use remit_core::ledger::{Command, CommandRejected};
use remit_core::people::{self, Credential, SignedAnswer};
use remit_core::types::{Hint, RunId, json, problem, text};
use remit_runtime::setup::policies;
use remit_runtime::{Host, RunHandle, transfer};
use remit_store::files;
use remit_store::journal::{Reader, Select};

use super::flags::ServerArgs;
use super::{Exit, keys, remote, ui};
use remit_report::{Place, question};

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
    /// Your SSH private key, which signs the answer; it is needed if the run has [people]
    #[arg(long, value_name = "FILE")]
    identity: Option<PathBuf>,
    /// Write the signed answer to this file instead of giving it, for a run that is to go on elsewhere
    #[arg(long, short, value_name = "FILE", requires = "identity")]
    output: Option<PathBuf>,
    /// Give the signed answer that `--output` wrote
    #[arg(long, value_name = "FILE", conflicts_with_all = ["choice", "question", "reason", "identity", "output"])]
    signed: Option<PathBuf>,
    #[command(flatten)]
    server: ServerArgs,
}

const MAX_SIGNED_ANSWER_BYTES: usize = 1 << 20;

pub async fn run(host: &Host, args: Args) -> Result<Exit> {
    if let Some(url) = &args.server.url {
        remote::refuse_flags(&[("--identity", args.identity.is_some()), ("--signed", args.signed.is_some())])?;
        return remote::answer(host, url, &args.run, args.question, args.choice, args.reason).await;
    }
    let run = host.open(&args.run).await?;
    let stored = run.stored();
    // A forged export could show one change, and so get a signature that is valid for another.
    if args.signed.is_some() || (args.identity.is_some() && (args.choice.is_some() || args.reason.is_some())) {
        transfer::check_trusted(stored, &policies::load(host.env(), &[])?)?;
    }
    if let Some(path) = &args.signed {
        let SignedAnswer { question, ruling, signature, .. } = read_signed(path, stored.id())?;
        let command =
            Command::Answer { question: question.clone(), ruling, signature: Some(signature), token_of: None };
        return finish(&run, &question, run.send(command).await);
    }
    let (header, history) = Reader::open(stored)?.history(Select::Notes)?;
    let open: Vec<_> =
        history.questions().filter(|question| args.question.as_ref().is_none_or(|id| *id == question.id)).collect();
    let question = match open[..] {
        [] => return Err(nothing_to_answer(&header, &history, args.question.as_deref())),
        _ if args.choice.is_none() && args.reason.is_none() => {
            for question in &open {
                ui::out(question::text(&header, question, Place::HERE));
            }
            return Ok(Exit::Waiting);
        }
        [only] => only,
        _ => return Err(several_are_open(open.iter().map(|question| &question.id))),
    };
    let identity = args.identity.as_deref().map(keys::read).transpose()?;
    let ruling = question.human_ruling(&args.choice.unwrap_or_default(), &args.reason.unwrap_or_default());
    let ruling = ruling.map_err(|rejected| explain_rejection(run.id(), rejected.into()))?;
    if let Some((path, key)) = args.output.zip(identity.as_ref()) {
        let answer = SignedAnswer::new(key, stored.id(), question, ruling)?;
        let people = header.restore_team()?.people;
        let checked = people::identify(
            people.as_ref(),
            stored.id(),
            question,
            &answer.ruling,
            Some(Credential::Signature(&answer.signature)),
        );
        checked.map_err(|rejected| explain_rejection(run.id(), rejected.into()))?;
        std::fs::write(&path, format!("{}\n", json::value(answer)))
            .or_problem(format!("can't write `{}`", path.display()), "name a file in a folder that you may write")?;
        ui::out(format!(
            "Wrote {}. Where the run is to go on: remit answer {} --signed FILE",
            path.display(),
            run.id()
        ));
        return Ok(Exit::Done);
    }
    finish(&run, &question.id, run.give_ruling(question, ruling, identity.as_ref()).await)
}

pub fn several_are_open<'a>(ids: impl Iterator<Item = &'a String>) -> anyhow::Error {
    problem("several questions are open", format!("add `--question` with one of {}", text::list(ids)))
}

fn read_signed(path: &Path, run: &RunId) -> Result<SignedAnswer> {
    let hint = "name a file that `remit answer --output` wrote";
    let answer: SignedAnswer = serde_json::from_str(&files::read_text(path, "signed answer", MAX_SIGNED_ANSWER_BYTES)?)
        .or_problem(format!("`{}` is not a signed answer", path.display()), hint)?;
    if answer.format != SignedAnswer::FORMAT {
        let message = format!(
            "`{}` is in format {}, and this Remit reads format {}",
            path.display(),
            answer.format,
            SignedAnswer::FORMAT
        );
        return Err(problem(message, "upgrade Remit"));
    }
    if answer.run != *run {
        return Err(problem(
            format!("`{}` answers the run {}, not {run}", path.display(), answer.run),
            "name that run",
        ));
    }
    Ok(answer)
}

fn finish(run: &RunHandle, question: &str, sent: Result<()>) -> Result<Exit> {
    sent.map_err(|error| explain_rejection(run.id(), error))?;
    let goes_on = run.stored().is_live() || run.stored().is_for_workers();
    let next = if goes_on { "The run goes on.".to_owned() } else { format!("Next: remit resume {}", run.id()) };
    ui::out(format!("Answered {question}. {next}"));
    Ok(Exit::Done)
}

/// Adds the next step to an answer that the run didn't take.
pub fn explain_rejection(run: &str, error: anyhow::Error) -> anyhow::Error {
    let Some(rejected) = error.downcast_ref() else { return error };
    let hint = match rejected {
        CommandRejected::NoSuchChoice { question, choices } => {
            let message = format!("that is not one of the choices of {question}");
            return problem(message, format!("choose one of {}", text::list(choices)));
        }
        CommandRejected::EmptyAnswer => "give it in words".to_owned(),
        CommandRejected::SignatureNeeded { .. }
        | CommandRejected::UnknownKey { .. }
        | CommandRejected::ForAnotherPerson { .. } => {
            format!("have them run `remit answer {run} CHOICE --identity FILE`, with their private key")
        }
        CommandRejected::BadSignature => "sign the answer again, from the run's latest export".to_owned(),
        CommandRejected::NobodyMayAnswer => format!(
            "make those tables agree, and carry the work on with `remit cancel {run}` and \
             `remit run --from {run} --team FILE`"
        ),
        CommandRejected::NoPeople => "leave out `--identity`, or list the key under [people] for later runs".to_owned(),
        _ => format!("`remit log {run}` shows what became of the question"),
    };
    problem(rejected.to_string(), hint)
}

/// Says why no question, or not the one with this id, can be answered.
fn nothing_to_answer(header: &Header, history: &History, id: Option<&str>) -> anyhow::Error {
    let run = &header.info.run;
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
        (Some(_), _) if header.reviewed.is_some() => "the review has ended; `remit review` makes another".to_owned(),
        (Some(outcome), _) => {
            format!("the run has ended {}; `remit run --from {run}` carries on from it", outcome.status)
        }
        (None, Some(_)) => format!("`remit answer {run}` lists the open questions"),
        (None, None) => format!("`remit log {run}` shows what was asked, and `remit resume {run}` goes on"),
    };
    problem(format!("{which} waits for a person in {run}{}", cause.unwrap_or_default()), hint)
}
